"""Ties the days as they were signed off, plus the journal, to the quarter as it stood later."""

from collections.abc import Sequence
from decimal import Decimal

from tieout.evidence.records.follow_up import Adjustment, Measure
from tieout.evidence.records.run import Books, Run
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


def tie_out(quarterly: Run | None, daily: Sequence[Run | None], journal: Sequence[Adjustment]) -> TieOut:
    """`daily` has the latest complete run of each due day, or None."""
    days = [run.books for run in daily if run and run.books]
    whole = quarterly.books if quarterly else None
    return TieOut(
        quarterly_run=quarterly.run_id if quarterly else None,
        days_without_totals=len(daily) - len(days),
        lines=(*_rows(whole, days, journal), *_amounts(whole, days, journal)) if whole else (),
    )


def _rows(whole: Books, days: list[Books], journal: Sequence[Adjustment]) -> list[TieOutLine]:
    late = sum(entry.late_event_count for entry in journal)
    source = sum(day.source_rows for day in days), 0, whole.source_rows
    target = sum(day.target_rows for day in days), late, whole.target_rows + whole.late_rows
    return [
        _line("source", Measure.ROWS, None, *map(Decimal, source)),
        _line("target", Measure.ROWS, None, *map(Decimal, target)),
    ]


def _amounts(whole: Books, days: list[Books], journal: Sequence[Adjustment]) -> list[TieOutLine]:
    lines = []
    for currency in sorted({amounts.currency for books in (*days, whole) for amounts in books.amounts}, key=str):
        daily = [amounts for books in days for amounts in books.in_currency(currency)]
        later = whole.in_currency(currency)
        own = (entry for entry in journal if entry.currency == currency and entry.measure is Measure.AMOUNT)
        added = total(minus(entry.adjusted_value, entry.original_value) for entry in own)
        source = total(each.source for each in daily), ZERO, total(each.source for each in later)
        target = total(each.target for each in daily), added, total(plus(each.target, each.late) for each in later)
        lines += [
            _line("source", Measure.AMOUNT, currency, *source),
            _line("target", Measure.AMOUNT, currency, *target),
        ]
    return lines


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
