"""A side's system at one moment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from tieout.connectors.connection import Row
from tieout.connectors.definitions import digest_definitions
from tieout.control.sides import EventLog, SideOptions, TableOrQuery
from tieout.errors import InterruptedReadError, RunError
from tieout.evidence.records.coverage import System
from tieout.evidence.records.inventory import Inventory
from tieout.evidence.records.read_point import ReadPoint
from tieout.model.plan import ColumnType, Role
from tieout.model.scope import Scope
from tieout.model.stated_balances import StatedBalances
from tieout.runtime.spark import LazySpark
from tieout.sql.dialect import Syntax
from tieout.sql.reading import Reading
from tieout.sql.user_sql import enclosed, table_name

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyspark.sql import DataFrame

Stream = Callable[[], Iterator["RecordBatch"]]  # each call reads the same rows again


class Table(NamedTuple):
    """A table's names, as its system stores them."""

    schema: str
    name: str


@dataclass(frozen=True)
class SideSql:
    """What a side's settings name, as SQL that is safe to set inside a statement."""

    relation: str
    is_table: bool
    where: str | None
    event_log: str | None

    @classmethod
    def of(cls, role: Role, settings: SideOptions, dialect: Syntax, view: str | None = None) -> Self:
        """`view` stands in for the settings' table or query."""
        log = settings.arrived_at
        return cls(
            view or relation_of(role, settings, dialect),
            isinstance(settings, TableOrQuery) and settings.table is not None,
            settings.where and enclosed(settings.where, dialect, f"{role}.where"),
            table_name(log.table, dialect, f"{role}.arrived_at.table") if isinstance(log, EventLog) else None,
        )


def relation_of(role: Role, settings: SideOptions, dialect: Syntax) -> str:
    assert isinstance(settings, TableOrQuery)
    if settings.table:
        return table_name(settings.table, dialect, f"{role}.table")
    return f"{enclosed(str(settings.query), dialect, f'{role}.query')} tieout_query"


class Snapshot(ABC):
    """A side at one moment: from `pin` to `release`, every query and every read sees the same data."""

    stands_in: ClassVar[bool] = False  # it is not what the control names, and nothing tells it from another such

    users_syntax: Syntax | None = None  # of the control's SQL, where that is not the side's dialect

    def __init__(self, role: Role, named: SideSql) -> None:
        self.role, self.named = role, named
        self.identity: str | None = None  # equal for two sides that are not independent
        self.system = System()  # what tells it from another, from one run to the next
        self.read_point = ReadPoint()
        self.inventory: Inventory | None = None  # of a side of files
        self.stated: StatedBalances | None = None  # of bank statements
        self.suggested: Mapping[str, object] = {}  # once it is pinned: settings for `tieout init` to propose
        self._statements: list[str] = []
        self._whole_select = ""  # which names all that the side is read through

    def prepare(self, cutoff: datetime | None) -> None:  # noqa: B027 - optional
        """Does what may take long, before either side holds anything. Raises if the side is a copy that lacks
        commits from before `cutoff`, or from before now if there is none."""

    @abstractmethod
    def pin(self) -> None:
        """Connects, fixes the moment, and records the read point."""

    @abstractmethod
    def release(self) -> None:
        """Ends every query and session. Safe to call twice, and after a failed `pin`."""

    @abstractmethod
    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        """The statement's columns, with no scan. Raises ControlError if the statement is wrong."""

    @abstractmethod
    def execute(self, sql: str) -> list[Row]:
        """Runs a statement whose result has a bounded size."""

    @abstractmethod
    def frame(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        """The rows of all the statements, for Spark to read."""

    def frame_of_blocks(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        """The same for statements that give blocks, of which only a few may be fetched at a time."""
        return self.frame(spark, selects)

    @abstractmethod
    def streams(self, selects: Sequence[str]) -> list[Stream]:
        """The same for the embedded engine, in as many streams as may be read at once."""

    @contextmanager
    def watching(self) -> Iterator[Callable[[str], list[Row]] | None]:
        """After `release`: a way to run many small queries on the data as it is then, where that is cheap."""
        yield None

    def tables(self) -> list[Table]:
        """The tables and views that the login can see. It needs no pin."""
        return []

    def definitions_in(self, sql: str) -> Mapping[str, str]:
        """Return the definition of each view and function that the SQL names."""
        return {}

    def record_definitions(self, expressions: Sequence[str]) -> None:
        """Add to `system` the views and functions behind the side, and behind these expressions of its columns."""
        columns = ", ".join(["1", *(f"({sql}\n)" for sql in expressions)])
        self._whole_select = f"SELECT {columns} FROM {self.origin} WHERE {self.named.where or 'TRUE'}"
        self.system = System.of(self.system, definitions=digest_definitions(self._whole_select, self.definitions_in))

    def confirm_definitions(self) -> None:
        """Raise if one of them has been replaced since. No snapshot holds a function still."""
        recorded = self.system.definitions
        if recorded and recorded != digest_definitions(self._whole_select, self.definitions_in):
            raise InterruptedReadError(f"the read of the {self.role} found that a view or function was replaced")

    def require_unhidden(self, expressions: Sequence[str]) -> None:  # noqa: B027 - optional
        """Raise if the system would hide rows of the side, or mask what these expressions read, and say nothing."""

    @property
    def origin(self) -> str:
        """The table or query, as its own system knows it."""
        return self.named.relation

    def link_speed(self) -> float | None:
        """How many bytes a second reach this machine from the side, where that can be measured."""
        return None

    def confirm(self) -> None:  # noqa: B027 - optional
        """Raises unless every read so far saw what was pinned."""

    @contextmanager
    def unchanged(self, reading: Reading, scope: Scope) -> Iterator[None]:
        """Raises if the rows that the block has read were not all of one moment and one table."""
        yield
        self.confirm()

    @contextmanager
    def watched(self, witness: str, why: str) -> Iterator[None]:
        """Raise unless the statement gives the same before and after the block. This is for a side that cannot be
        pinned."""

        def require_same() -> None:
            changed = self.query(witness) != before
            self.record(changed=changed)
            if changed:
                raise RunError(f"the {self.role} changed while it was read, and {why}: run again when its load is done")

        before = self.query(witness)
        try:
            yield
        except RunError:
            require_same()  # a change explains a miscount better than the miscount does
            raise
        require_same()

    def interruption(self, cause: str) -> str | None:
        """After a failure with this cause: what happened to this side, if pinning it again would fix that."""
        return None

    def at_the_moment(self, table: str) -> str:
        """The SQL that reads a table as of the pin."""
        return table

    def try_sessions(self) -> int:
        """Opens as many sessions at once as a run may, and says how many that is."""
        return 1

    def warnings(self) -> list[str]:
        """What `tieout check` should say may stop a long run, or was left out of it."""
        return list(self.inventory.notes) if self.inventory else []

    def record(self, **facts: object) -> None:
        """Adds to the read point."""
        self.read_point = ReadPoint.of(self.read_point, **facts)

    def query(self, sql: str) -> list[Row]:
        """Executes a statement, and keeps it for the evidence."""
        self.keep([sql])
        return self.execute(sql)

    def keep(self, statements: Sequence[str]) -> None:
        self._statements += statements

    def take_statements(self) -> list[str]:
        """The statements that have been kept since the last call."""
        taken, self._statements = self._statements, []
        return taken
