"""What every side can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from tieout.control.sides import EventLog, SideOptions
from tieout.errors import ControlError
from tieout.model.formats import Document
from tieout.model.plan import Column, ColumnType, Family, Kind, Operand, Plan, Role
from tieout.model.scope import Scope
from tieout.runtime.spark import Engine
from tieout.sql import statements
from tieout.sql.dialect import Dialect
from tieout.sql.reading import Reading
from tieout.sql.schema import Schema
from tieout.sql.user_sql import enclosed, table_name

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Row = tuple[Any, ...]
SAMPLE_ROWS = 100_000


class Side(ABC):
    dialect: ClassVar[Dialect]
    fingerprints: ClassVar[bool] = False
    readers = 1  # how many queries may run at once

    def __init__(self, role: Role, options: SideOptions, engine: Engine, system: str) -> None:
        self.role, self.options, self.engine = role, options, engine
        self.system = options.name or system
        self.relation = ""
        self.identity: str | None = None  # equal for two sides that are not independent
        self.read_point: Document = {}
        self._statements: list[str] = []

    def prepare(self, cutoff: datetime | None) -> None:  # noqa: B027 - optional
        """Does what may take long, before either side holds anything. Raises if the side is a copy that lacks
        commits from before `cutoff`, or from before now if there is none."""

    @abstractmethod
    def pin(self) -> None:
        """Connects, and fixes the moment that every later query sees."""

    def confirm(self) -> None:  # noqa: B027 - optional
        """Raises unless every read so far saw what was pinned."""

    def interruption(self, cause: str) -> str | None:
        """After a failure with this cause: what happened to this side, if pinning it again would mend that."""
        return None

    def try_sessions(self) -> int:
        """Opens as many sessions at once as a run may, and says how many that is."""
        return 1

    @abstractmethod
    def release(self) -> None:
        """Ends every query and session. Safe to call twice, and after a failed `pin`."""

    @abstractmethod
    def describe(self, sql: str) -> dict[str, ColumnType]:
        """The result's columns, with no scan. Raises ControlError if the statement is wrong."""

    @abstractmethod
    def _execute(self, sql: str) -> list[Row]: ...

    @abstractmethod
    def _load(self, selects: Sequence[str]) -> "DataFrame":
        """The rows of all the statements."""

    def query(self, sql: str) -> list[Row]:
        """For results of bounded size."""
        self._statements.append(sql)
        return self._execute(sql)

    def take_statements(self) -> list[str]:
        """The SQL that has run since the last call."""
        taken, self._statements = self._statements, []
        return taken

    def read(self, reading: Reading, scopes: Sequence[Scope], extra: dict[str, str], limit: int = 0) -> "DataFrame":
        """With `limit`, only so many rows of each scope."""
        selects = [statements.rows(reading, scope, extra) + (f" LIMIT {limit}" if limit else "") for scope in scopes]
        self._statements += selects
        return self._load(selects).toDF(*statements.row_columns(reading), *extra)

    @cached_property
    def schema(self) -> Schema:
        return self._schema_of(self.relation)

    def _schema_of(self, relation: str) -> Schema:
        def type_of(sql: str) -> ColumnType:
            return next(iter(self.describe(f"SELECT {sql} AS tieout_value FROM {relation}").values()))

        return Schema(
            self.role, self.dialect, self.options.timezone, self.describe(f"SELECT * FROM {relation}"), type_of
        )

    def settle(self, kinds: dict[str, Kind]) -> None:
        """Gives types to a side that has none."""
        raise NotImplementedError

    def estimate(self, reading: Reading, scope: Scope) -> int:
        return int(self.query(statements.count(reading, scope))[0][0])

    def tiles(self, reading: Reading, scope: Scope, value: str, parts: int, rows: int) -> tuple[list[Any], int]:
        """Where equal parts of the rows start along `value`, from a sample, and the row count it suggests."""
        share = min(1.0, max(SAMPLE_ROWS, 100 * parts) / max(rows, 1))
        found = self.query(self._tiles_sql(reading, scope, value, parts, share, rows))
        return [low for low, _ in found], round(sum(int(count) for _, count in found) / share)

    def _tiles_sql(self, reading: Reading, scope: Scope, value: str, parts: int, share: float, rows: int) -> str:
        return statements.tiles(reading, scope, value, parts, share)

    def partitions(self, reading: Reading, scope: Scope, rows: int) -> list[Scope]:
        """Disjoint scopes that together are `scope`, to be read in parallel."""
        return [scope]

    def is_unique(self, plan: Plan) -> bool:
        """Whether the engine guarantees that no key, as compared, occurs twice."""
        return False

    def declared_key(self) -> list[str]:
        """The columns of the table's primary key or of a unique index, where the engine enforces one."""
        return []

    def is_indexed(self, plan: Plan) -> bool:
        return False

    def is_in_order(self, column: Column) -> bool:
        """Whether a range of the column costs about its own rows to read, and not a scan of them all.

        Column stores skip files by their lowest and highest values, and numbers are mostly loaded in order.
        """
        return column.whole

    def table_rows(self) -> int | None:
        """Roughly how many rows the whole table has, where that is free to know."""
        return None

    @contextmanager
    def unchanged(self, reading: Reading, scope: Scope) -> Iterator[None]:
        """Raises if the rows that the block has read were not all of one moment and one table."""
        yield
        self.confirm()

    def pinned_table(self, name: str) -> str:
        """Another table, at this side's read point."""
        return name

    def event_log_table(self) -> str | None:
        log = self.options.arrived_at
        return (
            table_name(log.table, self.dialect, f"{self.role}.arrived_at.table") if isinstance(log, EventLog) else None
        )

    def reading(self, plan: Plan, cutoff: datetime | None) -> Reading:
        options, relation, arrived = self.options, self.relation, None
        if isinstance(options.arrived_at, str):
            arrived = _time_column(self.schema, options.arrived_at, f"{self.role}.arrived_at")
        elif options.arrived_at and cutoff:
            relation, arrived = self._with_event_log(plan, options.arrived_at, cutoff)
        updated = (
            _time_column(self.schema, options.updated_at, f"{self.role}.updated_at") if options.updated_at else None
        )
        indexed = self.is_indexed(plan)
        return Reading(self.dialect, plan, self.role, relation, self.where, arrived, updated, cutoff, indexed)

    @property
    def where(self) -> str | None:
        return self.options.where and enclosed(self.options.where, self.dialect, f"{self.role}.where")

    def _with_event_log(self, plan: Plan, log: EventLog, cutoff: datetime) -> tuple[str, Operand]:
        """Joins only the keys first logged after the cut-off, so that the log's size does not matter."""
        setting = f"{self.role}.arrived_at"
        if len(log.key) != len(plan.key):
            raise ControlError(f"{setting}.key: name the log's {len(plan.key)} key column(s), in the key's order")
        table = self.pinned_table(str(self.event_log_table()))
        schema = self._schema_of(table)
        at = _time_column(schema, log.column, f"{setting}.column")
        keys = [self.dialect.stored(schema.column(name, f"{setting}.key")) for name in log.key]
        names = [f"tieout_key{n}" for n in range(len(keys))]
        entries = (
            f"(SELECT {', '.join(map(' AS '.join, zip(keys, names, strict=True)))}, {at.sql} AS tieout_at FROM {table})"
        )
        moment = self.dialect.moment(cutoff, at)
        same = " AND ".join(f"earlier.{name} = logged.{name}" for name in names)
        arrivals = (
            f"SELECT {', '.join(names)}, MIN(tieout_at) AS tieout_logged FROM {entries} AS logged WHERE "
            f"tieout_at > {moment} "
            f"AND NOT EXISTS (SELECT 1 FROM {entries} AS earlier WHERE {same} AND earlier.tieout_at <= {moment}) "
            f"GROUP BY {', '.join(names)}"
        )
        own = (self.dialect.stored(column.operand(self.role)) for column in plan.key)
        on = " AND ".join(map(" = ".join, zip(names, own, strict=True)))
        return f"{self.relation} LEFT JOIN ({arrivals}) AS tieout_log ON {on}", Operand(
            "tieout_logged", at.type, at.zone
        )


def _time_column(schema: Schema, name: str, setting: str) -> Operand:
    operand = schema.column(name, setting)
    if operand.type.family not in (Family.TIMESTAMP, Family.INSTANT):
        raise ControlError(f"{setting}: {name} is {operand.type.name}: name a timestamp column")
    return operand


def relation_of(table: str | None, query: str | None, dialect: Dialect, role: Role) -> str:
    if table:
        return table_name(table, dialect, f"{role}.table")
    return f"{enclosed(str(query), dialect, f'{role}.query')} AS tieout_query"


def described(role: Role, columns: Sequence[tuple[str, ColumnType]]) -> dict[str, ColumnType]:
    names = [name for name, _ in columns]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ControlError(f"the {role} has more than one column named {repeated[0]!r}: give each its own name")
    return dict(columns)
