"""Which days to read again, and which to run again. History and the clock go in, and nothing here does I/O."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from tieout.control.control import Control
from tieout.evidence.records.days import DayTotals, LookBack
from tieout.history.closes import signed_days
from tieout.history.day_totals import TotalsHistory
from tieout.history.days import DayState, Remedy, judged_days, once_approved, undated
from tieout.history.history import History
from tieout.history.inputs import input_days
from tieout.history.period_status import State
from tieout.model.period import UNDATED, Period, days_in, stretches
from tieout.model.verdict import RunKind
from tieout.run.request import Request

_OVERLAP = timedelta(hours=1)  # a row is stamped before its commit, and by another clock
_JUST_READ = timedelta(hours=12)
MOST_ROWS = 30_000_000  # of the stale days that one command reads or runs. The next goes on with the rest


@dataclass(frozen=True)
class LookBackPlan:
    whole: frozenset[date]  # the days to read whole
    passed: frozenset[date]  # the days whose changed rows are to be compared
    changed_since: datetime | None  # a row of those that changed before this has been compared since
    failed: frozenset[date] = frozenset()  # the other judged days, which this command does not run
    totals: Mapping[date, DayTotals] = field(default_factory=dict)  # the last that were sealed
    compared: Mapping[date, DayTotals] = field(default_factory=dict)  # as of each day's last whole comparison
    signed: frozenset[date] = frozenset()  # the days of the months that someone has closed


def plan_look_back(history: History, control: Control, moment: datetime, skipped: Collection[date]) -> LookBackPlan:
    """`skipped` are the days that the command runs anyway. The last of them decides whose turn it is."""
    # An approval turns a day green without reading it, so a pass that awaits one is watched like any other.
    judged = (once_approved(history, each) for each in judged_days(history, moment))
    states = {date.fromisoformat(each.line.period): each for each in judged if each.verdict}
    # Under `matching` a failed day is read too, since a late statement fixes it.
    followed = {
        day: state
        for day, state in sorted(states.items(), reverse=True)
        if day not in skipped and (control.matching or state.line.status is State.PASSED or state.need is Remedy.READ)
    }
    unfinished = [day for day, state in followed.items() if state.need is Remedy.READ]
    whole = {*_within(followed, followed, control.recheck_budget), *unfinished[:1]}
    whole.update(_within(unfinished, followed, MOST_ROWS))
    whole.update(_turns(_ages(history, followed, moment), control.recheck_every, max(skipped)))
    verdicts, known = (
        {str(day): state.verdict for day, state in followed.items() if state.verdict},
        history.inputs.digests,
    )
    if control.matching:
        inputs = {source for day in whole for source in input_days(str(day), verdicts[str(day)])}
        whole |= {date.fromisoformat(day) for day in inputs if day in known or day in history.verdicts}
    searched = min((history.inputs.searched_at(day, verdict) for day, verdict in verdicts.items()), default=None)
    failed = frozenset(states.keys() - followed.keys() - set(skipped))
    since = searched - _OVERLAP if searched else None
    seen = TotalsHistory(history)
    totals = {day: own for day in followed if (own := seen.latest(day))}
    compared = {day: own for day in (followed if control.file_sides else ()) if (own := seen.last_compared(day))}
    return LookBackPlan(frozenset(whole), frozenset(followed), since, failed, totals, compared, signed_days(history))


def stale_days(history: History, moment: datetime) -> dict[str, DayState]:
    """Return the days that need a new run, the newest first."""
    states = [*judged_days(history, moment), *undated(history, moment)]
    return {state.line.period: state for state in reversed(states) if state.need is Remedy.RUN}


def plan_rechecks(days: Mapping[str, DayState], control: Control, retried: Collection[str]) -> Iterator[Request]:
    """Give consecutive days one run. A day runs alone where a threshold, a tolerance or a waiver must be weighed, and
    if a longer run has left it undecided."""
    dated = {date.fromisoformat(day): state for day, state in days.items() if day != UNDATED}
    chosen = _within(dated, dated, MOST_ROWS) or list(dated)[:1]
    alone = {day for day in chosen if control.allows_differences or str(day) in retried}
    periods = [*stretches(set(chosen) - alone, control.timezone), *(Period.day(day, control.timezone) for day in alone)]
    for period in sorted(periods, key=lambda period: period.first):
        yield Request(RunKind.RECHECK, period, may_be_empty=True, fresh=True)
    if UNDATED in days:
        yield Request(RunKind.RECHECK, None, may_be_empty=True, undated=True)


def rows_of(state: DayState) -> int:
    return (state.verdict.result.rows or 0) if state.verdict else 0


def _within(days: Collection[date], states: Mapping[date, DayState], budget: int) -> list[date]:
    """Take the days in their order for as long as their rows fit the budget."""
    taken = []
    for day in days if budget else ():
        budget -= rows_of(states[day])
        if budget < 0:
            break
        taken.append(day)
    return taken


def _ages(history: History, states: Mapping[date, DayState], moment: datetime) -> dict[date, timedelta]:
    """Return how long ago each day was read. An archived day has its turn when its other side is read."""
    read_at = {day: state.line.checked_at for day, state in states.items() if state.line.checked_at}
    for look in history.entries.of(LookBack):
        read_at |= {d: max(read_at[d], look.timestamp) for d in days_in(look.body.watched or ()) if d in read_at}
    return {day: moment - then for day, then in read_at.items()}


def _turns(ages: Mapping[date, timedelta], every: int, today: date) -> Sequence[date]:
    """Each day has its turn once in `every` days. One that has missed it is made up for, a few at a time."""
    if not every:
        return []
    turn = {day for day, age in ages.items() if (today - day).days % every == 0 and age > _JUST_READ}
    missed = [day for day, age in ages.items() if day not in turn and age > timedelta(days=every) + _JUST_READ]
    missed.sort(key=lambda day: (-ages[day], day))
    return [*turn, *missed[: 1 + len(ages) // every]]
