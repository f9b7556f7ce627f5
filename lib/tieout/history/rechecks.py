"""Which days that have passed a daily run must look at again."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from tieout.history import status
from tieout.history.history import History
from tieout.history.period_status import State

_OVERLAP = timedelta(hours=1)  # a row is stamped before its commit, and by another clock
_JUST_READ = timedelta(hours=12)


@dataclass(frozen=True)
class Due:
    passed: frozenset[date]
    changed_since: datetime  # a row that changed before this has been compared since
    rolling: tuple[date, ...]


def due_again(history: History, today: date, moment: datetime, every: int) -> Due | None:
    """Each passed day has its turn once in `every` days. One that has missed it is made up for, a few at a time."""
    lines = status.each_day(history, status.due_days(history, moment, None, None)) if history.runs else []
    runs = {seen.run.run_id: seen for seen in history.runs}
    passes = {
        date.fromisoformat(line.period): runs[line.latest_run]
        for line in lines
        if line.status is State.PASSED and line.latest_run
    }
    passes.pop(today, None)
    if not passes:
        return None
    read_at = {day: seen.run.timestamp for day, seen in passes.items()}
    since = min(passes.values(), key=lambda seen: seen.run.sequence).coverage.begun_at
    for seen in history.runs:
        if (recheck := seen.run.recheck) and seen.counts:
            since = max(since, seen.coverage.begun_at) if recheck.changed_since else since
            read_at |= {
                day: max(read_at[day], seen.run.timestamp)
                for day in read_at.keys() & map(date.fromisoformat, recheck.days)
            }
    if not every:
        return Due(frozenset(passes), since - _OVERLAP, ())
    turn = {day for day, at in read_at.items() if (today - day).days % every == 0 and moment - at > _JUST_READ}
    missed = [
        day for day, at in read_at.items() if day not in turn and moment - at > timedelta(days=every) + _JUST_READ
    ]
    missed.sort(key=lambda day: (read_at[day], day))
    return Due(frozenset(passes), since - _OVERLAP, tuple(sorted([*turn, *missed[: 1 + len(passes) // every]])))
