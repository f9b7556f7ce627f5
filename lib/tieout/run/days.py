"""Gives each day that a run has read its rows, its totals and its digest."""

from collections.abc import Collection, Mapping, Set
from datetime import date

from tieout.diff.comparison import Comparison
from tieout.diff.day_totals import day_totals, totals_of_days
from tieout.diff.days import Differences, differences, rows_by_day
from tieout.evidence.records.check import RowMode
from tieout.evidence.records.days import UNKNOWN, DayResult
from tieout.model.period import UNDATED, day_of
from tieout.model.plan import ROLES
from tieout.model.totals import Totals
from tieout.run.archived_days import outside_the_files
from tieout.run.attempt import Attempt
from tieout.run.findings import DaysRead, Findings
from tieout.run.observe import observe_touched


def read_days(attempt: Attempt, comparison: Comparison, findings: Findings, moved_to: set[str]) -> DaysRead:
    """Find the days that differ, for sides that share a key. `moved_to` are those of earlier items that have moved."""
    control, request = attempt.control, attempt.request
    every_row = request.reads_whole_days and findings.row_check.mode is RowMode.ALL
    scope, staged = (*comparison.scope, *request.only), [chunk.staged for chunk in findings.chunks]
    found = differences(
        comparison, scope, staged, digests=every_row and (control.allows_differences or request.undated)
    )
    wanted = days_to_judge(attempt) if request.reads_whole_days else []
    if request.day:
        at = ROLES.index(control.totalled_side)
        sums = {name: sides[at] for name, sides in [(None, findings.totals), *findings.further.items()]}
        own = DayResult(rows=max(side.rows for side in findings.totals), totals=day_totals(comparison.pair.plan, sums))
        whole = dict.fromkeys(wanted, own)
    else:
        whole = _totalled(attempt, comparison, wanted, found) if wanted else {}
    is_resumed = findings.resumed_chunks and not request.day
    unsure = _changed_since_the_chunks(comparison, whole, found.touched) if is_resumed else set()
    others = {day for day in found.touched if not request.holds(day)} | moved_to
    observed = observe_touched(attempt, comparison, others) | dict.fromkeys(unsure, UNKNOWN)
    return DaysRead({day: whole[day] for day in whole if day not in unsure}, found, observed)


def _totalled(
    attempt: Attempt, comparison: Comparison, days: Collection[str], found: Differences
) -> dict[str, DayResult]:
    """Give each day of a longer run its rows and its totals."""
    control, scope, plan = comparison.control, comparison.scope, comparison.pair.plan
    if found.totals is None:
        totals = totals_of_days(comparison, control.totalled_side, scope, days)
        # A day with no difference has as many rows on either side. Files must each have some: see `same_files`.
        others = rows_by_day(comparison, scope, {*ROLES} - {control.totalled_side}) if control.file_sides else []
        rows = {day: max([own.rows, *(counts[day] for counts in others)]) for day, own in totals.items()}
    else:  # the days' digests have already taken both sides' totals
        nothing = dict.fromkeys((None, *plan.further_amounts), (Totals(), Totals()))
        both, at = {day: found.totals.get(day, nothing) for day in days}, ROLES.index(control.totalled_side)
        totals = {day: day_totals(plan, {name: sides[at] for name, sides in both[day].items()}) for day in days}
        rows = {day: max(side.rows for side in both[day][None]) for day in days}
    empty = list(filter(None, (day_of(day) for day in days if not rows[day])))
    for day in map(str, set[date]().union(*outside_the_files(attempt, comparison, empty).values())):
        totals[day] = totals[day].model_copy(update={"may_be_archived": True})
    return {day: DayResult(rows=rows[day], totals=totals[day]) for day in days}


def _changed_since_the_chunks(comparison: Comparison, whole: Mapping[str, DayResult], wrong: Set[str]) -> set[str]:
    """A resumed run has totalled its days later than it compared them. Return those whose sides differ by now."""
    days, (other,) = whole.keys() - wrong, {*ROLES} - {comparison.control.totalled_side}
    theirs = totals_of_days(comparison, other, comparison.scope, days) if days else {}
    return {day for day in theirs if not ((own := whole[day].totals) and own.agree_with(theirs[day]))}


def days_to_judge(attempt: Attempt) -> list[str]:
    """List the closed days of the request. A run over the whole table makes no day due, so it judges only those
    that have a verdict already."""
    request, closed = attempt.request, str(attempt.closed)
    if request.period:
        days = list(map(str, request.period.days()))
    else:
        days = [UNDATED] if request.undated else list(attempt.baseline.days)
    return [day for day in days if day <= closed or day == UNDATED]
