"""Which days have passed, failed, or were never checked."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from tieout.evidence.records.roster import Enrolment
from tieout.history import stream
from tieout.history.coverage import Seen
from tieout.history.history import History
from tieout.history.period_status import PeriodStatus, State, all_passed
from tieout.history.standing import Word, standing
from tieout.history.transit import days_failed_by, with_windows
from tieout.model.period import WHOLE_TABLE, Period
from tieout.model.verdict import RunKind, Status

_SPEAKS_FOR = timedelta(days=31)  # how far back a run over a table with no period does


def statuses(
    history: History, moment: datetime, first: date | None = None, last: date | None = None
) -> list[PeriodStatus]:
    """A line for each due day from `first` to `last`, for each longer period that was run, and for the stream.
    If all of those have passed, a line for whatever else keeps the gate shut."""
    calendar, runs = history.calendar, history.entries.runs
    undated = (runs or calendar.streaming) and all(run.period == WHOLE_TABLE for run in runs)
    days = [] if undated and not (first or calendar.starts_on) else due_days(history, moment, first, last)
    streamed = stream.status_up_to(history, moment, last)
    lines = [*each_day(history, days), *longer_periods(history, days, first, last), *filter(None, [streamed])]
    lines = with_windows(history, unless_stale(history, lines, moment, first, last), moment)
    return [*lines, *_obstacles(history)] if all_passed(lines) else lines


def unless_stale(
    history: History, lines: list[PeriodStatus], moment: datetime, first: date | None, last: date | None
) -> list[PeriodStatus]:
    """A table with no period is due each day, once it has had a daily run or is in a project. It is passed only by a
    run since the last day that is asked about, and its note counts the days that had none."""
    calendar, entries = history.calendar, history.entries
    scheduled = entries.of(Enrolment) or any(run.kind is RunKind.DAILY for run in entries.runs)
    if not (scheduled and history.runs) or calendar.dated or calendar.streaming:
        return lines
    until = min(last or date.max, calendar.last_closed_day(moment).first)
    passed = {day_before(history, seen) for seen in history.runs if seen.counts and verdict_of(seen) is Status.PASS}
    update: dict[str, object] = {}
    if not any(day >= until for day in passed):
        update = {"status": State.MISSING, "note": f"the table has not been checked since {until} ended"}
    elif first and first <= until:
        run_on = {day_before(history, seen) for seen in history.runs if seen.run.is_final}
        unrun = sum(day not in run_on for day in Period.between(first, until, calendar.zone).days())
        update = {"note": f"{unrun:,} of its days had no run, and only a later one passed them"} if unrun else {}
    return [line.model_copy(update=update) if line.status is State.PASSED else line for line in lines]


def day_before(history: History, seen: Seen) -> date:
    """The last day that had ended when the run began."""
    return seen.coverage.begun_at.astimezone(ZoneInfo(history.calendar.zone)).date() - timedelta(days=1)


def due_days(history: History, moment: datetime, first: date | None, last: date | None) -> list[date]:
    """The closed days from the control's start, and any before it that failed: moving the start hides nothing."""
    calendar = history.calendar
    if history.runs and not (calendar.dated or calendar.streaming):
        return []
    closed = calendar.last_closed_day(moment).first
    periods = (seen.period for seen in history.runs if seen.run.kind is not RunKind.LATE_SWEEP)
    start = first or calendar.starts_on or min((period.first for period in periods if period), default=closed)
    start, last = max(start, calendar.starts_on or start), min(last or closed, closed)
    failed = {day for seen in history.runs if seen.run.failed for day in _failed_days(seen, start)}
    earlier = sorted(day for day in failed if (first or day) <= day < start and day <= last)
    return earlier + (Period.between(start, last, calendar.zone).days() if start <= last else [])


def _failed_days(seen: Seen, before: date) -> list[date]:
    period = seen.period
    if period and period.first == period.last:
        return [period.first]
    if seen.run.kind is RunKind.STREAM or period is None or period.first >= before:
        return []  # a run over the whole table has a line of its own, whatever the start
    return [day for day in period.days() if day.isoformat() in seen.coverage.wrong_days]


def each_day(history: History, days: list[date]) -> list[PeriodStatus]:
    """A day's standing by its own runs and by longer ones; or, where a control only streams, by the stream."""
    if history.calendar.streaming == "only":
        return stream.status_of_days(history, [Period.day(day, history.calendar.zone) for day in days])
    words = words_by_day(history, days)
    return [standing(day.isoformat(), words[day.isoformat()]) for day in days]


def words_by_day(history: History, days: list[date]) -> dict[str, list[Word]]:
    """Any run of part of a day can fail it, and a longer one that fails, fails each closed day with a wrong row.

    A longer run with no wrong row passes each day in which it found rows. One over the whole table, or into days
    that are still open, passes only a day that has failed: no day was due to it.
    """
    words: dict[str, list[Word]] = {day.isoformat(): [] for day in days}
    wide: list[Seen] = []
    for seen in history.runs if days else ():
        period, run = seen.period, seen.run
        for day in words.keys() & days_failed_by(seen, history.runs):
            words[day].append(Word(seen, Status.FAIL))
        if period and period.first == period.last:
            words.get(period.first.isoformat(), []).append(Word(seen, verdict_of(seen)))
        elif run.kind is RunKind.STREAM or (period and (period.last < days[0] or period.first > days[-1])):
            continue
        elif run.failed:
            for day in words.keys() & seen.among(seen.coverage.wrong_days):
                words[day] += [Word(seen, Status.FAIL)] if day <= _closed_for(history, seen) else []
        elif run.status is Status.PASS and not (run.partial or run.found_wrong_rows):
            if period and not run.provisional:
                for day in words.keys() & map(date.isoformat, period.days()):
                    words[day].append(Word(seen, Status.PASS if _has_rows(seen, day) else None))
            elif run.coverage:
                wide.append(seen)
    _add_wide_passes(history, words, wide)
    return words


def _add_wide_passes(history: History, words: dict[str, list[Word]], wide: list[Seen]) -> None:
    for day, own in words.items():
        if wide and any(word.verdict in (Status.FAIL, Status.ERROR) for word in own):
            own += [Word(seen, Status.PASS) for seen in wide if _read_when_closed(history, seen, day)]
            own.sort(key=lambda word: word.seen.run.sequence)


def longer_periods(history: History, days: list[date], first: date | None, last: date | None) -> list[PeriodStatus]:
    """A line for each quarter and range that overlaps the days, and for runs over the whole table."""
    streamed: set[str] = set()  # a stream's runs, and re-runs of them, have a line of their own
    for run in history.entries.runs:
        if run.kind is RunKind.STREAM or (run.partial and run.rerun_of in streamed):
            streamed.add(run.run_id)
    longer = [
        seen
        for seen in history.runs
        if seen.run.run_id not in streamed and (seen.period is None or _is_longer_and_among(seen.period, days))
    ]
    periods = {seen.run.period: seen.period for seen in longer if not seen.run.provisional}
    lines = [standing(label, list(words_on(label, period, longer))) for label, period in periods.items()]
    calendar = history.calendar
    if first and not (calendar.dated or calendar.streaming):
        start = Period.day(first, calendar.zone).start
        end = Period.day(last, calendar.zone).end + _SPEAKS_FOR if last else datetime.max.replace(tzinfo=UTC)
        if not any(seen.counts and seen.run.is_final and start <= seen.run.timestamp <= end for seen in longer):
            when = f"from {first} until a month after {last}" if last else f"since before {first}"
            stale = {"status": State.MISSING, "note": f"the table has not been checked {when}"}
            return [line.model_copy(update=stale) if line.status is State.PASSED else line for line in lines]
    return lines


def words_on(label: str, period: Period | None, runs: list[Seen]) -> Iterator[Word]:
    """What the period's own runs say; and, once one has failed or erred, each clean run of a period that holds it."""
    troubled = False
    for seen in runs:
        if seen.run.period == label:
            troubled |= seen.run.status is not Status.PASS
            yield Word(seen, verdict_of(seen))
        elif troubled and verdict_of(seen) is Status.PASS and seen.holds(period) and not seen.run.found_wrong_rows:
            yield Word(seen, Status.PASS)


def verdict_of(seen: Seen) -> Status | None:
    """What a run says of its own period; or, if that is an hour, of its day."""
    run = seen.run
    if run.failed and not run.provisional:
        return Status.FAIL
    if run.status is Status.ERROR:
        return Status.ERROR
    return Status.PASS if run.is_final and not (seen.period and seen.period.hour is not None) else None


def _is_longer_and_among(period: Period, days: list[date]) -> bool:
    return bool(days) and period.first != period.last and period.first <= days[-1] and period.last >= days[0]


def _closed_for(history: History, seen: Seen) -> str:
    """The last day that had closed when the run began to read."""
    return history.calendar.last_closed_day(seen.coverage.begun_at).label


def _has_rows(seen: Seen, day: str) -> bool:
    return seen.found_rows_on(day) or bool(seen.version and seen.version.settings.get("allow_empty"))


def _read_when_closed(history: History, seen: Seen, day: str) -> bool:
    return bool(seen.among([day])) and _has_rows(seen, day) and day <= _closed_for(history, seen)


def _obstacles(history: History) -> Iterator[PeriodStatus]:
    """Unapproved changes, and a control whose last try ended in an error, whatever it was asked."""
    for stretch in history.versions.unapproved:
        note = f"this change of the control is unapproved: {'; '.join(map(str, stretch.weakenings))}"
        yield PeriodStatus.without_runs(stretch.change_id, State.MISSING, note)
    for seen in reversed(history.runs):
        run = seen.run
        if run.coverage is None or seen.counts:
            return
        if run.status is Status.ERROR and run.kind is not RunKind.STREAM and not run.coverage.stand_in:
            yield PeriodStatus.without_runs(run.period, State.MISSING, f"{run.run_id} could not finish", 1)
            return
