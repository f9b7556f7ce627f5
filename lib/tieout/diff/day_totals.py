"""Counts and sums a side's rows day by day, late ones included, for the close of a month to sign."""

import json
from collections.abc import Collection, Mapping

from tieout.connectors.side import Side
from tieout.diff import measures
from tieout.evidence import canonical
from tieout.evidence.records.days import DayTotals
from tieout.model.numbers import plain
from tieout.model.plan import Plan
from tieout.model.scope import Scope
from tieout.model.totals import Totals


def totals_of_days(side: Side, plan: Plan, scope: Scope, days: Collection[str]) -> dict[str, DayTotals]:
    """Ask for the totals of these days of the scope, in one query for each amount."""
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
