"""A stream's direct comparisons with PostgreSQL: of the keys in question, and now and then of all."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, islice

import pyarrow as pa

from tieout.delivery.history import history_of
from tieout.diff.comparison import Comparison
from tieout.evidence.records.drift import Drift
from tieout.model.period import milliseconds
from tieout.model.scope import MAX_KEYS, Key, KeyIn, Scope, key_batches, parsed_keys
from tieout.model.totals import Totals
from tieout.model.verdict import RunKind, Strategy
from tieout.run.baseline import Baseline
from tieout.run.coverage import ReadStart
from tieout.run.findings import Findings
from tieout.run.items import follow_up, marked
from tieout.run.outputs import Outputs
from tieout.run.request import Request
from tieout.runtime.location import Location
from tieout.schedule.baseline import baseline_for
from tieout.stream.episodes import Episodes
from tieout.stream.tables import Tables, texts
from tieout.stream.tracking import Tracker
from tieout.tables.work_area import FinishedChunk

MAX_DRIFTED_KEYS = 1_000_000


@dataclass
class Confirmations:
    counts: Counter[str] = field(default_factory=Counter)
    pending_keys: int = 0
    overdue_keys: int = 0  # due, and not asked about
    cleared: list[Key] = field(default_factory=list)  # equal in PostgreSQL and the target, whatever the topic says
    sealed: Drift | None = None


@dataclass(frozen=True)
class Confirmer:
    """Compares keys directly, and seals those that have drifted or healed."""

    comparison: Comparison
    tracker: Tracker
    tables: Tables
    started_at: datetime

    def confirm(
        self, standing: Iterable[tuple[str, ...]], episodes: Episodes, outputs: Outputs, *, may_raise: bool
    ) -> Confirmations:
        """Confirms or clears the keys. `standing` has each checked key's state, and then the key. PostgreSQL is
        asked about those that are due, in doubt, or known to have drifted: in that order, and one list's worth."""
        result = Confirmations()
        queued: dict[str, list[Key]] = {"due": [], "doubted": [], "healed": []}
        # The tracker sees only the clear cells of an erased key. So what the last sweep found of one is due at once,
        # and only PostgreSQL can say that it has healed.
        erased = set(parsed_keys(self.tracker.erased, len(self.tracker.key)))
        swept = erased.intersection(self.tables.earlier_texts("swept", self.tracker.key) if erased else ())
        for state, *parts in standing:
            key = tuple(parts)
            if key in episodes.open:
                is_followed = key in episodes.witnessed and key not in erased
                state = "healed" if state in ("agrees", "lagging") and is_followed else "open"
            else:
                state = "due" if state == "agrees" and key in swept else state
                result.pending_keys += state != "agrees"
                result.overdue_keys += state == "due"
            if state in queued and len(queued[state]) < MAX_KEYS:
                queued[state].append(key)
        due = queued["due"] if may_raise and len(episodes.open) < MAX_DRIFTED_KEYS else []
        healed = set(_one_list(queued["healed"]))
        still_open = (key for key in episodes.open if key not in healed)
        asked = _one_list(list(islice(chain(due, queued["doubted"], still_open), MAX_KEYS)))
        differing = self._differing(asked)
        result.cleared = [key for key in asked if key not in differing]
        healed |= episodes.open.keys() & result.cleared
        for key in episodes.open.keys() & asked:  # to the back of the queue
            episodes.open[key] = episodes.open.pop(key)
        drifted = tuple(sorted(differing.intersection(due)))
        if drifted or healed:
            result.sealed = episodes.seal(outputs, *self._findings(drifted, healed, outputs), healed)
        if not queued["due"]:
            episodes.spreading = None
        episodes.witnessed |= episodes.open.keys() & asked
        result.pending_keys -= len(drifted)
        result.overdue_keys -= len(set(due).intersection(asked))
        result.counts.update(keys_asked=len(asked), keys_drifted=len(drifted), keys_healed=len(healed))
        return result

    def sweep(self) -> tuple[Totals, Totals]:
        """Finds what never reached Kafka. A key that differs now may only lag, so it waits like any other."""
        chunk = self._compare(self.comparison.of(None, Strategy.AUTO), (), "swept")
        self._witness("swept", chunk)
        return chunk.totals

    def _compare(self, comparison: Comparison, scope: Scope, name: str) -> FinishedChunk:
        return comparison.compare(scope, self.tables.scratch / name)

    def _witness(self, name: str, chunk: FinishedChunk) -> None:
        if chunk.staged.tallies.get("kept"):
            taken_at = self.comparison.pair.sides[0].snapshot.read_point.taken_at
            assert taken_at
            differing = self.tables.spark.read.parquet(Location(chunk.staged.parts[0].folder).for_spark)
            self.tables.keep(name, self.tracker.witnessed(differing, milliseconds(taken_at)))

    def _differing(self, keys: tuple[Key, ...]) -> set[Key]:
        if not keys:
            return set()
        self._witness("asked", self._compare(self.comparison, (KeyIn(keys),), "asked"))
        return set(texts(self.tables.place("asked"), self.tracker.key))

    def _findings(self, drifted: tuple[Key, ...], healed: set[Key], outputs: Outputs) -> tuple[Findings, Baseline]:
        comparison = self.comparison
        outputs.evidence.chain.refresh()  # for any erasure
        chunks = [self._compare(comparison, (KeyIn(drifted),), "drifted")] if drifted else []
        request = Request(RunKind.STREAM, None, only=(KeyIn((*drifted, *sorted(healed))),))
        baseline = baseline_for(history_of(outputs.control, outputs.evidence), request, self.started_at)
        staged, folder = [chunk.staged for chunk in chunks], self.tables.scratch / "healed"
        items = follow_up(comparison, baseline.items, request.only, staged, folder)[0]
        # A key that has healed may differ again at this instant, as any may. That is lag, and keeps no item open.
        items = marked(items.drop_columns(["gone", "moved"]), items["gone"], pa.repeat(False, len(items)))
        findings = Findings.of(comparison, request, ReadStart(self.started_at, len(outputs.evidence.entries)), chunks)
        return replace(findings, items=items), baseline


def _one_list(keys: list[Key]) -> tuple[Key, ...]:
    """Take as many of the first keys as fit one statement."""
    while len(key_batches(keys)) > 1:
        keys = keys[: len(keys) // 2]
    return tuple(keys)
