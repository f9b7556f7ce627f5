"""The days whose matching is provisional, which later runs carry forward until their windows have closed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import pyarrow as pa

from tieout.history.coverage import Seen, covers
from tieout.history.fates import follow
from tieout.history.history import History
from tieout.history.period_status import PeriodStatus, State
from tieout.model.period import Period
from tieout.model.plan import Role


@dataclass(frozen=True)
class OpenDay:
    until: date  # the last day that can change it
    run_id: str  # the last run that judged it


def open_days(history: History, before: Period | None = None) -> dict[tuple[Role, date], OpenDay]:
    """For each side. With `before`, what a run of that period or a later one has carried is still open, so that a
    period which is run again answers for the same rows."""
    found: dict[tuple[Role, date], OpenDay] = {}
    for seen in history.runs:
        if not (seen.counts and seen.run.is_whole):
            continue
        windows, carried = seen.run.windows, seen.carried if before is None or seen.ends_before(before) else set()
        judged = [each for each in found if each in carried or seen.among([str(each[1])])]
        for each in judged:
            del found[each]
        for role, days in windows.open.items() if windows else ():
            own = (day for day in days if (role, day) in carried or seen.among([str(day)]))
            found |= {(role, day): OpenDay(days[day], seen.run.run_id) for day in own}
    return found


def listed_already(history: History, period: Period, since: date) -> Iterator[pa.Table]:
    """The failures from that day on which runs of earlier periods have raised, and which stand. One alarm is enough."""
    earlier = [s for s in history.runs if s.counts and s.ends_before(period) and s.period and s.period.last >= since]
    for fates in follow(earlier, history.contents, wrong_only=True):
        yield fates.table.filter(fates.live).select(["key", "class", "day"])


def days_failed_by(seen: Seen, runs: Sequence[Seen]) -> Iterator[str]:
    """The earlier days on which the run found carried rows wrong, unless another has carried them since."""
    for day in sorted({day for _, day in seen.carried if seen.run.failed and str(day) in seen.coverage.wrong_days}):
        sides = {each for each in seen.carried if each[1] == day}
        if not any(sides <= later.carried_after(seen) and covers(later, seen, sums=False) for later in runs):
            yield str(day)


def with_windows(history: History, lines: list[PeriodStatus], moment: datetime) -> list[PeriodStatus]:
    """A period passes with rows in transit only while their windows are open. Then a run must look again."""
    still_open = open_days(history) if any(run.windows for run in history.entries.runs) else {}
    closed = history.calendar.last_closed_day(moment).first

    def settled(line: PeriodStatus) -> PeriodStatus:
        if not (still_open and line.status is State.PASSED and line.latest_run):
            return line
        period = history.calendar.period(line.period)
        ends = [each.until for (_, day), each in still_open.items() if not period or period.first <= day <= period.last]
        if not ends:
            return line
        if min(ends) > closed:
            note = line.note or f"it is provisional until {max(ends)} has closed"
            return line.model_copy(update={"open_until": max(ends), "note": note})
        note = f"it had windows open until {min(ends)}, and no run has looked at them since"
        return line.model_copy(update={"status": State.MISSING, "note": note})

    return list(map(settled, lines))
