"""What a day's journal entries add to the totals of its run, and whether an entry is still owed.

An entry ends at the target's whole total, so it also takes in any change of the rows that were on time. If the day is
run again, its journal is *current* when it ends at the total that the new run read, or has just its late money.
Otherwise the day counts at the journal's last value until a correcting entry has brought it to the new one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from tieout.evidence.records.books import Books
from tieout.evidence.records.follow_up import Measure
from tieout.evidence.records.run import Run
from tieout.history.history import History
from tieout.history.journal import JournalEntry, journal
from tieout.history.period_status import State
from tieout.history.standing import standing
from tieout.model.numbers import minus, plus, total


@dataclass(frozen=True)
class JournalTotals:
    """What the journal adds to the target's sealed totals, by currency."""

    rows: Mapping[str | None, int]
    amounts: Mapping[str | None, Decimal]


def added_to(run: Run | None, entries: Sequence[JournalEntry]) -> JournalTotals:
    """`entries` are those of the run's day."""
    rows, amounts, books = {}, {}, run.books if run else None
    for currency, own in (by_currency := _by_currency(entries)).items():
        earlier = [entry for entry in own if run and entry.signed_at <= run.timestamp]
        since = own[len(earlier) :]
        is_current = bool(run and earlier and _is_current(run, currency, earlier))
        rows[currency] = sum(entry.late_event_count for entry in own)
        if books and is_current and (len(by_currency) == 1 or not books.late_rows):
            rows[currency] = books.late_rows + sum(entry.late_event_count for entry in since)
        if own[-1].measure is not Measure.AMOUNT:
            continue
        if books is None:
            amounts[currency] = _gain(own)
        else:
            on_time, late = _of_the_target(books, currency)
            amounts[currency] = late if is_current and not since else minus(own[-1].adjusted_value, on_time)
    return JournalTotals(rows, amounts)


def days_that_owe_an_entry(history: History) -> Iterator[tuple[str, Run]]:
    """Yield each passed day whose run has found other late rows than its journal has, with that run."""
    by_day = defaultdict(list)
    for entry in journal(history):
        by_day[entry.period].append(entry)
    late = {past.day for past in history.runs if past.day and past.run.books and past.run.books.late_rows}
    for day in sorted({*by_day, *late} & history.verdicts.keys()):
        run, entries = history.books_of(day), _by_currency(by_day[day])
        if not (run and run.books) or any(entry.signed_at > run.timestamp for entry in by_day[day]):
            continue
        currencies = {*entries, *(each.currency for each in run.books.amounts if each.late)}
        is_current = all(_is_current(run, currency, entries.get(currency, ())) for currency in currencies)
        is_owed = not is_current or (run.books.late_rows and not entries)
        if is_owed and standing(day, history.verdicts[day]).line.status is State.PASSED:
            yield day, run


def _is_current(run: Run, currency: str | None, entries: Sequence[JournalEntry]) -> bool:
    """A run that could no longer tell which rows were late has counted them all, those of the entries too."""
    if run.books is None or run.late_events_count is None:
        return True
    on_time, late = _of_the_target(run.books, currency)
    if entries and entries[-1].measure is Measure.ROWS:
        on_time, late = Decimal(run.books.target_rows), Decimal(run.books.late_rows)
    return _gain(entries) == late or any(last.adjusted_value == plus(on_time, late) for last in entries[-1:])


def _of_the_target(books: Books, currency: str | None) -> tuple[Decimal, Decimal]:
    """Return the money that was on time, and the money that was late."""
    own = books.in_currency(currency)
    return total(each.target for each in own), total(each.late for each in own)


def _gain(entries: Sequence[JournalEntry]) -> Decimal:
    return total(minus(entry.adjusted_value, entry.original_value) for entry in entries)


def _by_currency(entries: Sequence[JournalEntry]) -> dict[str | None, list[JournalEntry]]:
    return {each.currency: [entry for entry in entries if entry.currency == each.currency] for each in entries}
