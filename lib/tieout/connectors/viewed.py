"""A side that runs no queries itself, so that the engine does: files, catalog tables and a caller's DataFrames."""

import uuid
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias

from tieout.connectors.connection import Row
from tieout.connectors.connector import Opening
from tieout.connectors.relation import Relation
from tieout.connectors.side import Side
from tieout.connectors.snapshot import SideSql, Snapshot, Stream
from tieout.connectors.view import View
from tieout.control.sides import SideOptions
from tieout.errors import NeedsSparkError
from tieout.model.period import now
from tieout.model.plan import ColumnType
from tieout.runtime.spark import LazySpark
from tieout.sql.engines.spark import Spark

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame

    from tieout.connectors.embedded.files import Files

    Given: TypeAlias = DataFrame | pa.Table  # by a caller of `reconcile`, in place of a side


FINER = "tieout_finer_{}"  # the name of a column that is some `ColumnType.finer`
Declared = dict[str, dict[str, Any]]  # by column: the fields of its type that the engine cannot see


def view_for(opening: Opening) -> View:
    from tieout.connectors.embedded.view import DuckView
    from tieout.connectors.spark.view import SparkView

    name = f"tieout_{opening.role}_{uuid.uuid4().hex[:12]}"
    return DuckView(opening.role, name, opening.duck) if opening.duck else SparkView(opening.role, name, opening.spark)


class ViewedSnapshot(Snapshot):
    """A side that the engine itself queries. Its rows are compared in one read, whose count and money must tie to an
    earlier one. A user's SQL for it is Spark's, on either engine."""

    users_syntax = Spark()

    def __init__(self, settings: SideOptions, opening: Opening) -> None:
        self.view = view_for(opening)
        super().__init__(opening.role, SideSql.of(opening.role, settings, Spark(), self.view.name))
        self.settings, self.opening, self.spark, self._as_written = settings, opening, opening.spark, self.named
        self.declared: Declared = {}

    @abstractmethod
    def load(self) -> "DataFrame":
        """Opens the data for Spark, and records its read point."""

    def files(self) -> "Files":
        """The same for the embedded engine."""
        raise NeedsSparkError(f"the {self.role} is a table or a DataFrame of Spark's")

    def side(self, address: str) -> Side:
        return Side(address, self.view, self, Relation(self.settings, self.view.dialect, self))

    def prepare(self, cutoff: datetime | None) -> None:
        self.view.start()

    def pin(self) -> None:
        self.register()
        self.record(taken_at=now())

    def register(self) -> None:
        """Has the engine load the rows, or load them again."""
        self.named = self._as_written
        self.named = self.view.register(self)

    def release(self) -> None:
        self.view.release()

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        columns = ((name, own) for name, own in self.view.describe(sql) if not name.startswith(FINER.format("")))
        return [(name, replace(own, **self.declared.get(name, {}))) for name, own in columns]

    def execute(self, sql: str) -> list[Row]:
        return self.view.execute(sql)

    def frame(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        return reduce(lambda left, right: left.union(right), map(spark.session.sql, selects))

    def streams(self, selects: Sequence[str]) -> list[Stream]:
        return self.view.streams(selects)


class GivenSnapshot(ViewedSnapshot):
    """A caller's DataFrame, in place of what the control names."""

    stands_in = True

    def __init__(self, settings: SideOptions, opening: Opening, frame: "DataFrame") -> None:
        super().__init__(settings, opening)
        self._given = frame

    def load(self) -> "DataFrame":
        self.record(pinned=False)
        return self._given
