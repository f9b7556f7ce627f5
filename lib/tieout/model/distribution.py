"""Exact percentiles and means, as fractions."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from tieout.model.totals import Group


@dataclass(frozen=True)
class RankedAmount:
    """An amount that `count` rows have, the last of them at rank `upto` of `total`."""

    value: Decimal
    count: int
    upto: int
    total: int


@dataclass(frozen=True)
class Shape:
    rows: int
    measures: dict[str, Fraction]  # p50, p95 and mean; empty when no row has an amount


def percentile(ranks: list[RankedAmount], percent: int) -> Fraction:
    """Interpolate between the two nearest ranks, as SQL's PERCENTILE_CONT does."""
    total = ranks[0].total
    below, beyond = divmod(Fraction(percent * (total - 1), 100), 1)

    def at(rank: int) -> Fraction:
        return next(Fraction(r.value) for r in ranks if r.upto - r.count < min(rank, total) <= r.upto)

    return at(below + 1) + beyond * (at(below + 2) - at(below + 1))


def shape_of(ranks: list[RankedAmount], group: Group) -> Shape:
    if not ranks:
        return Shape(group.rows_at_cutoff, {})
    mean = Fraction(group.amount_at_cutoff) / ranks[0].total
    return Shape(group.rows_at_cutoff, {"p50": percentile(ranks, 50), "p95": percentile(ranks, 95), "mean": mean})
