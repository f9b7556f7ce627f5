"""Ties the days as they were signed off, plus the journal, to the quarter as it stood later."""

from collections.abc import Sequence
from decimal import Decimal

from tieout.evidence.records.books import Amounts, Books
from tieout.evidence.records.follow_up import Measure
from tieout.evidence.records.run import Run
from tieout.history.journal_totals import JournalTotals
from tieout.model.numbers import ZERO, minus, money, plus, total
from tieout.model.plan import Role
from tieout.model.record import Exact, Record


class TieOutLine(Record):
    side: Role
    measure: Measure
    currency: str | None
    daily: Exact
    adjustments: Exact
    quarterly: Exact
    remainder: Exact  # not zero if data changed after it was signed off


class TieOut(Record):
    quarterly_run: str | None
    days_without_totals: int
    lines: tuple[TieOutLine, ...]


def tie_out(quarterly: Run | None, daily: Sequence[Run | None], added: Sequence[JournalTotals]) -> TieOut:
    """`daily` has the run that stands for each due day, or None."""
    days = list(filter(None, map(_as_arrived, daily)))
    whole = _as_arrived(quarterly)
    if whole and quarterly and quarterly.before_start:
        whole = _less(whole, quarterly.before_start)
    return TieOut(
        quarterly_run=quarterly.run_id if quarterly else None,
        days_without_totals=len(daily) - len(days),
        lines=(*_rows(whole, days, added), *_amounts(whole, days, added)) if whole else (),
    )


def _as_arrived(run: Run | None) -> Books | None:
    """Return the run's totals, counting rows that were in flight as if they were in the target. Where arrivals are
    timed, the journal brings that."""
    books = run.books if run else None
    if not (run and books) or run.late_events_count is not None:
        return books
    amounts = [each.model_copy(update={"target": minus(each.target, each.in_flight or ZERO)}) for each in books.amounts]
    return books.model_copy(update={"target_rows": books.target_rows - (books.in_flight_rows or 0), "amounts": amounts})


def _less(whole: Books, part: Books) -> Books:
    def own(amounts: Amounts, name: str) -> Decimal:
        return getattr(amounts, name) or ZERO

    def less(amounts: Amounts) -> Amounts:
        others = part.in_currency(amounts.currency)
        names = ("source", "target", "late", "source_late")
        return amounts.model_copy(
            update={name: minus(own(amounts, name), total(own(each, name) for each in others)) for name in names}
        )

    counts = ("source_rows", "target_rows", "late_rows", "source_late_rows")
    rows = {name: (getattr(whole, name) or 0) - (getattr(part, name) or 0) for name in counts}
    return whole.model_copy(update=rows | {"amounts": tuple(map(less, whole.amounts))})


def _rows(whole: Books, days: list[Books], added: Sequence[JournalTotals]) -> list[TieOutLine]:
    late = sum(sum(each.rows.values()) for each in added)
    source = sum(map(_all_source_rows, days)), 0, _all_source_rows(whole)
    target = sum(day.target_rows for day in days), late, whole.target_rows + whole.late_rows
    return [
        _line("source", Measure.ROWS, None, *map(Decimal, source)),
        _line("target", Measure.ROWS, None, *map(Decimal, target)),
    ]


def _amounts(whole: Books, days: list[Books], added: Sequence[JournalTotals]) -> list[TieOutLine]:
    lines = []
    for currency in sorted({amounts.currency for books in (*days, whole) for amounts in books.amounts}, key=str):
        daily = [amounts for books in days for amounts in books.in_currency(currency)]
        later = whole.in_currency(currency)
        late = total(each.amounts.get(currency, ZERO) for each in added)
        source = total(map(_all_of_the_source, daily)), ZERO, total(map(_all_of_the_source, later))
        target = total(each.target for each in daily), late, total(plus(each.target, each.late) for each in later)
        lines += [
            _line("source", Measure.AMOUNT, currency, *source),
            _line("target", Measure.AMOUNT, currency, *target),
        ]
    return lines


def _all_source_rows(books: Books) -> int:
    """The journal is of the target. The source's late rows count as soon as a run of their day has compared them."""
    return books.source_rows + (books.source_late_rows or 0)


def _all_of_the_source(amounts: Amounts) -> Decimal:
    return plus(amounts.source, amounts.source_late or ZERO)


def _line(
    side: Role, measure: Measure, currency: str | None, daily: Decimal, adjustments: Decimal, quarterly: Decimal
) -> TieOutLine:
    def shown(value: Decimal) -> Decimal:
        return Decimal(money(value)) if measure is Measure.AMOUNT else value

    return TieOutLine(
        side=side,
        measure=measure,
        currency=currency,
        daily=shown(daily),
        adjustments=shown(adjustments),
        quarterly=shown(quarterly),
        remainder=shown(minus(quarterly, plus(daily, adjustments))),
    )
