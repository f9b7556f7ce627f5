"""The steps that compare two pinned sides for one period: measure, narrow and match."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.diff import buckets, measures, repeats
from tieout.diff.buckets import KeyQuantiles
from tieout.diff.counted import Chunk, LazyTotals
from tieout.diff.elsewhere import OtherPeriods
from tieout.diff.engine import Engine, Match
from tieout.diff.layout import Layout
from tieout.diff.narrow import Fingerprinter, RowsToRead, Watcher
from tieout.diff.pair import Pair, read_points
from tieout.diff.read import Read
from tieout.model.environment import Sizes
from tieout.model.period import Period, wall_clock
from tieout.model.plan import Column, Family, Kind
from tieout.model.scope import UNDATED_ROWS, During, Key, KeyRange, Outside, Scope, key_batches
from tieout.model.totals import Totals, Width, merged
from tieout.model.verdict import Strategy
from tieout.runtime.location import Location
from tieout.sql import statements
from tieout.sql.blocks import Blocks, Packing
from tieout.sql.reading import Reading, fits_64_bits
from tieout.tables.day_salt import DaySalts
from tieout.tables.work_area import FinishedChunk, JoinFindings

log = logging.getLogger(__name__)
_FIXED_BYTES, _SHORT_TEXT = 16, 32  # a value takes about the first, unless its type lets it pass the second
_FEW_ROWS = 100
_WIDEST_PACKED = 2048  # bytes in a row, so that a block has 2 MB at most
_DENSE = 4  # numbers for each key, up to which a range of them fills a block well enough
_CROWDED = 2  # rows for each number, up to which few blocks will be too full
REPEATED = "repeated"  # the folder, inside a chunk's, for the join of the keys that are on several days


class Comparison:
    def __init__(
        self,
        control: Control,
        pair: Pair,
        engine: Engine,
        sizes: Sizes,
        period: Period | None,
        strategy: Strategy,
        *,
        lateness: bool = True,
    ) -> None:
        """Raises ControlError if a side does not accept its statement. Without `lateness`, every row is on time."""
        self.control, self.pair, self.engine, self.sizes, self.period = control, pair, engine, sizes, period
        self.cutoff = period.cutoff(control.close_out) if period else None
        self.readings = pair.readings(self.cutoff if lateness else None)
        self.scope = pair.scope(period)
        pair.try_statements(self.readings, self.scope)
        if control.output.extracts or control.source.summarize or control.target.summarize:
            strategy = Strategy.ROWS  # each slice of fingerprints would group the detail again
        self.fingerprinter = Fingerprinter(pair, self.readings, strategy, sizes, engine.row_cost)
        self._width: Width | None = None

    @cached_property
    def day_salts(self) -> DaySalts:
        return DaySalts(Location(self.control.output.delta), self.control.control_id)

    def of(self, period: Period | None, strategy: Strategy, *, lateness: bool = True) -> "Comparison":
        """Another comparison of the same pinned sides."""
        return Comparison(self.control, self.pair, self.engine, self.sizes, period, strategy, lateness=lateness)

    def over(self, days: During | Outside) -> "Comparison":
        """Compare the same sides on days that are not one period, or on their undated rows. Every row is on time."""
        comparison = self.of(None, Strategy.AUTO, lateness=False)
        comparison.scope = (days,)
        return comparison

    @property
    def sides(self) -> list[tuple[Side, Reading]]:
        return list(zip(self.pair.sides, self.readings, strict=True))

    @property
    def measures_lateness(self) -> bool:
        return any(reading.late for reading in self.readings)

    @property
    def has_digests(self) -> bool:
        """Tell whether its days can be known by a digest of their wrong rows: see `days.py`."""
        return self.control.allows_differences or UNDATED_ROWS in self.scope

    @cached_property
    def layout(self) -> Layout:
        slots = {self.pair.plan.slot(column) for column in self.pair.plan.columns}
        source, target = (frozenset((statements.row_columns(r) | self._event(r)).keys() - slots) for r in self.readings)
        return Layout(self.pair.plan, source, target, wall_clock(self.cutoff) if self.cutoff else None)

    @contextmanager
    def unchanged(self, chunk: Chunk) -> Iterator[None]:
        """Raises if a side did not stand still while the block read the chunk."""
        (source, target), readings = (side.snapshot for side in self.pair.sides), self.readings
        with source.unchanged(readings[0], chunk.scope), target.unchanged(readings[1], chunk.scope):
            yield

    def survey(self, scope: Scope, rows: int | None = None) -> KeyQuantiles:
        """Samples where equal parts of the rows start. It looks at the side that seems larger, along whichever
        column of the key has the most distinct values."""
        sized = [
            (rows or side.relation.estimate(reading, scope), side.relation, reading)
            for side, reading in zip(self.pair.sides, self.readings, strict=True)
        ]
        rows, relation, reading = sized[0] if 2 * sized[0][0] >= sized[1][0] else sized[1]
        step = min(buckets.TILE_ROWS, (self.control.chunk_rows or self.sizes.chunk_rows) // 4)
        parts = min(buckets.MAX_TILES, max(4, rows // step))
        surveys = []
        for column in self.pair.plan.key:
            starts, sampled = relation.tiles(reading, scope, reading.ordered(column), parts, rows)
            bounds = sorted({int(start) if column.whole else str(start) for start in starts})
            surveys.append(KeyQuantiles(column.name, sampled, tuple(bounds[1:])))
            if len(bounds) == len(starts):
                break
        return max(surveys, key=lambda survey: len(survey.bounds))

    def measure(self, chunk: Chunk, *, segmented: bool = False) -> LazyTotals:
        """Has each side count and sum the chunk: at once, unless it is a chunk of a long run."""

        def count() -> tuple[Totals, Totals]:
            totals = partial(measures.totals, scope=chunk.scope, segmented=segmented)
            return self.pair.on_both(self.readings, totals)

        return LazyTotals(chunk, count, None if chunk.survey else count())

    def further_totals(self, scope: Scope, *, segmented: bool = False) -> dict[str, tuple[Totals, Totals]]:
        """Total each amount but the first, in a query of its own."""
        totals, found = partial(measures.totals, scope=scope, segmented=segmented, span=False), {}
        for name in self.pair.plan.further_amounts:
            source, target = (replace(reading, plan=reading.plan.with_amount(name)) for reading in self.readings)
            found[name] = self.pair.on_both((source, target), totals)
        return found

    def width(self, counted: LazyTotals) -> Width:
        """Samples how wide the rows are, once, and tells the engine."""
        if self._width is None and counted.about > _FEW_ROWS:
            columns, rows = self.pair.plan.columns, counted.about
            fixed, sampled = _FIXED_BYTES * len(columns), [(0, 0)]
            if long := list(filter(_may_be_long, columns)):
                sampled += self.pair.on_both(
                    self.readings, lambda side, own: side.relation.text_bytes(own, counted.chunk.scope, long, rows)
                )
            mean, widest = map(max, zip(*sampled, strict=True))
            self._width = Width(fixed + mean, fixed + widest, mean)
            self.engine.fit(self._width)
        return self._width or Width()

    def narrow(self, counted: LazyTotals, advance: Callable[[int], None] = lambda rows: None) -> RowsToRead:
        """Decides which of the rows must be read. `advance` is told of each further stretch that is hashed."""
        narrowed = self.fingerprinter.ruled_out()
        if narrowed is None:
            survey = partial(self.survey, counted.chunk.scope, max(counted.about, 1))
            watcher = Watcher(advance, partial(self._expect, counted))
            narrowed = self.fingerprinter.narrow(counted, survey, self.width(counted), watcher)
        if narrowed.reason:
            log.info("reading every row: %s", narrowed.reason)
        return narrowed

    def match(
        self, counted: LazyTotals, narrowed: RowsToRead, folder: Location, spare: Collection[str] = ()
    ) -> FinishedChunk:
        """Has the engine join the rows that `narrow` kept, and leaves the classified keys in `folder`. For `spare`, see
        `Match`."""
        reads = None
        if narrowed.fetches is None and any(counted.rows):
            self._expect(counted, 1)
            reads = self.all_rows(counted)
        elif narrowed.fetches:
            self._expect(counted, sum(narrowed.rows) / sum(counted.rows))
            scopes = [(*counted.chunk.scope, fetch.condition) for fetch in narrowed.fetches]
            reads = self.reads((scopes, scopes), narrowed.rows)
        staged, repeated = self._join(reads, counted.chunk, folder, spare) if reads else (JoinFindings(), set())
        for (side, reading), totals in zip(self.sides, counted.totals, strict=True):
            repeated.update(repeats.keys_on_other_days(side, reading, counted.chunk.scope, totals))
        if repeated:
            staged = self._with_repeats(staged, repeated, folder)
        strategy = Strategy.ROWS if narrowed.fetches is None else Strategy.FINGERPRINT
        return FinishedChunk(
            folder.uri, counted.totals, strategy, narrowed.reason, staged, read_points(self.pair.sides)
        )

    def compare(self, scope: Scope, folder: Location) -> FinishedChunk:
        """Measures, narrows and matches a scope that is small enough to be one chunk."""
        with self.unchanged(chunk := Chunk(scope)):
            counted = self.measure(chunk)
            return self.match(counted, self.narrow(counted), folder)

    def all_rows(self, counted: LazyTotals) -> tuple[Read, Read]:
        """The reads of every row of a chunk."""
        scope, sides = counted.chunk.scope, zip(self.sides, counted.rows, self._blocks(counted), strict=True)
        source, target = (
            Read.of_all(side.relation, own, scope, rows, self._event(own), blocks)
            for (side, own), rows, blocks in sides
        )
        return source, target

    def reads(self, scopes: tuple[Sequence[Scope], Sequence[Scope]], rows: tuple[int, int]) -> tuple[Read, Read]:
        sides = zip(self.pair.sides, self.readings, scopes, rows, strict=True)
        source, target = (Read(side.relation, reading, own, n, self._event(reading)) for side, reading, own, n in sides)
        return source, target

    def _blocks(self, counted: LazyTotals) -> list[Blocks | None]:
        """Ask each side for a way to send the chunk in blocks, unless the rows are few or wide."""
        if self.width(counted).widest > _WIDEST_PACKED or max(counted.rows) < self.sizes.pack_from_rows:
            return [None, None]
        scope, keys = counted.chunk.scope, self._dense_keys(counted)
        return [
            side.relation.blocks(reading, Packing(scope, rows, self.sizes.block_rows, keys, self._event(reading)))
            for (side, reading), rows in zip(self.sides, counted.rows, strict=True)
        ]

    def _dense_keys(self, counted: LazyTotals) -> tuple[int, int] | None:
        """Return the lowest and highest key, if every row has a whole-number key, and there are about as many rows as
        numbers between those two."""
        totals = merged(counted.totals)
        if totals.null_keys or not (span := totals.key_span) or not fits_64_bits(*span):
            return None
        numbers, rows = span[1] - span[0] + 1, max(counted.rows)
        return span if numbers <= _DENSE * rows and rows <= _CROWDED * numbers else None

    def _event(self, reading: Reading) -> dict[str, str]:
        """The expression for when a row happened, from which its latency is counted."""
        timed = self.measures_lateness and reading.period_operand.type.family is not Family.DATE
        return {"event": reading.utc_text(reading.period_operand)} if timed else {}

    def _expect(self, counted: LazyTotals, share: float) -> None:
        """Tells the engine that `share` of the chunk will be read. One of several chunks says nothing of the
        others, since drift begins at some key, so the engine is then told to expect them all."""
        survey, span = counted.chunk.survey, counted.chunk.span
        several = survey and span and span != KeyRange(span.column)
        self.engine.start(2 * survey.rows if survey and several else round(share * 2 * counted.about))

    def _join(
        self, reads: tuple[Read, Read], chunk: Chunk, folder: Location, spare: Collection[str]
    ) -> tuple[JoinFindings, set[Key]]:
        """Return the classified keys, and the missing keys that a side has several times on other days."""
        output = self.control.output
        days = next((condition for condition in self.scope if isinstance(condition, During | Outside)), None)
        # A key that may repeat says nothing by being in another period too.
        elsewhere = OtherPeriods(self.layout, reads, days, chunk.span) if days and not self.pair.plan.repeats else None
        job = Match(self.layout, reads, folder, output.mask_bytes, output.extracts, elsewhere, spare)
        staged = self.engine.match(job)
        if elsewhere is None:
            return staged, set()
        fetched = staged.rows_fetched + elsewhere.rows
        return replace(staged, rows_fetched=fetched, notes=tuple(elsewhere.notes)), elsewhere.repeated

    def _with_repeats(self, staged: JoinFindings, keys: set[Key], folder: Location) -> JoinFindings:
        if len(keys) > repeats.MAX_LISTED:
            note = f"more than {repeats.MAX_LISTED:,} keys {repeats.PARTLY_LISTED}"
            staged = replace(staged, notes=(*staged.notes, note))
        scopes = [(batch,) for batch in key_batches(sorted(keys)[: repeats.MAX_LISTED])]
        source, target = (sum(side.relation.count(reading, scope) for scope in scopes) for side, reading in self.sides)
        self.engine.start(source + target)
        output, reads = self.control.output, self.reads((scopes, scopes), (source, target))
        everywhere = self.engine.match(Match(self.layout, reads, folder / REPEATED, output.mask_bytes, output.extracts))
        return repeats.with_repeats(staged, everywhere, self.layout, folder / "merged")


def _may_be_long(column: Column) -> bool:
    short = all((operand.type.digits or _SHORT_TEXT + 1) <= _SHORT_TEXT for operand in column.operands)
    return column.kind in (Kind.TEXT, Kind.JSON, Kind.BINARY) and not short
