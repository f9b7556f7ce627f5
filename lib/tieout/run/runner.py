"""A run from start to finish. Whatever stops it, it ends as an `error` and never as a pass."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING

from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.delivery import deliver as delivery
from tieout.diff.comparison import Comparison
from tieout.diff.pair import open_sides, pinned
from tieout.errors import ControlError, EvidenceError, InterruptedReadError, RunError
from tieout.evidence.vault import SealedRun, Vault
from tieout.model.failure import cause_of
from tieout.model.formats import Document
from tieout.model.period import label_of, now
from tieout.model.plan import Role
from tieout.model.progress import Progress
from tieout.report.result import result_of
from tieout.run import late_arrivals as late_events
from tieout.run.loading import jar_features, open_vault
from tieout.run.measure import examine
from tieout.run.request import Findings, Request
from tieout.run.seal import Concluder
from tieout.runtime import yarn
from tieout.runtime.location import Location
from tieout.runtime.spark import Engine
from tieout.tables.work_area import WorkArea

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

log = logging.getLogger(__name__)
_FRUITLESS_PINS, _PINS = 3, 20


def engine_for(control: Control) -> Engine:
    return Engine(jar_features(control.without_secrets()))


@dataclass
class Runner:
    """Runs requests of one control, in one Spark session."""

    control: Control
    engine: Engine
    progress: Progress = field(default_factory=Progress)
    frames: Mapping[Role, "DataFrame"] | None = None
    interrupted: bool = False

    def __post_init__(self) -> None:
        self.vault: Vault = open_vault(self.control)

    def run(self, request: Request) -> Document:
        """The result, also of a run that ended in an error. Raises only if not even that could be sealed."""
        try:
            with self.engine.borrowed():
                sealed = _Attempt(self, request).run()
        except ControlError:
            raise
        except Exception as error:
            cause = cause_of(error)
            delivery.page_error(self.control, label_of(request.period), cause)
            if isinstance(error, EvidenceError):  # which no retry would mend
                raise
            raise RunError(cause) from error
        undelivered = delivery.after_run(self.control, self.vault, sealed)
        return result_of(sealed, self.vault) | {"undelivered": undelivered}


class _Attempt:
    def __init__(self, runner: Runner, request: Request) -> None:
        self._runner, self._request = runner, request
        self._control, self._vault = runner.control, runner.vault
        self._output = Location(self._control.output.delta)
        self._work = WorkArea(self._output, self._control.control_id)
        self._started_at: datetime = now()
        self._sides: tuple[Side, Side] = open_sides(self._control, runner.engine, self._work.own, runner.frames)
        systems: dict[str, str] = {side.role: side.system for side in self._sides}
        self._concluder = Concluder(self._control, self._vault, runner.engine, systems)
        self._run_id: str | None = None

    def run(self) -> SealedRun:
        self._vault.preflight()
        unsealed = self._vault.recover()
        if earlier := self._already_sealed():
            log.info("this attempt was sealed before, as %s", earlier)
            return self._vault.run(earlier)
        try:
            for run_id, attempt in unsealed.items():
                if attempt and attempt == self._request.attempt:
                    self._concluder.table.drop(run_id)
            return self._reconcile()
        except ControlError:
            self._clear_unless_resumable()
            raise
        except (Exception, KeyboardInterrupt) as error:
            yarn.leave_to_the_next_driver()
            log.debug("the run failed", exc_info=error)
            self._runner.interrupted = isinstance(error, KeyboardInterrupt)
            self._clear_unless_resumable()
            return self._seal_error(error)

    def _already_sealed(self) -> str | None:
        attempt, period = self._request.attempt, label_of(self._request.period)
        for run in self._vault.runs():
            same = attempt and (run["attempt"], run["period"], run["kind"]) == (attempt, period, self._request.kind)
            if same and run["status"] != "error":
                return str(run["run_id"])
        return None

    def _reconcile(self) -> SealedRun:
        runner, request, work = self._runner, self._request, self._work
        runner.engine.require(self._output.spark_settings())
        self._concluder.table.check()
        findings, sweep = self._read()
        # A driver that its cluster had given up for lost may have gone on, and finished first.
        self._vault.chain.refresh()
        if earlier := self._already_sealed():
            work.clear(work.own)
            return self._vault.run(earlier)
        late_events.journal(sweep, findings, self._concluder)
        self._run_id = self._vault.claim(request.attempt)
        sealed, _ = self._concluder.conclude(self._run_id, findings)
        attempts = {Location(chunk.folder.rpartition("/")[0]) for chunk in findings.chunks}
        work.clear(*([work.checkpoints(findings.resume_key)] if findings.resume_key else []), work.own, *attempts)
        return sealed

    def _read(self) -> tuple[Findings, late_events.Sweep | None]:
        """Pins the sides again after an interruption. A long run then goes on from its finished chunks."""
        runner, work = self._runner, self._work
        interruptions: list[str] = []
        fruitless = 0
        while True:
            finished = work.checkpointed
            request = replace(self._request, fresh=self._request.fresh and not work.checkpointed)
            try:
                with pinned(self._control, self._sides, request.period) as pair:
                    comparison = Comparison(self._control, pair, runner.engine, request.period, request.strategy)
                    findings = examine(comparison, request, self._vault, work, runner.progress, self._started_at)
                    findings.notes += [f"{reason}, so both sides were pinned again" for reason in interruptions]
                    return findings, late_events.examine_earlier(comparison, findings, self._vault, work)
            except InterruptedReadError as error:
                interruptions.append(str(error))
                fruitless += work.checkpointed == finished
                if fruitless == _FRUITLESS_PINS or len(interruptions) == _PINS:
                    raise RunError(f"{error}, at the last of {len(interruptions)} tries: run again") from error
                log.warning("%s; pinning both sides again", error)
                self._sides = open_sides(self._control, runner.engine, work.own, runner.frames)

    def _clear_unless_resumable(self) -> None:
        if not self._work.checkpointed:
            self._work.clear(self._work.own)

    def _seal_error(self, error: BaseException) -> SealedRun:
        cause, request = cause_of(error), self._request
        try:
            # The verdict may have been sealed just before the failure; it then stands.
            if self._run_id and self._run_id not in self._vault.recover():
                return self._vault.run(self._run_id)
            if self._run_id:
                self._concluder.table.drop(self._run_id)
            read_points: Document = {side.role: side.read_point for side in self._sides}
            return self._concluder.seal_error(request, self._started_at, cause, [read_points])
        except Exception as second:
            raise RunError(f"{cause}; and no record of it could be sealed: {cause_of(second)}") from second
