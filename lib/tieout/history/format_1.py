"""A quarter's summary by the rules of evidence format 1, which know nothing of coverage.

They are kept only so that a pack of that format can be checked against the rules that made it. Never change them.
"""

from datetime import date, datetime

from tieout.evidence.records.follow_up import Measure
from tieout.evidence.records.run import Run
from tieout.history import signoffs, stream
from tieout.history.history import History
from tieout.history.incidents import incidents
from tieout.history.journal import journal
from tieout.history.period_status import PeriodStatus, State
from tieout.history.quarter import Day, QuarterVerdicts, touches
from tieout.history.tie_out import Added, tie_out
from tieout.model.calendar import Calendar
from tieout.model.numbers import minus
from tieout.model.period import Period
from tieout.model.verdict import RunKind, Status


def quarter_verdicts(history: History, quarter: Period, moment: datetime) -> QuarterVerdicts:
    calendar, entries = history.calendar, history.entries
    due = _due_days(calendar, entries.runs, quarter, moment)
    latest = {run.period: run for run in entries.runs if run.is_final}
    amounts = {label: run.books.amounts for label, run in latest.items() if run.books}
    adjustments = tuple(entry for entry in journal(entries) if touches(entry.period, quarter))
    added = [
        Added(
            {None: entry.late_event_count},
            {entry.currency: minus(entry.adjusted_value, entry.original_value)}
            if entry.measure is Measure.AMOUNT
            else {},
        )
        for entry in adjustments
    ]
    return QuarterVerdicts(
        days=tuple(Day.of(day, amounts=amounts.get(day.period, ())) for day in _each_day(history, due)),
        longer_runs=tuple(_longer_periods(calendar, entries.runs, quarter)),
        stream=tuple(stream.interval_counts(entries, quarter)),
        stream_status=stream.status_up_to(history, moment, quarter.last),
        journal=adjustments,
        incidents=tuple(incident for incident in incidents(history) if touches(incident.period, quarter)),
        tie_out=tie_out(latest.get(quarter.label), [latest.get(day.isoformat()) for day in due], added),
        drills=signoffs.drills(entries),
        threshold_decisions=signoffs.threshold_decisions(entries),
    )


def _due_days(calendar: Calendar, runs: list[Run], quarter: Period, moment: datetime) -> list[date]:
    start = max(quarter.first, calendar.starts_on or quarter.first)
    last = min(quarter.last, calendar.last_closed_day(moment).first)
    failures = (calendar.period(run.period) for run in runs if run.status is Status.FAIL)
    failed = {period.first for period in failures if period and period.first == period.last}
    return [day for day in quarter.days() if day <= last and (day >= start or day in failed)]


def _each_day(history: History, days: list[date]) -> list[PeriodStatus]:
    calendar = history.calendar
    if calendar.streaming == "only":
        return stream.status_of_days(history, [Period.day(day, calendar.zone) for day in days], whole=False)
    own: dict[date, list[Run]] = {day: [] for day in days}
    for run in history.entries.runs:
        period = calendar.period(run.period)
        clean = run.is_final and run.status is Status.PASS and not run.found_wrong_rows
        if period and (period.first == period.last or clean):
            for day in own.keys() & set(period.days()):
                own[day].append(run)
    return [_status(day.isoformat(), own[day]) for day in days]


def _longer_periods(calendar: Calendar, runs: list[Run], quarter: Period) -> list[PeriodStatus]:
    streamed: set[str] = set()
    by_label: dict[str, list[Run]] = {}
    labels: dict[str, None] = {}
    for run in runs:
        period = calendar.period(run.period)
        if run.kind is RunKind.STREAM or (run.partial and run.rerun_of in streamed):
            streamed.add(run.run_id)
        elif period is None or (period.overlaps(quarter) and period.first != period.last):
            by_label.setdefault(run.period, []).append(run)
            labels |= {} if run.provisional else {run.period: None}
    return [_status(label, by_label[label]) for label in labels]


def _status(label: str, runs: list[Run]) -> PeriodStatus:
    verdicts: list[Run] = []
    failures: list[Run] = []
    for run in runs:
        thin = not run.compared_every_row and any(failure.discrepancies for failure in failures)
        coarse = failures and run.period != label and run.tolerated and run.tolerated.rows
        if run.status is Status.FAIL and not run.provisional:
            verdicts, failures = [*verdicts, run], [*failures, run]
        elif run.is_final and "T" not in run.period and not (thin or coarse):
            verdicts, failures = [*verdicts, run], []
    if not verdicts:
        return PeriodStatus.without_runs(label, State.MISSING, _note(runs, passed=False), len(runs))
    first, latest = verdicts[0], verdicts[-1]
    return PeriodStatus(
        period=label,
        status=State.FAILED if failures else State.PASSED,
        first_run=first.run_id,
        first_verdict=first.status,
        latest_run=latest.run_id,
        latest_verdict=latest.status,
        rows=latest.books.row_check.mode if latest.books else None,
        runs=len(runs),
        daily_run=False,
        note=_note([run for run in runs if run.sequence > latest.sequence], passed=not failures),
    )


def _note(since: list[Run], *, passed: bool) -> str | None:
    if since and since[-1].status is Status.ERROR:
        return f"{since[-1].run_id} could not finish"
    if since and not passed:
        lack = "was provisional" if since[-1].provisional else "did not check all of it"
        return f"{since[-1].run_id} {lack}, and cannot pass it"
    return None
