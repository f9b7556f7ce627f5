"""What a run records of its matching, and the entries by which people match rows by hand."""

from datetime import date
from enum import StrEnum
from typing import ClassVar

from tieout.evidence.records.balances import BroughtForward, OpenRow
from tieout.evidence.records.body import Body, EntryKind
from tieout.model.discrepancy import Class
from tieout.model.plan import Role
from tieout.model.record import Money, Record, Stamp

MATCHES, WITHDRAWN = "matches", "withdrawn_matches"  # folders of a run's evidence, and Delta tables


class Row(Record):
    """A row of one side, by all that a match rests on."""

    side: Role
    key: str | None
    day: date | None
    amount: Money | None
    currency: str | None


class MatchedRow(Row):
    """A row of the table `matches`."""

    match_id: str
    rule: str
    fee: Money
    difference: Money
    settled_on: date
    provisional: bool


class NearMiss(Row):
    why: str


class Unmatched(Row):
    class_: Class
    near_misses: tuple[NearMiss, ...]
    batch: str | None = None  # how far the sum that it is part of is off


class Remainder(Record):
    """The unmatched rows of both sides that share a reference, and what is still open of them."""

    source_keys: tuple[str, ...]  # the first ones
    target_keys: tuple[str, ...]
    rows: int
    currency: str | None
    source: Money
    target: Money
    remainder: Money  # the target's less the source's
    listed_gross: Money  # of those of its rows that are failures of this run

    @property
    def names(self) -> set[tuple[Role, str]]:
        return {*(("source", key) for key in self.source_keys), *(("target", key) for key in self.target_keys)}


class RuleTally(Record):
    """The period's own rows that a rule has matched."""

    rule: str
    source_rows: int
    target_rows: int


class BankBridge(Record):
    """Leads from the books to the bank in one currency: `books` plus each later figure comes to `bank`."""

    currency: str | None
    books: Money
    in_transit: Money  # at the period's end
    brought_forward: Money  # what was in transit at its start, and has settled
    fees: Money
    differences: Money  # inside a tolerance, or matched by hand
    only_in_books: Money
    only_at_bank: Money
    bank: Money


class Windows(Record):
    """The days that a run with `matching` took over from earlier runs, and those that it leaves to later ones."""

    carried: dict[Role, tuple[date, ...]]  # the days before its period that it judged again
    open: dict[Role, dict[date, date]]  # its days that are provisional, each with the last day that can change it
    closed: date  # the last day that had closed
    by_hand: tuple[str, ...]  # the matches by hand on which it rests
    balanced_on: date | None = None  # the day of its `balances`
    brought: BroughtForward | None = None  # in the first run whose balances tied
    opening: str | None = None  # the `settings` of the `brought` against which it held those rows
    brought_has_changed: bool | None = None  # it found those rows to be other than they were then


class Matching(Record):
    bridges: tuple[BankBridge, ...]
    rules: tuple[RuleTally, ...]
    oldest: tuple[Unmatched, ...]
    withdrawn: int  # provisional matches of earlier runs
    read: str | None  # the days that it read; None for all
    remainders: tuple[Remainder, ...] = ()  # the largest. Formats 2 and 3 have none of the fields from here on
    in_transit: tuple[OpenRow, ...] = ()  # the largest of the period's rows that were, at its end
    in_transit_rows: int | None = None
    settled_since: int | None = None  # of those


class HandMatch(Body):
    """Records that these rows belong together. It applies once a second person has approved it."""

    entry_kind: ClassVar[EntryKind] = EntryKind.HAND_MATCH

    rows: tuple[Row, ...]
    reason: str


class HandState(StrEnum):
    UNAPPROVED = "unapproved"
    APPROVED = "approved"
    UNDONE = "undone"


class HandMatchStatus(HandMatch):
    match_id: str
    state: HandState
    difference: Money  # the source's rows less the target's
    made_by: str
    made_at: Stamp
    approved_by: str | None
    undone_by: str | None
    undone_because: str | None

    @property
    def span(self) -> tuple[date, date]:
        days = [row.day for row in self.rows if row.day]
        return min(days), max(days)


class HandMatchApproval(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.HAND_MATCH_APPROVAL

    match_id: str


class HandMatchUndoing(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.HAND_MATCH_UNDOING

    match_id: str
    reason: str
