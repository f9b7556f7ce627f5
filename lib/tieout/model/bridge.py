"""The bridge from the source's total to the target's."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from tieout.model.discrepancy import NO_FAILURES, PHRASES, Cause, Class
from tieout.model.numbers import total
from tieout.model.record import Money, Record

_MAX_LINES = 200
_MAX_DAYS = 400
SEVERAL_COLUMNS = "several columns"


class Line(Record):
    """The discrepancies of one class, cause, column, segment and currency, added up."""

    class_: Class
    cause: Cause
    columns: str
    segment: str | None
    currency: str | None
    rows: int
    net: Money
    gross: Money
    waiver: str | None = None  # that covers them

    @property
    def phrase(self) -> str:
        return PHRASES.get(self.cause, PHRASES[self.class_]).format(self.columns)


class StoredBridge(Record):
    """A bridge as a manifest holds it."""

    lines: tuple[Line, ...]
    by_column: dict[str, int]
    by_day: dict[str, int]


@dataclass(frozen=True)
class Bridge:
    """All of a run's discrepancies, added up."""

    lines: tuple[Line, ...] = ()  # largest first
    by_column: dict[str, int] = field(default_factory=dict)
    by_day: dict[str, int] = field(default_factory=dict)
    longest_latency: int | None = None  # seconds
    aside_rows_net: int = 0  # what late and waived rows add to the target's count less the source's
    failures_by_day: dict[str, int] = field(default_factory=dict)  # by `day_label`
    late_failures: int = 0  # the wrong rows that were late on a side, and whose money is therefore in no sum
    tolerated_late: tuple[Line, ...] = ()  # by how much late rows differ inside a tolerance. `lines` leave that out
    further: dict[str, "Bridge"] = field(default_factory=dict)  # of each amount but the first

    @property
    def rows(self) -> int:
        return sum(line.rows for line in self.lines)

    @property
    def net(self) -> Decimal:
        return total(line.net for line in self.lines)

    @property
    def by_class(self) -> dict[Class, int]:
        counts: Counter[Class] = Counter()
        for line in self.lines:
            counts[line.class_] += line.rows
        return dict(counts.most_common())

    @property
    def failures(self) -> list[Line]:
        return [line for line in self.lines if line.class_ not in NO_FAILURES and not line.waiver]

    @property
    def wrong_rows(self) -> int:
        return sum(line.rows for line in self.failures)

    @property
    def gross_by_currency(self) -> dict[str | None, Decimal]:
        """The money of the failures."""
        currencies = dict.fromkeys(line.currency for line in self.failures)
        return {name: total(line.gross for line in self.failures if line.currency == name) for name in currencies}

    @property
    def late(self) -> list[Line]:
        return [line for line in self.lines if line.class_ is Class.LATE_ARRIVAL]

    @property
    def aside(self) -> list[Line]:
        """What counts and sums are judged without, beside the rows that were in flight."""
        whole = [line for line in self.lines if line.class_ is Class.LATE_ARRIVAL or line.waiver]
        return [*whole, *(line.model_copy(update={"net": line.net.copy_negate()}) for line in self.tolerated_late)]

    @property
    def has_tolerated_late_rows(self) -> bool:
        return any(each.tolerated_late for each in (self, *self.further.values()))

    def with_money(self) -> "Bridge":
        return Bridge(tuple(line for line in self.lines if line.gross))

    def stored(self) -> StoredBridge:
        """The bridge at a bounded size: the smallest lines lose their segment and columns, and keep their money."""
        rest: dict[tuple[Class, Cause, str | None, str | None], list[Line]] = {}
        for line in self.lines[_MAX_LINES:]:
            rest.setdefault((line.class_, line.cause, line.currency, line.waiver), []).append(line)
        folded = [
            Line(
                class_=class_,
                cause=cause,
                columns="",
                segment="(other segments)",
                currency=currency,
                rows=sum(line.rows for line in lines),
                net=total(line.net for line in lines),
                gross=total(line.gross for line in lines),
                waiver=waiver,
            )
            for (class_, cause, currency, waiver), lines in rest.items()
        ]
        by_day = dict(sorted(Counter(self.by_day).most_common(_MAX_DAYS)))
        return StoredBridge(lines=(*self.lines[:_MAX_LINES], *folded), by_column=self.by_column, by_day=by_day)

    def worst_segment(self) -> str | None:
        weights: dict[str, list[Line]] = {}
        for line in self.failures:
            if line.segment is not None:
                weights.setdefault(line.segment, []).append(line)
        by_money = len({line.currency for line in self.failures}) == 1
        return max(weights, key=lambda name: _weight(weights[name])[0 if by_money else 1 :], default=None)


def _weight(lines: list[Line]) -> tuple[Decimal, int]:
    return total(line.gross for line in lines), sum(line.rows for line in lines)
