"""The table or query of a side."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from tieout.connectors.snapshot import Snapshot, Stream
from tieout.control.sides import EventLog, SideOptions
from tieout.errors import ControlError
from tieout.model.cached import cached_property
from tieout.model.plan import Column, ColumnType, Family, Operand, Plan
from tieout.model.scope import Scope
from tieout.model.words import counted
from tieout.runtime.spark import LazySpark
from tieout.sql import statements
from tieout.sql.blocks import Blocks, Packing
from tieout.sql.dialect import Dialect
from tieout.sql.reading import Reading
from tieout.sql.schema import Schema, WantedTypes

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

SAMPLE_ROWS = 100_000


class Index(NamedTuple):
    unique: bool
    columns: list[str]  # with "" for an expression


class Relation:
    """A side's columns, and how its rows are best read. A subclass may know its indexes."""

    # Whether its driver moves whole columns already, so that blocks pay only where they are joined as blocks.
    sends_columns: ClassVar[bool] = False
    copies_rows: ClassVar[bool] = False  # whether each query first copies its rows into the engine

    def __init__(self, settings: SideOptions, dialect: Dialect, snapshot: Snapshot) -> None:
        self.settings, self.dialect, self.snapshot, self.role = settings, dialect, snapshot, snapshot.role

    @property
    def sql(self) -> str:
        return self.snapshot.at_the_moment(self.snapshot.named.relation)

    @cached_property
    def schema(self) -> Schema:
        return self._schema_of(self.sql)

    def describe(self, sql: str) -> dict[str, ColumnType]:
        columns = self.snapshot.describe(sql)
        self.require_distinct([name for name, _ in columns])
        return dict(columns)

    def require_distinct(self, names: Sequence[str]) -> None:
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ControlError(
                f"the {self.role} has more than one column named {repeated[0]!r}: give each its own name"
            )

    def admit(self, plan: Plan) -> None:
        """Raise if the side would give other rows or values for the plan than it holds, and say nothing."""
        self.snapshot.require_unhidden([column.operand(self.role).sql for column in plan.columns])

    def rows_to_sample(self, limit: int, keys: Mapping[str, Sequence[str]]) -> str:
        """Return a relation from which `init` can take so many rows, whose columns have those canonical texts."""
        if not (where := self.snapshot.named.where):
            return self.sql
        self.snapshot.describe(select := f"SELECT * FROM {self.sql} WHERE {where}")  # a wrong one is the user's error
        return f"({select}) AS tieout_sampled"

    def shown_sql(self, reading: Reading, scope: Scope) -> tuple[str, ...]:
        """Return the statements for the totals and the rows, as `tieout check` prints them."""
        return statements.totals(reading, scope), statements.rows(reading, scope, {})

    def rehearse(self, reading: Reading, scope: Scope) -> list[str]:
        """Hold any further trial for `tieout check`, and say what it showed."""
        return []

    def settle(self, wanted: WantedTypes) -> None:
        """Gives types to columns that have none, as in a CSV file."""

    def reading(self, plan: Plan, cutoff: datetime | None) -> Reading:
        settings, relation, arrived, updated = self.settings, self.sql, None, None
        if isinstance(settings.arrived_at, str):
            arrived = _time_column(self.schema, settings.arrived_at, f"{self.role}.arrived_at")
        elif settings.arrived_at and cutoff:
            relation, arrived = self._with_event_log(plan, settings.arrived_at, cutoff)
        if settings.updated_at:
            updated = _time_column(self.schema, settings.updated_at, f"{self.role}.updated_at")
        where, indexed = self.snapshot.named.where, self.is_indexed(plan)
        return Reading(self.dialect, plan, self.role, relation, where, arrived, updated, cutoff, indexed)

    def frame(
        self, spark: LazySpark, reading: Reading, scopes: Sequence[Scope], extra: dict[str, str], limit: int = 0
    ) -> "DataFrame":
        """The rows of the scopes, with the `extra` expressions beside the plan's. With `limit`, so many of each."""
        frame = self.snapshot.frame(spark, self._selects(reading, scopes, extra, limit))
        return self.for_spark(frame.toDF(*statements.row_columns(reading), *extra), reading)

    def for_spark(self, frame: "DataFrame", reading: Reading) -> "DataFrame":
        """Give the rows the types that the join expects, where the driver has not."""
        return frame

    def streams(self, reading: Reading, scopes: Sequence[Scope], extra: dict[str, str], limit: int = 0) -> list[Stream]:
        """The same rows as `frame` gives, for the embedded engine."""
        return self.snapshot.streams(self._selects(reading, scopes, extra, limit))

    def _selects(self, reading: Reading, scopes: Sequence[Scope], extra: dict[str, str], limit: int) -> list[str]:
        selects = [statements.rows(reading, scope, extra) + (f" LIMIT {limit}" if limit else "") for scope in scopes]
        self.snapshot.keep(selects)
        return selects

    def text_bytes(self, reading: Reading, scope: Scope, columns: Sequence[Column], rows: int) -> tuple[int, int]:
        """How many bytes those columns have in the mean row and in the widest, of a sample."""
        sampling = self._page_sample(reading, statements.WIDTH_SAMPLE / rows, rows)
        ((mean, widest),) = self.snapshot.query(statements.widths(reading, scope, columns, sampling))
        return int(mean or 0), int(widest or 0)

    def count(self, reading: Reading, scope: Scope) -> int:
        return int(self.snapshot.query(statements.count(reading, scope))[0][0])

    def estimate(self, reading: Reading, scope: Scope) -> int:
        return self.count(reading, scope)

    def tiles(self, reading: Reading, scope: Scope, value: str, parts: int, rows: int) -> tuple[list[str], int]:
        """Where equal parts of the rows start along `value`, from a sample, and the row count that it suggests."""
        share = min(1.0, max(SAMPLE_ROWS, 100 * parts) / max(rows, 1))
        sampling = self._page_sample(reading, share, rows)
        found = self.snapshot.query(statements.tiles(reading, scope, value, parts, 1 if sampling else share, sampling))
        return [low for low, _ in found], round(sum(int(count) for _, count in found) / share)

    def partitions(self, reading: Reading, scope: Scope, rows: int) -> list[Scope]:
        """Disjoint scopes that together are `scope`, to be read in parallel."""
        return [scope]

    def blocks(self, reading: Reading, packing: Packing) -> Blocks | None:
        """Return the statements that give the rows in blocks, if this side can make them cheaply."""
        return None

    @property
    def indexes(self) -> Sequence[Index]:
        """List the indexes that the system enforces and can seek in, with the primary key first."""
        return ()

    def is_unique(self, plan: Plan) -> bool:
        """Whether the system guarantees that no key, as compared, occurs twice."""
        intact = {c.operand(self.role).stored_as for c in plan.key if c.is_stored_as_compared(self.role)}
        return any(unique and set(columns) <= intact for unique, columns in self.indexes)

    def declared_key(self) -> list[str]:
        """The columns of the table's primary key or of a unique index, where the system enforces one."""
        return next((columns for unique, columns in self.indexes if unique and all(columns)), [])

    def is_indexed(self, plan: Plan) -> bool:
        return self.leads_an_index(plan.key[0])

    def leads_an_index(self, column: Column) -> bool:
        return any(columns[0] == column.operand(self.role).stored_as for _, columns in self.indexes)

    def is_in_order(self, column: Column) -> bool:
        """Whether a range of the column costs about its own rows to read, and not a scan of them all.

        Column stores skip files by their lowest and highest values, and numbers are mostly loaded in order.
        """
        return column.whole

    def can_seek(self, reading: Reading) -> bool:
        """Whether each small range of the key costs one look in one index: no join, and no partitions to try."""
        return False

    def table_rows(self) -> int | None:
        """Roughly how many rows the whole table has, where that is free to know."""
        return None

    def _page_sample(self, reading: Reading, share: float, rows: int) -> str:
        """A clause that draws that share of the table without a scan, if there is one that costs less than `rows`."""
        return ""

    def _schema_of(self, relation: str) -> Schema:
        def type_of(sql: str) -> ColumnType:
            return next(iter(self.describe(f"SELECT {sql} AS tieout_value FROM {relation}").values()))

        columns = self.describe(f"SELECT * FROM {relation}")
        return Schema(self.role, self.dialect, self.settings.timezone, columns, type_of)

    def _with_event_log(self, plan: Plan, log: EventLog, cutoff: datetime) -> tuple[str, Operand]:
        """The relation joined to its log, and the arrival time in that."""
        setting = f"{self.role}.arrived_at"
        if len(log.key) != len(plan.key):
            raise ControlError(
                f"{setting}.key: name the log's {counted(len(plan.key), 'key column')}, in the key's order"
            )
        table = self.snapshot.at_the_moment(str(self.snapshot.named.event_log))
        schema = self._schema_of(table)
        at = _time_column(schema, log.column, f"{setting}.column")
        logged = [self.dialect.stored(schema.column(name, f"{setting}.key")) for name in log.key]
        own = [self.dialect.stored(column.operand(self.role)) for column in plan.key]
        joined = statements.with_arrivals(self.sql, own, table, logged, at.sql, self.dialect.moment(cutoff, at))
        return joined, Operand("tieout_logged", at.type, at.zone)


def _time_column(schema: Schema, name: str, setting: str) -> Operand:
    operand = schema.column(name, setting)
    if operand.type.family not in (Family.TIMESTAMP, Family.INSTANT):
        raise ControlError(f"{setting}: {name} is {operand.type.name}: name a timestamp column")
    return operand
