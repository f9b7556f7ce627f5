"""Parquet files as they were listed. They cannot be pinned, so a change in the listing is an error."""

import hashlib
from typing import TYPE_CHECKING

from tieout.connectors.parquet.settings import ParquetConfig
from tieout.connectors.spark.snapshot import FrameSnapshot
from tieout.errors import ControlError, RunError
from tieout.runtime.location import Location

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class ParquetSnapshot(FrameSnapshot):
    settings: ParquetConfig

    def load(self) -> "DataFrame":
        location = Location(self.settings.path)
        if (location / "_delta_log").entries():
            raise ControlError(
                f"{self.role}.path is a Delta table, whose old files would be read too: use `type: delta`"
            )
        self.spark.reach(location)
        self.identity = f"file {location.path}"
        files, digest = self._listing()
        self.record(files=files, listing_sha256=digest)
        # Without mergeSchema, a column that only some files have would be dropped in silence.
        options = {"mergeSchema": "true", "datetimeRebaseMode": "CORRECTED", "int96RebaseMode": "CORRECTED"}
        return self.spark.session.read.options(**options).parquet(location.for_spark)

    def confirm(self) -> None:
        if self._listing()[1] != self.read_point.listing_sha256:
            raise RunError(f"the {self.role}'s files changed while they were read: run again")

    def _listing(self) -> tuple[int, str]:
        """How many files there are, and a digest of their names, sizes and times."""
        found = Location(self.settings.path).entries(recursive=True)
        files = [(info.path, info.size, info.mtime_ns) for _, info in found if info.is_file]
        return len(files), hashlib.sha256(repr(files).encode()).hexdigest()
