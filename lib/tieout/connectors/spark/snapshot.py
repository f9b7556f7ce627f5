"""A side that is a DataFrame in Spark's own session."""

import uuid
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import reduce
from typing import TYPE_CHECKING

from tieout.connectors.connection import Connection, Row
from tieout.connectors.connector import Opening
from tieout.connectors.relation import Relation
from tieout.connectors.side import Side
from tieout.connectors.snapshot import Named, Snapshot
from tieout.connectors.spark.dialect import Spark
from tieout.control.sides import SideOptions
from tieout.errors import ControlError, RunError
from tieout.model.period import now
from tieout.model.plan import ColumnType
from tieout.runtime.spark import LazySpark

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class SparkConnection(Connection):
    dialect = Spark()
    is_database = False


class FrameSnapshot(Snapshot):
    """A DataFrame under a temporary view. Its rows are compared in one read, whose count and money must tie to an
    earlier one."""

    def __init__(self, settings: SideOptions, opening: Opening) -> None:
        view = f"tieout_{opening.role}_{uuid.uuid4().hex[:12]}"
        super().__init__(opening.role, Named.of(opening.role, settings, SparkConnection.dialect, view))
        self.settings, self.spark = settings, opening.spark
        self._registered = False

    @abstractmethod
    def load(self) -> "DataFrame":
        """Opens the data, and records its read point."""

    def side(self, address: str) -> Side:
        return Side(address, SparkConnection(), self, Relation(self.settings, SparkConnection.dialect, self))

    def prepare(self, cutoff: datetime | None) -> None:
        self.spark.start()

    def pin(self) -> None:
        with self._errors():
            self.register()
        self.record(taken_at=now())

    def register(self) -> None:
        self.load().createTempView(self.named.relation)
        self._registered = True

    def release(self) -> None:
        registered, self._registered = self._registered, False
        if registered:
            with suppress(Exception):
                self.spark.session.catalog.dropTempView(self.named.relation)

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        with self._errors():
            from tieout.connectors.spark.columns import column_type

            return [(field.name, column_type(field)) for field in self.spark.session.sql(sql).schema.fields]

    def execute(self, sql: str) -> list[Row]:
        return [tuple(row) for row in self.spark.session.sql(sql).collect()]

    def frame(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        return reduce(lambda left, right: left.union(right), map(spark.session.sql, selects))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        session = self.spark.session  # raises a clear error if there is no PySpark to import from
        from pyspark.errors import AnalysisException

        try:
            yield
        except AnalysisException as error:
            message = str(error).splitlines()[0]
            if "NANOS" in message:
                message += f" Spark {session.version} cannot read nanoseconds: write the file with microseconds."
            # A file that is not there yet may be there on the next try.
            absent = "PATH_NOT_FOUND" in message or "DELTA_PATH_DOES_NOT_EXIST" in message
            raise (RunError if absent else ControlError)(f"the {self.role} says: {message}") from None


class GivenSnapshot(FrameSnapshot):
    """A caller's DataFrame, in the place of what the control names."""

    stands_in = True

    def __init__(self, settings: SideOptions, opening: Opening, frame: "DataFrame") -> None:
        super().__init__(settings, opening)
        self._given = frame

    def load(self) -> "DataFrame":
        self.record(pinned=False)
        return self._given
