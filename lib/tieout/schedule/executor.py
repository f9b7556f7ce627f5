"""Sees one request through. Whatever stops it, it ends as an `error` and never as a pass."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from tieout.connectors.failure import cause_of
from tieout.delivery.history import history_of
from tieout.diff.pair import Sides, read_points
from tieout.errors import ClockError, ControlError, InterruptedReadError, RunError
from tieout.evidence.records.run import SealedRun
from tieout.history.history import History
from tieout.model.environment import Environment
from tieout.model.progress import Progress
from tieout.run.attempt import Attempt
from tieout.run.baseline import Baseline, EarlierDays
from tieout.run.conclude import conclude
from tieout.run.outputs import Outputs
from tieout.run.reconcile import reconcile
from tieout.run.request import Request
from tieout.run.seal import seal_error
from tieout.runtime import yarn
from tieout.runtime.disks import with_free_space
from tieout.runtime.location import Location
from tieout.schedule.baseline import baseline_for

log = logging.getLogger(__name__)
_T = TypeVar("_T")
_FRUITLESS_PINS, _PINS = 3, 20


class RunEnd(NamedTuple):
    run: SealedRun
    stopped_by: BaseException | None = None


@dataclass
class Executor:
    outputs: Outputs
    open_sides: Callable[[Location], Sides]
    environment: Environment
    progress: Progress
    prepare: Callable[[], None]  # readies the places that a run writes to
    starts_over: Callable[[BaseException], bool]  # whether the command will try again on another engine
    is_signalled: Callable[[], bool]
    _history: tuple[int, History] | None = None

    @property
    def history(self) -> History:
        """Return the history, as of the entries that have been read so far."""
        evidence = self.outputs.evidence
        if self._history is None or self._history[0] != len(evidence.entries):
            self._history = len(evidence.entries), history_of(self.outputs.control, evidence)
        return self._history[1]

    def baseline(self, request: Request) -> Baseline:
        return baseline_for(self.history, request, self.environment.clock(), stand_in=self.outputs.stand_in)

    def run(self, request: Request, earlier: EarlierDays | None = None) -> RunEnd:
        """Seal a verdict, or else the error that stood in its way."""
        attempt = self._attempt(request, replace(self.baseline(request), earlier=earlier or EarlierDays()))
        try:
            self.prepare()
            sealed = _pinning_again_if_need_be(attempt, reconcile)
            attempt.work.clear(*attempt.spent_folders)
            _clear_unless_wanted(attempt, wanted=not attempt.work.is_alone)
        except (Exception, KeyboardInterrupt) as error:
            if self.leaves_no_record(error):
                attempt.work.clear(attempt.work.own)
                raise
            yarn.leave_to_the_next_driver()
            error = KeyboardInterrupt() if self.is_signalled() else error
            log.debug("the run failed", exc_info=error)
            try:
                return RunEnd(_seal_error(attempt, error), error)
            finally:
                _clear_unless_wanted(attempt, wanted=True)
        finally:
            attempt.work.let_go()
        return RunEnd(sealed)

    def read(self, request: Request, work: Callable[[Attempt], _T]) -> _T:
        """Do work that pins the sides and is no run. Its errors are the caller's to seal."""
        attempt = self._attempt(request, self.baseline(request))
        try:
            self.prepare()
            return _pinning_again_if_need_be(attempt, work)
        finally:
            attempt.work.clear(attempt.work.own)

    def leaves_no_record(self, error: BaseException) -> bool:
        return isinstance(error, ClockError) or self.starts_over(error)

    def _attempt(self, request: Request, baseline: Baseline) -> Attempt:
        return Attempt(self.outputs, request, baseline, self.open_sides, self.environment, self.progress)


def _pinning_again_if_need_be(attempt: Attempt, work: Callable[[Attempt], _T]) -> _T:
    """Start over after an interrupted read. A long run then goes on from its saved chunks."""
    fruitless = 0
    while True:
        saved = attempt.work.saved_chunks
        try:
            return work(attempt)
        except InterruptedReadError as error:
            attempt.interruptions.append(str(error))
            fruitless += attempt.work.saved_chunks == saved
            if fruitless == _FRUITLESS_PINS or len(attempt.interruptions) == _PINS:
                raise RunError(f"{error}, at the last of {len(attempt.interruptions)} tries: run again") from error
            log.warning("%s; pinning both sides again", error)


def _clear_unless_wanted(attempt: Attempt, *, wanted: bool) -> None:
    """Remove the attempt's folder, unless it has saved chunks and another attempt may want them."""
    if not (wanted and attempt.work.saved_chunks):
        attempt.work.clear(attempt.work.own)


def _seal_error(attempt: Attempt, error: BaseException) -> SealedRun:
    """Seal the error with what had been found by then, or else by itself."""
    cause, findings = with_free_space(cause_of(error), attempt.control), attempt.so_far
    # Storing that has failed would fail again. After a signal, only a finished read is worth the time.
    keeps = not (findings and findings.unfinished) if isinstance(error, KeyboardInterrupt) else not attempt.run_id
    try:
        if sealed := _sealed_or_dropped(attempt):
            return sealed
        if findings and keeps:
            try:
                return conclude(
                    attempt.outputs, attempt.claim(findings), replace(findings, error=cause), attempt.baseline
                ).run
            except Exception as second:
                log.warning("what was found before the error could not be sealed with it: %s", cause_of(second))
        points = read_points(attempt.sides) if attempt.sides else {}
        return _sealed_or_dropped(attempt) or seal_error(
            attempt.outputs, attempt.request, attempt.started_at, cause, points
        )
    except Exception as second:
        kind = ControlError if isinstance(error, ControlError) else RunError
        raise kind(f"{cause}; and no record of it could be sealed: {cause_of(second)}") from second


def _sealed_or_dropped(attempt: Attempt) -> SealedRun | None:
    """A verdict that was sealed just before the failure stands. Otherwise its rows leave the tables."""
    run_id, attempt.run_id = attempt.run_id, None
    if run_id and run_id not in attempt.evidence.recover():
        return attempt.evidence.run(run_id)
    if run_id:
        attempt.outputs.drop(run_id)
    return None
