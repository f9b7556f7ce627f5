"""Decides which rows must be read, by comparing the databases' fingerprints of small buckets.

Fingerprints only narrow the read: the row join is the judge. In any doubt, every row is read.
"""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from tieout.connectors.side import Side
from tieout.diff import buckets, measures
from tieout.diff.buckets import Bucket, Buckets, Fetch, Survey
from tieout.diff.pair import Pair
from tieout.errors import RunError
from tieout.model.plan import Kind
from tieout.model.scope import Condition, KeyRange, NullKey, Sampled, Scope, Slice, Stripe, Striped
from tieout.model.surroundings import Sizes
from tieout.model.totals import Totals, merged
from tieout.model.verdict import Strategy
from tieout.sql import fingerprint
from tieout.sql.reading import Reading

log = logging.getLogger(__name__)

_PROBED_BUCKETS = 64
_WIDESPREAD = 0.4  # of the buckets: beyond it, hashing and then reading costs more than reading
_SEEK_FROM_SHARE = 0.25  # of the table: below it, the period's index serves better than the key's
_SCANS = 4  # per chunk, where a side cannot seek a key range
_PROBED_KEYS = 2000


@dataclass(frozen=True)
class Narrowed:
    """Which rows must be read."""

    fetches: list[Fetch] | None  # None: read every row
    reason: str | None = None

    @property
    def rows(self) -> tuple[int, int]:
        """How many rows each side has in the fetches."""
        fetches = self.fetches or ()
        return sum(fetch.source_rows for fetch in fetches), sum(fetch.target_rows for fetch in fetches)


@dataclass(frozen=True)
class Watcher:
    """Callbacks that hear of the progress while the databases go on hashing."""

    advance: Callable[[int], None]  # so many more rows are done
    differs: Callable[[float], object]  # rows will be read: about this share of them


class Fingerprinter:
    """Has both databases hash their buckets, and compares the answers."""

    def __init__(self, pair: Pair, readings: tuple[Reading, Reading], strategy: Strategy, sizes: Sizes) -> None:
        self._pair, self._readings, self._strategy, self._sizes = pair, readings, strategy, sizes
        plan = pair.plan
        self._striped = len(plan.key) == 1 and plan.key[0].whole
        source, target = (side.connection.hashing for side in pair.sides)
        self._native = source is not None and source.native_answer is not None and type(source) is type(target)
        # Equal buckets hold the same keys, so one side's guarantee or count covers both. The copy does the counting.
        self._count_keys = not any(side.relation.is_unique(plan) for side in pair.sides)

    @cached_property
    def obstacle(self) -> str | None:
        """Why fingerprints cannot be used, if they cannot."""
        for side in self._pair.sides:
            if side.connection.hashing is None:
                return f"the {side.role} is not a database"
        if not self._native and any(column.kind is Kind.FLOAT for column in self._pair.plan.columns):
            return "the two engines print floats differently"
        for side in self._pair.sides:
            if not measures.knows_the_answers(side, native=self._native, striped=self._striped):
                return f"the {side.role} did not give the known fingerprint of known values"
        return None

    def ruled_out(self) -> Narrowed | None:
        """The decision to read every row, where it needs no look at the data."""
        if self._strategy is Strategy.ROWS:
            return Narrowed(None)
        return Narrowed(None, self.obstacle) if self.obstacle else None

    def narrow(
        self,
        scope: Scope,
        span: KeyRange,
        survey: Survey,
        totals: tuple[Totals, Totals],
        watcher: Watcher,
    ) -> Narrowed:
        rows = max(side.rows for side in totals)
        seeks = [
            self._seeks(side, reading, survey) for side, reading in zip(self._pair.sides, self._readings, strict=True)
        ]
        stripes: list[Stripe] = []
        pieces: Sequence[Slice] = []
        if not self._striped:
            ranges = buckets.split(span, survey.inside(span), _SCANS)
            pieces = buckets.hashed(ranges, rows, self._sizes.bucket_rows, native=self._native)
        elif key_span := merged(totals).key_span:
            stripes = buckets.stripes(key_span, survey.inside(span), rows, self._sizes.bucket_rows)
            pieces = [Striped(tuple(run)) for run in buckets.dealt(stripes, len(stripes) if all(seeks) else _SCANS)]
        share = _WIDESPREAD
        if self._strategy is Strategy.AUTO and rows >= self._sizes.probe_from_rows and pieces:
            share = self._probe(scope, stripes, span, rows)
            if share > _WIDESPREAD:
                return Narrowed(None, f"a probe suggests that {share:.0%} of the buckets differ")
        try:
            fetches, hashed = self._compare(scope, pieces, seeks, watcher, share)
        except RunError as error:
            if not any(words in str(error) for words in ("out of memory", "exceed", "too long")):
                raise
            return Narrowed(None, f"a bucket was too large to hash ({error})")
        for side, counted, total in zip(self._pair.sides, hashed, totals, strict=True):
            if counted + total.null_keys != total.rows:
                raise RunError(
                    f"the {side.role}'s buckets hold {counted + total.null_keys:,} rows, but it counts {total.rows:,}"
                )
        if any(total.null_keys for total in totals):
            fetches.append(Fetch(NullKey(), *(total.null_keys for total in totals)))
        return Narrowed(fetches)

    def _seeks(self, side: Side, reading: Reading, survey: Survey) -> bool:
        return reading.indexed and survey.rows >= _SEEK_FROM_SHARE * (side.relation.table_rows() or 0)

    def _buckets(self, side: Side, reading: Reading, scope: Scope, piece: Slice, seek: bool) -> Buckets:
        count_keys = self._count_keys and side.role == "target"
        assert side.connection.hashing
        sql = fingerprint.buckets(
            side.connection.hashing, reading, scope, piece, native=self._native, count_keys=count_keys, seek=seek
        )
        return {
            int(name): Bucket(int(rows), digest, int(suspects))
            for name, rows, digest, suspects in side.snapshot.query(sql)
        }

    def _probe(self, scope: Scope, stripes: list[Stripe], span: KeyRange, rows: int) -> float:
        """The share of buckets that is likely to differ."""
        picked: Condition
        if stripes:
            picked = buckets.probe(stripes, _PROBED_BUCKETS)
            piece, rows_each = picked.slice, self._sizes.bucket_rows
        else:
            picked = Sampled(max(2, rows // _PROBED_KEYS), "probe", native=self._native)
            piece, rows_each = buckets.hashed([span], _PROBED_KEYS, 1, native=self._native)[0], 2
        source, target = self._pair.on_both(
            self._readings, lambda side, reading: self._buckets(side, reading, (*scope, picked), piece, seek=False)
        )
        share = len(buckets.differing(source, target)) / max(1, len(source.keys() | target.keys()))
        return float(1 - (1 - share) ** (self._sizes.bucket_rows / rows_each))

    def _compare(
        self, scope: Scope, pieces: Sequence[Slice], seeks: list[bool], watcher: Watcher, share: float
    ) -> tuple[list[Fetch], list[int]]:
        """The rows to fetch, and how many rows each side's buckets hold. A slice is dropped once it is compared."""
        pools = [ThreadPoolExecutor(side.connection.readers) for side in self._pair.sides]
        fetches, hashed = [], [0, 0]
        try:
            pending = [
                [
                    pool.submit(self._buckets, side, reading, scope, piece, seek)
                    for pool, side, reading, seek in zip(pools, self._pair.sides, self._readings, seeks, strict=True)
                ]
                for piece in pieces
            ]
            for piece in pieces:
                source, target = (answer.result() for answer in pending.pop(0))
                counts = [sum(bucket.rows for bucket in side.values()) for side in (source, target)]
                hashed = [so_far + count for so_far, count in zip(hashed, counts, strict=True)]
                watcher.advance(counts[0])
                if fetch := buckets.to_fetch(piece, source, target, self._sizes.whole_slice_above):
                    fetches.append(fetch)
                    watcher.differs(share)
        finally:
            for pool in pools:
                pool.shutdown(wait=False, cancel_futures=True)
        return fetches, hashed
