"""The totals of each day, as each read has seen them. A close signs them.

A change that both sides share is no difference, so its day stays passed. Only these totals show it. Under `matching`
there are none, since each day's digest covers every row.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from tieout.evidence.records.days import DayTotals, LookBack
from tieout.evidence.records.entry import Entry
from tieout.history.coverage import PastRun, read_after
from tieout.history.history import History
from tieout.history.versions import Stretch
from tieout.history.weakening import WeakeningScope
from tieout.model.period import includes
from tieout.model.plan import ROLES
from tieout.model.verdict import RunKind


class SeenTotals(NamedTuple):
    by: PastRun
    totals: DayTotals
    is_fit: bool  # to be signed: its run counts, and has judged the whole day. Any other can only show a change


class TotalsHistory:
    def __init__(self, history: History) -> None:
        self._history = history

    def standing(self, day: date, before: int | None = None) -> SeenTotals | None:
        """Return the totals of the day's own run, or else of a longer one: now, or at that place in the chain."""
        seen = [each for each in self._seen(day) if each.is_fit and (before is None or each.by.sequence < before)]
        standing = None
        for each in [each for each in seen if each.by.day] or seen:
            standing = standing if standing and read_after(standing.by, each.by) else each
        return standing

    def are_outdated(self, day: date, standing: SeenTotals) -> bool:
        """Tell whether a read that may be later than those totals has seen other ones."""
        since = [each.totals for each in self._seen(day) if each == standing or not read_after(standing.by, each.by)]
        since += self._looked_at(day, standing.by.coverage.begun_after)
        return not all(one.agree_with(other) for one, other in combinations(since, 2))

    def have_changed(self, day: date) -> bool:
        """Tell whether the totals that stand for the day are outdated."""
        return (standing := self.standing(day)) is not None and self.are_outdated(day, standing)

    def latest(self, day: date) -> DayTotals | None:
        """Return the last totals that a run or a look-back has sealed."""
        if not (seen := list(self._seen(day))):
            return None
        looked_at = self._looked_at(day, seen[-1].by.sequence)
        return looked_at[-1] if looked_at else seen[-1].totals

    def sealed(self, day: date) -> dict[int, DayTotals]:
        """Return all the totals that runs and look-backs have sealed, by their place in the chain."""
        return dict(
            [*((each.by.sequence, each.totals) for each in self._seen(day)), *self._new_totals.get(str(day), ())]
        )

    def last_compared(self, day: date) -> DayTotals | None:
        """Return the totals as of the last read that accounted for all of the day's rows on both sides."""
        seen, sealed = self._seen(day), self.sealed(day)
        whole = [each.by.sequence for each in seen if each.is_fit or each.by.run.kind is RunKind.LATE_SWEEP]
        if sealed and max(sealed) not in whole:
            whole += [look.sequence for look in self._looks if includes(look.body.days, str(day))]
        return sealed.get(max((at for at in sealed if at <= max(whole, default=0)), default=0))

    def are_in_doubt(self, day: date) -> bool:
        """Tell whether a row of the day has said that it changed, and nothing has totalled the day since."""
        totalled = max((each.by.coverage.begun_after for each in self._seen(day)), default=0)
        for look in reversed(list(self._looks_after(totalled))):
            if includes(look.days, str(day)):
                return False
            if includes(look.not_totalled or (), str(day)):
                return True
        return False

    def _seen(self, day: date) -> Iterator[SeenTotals]:
        for verdict in self._history.verdicts.get(str(day), ()):
            past, totals = verdict.by, verdict.result.totals
            if totals and (past.counts or _sees_the_same_rows(past.stretch)):
                yield SeenTotals(past, totals, past.counts and verdict.result.rows is not None)

    def _looked_at(self, day: date, after: int) -> list[DayTotals]:
        return [totals for sequence, totals in self._new_totals.get(str(day), ()) if sequence > after]

    @cached_property
    def _new_totals(self) -> dict[str, list[tuple[int, DayTotals]]]:
        found = defaultdict(list)
        for look in self._looks:
            for day, totals in (look.body.new_totals or {}).items():
                found[day].append((look.sequence, totals))
        return found

    def _looks_after(self, sequence: int) -> Iterator[LookBack]:
        return (look.body for look in self._looks if look.sequence > sequence)

    @cached_property
    def _looks(self) -> list[Entry[LookBack]]:
        looks, versions = self._history.entries.of(LookBack), self._history.versions
        return [look for look in looks if _sees_the_same_rows(versions.stretch_of_look(look.body.coverage))]


def _sees_the_same_rows(stretch: Stretch | None) -> bool:
    """A looser threshold that nobody has approved changes no totals, as a new filter would."""
    if stretch is None or stretch.counts:
        return stretch is not None
    summed, changes = ("amount", "currency", *ROLES), [*stretch.weakenings, *stretch.hidden]
    return all(each.reach is WeakeningScope.NONE and each.setting not in summed for each in changes)
