"""How an engine queries a side that runs no queries itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from tieout.connectors.connection import Connection, Row
from tieout.connectors.snapshot import SideSql, Stream
from tieout.errors import NeedsSparkError
from tieout.model.plan import ColumnType
from tieout.runtime.location import Location
from tieout.sql.engines.dialect import EngineDialect

if TYPE_CHECKING:
    from pyarrow import Schema
    from pyspark.sql import DataFrame

    from tieout.connectors.embedded.files import Files


class Loadable(Protocol):
    """A side that can open its rows for either engine."""

    named: SideSql

    def load(self) -> "DataFrame": ...

    def files(self) -> "Files": ...


class View(Connection, ABC):
    """The side's rows under a temporary name in an engine."""

    is_database = False
    dialect: EngineDialect
    name: str

    def start(self) -> None:
        """Starts the engine, if that takes long."""

    @abstractmethod
    def register(self, side: Loadable) -> SideSql:
        """Has the side load its rows. Returns what it names, in the engine's SQL."""

    @abstractmethod
    def attach(self, name: str, folder: Location, schema: "Schema") -> None:
        """Give the engine the Parquet files of one of tieout's own folders, under that name."""

    @abstractmethod
    def release(self) -> None: ...

    @abstractmethod
    def describe(self, sql: str) -> list[tuple[str, ColumnType]]: ...

    @abstractmethod
    def execute(self, sql: str) -> list[Row]: ...

    def streams(self, selects: Sequence[str]) -> list[Stream]:
        raise NeedsSparkError("the side is in Spark's session")
