"""Two pinned sides and their plan."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from tieout.connectors.postgres.relation import PostgresSide
from tieout.connectors.side import Side
from tieout.connectors.snowflake.snapshot import SnowflakeSide
from tieout.connectors.spark.snapshot import CatalogSide, DeltaSide, GivenSide, ParquetSide
from tieout.control import sides as config
from tieout.control.control import Control
from tieout.diff.planning import dated_roles, kinds_for_untyped, make_plan
from tieout.errors import ControlError, InterruptedReadError
from tieout.model.failure import cause_of
from tieout.model.period import Period
from tieout.model.plan import ROLES, Family, Plan, Role
from tieout.model.scope import During, Scope
from tieout.runtime.location import Location
from tieout.runtime.spark import Engine
from tieout.sql import statements
from tieout.sql.reading import Reading

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_T = TypeVar("_T")


@dataclass(frozen=True)
class Pair:
    sides: tuple[Side, Side]
    plan: Plan

    def readings(self, cutoff: datetime | None) -> tuple[Reading, Reading]:
        source, target = (side.reading(self.plan, cutoff) for side in self.sides)
        return source, target

    def on_both(self, readings: tuple[Reading, Reading], work: Callable[[Side, Reading], _T]) -> tuple[_T, _T]:
        """Both databases work at once."""
        if not self.sides[1].fingerprints:  # Spark's own sides stay on the caller's thread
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
        """Has each engine parse its statement, so that wrong SQL in the control is found before any scan."""
        for side, reading in zip(self.sides, readings, strict=True):
            side.describe(statements.rows(reading, scope, {}))


def open_side(
    role: Role, settings: config.SideConfig, engine: Engine, scratch: Location | None, expected: Collection[str] = ()
) -> Side:
    """`expected` are names that its columns are likely to have."""
    match settings:
        case config.PostgresConfig():
            return PostgresSide(role, settings, engine)
        case config.SnowflakeConfig():
            return SnowflakeSide(role, settings, engine)
        case config.DeltaConfig():
            return DeltaSide(role, settings, engine)
        case config.ParquetConfig():
            return ParquetSide(role, settings, engine)
        case config.CatalogConfig():
            return CatalogSide(role, settings, engine)
        case config.CsvConfig():
            from tieout.connectors.csv.snapshot import CsvSide

            return CsvSide(role, settings, engine, scratch, expected)


def open_sides(
    control: Control, engine: Engine, scratch: Location | None, frames: Mapping[Role, "DataFrame"] | None = None
) -> tuple[Side, Side]:
    """Not yet connected. `frames` take the place of what the control names."""
    source, target = (
        GivenSide(role, control.side(role), engine, frames[role])
        if frames and role in frames
        else open_side(role, control.side(role), engine, scratch, _named(control, role))
        for role in ROLES
    )
    return source, target


def _named(control: Control, role: Role) -> list[str]:
    if control.columns is None:
        return [name for names in control.named_columns().values() for name in names]
    return [getattr(entry, role, None) or name for name, entry in control.columns.items()]


@contextmanager
def pinned(control: Control, sides: tuple[Side, Side], period: Period | None = None) -> Iterator[Pair]:
    """Both sides at one moment each, with all that `period` needs. Raises InterruptedReadError where another try
    is likely to succeed."""
    with ExitStack() as stack:
        for side in sides:
            stack.callback(side.release)
            side.prepare(period.cutoff(control.close_out) if period else None)
        try:
            for side in sides:
                side.pin()
            yield _planned(control, sides)
            for side in sides:
                side.confirm()
        except Exception as error:
            for side in sides:
                if reason := side.interruption(cause_of(error)):
                    raise InterruptedReadError(f"the read of the {side.role} {reason}") from error
            raise


def _planned(control: Control, sides: tuple[Side, Side]) -> Pair:
    source, target = sides
    if source.identity and source.identity == target.identity and not control.independence_waiver:
        raise ControlError(
            f"both sides are in the same {source.identity}, so they are not independent: "
            'read them from separate systems, or give `independence_waiver: "why"`'
        )
    untyped = [
        (side, kinds_for_untyped(control, side.schema, other.schema))
        for side, other in (sides, sides[::-1])
        if any(column.family is Family.UNTYPED for column in side.schema.columns.values())
    ]
    for side, kinds in untyped:
        side.settle(kinds)
    return Pair(sides, make_plan(control, source.schema, target.schema))
