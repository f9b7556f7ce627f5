"""What a day's journal entries add to the totals of its run, and whether an entry is still owed.

An entry ends at the target's whole total, so it also takes in any change of the rows that were on time. If the day is
run again, its journal is *current* when it counts the new run's late rows, and has their money or ends at the run's
total. Otherwise the day counts at the journal's last value until a correcting entry has brought it to the new one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from tieout.evidence.records.books import Books
from tieout.evidence.records.follow_up import Measure, Sweep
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
    for currency, own in _by_currency(entries).items():
        since = [entry for entry in own if run is None or entry.signed_at > run.timestamp]
        # A run that could no longer tell which rows were late has counted them all, those of earlier entries too.
        counted = since if run and run.late_events_count is None else own
        rows[currency] = sum(entry.late_event_count for entry in counted)
        if own[-1].measure is not Measure.AMOUNT:
            continue
        if books is None:
            amounts[currency] = _gain(own)
        else:
            on_time, late = _of_the_target(books, currency)
            is_current = run and not since and _is_current(run, currency, own)
            amounts[currency] = late if is_current else minus(own[-1].adjusted_value, on_time)
    return JournalTotals(rows, amounts)


def days_that_owe_an_entry(history: History) -> Iterator[tuple[str, Run]]:
    """Yield each passed day whose run has found other late rows than its journal has, with that run."""
    standard, by_day = history.versions.standard, defaultdict(list)
    if not (standard and "arrived_at" in standard.section("target")):
        return
    for entry in journal(history):
        by_day[entry.period].append(entry)
    late = {past.day for past in history.runs if past.day and past.run.books and past.run.books.late_rows}
    # A correction writes no entry if the run's late rows have left the day again.
    corrected = {day: sweep.body.until for sweep in history.entries.of(Sweep) for day in sweep.body.corrected or ()}
    for day in sorted({*by_day, *late} & history.verdicts.keys()):
        if not ((run := history.books_of(day)) and run.books) or (day in corrected and run.timestamp <= corrected[day]):
            continue
        currencies = [each.currency for each in run.books.amounts] or [None]
        entries = {currency: list[JournalEntry]() for currency in currencies} | _by_currency(by_day[day])
        earlier = {name: own for name, own in entries.items() if all(e.signed_at <= run.timestamp for e in own)}
        is_current = all(_is_current(run, currency, own) for currency, own in earlier.items())
        if earlier != entries and run.late_events_count is not None:
            # An entry that was signed after the run may be of an earlier window, and lack rows that the run has seen.
            is_current = is_current and run.books.late_rows <= _rows_in(by_day[day])
        if not is_current and standing(day, history.verdicts[day]).line.status is State.PASSED:
            yield day, run


def _is_current(run: Run, currency: str | None, entries: Sequence[JournalEntry]) -> bool:
    assert run.books
    on_time, late = _of_the_target(run.books, currency)
    if entries and entries[-1].measure is Measure.ROWS:
        if late:  # the control has gained an `amount` since
            return False
        on_time, late = Decimal(run.books.target_rows), Decimal(run.books.late_rows)
    ends_there = any(last.adjusted_value == plus(on_time, late) for last in entries[-1:])
    if run.late_events_count is None:  # it could not tell which rows were late
        return ends_there or not entries
    counts_them = _late_rows(run.books, currency) in (None, _rows_in(entries))
    return counts_them and (ends_there or _gain(entries) == late)


def _late_rows(books: Books, currency: str | None) -> int | None:
    """Return None where an earlier release kept only one count for several currencies."""
    if all(each.currency == currency for each in books.amounts):
        return books.late_rows
    if books.late_rows == sum(each.late_rows or 0 for each in books.amounts):
        return sum(each.late_rows or 0 for each in books.in_currency(currency))
    return None


def _of_the_target(books: Books, currency: str | None) -> tuple[Decimal, Decimal]:
    """Return the money that was on time, and the money that was late."""
    own = books.in_currency(currency)
    return total(each.target for each in own), total(each.late for each in own)


def _rows_in(entries: Sequence[JournalEntry]) -> int:
    return sum(entry.late_event_count for entry in entries)


def _gain(entries: Sequence[JournalEntry]) -> Decimal:
    return total(minus(entry.adjusted_value, entry.original_value) for entry in entries)


def _by_currency(entries: Sequence[JournalEntry]) -> dict[str | None, list[JournalEntry]]:
    return {each.currency: [entry for entry in entries if entry.currency == each.currency] for each in entries}
