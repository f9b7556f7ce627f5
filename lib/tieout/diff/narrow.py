"""Decides which rows must be read, by comparing the databases' fingerprints of small buckets.

Fingerprints only narrow the read: the row join is the judge. In any doubt, every row is read.
"""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from tieout.connectors.failure import is_about_size
from tieout.diff import buckets, measures
from tieout.diff.buckets import Fetch, KeyQuantiles
from tieout.diff.costs import ASSUMED_LINK, Bucketing, Costs
from tieout.diff.counted import LazyTotals
from tieout.diff.pair import Pair
from tieout.errors import RunError
from tieout.model.cached import cached_property
from tieout.model.environment import Sizes
from tieout.model.plan import ROLES, Kind, Role
from tieout.model.scope import Condition, KeyRange, NullKey, RangeSlice, Sampled, Scope, Slice, Stripe
from tieout.model.totals import Group, Totals, Width, merged
from tieout.model.verdict import Strategy
from tieout.sql import statements
from tieout.sql.fingerprint import HashOptions, is_free_text
from tieout.sql.reading import Reading

log = logging.getLogger(__name__)

_PROBED_BUCKETS = 64
_BUCKET_BYTES = 2**20  # a database builds a bucket in its memory
_LIKELY_SHARE = 0.4  # of the buckets that differ, where no probe has said
_SEEK_FROM_SHARE = 0.25  # of the table: below it, the period's index serves better than the key's
_DENSE = 2  # keys in the span for each row, up to which walking the whole span costs little more than the rows
_LONG_TEXT = 256  # bytes, from which a digest for each text costs less than joining them
_SCANS = 4  # per chunk, where a side cannot seek a key range
_PROBED_KEYS = 2000


@dataclass(frozen=True)
class RowsToRead:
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


@dataclass(frozen=True)
class _Cut:
    """A chunk, and the size of its buckets."""

    scope: Scope
    span: KeyRange
    rows: int
    bucket_rows: float


_Held = tuple[list[Group], list[Group]]


class Fingerprinter:
    """Has both databases hash their buckets, and compares the answers."""

    def __init__(
        self, pair: Pair, readings: tuple[Reading, Reading], strategy: Strategy, sizes: Sizes, row_cost: float
    ) -> None:
        self._row_cost = row_cost
        self._pair, self._readings, self._strategy, self._sizes = pair, readings, strategy, sizes
        plan = pair.plan
        self._striped = len(plan.key) == 1 and plan.key[0].whole
        source, target = (side.connection.hashing for side in pair.sides)
        self._native = source is not None and source.has_native and type(source) is type(target)
        self._long_texts = False
        # Equal buckets hold the same keys, so one side's guarantee covers both.
        self._count_keys = not any(side.relation.is_unique(plan) for side in pair.sides)

    @cached_property
    def obstacle(self) -> str | None:
        """Why fingerprints cannot be used, if they cannot."""
        for side in self._pair.sides:
            if side.connection.hashing is None:
                return f"this kind of {side.role} cannot compute fingerprints"
        if not self._native and any(column.kind is Kind.FLOAT for column in self._pair.plan.columns):
            return "the two engines print floats differently"
        for side in self._pair.sides:
            if not measures.knows_the_answers(side, native=self._native, striped=self._striped):
                return f"the {side.role} did not give the known fingerprint of known values"
        return None

    def ruled_out(self) -> RowsToRead | None:
        """The decision to read every row, where it needs no look at the data."""
        if self._strategy is Strategy.ROWS:
            return RowsToRead(None)
        return RowsToRead(None, self.obstacle) if self.obstacle else None

    def narrow(
        self, counted: LazyTotals, take_survey: Callable[[], KeyQuantiles], width: Width, watcher: Watcher
    ) -> RowsToRead:
        """Where the buckets bring the totals along, it leaves them in `counted`."""
        chunk, rows = counted.chunk, counted.about
        self._long_texts = width.long > _LONG_TEXT * sum(map(is_free_text, self._pair.plan.columns))
        seeks = self._seeks(chunk.survey.rows if chunk.survey else rows)
        weighed = self._strategy is Strategy.AUTO and rows >= self._sizes.probe_from_rows * min(1, 128 / width.mean)
        if (worth := self._worth_up_to(seeks, width) if weighed else 1) <= 0:
            return RowsToRead(None, "with this key, reading costs less than hashing")
        key_span = merged(self._outline(counted)).key_span
        dense = key_span if self._striped and key_span and key_span[1] - key_span[0] < _DENSE * counted.about else None
        survey = chunk.survey or (buckets.evenly(self._pair.plan.key[0].name, dense, rows) if dense else take_survey())
        span = chunk.span or KeyRange(survey.column)
        seeks = self._seeks(survey.rows, dense=bool(dense))
        cut = _Cut(chunk.scope, span, counted.about, min(self._sizes.bucket_rows, max(1, _BUCKET_BYTES / width.mean)))
        stripes, pieces = self._pieces(cut, survey, key_span, seeking=all(seeks))
        try:
            share = self._probe(cut, stripes) if weighed and pieces else _LIKELY_SHARE
            if weighed and pieces and share > worth:
                return RowsToRead(None, f"a probe suggests that {share:.0%} of the buckets differ")
            asked = [
                replace(self._asked(role), sums=not counted.known, seek=seek)
                for role, seek in zip(ROLES, seeks, strict=True)
            ]
            fetches, held = self._compare(chunk.scope, pieces, asked, watcher, share)
        except RunError as error:
            if not is_about_size(str(error)):
                raise
            return RowsToRead(None, f"a bucket was too large to hash ({error})")
        if not counted.known and all(group.amount.is_finite() for side in held for group in side):
            source, target = (merged(Totals((group,)) for group in side if group.rows) for side in held)
            counted.known = source, target
        return RowsToRead(buckets.gathered(fetches, self._sizes.rows_per_reader) + _left_out(counted.totals, held))

    def _worth_up_to(self, seeks: list[bool], width: Width) -> float:
        key = self._pair.plan.key[0]
        ways = []
        for side, seek in zip(self._pair.sides, seeks, strict=True):
            assert side.connection.hashing
            in_order = side.relation.is_in_order(key) and (seek or not side.connection.hashing.sorts_once)
            ways.append((Bucketing.IN_ORDER if in_order else Bucketing.SORTED) if self._striped else Bucketing.HASHED)
        return Costs(tuple(ways), width, self._row_cost).worth_up_to(self._link_speed)

    @cached_property
    def _link_speed(self) -> float:
        return min(side.snapshot.link_speed() or ASSUMED_LINK for side in self._pair.sides)

    def _outline(self, counted: LazyTotals) -> tuple[Totals, Totals]:
        """The span of each side's keys. It comes with the totals, unless the buckets can bring those."""
        plan, sides = self._pair.plan, zip(self._pair.sides, self._readings, strict=True)
        brought = self._striped and not plan.currency and not counted.known
        if (
            brought
            and counted.about >= self._sizes.probe_from_rows
            and all(
                statements.sums_as_stored(own) and (own.indexed or side.relation.is_in_order(plan.key[0]))
                for side, own in sides
            )
        ):
            spans = self._pair.on_both(self._readings, partial(measures.key_span, scope=counted.chunk.scope))
            if not merged(spans).null_keys:
                return spans
        return counted.totals

    def _pieces(
        self, cut: _Cut, survey: KeyQuantiles, key_span: tuple[int, int] | None, *, seeking: bool
    ) -> tuple[list[Stripe], Sequence[Slice]]:
        """The slices, each of which is one statement; and for a whole-number key, the stripes that they are made of."""
        if not self._striped:
            ranges = buckets.split(cut.span, survey.inside(cut.span), _SCANS)
            return [], buckets.hashed(ranges, cut.rows, cut.bucket_rows, native=self._native)
        if key_span is None:
            return [], []
        stripes = buckets.stripes(key_span, survey.inside(cut.span), cut.rows, cut.bucket_rows)
        return stripes, [RangeSlice(tuple(run)) for run in buckets.dealt(stripes, len(stripes) if seeking else _SCANS)]

    def _seeks(self, rows: int, *, dense: bool = False) -> list[bool]:
        """Whether each side finds its buckets through the key's index, and not by sorting its rows."""
        relations, key = (side.relation for side in self._pair.sides), self._pair.plan.key[0]
        return [
            relation.can_seek(own)
            and (rows >= _SEEK_FROM_SHARE * (relation.table_rows() or 0) or (dense and relation.is_in_order(key)))
            for relation, own in zip(relations, self._readings, strict=True)
        ]

    def _asked(self, role: Role) -> HashOptions:
        return HashOptions(
            role == "target", role == "target" and self._count_keys, self._long_texts, native=self._native
        )

    def _probe(self, cut: _Cut, stripes: list[Stripe]) -> float:
        """The share of buckets that is likely to differ."""
        picked: Condition
        if stripes:
            picked = buckets.probe(stripes, _PROBED_BUCKETS)
            piece, rows_each = picked.slice, cut.bucket_rows
        else:
            picked = Sampled(max(2, cut.rows // _PROBED_KEYS), "probe", native=self._native)
            piece, rows_each = buckets.hashed([cut.span], _PROBED_KEYS, 1, native=self._native)[0], 2
        (source, _), (target, _) = self._pair.on_both(
            self._readings,
            lambda side, own: measures.fingerprints(side, own, (*cut.scope, picked), piece, self._asked(side.role)),
        )
        share = len(buckets.differing(source, target)) / max(1, len(source.keys() | target.keys()))
        return float(1 - (1 - share) ** (cut.bucket_rows / rows_each))

    def _compare(
        self, scope: Scope, pieces: Sequence[Slice], asked: list[HashOptions], watcher: Watcher, share: float
    ) -> tuple[list[Fetch], _Held]:
        """The rows to fetch, and what each side's slices hold. A slice is dropped once it is compared."""
        pools = [ThreadPoolExecutor(side.connection.readers) for side in self._pair.sides]
        fetches: list[Fetch] = []
        held: _Held = ([], [])
        try:
            pending = [
                [
                    pool.submit(measures.fingerprints, side, reading, scope, piece, own)
                    for pool, side, reading, own in zip(pools, self._pair.sides, self._readings, asked, strict=True)
                ]
                for piece in pieces
            ]
            for piece in pieces:
                (source, ours), (target, theirs) = (answer.result() for answer in pending.pop(0))
                held[0].append(ours)
                held[1].append(theirs)
                watcher.advance(ours.rows)
                if fetch := buckets.to_fetch(piece, source, target, self._sizes.whole_slice_above):
                    fetches.append(fetch)
                    watcher.differs(share)
        finally:
            for pool in pools:
                pool.shutdown(wait=False, cancel_futures=True)
        return fetches, held


def _left_out(totals: tuple[Totals, Totals], held: _Held) -> list[Fetch]:
    """The rows with no key, which are in no bucket. Raises if any other row is in none."""
    for role, slices, total in zip(ROLES, held, totals, strict=True):
        if (counted := sum(each.rows for each in slices) + total.null_keys) != total.rows:
            raise RunError(f"the {role}'s buckets hold {counted:,} rows, but it counts {total.rows:,}")
    return [Fetch(NullKey(), *(total.null_keys for total in totals))] if any(t.null_keys for t in totals) else []
