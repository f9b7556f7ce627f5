"""Small trials of what a run does on a bad day. Each says what it tried, and leaves nothing behind."""

import pyarrow as pa

from tieout.control.control import Control
from tieout.diff.discrepancies import KeptCells
from tieout.diff.engine import Engine, Extract, Match
from tieout.diff.layout import SIDES, Layout
from tieout.diff.read import Read
from tieout.errors import RunError
from tieout.model.words import counted
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.runtime.spark import LazySpark
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.reading import bridge_of

_ROWS = 10
_TRIAL = "trial"


def read_rows(engine: Engine, layout: Layout, read: Read) -> str:
    snapshot = read.relation.snapshot
    sessions, count = snapshot.try_sessions(), engine.try_read(layout, read, _ROWS)
    pin = f" in the snapshot {name}" if (name := snapshot.read_point.snapshot) else ""
    also = f", and {sessions} sessions were open at once" if sessions > 1 else ""
    further = read.relation.rehearse(read.reading, read.scopes[0])
    return "; ".join([f"{engine.worker} read {counted(count, 'row')}{pin}{also}", *further])


def store_a_discrepancy(control: Control, engine: Engine, layout: Layout, scratch: Location) -> str:
    """Takes one made-up row through the join, into a Delta table of its own, and back."""
    DiscrepancyTable(Location(control.output.delta), control.control_id).try_write()

    def made_up(side: str, rows: int) -> Extract:
        schema, folder = layout.row_schema(side, masked=True), scratch / f"made-up-{side}"
        write_parquet(folder / "rows.parquet", schema, [pa.Table.from_pylist([{}] * rows, schema)])
        return Extract(folder, rows)

    inputs = made_up(SIDES[0], 1), made_up(SIDES[1], 0)
    staged = engine.match(Match(layout, inputs, scratch, control.output.mask_bytes))
    table = DiscrepancyTable(scratch, control.control_id)
    table.ensure()
    files = engine.append(table, layout, [staged], _TRIAL, _TRIAL, KeptCells(key_mask=control.key_mask))
    if bridge_of(file.open() for file in files).rows != 1:
        raise RunError(
            f"what the executors wrote to {control.output.delta} is not there: give a place that all nodes share"
        )
    where = f"a Delta table under {control.output.delta}"
    return f"{engine.worker} joined a made-up row and wrote it to {where}; it was read back"


def read_topic(control: Control, spark: LazySpark) -> str:
    from tieout.stream.topic import first_messages

    assert control.stream
    count = first_messages(spark.session, control.stream, control.control_id)
    return f"Spark read {counted(count, 'message')} of {control.stream.topic}"
