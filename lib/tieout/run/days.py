"""Gives each day that a run has read its rows, its totals and its digest."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from tieout.diff.comparison import Comparison
from tieout.diff.day_totals import day_totals, totals_of_days
from tieout.diff.days import Differences, SidesTotals, differences
from tieout.evidence.records.check import RowMode
from tieout.evidence.records.days import UNKNOWN, DayResult, DayTotals
from tieout.model.period import UNDATED, Period
from tieout.model.plan import ROLES, Role
from tieout.model.scope import During
from tieout.model.totals import Totals, merged
from tieout.run.attempt import Attempt
from tieout.run.findings import DaysRead, Findings
from tieout.run.observe import observe, observe_touched


def read_days(attempt: Attempt, comparison: Comparison, findings: Findings, moved_to: set[str]) -> DaysRead:
    """Find the days that differ, for sides that share a key. `moved_to` are those of earlier items that have moved."""
    request = attempt.request
    every_row = request.reads_whole_days and findings.row_check.mode is RowMode.ALL
    scope, staged = (*comparison.scope, *request.only), [chunk.staged for chunk in findings.chunks]
    found = differences(comparison, scope, staged, digests=every_row and comparison.has_digests)
    wanted = days_to_judge(attempt) if request.reads_whole_days else []
    if request.day:
        whole = dict.fromkeys(wanted, _result(comparison, _by_side(comparison, findings.all_totals)))
    else:
        whole = _totalled(attempt, comparison, wanted, found) if wanted else {}
    is_resumed = findings.resumed_chunks and not request.day
    unsure = _changed_since_the_chunks(comparison, whole, found, findings) if is_resumed else set()
    others = {day for day in found.touched if not request.holds(day)} | moved_to
    observed = observe_touched(attempt, comparison, others) | dict.fromkeys(unsure, UNKNOWN)
    return DaysRead({day: whole[day] for day in whole if day not in unsure}, found, observed=observed)


def with_the_rest_of_its_day(attempt: Attempt, comparison: Comparison, findings: Findings) -> Findings:
    """After reading some rows of a day that has a verdict, see whether the day as a whole is still as it was.

    Those rows may have changed on both sides, which only the day's totals show. They may be right, and yet no longer
    cancel the small difference of another row. Or the sides' totals may differ because of a row that was not read.
    """
    request, control, read = findings.request, attempt.control, findings.days
    if request.reads_whole_days or not (request.period and request.day and request.day in attempt.baseline.days):
        return findings
    day = Period.day(request.period.first, control.timezone)
    sides = {role: totals_of_days(comparison, role, (During((day,)),), [day.label]) for role in ROLES}
    totals, is_archived = sides[control.totalled_side], any(not sides[r][day.label].rows for r in control.file_sides)
    differ = not (is_archived or sides["source"][day.label].agree_with(sides["target"][day.label]))
    observed = dict[str, str]()
    if request.only == comparison.scope:  # all of its rows have been compared
        if control.allows_unexplained_money:
            staged = [chunk.staged for chunk in findings.chunks]
            observed[day.label] = differences(comparison, comparison.scope, staged, digests=True).digest(day.label)
    elif control.allows_unexplained_money or differ:
        observed = observe(attempt, comparison, [day.first])
    return replace(findings, days=replace(read, totals=totals, observed=read.observed | observed))


def _totalled(
    attempt: Attempt, comparison: Comparison, days: Collection[str], found: Differences
) -> dict[str, DayResult]:
    """Give each day of a longer run its rows and its totals."""
    control, scope = comparison.control, comparison.scope
    if found.totals is None:
        # A day with no difference has the same totals on either side. Files must each have rows: see `same_files`.
        roles = ROLES if control.file_sides else [control.totalled_side]
        sides = {role: totals_of_days(comparison, role, scope, days) for role in roles}
        return {day: _result(comparison, {role: own[day] for role, own in sides.items()}) for day in days}
    # The days' digests have already taken both sides' totals.
    nothing = dict.fromkeys((None, *comparison.pair.plan.further_amounts), (Totals(), Totals()))
    return {day: _result(comparison, _by_side(comparison, found.totals.get(day, nothing))) for day in days}


def _by_side(comparison: Comparison, totals: SidesTotals) -> dict[Role, DayTotals]:
    plan = comparison.pair.plan
    return {role: day_totals(plan, {name: own[at] for name, own in totals.items()}) for at, role in enumerate(ROLES)}


def _result(comparison: Comparison, sides: Mapping[Role, DayTotals]) -> DayResult:
    own = sides[comparison.control.totalled_side]
    if comparison.control.file_sides and (other := next((each for each in sides.values() if each != own), None)):
        own = own.model_copy(update={"other_side": other})
    return DayResult(rows=max(side.rows for side in sides.values()), totals=own)


def _changed_since_the_chunks(
    comparison: Comparison, whole: Mapping[str, DayResult], found: Differences, findings: Findings
) -> set[str]:
    """A resumed run has totalled its days later than it compared them. Return those whose sides differ by now.

    Where the sides differed already, as under a waiver, the whole period's totals must still be those of its chunks.
    """
    days, (other,) = whole.keys() - found.touched, {*ROLES} - {comparison.control.totalled_side}
    theirs = totals_of_days(comparison, other, comparison.scope, days) if days else {}
    changed = {day for day in theirs if not ((own := whole[day].totals) and own.agree_with(theirs[day]))}
    if found.totals is None:  # the control allows no difference, so a touched day does not pass
        return changed
    days_now, then = found.totals.values(), findings.all_totals
    now = {name: (merged(day[name][0] for day in days_now), merged(day[name][1] for day in days_now)) for name in then}
    return changed if _by_side(comparison, now) == _by_side(comparison, then) else changed | found.touched


def days_to_judge(attempt: Attempt) -> list[str]:
    """List the closed days of the request. A run over the whole table makes no day due, so it judges only those
    that have a verdict already."""
    request, closed = attempt.request, str(attempt.closed)
    if request.period:
        days = list(map(str, request.period.days()))
    else:
        days = [UNDATED] if request.undated else list(attempt.baseline.days)
    return [day for day in days if day <= closed or day == UNDATED]
