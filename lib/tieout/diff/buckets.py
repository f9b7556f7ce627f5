"""Cuts a table into chunks, slices and buckets, and picks the buckets whose rows must be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from tieout.model.scope import Condition, HashSlice, InBuckets, KeyRange, RangeSlice, Slice, Stripe

TILE_ROWS = 250_000
MAX_TILES = 8192
_MAX_LISTED_BUCKETS = 20_000
_T = TypeVar("_T")

Bound = int | str


@dataclass(frozen=True)
class KeyQuantiles:
    """A rough picture of a table: where equal parts of its rows start, along one column of the key."""

    column: str
    rows: int
    bounds: tuple[Bound, ...]

    def inside(self, span: KeyRange) -> list[Bound]:
        return [
            bound
            for bound in self.bounds
            if (span.low is None or bound > span.low) and (span.high is None or bound < span.high)  # type: ignore[operator]
        ]

    def rows_in(self, span: KeyRange) -> int:
        return self.rows * (len(self.inside(span)) + 1) // (len(self.bounds) + 1)


@dataclass(frozen=True)
class Bucket:
    rows: int
    digest: str
    suspects: int


Buckets = dict[int, Bucket]


def evenly(column: str, key_span: tuple[int, int], rows: int) -> KeyQuantiles:
    """The picture of whole numbers that lie so close together that it needs no sample."""
    (low, high), parts = key_span, min(MAX_TILES, max(4, rows // TILE_ROWS))
    return KeyQuantiles(column, rows, tuple(sorted({low + (high - low) * part // parts for part in range(1, parts)})))


def dealt(items: Sequence[_T], hands: int) -> list[Sequence[_T]]:
    """Split the items into at most `hands` runs of neighbours, of nearly equal length."""
    hands = max(1, min(hands, len(items)))
    return [items[len(items) * hand // hands : len(items) * (hand + 1) // hands] for hand in range(hands)]


def split(span: KeyRange, bounds: Sequence[Bound], parts: int) -> list[KeyRange]:
    """Ranges that together are exactly `span`. All rows of one key fall in one of them, on both sides."""
    starts = [run[0] for run in dealt([span.low, *bounds], parts)]
    return [KeyRange(span.column, low, high) for low, high in pairwise([*starts, span.high])]


def stripes(key_span: tuple[int, int], bounds: Sequence[Bound], rows: int, bucket_rows: float) -> list[Stripe]:
    """Stripes from the lowest key to the highest, each with buckets sized to its own density."""
    lowest, highest = key_span
    starts = [lowest, *(int(bound) for bound in bounds if lowest < int(bound) <= highest)]
    each = max(rows // len(starts), 1)
    return [
        Stripe(low, end - 1, max(1, min(end - low, (end - low) * int(bucket_rows) // each)))
        for low, end in pairwise([*starts, highest + 1])
    ]


def hashed(ranges: Sequence[KeyRange], rows: int, bucket_rows: float, *, native: bool) -> list[Slice]:
    return [HashSlice(span, max(1, int(rows // len(ranges) // bucket_rows)), native) for span in ranges]


def probe(pieces: Sequence[Stripe], wanted: int) -> InBuckets:
    """About `wanted` buckets, spread evenly over the stripes."""
    each = max(1, wanted // len(pieces))
    lows = set()
    for stripe in pieces:
        buckets = (stripe.high - stripe.low) // stripe.width + 1
        lows |= {stripe.low + (2 * n + 1) * buckets // (2 * each) * stripe.width for n in range(each)}
    return InBuckets(RangeSlice(tuple(pieces)), tuple(sorted(lows)))


def differing(source: Buckets, target: Buckets) -> list[int]:
    def agree(ours: Bucket | None, theirs: Bucket | None) -> bool:
        if ours is None or theirs is None or ours.suspects or theirs.suspects:
            return False
        return bool(ours.digest) and (ours.rows, ours.digest) == (theirs.rows, theirs.digest)

    return sorted(name for name in source.keys() | target.keys() if not agree(source.get(name), target.get(name)))


@dataclass(frozen=True)
class Fetch:
    """Rows to read from both sides, and how many each database says there are."""

    condition: Condition
    source_rows: int
    target_rows: int


def to_fetch(piece: Slice, source: Buckets, target: Buckets, whole_above: float) -> Fetch | None:
    """The rows of the buckets that differ; or of the whole slice, if more than that share of its buckets do."""
    wanted = differing(source, target)
    if not wanted:
        return None
    condition: Condition = InBuckets(piece, tuple(wanted))
    if len(wanted) > min(_MAX_LISTED_BUCKETS, max(len(source), len(target)) * whole_above + 8):
        condition, wanted = piece, list(source.keys() | target.keys())
    return Fetch(condition, *(sum(side[b].rows for b in wanted if b in side) for side in (source, target)))


def gathered(fetches: Sequence[Fetch], most_rows: int) -> list[Fetch]:
    """Make one fetch of neighbouring stripes' buckets while they have few rows, since each fetch may cost a login."""
    found: list[Fetch] = []
    for fetch in fetches:
        both = _joined(found[-1], fetch) if found else None
        if both and max(both.source_rows, both.target_rows) <= most_rows:
            found[-1] = both
        else:
            found.append(fetch)
    return found


def _joined(first: Fetch, second: Fetch) -> Fetch | None:
    """Across a gap between two stripes, a key of the gap would be taken for one of the next bucket."""
    match first.condition, second.condition:
        case InBuckets(RangeSlice(left), earlier), InBuckets(RangeSlice(right), later) if (
            left[-1].high + 1 == right[0].low
        ):
            condition = InBuckets(RangeSlice(left + right), earlier + later)
            return Fetch(condition, first.source_rows + second.source_rows, first.target_rows + second.target_rows)
    return None
