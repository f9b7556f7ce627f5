"""A side as a temporary view in Spark's session."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from tieout.connectors.connection import Row
from tieout.connectors.snapshot import SideSql
from tieout.connectors.view import Loadable, View
from tieout.errors import ControlError, RunError
from tieout.model.plan import ColumnType, Role
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.sql.engines.spark import Spark

if TYPE_CHECKING:
    from pyarrow import Schema


class SparkView(View):
    dialect = Spark()
    takes_threads = False

    def __init__(self, role: Role, name: str, spark: LazySpark) -> None:
        self._role, self.name, self._spark = role, name, spark
        self._registered: set[str] = set()

    def start(self) -> None:
        self._spark.start()

    def register(self, side: Loadable) -> SideSql:
        with self._errors():
            side.load().createOrReplaceTempView(self.name)
        self._registered.add(self.name)
        return side.named

    def attach(self, name: str, folder: Location, schema: "Schema") -> None:
        self._spark.session.read.parquet(folder.for_spark).createOrReplaceTempView(name)
        self._registered.add(name)

    def release(self) -> None:
        while self._registered:
            with suppress(Exception):
                name = self._registered.pop()
                self._spark.session.catalog.dropTempView(name)

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        with self._errors():
            from tieout.connectors.spark.columns import column_type

            return [(field.name, column_type(field)) for field in self._spark.session.sql(sql).schema.fields]

    def execute(self, sql: str) -> list[Row]:
        return [tuple(row) for row in self._spark.session.sql(sql).collect()]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        self._spark.start()  # raises a clear error if there is no PySpark to import from
        from pyspark.errors import AnalysisException

        try:
            yield
        except AnalysisException as error:
            message = str(error).splitlines()[0]
            # A file that is not there yet may be there on the next try.
            absent = "PATH_NOT_FOUND" in message or "DELTA_PATH_DOES_NOT_EXIST" in message
            raise (RunError if absent else ControlError)(f"the {self._role} says: {message}") from None
