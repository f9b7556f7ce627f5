"""Under `matching`, a day's verdict rests on other days' rows. This finds the verdicts that a new run has outdated.

Each run seals a digest of the matched rows that join each two days. The last runs of those two must agree on it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import date
from functools import cache

from tieout.evidence.records.matching import Ends, SideDay, Windows
from tieout.history.coverage import Seen
from tieout.history.history import History
from tieout.model.plan import ROLES

NO_ROWS = ""  # the digest of a day that has none


class LastWords:
    """What the last run to judge each side's day has sealed of it."""

    def __init__(self, history: History) -> None:
        self._latest_first = history.judges[::-1]
        self.judge = cache(self._judge)

    def _judges(self, end: SideDay) -> Iterator[Seen]:
        return (seen for seen in self._latest_first if seen.has(end[1]) or end in seen.carried)

    def _judge(self, end: SideDay) -> Seen | None:
        return next(self._judges(end), None)

    def was_run(self, day: date) -> bool:
        return any(seen.has(day) for seen in self._latest_first)

    def link(self, end: SideDay, ends: Ends) -> str | None:
        return seen.links.get(ends) if (seen := self.judge(end)) else None

    def wrong(self, end: SideDay) -> str | None:
        return windows.wrong_on(end) if (windows := self._windows(end)) else None

    def changed_days(self, now: Windows) -> list[date]:
        """Those whose rows were others for the last run that held the day, or for any run that has read it since.
        A run whose rules looked at other columns cannot tell."""
        left, changed = set(now.digests), set[date]()
        for seen in self._latest_first:
            if windows := seen.run.windows:
                held = {day for day in left if day <= windows.closed and seen.has(day)}
                read = held | (left & windows.digests.keys()) if windows.digested == now.digested else set()
                changed |= {day for day in read if windows.digests.get(day, NO_ROWS) != now.digests[day]}
                left -= held
        return sorted(changed)

    def has_missed(self, day: date, changed: date, digest: str) -> bool:
        """Whether that day was last judged without the rows that `changed` has now."""
        sealed = (self._windows((role, day)) for role in ROLES)
        return any(not windows or windows.digests.get(changed) != digest for windows in sealed)

    def partners(self, days: Collection[date]) -> set[tuple[date, date]]:
        """Each day that stands matched with one of those, and that one."""
        near = (ends for ends in self._every_link() if any(day in days for _, day in ends))
        pairs = ((ends, own, other) for ends in near for own, other in (ends, ends[::-1]))
        return {(own[1], other[1]) for ends, own, other in pairs if other[1] in days and self.link(own, ends)}

    def broken(self, links: Mapping[Ends, str], judges: Callable[[SideDay], bool]) -> set[SideDay]:
        """Of the days that a new run `judges`, those whose matched rows may have lost their match."""
        sealed = ((ends, own) for ends in self._every_link() for own in ends if judges(own))
        return {own for ends, own in sealed if self.link(own, ends) not in (None, links.get(ends))}

    def contradicted(self, now: Windows, rules: object, judges: Callable[[SideDay], bool]) -> set[date]:
        """The other days whose last word a new run gainsays, which had those `rules`."""
        links = now.links_by_ends
        pairs = ((ends, *pair) for ends in self._every_link() | links.keys() for pair in (ends, ends[::-1]))
        return {
            other[1]
            for ends, own, other in pairs
            if judges(own) and not judges(other) and self.link(other, ends) != links.get(ends)
            if self._outdates(now, rules, ends, own, other)
        }

    def _outdates(self, now: Windows, rules: object, ends: Ends, own: SideDay, other: SideDay) -> bool:
        """Not if the other day was judged since this one first said so: two that see a repeated key differently
        would call for each other for ever. Nor if new rules have only turned matches into failures. That is alarm
        enough, and a new fee would go on to fail all of history."""
        digest, theirs = now.links_by_ends.get(ends), self.judge(other)
        for seen in self._judges(own):
            if seen.links.get(ends) != digest:
                is_new = seen.version is not None and seen.version.settings.get("matching") != rules
                wrong = seen.run.windows.wrong_on(own) if seen.run.windows else None
                lost = _count_of(digest) < _count_of(seen.links.get(ends))
                return not (is_new and lost and _count_of(now.wrong_on(own)) > _count_of(wrong))
            if theirs and seen.run.sequence < theirs.run.sequence:
                return False
        return True

    def _every_link(self) -> set[Ends]:
        return {ends for seen in self._latest_first for ends in seen.links}

    def _windows(self, end: SideDay) -> Windows | None:
        return seen.run.windows if (seen := self.judge(end)) else None


def _count_of(digest: str | None) -> int:
    """That of a link, or of a day's failures, starts with the number of its rows."""
    return int(digest.partition(":")[0]) if digest else 0


def by_judge(words: LastWords, days: Iterable[SideDay]) -> dict[str, set[SideDay]]:
    """The days by the id of the run that has the last word on them, the latest run first."""
    found = defaultdict[Seen, set[SideDay]](set)
    for end in days:
        if seen := words.judge(end):
            found[seen].add(end)
    return {seen.run.run_id: found[seen] for seen in sorted(found, key=lambda seen: -seen.run.sequence)}


def owed_days(history: History) -> dict[date, str]:
    """Those that a run found to need a new one, which they have not had. Each with that run's id."""
    owed: dict[date, str] = {}
    for seen in history.judges:
        owed = {day: run_id for day, run_id in owed.items() if not seen.has(day)}
        run, done = seen.run, seen.run.recheck.days if seen.run.recheck else ()
        owed |= {day: run.run_id for day in (run.windows.again if run.windows else ()) if str(day) not in done}
    return owed
