"""Decides which rows must be read, by comparing the databases' fingerprints of small buckets.

Fingerprints only narrow the read: the row join is the judge. In any doubt, every row is read.
"""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from tieout.connectors.side import Side
from tieout.diff import buckets as narrowing
from tieout.diff import measures
from tieout.diff.buckets import Bucket, Buckets, Fetch, Survey
from tieout.diff.pair import Pair
from tieout.errors import RunError
from tieout.model.plan import Kind
from tieout.model.scope import Condition, KeyRange, NullKey, Sampled, Scope, Slice, Stripe, Striped
from tieout.model.totals import Totals, merged
from tieout.run.request import Strategy
from tieout.sql import fingerprint
from tieout.sql.reading import Reading

log = logging.getLogger(__name__)

_PROBED_BUCKETS = 64
_PROBE_FROM_ROWS = 50_000  # below this, fingerprinting everything costs no more than a probe
_WIDESPREAD = 0.4  # of the buckets: beyond it, hashing and then reading costs more than reading
_SEEK_FROM_SHARE = 0.25  # of the table: below it, the period's index serves better than the key's
_SCANS = 4  # per chunk, where a side cannot seek a key range
_PROBED_KEYS = 2000


@dataclass(frozen=True)
class Narrowed:
    fetches: list[Fetch] | None  # None: read every row
    reason: str | None = None

    @property
    def rows(self) -> int:
        return sum(fetch.source_rows + fetch.target_rows for fetch in self.fetches or ())


@dataclass(frozen=True)
class Watcher:
    """Is told things while the databases go on hashing."""

    advance: Callable[[int], None]  # so many more rows are done
    differs: Callable[[float], object]  # rows will be read: about this share of them


class Fingerprinter:
    def __init__(self, pair: Pair, readings: tuple[Reading, Reading], strategy: Strategy) -> None:
        self._pair, self._readings, self._strategy = pair, readings, strategy
        plan = pair.plan
        self._striped = len(plan.key) == 1 and plan.key[0].whole
        self._binary = all(side.dialect.name == "postgres" for side in pair.sides)
        # Equal buckets hold the same keys, so one side's guarantee or count covers both. The copy does the counting.
        self._count_keys = not any(side.is_unique(plan) for side in pair.sides)

    @cached_property
    def obstacle(self) -> str | None:
        """Why fingerprints cannot be used, if they cannot."""
        for side in self._pair.sides:
            if not side.fingerprints:
                return f"the {side.role} is not a database"
        if not self._binary and any(column.kind is Kind.FLOAT for column in self._pair.plan.columns):
            return "the two engines print floats differently"
        for side in self._pair.sides:
            if not measures.knows_the_answers(side, binary=self._binary, striped=self._striped):
                return f"the {side.role} did not give the known fingerprint of known values"
        return None

    def ruled_out(self) -> Narrowed | None:
        """The decision to read every row, where it needs no look at the data."""
        if self._strategy == "rows":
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
            ranges = narrowing.split(span, survey.inside(span), _SCANS)
            pieces = narrowing.hashed(ranges, rows, native=self._binary)
        elif key_span := merged(totals).key_span:
            stripes = narrowing.stripes(key_span, survey.inside(span), rows)
            pieces = [Striped(tuple(run)) for run in narrowing.dealt(stripes, len(stripes) if all(seeks) else _SCANS)]
        share = _WIDESPREAD
        if self._strategy == "auto" and rows >= _PROBE_FROM_ROWS and pieces:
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
        return reading.indexed and survey.rows >= _SEEK_FROM_SHARE * (side.table_rows() or 0)

    def _buckets(self, side: Side, reading: Reading, scope: Scope, piece: Slice, seek: bool) -> Buckets:
        count_keys = self._count_keys and side.role == "target"
        sql = fingerprint.buckets(reading, scope, piece, binary=self._binary, count_keys=count_keys, seek=seek)
        return {int(name): Bucket(int(rows), digest, int(suspects)) for name, rows, digest, suspects in side.query(sql)}

    def _probe(self, scope: Scope, stripes: list[Stripe], span: KeyRange, rows: int) -> float:
        """The share of buckets that is likely to differ."""
        picked: Condition
        if stripes:
            picked = narrowing.probe(stripes, _PROBED_BUCKETS)
            piece, rows_each = picked.slice, narrowing.BUCKET_ROWS
        else:
            picked = Sampled(max(2, rows // _PROBED_KEYS), "probe", native=self._binary)
            piece, rows_each = narrowing.hashed([span], _PROBED_KEYS * narrowing.BUCKET_ROWS, native=self._binary)[0], 2
        source, target = self._pair.on_both(
            self._readings, lambda side, reading: self._buckets(side, reading, (*scope, picked), piece, seek=False)
        )
        share = len(narrowing.differing(source, target)) / max(1, len(source.keys() | target.keys()))
        return float(1 - (1 - share) ** (narrowing.BUCKET_ROWS / rows_each))

    def _compare(
        self, scope: Scope, pieces: Sequence[Slice], seeks: list[bool], watcher: Watcher, share: float
    ) -> tuple[list[Fetch], list[int]]:
        """The rows to fetch, and how many rows each side's buckets hold. A slice is dropped once it is compared."""
        pools = [ThreadPoolExecutor(side.readers) for side in self._pair.sides]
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
                if fetch := narrowing.to_fetch(piece, source, target):
                    fetches.append(fetch)
                    watcher.differs(share)
        finally:
            for pool in pools:
                pool.shutdown(wait=False, cancel_futures=True)
        return fetches, hashed
