"""Whether a later verdict replaces an earlier one. Days, items, incidents and the tie-out all ask `covers`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from tieout.evidence.records.coverage import ControlVersion, Coverage
from tieout.evidence.records.matching import Ends
from tieout.evidence.records.run import Run
from tieout.history.versions import Stretch
from tieout.history.weakening import Weakening, weakenings
from tieout.model.period import Period
from tieout.model.plan import ROLES, Role
from tieout.model.verdict import RunKind, Status


@dataclass(eq=False)
class Seen:
    """A run, and what it saw. For a run of format 1 that takes a manifest, so it is worked out only when asked."""

    run: Run
    period: Period | None
    stretch: Stretch | None
    find_coverage: Callable[[], Coverage]
    find_version: Callable[[], ControlVersion | None]
    undone: tuple[str, ...] = ()  # of the matches by hand on which it rests

    @cached_property
    def coverage(self) -> Coverage:
        return self.find_coverage()

    @cached_property
    def version(self) -> ControlVersion | None:
        return self.find_version()

    @property
    def counts(self) -> bool:
        """Whether it finished, on the control's own sides, under a version that needs no further approval, and
        with no match by hand that has been undone since."""
        if self.run.status is Status.ERROR or self.undone:
            return False
        if self.run.coverage is None:
            return self.run.kind is RunKind.STREAM or self.version is not None
        return self.stretch is not None and self.stretch.counts

    @cached_property
    def carried(self) -> set[tuple[Role, date]]:
        """Under `matching`: each side's days before its period that it has judged again."""
        windows = self.run.windows
        return {(role, day) for role, days in windows.carried.items() for day in days} if windows else set()

    @property
    def links(self) -> dict[Ends, str]:
        return self.run.windows.links_by_ends if self.run.windows else {}

    @cached_property
    def reach(self) -> Period | None:
        """Its period, from the first day that it carried."""
        own = self.period
        return Period.between(min(d for _, d in self.carried), own.last, own.zone) if own and self.carried else own

    def ends_before(self, period: Period | None) -> bool:
        return bool(self.period and period and self.period.last < period.first)

    def carried_after(self, earlier: "Seen") -> set[tuple[Role, date]]:
        """The days on which it would list that run's failures again. It omits those of earlier periods' runs."""
        return set() if earlier.ends_before(self.period) else self.carried

    def holds(self, period: Period | None) -> bool:
        """Whether its period has all of that one in it. None is the whole table."""
        own = self.period
        return own is None or (period is not None and own.start <= period.start and period.end <= own.end)

    def has(self, day: date) -> bool:
        return self.period is None or self.period.first <= day <= self.period.last

    def among(self, days: Iterable[str]) -> list[str]:
        """Those of the days that are in its period."""
        own = self.period
        return [day for day in days if own is None or str(own.first) <= day <= str(own.last)]

    def found_rows_on(self, day: str) -> bool:
        """On both sides. A longer run of format 1 does not say, and is taken to have."""
        books, filled = self.run.books, self.run.coverage.filled if self.run.coverage else None
        if books and self.period and self.period.first == self.period.last:
            return bool(books.source_rows and books.target_rows)
        return filled is None or any(label[:10] <= day <= label[-10:] for label in filled)


def covers(later: Seen, earlier: Seen, *, sums: bool = True) -> bool:
    """Whether what `later` found of the rows that both read replaces what `earlier` found of them.

    It must count, have read them afterwards, and have looked as closely, unless looking less closely was approved.
    Without `sums`, the question is of single rows, and not of a period's verdict.
    """
    if not (later.counts and read_after(later, earlier) and same_files(later, earlier)):
        return False
    if sums and not later.holds(earlier.period) and later.among(earlier.coverage.duplicate_days):
        return False  # a key's other row may lie in a day that it did not read
    lost = weakened(earlier, later)
    if lost and later.stretch and earlier.stretch and later.stretch.first.sequence < earlier.stretch.first.sequence:
        return False  # it still ran a version that was since made stricter
    thin = not later.run.compared_every_row and bool(earlier.run.discrepancies)
    if thin and not (sums and later.stretch and any(each.setting == "row_check" for each in lost)):
        return False
    # Over a longer period, differences inside a tolerance can hide what broke a shorter one's sums.
    tolerated = later.run.tolerated and later.run.tolerated.rows
    return not (sums and tolerated and not earlier.holds(later.period) and earlier.run.failed)


def read_after(later: Seen, earlier: Seen) -> bool:
    """Whether all that `later` read, it read after `earlier` had. Which was sealed first says nothing of that."""
    ours, theirs = later.coverage, earlier.coverage
    if ours.begun_after >= earlier.run.sequence:
        return True
    if theirs.begun_after >= later.run.sequence or later is earlier:
        return False
    resumed = ours.begun_at == theirs.begun_at and ours.loaded_after >= earlier.run.sequence
    key = earlier.run.resume_key
    if resumed and key and later.run.resume_key == key and earlier.run.status is Status.ERROR:
        return True  # an attempt reads again each chunk in which the one before it sealed a discrepancy
    return all(
        role in ours.read and role in theirs.read and ours.read[role].first > theirs.read[role].last for role in ROLES
    )


def weakened(earlier: Seen, later: Seen) -> list[Weakening]:
    """The ways in which the later run checked less."""
    return weakenings(earlier.version, later.version) if earlier.version and later.version else []


def same_files(later: Seen, earlier: Seen) -> bool:
    """The next statement says nothing of the one before. A file under another name takes the earlier one's place
    only where it has rows of the very days that were wrong."""
    if not (later.version and earlier.version):
        return True
    paths = [[each.section(role).get("path") for role in ROLES] for each in (later.version, earlier.version)]
    moved = {f"{role}.{name}" for role in ROLES for name in ("path", "type")}
    if paths[0] == paths[1] or any(each.setting in moved for each in weakened(earlier, later)):
        return True
    days = later.among(earlier.coverage.wrong_days or map(str, earlier.period.days() if earlier.period else ()))
    return bool(days) and all(map(later.found_rows_on, days))
