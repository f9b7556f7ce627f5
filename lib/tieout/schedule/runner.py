"""Runs what a command asks for, with all that is due around it, and then delivers once."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, partial
from typing import TYPE_CHECKING

from tieout.connectors.failure import cause_of
from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.delivery import deliver
from tieout.delivery.history import history_of
from tieout.diff.engine import Engine
from tieout.diff.pair import Sides, open_sides
from tieout.engines.choice import Engines
from tieout.errors import ControlError, EvidenceError, RunError
from tieout.evidence.records.run import VerdictManifest
from tieout.evidence.writer import EvidenceWriter
from tieout.history.incidents import references
from tieout.model.environment import Environment
from tieout.model.period import Period
from tieout.model.plan import ROLES, Role
from tieout.model.progress import Progress
from tieout.model.verdict import EngineName, RunKind, Status
from tieout.report.result import RunResult
from tieout.run.attempt import sealed_already
from tieout.run.baseline import EarlierDays
from tieout.run.outputs import Outputs
from tieout.run.request import Request
from tieout.run.seal import seal_error
from tieout.runtime import yarn
from tieout.runtime.disks import with_free_space
from tieout.runtime.duck import LazyDuck
from tieout.runtime.evidence import open_evidence
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.schedule.earlier_days import check_earlier_days
from tieout.schedule.executor import Executor, RunEnd
from tieout.schedule.loop import Loop, fails_anew, failure_in_words

if TYPE_CHECKING:
    from tieout.connectors.viewed import Given

log = logging.getLogger(__name__)
MAX_BACKFILL_DAYS = 1000


@dataclass(frozen=True)
class _Done:
    ended: RunEnd
    rechecks: Sequence[VerdictManifest] = ()  # those that the run itself called for
    error: str | None = None  # why those could not be finished
    before: Sequence[VerdictManifest] = ()  # the rechecks of its look-back, for which its own checks answer


@dataclass
class Runner:
    """Runs requests of one control, on one engine."""

    control: Control
    spark: LazySpark
    environment: Environment = field(default_factory=Environment)
    progress: Progress = field(default_factory=Progress)
    frames: Mapping[Role, "Given"] | None = None  # in place of the control's sides
    engine: EngineName = EngineName.AUTO
    duck: LazyDuck | None = None  # where it shares one
    notifies: bool = True  # if not, its project sends one message for all of its controls

    def __post_init__(self) -> None:
        self.evidence: EvidenceWriter = open_evidence(self.control, clock=self.environment.clock)
        self.engines = Engines(self.engine, self.spark, self.environment.sizes, self.duck)
        self._signalled = False
        self._open: list[Side] = []

    def run(self, request: Request, just_run: Collection[date] | None = ()) -> RunResult:
        """Return the result, also of a run that ended in an error. Raise if not even that could be sealed, and after
        sealing an error that the control's author must fix. `just_run` is for a backfill: see `check_earlier_days`."""
        control, evidence = self.control, self.evidence
        try:
            with self.spark.borrowed():
                done = self.engines.run(partial(self._work, request, just_run))
        except Exception as error:
            cause = with_free_space(cause_of(error), control)
            deliver.page_error(control, request.label, cause)
            if self.notifies:
                deliver.tell_error(control, evidence)
            if isinstance(error, ControlError | EvidenceError):  # which no retry would fix
                raise
            raise RunError(cause) from error
        sealed, stopped_by = done.ended
        if done.error:
            deliver.page_error(control, request.label, done.error)
        undelivered = deliver.after_run(control, evidence, sealed.manifest, notifies=self.notifies)
        if isinstance(stopped_by, ControlError):
            raise stopped_by
        self._signalled |= isinstance(stopped_by, KeyboardInterrupt)
        result = RunResult.of_run(sealed, evidence.store.location, references(evidence.entries), undelivered)
        unapproved = history_of(control, evidence).versions.awaited_by(self._place_of(result.run_id))
        return _with_rechecks(result.model_copy(update={"unapproved_change": unapproved}), done)

    def each_day(self, request: Request, days: Period) -> Iterator[RunResult]:
        """Run the request for each of the days in turn, or once if the control has no `period`. Only the last that has
        closed looks back. An error does not stop it, but a signal does."""
        if len(days.days()) > MAX_BACKFILL_DAYS:
            raise ControlError(f"--from and --to take at most {MAX_BACKFILL_DAYS} days")
        if not self.control.period:
            yield self.run(request)
            return
        last = min(days.last, self.control.calendar.last_closed_day(self.environment.clock()).first)
        for day in days.days():
            just_run = [earlier for earlier in days.days() if earlier < day] if day >= last else None
            yield self.run(replace(request, period=Period.day(day, self.control.timezone)), just_run)
            if self._signalled:
                return

    def sides(self, scratch: Location) -> Sides:
        if self._signalled:
            raise KeyboardInterrupt
        sizes, duck = self.environment.sizes, self.engines.current.duck
        sides = open_sides(self.control, self.spark, scratch, self.frames, sizes, duck)
        self._open = list(sides)
        return sides

    def stop(self) -> None:
        """Do from another thread what a signal does: end the queries, so that the run is sealed as an error. A
        run that has read all that it needs goes on to its verdict."""
        self._signalled = True
        for side in self._open:
            if side.connection.is_database:
                side.snapshot.release()

    def _work(self, request: Request, just_run: Collection[date] | None, engine: Engine) -> _Done:
        """Check earlier days, run the request, and run whatever that has made stale."""
        control, evidence, moment = self.control, self.evidence, self.environment.clock()
        evidence.preflight()
        ours = {request.attempt, request.recheck_token} - {None}
        unsealed = [run_id for run_id, token in evidence.recover().items() if token in ours]
        try:
            outputs = Outputs.of(control, evidence, engine, self.sides(Location(control.output.delta)))
        except ControlError as error:
            outputs = Outputs(control, evidence, engine, ROLES[0], ROLES[1], stand_in=bool(self.frames))
            return _Done(RunEnd(seal_error(outputs, request, moment, cause_of(error), {}), error))
        prepare = cache(partial(self._prepare, outputs, unsealed))
        executor = Executor(
            outputs,
            self.sides,
            self.environment,
            self.progress,
            prepare,
            self.engines.needs_spark_for,
            lambda: self._signalled,
        )
        loop, earlier = Loop(executor, request.recheck_token), sealed_already(outputs, request, moment)
        loop.adopt(after=earlier.manifest.run_id if earlier else None)
        follows_days = bool(control.period and request.reads_whole_days and not outputs.stand_in)
        if earlier:
            log.info("this attempt was sealed before, as %s", earlier.manifest.run_id)
            ended, count = RunEnd(earlier), 0
        else:
            before = self._earlier_days(loop, request, just_run) if follows_days else EarlierDays()
            ended, count = executor.run(request, before), len(loop.runs)
        if not follows_days or just_run is None or ended.run.manifest.status is Status.ERROR:
            return _Done(ended)
        try:
            loop.run_stale_days()
        except (Exception, KeyboardInterrupt) as error:
            return _Done(ended, loop.runs[count:], self._cause_of(executor, error), loop.runs[:count])
        return _Done(ended, loop.runs[count:], before=loop.runs[:count])

    def _earlier_days(self, loop: Loop, request: Request, just_run: Collection[date] | None) -> EarlierDays:
        """Only the daily run of a closed day looks back."""
        period = request.period
        closed = period and period.is_day and period.cutoff(self.control.close_out) <= self.environment.clock()
        if not (closed and request.kind is RunKind.DAILY):
            return EarlierDays()
        try:
            return check_earlier_days(loop, request, just_run)
        except (Exception, KeyboardInterrupt) as error:
            return EarlierDays(error=self._cause_of(loop.executor, error))

    def _prepare(self, outputs: Outputs, unsealed: Collection[str]) -> None:
        for run_id in unsealed:
            outputs.drop(run_id)
        self.spark.reach(Location(self.control.output.delta))
        for table in outputs.tables:
            table.check()

    def _cause_of(self, executor: Executor, error: BaseException) -> str:
        """An error on other days does not keep the requested one from being read."""
        if executor.leaves_no_record(error):
            raise error
        yarn.leave_to_the_next_driver()
        log.debug("other days could not be checked", exc_info=error)
        self._signalled |= isinstance(error, KeyboardInterrupt)
        return with_free_space(cause_of(error), self.control)

    def _place_of(self, run_id: str) -> int:
        return next(run.sequence for run in reversed(self.evidence.entries.runs) if run.run_id == run_id)


def _with_rechecks(result: RunResult, done: _Done) -> RunResult:
    """A command that has found another day to fail, or could not check it, does not end in a pass."""
    failed = [manifest for manifest in done.rechecks if fails_anew(manifest)]
    sentences = list(map(failure_in_words, failed))
    update: dict[str, object] = {"rechecks": tuple(manifest.run_id for manifest in done.rechecks) or None}
    own = [result.run_id] if result.status is Status.FAIL else []
    update["failed_runs"] = (*(manifest.run_id for manifest in (*filter(fails_anew, done.before), *failed)), *own)
    if failed and result.status is Status.PASS:
        update |= {"status": Status.FAIL, "headline": f"{sentences.pop(0)}.", "incident_id": failed[0].incident_id}
    elif done.error and result.status is Status.PASS:
        update |= {"status": Status.ERROR, "error": done.error}
    return result.model_copy(update=update | {"notes": (*result.notes, *sentences)})
