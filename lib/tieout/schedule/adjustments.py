"""What late rows add to a day's sealed totals.

`arrived_at` can be stamped again by an update, a reload or a repair. So rows are journalled only as far as the day
has more of them than were counted, and an adjusted value is the target's own total, or, if any row of the day is wrong,
what was counted plus the late rows that are right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Self

from tieout.evidence.records.books import Books
from tieout.evidence.records.follow_up import Adjustment, Measure
from tieout.history.history import History
from tieout.history.journal import JournalEntry, journal
from tieout.history.journal_totals import JournalTotals, added_to
from tieout.model.numbers import ZERO, minus, money, plus, total
from tieout.model.period import stamp
from tieout.model.totals import Group, Totals
from tieout.model.words import counted
from tieout.run.store import StoredRun

_LATE = "equal to the source's arrived after the cut-off"
_CORRECTED = "the day passed a new run, in which its late rows were not those of the journal"


@dataclass(frozen=True)
class BookedTotals:
    """What the evidence has counted of the target's day so far."""

    books: Books | None  # None if the day was never run
    journal: list[JournalEntry]
    added: JournalTotals

    @classmethod
    def of(cls, history: History, day: str) -> Self:
        run, own = history.books_of(day), [entry for entry in journal(history) if entry.period == day]
        return cls(run.books if run else None, own, added_to(run, own))

    @property
    def rows(self) -> int:
        return self.books.target_rows + sum(self.added.rows.values()) if self.books else 0

    def rows_in(self, currency: str | None) -> int | None:
        """None where the evidence has no count for one currency of several."""
        counts = [each.target_rows for each in self.books.in_currency(currency)] if self.books else []
        if self.books is None or all(each.currency == currency for each in self.books.amounts):
            return self.books.target_rows + self.added.rows.get(currency, 0) if self.books else 0
        return None if None in counts else sum(filter(None, counts)) + self.added.rows.get(currency, 0)

    def is_(self, totals: Totals, measure: Measure) -> bool:
        """Whether the totals are just what has been counted."""
        currencies = {*totals.by_currency(), *(each.currency for each in (self.books.amounts if self.books else ()))}
        amounts = (self.value(each, measure) == _value(measure, totals, each) for each in currencies)
        return totals.all.rows_at_cutoff == self.rows and (measure is Measure.ROWS or all(amounts))

    def value(self, currency: str | None, measure: Measure) -> Decimal | None:
        if self.books is None:
            return next((each.adjusted_value for each in reversed(self.journal) if each.currency == currency), None)
        if measure is Measure.ROWS:
            return Decimal(self.rows)
        return total(
            [*(each.target for each in self.books.in_currency(currency)), self.added.amounts.get(currency, ZERO)]
        )


@dataclass(frozen=True)
class Growth:
    """The target's day as of the start of a sweep's window, and as of its end."""

    day: str
    measure: Measure
    before: Totals
    after: Totals
    by_totals: bool  # the late keys do not tell what is new: rows were stamped again, or keys repeat
    is_correction: bool = False  # the day owes an entry: see `history/journal_totals.py`


def adjustments(growth: Growth, booked: BookedTotals, runs: Sequence[StoredRun], until: datetime) -> list[Adjustment]:
    """One for each currency that has gained rows which are equal on both sides."""
    made: list[Adjustment] = []
    shown = (lambda value: Decimal(money(value))) if growth.measure is Measure.AMOUNT else Decimal
    for currency, count, adjusted in (
        _corrections(growth, booked) if growth.is_correction else _gains(growth, booked, runs)
    ):
        original = booked.value(currency, growth.measure)
        if booked.books is None and original == adjusted:  # journalled before, and stamped again
            continue
        made.append(
            Adjustment(
                adjustment_id=f"ADJ-{growth.day}-{len(booked.journal) + len(made) + 1:03}",
                period=growth.day,
                currency=currency,
                measure=growth.measure,
                original_value=shown(_value(growth.measure, growth.before, currency) if original is None else original),
                adjusted_value=shown(adjusted),
                late_event_count=count,
                reason=_CORRECTED if growth.is_correction else f"{counted(count, 'row')} {_LATE}, by {stamp(until)}",
                runs=tuple(run.run_id for run in runs),
            )
        )
    return made


def _corrections(growth: Growth, booked: BookedTotals) -> Iterator[tuple[str | None, int, Decimal]]:
    """Bring each currency to the target's total. The count may be zero or negative."""
    now = growth.after.by_currency()
    for currency in sorted({*now, *booked.added.rows}, key=str):
        count = now.get(currency, Group()).rows - (booked.rows_in(currency) or 0)
        value = _value(growth.measure, growth.after, currency)
        if count or value != booked.value(currency, growth.measure):
            yield currency, count, value


def _gains(
    growth: Growth, booked: BookedTotals, runs: Sequence[StoredRun]
) -> Iterator[tuple[str | None, int, Decimal]]:
    """Each currency's new rows, and its total with them. A row that is wrong is in neither."""
    wrong = any(run.bridge.wrong_rows for run in runs)
    before, after = growth.before.by_currency(), growth.after.by_currency()
    for currency in sorted(after, key=str):
        equal = [line for run in runs for line in run.bridge.late if line.currency == currency]
        count, value = sum(line.rows for line in equal), _value(growth.measure, growth.after, currency)
        if growth.by_totals and not wrong:
            rows, counted = after[currency].rows_at_cutoff, booked.rows_in(currency)
            stamped = rows - before.get(currency, Group()).rows_at_cutoff
            count = min(stamped, growth.after.all.rows_at_cutoff - booked.rows if counted is None else rows - counted)
        if count > 0 and booked.books and not wrong and (counted := booked.rows_in(currency)) is not None:
            # The value is the target's whole total, so the count takes in any late rows that no sweep has journalled.
            count = after[currency].rows_at_cutoff - counted
        elif wrong:
            both = (line.net for run in runs for line in run.late_on_both_sides if line.currency == currency)
            gain = minus(total(both), total(line.net for line in equal)) if growth.measure is Measure.AMOUNT else count
            known = booked.value(currency, growth.measure)
            value = plus(_value(growth.measure, growth.before, currency) if known is None else known, Decimal(gain))
        if count > 0:
            yield currency, count, value


def _value(measure: Measure, totals: Totals, currency: str | None) -> Decimal:
    group = totals.by_currency().get(currency, Group())
    return group.amount_at_cutoff if measure is Measure.AMOUNT else Decimal(group.rows_at_cutoff)
