"""Compares one scope of two pinned sides: measure, narrow, join, and look for rows that moved."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.diff import buckets as narrowing
from tieout.diff import measures
from tieout.diff.buckets import Fetch, Survey
from tieout.diff.layout import SIDES, Layout
from tieout.diff.narrow import Fingerprinter, Watcher
from tieout.diff.pair import Pair
from tieout.errors import RunError
from tieout.model.formats import Document
from tieout.model.period import ONE_DAY, Period, wall_clock
from tieout.model.plan import Family
from tieout.model.scope import Condition, During, KeyRange, Outside, Scope, key_batches
from tieout.model.totals import Totals
from tieout.run.request import Strategy
from tieout.runtime.location import Location
from tieout.runtime.spark import Engine
from tieout.sql import statements
from tieout.sql.reading import Reading
from tieout.tables.work_area import Chunk, Staged, keys_of_class, rows_in

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

log = logging.getLogger(__name__)

MAX_LOOKED_UP_KEYS = 50_000
NEARBY_DAYS = 7


class Comparison:
    def __init__(self, control: Control, pair: Pair, engine: Engine, period: Period | None, strategy: Strategy) -> None:
        self.control, self.pair, self.engine, self.period = control, pair, engine, period
        self.cutoff = period.cutoff(control.close_out) if period else None
        self.readings = pair.readings(self.cutoff)
        self.scope = pair.scope(period)
        pair.try_statements(self.readings, self.scope)
        self._extracts = control.output.extracts
        self.fingerprinter = Fingerprinter(pair, self.readings, "rows" if self._extracts else strategy)

    @property
    def measures_lateness(self) -> bool:
        return any(reading.late for reading in self.readings)

    def _event(self, reading: Reading) -> dict[str, str]:
        """When a row happened, from which its latency is counted."""
        timed = self.measures_lateness and reading.period_operand.type.family is not Family.DATE
        return {"event": reading.utc_text(reading.period_operand)} if timed else {}

    @cached_property
    def layout(self) -> Layout:
        slots = {self.pair.plan.slot(column) for column in self.pair.plan.columns}
        source, target = (frozenset((statements.row_columns(r) | self._event(r)).keys() - slots) for r in self.readings)
        return Layout(self.pair.plan, source, target, wall_clock(self.cutoff) if self.cutoff else None)

    @contextmanager
    def unchanged(self, scope: Scope) -> Iterator[None]:
        (source, target), readings = self.pair.sides, self.readings
        with source.unchanged(readings[0], scope), target.unchanged(readings[1], scope):
            yield

    def measure(self, scope: Scope, *, segmented: bool = False) -> tuple[Totals, Totals]:
        return self.pair.on_both(self.readings, partial(measures.totals, scope=scope, segmented=segmented))

    def survey(self, scope: Scope, rows: int | None = None) -> Survey:
        """Along whichever column of the key has the most distinct values, on the side that seems larger."""
        sized = [
            (rows or side.estimate(reading, scope), side, reading)
            for side, reading in zip(self.pair.sides, self.readings, strict=True)
        ]
        rows, side, reading = sized[0] if 2 * sized[0][0] >= sized[1][0] else sized[1]
        step = min(narrowing.TILE_ROWS, (self.control.chunk_rows or narrowing.CHUNK_ROWS) // 4)
        parts = min(narrowing.MAX_TILES, max(4, rows // step))
        surveys = []
        for column in self.pair.plan.key:
            starts, sampled = side.tiles(reading, scope, reading.ordered(column), parts, rows)
            bounds = sorted({int(start) if column.whole else str(start) for start in starts})
            surveys.append(Survey(column.name, sampled, tuple(bounds[1:])))
            if len(bounds) == len(starts):
                break
        return max(surveys, key=lambda survey: len(survey.bounds))

    def compare(
        self,
        scope: Scope,
        totals: tuple[Totals, Totals],
        folder: Location,
        survey: Survey | None = None,
        span: KeyRange | None = None,
        advance: Callable[[int], None] = lambda rows: None,
    ) -> Chunk:
        """`totals` are those of `scope`, which lies inside `span`."""
        counts = (totals[0].rows, totals[1].rows)

        def start_spark(share: float) -> None:
            """`share` of this scope's rows will be read. That says nothing of later chunks: drift has a start."""
            chunked = span is not None and span != KeyRange(span.column)
            self.engine.start(2 * survey.rows if survey and chunked else round(share * sum(counts)))

        narrowed = self.fingerprinter.ruled_out()
        if narrowed is None:
            survey = survey or self.survey(scope, max(*counts, 1))
            within = span or KeyRange(survey.column)
            narrowed = self.fingerprinter.narrow(scope, within, survey, totals, Watcher(advance, start_spark))
        if narrowed.reason:
            log.info("reading every row: %s", narrowed.reason)
        staged = Staged()
        if narrowed.fetches is None and any(counts):
            start_spark(1)
            staged = self._read_all(scope, counts, folder, span)
        elif narrowed.fetches:
            start_spark(narrowed.rows / sum(counts))
            staged = self._read_some(scope, narrowed.fetches, folder, span)
        strategy = "rows" if narrowed.fetches is None else "fingerprint"
        return Chunk(folder.uri, totals, strategy, narrowed.reason, staged, self.read_points())

    def read_points(self) -> Document:
        return {side.role: dict(side.read_point) for side in self.pair.sides}

    def frames(self, scope: Scope, counts: tuple[int, int]) -> list["DataFrame"]:
        """Every row of the scope, from each side."""
        parts = [
            side.partitions(reading, scope, count)
            for side, reading, count in zip(self.pair.sides, self.readings, counts, strict=True)
        ]
        return self._frames(parts)

    def first_rows(self, side: Side, limit: int) -> "DataFrame":
        reading = self.readings[self.pair.sides.index(side)]
        return side.read(reading, [self.scope], self._event(reading), limit)

    def _frames(self, scopes: Sequence[Sequence[Scope]]) -> list["DataFrame"]:
        return [
            side.read(reading, each, self._event(reading))
            for side, reading, each in zip(self.pair.sides, self.readings, scopes, strict=True)
        ]

    def _read_all(self, scope: Scope, counts: tuple[int, int], folder: Location, span: KeyRange | None) -> Staged:
        return self._join(self.frames(scope, counts), counts, folder, span)

    def _read_some(self, scope: Scope, fetches: list[Fetch], folder: Location, span: KeyRange | None) -> Staged:
        counts = (sum(fetch.source_rows for fetch in fetches), sum(fetch.target_rows for fetch in fetches))
        scopes = [(*scope, fetch.condition) for fetch in fetches]
        return self._join(self._frames([scopes, scopes]), counts, folder, span)

    def _join(
        self, frames: list["DataFrame"], counts: tuple[int, int], folder: Location, span: KeyRange | None
    ) -> Staged:
        from tieout.diff.spark_engine import Joiner

        notes: list[str] = []
        looked_up = 0

        def elsewhere(letter: str, staged: Location) -> "DataFrame | None":
            nonlocal looked_up
            side, reading = self.pair.sides[SIDES.index(letter)], self.readings[SIDES.index(letter)]
            scopes = self._other_periods(side, staged, span, notes)
            count = sum(int(side.query(statements.count(reading, each))[0][0]) for each in scopes)
            looked_up += count
            if not count:
                return None
            rows = side.read(reading, scopes, self._event(reading))
            return self._kept(rows, folder / "extracts" / f"{side.role}-elsewhere", count)

        if self._extracts:
            frames = [
                self._kept(frame, folder / "extracts" / side.role, count)
                for frame, side, count in zip(frames, self.pair.sides, counts, strict=True)
            ]
        source_unique, target_unique = (side.is_unique(self.pair.plan) for side in self.pair.sides)
        joiner = Joiner(self.engine.spark, self.layout, None if self._extracts else self.mask_key)
        staged = joiner.stage(
            frames, counts, (source_unique, target_unique), folder, elsewhere if self.period else None
        )
        return replace(staged, rows_fetched=staged.rows_fetched + looked_up, notes=tuple(notes))

    @property
    def mask_key(self) -> bytes | None:
        return self.control.output.mask_bytes

    def _kept(self, frame: "DataFrame", folder: Location, count: int) -> "DataFrame":
        """With extracts, the join reads the very files that are sealed."""
        if not self._extracts:
            return frame
        from tieout.diff.masking import masked

        frame = masked(frame, self.pair.plan, self.mask_key)
        frame.write.option("maxRecordsPerFile", 2_000_000).parquet(folder.for_spark)
        if (written := rows_in(folder)) != count:
            raise RunError(f"read {written:,} rows into {folder.name}, where the database counts {count:,}")
        return self.engine.spark.read.schema(frame.schema).parquet(folder.for_spark)

    def _other_periods(self, side: Side, staged: Location, span: KeyRange | None, notes: list[str]) -> list[Scope]:
        """Where to look for the keys that a side lacks in this period."""
        assert self.period
        other = "t" if side.role == "source" else "s"
        columns = [self.layout.name(other, column) for column in self.pair.plan.key]
        found = keys_of_class(staged, f"missing_in_{side.role}", columns)
        keys = [key for key, _ in zip(found, range(MAX_LOOKED_UP_KEYS + 1), strict=False)]
        if len(keys) <= MAX_LOOKED_UP_KEYS:
            return [(Outside(self.period), batch) for batch in key_batches(keys)]
        notes.append(
            f"the {side.role} lacks more than {MAX_LOOKED_UP_KEYS:,} keys, so they were looked for only "
            f"{NEARBY_DAYS} days around the period"
        )
        margin = NEARBY_DAYS * ONE_DAY
        nearby = Period.between(self.period.first - margin, self.period.last + margin, self.period.zone)
        within: tuple[Condition, ...] = (span,) if span else ()
        return [(During((nearby,)), Outside(self.period), *within)]
