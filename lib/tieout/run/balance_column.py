"""The bank's balance at each day's end, from a column that has the balance after each line.

A day closes at the balance that none of its lines starts from, so their order does not matter.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from tieout.connectors.side import Side
from tieout.control.balances import BALANCE
from tieout.matching.ledger import Account
from tieout.model.numbers import ZERO, minus, plus, total
from tieout.model.period import ONE_DAY, Period, day_of, stretches
from tieout.model.plan import Kind, Plan
from tieout.model.scope import During, Scope
from tieout.model.stated_balances import AccountBalances
from tieout.sql import statements


@dataclass
class _Day:
    net: Decimal = ZERO
    ends: list[Decimal] = field(default_factory=list)  # several, if a line is lost or wrong
    passed: list[Decimal] = field(default_factory=list)  # if it ends where it began: each balance that it states


def from_the_column(
    side: Side, plan: Plan, scope: Scope, last: date
) -> tuple[dict[Account, AccountBalances], dict[Account, set[date]]]:
    """Return each account's balances, and the days up to `last` for which the column bears none out."""
    reading, dialect = side.relation.reading(plan, None), side.relation.dialect
    assert plan.amount
    names = [reading.text(column) if column else dialect.cast_text("NULL") for column in (plan.account, plan.currency)]
    place = ", ".join(
        f"{dialect.in_byte_order(sql)} AS g{n}" for n, sql in enumerate([*names, statements.day(reading)])
    )
    after, amount = reading.value(plan[BALANCE]), reading.value(plan.amount)
    parts = ((after, 1), (f"{after} - {amount}", -1), (f"{after} * NULL", 0))
    ends = " UNION ALL ".join(
        reading.select(f"{place}, {v} AS v, {n} AS n, {amount} AS amount", scope) for v, n in parts
    )
    net = dialect.cast_text("SUM(CASE WHEN n = 0 THEN amount END)")
    accounts = defaultdict[Account, dict[date, _Day]](lambda: defaultdict(_Day))
    for account, currency, text, balance, moved in side.snapshot.query(
        f"SELECT g0, g1, g2, {dialect.render('v', Kind.DECIMAL)}, {net} FROM ({ends}) ends "
        "GROUP BY g0, g1, g2, v HAVING SUM(n) > 0 OR v IS NULL"
    ):
        if (day := day_of(text)) and balance is None:
            accounts[account, currency][day].net = Decimal(moved or 0)
        elif day:
            accounts[account, currency][day].ends.append(Decimal(balance))
    if unclear := {day for days in accounts.values() for day, own in days.items() if not own.ends}:
        stated = f"DISTINCT {place}, {dialect.render(after, Kind.DECIMAL)} AS v"
        for *name, text, balance in side.snapshot.query(
            reading.select(stated, (During(tuple(stretches(unclear, plan.zone))),))
        ):
            if (day := day_of(text)) and balance is not None:
                accounts[name[0], name[1]][day].passed.append(Decimal(balance))
    found = {
        n: _chained(n, days, last) for n, days in accounts.items() if any(d.ends or d.passed for d in days.values())
    }
    return {name: own[0] for name, own in found.items()}, {name: own[1] for name, own in found.items()}


def _chained(name: Account, days: Mapping[date, _Day], last: date) -> tuple[AccountBalances, set[date]]:
    """Where a day leaves a choice, it gets the balance that shows the gap. A doubt lasts until a day settles it."""
    first = min(days, key=lambda day: (not days[day].ends, not days[day].passed, day))
    anchor = min(days[first].ends or days[first].passed, key=abs)  # an account that is swept each day ends at 0
    opening = balance = minus(anchor, total(own.net for day, own in days.items() if day <= first))
    closings, doubted, ordered = {}, set[date](), sorted(days)
    for day, following in zip(ordered, [*ordered[1:], max(last, ordered[-1]) + ONE_DAY], strict=True):
        own, reached = days[day], plus(balance, days[day].net)
        is_borne_out = len(own.ends) == 1 or (not own.ends and reached in own.passed)
        choices = own.ends or ([reached] if is_borne_out else own.passed) or [reached]
        gaps = {each: minus(each, reached).copy_abs() for each in sorted(choices)}
        closings[day] = balance = max(gaps, key=gaps.__getitem__)
        if not is_borne_out:
            doubted.update(Period.between(day, following - ONE_DAY, "UTC").days())
    return AccountBalances(*name, opening, closings, ordered[-1], is_open_ended=True), doubted
