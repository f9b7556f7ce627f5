"""Keeps a stream's books from trigger to trigger: the interval's summary, and what stands in the way of checking."""

import logging
from copy import deepcopy
from dataclasses import dataclass, field, replace

from tieout.control.stream import StreamConfig
from tieout.delivery import runbooks
from tieout.evidence.records.coverage import ControlVersion
from tieout.evidence.records.drift import IntervalVerdict, StreamSummary
from tieout.model.formats import CODE_VERSION
from tieout.model.period import milliseconds
from tieout.run.manifest import settings_digest
from tieout.run.outputs import Outputs
from tieout.runtime.code import code_digest
from tieout.stream.interval import Interval, stamp_of
from tieout.stream.rules import TRIGGERS_TO_CONFIRM, shortest_run
from tieout.stream.state import State
from tieout.stream.trigger import TriggerOutcome

log = logging.getLogger(__name__)
# These are paged once for as long as they last; other problems once an interval.
_LASTING = ("silent", "lag", "null_keys", "empty")


@dataclass
class HealthTracker:
    config: StreamConfig
    outputs: Outputs
    version: ControlVersion | None = None  # known once the sides are pinned
    summaries: list[IntervalVerdict] = field(default_factory=list)  # those that it has sealed

    def after(self, state: State, batch: int, now: int, outcome: TriggerOutcome, drifted_keys: int) -> State:
        """The state after a trigger. What it seals is sealed once, however often the trigger is done again."""
        length = milliseconds(self.config.summary)
        interval = deepcopy(state.interval)
        if interval and (interval.is_over(now, length) or self.outputs.evidence.entries.find(_once(interval))):
            self.seal(interval)
            interval = None
        interval = interval or Interval(now, now, version=self.version.digest if self.version else None)
        following = replace(
            state,
            batch=batch,
            plan=outcome.plan,
            tables=outcome.tables,
            checked_at=now,
            heard_at=now if outcome.counts["events"] else state.heard_at or now,
            swept_at=now if outcome.counts["sweeps"] else state.swept_at,
            first_swept_at=state.first_swept_at if state.plan == outcome.plan else now,
            first_swept_batch=state.first_swept_batch if state.plan == outcome.plan else batch,
            swept_problems=state.swept_problems if outcome.swept_problems is None else outcome.swept_problems,
            behind_since=(state.behind_since or now) if outcome.behind else None,
            interval=interval,
        )
        problems = outcome.problems | following.swept_problems | self._delays(following, now, outcome.lag)
        following.spells = {kind: state.spells.get(kind, batch) for kind in _LASTING if kind in problems}
        for kind, problem in problems.items():
            onset = f"{state.epoch}-{following.spells[kind]}" if kind in _LASTING else now // length
            self._report(problem, f"stream:{kind}:{onset}", now)
        if (pause := now - (state.checked_at or now)) > milliseconds(self.config.silence):
            problems["paused"] = f"nothing was checked for {pause // 1000:,} s, until {stamp_of(now)}"
        levels = {"pending_keys": outcome.pending_keys, "drifted_keys": drifted_keys, "lag_ms": outcome.lag}
        young = now - (following.first_swept_at or now) < milliseconds(shortest_run(self.config))
        young |= batch - following.first_swept_batch < TRIGGERS_TO_CONFIRM  # slow triggers take longer than that
        levels["unconfirmed_keys"] = outcome.pending_keys if young else outcome.overdue_keys
        levels["state_rows"] = sum(rows for _, rows in outcome.tables.values())
        interval.add(now, dict(+outcome.counts), levels, problems)
        return following

    def _delays(self, state: State, now: int, lag: int) -> dict[str, str]:
        found, grace = {}, milliseconds(self.config.grace)
        if (quiet := now - (state.heard_at or now)) > milliseconds(self.config.silence):
            found["silent"] = f"the topic {self.config.topic} has been silent for {quiet // 1000:,} s"
        if now - (state.behind_since or now) > grace:
            found["lag"] = f"it is {lag // 1000:,} s behind the topic, and raises no drift: raise `stream.max_events`"
        elif lag > grace and state.behind_since is None:
            found["lag"] = f"events reach Kafka {lag // 1000:,} s after their commit"
        return found

    def _report(self, problem: str, once: str, now: int) -> None:
        if not self.outputs.evidence.entries.find(once):
            log.warning("%s", problem)
            name = f"INC-{stamp_of(now)[:10]}-S{len(self.outputs.evidence.entries) + 1}"
            self.outputs.evidence.append(runbooks.of_stream(self.outputs.control, name, problem), once)

    def seal(self, interval: Interval) -> None:
        control, evidence, version = self.outputs.control, self.outputs.evidence, self.version
        assert version
        if evidence.entries.find(_once(interval)):
            return
        if interval.version not in (None, version.digest):
            interval = replace(interval, problems=interval.problems | {"changed": "the control changed meanwhile"})
        verdict = interval.verdict()
        summary = StreamSummary.of(
            verdict,
            counts=interval.counts,
            highest=interval.peaks,
            at_end=interval.latest,
            next_by=verdict.to + 2 * self.config.summary,
            source_system=self.outputs.source_system,
            target_system=self.outputs.target_system,
            topic=self.config.topic,
            stream=control.without_secrets()["stream"],
            control_sha256=settings_digest(control),
            code_version=CODE_VERSION,
            code_sha256=code_digest(),
            version=version.digest,
            loaded_after=evidence.chain.length_when_opened,
            control=None if version.digest in evidence.entries.versions else version,
        )
        evidence.append(summary, _once(interval))
        self.summaries.append(verdict)


def _once(interval: Interval) -> str:
    return f"stream:summary:{interval.start}"
