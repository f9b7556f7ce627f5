"""Cuts a run into chunks, and gathers what they find. A day, or a list of keys, is one chunk.

Chunks are ranges of the key, not of time. All rows of one key are then in one chunk and one snapshot,
so duplicates and rows that moved between days are found as in a single pass, and none is counted twice.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Self

from tieout.diff import buckets
from tieout.diff.buckets import KeyQuantiles
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk
from tieout.diff.narrow import RowsToRead
from tieout.diff.pair import read_points
from tieout.evidence.records.check import RowMode
from tieout.model.period import stamp
from tieout.model.scope import KeyRange
from tieout.run.attempt import Attempt
from tieout.run.coverage import ReadStart, require_rows
from tieout.run.findings import Findings
from tieout.run.measure import Measurements
from tieout.run.saved_chunks import SavedChunks, Schedule, resume_key
from tieout.tables.work_area import FinishedChunk

log = logging.getLogger(__name__)


class Chunks:
    """The chunks of one run. As a context manager, it ends the display of progress."""

    def __init__(self, attempt: Attempt, comparison: Comparison) -> None:
        self._attempt, self._comparison = attempt, comparison
        self._finished: list[FinishedChunk] = []
        self._resumed = self._rows_done = 0
        self._count_of_chunks, self._begun = 1, attempt.begun
        self._showing = False
        self._daily: Measurements | None = None
        self._saving: tuple[SavedChunks, Schedule] | None = None  # only for a run of several chunks

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_showing()

    def unfinished(self) -> Iterator[Chunk]:
        """The chunks that no earlier attempt has finished. Each must be given to `finish` before the next."""
        request, scope = self._attempt.request, self._comparison.scope
        if request.is_daily or request.only or request.undated:
            yield Chunk((*scope, *request.only))
            return
        schedule = self._schedule()
        self._count_of_chunks = len(schedule.spans)
        self._show(schedule.survey.rows)
        for number, span in enumerate(schedule.spans, 1):
            if saved := self._saved(number):
                log.info("chunk %d of %d was finished by an earlier attempt", number, len(schedule.spans))
                self._resumed += 1
                self._add(saved)
            else:
                yield Chunk((*scope, span), span, schedule.survey)

    def narrow(self, measured: Measurements) -> RowsToRead:
        """The comparison's `narrow`, with its progress shown."""
        if measured.row_check.mode is RowMode.NONE:
            return RowsToRead([])
        self._show(measured.compared.about)
        done = self._rows_done

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            self._attempt.progress.reach(done)

        return self._comparison.narrow(measured.compared, advance)

    def finish(self, measured: Measurements, matched: FinishedChunk) -> None:
        """Takes a chunk whose sides are known to have stood still, and saves it if the run has others."""
        self._daily = measured if self._attempt.request.is_daily else None
        if measured.row_check.mode is RowMode.NONE:
            return
        pair = self._comparison.pair
        self._add(
            replace(
                matched,
                read_points=read_points(pair.sides),
                statements=pair.take_statements(),
                further=measured.further,
            )
        )
        if self._saving:
            saved, schedule = self._saving
            saved.save_chunk(schedule, len(self._finished), self._finished[-1])
            self._attempt.work.saved_chunks += 1
            log.info("chunk %d of %d is done", len(self._finished), len(schedule.spans))
        if self._count_of_chunks > 1 and self._found_any():
            self._attempt.so_far = replace(self._gathered(), unfinished=True)

    def findings(self) -> Findings:
        """What all the chunks have shown. Raises if that is nothing at all."""
        self._stop_showing()
        attempt, request = self._attempt, self._attempt.request
        notes = [f"{reason}, so both sides were pinned again" for reason in attempt.interruptions]
        if attempt.restamped:
            notes.append("`arrived_at` was stamped again on rows that were on time, so lateness was not measured")
        found = replace(self._gathered(), notes=tuple(notes))
        if daily := self._daily:
            found = replace(
                found, totals=daily.whole.totals, row_check=daily.row_check, shapes=daily.shapes, further=daily.further
            )
        require_rows(attempt.control, request, found.totals)
        attempt.so_far = found if daily or self._found_any() else None
        return found

    def _gathered(self) -> Findings:
        found = Findings.of(self._comparison, self._attempt.request, self._begun, list(self._finished))
        points = [chunk.read_points for chunk in self._finished] if self._count_of_chunks > 1 else found.read_points
        return replace(
            found,
            started_at=self._attempt.started_at,
            resumed_chunks=self._resumed,
            read_points=points,
            resume_key=self._saving[0].key if self._saving else None,
        )

    def _found_any(self) -> bool:
        return any(chunk.staged.tallies.get("kept") for chunk in self._finished)

    def _saved(self, number: int) -> FinishedChunk | None:
        """A chunk with discrepancies is read again if anything was found since: they may have been fixed."""
        if self._saving is None:
            return None
        saved, schedule = self._saving
        chunk = saved.chunk(schedule, number)
        overtaken = any(
            run.books and run.sequence > schedule.chain_length for run in self._attempt.evidence.entries.runs
        )
        return None if chunk and overtaken and chunk.staged.tallies.get("kept") else chunk

    def _schedule(self) -> Schedule:
        """The schedule of an earlier attempt that can be resumed, or else a new one."""
        attempt, comparison = self._attempt, self._comparison
        key, moment = resume_key(comparison, attempt.request), attempt.environment.clock()
        saved = SavedChunks(attempt.evidence, attempt.work.resume_folder(key), key)
        ours = attempt.work.hold(key)
        fresh = not ours or (attempt.request.fresh and not attempt.work.saved_chunks)
        schedule = None if fresh else saved.resumable_schedule(attempt.evidence.entries, comparison.cutoff, moment)
        if schedule is None:
            survey, begun = comparison.survey(comparison.scope), attempt.begun
            spans = buckets.split(KeyRange(survey.column), survey.bounds, self._count(survey))
            schedule = Schedule(attempt.work.own.name, survey, tuple(spans), stamp(begun.at), begun.after)
            if ours:
                saved.start(schedule)
        self._saving = (saved, schedule) if ours and len(schedule.spans) > 1 else None
        self._begun = ReadStart(datetime.fromisoformat(schedule.started_at), schedule.chain_length)
        return schedule

    def _count(self, survey: KeyQuantiles) -> int:
        chosen, pair = self._attempt.control.chunk_rows, self._comparison.pair
        count = max(1, round(survey.rows / (chosen or self._comparison.sizes.chunk_rows)))
        # Otherwise each chunk would scan all the rows, and the load would grow with their square.
        return count if chosen or all(side.relation.is_in_order(pair.plan[survey.column]) for side in pair.sides) else 1

    def _add(self, chunk: FinishedChunk) -> None:
        self._finished.append(chunk)
        self._rows_done += chunk.totals[0].rows
        self._attempt.progress.reach(self._rows_done)

    def _show(self, rows: int) -> None:
        if not self._showing:
            self._showing = True
            self._attempt.progress.start(self._attempt.request.label, rows)

    def _stop_showing(self) -> None:
        if self._showing:
            self._showing = False
            self._attempt.progress.finish()
