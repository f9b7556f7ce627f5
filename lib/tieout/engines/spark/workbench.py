"""Tables in Spark: Parquet in the work area. That needs no cache, and a lost executor reads no side again."""

from contextlib import suppress

import pyarrow as pa
from pyspark.sql import DataFrame

from tieout.diff.layout import Layout
from tieout.diff.masking import masked
from tieout.diff.read import Read
from tieout.diff.workbench import Workbench, new_name
from tieout.engines.spark.reads import rows_of
from tieout.engines.spark.rows import SparkRows
from tieout.engines.spark.schemas import declared
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.runtime.spark import LazySpark
from tieout.tables.reading import batches


class SparkWorkbench(Workbench):
    dialect = SparkRows.dialect

    def __init__(self, spark: LazySpark, folder: Location) -> None:
        self._spark, self._folder, self._tables = spark, folder, set[str]()

    def load(self, layout: Layout, read: Read, mask_key: bytes | None) -> str:
        rows = SparkRows(rows_of(self._spark, layout, read))
        return self._named(masked(rows, layout.plan, mask_key).frame, self._folder / new_name())

    def put(self, rows: pa.Table) -> str:
        folder = self._folder / new_name()
        write_parquet(folder / "rows.parquet", rows.schema, [rows])
        return self._named(self._spark.session.read.schema(declared(rows.schema)).parquet(folder.for_spark), folder)

    def keep(self, query: str) -> str:
        frame, folder = self._spark.session.sql(query), self._folder / new_name()
        frame.write.parquet(folder.for_spark)
        return self._named(self._spark.session.read.schema(frame.schema).parquet(folder.for_spark), folder)

    def fetch(self, query: str) -> pa.Table:
        """Through files, since Spark 3.5 has no public way to Arrow, and a result's size on the driver is capped."""
        frame, folder = self._spark.session.sql(query), self._folder / new_name()
        frame.write.parquet(folder.for_spark)
        tables = list(batches((file.open() for file in folder.parquet_files()), frame.columns))
        return pa.concat_tables(tables) if tables else pa.table({name: [] for name in frame.columns})

    def write(self, query: str, schema: pa.Schema, folder: Location) -> None:
        self._spark.session.sql(query).select(*schema.names).write.parquet(folder.for_spark)

    def drop(self, *tables: str) -> None:
        for name in tables:
            self._tables.discard(name)
            self._spark.session.catalog.dropTempView(name)

    def close(self) -> None:
        with suppress(Exception):  # a JVM that has died has no views, and its error must surface
            self.drop(*self._tables)

    def _named(self, frame: DataFrame, folder: Location) -> str:
        frame.createOrReplaceTempView(folder.name)
        self._tables.add(folder.name)
        return folder.name
