"""A side as a temporary view in Spark's session."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tieout.connectors.connection import Row
from tieout.connectors.snapshot import Named
from tieout.connectors.view import Loadable, View
from tieout.errors import ControlError, RunError
from tieout.model.plan import ColumnType, Role
from tieout.runtime.spark import LazySpark
from tieout.sql.engines.spark import Spark


class SparkView(View):
    dialect = Spark()
    takes_threads = False

    def __init__(self, role: Role, name: str, spark: LazySpark) -> None:
        self._role, self._name, self._spark = role, name, spark
        self._registered = False

    def start(self) -> None:
        self._spark.start()

    def register(self, side: Loadable) -> Named:
        with self._errors():
            side.load().createOrReplaceTempView(self._name)
        self._registered = True
        return side.named

    def release(self) -> None:
        registered, self._registered = self._registered, False
        if registered:
            with suppress(Exception):
                self._spark.session.catalog.dropTempView(self._name)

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
