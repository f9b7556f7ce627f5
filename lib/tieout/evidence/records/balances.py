"""What a run records of balances, and the entries by which people close a month."""

from datetime import date
from enum import StrEnum
from typing import ClassVar

from tieout.evidence.records.body import Body, EntryKind
from tieout.model.plan import Role
from tieout.model.record import Money, Record


class Reason(StrEnum):
    """Why a row is in one side's balance, and not in the other's."""

    IN_TRANSIT = "in_transit"  # its window is open
    SETTLED_SINCE = "settled_since"  # its partner lies after the date
    RECONCILING = "reconciling"  # a second person has accepted it, until a date
    UNMATCHED = "unmatched"  # its window has closed
    UNEXPLAINED = "unexplained"  # it is unmatched, and no run of its own day has reported that


class OpenRow(Record):
    side: Role
    key: str | None
    day: date
    amount: Money
    currency: str | None
    age_days: int  # at the statement's date
    reason: Reason
    note: str | None = None


class Subtotal(Record):
    name: str
    rows: int
    amount: Money


class Balance(Record):
    """The bank reconciliation statement of one account at the end of one day.

    `books` less `bank` is `outstanding` plus `unexplained`. And `outstanding` is `not_at_bank` less `not_in_books`
    less the `fees`.
    """

    account: str | None
    currency: str | None
    as_of: date
    bank: Money
    books: Money
    outstanding: Money
    unexplained: Money
    not_at_bank: Money  # the books' open rows
    not_in_books: Money  # the bank's
    fees: tuple[Subtotal, ...]  # by rule: the charges, fees and tolerated differences that the books do not have yet
    by_age: tuple[Subtotal, ...]  # of `not_at_bank`
    open_rows: int
    unmatched_rows: int  # of those
    items: tuple[OpenRow, ...]  # the unmatched and the oldest of them
    bank_until: date | None  # the last day that the bank speaks of
    problems: tuple[str, ...]
    may_have_stopped: bool | None = None  # a file of lines has none since `bank_until`, and does not say where it ends

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.account, self.currency)))


class DayMovement(Record):
    """One account's rows of one day."""

    account: str | None
    currency: str | None
    source_rows: int
    source: Money
    target_rows: int
    target: Money


class Fees(Subtotal):
    account: str | None
    currency: str | None


class ClearedDay(Record):
    """A day whose rows all have partners. While its totals stay the same, later statements need not match it again."""

    by: date  # the last day of those partners
    moved: tuple[DayMovement, ...]
    fees: tuple[Fees, ...]


class BroughtForward(Record):
    """The books' rows before the start, but for the opening items, as they were when the balances first tied.

    `balances.opening` stands for them. If they change, as by a back-dated entry, so does the books' balance.
    """

    settings: str  # a digest of those on which it depends
    moved: tuple[DayMovement, ...]


class MonthClose(Body):
    """Records that its signer has prepared the month."""

    entry_kind: ClassVar[EntryKind] = EntryKind.MONTH_CLOSE

    month: str
    totals: str  # a digest of each day's totals and journal entries, and of any balances
    statement: str | None  # the run whose balances it signs
    idle: tuple[str, ...] | None = None  # the accounts that the signer says did not move after their last line


class MonthReview(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.MONTH_REVIEW

    close: int  # the place of that entry in the chain
