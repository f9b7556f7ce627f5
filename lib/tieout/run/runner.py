"""Sees a run through. Whatever stops it, it ends as an `error` and never as a pass."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from tieout.connectors.failure import cause_of
from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.delivery import deliver
from tieout.delivery.history import history_of
from tieout.diff.engine import Engine
from tieout.diff.pair import Sides, open_sides, read_points
from tieout.engines.choice import Engines
from tieout.errors import ControlError, EvidenceError, InterruptedReadError, RunError
from tieout.evidence.records.run import SealedRun
from tieout.history.incidents import references
from tieout.model.period import Period, label_of
from tieout.model.plan import ROLES, Role
from tieout.model.progress import Progress
from tieout.model.surroundings import Surroundings
from tieout.model.verdict import EngineName
from tieout.report.result import RunResult
from tieout.run.attempt import Attempt
from tieout.run.outputs import Outputs
from tieout.run.reconcile import conclude, reconcile
from tieout.run.request import Request
from tieout.run.seal import seal_error
from tieout.runtime import yarn
from tieout.runtime.duck import LazyDuck
from tieout.runtime.evidence import open_evidence
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

log = logging.getLogger(__name__)
MAX_BACKFILL_DAYS = 1000
_FRUITLESS_PINS, _PINS = 3, 20


@dataclass
class Runner:
    """Runs requests of one control, on one engine."""

    control: Control
    spark: LazySpark
    surroundings: Surroundings = field(default_factory=Surroundings)
    progress: Progress = field(default_factory=Progress)
    frames: Mapping[Role, "DataFrame"] | None = None  # in the place of the control's sides
    engine: EngineName = EngineName.AUTO
    duck: LazyDuck | None = None  # where it shares one
    notifies: bool = True  # if not, its project sends one message for all of its controls

    def __post_init__(self) -> None:
        self.evidence = open_evidence(self.control, clock=self.surroundings.clock)
        self.engines = Engines(self.engine, self.spark, self.surroundings.sizes, self.duck)
        self._signalled = False
        self._open: list[Side] = []

    def run(self, request: Request) -> RunResult:
        """The result, also of a run that ended in an error. It raises if not even that could be sealed, and after
        sealing an error that the control's author must mend."""
        control, evidence = self.control, self.evidence
        try:
            with self.spark.borrowed():
                sealed, stopped_by = self.engines.run(partial(self._conclude, request))
        except Exception as error:
            cause = cause_of(error)
            deliver.page_error(control, label_of(request.period), cause)
            if self.notifies:
                deliver.tell_error(control, evidence)
            if isinstance(error, ControlError | EvidenceError):  # which no retry would mend
                raise
            raise RunError(cause) from error
        undelivered = deliver.after_run(control, evidence, sealed.manifest, notifies=self.notifies)
        if isinstance(stopped_by, ControlError):
            raise stopped_by
        self._signalled |= isinstance(stopped_by, KeyboardInterrupt)
        result = RunResult.of_run(sealed, evidence.store.location, references(evidence.entries), undelivered)
        (stretch,) = (seen.stretch for seen in history_of(control, evidence).runs if seen.run.run_id == result.run_id)
        unapproved = (stretch.waits_for or stretch).change_id if stretch and not stretch.counts else None
        return result.model_copy(update={"unapproved_change": unapproved})

    def each_day(self, request: Request, days: Period) -> Iterator[RunResult]:
        """Runs the request for each of the days in turn, or once if the control has no `period`. An error does not
        stop it, but a signal does."""
        if len(days.days()) > MAX_BACKFILL_DAYS:
            raise ControlError(f"--from and --to take at most {MAX_BACKFILL_DAYS} days")
        for period in (
            [Period.day(day, self.control.timezone) for day in days.days()] if self.control.period else [None]
        ):
            yield self.run(replace(request, period=period))
            if self._signalled:
                return

    def sides(self, scratch: Location) -> Sides:
        if self._signalled:
            raise KeyboardInterrupt
        sizes, duck = self.surroundings.sizes, self.engines.current.duck
        sides = open_sides(self.control, self.spark, scratch, self.frames, sizes, duck)
        self._open = list(sides)
        return sides

    def stop(self) -> None:
        """Does from another thread what a signal does: ends the queries, so that the run is sealed as an error. A
        run that has read all that it needs goes on to its verdict."""
        self._signalled = True
        for side in self._open:
            if side.connection.is_database:
                side.snapshot.release()

    def _conclude(self, request: Request, engine: Engine) -> tuple[SealedRun, BaseException | None]:
        """Seals a verdict; or else the error that stood in its way, which it returns too."""
        control, evidence = self.control, self.evidence
        evidence.preflight()
        unsealed = evidence.recover()
        try:
            attempt = Attempt(control, evidence, engine, request, self.sides, self.surroundings, self.progress)
        except ControlError as error:
            outputs = Outputs(control, evidence, engine, ROLES[0], ROLES[1], stand_in=bool(self.frames))
            return seal_error(outputs, request, self.surroundings.clock(), cause_of(error), {}), error
        if earlier := attempt.sealed_already():
            log.info("this attempt was sealed before, as %s", earlier.manifest.run_id)
            return earlier, None
        try:
            for run_id, token in unsealed.items():
                if token and token == request.attempt:
                    attempt.outputs.drop(run_id)
            self.spark.reach(Location(control.output.delta))
            for table in attempt.outputs.tables:
                table.check()
            sealed = _pinning_again_if_need_be(attempt)
            attempt.work.clear(*attempt.spent_folders)
            _clear_unless_wanted(attempt, wanted=not attempt.work.is_alone)
        except (Exception, KeyboardInterrupt) as error:
            if self.engines.can_mend(error):
                attempt.work.clear(attempt.work.own)
                raise
            yarn.leave_to_the_next_driver()
            error = KeyboardInterrupt() if self._signalled else error
            log.debug("the run failed", exc_info=error)
            try:
                return _seal_error(attempt, error), error
            finally:
                _clear_unless_wanted(attempt, wanted=True)
        finally:
            attempt.work.let_go()
        return sealed, None


def _pinning_again_if_need_be(attempt: Attempt) -> SealedRun:
    """Reconciles, and starts over after an interrupted read. A long run then goes on from its saved chunks."""
    fruitless = 0
    while True:
        saved = attempt.work.saved_chunks
        try:
            return reconcile(attempt)
        except InterruptedReadError as error:
            attempt.interruptions.append(str(error))
            fruitless += attempt.work.saved_chunks == saved
            if fruitless == _FRUITLESS_PINS or len(attempt.interruptions) == _PINS:
                raise RunError(f"{error}, at the last of {len(attempt.interruptions)} tries: run again") from error
            log.warning("%s; pinning both sides again", error)


def _clear_unless_wanted(attempt: Attempt, *, wanted: bool) -> None:
    """Removes the attempt's folder, unless it has saved chunks and another attempt may want them."""
    if not (wanted and attempt.work.saved_chunks):
        attempt.work.clear(attempt.work.own)


def _seal_error(attempt: Attempt, error: BaseException) -> SealedRun:
    cause = cause_of(error)
    if attempt.so_far and not attempt.run_id and not isinstance(error, KeyboardInterrupt):
        try:
            return conclude(attempt, replace(attempt.so_far, error=cause))
        except Exception as second:
            log.warning("what was found before the error could not be sealed with it: %s", cause_of(second))
    try:
        # The verdict may have been sealed just before the failure; it then stands.
        if attempt.run_id and attempt.run_id not in attempt.evidence.recover():
            return attempt.evidence.run(attempt.run_id)
        if attempt.run_id:
            attempt.outputs.drop(attempt.run_id)
        return seal_error(attempt.outputs, attempt.request, attempt.started_at, cause, read_points(attempt.sides))
    except Exception as second:
        kind = ControlError if isinstance(error, ControlError) else RunError
        raise kind(f"{cause}; and no record of it could be sealed: {cause_of(second)}") from second
