"""The check of drift that stays under each day's threshold, and adds up over the month."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from tieout.control.control import Thresholds
from tieout.evidence.records.check import Check
from tieout.model.numbers import ZERO, money, percent_text, plus, times, total
from tieout.model.totals import month_allowance
from tieout.model.verdict import Metric, Status
from tieout.run.baseline import DayInMonth
from tieout.run.checks.totals import Figures


class EarlierDay(NamedTuple):
    source: Decimal
    unexplained: Decimal
    passed: bool


class DriftCheck(Check):
    days: int


def month_to_date(figures: Figures, month: Sequence[DayInMonth]) -> Iterator[Check]:
    """Make one check for each currency, in a run of one whole day. `month` has the month's other days."""
    period = figures.request.period
    if not (figures.request.is_daily and period and period.is_day):
        return
    for today in figures.amounts():
        earlier = [
            EarlierDay(amounts.source, ZERO if other.is_fixed else amounts.unexplained, other.passed)
            for other in month
            for amounts in other.books.in_currency(today.currency, figures.measure)
        ]
        check = drift_check(earlier, today.source, today.unexplained, figures.thresholds, today.currency or None)
        yield check.model_copy(update={"measure": figures.measure})


def drift_check(
    earlier: Sequence[EarlierDay], source: Decimal, delta: Decimal, thresholds: Thresholds, currency: str | None = None
) -> DriftCheck:
    """Judges the month's signed drift, given today's source total and unexplained difference.

    Only days that passed are judged again, since a failed one has raised its own alarm; and a day that does not
    add to the drift cannot fail for it. Any other drift beyond the allowance is a warning.
    """
    sources, cap = [source, *(day.source for day in earlier)], thresholds.month_to_date
    signed = total([delta, *(day.unexplained for day in earlier)])
    unnoticed = total([delta, *(day.unexplained for day in earlier if day.passed)])
    allowance = month_allowance(sources, thresholds.sum, cap)
    grows = times(delta, unnoticed) > 0 and (cap is not None or unnoticed != delta)
    unless_failed = Status.WARN if signed.copy_abs() > allowance else Status.PASS
    month = total(sources)
    return DriftCheck(
        metric_type=Metric.MONTH_TO_DATE,
        status=Status.FAIL if grows and unnoticed.copy_abs() > allowance else unless_failed,
        source_value=money(month),
        target_value=money(plus(month, signed)),
        delta_abs=money(signed.copy_abs()),
        delta_pct=percent_text(signed, month),
        threshold_pct=percent_text(allowance, month),
        threshold_abs=money(allowance),
        raw_delta=money(signed),
        unexplained_delta=money(unnoticed),
        currency=currency,
        days=len(sources),
    )
