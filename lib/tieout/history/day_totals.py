"""The source's totals of each day, as each read has seen them. A close signs them.

A change that both sides share is no difference, so its day stays passed. Only these totals show it. Under `matching`
there are none, since each day's digest covers every row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from tieout.evidence.records.days import LookBack
from tieout.history.coverage import PastRun, Verdict, read_after
from tieout.history.history import History
from tieout.model.period import includes


@dataclass(frozen=True)
class SeenTotals:
    by: PastRun
    digest: str | None  # None if the run is longer than a day, and of an older format


class DayTotals:
    def __init__(self, history: History) -> None:
        self._history = history

    def standing(self, day: date) -> SeenTotals | None:
        """Return the totals that the day's own run has sealed, or else the last longer run."""
        seen = list(self._seen(day))
        own = self._history.books_of(str(day))
        return next((each for each in reversed(seen) if own is None or each.by.sequence == own.sequence), None)

    def are_known(self, day: date) -> bool:
        """Tell whether the last run that read the day has sealed its totals."""
        return any(last.digest for last in list(self._seen(day))[-1:])

    def are_outdated(self, day: date) -> bool:
        """Tell whether a read that may be later than the standing totals has seen other ones."""
        standing = self.standing(day)
        if standing is None:
            return False
        others = (each.by for each in self._seen(day) if each.digest and each.digest != standing.digest)
        begun_after = standing.by.coverage.begun_after
        return any(not read_after(standing.by, other) for other in others) or self._look_found(day, begun_after)

    def have_changed_after(self, sequence: int, day: date) -> bool:
        """Tell whether a read after that place in the chain has seen other totals than the last run before it."""
        seen = list(self._seen(day))
        before = [each.digest for each in seen if each.by.sequence < sequence][-1:]
        after = [each.digest for each in seen if each.by.sequence > sequence]
        return bool(before) and (len({*before, *after}) > 1 or self._look_found(day, sequence))

    def _seen(self, day: date) -> Iterator[SeenTotals]:
        for verdict in self._history.verdicts.get(str(day), ()):
            if _has_read_whole(verdict, str(day)):
                books = verdict.by.run.books if verdict.by.day else None
                yield SeenTotals(verdict.by, books.source_digest if books else verdict.result.totals)

    def _look_found(self, day: date, after: int) -> bool:
        return any(sequence > after and includes(days, str(day)) for sequence, days in self._found_by_looks)

    @cached_property
    def _found_by_looks(self) -> list[tuple[int, tuple[str, ...]]]:
        looks = (look for look in self._history.entries.of(LookBack) if look.body.new_totals)
        counting = (look for look in looks if self._history.versions.counts(look.body.coverage))
        return [(look.sequence, look.body.new_totals or ()) for look in counting]


def _has_read_whole(verdict: Verdict, day: str) -> bool:
    past = verdict.by
    if not past.counts or (past.period and past.period.hour is not None):
        return False
    # A range that ends on a day that is still open is not final, but its closed days are.
    return bool(verdict.result.totals) or (past.has(day) and past.run.is_final and past.run.books is not None)
