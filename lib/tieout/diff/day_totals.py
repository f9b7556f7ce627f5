"""Counts and sums a side's rows day by day, late ones included, for the close of a month to sign."""

import json
from collections.abc import Collection, Mapping
from datetime import date

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.evidence import canonical
from tieout.evidence.records.days import DayTotals
from tieout.model.numbers import plain
from tieout.model.period import stretches
from tieout.model.plan import ROLES, Plan, Role
from tieout.model.scope import During, Scope
from tieout.model.totals import Totals


def new_totals(
    comparison: Comparison, role: Role, known: Mapping[date, DayTotals], days: Collection[date]
) -> dict[str, DayTotals]:
    """Return that side's totals of those of the days that no longer have their known ones. The sides may well agree."""
    control, labels = comparison.control, {str(day): day for day in days if day in known}
    scope = (During(tuple(stretches(labels.values(), control.timezone))),)
    found = totals_of_days(comparison, role, scope, labels) if labels else {}
    return {label: totals for label, totals in found.items() if not totals.agree_with(known[labels[label]])}


def totals_of_days(comparison: Comparison, role: Role, scope: Scope, days: Collection[str]) -> dict[str, DayTotals]:
    """Ask one side for the totals of these days of the scope, in one query for each amount."""
    side, plan = comparison.pair.sides[ROLES.index(role)], comparison.pair.plan
    plans = {name: plan.with_amount(name) if name else plan for name in (None, *plan.further_amounts)}
    readings = {name: side.relation.reading(own, None) for name, own in plans.items()}
    with side.snapshot.unchanged(readings[None], scope):
        found = {name: measures.totals_by_day(side, own, scope, segmented=False) for name, own in readings.items()}
    return {day: day_totals(plan, {name: own.get(day, Totals()) for name, own in found.items()}) for day in days}


def day_totals(plan: Plan, by_amount: Mapping[str | None, Totals]) -> DayTotals:
    """`by_amount` has the first amount under None."""
    sums = {}
    for further, totals in by_amount.items() if plan.amount else ():
        name = further or str(plan.amount_name)
        sums[name] = plain(totals.all.amount)
        if plan.currency:
            each = sorted(json.dumps([code, plain(g.amount)]) for code, g in totals.by_currency().items() if g.amount)
            sums[f"{name} by currency"] = canonical.sha256("".join(each).encode())[:32]
    return DayTotals(rows=by_amount[None].rows, sums=sums)
