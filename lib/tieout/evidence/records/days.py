"""What the chain says of single days: which of them a run began to read, what it saw there, and its verdict on each.

A day's *digest* tells two reads of it apart. Where the sides share a key, it covers the rows that differ and the
day's totals. Under `matching` it covers every row, and is the source's digest and the target's, joined by a colon.
"""

from collections import Counter
from datetime import date
from typing import ClassVar

from tieout.evidence.records.balances import ClearedDay
from tieout.evidence.records.body import Body, EntryKind
from tieout.evidence.records.books import Books
from tieout.evidence.records.coverage import Coverage
from tieout.model.plan import ROLES, Role
from tieout.model.record import Record, Stamp
from tieout.model.verdict import Status

NOTHING = ""  # the digest of a day with no difference; under `matching`, with no row
UNKNOWN = "?"  # the day has a difference, and no digest was worked out. This equals no digest, not even itself


def side_digest(digest: str, role: Role) -> str:
    """Under `matching`: return that side's part of a day's digest."""
    return digest.partition(":")[2 * ROLES.index(role)]


def has_rows(digest: str, role: Role) -> bool:
    """Under `matching`: tell whether the day with this digest has rows on that side."""
    return bool(side_digest(digest, role))


class DayTotals(Record):
    """The count and the sums of all of one day's rows, whenever they arrived. See `Control.totalled_side`."""

    rows: int
    sums: dict[str, str]  # by the amount's name. With a `currency`, "NAME by currency" is a digest of each one's sum
    other_side: "DayTotals | None" = None  # if they differ, and a side is made of files, which may be archived

    def agree_with(self, other: "DayTotals") -> bool:
        """Adding an amount to the control changes no totals, and nor does renaming one."""
        fewer, more = sorted((self.sums, other.sums), key=len)
        is_among = Counter(fewer.values()) <= Counter(more.values())
        return self.rows == other.rows and is_among and all(more.get(name, own) == own for name, own in fewer.items())


class DayResult(Record):
    """What one run made of one day. It is empty if the run only met one of the day's rows or items."""

    verdict: Status | None = None
    rows: int | None = None  # of the larger side, if the run read the whole day
    totals: DayTotals | None = None  # where the sides share a key: of all its rows, even if it compared only some
    weighed: Books | None = None  # both sides' totals, if a longer run has passed it and the control lets them differ
    # The other fields are for `matching`.
    inputs: tuple[date, date] | None = None  # the first and the last day whose rows the verdict rests on
    open: tuple[date, date] | None = None  # when the first and the last of its open windows end
    failures: str | None = None  # a digest of its unmatched rows
    links: dict[str, str] | None = None  # for each day that shares a match with it: a count of those rows, and a digest
    books: Books | None = None  # its totals, if they have changed since its own run
    cleared: ClearedDay | None = None  # with `balances`


class ItemCounts(Record):
    """What a run did with the items of one earlier run."""

    closed: int  # of its wrong rows: how many were closed, or listed again
    in_transit: int  # of its rows in transit: how many were gone, or had changed day


class Start(Body):
    """Sealed before any row is read. Until a result names it, nobody knows what was seen on these days."""

    entry_kind: ClassVar[EntryKind] = EntryKind.START

    period: str  # of the request
    days: tuple[str, ...]  # days, ranges, `undated` or `all`
    asked: str  # a digest of the request


class LookBack(Body):
    """A daily run has read earlier days again. It stores no rows: a day that has changed gets a run of its own."""

    entry_kind: ClassVar[EntryKind] = EntryKind.LOOK_BACK

    coverage: Coverage
    days: tuple[str, ...]  # the days and ranges that it read whole
    observed: dict[str, str]  # the digests that the chain does not have already
    searched: tuple[str, ...]  # the days and ranges whose changed rows it compared
    changed_since: Stamp | None  # None if no side says when its rows change
    changed_rows: int
    archived: tuple[str, ...] | None = None  # those that it is the first to find gone from files that have a later day
    restored: tuple[str, ...] | None = None  # those that are back, and so is every later day
    lost: tuple[str, ...] | None = None  # the recent ones that only the target's files lack
    watched: tuple[str, ...] | None = None  # those that are gone from the files, and whose other side it has read
    new_totals: dict[str, DayTotals] | None = None  # of the days that no longer have the last totals that were sealed
    not_totalled: tuple[str, ...] | None = None  # those that have changed rows, and whose totals it did not read
