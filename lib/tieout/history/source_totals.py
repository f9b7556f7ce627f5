"""Whether the source's totals, as runs of different periods have read them, can all be true at once."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from fractions import Fraction

from tieout.evidence.records.books import Books
from tieout.model.period import ONE_DAY, Period

_Figures = dict[tuple[str, str | None], Fraction]  # the rows, and the money in each currency


def source_totals(books: Books) -> tuple[int, dict[str | None, Decimal]]:
    return books.source_rows, {each.currency: each.source for each in books.amounts if each.source}


class RunningTotals:
    """Two halves of a month give its whole; a range and all but one of its days give that day.

    So each midnight has a running total, counted from some other midnight that a chain of periods links it to.
    """

    def __init__(self) -> None:
        self._at: dict[date, tuple[date, _Figures]] = {}

    def add(self, period: Period, books: Books) -> bool:
        """Take a period's totals, unless they contradict the earlier ones. Return whether they were taken."""
        rows, amounts = source_totals(books)
        own = {("rows", None): Fraction(rows), **{("money", name): Fraction(a) for name, a in amounts.items()}}
        (origin, first), (other, end) = (self._at.setdefault(d, (d, {})) for d in (period.first, period.last + ONE_DAY))
        gap = _added(first, own, {name: -figure for name, figure in end.items()})
        if origin == other:
            return not any(gap.values())
        self._at |= {day: (origin, _added(so_far, gap)) for day, (root, so_far) in self._at.items() if root == other}
        return True


def adds_up(parts: Mapping[Period, Books], whole: Period, books: Books) -> bool:
    """Tell whether a period's totals fit those of its parts."""
    known = RunningTotals()
    return all(known.add(*each) for each in (*parts.items(), (whole, books)))


def _added(*parts: _Figures) -> _Figures:
    return {name: sum((part.get(name, Fraction()) for part in parts), Fraction()) for name in set().union(*parts)}
