"""Applies a control's thresholds to a run's totals and discrepancies."""

from decimal import Decimal

from tieout.control.control import Control
from tieout.evidence.vault import Library
from tieout.history.status import is_final
from tieout.model import judge
from tieout.model.bridge import Summary
from tieout.model.judge import Check, SumLimit
from tieout.model.numbers import total
from tieout.model.period import Period
from tieout.model.plan import Plan
from tieout.model.totals import Group, Totals
from tieout.run.request import Request


def currencies(totals: tuple[Totals, Totals]) -> list[str | None]:
    return sorted({group.currency for side in totals for group in side.groups}, key=str) or [None]


def aggregate_checks(
    control: Control, plan: Plan, request: Request, totals: tuple[Totals, Totals], found: Summary, library: Library
) -> list[Check]:
    """A sum is never judged without the count."""
    source, target = totals
    checks = [
        judge.count_check(
            source.all.rows_at_cutoff, target.all.rows_at_cutoff, found.late_rows_net, control.thresholds.count
        )
    ]
    if plan.amount is None:
        return checks
    limit = SumLimit(control.thresholds.sum, control.thresholds.sum_cap)
    sums = {}
    for currency in currencies(totals):
        ours, theirs = (side.by_currency().get(currency, Group()) for side in totals)
        set_aside = total(line.net for line in found.late if line.currency == currency)
        sums[currency] = judge.sum_check(ours, theirs, set_aside, limit)
    checks += sums.values()
    if not request.is_daily:
        return checks
    if plan.segments and (source.groups or target.groups):
        late = {(line.currency, line.segment): line.net for line in found.late}
        checks.append(judge.segment_check(source.by_segment(), target.by_segment(), late, limit))
    if request.period and request.period.is_day:
        for currency, today in sums.items():
            earlier = _month_so_far(library, request.period, currency)
            amounts = Decimal(str(today.source_value)), Decimal(today.details["unexplained_delta"])
            drift = judge.drift_check(earlier, *amounts, limit, control.thresholds.month_to_date)
            drift.details.update({"currency": currency} if currency else {})
            checks.append(drift)
    return checks


def _month_so_far(library: Library, period: Period, currency: str | None) -> list[tuple[Decimal, Decimal, bool]]:
    """From the latest complete run of each earlier day of the month."""
    days = {
        day.isoformat() for day in Period.between(period.first.replace(day=1), period.first, period.zone).days()[:-1]
    }
    latest = {run["period"]: run for run in library.runs() if run["period"] in days and is_final(run)}
    return [
        (Decimal(book["source"]), Decimal(book["unexplained"]), run["status"] == "pass")
        for run in latest.values()
        for book in run["books"]["amounts"]
        if book["currency"] == currency
    ]
