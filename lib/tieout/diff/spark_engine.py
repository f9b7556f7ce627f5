"""Spark as the engine. PySpark is imported only once there are rows to match."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tieout.diff.engine import Engine, Match, Read
from tieout.diff.layout import Layout
from tieout.errors import RunError
from tieout.model.plan import Role
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.work_area import Staged, rows_in

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ROWS_PER_EXTRACT_FILE = 2_000_000


@dataclass(frozen=True)
class SparkEngine(Engine):
    spark: LazySpark

    def expect(self, rows: int) -> None:
        self.spark.start(rows)

    @property
    def version(self) -> str | None:
        return self.spark.session.version if self.spark.started else None

    def match(self, job: Match) -> Staged:
        from tieout.diff.joiner import Joiner

        def elsewhere(role: Role, staged: Location) -> "DataFrame | None":
            read = job.elsewhere(role, staged) if job.elsewhere else None
            return self._rows(job, read, f"{role}-elsewhere") if read else None

        source, target = job.reads
        frames = [self._rows(job, read, read.relation.role) for read in job.reads]
        unique = source.relation.is_unique(job.layout.plan), target.relation.is_unique(job.layout.plan)
        joiner = Joiner(self.spark.session, job.layout, None if job.keep_extracts else job.mask_key)
        return joiner.stage(frames, (source.rows, target.rows), unique, job.folder, elsewhere)

    def append(
        self, table: DiscrepancyTable, layout: Layout, staged: Sequence[Staged], run_id: str, period: str
    ) -> list[Location]:
        from tieout.diff.joiner import table_rows

        labels = {"run_id": run_id, "control_id": table.control_id, "period": period}
        return table.append(table_rows(self.spark.session, layout, staged, labels), run_id)

    def frame(self, read: Read, limit: int = 0) -> "DataFrame":
        return read.relation.frame(self.spark, read.reading, read.scopes, read.extra, limit)

    def _rows(self, job: Match, read: Read, name: str) -> "DataFrame":
        """With extracts, the rows are written out first, so that the join reads the very files that are sealed."""
        if not job.keep_extracts:
            return self.frame(read)
        from tieout.diff.masking import masked

        frame, folder = masked(self.frame(read), job.layout.plan, job.mask_key), job.folder / "extracts" / name
        frame.write.option("maxRecordsPerFile", _ROWS_PER_EXTRACT_FILE).parquet(folder.for_spark)
        if (written := rows_in(folder)) != read.rows:
            raise RunError(f"read {written:,} rows into {folder.name}, where the database counts {read.rows:,}")
        return self.spark.session.read.schema(frame.schema).parquet(folder.for_spark)
