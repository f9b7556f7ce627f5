"""Whether a later verdict replaces an earlier one. This is the only place where two reads are put in order."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from tieout.evidence.records.coverage import ControlVersion, Coverage
from tieout.evidence.records.days import NOTHING, DayResult
from tieout.evidence.records.run import Run
from tieout.history.versions import Stretch
from tieout.history.weakening import Weakening, weakenings
from tieout.model.period import UNDATED, WHOLE_TABLE, Period, includes
from tieout.model.plan import ROLES
from tieout.model.verdict import RunKind, Status


class Read(Protocol):
    """A run, or a look back: whatever has read the sides, and has a place in the chain."""

    @property
    def sequence(self) -> int: ...

    @property
    def coverage(self) -> Coverage: ...


@dataclass(eq=False)
class PastRun:
    """A sealed run, with the control's version that it used. For format 1 that takes a manifest, so it is lazy."""

    run: Run
    period: Period | None
    stretch: Stretch | None
    find_coverage: Callable[[], Coverage]
    find_version: Callable[[], ControlVersion | None]
    undone: tuple[str, ...] = ()  # of the matches by hand on which it rests

    @property
    def sequence(self) -> int:
        return self.run.sequence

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
    def day(self) -> str | None:
        """The `day_label` of its period, if that is one day, a part of one, or the undated rows."""
        if self.period and self.period.first == self.period.last:
            return str(self.period.first)
        return UNDATED if self.run.period == UNDATED else None

    @property
    def verdict(self) -> Status | None:
        """What it says of its own period; or, if that is an hour, of its day. None if it saw too little to pass it."""
        run = self.run
        if run.failed and not run.provisional:
            return Status.FAIL
        if run.status is Status.ERROR:
            return Status.ERROR
        return Status.PASS if run.is_final and not (self.period and self.period.hour is not None) else None

    def holds(self, other: "PastRun") -> bool:
        """Tell whether its period has all of the other's in it."""
        own, theirs = self.period, other.period
        if own and theirs:
            return own.start <= theirs.start and theirs.end <= own.end
        return self.run.period in (WHOLE_TABLE, other.run.period)

    def has(self, day: str) -> bool:
        if self.period is None:
            return self.run.period in (WHOLE_TABLE, day)
        return str(self.period.first) <= day <= str(self.period.last)

    def among(self, days: Iterable[str] | None) -> list[str]:
        return list(filter(self.has, days or ()))

    def found_rows_on(self, day: str) -> bool:
        """Tell whether the run found rows of the day on both sides. A longer run of format 1 does not say, and is taken
        to have."""
        books, results = self.run.books, self.run.days
        if books and self.day:
            return bool(books.source_rows and books.target_rows)
        if results is not None:
            return day in results and bool(results[day].rows)
        filled = self.run.coverage.filled if self.run.coverage else None
        return filled is None or includes(filled, day)

    @property
    def wrong_days(self) -> list[str]:
        """The days on which a longer run found wrong rows."""
        if self.run.days is None:
            return list(self.coverage.wrong_days or ())
        return [day for day, result in self.run.days.items() if result.verdict is Status.FAIL]


@dataclass(frozen=True)
class Verdict:
    """What one run says of one day or period. With no `status` it saw too little to pass it, and found no failure."""

    by: PastRun
    status: Status | None
    result: DayResult

    def digest(self, day: str) -> str:
        """The digest that a day had when the run read it."""
        return (self.by.run.observed or {}).get(day, NOTHING)


def covers(later: PastRun, earlier: PastRun, *, sums: bool = True) -> bool:
    """Tell whether what `later` found of the rows that both read replaces what `earlier` found of them.

    It must count, have read them afterwards, and have looked as closely, unless looking less closely was approved.
    Without `sums`, the question is of single rows, and not of a period's verdict.
    """
    if not (later.counts and read_after(later, earlier) and same_files(later, earlier)):
        return False
    # Before format 3, a run did not look for its keys on other days.
    if sums and later.run.days is None and not later.holds(earlier) and later.among(earlier.coverage.duplicate_days):
        return False
    lost = weakened(earlier, later)
    if lost and later.stretch and earlier.stretch and later.stretch.first.sequence < earlier.stretch.first.sequence:
        return False  # it still ran a version that was since made stricter
    thin = not later.run.compared_every_row and bool(earlier.run.discrepancies)
    if thin and not (sums and later.stretch and any(each.setting == "row_check" for each in lost)):
        return False
    # Over a longer period, differences inside a tolerance can hide what broke a shorter one's sums.
    tolerated = later.run.tolerated and later.run.tolerated.rows
    return not (sums and tolerated and not later.day and not earlier.holds(later) and earlier.run.failed)


def read_after(later: Read, earlier: Read) -> bool:
    """Tell whether all that `later` read, it read after `earlier` had. Which was sealed first says nothing of that."""
    ours, theirs = later.coverage, earlier.coverage
    if ours.begun_after >= earlier.sequence:
        return True
    if theirs.begun_after >= later.sequence or later is earlier:
        return False
    if isinstance(later, PastRun) and isinstance(earlier, PastRun) and _resumes(later, earlier):
        return True
    return all(
        role in ours.read and role in theirs.read and ours.read[role].first > theirs.read[role].last for role in ROLES
    )


def _resumes(later: PastRun, earlier: PastRun) -> bool:
    """An attempt reads again each chunk in which the attempt before it sealed a discrepancy."""
    ours, key = later.coverage, earlier.run.resume_key
    resumed = ours.begun_at == earlier.coverage.begun_at and ours.loaded_after >= earlier.sequence
    return bool(resumed and key and later.run.resume_key == key and earlier.run.status is Status.ERROR)


def weakened(earlier: PastRun, later: PastRun) -> list[Weakening]:
    """List the ways in which the later run checked less."""
    return weakenings(earlier.version, later.version) if earlier.version and later.version else []


def same_files(later: PastRun, earlier: PastRun) -> bool:
    """The next statement says nothing of the one before. A file under another name takes the earlier one's place
    only where it has rows of the very days that were wrong."""
    if not (later.version and earlier.version):
        return True
    paths = [[each.section(role).get("path") for role in ROLES] for each in (later.version, earlier.version)]
    moved = {f"{role}.{name}" for role in ROLES for name in ("path", "type")}
    if paths[0] == paths[1] or any(each.setting in moved for each in weakened(earlier, later)):
        return True
    days = later.among(earlier.wrong_days or map(str, earlier.period.days() if earlier.period else ()))
    return bool(days) and all(map(later.found_rows_on, days))
