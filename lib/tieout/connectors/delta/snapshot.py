"""A Delta table at one version."""

from typing import TYPE_CHECKING

from tieout.connectors.delta.settings import DeltaConfig
from tieout.connectors.spark.snapshot import FrameSnapshot, SparkConnection
from tieout.errors import RunError
from tieout.runtime.location import Location

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class DeltaSnapshot(FrameSnapshot):
    settings: DeltaConfig

    def load(self) -> "DataFrame":
        location, version = Location(self.settings.path), self.settings.version
        self.spark.reach(location)
        if not (location / "_delta_log").entries():
            raise RunError(f"{self.role}.path: there is no Delta table at {location.uri}")
        if version is None:
            table = SparkConnection.dialect.quote(location.for_spark)
            version = self.execute(f"DESCRIBE HISTORY delta.{table} LIMIT 1")[0][0]
        self.identity = f"Delta table {location.path} at version {version}"
        self.record(version=version)
        return self.spark.session.read.format("delta").option("versionAsOf", version).load(location.for_spark)
