"""The days whose matching is provisional, which later runs carry forward until their windows have closed."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime

from tieout.evidence.records.matching import SideDay
from tieout.history.coverage import Seen, covers
from tieout.history.fates import Fates, follow
from tieout.history.history import History
from tieout.history.outdated import owed_days
from tieout.history.period_status import PeriodStatus, State
from tieout.model.period import Period


def open_days(history: History, before: Period | None = None) -> dict[SideDay, date]:
    """Each with the last day that can change it. With `before`, what a run of that period or a later one has carried
    is still open, so that a period which is run again answers for the same rows."""
    found: dict[SideDay, date] = {}
    for seen in history.judges:
        for each in _judged_by(seen, found, before):
            del found[each]
        windows = seen.run.windows.open.items() if seen.run.windows else ()
        ends = {(role, day): until for role, days in windows for day, until in days.items()}
        found |= {each: ends[each] for each in _judged_by(seen, ends, before)}
    return found


def raised_already(history: History, period: Period, since: date) -> list[Fates]:
    """What runs of earlier periods have found from that day on. One alarm is enough for a failure that is live.
    A run from within one of this period is part of that."""
    ours = (seen.run.recheck for seen in history.runs if not seen.ends_before(period))
    inner = {run_id for recheck in ours if recheck for run_id in recheck.runs}
    earlier = [s for s in history.runs if s.counts and s.ends_before(period) and s.period and s.period.last >= since]
    earlier = [seen for seen in earlier if seen.run.run_id not in inner]
    since_then = [seen for seen in history.runs if earlier and seen.run.sequence >= earlier[0].run.sequence]
    return [fates for fates in follow(since_then, history.contents, wrong_only=True) if fates.seen in earlier]


def _judged_by(seen: Seen, days: Iterable[SideDay], before: Period | None) -> set[SideDay]:
    carried = seen.carried if before is None or seen.ends_before(before) else set()
    return {each for each in days if each in carried or seen.has(each[1])}


def days_failed_by(seen: Seen, runs: Sequence[Seen]) -> Iterator[str]:
    """The earlier days on which the run found carried rows wrong, unless another has carried them since."""
    for day in sorted({day for _, day in seen.carried if seen.run.failed and str(day) in seen.coverage.wrong_days}):
        sides = {each for each in seen.carried if each[1] == day}
        if not any(sides <= later.carried_after(seen) and covers(later, seen, sums=False) for later in runs):
            yield str(day)


def with_windows(history: History, lines: list[PeriodStatus], moment: datetime) -> list[PeriodStatus]:
    """A period passes with rows in transit only while their windows are open. Then a run must look again, as it
    must at a day whose verdict is outdated."""
    if not any(run.windows for run in history.entries.runs):
        return lines
    still_open, owed, closed = open_days(history), owed_days(history), history.calendar.last_closed_day(moment).first

    def settled(line: PeriodStatus) -> PeriodStatus:
        if not (line.status is State.PASSED and line.latest_run):
            return line
        period = history.calendar.period(line.period)
        if due := [day for day in owed if not period or period.first <= day <= period.last]:
            note = f"{owed[min(due)]} found that {min(due)} must be run again, and no run has done that"
            return line.model_copy(update={"status": State.MISSING, "note": note})
        ends = [until for (_, day), until in still_open.items() if not period or period.first <= day <= period.last]
        if not ends:
            return line
        if min(ends) > closed:
            note = line.note or f"it is provisional until {max(ends)} has closed"
            return line.model_copy(update={"open_until": max(ends), "note": note})
        note = f"it had windows open until {min(ends)}, and no run has looked at them since"
        return line.model_copy(update={"status": State.MISSING, "note": note})

    return list(map(settled, lines))
