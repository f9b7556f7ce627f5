"""What a run records of tables that change: its waivers, its look at earlier days, and what was in flight."""

from datetime import date
from enum import StrEnum

from tieout.model.record import Money, Record, Stamp


class WaiverState(StrEnum):
    APPLIED = "applied"
    OVER_CAP = "over_cap"
    EXPIRED = "expired"


class WaiverUse(Record):
    """A waiver's rule, and what it met in one run."""

    name: str
    reason: str
    until: date
    class_: tuple[str, ...] | None = None
    cause: tuple[str, ...] | None = None
    columns: tuple[str, ...] | None = None
    segments: tuple[str, ...] | None = None
    keys: tuple[str, ...] | None = None
    currency_column: str | None = None  # it covers no row in which that differs, since that moves all of its money
    state: WaiverState
    rows: int
    why: str | None = None  # it was not applied
    accepted_by: str | None = None  # it is no waiver of the control's, but this person's acceptance of one row


class Recheck(Record):
    """A daily run's look at days that had passed."""

    changed_since: Stamp | None  # None if no side says when its rows change
    changed_rows: int
    days: tuple[str, ...]  # that were read whole
    runs: tuple[str, ...]  # of the days that had changed
    known: tuple[str, ...] | None = None  # those of them that found just what their day had failed on before


class SegmentTotal(Record):
    """The source's total for one segment."""

    currency: str | None
    segment: str
    rows: int
    amount: Money
