"""What a run records of its matching, and the entries by which people match rows by hand."""

from datetime import date
from functools import cached_property
from typing import ClassVar

from tieout.evidence.records.body import Body, EntryKind
from tieout.model.discrepancy import Class
from tieout.model.plan import Role
from tieout.model.record import Money, Record

MATCHES, WITHDRAWN = "matches", "withdrawn_matches"  # folders of a run's evidence, and Delta tables
SideDay = tuple[Role, date]
Ends = tuple[SideDay, SideDay]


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


class RuleTally(Record):
    """The period's own rows that a rule has matched."""

    rule: str
    source_rows: int
    target_rows: int


class BankBridge(Record):
    """From the books to the bank in one currency: `books`, and each later figure added to it, come to `bank`."""

    currency: str | None
    books: Money
    in_transit: Money  # at the period's end
    brought_forward: Money  # what was in transit at its start, and has settled
    fees: Money
    differences: Money  # inside a tolerance, or matched by hand
    only_in_books: Money
    only_at_bank: Money
    bank: Money


class Link(Record):
    """One side's rows of one day, whose matches have their first row on the anchor's side and day."""

    side: Role
    day: date
    anchor_side: Role
    anchor_day: date
    digest: str

    @property
    def ends(self) -> Ends:
        return (self.side, self.day), (self.anchor_side, self.anchor_day)


class Windows(Record):
    """What history needs of a run that matched."""

    carried: dict[Role, tuple[date, ...]]  # the days before its period on which it judged that side's rows again
    open: dict[Role, dict[date, date]]  # its days that are provisional, each with the last day that can change it
    closed: date  # the last day that had closed
    digests: dict[date, str]  # of the rows on each closed day that it read, to notice a change
    again: tuple[date, ...]  # other days that it found to need a new run
    by_hand: tuple[str, ...]  # the matches by hand on which it rests
    digested: tuple[str, ...] | None = None  # the rules' columns that `digests` take in
    links: tuple[Link, ...] | None = None  # that have an end which it judged
    wrong: dict[Role, dict[date, str]] | None = None  # a digest of the failures on each day that it judged

    @cached_property
    def links_by_ends(self) -> dict[Ends, str]:
        return {link.ends: link.digest for link in self.links or ()}

    def wrong_on(self, end: SideDay) -> str | None:
        return (self.wrong or {}).get(end[0], {}).get(end[1])


class Matching(Record):
    bridges: tuple[BankBridge, ...]
    rules: tuple[RuleTally, ...]
    oldest: tuple[Unmatched, ...]
    withdrawn: int  # provisional matches of earlier runs
    read: str | None  # the days that it read; None for all


class HandMatch(Body):
    """Its signer says that these rows belong together. It holds once a second person has approved it."""

    entry_kind: ClassVar[EntryKind] = EntryKind.HAND_MATCH

    rows: tuple[Row, ...]
    reason: str


class HandMatchApproval(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.HAND_MATCH_APPROVAL

    match_id: str


class HandMatchUndoing(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.HAND_MATCH_UNDOING

    match_id: str
    reason: str
