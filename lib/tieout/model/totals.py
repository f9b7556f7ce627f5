"""What a database counts and sums. Totals of disjoint scopes merge into the totals of their union."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from tieout.model.numbers import ZERO, minus, times, total

Segment = tuple[str | None, ...]
GroupName = tuple[str | None, Segment]  # a currency and a segment
MAX_GROUPS = 10_000
_BATCH_BYTES, _MOST_BATCH_ROWS = 2**24, 65_536
_K = TypeVar("_K", bound=Hashable)


@dataclass(frozen=True)
class Group:
    """The rows of one currency and segment on one side."""

    currency: str | None = None
    segment: Segment = ()
    rows: int = 0
    amount: Decimal = ZERO
    unsummable: int = 0  # amounts that are NaN, infinite or not numbers: `amount` leaves them out
    late_rows: int = 0  # among `rows`
    late_amount: Decimal = ZERO  # within `amount`

    @property
    def rows_at_cutoff(self) -> int:
        return self.rows - self.late_rows

    @property
    def amount_at_cutoff(self) -> Decimal:
        return minus(self.amount, self.late_amount)


def combined(groups: Iterable[Group]) -> Group:
    parts = list(groups)
    return Group(
        parts[0].currency if parts else None,
        parts[0].segment if parts else (),
        sum(part.rows for part in parts),
        total(part.amount for part in parts),
        sum(part.unsummable for part in parts),
        sum(part.late_rows for part in parts),
        total(part.late_amount for part in parts),
    )


@dataclass(frozen=True)
class Totals:
    groups: tuple[Group, ...] = ()
    null_keys: int = 0
    key_span: tuple[int, int] | None = None  # lowest and highest, for a whole-number key

    @property
    def all(self) -> Group:
        return combined(self.groups)

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.groups)

    def negated(self) -> "Totals":
        """Return what takes these rows and their money away again, when it is merged."""
        return Totals(tuple(Group(g.currency, g.segment, -g.rows, g.amount.copy_negate()) for g in self.groups))

    def by(self, name: Callable[[Group], _K]) -> dict[_K, Group]:
        found: dict[_K, list[Group]] = {}
        for group in self.groups:
            found.setdefault(name(group), []).append(group)
        return {key: combined(groups) for key, groups in found.items()}

    def by_currency(self) -> dict[str | None, Group]:
        return self.by(lambda group: group.currency)

    def by_segment(self) -> dict[GroupName, Group]:
        return self.by(lambda group: (group.currency, group.segment))


@dataclass(frozen=True)
class Width:
    """Roughly how many bytes a row has in an engine."""

    mean: int = 128
    widest: int = 128
    long: int = 0  # of the mean, in columns that may be long

    @property
    def batch_rows(self) -> int:
        """How many rows may be held at once."""
        return max(1, min(_MOST_BATCH_ROWS, _BATCH_BYTES // self.widest))


def merged(parts: Iterable[Totals]) -> Totals:
    every = list(parts)
    spans = [part.key_span for part in every if part.key_span]
    groups = Totals(tuple(group for part in every for group in part.groups)).by_segment()
    return Totals(
        tuple(groups.values()),
        sum(part.null_keys for part in every),
        (min(low for low, _ in spans), max(high for _, high in spans)) if spans else None,
    )


def month_allowance(sources: Iterable[Decimal], percent: Decimal, cap: Decimal | None) -> Decimal:
    """Return how far a month may drift: its `cap`, or else as far as its largest day may."""
    largest = max(amount.copy_abs() for amount in sources)
    return times(largest, times(percent, Decimal("0.01"))) if cap is None else cap


def currencies(sides: Iterable[Totals]) -> list[str | None]:
    return sorted({group.currency for side in sides for group in side.groups}, key=str) or [None]


def segment_label(segment: Segment) -> str:
    return " / ".join("(null)" if part is None else part for part in segment)
