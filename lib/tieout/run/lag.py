"""Reads the rows that differ again, until they agree or the control's `lag` is up.

`Sightings` decides when one has. A row that never stands still has no moment at which both sides agree, so between two
looks such rows are watched closely. No snapshot and no lock is held meanwhile.
"""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation

from tieout.connectors.connection import Row
from tieout.diff.comparison import Comparison
from tieout.diff.days import day_of_cell
from tieout.diff.staged import as_in_flight, staged_keys
from tieout.diff.versions import Query, rows_by_key, texts_decide, version_of
from tieout.errors import InterruptedReadError, RunError
from tieout.evidence.records.check import RowMode
from tieout.evidence.records.days import UNKNOWN
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO
from tieout.model.plan import Plan
from tieout.model.scope import Key, key_batches
from tieout.model.sightings import Sightings
from tieout.model.totals import Group, Totals, merged
from tieout.run import coverage
from tieout.run.attempt import Attempt
from tieout.run.findings import Findings
from tieout.run.items import with_gone
from tieout.sql.reading import Reading

log = logging.getLogger(__name__)
MAX_WAITED_KEYS = 100_000
_WATCHED_KEYS = 1000
_MAY_ARRIVE = (Class.VALUE_MISMATCH, Class.MISSING_IN_TARGET, Class.MISSING_IN_SOURCE, Class.PERIOD_SHIFT)
_FIRST_PAUSE, _LONGEST_PAUSE, _WATCH_PAUSE = 0.25, 15, 0.005  # seconds
_CALM = 0.25  # of the lag: how long both sides must agree where only the source has moved
_RESTS = 3  # times as long as a watching query took


class Lag:
    """Make it while the run's own sides are pinned, and `wait` once they are let go."""

    def __init__(self, attempt: Attempt, comparison: Comparison, findings: Findings) -> None:
        self._attempt, self._findings, self._plan = attempt, findings, comparison.pair.plan
        self._patience = attempt.control.lag.total_seconds() if attempt.control.lag else 0
        self._differing = sum(chunk.staged.tallies.get("kept", 0) for chunk in findings.chunks)
        waits = self._patience and 0 < self._differing <= MAX_WAITED_KEYS
        self._counted: dict[Key, tuple[list[dict[str | None, Group]], ...]] = {}  # in each side's totals, by amount
        self._awaited = dict(self._first_look(comparison)) if waits else {}
        self._tolerated: dict[Key, list[list[Row]]] = {}  # each side's rows, where they last agreed but were not equal
        self._in_source: dict[Key, bool] = {}  # at the last look
        self._pending, self._watching = set(self._awaited), comparison

    def wait(self) -> Findings:
        findings = self._findings
        if self._patience and self._differing > MAX_WAITED_KEYS:
            note = f"more than {MAX_WAITED_KEYS:,} keys differ, so none was waited for"
            return replace(findings, notes=(*findings.notes, note))
        if not self._pending:
            return findings
        log.info("waiting up to %g s for %s rows to arrive", self._patience, f"{len(self._pending):,}")
        deadline, pause, last = time.monotonic() + self._patience, _FIRST_PAUSE, False
        while self._pending and not last:
            last = time.monotonic() + pause >= deadline
            with suppress(InterruptedReadError):
                self._look_again(min(time.monotonic() + pause, deadline))
            pause = min(2 * pause, _LONGEST_PAUSE, max(_FIRST_PAUSE, self._patience / 8))
        arrived = self._awaited.keys() - self._pending
        return self._net_of(arrived) if arrived else findings

    def _first_look(self, comparison: Comparison) -> Iterator[tuple[Key, Sightings]]:
        """Only a key that this lookup finds where the join did is awaited: or two empty answers would agree."""
        staged = (each for chunk in self._findings.chunks for each in staged_keys(chunk.staged, comparison.layout))
        present = {each.key: each.present for each in staged if each.key and each.class_ in _MAY_ARRIVE}
        scope, sides = (*comparison.scope, *self._attempt.request.only), []
        for side, reading in zip(comparison.pair.sides, comparison.readings, strict=True):
            inside = " AND ".join(["1 = 1", *map(reading.condition, scope)])
            counts = f"CASE WHEN {reading.late or '1 = 0'} THEN 0 WHEN {inside} THEN 1 ELSE 0 END"
            sides.append(rows_by_key(side.snapshot.execute, reading, present, [counts]))
        for (key, source), (_, target) in zip(*sides, strict=True):
            versions = [version_of(rows, self._plan) for rows in (source, target)]
            found = all(rows or not there for rows, there in zip((source, target), present[key], strict=True))
            if found and None not in versions and versions[0] != versions[1]:
                self._counted[key] = tuple(
                    [_groups(row, self._plan) for row in rows if row[-1]] for rows in (source, target)
                )
                yield key, Sightings(versions[0], versions[1])

    def _look_again(self, moment: float) -> None:
        self._watch(moment)
        with self._attempt.pin_again() as comparison:
            if coverage.version_of(comparison.control, comparison.pair) != self._findings.version:
                raise RunError("a side's table or columns changed while rows were waited for: run again")
            sides = comparison.sides
            seen = [self._versions(side.snapshot.execute, reading, self._pending) for side, reading in sides]
            agreed = set() if texts_decide(self._plan) else set(self._agreeing(comparison))
            unequal = [key for key in agreed if seen[0][key] != seen[1][key]]
            rows = [dict(rows_by_key(side.snapshot.execute, reading, unequal)) for side, reading in sides]
        # Only now, since the sides have confirmed that they stood still.
        self._tolerated = {key: own for key, own in self._tolerated.items() if key not in self._pending}
        self._tolerated |= {key: [side[key] for side in rows] for key in unequal}
        for at, versions in enumerate(seen):
            self._note(at, versions)
        for key, version in seen[0].items():
            agreeing = key in agreed or (version is not None and version == seen[1][key])
            self._awaited[key].looked(time.monotonic(), self._patience * _CALM, agreeing=agreeing)
        self._pending = {key for key in self._pending if not self._awaited[key].arrived}
        self._watching = comparison

    def _agreeing(self, comparison: Comparison) -> Iterator[Key]:
        for batch in key_batches(list(self._pending)):
            staged = comparison.compare((batch,), self._attempt.work.new_folder()).staged
            yield from set(batch.keys) - {each.key for each in staged_keys(staged, comparison.layout)}

    def _watch(self, until: float) -> None:
        """Rests until then, or spends the time on the rows that have been seen to change in the source."""
        hot = [key for key in self._pending if self._awaited[key].is_hot][:_WATCHED_KEYS]
        with suppress(RunError), ExitStack() as stack:  # the next look meets any fault that lasts
            queries = [stack.enter_context(side.snapshot.watching()) for side in self._watching.pair.sides if hot]
            while hot and queries[0] and (started := time.monotonic()) < until:
                for at, query in enumerate(queries):
                    self._note(at, self._versions(query, self._watching.readings[at], hot) if query else {})
                hot = [key for key in hot if key in self._pending]
                time.sleep(max(_WATCH_PAUSE, _RESTS * (time.monotonic() - started) / len(queries)))
        time.sleep(max(0, until - time.monotonic()) if self._pending else 0)

    def _versions(self, query: Query, reading: Reading, keys: Collection[Key]) -> dict[Key, bytes | None]:
        return {key: version_of(rows, self._plan) for key, rows in rows_by_key(query, reading, keys)}

    def _note(self, side: int, versions: dict[Key, bytes | None]) -> None:
        no_row = version_of([], self._plan)
        self._in_source |= {} if side else {key: version != no_row for key, version in versions.items()}
        for key, version in versions.items():
            sightings = self._awaited[key]
            (sightings.saw_source, sightings.saw_target)[side](version)
            if sightings.arrived:
                self._pending.discard(key)

    def _net_of(self, arrived: Collection[Key]) -> Findings:
        findings, work = self._findings, self._attempt.work
        chunks = [
            replace(chunk, staged=as_in_flight(chunk.staged, findings.layout, arrived, work.new_folder()))
            if chunk.staged.tallies.get("kept")
            else chunk
            for chunk in findings.chunks
        ]

        def totals(side: int, amount: str | None) -> Totals:
            """Set a row aside only as far as it became equal. If it arrived as 9.99 for 10.00, the sums lack 0.01."""
            counted = (row[amount] for key in arrived for row in self._counted[key][side])
            unequal = (row for key in arrived if key in self._tolerated for row in self._tolerated[key][side])
            left = Totals(tuple(_groups(row, self._plan)[amount] for row in unequal))
            return merged([Totals(tuple(counted)), left.negated()])

        # A sample's share of what was in flight says nothing of the totals, which have passed as they are.
        amounts = (None, *self._plan.further_amounts) if findings.row_check.mode is RowMode.ALL else ()
        in_flight, days = {name: (totals(0, name), totals(1, name)) for name in amounts}, findings.days
        if days.differences:
            days = replace(days, differences=days.differences.of_rows([c.staged for c in chunks], findings.layout))
        if self._plan.period and not findings.request.day:  # each day was totalled before its rows had arrived
            at = self._plan.columns.index(self._plan.period)
            rows = (row for key in arrived for side in self._tolerated.get(key, ()) for row in side)
            unsure = {day_of_cell(row[at], self._plan) for row in rows} & days.whole.keys()
            whole = {day: result for day, result in days.whole.items() if day not in unsure}
            days = replace(days, whole=whole, observed=days.observed | dict.fromkeys(unsure, UNKNOWN))
        deleted = [key for key in arrived if not self._in_source.get(key, True)]
        mask = self._attempt.control.key_mask
        items = findings.items and with_gone(findings.items, list(map(mask.masked_key, deleted)) if mask else deleted)
        return replace(findings, chunks=chunks, in_flight=in_flight, days=days, items=items)


def _groups(row: Row, plan: Plan) -> dict[str | None, Group]:
    """The row as a group of one, for the first amount (under None) and for each further one."""
    cells = dict(zip((column.name for column in plan.columns), row, strict=False))
    place = cells.get(plan.currency_name or ""), tuple(cells[name] for name in plan.segment_names)
    amounts = (None, *plan.further_amounts)
    return {name: Group(*place, 1, _number(cells.get(name or plan.amount_name or ""))) for name in amounts}


def _number(text: str | None) -> Decimal:
    with suppress(InvalidOperation):
        if (number := Decimal(text or 0)).is_finite():
            return number
    return ZERO
