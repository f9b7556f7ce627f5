"""The state of each day: the verdict that stands, for as long as all that it rests on is current."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from enum import Enum, auto
from functools import cache, partial

from tieout.evidence.records.days import NOTHING
from tieout.history.blocking import BlockingItems
from tieout.history.coverage import Verdict
from tieout.history.drift import books_of_pass, has_lost_its_allowance, over_the_months_limit
from tieout.history.history import History
from tieout.history.period_status import PeriodStatus, State
from tieout.history.standing import standing
from tieout.model.period import UNDATED, WHOLE_TABLE, Period, day_label
from tieout.model.verdict import RunKind, Status


class Remedy(Enum):
    """What the scheduler can do for a day whose verdict is stale."""

    READ = auto()  # it passes again if a read finds it as it was
    RUN = auto()


@dataclass(frozen=True)
class DayState:
    line: PeriodStatus
    verdict: Verdict | None
    need: Remedy | None = None

    def stale(self, note: str | None, need: Remedy = Remedy.RUN, state: State = State.MISSING) -> "DayState":
        return DayState(self.line.model_copy(update={"status": state, "note": note}), self.verdict, need)


def day_states(history: History, days: Iterable[str], moment: datetime) -> list[DayState]:
    """`days` are days, or `undated`."""
    blocking, closed = BlockingItems(history, moment), history.calendar.last_closed_day(moment).first

    drifting = cache(partial(over_the_months_limit, history))

    def in_its_month(state: DayState) -> DayState:
        day = state.line.period
        books = state.verdict and state.line.status is State.PASSED and books_of_pass(day, state.verdict)
        if books and books.has_drift and day != UNDATED and day in drifting(day[:7]):
            return state.stale("with it, the month's small differences add up to more than is allowed: run it again")
        return state

    return [in_its_month(_state(history, day, closed, blocking, moment)) for day in days]


def _state(history: History, day: str, closed: date, blocking: BlockingItems, moment: datetime) -> DayState:
    stands, inputs = standing(day, history.verdicts.get(day, ())), history.inputs
    line, verdict = stands.line, stands.verdict
    if verdict is None:
        return DayState(line, None, Remedy.RUN if day == UNDATED and inputs.digests.get(day, NOTHING) else None)
    line = line.model_copy(update={"checked_at": inputs.read_at(day, verdict)})
    stale = DayState(line, verdict).stale
    if line.status is State.FAILED:
        # Someone fixes a day and runs it again. A late statement, or undated rows, have no such person.
        follows = verdict.by.run.windows or day == UNDATED
        changed = follows and (inputs.why_changed(day, verdict) or inputs.why_unlinked(day, verdict))
        return DayState(line, verdict, Remedy.RUN if changed or _is_newly_accepted(history, day, moment) else None)
    if blocked := blocking.on(day):
        return stale(blocked.note, state=blocked.state)
    if line.status is State.MISSING:
        return stale(line.note)
    if has_lost_its_allowance(history, day, verdict):
        return stale(lost_allowance_note(verdict))
    basis, window = stands.full_pass or verdict, verdict.result.open
    if note := inputs.why_changed(day, basis) or inputs.why_unlinked(day, basis) or inputs.why_regrouped(day, basis):
        return stale(note)
    if window and window[0] <= closed:
        return stale(closed_window_note(window[0]))
    if note := inputs.why_unfinished(day, basis):
        return stale(note, Remedy.READ)
    return DayState(provisional(line, window[1]) if window else line, verdict)


def _is_newly_accepted(history: History, day: str, moment: datetime) -> bool:
    """Tell whether a row of the day has become a reconciling item, and the day has had no run of its own since."""
    signed = [entry.sequence for entry in history.reconciling(moment.date()) if day in map(day_label, entry.body.days)]
    runs = (said.by for said in history.verdicts[day] if said.status and said.by.has(day))
    return bool(signed) and not any(past.coverage.begun_after >= max(signed) for past in runs)


def lost_allowance_note(verdict: Verdict) -> str:
    return f"its totals differ, and the control is stricter than in {verdict.by.run.run_id}: run it again"


def closed_window_note(end: date) -> str:
    return f"it had windows open until {end}, and no run has looked at them since"


def provisional(line: PeriodStatus, end: date) -> PeriodStatus:
    return line.model_copy(update={"open_until": end, "note": line.note or f"it is provisional until {end} has closed"})


def first_day(history: History) -> date | None:
    """Return the first day that is due: `starts_on`, or else the first with a daily run. A longer run makes days
    due only where there is no daily run at all, and then none before the first that it judged."""
    runs = [past for past in history.runs if past.period and past.run.kind not in (RunKind.LATE_SWEEP, RunKind.RECHECK)]
    daily = (past.period.first for past in runs if past.period and past.run.kind is RunKind.DAILY)
    judged = (
        date.fromisoformat(day)
        for day, verdicts in history.verdicts.items()
        if day != UNDATED and any(verdict.status and verdict.by.period and verdict.by.has(day) for verdict in verdicts)
    )
    asked = (past.period.first for past in runs if past.period and not past.run.provisional)
    return (
        history.calendar.starts_on or min(daily, default=None) or min(judged, default=None) or min(asked, default=None)
    )


def due_days(history: History, moment: datetime, first: date | None = None, last: date | None = None) -> list[date]:
    """List the closed days from the control's start, and any before it that failed: moving the start hides nothing."""
    calendar = history.calendar
    if history.runs and not (calendar.dated or calendar.streaming):
        return []
    closed = calendar.last_closed_day(moment).first
    start = first or first_day(history) or closed
    start, last = max(start, calendar.starts_on or start), min(last or closed, closed)
    # A run over the whole table has a line of its own, whatever the start.
    failed = (
        date.fromisoformat(day)
        for day, verdicts in history.verdicts.items()
        if day < str(start) and any(v.status is Status.FAIL and v.by.run.period != WHOLE_TABLE for v in verdicts)
    )
    earlier = sorted(day for day in failed if (first or day) <= day <= last)
    return earlier + (Period.between(start, last, calendar.zone).days() if start <= last else [])


def judged_days(history: History, moment: datetime) -> list[DayState]:
    """Give the state of each closed day that has a verdict, due or not. Before `starts_on`, only of one that failed."""
    start, closed = str(history.calendar.starts_on or ""), history.calendar.last_closed_day(moment).label
    days = {day for day in history.verdicts if start <= day <= closed} | set(map(str, due_days(history, moment)))
    return day_states(history, sorted(days & history.verdicts.keys()), moment)


def once_approved(history: History, state: DayState) -> DayState:
    """Return the state that the day will have if its last run passed it under a change that awaits approval."""
    day = state.line.period
    if state.line.status is State.PASSED or state.need is Remedy.READ:
        return state  # it is watched already, since an earlier read. The change may yet be withdrawn
    last = next((said for said in reversed(history.verdicts[day]) if said.status in (Status.PASS, Status.FAIL)), None)
    if not (last and last.status is Status.PASS and last.by.stretch and not last.by.stretch.counts):
        return state
    passed = {"status": State.PASSED, "checked_at": history.inputs.read_at(day, last)}
    return DayState(state.line.model_copy(update=passed), last, state.need)


def undated(history: History, moment: datetime) -> list[DayState]:
    """The state of the rows that are in no day, if the last read found any, or any is unsettled."""
    if not (UNDATED in history.verdicts or history.inputs.digests.get(UNDATED)):
        return []
    (state,) = day_states(history, [UNDATED], moment)
    if state.verdict is None:
        note = state.line.note or "the rows with no period differ, and have had no run of their own"
        return [DayState(state.line.model_copy(update={"note": note}), None, state.need)] if state.need else []
    return [] if state.line.status is State.PASSED and not state.verdict.result.rows else [state]
