"""An Iceberg table at one snapshot. pyiceberg asks the catalog for its metadata file, which never changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError, NotInstalledError
from pyiceberg.table import Table

from tieout.connectors.copied.driver import driver_errors
from tieout.connectors.iceberg import IcebergConfig
from tieout.connectors.urls import require_file
from tieout.connectors.viewed import ViewedSnapshot
from tieout.errors import ControlError
from tieout.runtime.location import Location

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from tieout.connectors.embedded.files import Files

# Iceberg reads a table by its path through a catalog of this name. By default that would be a Hive metastore.
_PATH_CATALOG = "default_iceberg"
_OPTIONS = {"catalog-impl": "org.apache.iceberg.inmemory.InMemoryCatalog", "cache-enabled": "false"}


class IcebergSnapshot(ViewedSnapshot):
    settings: IcebergConfig

    def load(self) -> "DataFrame":
        table = self._table()
        settings = {f"spark.sql.catalog.{_PATH_CATALOG}.{name}": value for name, value in _OPTIONS.items()} | {
            f"spark.sql.catalog.{_PATH_CATALOG}": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.iceberg.aggregate-push-down.enabled": "false",  # so that a count is of rows, not of metadata
        }
        if (location := Location(table.metadata_location)).on_s3:
            settings |= location.spark_settings() | {"fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem"}
        self.spark.want(settings)
        session = vars(self.spark.session)
        if location.on_s3 and "_jsparkSession" in session:  # the catalog keeps the settings that it was started with
            options = session["_jvm"].org.apache.spark.sql.util.CaseInsensitiveStringMap(_OPTIONS)
            session["_jvm"].org.apache.spark.sql.SparkSession.setActiveSession(session["_jsparkSession"])
            catalogs = session["_jsparkSession"].sessionState().catalogManager()
            catalogs.catalog(_PATH_CATALOG).initialize(_PATH_CATALOG, options)
        reader = self.spark.session.read.format("iceberg")
        if self.settings.snapshot:
            reader = reader.option("versionAsOf", self.settings.snapshot)
        return reader.load(table.metadata_location)

    def files(self) -> "Files":
        from tieout.connectors.iceberg.files import iceberg_files

        table = self._table()
        with driver_errors(f"the {self.role} ({self.settings.table})"):
            return iceberg_files(table, int(self.settings.snapshot) if self.settings.snapshot else None)

    def _table(self) -> Table:
        properties, wanted = dict(self.settings.catalog), self.settings.snapshot
        require_file(properties.get("uri", ""))
        with driver_errors(f"the {self.role}'s catalog"), self._control_errors():
            table = load_catalog(properties.pop("name", "default"), **properties).load_table(self.settings.table)
        snapshot = table.snapshot_by_id(int(wanted)) if wanted else table.current_snapshot()
        if wanted and snapshot is None:
            raise ControlError(
                f"{self.role}.snapshot: {self.settings.table} has no snapshot {wanted}, or it has expired"
            )
        own = str(snapshot.snapshot_id) if snapshot else "empty"
        self.identity = f"Iceberg table {table.metadata.table_uuid} at the snapshot {own}"
        self.record(snapshot=own, metadata=table.metadata_location)
        return table

    @contextmanager
    def _control_errors(self) -> Iterator[None]:
        try:
            yield
        except (NoSuchTableError, NoSuchNamespaceError, NotInstalledError, ValueError) as error:
            raise ControlError(f"the {self.role}'s catalog says: {error}") from None
