"""What a run is told of the runs before it. The scheduler works it out, so that a run never consults history."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from tieout.evidence.records.balances import ClearedDay
from tieout.evidence.records.books import Books
from tieout.evidence.records.changing import Recheck
from tieout.evidence.records.coverage import ComparedColumn, System
from tieout.evidence.records.days import NOTHING, DayResult
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.follow_up import Acceptance, Sweep
from tieout.evidence.records.matching import HandMatchStatus
from tieout.evidence.records.read_point import ReadPoints
from tieout.evidence.records.run import Run
from tieout.model.period import UNDATED, day_of
from tieout.model.plan import Role
from tieout.tables.items import ITEM_SCHEMA


@dataclass(frozen=True)
class KnownDay:
    """The verdict that stands for a day."""

    run_id: str
    result: DayResult
    digest: str  # of the day, as that run read it
    has_tolerated_rows: bool  # or another day of that run has. They may cancel, and leave the digest empty
    reads: Sequence[tuple[DayResult, str]]  # each verdict on the day since its last pass, with its digest
    books: Books | None  # if that run kept the day's own
    columns: Mapping[str, ComparedColumn]  # that it compared
    target_path: object  # that it read, if the target is made of files
    incident_id: str | None = None


@dataclass(frozen=True)
class DayInMonth:
    day: str
    books: Books
    passed: bool
    is_fixed: bool = False  # a longer run has found since that its sums agree


@dataclass(frozen=True)
class EarlierDays:
    """What the scheduler did about other days, just before a daily run."""

    recheck: Recheck | None = None
    failures: tuple[str, ...] = ()  # a sentence for each recheck that found something new
    incident_id: str | None = None  # of the first of those
    pending: int = 0  # how many days still need a new run
    sweep: Entry[Sweep] | None = None
    error: str | None = None


@dataclass(frozen=True)
class Baseline:
    runs: Sequence[Run] = ()
    read_points: Callable[[str], ReadPoints] = lambda run_id: {}  # of an earlier run. Each call opens a manifest
    files_read: Callable[[str, Role], set[str]] = lambda run_id, role: set()  # likewise: the names on one side
    first_day: date | None = None  # the first day that is due
    days: Mapping[str, KnownDay] = field(default_factory=dict)  # by `day_label`
    digests: Mapping[str, str] = field(default_factory=dict)  # the last that was sealed for each day
    archived: frozenset[date] = frozenset()  # the days that a look-back has found gone from the files, and not back
    books: Mapping[date, Books] = field(default_factory=dict)  # of the run's own day, and of the weeks before it
    month: Sequence[DayInMonth] = ()  # the other days of its months, whose drift adds to its own
    items: pa.Table = field(default_factory=ITEM_SCHEMA.empty_table)  # unclosed, on the days that it will judge
    systems: Mapping[str, Mapping[Role, System]] = field(default_factory=dict)  # of the runs that found those
    carried: tuple[date, ...] = ()  # under `matching`: the earlier days whose windows were open
    hand_matches: Sequence[HandMatchStatus] = ()  # those that are approved
    reconciling: Sequence[Entry[Acceptance]] = ()  # the acceptances in force that a second person has signed
    cleared: Mapping[date, ClearedDay] = field(default_factory=dict)  # with `balances`: of the days that are not stale
    earlier: EarlierDays = EarlierDays()

    @property
    def reconciling_notes(self) -> dict[tuple[str | None, date], str]:
        """Return the notes of the reconciling items, by key and day."""
        return {
            (entry.body.key, day): f"{entry.body.reason} (accepted by {entry.signed_by} until {entry.body.until})"
            for entry in self.reconciling
            for day in map(day_of, entry.body.days)
            if day
        }

    def differs_on(self, day: str) -> bool:
        """Tell whether the day's verdict was given with sides that were not the same."""
        return day in self.days and (self.days[day].digest != NOTHING or self.days[day].has_tolerated_rows)

    def answers_for(self, day: str) -> bool:
        """Tell whether `tieout status` has a line for the day, once it has closed."""
        return day == UNDATED or day in self.days or bool(self.first_day and day >= str(self.first_day))
