"""Opens and pins both sides of a control, and plans their comparison."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from tieout.connectors.connector import Opening
from tieout.connectors.failure import cause_of
from tieout.connectors.masked_errors import without_values
from tieout.connectors.registry import open_given, open_side
from tieout.connectors.side import Side
from tieout.connectors.urls import databases_in
from tieout.control.balances import BALANCE
from tieout.control.control import ColumnConfig, Control
from tieout.diff.accounts import with_its_account
from tieout.diff.keyless import ACCOUNT
from tieout.diff.planning import dated_roles, make_plan
from tieout.diff.summary import summarized
from tieout.diff.untyped import wanted_of
from tieout.errors import ControlError, InterruptedReadError
from tieout.evidence.records.read_point import ReadPoints
from tieout.model.environment import Sizes
from tieout.model.period import Period
from tieout.model.plan import ROLES, Family, Plan, Role
from tieout.model.scope import Before, During, Key, KeyIn, Scope, parsed_keys
from tieout.runtime.duck import LazyDuck
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.sql import statements
from tieout.sql.reading import Reading
from tieout.sql.schema import CURRENCY_NAMES

if TYPE_CHECKING:
    from tieout.connectors.viewed import Given

_T = TypeVar("_T")
Sides = tuple[Side, Side]


@dataclass(frozen=True)
class Pair:
    """Two pinned sides and their plan."""

    sides: Sides
    plan: Plan
    # With `balances`, the rows before the start are in the opening balances. Only the opening items are still read.
    start: Period | None = None
    opening_items: tuple[Key, ...] = ()

    def readings(self, cutoff: datetime | None) -> tuple[Reading, Reading]:
        source, target = (self._since_the_start(side.relation.reading(self.plan, cutoff)) for side in self.sides)
        return source, target

    def _since_the_start(self, reading: Reading) -> Reading:
        if self.start is None:
            return reading
        kept = [f"NOT COALESCE({reading.condition(Before(self.start))}, FALSE)"]
        if self.opening_items and reading.role == "target":
            kept.append(f"({reading.condition(KeyIn(self.opening_items))})")
        return replace(reading, where=" AND ".join(filter(None, [reading.where, f"({' OR '.join(kept)})"])))

    def on_both(self, readings: tuple[Reading, Reading], work: Callable[[Side, Reading], _T]) -> tuple[_T, _T]:
        """Does the work on each side: at once, unless the target's queries run in Spark."""
        if not self.sides[1].connection.takes_threads:
            return work(self.sides[0], readings[0]), work(self.sides[1], readings[1])
        pool = ThreadPoolExecutor(1)
        try:
            target = pool.submit(work, self.sides[1], readings[1])
            return work(self.sides[0], readings[0]), target.result()
        finally:
            pool.shutdown(wait=False)  # on a failure, releasing the side ends its query

    def scope(self, period: Period | None) -> Scope:
        if period is None:
            return ()
        if self.plan.period is None:
            raise ControlError(
                "period: name the column that dates a row, or compare the whole table with `tieout full`"
            )
        if period.hour is not None and (dated := dated_roles(self.plan)):
            raise ControlError(f"period: the {dated[0]} has only a date, so it cannot be cut by the hour: drop --hour")
        return (During((period,)),)

    def try_statements(self, readings: tuple[Reading, Reading], scope: Scope) -> None:
        """Has each side parse its statement, so that wrong SQL in the control is found before any scan."""
        for side, reading in zip(self.sides, readings, strict=True):
            side.relation.describe(statements.rows(reading, scope, {}))

    def take_statements(self) -> dict[str, list[str]]:
        """The SQL that each side has run since the last call."""
        return {side.role: side.snapshot.take_statements() for side in self.sides}


def read_points(sides: Sides) -> ReadPoints:
    return {side.role: side.snapshot.read_point for side in sides}


def open_sides(
    control: Control,
    spark: LazySpark,
    scratch: Location | None = None,
    frames: Mapping[Role, "Given"] | None = None,
    sizes: Sizes | None = None,
    duck: LazyDuck | None = None,
    *,
    every_column: bool = False,
) -> Sides:
    """Builds both sides, and connects to neither. `frames` take the place of what the control names. With
    `duck`, files are read for the embedded engine."""

    def opened(role: Role) -> Side:
        opening = Opening(role, spark, scratch, _named(control, role), sizes or Sizes(), _clear(control, role), duck)
        opening = replace(opening, mentions=None if every_column else _mentions(control, role))
        if frames and role in frames:
            return open_given(control.side(role), opening, frames[role])
        return open_side(control.side(role), opening)

    source, target = map(opened, ROLES)
    return source, target


def _named(control: Control, role: Role) -> list[str]:
    if control.columns is None:
        return [name for names in control.named_columns().values() for name in names]
    entries = ((name, entry or ColumnConfig()) for name, entry in control.columns.items())
    return [stored for name, entry in entries for stored in entry.names(role, name).values() or [name]]


def _clear(control: Control, role: Role) -> list[str]:
    """Name the side's columns whose cells the evidence may hold."""
    named = {name for setting, names in control.named_columns().items() if setting != "matching" for name in names}
    entries = ((name, (control.columns or {}).get(name) or ColumnConfig()) for name in named)
    return [stored for name, entry in entries if not entry.mask for stored in entry.names(role, name).values()]


def _mentions(control: Control, role: Role) -> str | None:
    if control.columns is None:
        return None
    side = control.side(role)
    sql = (getattr(entry, f"{role}_sql", None) for entry in control.columns.values())
    ruled = [*control.patterned_columns, *CURRENCY_NAMES, ACCOUNT, BALANCE] if control.matching else []
    log = side.arrived_at if isinstance(side.arrived_at, str) else None
    return "\n".join(filter(None, [*_named(control, role), *ruled, *sql, side.where, side.updated_at, log]))


@contextmanager
def pinned(control: Control, sides: Sides, period: Period | None = None) -> Iterator[Pair]:
    """Holds both sides at one moment each, with all that `period` needs. Raises InterruptedReadError where another
    try is likely to succeed."""
    snapshots = [side.snapshot for side in sides]
    with ExitStack() as stack:
        for snapshot in snapshots:
            stack.callback(snapshot.release)
            snapshot.prepare(period.cutoff(control.close_out) if period else None)
        try:
            for side in sides:
                side.pin()
            yield _planned(control, sides)
            for snapshot in snapshots:
                snapshot.confirm()
                snapshot.confirm_definitions()
        except Exception as error:
            told = without_values(error)
            for snapshot in snapshots:
                if reason := snapshot.interruption(cause_of(error)):
                    raise InterruptedReadError(f"the read of the {snapshot.role} {reason}") from told
            if told is error:
                raise
            raise told from None if control.masks else error


def shared_identity(sides: Sides) -> str | None:
    """The database or file that both sides are in, if they are not independent."""
    source, target = (side.snapshot.identity for side in sides)
    both = databases_in(sides[0].address) & databases_in(sides[1].address)
    by_address = both and any(side.relation.copies_rows for side in sides)  # such a side does not say where it is
    return source if source == target else f"database {min(both)}" if by_address else None


def _planned(control: Control, sides: Sides) -> Pair:
    if (shared := shared_identity(sides)) and not control.independence_waiver:
        raise ControlError(
            f"both sides are in the same {shared}, so they are not independent: "
            'read them from separate systems, or give `independence_waiver: "why"`'
        )
    source, target = (side.relation for side in sides)
    untyped = [
        (own, wanted_of(control, own.schema, other.schema))
        for own, other in ((source, target), (target, source))
        if any(column.family is Family.UNTYPED for column in own.schema.columns.values())
    ]
    for relation, wanted in untyped:
        relation.settle(wanted)
    control = with_its_account(control, source, target)
    plan = make_plan(control, source.schema, target.schema)
    for side in sides:
        expressions = (getattr(entry, f"{side.role}_sql", None) for entry in (control.columns or {}).values())
        side.snapshot.record_definitions(list(filter(None, expressions)))
        side.relation.admit(plan)
    (ours, theirs), plan = summarized(control, sides, plan)
    if not (control.balances and control.starts_on):
        return Pair((ours, theirs), plan)
    items = parsed_keys(control.balances.opening_items, len(plan.key))
    return Pair((ours, theirs), plan, Period.day(control.starts_on, control.timezone), tuple(items))
