"""Spark as the engine. PySpark is imported only once there are rows to match."""

import logging
import secrets
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING

import pyarrow as pa

from tieout.diff.discrepancies import KeptCells, table_rows
from tieout.diff.engine import Engine, Input, Tallies
from tieout.diff.explain import MISSING
from tieout.diff.layout import SIDES, Layout
from tieout.diff.masking import masked
from tieout.diff.read import Read
from tieout.diff.workbench import Workbench
from tieout.engines.spark.schemas import declared
from tieout.errors import RunError
from tieout.model.environment import Sizes
from tieout.model.totals import Width
from tieout.model.verdict import EngineName
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.runtime.spark import LazySpark
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.reading import widest_rows
from tieout.tables.run_table import RunTable, stored_schema
from tieout.tables.work_area import KeyFolder, rows_in

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from tieout.engines.spark.join import Join, JoinResult

log = logging.getLogger(__name__)
_ROWS_PER_FILE = 2_000_000
_KEYS_PER_TASK = 200_000


class SparkEngine(Engine):
    name = EngineName.SPARK
    worker = "a Spark task"
    row_cost = 1.6

    def __init__(self, spark: LazySpark, sizes: Sizes | None = None) -> None:
        self.spark, self._sizes, self._width, self._met_repeats = spark, sizes or Sizes(), Width(), False

    def start(self, rows: int) -> str:
        return f"Spark {self.spark.start(rows).version}"

    @property
    def spark_version(self) -> str | None:
        return self.spark.session.version if self.spark.started else None

    def fit(self, width: Width) -> None:
        self._width = width
        self.spark.batch(width.batch_rows)

    def try_read(self, layout: Layout, read: Read, limit: int) -> int:
        return len(read.relation.frame(self.spark, read.reading, read.scopes, read.extra, limit).collect())

    def workbench(self, folder: Location) -> Workbench:
        from tieout.engines.spark.workbench import SparkWorkbench

        return SparkWorkbench(self.spark, folder)

    def add_files(self, table: RunTable, folder: Location, run_id: str) -> None:
        from pyspark.sql.functions import lit

        rows = self._parquet(stored_schema(table.schema), [folder])
        rows = rows.withColumns({"run_id": lit(run_id), "control_id": lit(table.control_id)}).select(table.schema.names)
        self._add(rows, rows_in(folder), table)

    def _write(self, layout: Layout, read: Read, mask_key: bytes | None, folder: Location) -> None:
        from tieout.engines.spark.rows import SparkRows

        rows = masked(SparkRows(self._frame(layout, read.side, read)), layout.plan, mask_key)
        rows.frame.write.option("maxRecordsPerFile", _ROWS_PER_FILE).parquet(folder.for_spark)

    def _join(
        self, layout: Layout, inputs: Sequence[Input], mask_key: bytes | None, spare: Collection[str], folder: Location
    ) -> tuple[Sequence[int], list[Tallies]]:
        from tieout.engines.spark.join import Join

        size = max(each.rows for each in inputs) * self._width.mean
        join = Join(layout, max(2, size // self.spark.partition_bytes), mask_key, spare)
        done = None
        if not (self._met_repeats or layout.plan.repeats):
            done = self._join_hopefully(join, inputs, folder)
        grouped = [layout.plan.repeats or not each.unique for each in inputs]
        if (done := done or join.of_rows(self._frames(layout, inputs), grouped, folder)) is None:
            raise RunError("a key is there twice in spite of a unique index: rebuild that index")
        return done.counts, done.tallies

    def _join_hopefully(self, join: "Join", inputs: Sequence[Input], folder: Location) -> "JoinResult | None":
        """Try a join that costs far less than grouping each side's repeated keys. Return None if none fits.

        Without blocks, it is the join of rows as if no key repeated. That is worth trying where one side's keys are
        unique, and the other side has no more rows.
        """
        from tieout.engines.spark.join import repeats_a_missing_key

        layout, most, unique = join.layout, max(each.rows for each in inputs), [each.unique for each in inputs]
        packed = [each for each in inputs if isinstance(each, Read) and each.by_key]
        promising = any(each.unique and each.rows == most >= self._sizes.ungrouped_from_rows for each in inputs)
        if len(packed) == len(inputs):
            done = join.of_blocks(self.spark, packed, folder)
        elif promising and not all(unique):
            done = join.of_rows(self._frames(layout, inputs), (False, False), folder)
            lacks_keys = done and done.tallies[0][MISSING[SIDES[unique.index(True)]]]
            if lacks_keys and repeats_a_missing_key(self._parquet(layout.staged_schema, [folder]), layout):
                done = None
        else:
            return None
        self._met_repeats = done is None
        return done

    def _shift(
        self, layout: Layout, side: str, keys: Location, rows: Input, mask_key: bytes | None, folder: Location
    ) -> int:
        from pyspark.sql import Observation
        from pyspark.sql.functions import expr

        from tieout.engines.spark.join import shifted

        other = self._frame(layout, side, rows).observe(seen := Observation(), expr("COUNT(*) AS n"))
        staged = self._parquet(layout.staged_schema, [keys])
        shifted(staged, other, layout, side, mask_key).write.parquet(folder.for_spark)
        return int(seen.get.get("n") or 0)

    def _append(
        self,
        table: DiscrepancyTable,
        layout: Layout,
        parts: Sequence[KeyFolder],
        tallies: Mapping[str, int],
        labels: Mapping[str, str],
        keeping: KeptCells,
    ) -> None:
        from tieout.engines.spark.rows import SparkRows

        frames = []
        for without in dict.fromkeys(part.without for part in parts):
            frame = self._parquet(layout.staged_schema, [Location(p.folder) for p in parts if p.without == without])
            frames.append(frame.where(~frame["class"].isin(*without)) if without else frame)
        # In a file, since a plan would show it.
        seed, seeds = pa.table({"seed": [secrets.token_hex(16)]}), Location(f"{parts[0].folder}-seed")
        write_parquet(seeds / "seed.parquet", seed.schema, [seed])
        keys = reduce(lambda left, right: left.union(right), frames)
        keys = keys.crossJoin(self._parquet(seed.schema, [seeds]).hint("broadcast"))
        salt = "SUBSTR(SHA2(seed || CAST(MONOTONICALLY_INCREASING_ID() AS STRING), 256), 1, 32)"
        self._add(table_rows(SparkRows(keys), layout, tallies, labels, keeping, salt).frame, tallies["kept"], table)

    def _add(self, rows: "DataFrame", count: int, table: RunTable) -> None:
        writer = rows.coalesce(1 + count // _KEYS_PER_TASK).write.format("delta").mode("append")
        writer.option("maxRecordsPerFile", _ROWS_PER_FILE).save(table.location.for_spark)

    def _frames(self, layout: Layout, inputs: Sequence[Input]) -> list["DataFrame"]:
        return [self._frame(layout, side, rows) for side, rows in zip(SIDES, inputs, strict=True)]

    def _frame(self, layout: Layout, side: str, rows: Input) -> "DataFrame":
        from tieout.engines.spark.reads import rows_of

        if isinstance(rows, Read):
            return rows_of(self.spark, layout, rows)
        return self._parquet(layout.row_schema(side, masked=True), [rows.folder])

    def _parquet(self, schema: pa.Schema, folders: Sequence[Location]) -> "DataFrame":
        """Files that an engine wrote. Their own sizes tell how wide the rows are."""
        widest = widest_rows(file.open() for folder in folders for file in folder.parquet_files())
        if widest > self._width.mean:
            self.fit(Width(widest, max(widest, self._width.widest)))
        return self.spark.session.read.schema(declared(schema)).parquet(*(folder.for_spark for folder in folders))
