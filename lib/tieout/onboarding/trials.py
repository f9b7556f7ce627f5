"""Small trials of what a run does on a bad day. Each says what it tried, and leaves nothing behind."""

from typing import TYPE_CHECKING

from tieout.control.control import Control
from tieout.diff.engine import Read
from tieout.diff.layout import Layout
from tieout.diff.spark_engine import SparkEngine
from tieout.errors import RunError
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.reading import bridge_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ROWS = 10
_TRIAL = "trial"


def read_by_spark(engine: SparkEngine, read: Read) -> tuple["DataFrame", str]:
    """Has a Spark task read a few rows. Returns their frame, and what was tried."""
    snapshot = read.relation.snapshot
    sessions = snapshot.try_sessions()
    frame = engine.frame(read, _ROWS)
    count = len(frame.collect())
    pin = f" in the snapshot {name}" if (name := snapshot.read_point.snapshot) else ""
    also = f", and {sessions} sessions were open at once" if sessions > 1 else ""
    return frame, f"a Spark task read {count} row(s){pin}{also}"


def store_a_discrepancy(
    control: Control, engine: SparkEngine, layout: Layout, frames: list["DataFrame"], scratch: Location
) -> str:
    """Takes one made-up row through the join, into a Delta table of its own, and back."""
    from pyspark.sql import functions as f

    from tieout.diff.joiner import Joiner

    DiscrepancyTable(Location(control.output.delta), control.control_id).try_write()
    source, target = (
        engine.spark.session.range(rows).select(
            *(f.lit(None).cast(field.dataType).alias(field.name) for field in frame.schema)
        )
        for rows, frame in zip((1, 0), frames, strict=True)
    )
    staged = Joiner(engine.spark.session, layout, control.output.mask_bytes).stage(
        [source, target], (1, 0), (False, False), scratch
    )
    table = DiscrepancyTable(scratch, control.control_id)
    table.ensure()
    files = engine.append(table, layout, [staged], _TRIAL, _TRIAL)
    if bridge_of(file.open() for file in files).rows != 1:
        raise RunError(
            f"what the executors wrote to {control.output.delta} is not there: give a place that all nodes share"
        )
    return f"Spark joined a made-up row and wrote it to a Delta table under {control.output.delta}; it was read back"


def read_topic(control: Control, spark: LazySpark) -> str:
    from tieout.stream.topic import first_messages

    assert control.stream
    count = first_messages(spark.session, control.stream, control.control_id)
    return f"Spark read {count} message(s) of {control.stream.topic}"
