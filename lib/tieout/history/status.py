"""Which days have passed, failed, or were never checked."""

from collections.abc import Sequence
from datetime import date, datetime

from tieout.evidence.records.entry import Entries
from tieout.evidence.records.run import Run
from tieout.history import stream
from tieout.history.period_status import PeriodStatus, State
from tieout.model.calendar import Calendar
from tieout.model.period import Period
from tieout.model.verdict import RunKind, Status


def statuses(
    calendar: Calendar, entries: Entries, moment: datetime, first: date | None = None, last: date | None = None
) -> list[PeriodStatus]:
    """A line for each due day from `first` to `last`, for each longer period that was run, and for the stream."""
    runs = entries.runs
    undated = (runs or calendar.streaming) and all(calendar.period(run.period) is None for run in runs)
    days = [] if undated and not (first or calendar.starts_on) else due_days(calendar, runs, moment, first, last)
    streamed = stream.status_up_to(calendar, entries, moment, last)
    return [*each_day(calendar, entries, days), *longer_periods(calendar, runs, days), *filter(None, [streamed])]


def due_days(
    calendar: Calendar, runs: Sequence[Run], moment: datetime, first: date | None, last: date | None
) -> list[date]:
    """The closed days from the control's start, and any before it that failed: moving the start hides nothing."""
    closed = calendar.last_closed_day(moment).first
    periods = (calendar.period(run.period) for run in runs if run.kind is not RunKind.LATE_SWEEP)
    start = first or calendar.starts_on or min((period.first for period in periods if period), default=closed)
    start, last = max(start, calendar.starts_on or start), min(last or closed, closed)
    failures = (calendar.period(run.period) for run in runs if run.status is Status.FAIL)
    failed = {period.first for period in failures if period and period.first == period.last}
    earlier = sorted(day for day in failed if (first or day) <= day < start and day <= last)
    return earlier + (Period.between(start, last, calendar.zone).days() if start <= last else [])


def each_day(calendar: Calendar, entries: Entries, days: list[date]) -> list[PeriodStatus]:
    """A day's state is its latest verdict; or, where a control only streams, what the stream made of it.

    A longer run that passes with no discrepancy passes each of its days. One that fails, or tolerates some, says
    nothing of a single day, and is listed as a period of its own. Any run of part of a day can fail that day.
    """
    if calendar.streaming == "only":
        return stream.status_of_days(entries, [Period.day(day, calendar.zone) for day in days])
    own: dict[date, list[Run]] = {day: [] for day in days}
    for run in entries.runs:
        period = calendar.period(run.period)
        clean = run.is_final and run.status is Status.PASS and not run.found_wrong_rows
        if period and (period.first == period.last or clean):
            for day in own.keys() & set(period.days()):
                own[day].append(run)
    return [_status(day.isoformat(), own[day]) for day in days]


def longer_periods(calendar: Calendar, runs: Sequence[Run], days: list[date]) -> list[PeriodStatus]:
    """A line for each quarter and range that overlaps the days, and for runs over the whole table."""
    labels: dict[str, None] = {}
    streamed: set[str] = set()  # a stream's runs, and re-runs of them, have a line of their own
    for run in runs:
        if run.kind is RunKind.STREAM or (run.partial and run.rerun_of in streamed):
            streamed.add(run.run_id)
    runs = [run for run in runs if run.run_id not in streamed]
    for run in runs:
        period = calendar.period(run.period)
        overlaps = period and days and period.first <= days[-1] and period.last >= days[0]
        if not run.provisional and (period is None or (overlaps and period.first != period.last)):
            labels[run.period] = None
    return [_status(label, [run for run in runs if run.period == label]) for label in labels]


def _verdicts(label: str, runs: list[Run]) -> list[Run]:
    """The runs whose verdicts count for the period. A pass ends a failure only if it looked at what failed."""
    verdicts: list[Run] = []
    failures: list[Run] = []
    for run in runs:
        if run.status is Status.FAIL and not run.provisional:
            verdicts.append(run)
            failures.append(run)
        elif run.is_final and "T" not in run.period:
            thin = not run.compared_every_row and any(failure.discrepancies for failure in failures)
            # Over a longer period, differences inside a tolerance can hide what broke a day's sums.
            coarse = failures and run.period != label and run.tolerated and run.tolerated.rows
            if not (thin or coarse):
                verdicts.append(run)
                failures = []
    return verdicts


def _status(label: str, runs: list[Run]) -> PeriodStatus:
    verdicts = _verdicts(label, runs)
    if not verdicts:
        return PeriodStatus.without_runs(label, State.MISSING, _note(runs, passed=False), len(runs))
    first, latest = verdicts[0], verdicts[-1]
    passed = latest.status is Status.PASS
    return PeriodStatus(
        period=label,
        status=State.PASSED if passed else State.FAILED,
        first_run=first.run_id,
        first_verdict=first.status,
        latest_run=latest.run_id,
        latest_verdict=latest.status,
        rows=latest.books.row_check.mode if latest.books else None,
        runs=len(runs),
        note=_note([run for run in runs if run.sequence > latest.sequence], passed=passed),
    )


def _note(since: list[Run], *, passed: bool) -> str | None:
    """Says why the last of the runs since the latest verdict gave none."""
    if since and since[-1].status is Status.ERROR:
        return f"{since[-1].run_id} could not finish"
    if since and not passed:
        lack = "was provisional" if since[-1].provisional else "did not check all of it"
        return f"{since[-1].run_id} {lack}, and cannot pass it"
    return None
