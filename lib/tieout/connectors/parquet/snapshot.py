"""Parquet files as they were listed. They cannot be pinned, so a change in the listing is an error."""

import hashlib
from typing import TYPE_CHECKING

from tieout.connectors.parquet.settings import ParquetConfig
from tieout.connectors.viewed import ViewedSnapshot
from tieout.errors import ControlError, RunError
from tieout.runtime.location import Location

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset
    from pyspark.sql import DataFrame


class ParquetSnapshot(ViewedSnapshot):
    settings: ParquetConfig

    def load(self) -> "DataFrame":
        location, _ = self._listed()
        self.spark.reach(location)
        # Without mergeSchema, a column that only some files have would be dropped in silence.
        options = {"mergeSchema": "true", "datetimeRebaseMode": "CORRECTED", "int96RebaseMode": "CORRECTED"}
        return self.spark.session.read.options(**options).parquet(location.for_spark)

    def dataset(self) -> "Dataset":
        from tieout.connectors.parquet.dataset import parquet_dataset

        return parquet_dataset(*self._listed(), f"{self.role}.path")

    def confirm(self) -> None:
        if self._listing()[1] != self.read_point.listing_sha256:
            raise RunError(f"the {self.role}'s files changed while they were read: run again")

    def _listed(self) -> tuple[Location, list[Location]]:
        location = Location(self.settings.path)
        files, digest = self._listing()
        if not files:
            raise RunError(f"{self.role}.path: there is no file at {location.uri}")
        if (location / "_delta_log").entries():
            raise ControlError(
                f"{self.role}.path is a Delta table, whose old files would be read too: use `type: delta`"
            )
        self.identity = f"file {location.path}"
        self.record(files=len(files), listing_sha256=digest)
        return location, files

    def _listing(self) -> tuple[list[Location], str]:
        """The files, and a digest of their names, sizes and times."""
        found = [(file, info) for file, info in Location(self.settings.path).entries(recursive=True) if info.is_file]
        facts = [(info.path, info.size, info.mtime_ns) for _, info in found]
        return [file for file, _ in found], hashlib.sha256(repr(facts).encode()).hexdigest()
