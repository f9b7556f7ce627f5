"""A side with `summarize`: its rows grouped by the key, inside its own database or engine.

The plan is first made for the rows of detail. Each of that side's operands is then replaced by a column of the
grouped query, so that all else compares it like any table.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from tieout.connectors.relation import Relation
from tieout.connectors.side import Side
from tieout.control.control import Aggregate, Control
from tieout.errors import ControlError
from tieout.model.period import FIRST_DAY, Period, day_of
from tieout.model.plan import MOMENTS, NUMBERS, ROLES, Column, ColumnType, Family, Kind, Operand, Plan, Role
from tieout.model.scope import Before, Condition, During, Key, KeyIn, Outside, Scope
from tieout.sql import statements
from tieout.sql.dialect import Dialect
from tieout.sql.reading import Reading

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MAX_BALANCES = 100_000  # that one read of a running sum may be asked for
_TEXT, _DATE = ColumnType(Family.TEXT, "text"), ColumnType(Family.DATE, "date")
_COUNT = ColumnType(Family.INTEGER, "bigint", 19, 0, whole=True)
_UPDATED = "tieout_updated"


class _Item(NamedTuple):
    """One column of the summary."""

    sql: str  # over the rows of detail
    operand: Operand  # as the summary has it
    aggregate: Aggregate | None  # None for a part of the key


def summarized(control: Control, sides: Sequence[Side], plan: Plan) -> tuple[list[Side], Plan]:
    """Return the sides and the plan as they are once each side with `summarize` is grouped."""
    entries, found, whole = control.columns or {}, list(sides), plan
    aggregates = {name: entry.aggregate for name, entry in entries.items() if entry and entry.aggregate}
    for at, role in enumerate(ROLES):
        if not control.side(role).summarize:
            continue
        dialect = sides[at].relation.dialect
        items = [_item(plan, column, role, dialect, aggregates.get(column.name)) for column in plan.columns]
        columns = (
            replace(own, target=item.operand) if at else replace(own, source=item.operand)
            for own, item in zip(whole.columns, items, strict=True)
        )
        whole = replace(whole, columns=tuple(columns))
        found[at] = replace(sides[at], relation=Summary(sides[at].relation, plan, items, sides[1 - at].relation))
    return found, whole


def _item(plan: Plan, column: Column, role: Role, dialect: Dialect, aggregate: Aggregate | None) -> _Item:
    own = column.operand(role)
    is_finer = own.type.finer and column.kind is not Kind.DATE and aggregate != "count"
    if is_finer or column.kind in (Kind.FLOAT, Kind.JSON):
        what = "may have nanoseconds" if is_finer else f"is {column.kind}"
        raise ControlError(
            f"columns.{column.name}: it {what}, so it cannot be grouped: give it `as: decimal` or `date`"
        )
    if column.name == plan.period_name and column.kind is not Kind.DATE and not aggregate:
        raise ControlError(f"columns.{column.name}: a summary is by the day: give it `as: date`")
    if aggregate == "count":
        sql, operand = f"COUNT({own.sql})", Operand("", _COUNT)
    elif aggregate in ("sum", "running_sum"):
        sql, operand = _sum(plan, column, role, dialect, aggregate)
    else:
        sql, operand = _value(plan, column, role, dialect, aggregate)
    described = ", ".join(map(" ".join, own.made_of)) or own.stored_as or own.sql
    made_of = ((aggregate or "grouped by", described),)
    return _Item(sql, replace(operand, sql=f"tieout_{plan.slot(column)}", stored_as=None, made_of=made_of), aggregate)


def _value(plan: Plan, column: Column, role: Role, dialect: Dialect, aggregate: str | None) -> tuple[str, Operand]:
    """Values that compare as equal must fall into one group, and no others, whatever the database's collation."""
    own, family = column.operand(role), column.operand(role).type.family
    if aggregate and not (family in (*MOMENTS, Family.INTEGER, Family.DECIMAL) and (own.factor or 1) > 0):
        raise ControlError(f"columns.{column.name}: {aggregate} needs a number or a time, and no negative factor")
    if column.kind is Kind.DATE and family in MOMENTS:
        sql, own = dialect.column_value(column, role, plan.zone), Operand("", _DATE)
    elif family in (Family.TEXT, Family.FLOAT, Family.OTHER):
        sql, own = dialect.in_byte_order(dialect.column_text(column, role, plan.zone)), Operand("", _TEXT)
    else:
        sql, own = own.sql, replace(own, type=replace(own.type, nullable=True))
    return f"{aggregate.upper()}({sql})" if aggregate else sql, own


def _sum(plan: Plan, column: Column, role: Role, dialect: Dialect, aggregate: str) -> tuple[str, Operand]:
    """The factor is applied to the sum. A value that is not a number spoils its total, where SUM would skip it."""
    own = column.operand(role)
    if column.kind not in NUMBERS:
        raise ControlError(f"columns.{column.name}: {aggregate} needs numbers, not {column.kind}: add `as: decimal`")
    if own.type.family in (Family.INTEGER, Family.DECIMAL):
        total = ColumnType(Family.DECIMAL, "decimal", min(38 - (own.type.scale or 0), 22), own.type.scale)
        return f"SUM({dialect.addend(dialect.stored(own), own)})", Operand("", total, factor=own.factor)
    if aggregate == "running_sum":
        raise ControlError(f"columns.{column.name}: a running sum needs exact numbers: cast it in `{role}_sql`")
    bare = replace(own, factor=None)
    number = dialect.column_value(replace(column, source=bare, target=bare), role, plan.zone)
    text = dialect.cast_text(f"SUM({number})")
    sql = f"CASE WHEN COUNT({own.sql}) = COUNT({number}) THEN {text} ELSE 'not all are numbers' END"
    return sql, Operand("", _TEXT, factor=own.factor)


@dataclass(frozen=True, kw_only=True)
class _Reading(Reading):
    grouped: Callable[[Scope], str]

    def relation_for(self, scope: Scope) -> str:
        return self.grouped(tuple(filter(None, map(self._on_the_detail, scope))))

    def _on_the_detail(self, condition: Condition) -> Condition | None:
        """Only a condition on the key keeps or drops whole groups."""
        plan = self.plan
        if plan.period_name not in plan.key_names:
            return None
        if isinstance(condition, KeyIn):  # by the keys' days, which an index can find
            days = {day_of(key[plan.key_names.index(plan.period_name)][:10]) for key in condition.keys}
            if (known := sorted(filter(None, days))) and None not in days:
                return During((Period.between(known[0], known[-1], plan.zone),))
        return condition if isinstance(condition, During | Outside | Before) else None


class Summary(Relation):
    def __init__(self, detail: Relation, plan: Plan, items: Sequence[_Item], other: Relation) -> None:
        """`plan` is that of the detail."""
        super().__init__(detail.settings, detail.dialect, detail.snapshot)
        self.detail, self.detail_plan, self._items, self._other = detail, plan, items, other
        self.schema = detail.schema
        self._grouped = cache(self._select)

    def reading(self, plan: Plan, cutoff: datetime | None) -> Reading:
        stamp = self.detail.reading(self.detail_plan, None).updated
        updated = stamp and Operand(_UPDATED, stamp.type, stamp.zone)
        grouped = partial(self._grouped, plan)
        return _Reading(self.dialect, plan, self.role, self.sql, updated=updated, cutoff=cutoff, grouped=grouped)

    def describe(self, sql: str) -> dict[str, ColumnType]:
        return self.detail.describe(sql)

    def is_unique(self, plan: Plan) -> bool:
        return all(column.is_stored_as_compared(self.role) for column in plan.key)

    def for_spark(self, frame: "DataFrame", reading: Reading) -> "DataFrame":
        return self.detail.for_spark(frame, reading)

    def shown_sql(self, reading: Reading, scope: Scope) -> tuple[str, ...]:
        if self.detail.copies_rows:
            return self.detail.shown_sql(self.detail.reading(self.detail_plan, None), scope)
        return super().shown_sql(reading, scope)

    def rehearse(self, reading: Reading, scope: Scope) -> list[str]:
        return self.detail.rehearse(self.detail.reading(self.detail_plan, None), scope)

    def _select(self, plan: Plan, scope: Scope) -> str:
        detail, items = self.detail.reading(self.detail_plan, None), self._items
        is_running = any(item.aggregate == "running_sum" for item in items)
        listed = [f"{item.sql} AS {item.operand.sql}" for item in items]
        days = [period for condition in scope if isinstance(condition, During) for period in condition.periods]
        if plan.period and len(days) == 1 and days[0].is_day and not is_running:
            # A database cannot tell how few groups a cast to a date gives, and would sort the rows to find out.
            at = plan.columns.index(plan.period)
            is_date = items[at].operand.type.family is Family.DATE
            listed[at] = f"DATE '{days[0].first}' AS {items[at].operand.sql}" if is_date else listed[at]
        listed += [f"MAX({detail.updated.sql}) AS {_UPDATED}"] if detail.updated else []
        groups = ", ".join(str(at) for at, item in enumerate(items, 1) if not item.aggregate)
        select = f"{detail.select(', '.join(listed), _so_far(scope) if is_running else scope)} GROUP BY {groups}"
        if is_running:
            select = self._running(plan, select, self._keys_of_the_other(plan, scope), bool(detail.updated))
        return f"({select}) tieout_summary"

    def _keys_of_the_other(self, plan: Plan, scope: Scope) -> list[Key]:
        keys = self._other.snapshot.execute(statements.keys(self._other.reading(plan, None), scope, MAX_BALANCES + 1))
        if len(keys) > MAX_BALANCES:
            raise ControlError(f"a running sum is compared with at most {MAX_BALANCES:,} balances: give fewer days")
        return [key for key in keys if None not in key]

    def _running(self, plan: Plan, daily: str, wanted: Sequence[Key], is_stamped: bool) -> str:
        """A balance stands on a day with no movement too. So the summary has a row for each day with a movement,
        and for each key of the other side. Where that has a balance which did not move, it is a snapshot of that day,
        and must have each balance that is not 0. `daily` selects each day's own sums."""
        day, items = plan[str(plan.period_name)].operand(self.role), self._items
        parts = [item.operand.sql for item in items if not item.aggregate and item.operand.sql != day.sql]
        names = [item.operand.sql for item in items]
        stamp = [_UPDATED] * is_stamped
        rows = [f"SELECT {', '.join([*names, *stamp])}, 0 AS tieout_filled FROM tieout_daily"]
        by_day = defaultdict[str, list[Key]](list)
        for key in wanted:
            by_day[key[plan.key_names.index(str(plan.period_name))]].append(key)
        if days := sorted(filter(day_of, by_day)):
            dates = (f"SELECT DATE '{each}' AS tieout_day" for each in days)
            dated = " UNION ALL ".join(dates if day.type.family is Family.DATE else (_as_text(d) for d in days))
            seen = f"SELECT DISTINCT {', '.join([*parts, '1 AS tieout_any'])} FROM tieout_daily"
            empty = {"count": "0", "min": "NULL", "max": "NULL", "sum": "0", "running_sum": "0"}
            filled = (empty[item.aggregate] if item.aggregate else item.operand.sql for item in items)
            every = f"SELECT tieout_seen.*, tieout_day AS {day.sql} FROM ({seen}) tieout_seen, ({dated}) tieout_days"
            reading = Reading(self.dialect, plan, self.role, f"({every}) tieout_every")
            same = " AND ".join(f"tieout_daily.{name} = tieout_every.{name}" for name in (day.sql, *parts))
            among = " OR ".join(f"({reading.condition(KeyIn(tuple(by_day[each])))})" for each in days)
            cells = ", ".join([*filled, *["NULL"] * is_stamped, f"CASE WHEN {among} THEN 2 ELSE 1 END"])
            rows.append(f"{reading.select(cells, ())} WHERE NOT EXISTS (SELECT 1 FROM tieout_daily WHERE {same})")
        # Rows with no day are summed among themselves, since systems sort NULL differently.
        alike = ", ".join([*parts, f"CASE WHEN {day.sql} IS NULL THEN 1 ELSE 0 END"])
        window = f"OVER (PARTITION BY {alike} ORDER BY {day.sql} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
        summed = (
            f"SUM({n}) {window} AS {n}" if i.aggregate == "running_sum" else n
            for n, i in zip(names, items, strict=True)
        )
        listed = ", ".join([*summed, *(f"MAX({name}) {window} AS {name}" for name in stamp)])
        every_day = (
            f"SELECT {listed}, tieout_filled, MAX(tieout_filled) OVER (PARTITION BY {day.sql}) AS tieout_snapshot "
            f"FROM ({' UNION ALL '.join(rows)}) tieout_moved"
        )
        is_left = " OR ".join(f"{item.operand.sql} <> 0" for item in items if item.aggregate == "running_sum")
        return (
            f"WITH tieout_daily AS ({daily}) SELECT {', '.join([*names, *stamp])} FROM ({every_day}) tieout_balances "
            f"WHERE tieout_filled <> 1 OR (tieout_snapshot = 2 AND ({is_left}))"
        )


def _as_text(day: str) -> str:
    return f"SELECT '{day}' AS tieout_day"


def _so_far(scope: Scope) -> Scope:
    """A running sum needs each earlier day as well."""
    for days in (condition.periods for condition in scope if isinstance(condition, During)):
        return (During((Period.between(FIRST_DAY, max(each.last for each in days), days[0].zone),)),)
    return ()
