"""Which days have passed, failed, or were never checked."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from tieout.evidence.records.days import DayResult
from tieout.evidence.records.roster import Enrolment
from tieout.history import days as day_rules
from tieout.history import stream
from tieout.history.blocking import BlockingItems
from tieout.history.coverage import PastRun, Verdict
from tieout.history.drift import has_lost_its_allowance
from tieout.history.history import History
from tieout.history.period_status import PeriodStatus, State, all_passed
from tieout.history.standing import standing
from tieout.model.period import UNDATED, WHOLE_TABLE, Period, includes
from tieout.model.verdict import RunKind, Status

_SPEAKS_FOR = timedelta(days=31)  # how far back a run over a table with no period does


def statuses(
    history: History, moment: datetime, first: date | None = None, last: date | None = None
) -> list[PeriodStatus]:
    """Give a line for each due day from `first` to `last`, for the undated rows, for each longer period that was run,
    and for the stream. If all of those have passed, add a line for whatever else keeps the gate shut."""
    calendar, runs = history.calendar, history.entries.runs
    whole = (runs or calendar.streaming) and all(run.period in (WHOLE_TABLE, UNDATED) for run in runs)
    days = [] if whole and not (first or calendar.starts_on) else day_rules.due_days(history, moment, first, last)
    streamed = filter(None, [stream.status_up_to(history, moment, last)])
    lines = [*each_day(history, days, moment), *other_periods(history, days, moment, first, last), *streamed]
    if all_passed(lines):
        lines += [*_obstacles(history), *_days_with_no_line(history, moment, lines, first, last)]
    if all_passed(lines):
        lines += unfinished_undated(history)
    return lines


def each_day(history: History, days: list[date], moment: datetime) -> list[PeriodStatus]:
    """Give each day's line from its runs; or, where a control only streams, from the stream."""
    if history.calendar.streaming == "only":
        return stream.status_of_days(history, [Period.day(day, history.calendar.zone) for day in days])
    return [state.line for state in day_rules.day_states(history, map(str, days), moment)]


def other_periods(
    history: History, days: list[date], moment: datetime, first: date | None, last: date | None
) -> list[PeriodStatus]:
    """Give a line for the undated rows, for each quarter and range that overlaps the days, and for the whole table."""
    longer = _unless_too_old(history, longer_periods(history, days, moment, first, last), first, last)
    longer = list(_while_their_days_pass(history, longer, moment, first, last))
    return [
        *(state.line for state in day_rules.undated(history, moment)),
        *_if_run_daily(history, longer, moment, first, last),
    ]


def _while_their_days_pass(
    history: History, lines: list[PeriodStatus], moment: datetime, first: date | None, last: date | None
) -> Iterator[PeriodStatus]:
    """A quarter, a range or the whole table is not passed while a day of it, from `first` to `last`, is failed or
    stale."""
    passed = {line.period for line in lines if line.status is State.PASSED}
    states = day_rules.judged_days(history, moment) if passed else []
    unpassed = [each.line.period for each in states if each.verdict and each.line.status is not State.PASSED]
    if WHOLE_TABLE in passed:  # it also has the undated rows, and the days that have no line of their own
        unpassed += [UNDATED for each in day_rules.undated(history, moment) if each.line.status is not State.PASSED]
        unpassed += BlockingItems(history, moment).everywhere()
    unpassed = [day for day in unpassed if day == UNDATED or str(first or day) <= day <= str(last or day)]
    for line in lines:
        own = [day for day in unpassed if line.period == WHOLE_TABLE or includes([line.period], day)]
        if line.status is State.PASSED and own:
            what = "undated rows are" if own[0] == UNDATED else f"day {own[0]} is"
            yield line.model_copy(update={"status": State.MISSING, "note": f"its {what} not passed now"})
        else:
            yield line


def _if_run_daily(
    history: History, lines: list[PeriodStatus], moment: datetime, first: date | None, last: date | None
) -> list[PeriodStatus]:
    """A table with no period is due each day, once it has had a daily run or is in a project. It is passed only by a
    run since the last day that is asked about, and its note counts the days that had none."""
    calendar, entries = history.calendar, history.entries
    scheduled = entries.of(Enrolment) or any(run.kind is RunKind.DAILY for run in entries.runs)
    if not (scheduled and history.runs) or calendar.dated or calendar.streaming:
        return lines
    until = min(last or date.max, calendar.last_closed_day(moment).first)
    passed = {day_before(history, past) for past in history.runs if past.counts and past.verdict is Status.PASS}
    update: dict[str, object] = {}
    if not any(day >= until for day in passed):
        update = {"status": State.MISSING, "note": f"the table has not been checked since {until} ended"}
    elif first and first <= until:
        run_on = {day_before(history, past) for past in history.runs if past.run.is_final}
        unrun = sum(day not in run_on for day in Period.between(first, until, calendar.zone).days())
        update = {"note": f"{unrun:,} of its days had no run, and only a later one passed them"} if unrun else {}
    return [line.model_copy(update=update) if line.status is State.PASSED else line for line in lines]


def day_before(history: History, past: PastRun) -> date:
    """The last day that had ended when the run began."""
    return past.coverage.begun_at.astimezone(ZoneInfo(history.calendar.zone)).date() - timedelta(days=1)


def longer_periods(
    history: History, days: list[date], moment: datetime, first: date | None = None, last: date | None = None
) -> list[PeriodStatus]:
    """Give a line for each that overlaps the days; and for any other from `first` to `last` that stands failed."""
    streamed: set[str] = set()  # a stream's runs, and re-runs of them, have a line of their own
    for run in history.entries.runs:
        if run.kind is RunKind.STREAM or (run.partial and run.rerun_of in streamed):
            streamed.add(run.run_id)
    longer = [past for past in history.runs if not (past.day or past.run.run_id in streamed)]
    # A recheck only renews its days' verdicts, and so do the re-runs of one.
    asked = [past for past in longer if not past.run.provisional and past.run.kind in (RunKind.FULL, RunKind.DAILY)]
    due = {past.run.period: None for past in asked if past.period is None or _overlaps(past.period, days)}
    bounds = [first or date.min, last or date.max]
    failed = {
        past.run.period: None for past in asked if past.run.failed and past.period and _overlaps(past.period, bounds)
    }
    lines = (_line(history, label, longer, moment) for label in due | failed)
    return [line for line in lines if line.period in due or line.status is State.FAILED]


def _line(history: History, label: str, runs: list[PastRun], moment: datetime) -> PeriodStatus:
    stands = standing(label, list(verdicts_on(label, runs)))
    line, verdict = stands.line, stands.verdict
    if verdict is None:
        return line
    line = line.model_copy(update={"checked_at": history.inputs.read_at(label, verdict)})
    if line.status is not State.PASSED:
        return line
    # The windows of days that have a line of their own are followed there.
    windows = verdict.by.run.windows.open.values() if verdict.by.run.windows else ()
    ends = [end for days in windows for day, end in days.items() if not _is_judged(history, day)]
    closed = history.calendar.last_closed_day(moment).first
    note = day_rules.closed_window_note(min(ends)) if ends and min(ends) <= closed else None
    if note := note or history.inputs.why_unfinished(label, verdict):
        return line.model_copy(update={"status": State.MISSING, "note": note})
    if label == WHOLE_TABLE and not history.calendar.dated:
        for blocked in BlockingItems(history, moment).everywhere().values():
            return line.model_copy(update={"status": blocked.state, "note": blocked.note})
        if has_lost_its_allowance(history, label, verdict):
            return line.model_copy(update={"status": State.MISSING, "note": day_rules.lost_allowance_note(verdict)})
    return day_rules.provisional(line, max(ends)) if ends else line


def _is_judged(history: History, day: date) -> bool:
    return any(verdict.status for verdict in history.verdicts.get(str(day), ()))


def verdicts_on(label: str, runs: list[PastRun]) -> Iterator[Verdict]:
    """Yield what the period's own runs say; and, once one has failed or erred, each clean run that holds it."""
    troubled = None
    for past in runs:
        if past.run.period == label:
            troubled = troubled if past.run.status is Status.PASS else past
            yield Verdict(past, past.verdict, DayResult())
        elif troubled and past.verdict is Status.PASS and past.holds(troubled) and not past.run.found_wrong_rows:
            yield Verdict(past, Status.PASS, DayResult())


def _unless_too_old(
    history: History, lines: list[PeriodStatus], first: date | None, last: date | None
) -> list[PeriodStatus]:
    """A table with no period is passed only by a run in the time asked about, or in the month after it."""
    calendar = history.calendar
    if first is None or calendar.dated or calendar.streaming:
        return lines
    start = Period.day(first, calendar.zone).start
    end = Period.day(last, calendar.zone).end + _SPEAKS_FOR if last else datetime.max.replace(tzinfo=UTC)
    if any(past.counts and past.verdict is Status.PASS and start <= past.run.timestamp <= end for past in history.runs):
        return lines
    when = f"from {first} until a month after {last}" if last else f"since before {first}"
    stale = {"status": State.MISSING, "note": f"no run has passed the table {when}"}
    return [line.model_copy(update=stale) if line.status is State.PASSED else line for line in lines]


def _overlaps(period: Period, days: list[date]) -> bool:
    return bool(days) and period.first <= days[-1] and period.last >= days[0]


def _days_with_no_line(
    history: History, moment: datetime, lines: list[PeriodStatus], first: date | None, last: date | None
) -> list[PeriodStatus]:
    """List the days that are not due, being still open or before the first, and have an open item or a stale pass."""
    blocked = BlockingItems(history, moment).everywhere()
    found = {day: PeriodStatus.without_runs(day, State.MISSING, each.note) for day, each in blocked.items()}
    if history.verdicts.keys() - {line.period for line in lines}:
        found |= {state.line.period: state.line for state in day_rules.judged_days(history, moment) if state.need}
    return [line for day, line in found.items() if day == UNDATED or str(first or day) <= day <= str(last or day)]


def unfinished_undated(history: History) -> list[PeriodStatus]:
    """Give the undated rows a line if only a run that has not finished can have seen any."""
    note = None if UNDATED in history.verdicts else history.inputs.why_undated_unfinished()
    return [PeriodStatus.without_runs(UNDATED, State.MISSING, note)] if note else []


def _obstacles(history: History) -> Iterator[PeriodStatus]:
    """Unapproved changes, and a control whose last try ended in an error, whatever it was asked."""
    for stretch in history.versions.unapproved:
        note = f"this change of the control is unapproved: {'; '.join(map(str, stretch.weakenings))}"
        yield PeriodStatus.without_runs(stretch.change_id, State.MISSING, note)
    for past in reversed(history.runs):
        run = past.run
        if run.coverage is None or past.counts:
            return
        if run.status is Status.ERROR and run.kind is not RunKind.STREAM and not run.coverage.stand_in:
            yield PeriodStatus.without_runs(run.period, State.MISSING, f"{run.run_id} could not finish", 1)
            return
