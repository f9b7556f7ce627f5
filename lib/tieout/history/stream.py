"""What a stream's sealed summaries and runs say of it now, and of days gone by.

As with a daily run, a later pass ends a failure: a summary passes only with no drift open. One that passed under
an unapproved change is as none.
"""

from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from tieout.evidence.records.drift import StreamSummary
from tieout.evidence.records.entry import Entries, Entry
from tieout.history.history import History
from tieout.history.period_status import PeriodStatus, State
from tieout.history.weakening import quantity
from tieout.model.period import Period, stamp
from tieout.model.record import Record
from tieout.model.verdict import RunKind, Status

_LONGEST_GAP = timedelta(hours=1)


class IntervalCount(Record):
    """How many of the stream's intervals passed and failed on one day, in UTC."""

    day: str
    passed: int
    failed: int


def status_up_to(history: History, moment: datetime, last: date | None) -> PeriodStatus | None:
    """The stream's line for the time up to the end of `last`. None if there is no stream, or it began after that.

    It is passed once a summary has passed after that end. Until then, it is passed only on a recent summary that
    passed, with no drift open and no error since.
    """
    calendar, entries = history.calendar, history.entries
    if not calendar.streaming:
        return None
    summaries = _summaries(history)
    ours = [run for run in entries.runs if run.kind is RunKind.STREAM]
    runs = [run for run in ours if run.status is not Status.ERROR]

    def line(state: State, note: str) -> PeriodStatus:
        return PeriodStatus.without_runs("stream", state, note, len(runs))

    if last and summaries:
        end = Period.day(last, calendar.zone).end
        if min([summaries[0].body.from_, *(run.timestamp for run in runs[:1])]) >= end:
            return None
        passes = (entry.body.to for entry in summaries if entry.body.status is Status.PASS)
        if passed := next((to for to in passes if to >= end), None):
            return line(State.PASSED, f"as of {stamp(passed)}")
    latest = summaries[-1].body if summaries else None
    since = summaries[-1].sequence if summaries else 0
    if runs and (drift := runs[-1].stream) and drift.drifted_keys:
        return line(State.FAILED, f"{drift.drifted_keys:,} keys have drifted")
    if stopped := [run for run in ours if run.status is Status.ERROR and run.sequence > since]:
        return line(State.FAILED, f"it could not go on: see {stopped[-1].run_id}")
    if latest is None or latest.next_by < moment:
        return line(State.MISSING, f"no summary since {stamp(latest.to)}" if latest else "no summary yet")
    if latest.status is Status.PASS:
        return line(State.PASSED, f"as of {stamp(latest.to)}")
    return line(State.FAILED, _why(latest))


def status_of_days(history: History, days: list[Period], *, whole: bool = True) -> list[PeriodStatus]:
    """A line for each day of a control that only streams. It is missing unless summaries cover the `whole` of it."""
    summaries = [entry.body for entry in _summaries(history)]
    last_pass = max((summary.from_ for summary in summaries if summary.status is Status.PASS), default=None)
    by_day: dict[date, list[StreamSummary]] = defaultdict(list)
    zone = ZoneInfo(history.calendar.zone)
    for summary in summaries:
        for each in Period.between(
            summary.from_.astimezone(zone).date(), summary.to.astimezone(zone).date(), "UTC"
        ).days():
            by_day[each].append(summary)
    lines = []
    for day in days:
        own = by_day[day.first]
        failed = [summary for summary in own if summary.status is not Status.PASS]
        if not own:
            lines.append(PeriodStatus.without_runs(day.label, State.MISSING, "the stream did not run"))
        elif failed and (last_pass is None or failed[-1].from_ >= last_pass):
            verdicts = Status.FAIL, Status.FAIL
            lines.append(PeriodStatus.without_runs(day.label, State.FAILED, _why(failed[-1]), verdicts=verdicts))
        elif whole and (gap := _first_gap(day, own)):
            lines.append(PeriodStatus.without_runs(day.label, State.MISSING, f"nothing was checked from {stamp(gap)}"))
        else:
            verdicts = Status.passing_if(not failed), Status.PASS
            lines.append(PeriodStatus.without_runs(day.label, State.PASSED, None, verdicts=verdicts))
    return lines


def interval_counts(entries: Entries, period: Period) -> list[IntervalCount]:
    summaries = (entry.body for entry in entries.of(StreamSummary))
    counts = Counter((stamp(each.from_)[:10], each.status) for each in summaries if period.holds(each.from_))
    return [
        IntervalCount(day=day, passed=counts[day, Status.PASS], failed=counts[day, Status.FAIL])
        for day in sorted({day for day, _ in counts})
    ]


def _summaries(history: History) -> list[Entry[StreamSummary]]:
    every = history.entries.of(StreamSummary)
    return [entry for entry in every if entry.body.status is not Status.PASS or history.counts(entry)]


def _first_gap(day: Period, summaries: list[StreamSummary]) -> datetime | None:
    """Where the stream first checked nothing for longer than its `silence`, or than an hour."""
    reached, allowed = day.start, timedelta(0)
    for summary in summaries:
        allowed = min(_LONGEST_GAP, timedelta(seconds=float(quantity(summary.stream["silence"]))))
        if summary.from_ - reached > allowed:
            return reached
        reached = reached if "paused" in summary.problems else max(reached, summary.to)
    return reached if day.end - reached > allowed else None


def _why(summary: StreamSummary) -> str:
    return "; ".join(summary.problems.values()) or "keys had drifted in the last interval"
