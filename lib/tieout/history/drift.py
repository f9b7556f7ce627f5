"""Small differences that passed, held against the limits as they are now, and against their whole month.

A run sees only the days that had passed when it began. Two runs side by side, or passes that an approval lets count
all at once, can each be within the month's limit. So the limit is applied here too, to the passes that stand.
"""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from tieout.evidence.records.books import Amounts, Books
from tieout.evidence.records.days import NOTHING
from tieout.history.coverage import Verdict
from tieout.history.history import History
from tieout.history.standing import standing
from tieout.history.weakening import MORE_LENIENT, quantity, weakenings
from tieout.model.numbers import minus, times, total
from tieout.model.totals import month_allowance
from tieout.model.verdict import Status

_LIMITS = {f"thresholds.{name}" for name in ("count", "sum", "sum_cap", "month_to_date")}
_SUMMED_BY = ("amount", "currency", "segments")
_Sum = tuple[str | None, str | None]  # the amount's name unless it is the first, and the currency


def books_of_pass(day: str, verdict: Verdict) -> Books | None:
    """Return the totals with which the day passed. A longer run keeps none where the sides must be equal."""
    return verdict.by.run.books if verdict.by.run.period == day else verdict.result.weighed


def has_lost_its_allowance(history: History, day: str, verdict: Verdict) -> bool:
    """Tell whether the day passed with totals that differ, which the control would now judge otherwise."""
    past, standard, books = verdict.by, history.versions.standard, books_of_pass(day, verdict)
    # The differences of segments may cancel in the day's sum, but not in its digest.
    is_tolerated = past.run.tolerated and past.run.tolerated.rows and verdict.digest(day) != NOTHING
    is_short = books and not past.run.compared_every_row and books.source_rows != books.target_rows
    if not ((is_tolerated or is_short or (books and books.has_drift)) and standard and past.version):
        return False
    if any(standard.uses.get(use) != past.version.uses.get(use) for use in _SUMMED_BY):
        return True
    return any(each.setting in _LIMITS or each.what == MORE_LENIENT for each in weakenings(standard, past.version))


def over_the_months_limit(history: History, month: str) -> set[str]:
    """Return the days that take the month's drift past its limit: of those that add to it, the last to have run."""
    if (standard := history.versions.standard) is None:
        return set()
    thresholds = standard.section("thresholds")
    cap = quantity(thresholds["month_to_date"]) if "month_to_date" in thresholds else None
    sources, drifts = defaultdict[_Sum, list[Decimal]](list), defaultdict[_Sum, list[tuple[int, str, Decimal]]](list)
    for day in (day for day in history.verdicts if day.startswith(month)):
        own_run, stands = history.books_of(day), standing(day, history.verdicts[day]).verdict
        verdict = stands if stands and stands.status is Status.PASS else None
        for name, amounts in _sums(own_run.books if own_run else None):
            sources[name].append(amounts.source)
        for name, amounts in _sums(books_of_pass(day, verdict) if verdict else None):
            sources[name].append(amounts.source)
            drifts[name] += [(verdict.by.sequence, day, amounts.unexplained)] if verdict and amounts.unexplained else []
    over = set()
    for name, days in drifts.items():
        allowance = month_allowance(sources[name], quantity(thresholds["sum"]), cap)
        drift = total(own for _, _, own in days)
        for _, day, own in sorted(days, reverse=True):
            if drift.copy_abs() > allowance and times(own, drift) > 0 and (cap is not None or own != drift):
                over.add(day)
                drift = minus(drift, own)
    return over


def _sums(books: Books | None) -> Iterator[tuple[_Sum, Amounts]]:
    for amount, own in [(None, books.amounts), *(books.further or {}).items()] if books else ():
        yield from (((amount, each.currency), each) for each in own)
