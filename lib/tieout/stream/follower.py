"""`tieout stream`: a Structured Streaming query that hands each trigger's messages to the check."""

import logging
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery

from tieout.connectors.failure import cause_of
from tieout.control.control import Control
from tieout.delivery import deliver as delivery
from tieout.diff.comparison import Comparison
from tieout.diff.pair import open_sides, pinned, read_points
from tieout.engines.spark.engine import SparkEngine
from tieout.errors import ControlError, RunError, TieoutError
from tieout.evidence.records.drift import Drift, StreamSummary
from tieout.evidence.records.read_point import unknown_positions
from tieout.model.environment import Environment
from tieout.model.period import milliseconds
from tieout.model.verdict import RunKind, Status, Strategy
from tieout.run.coverage import version_of
from tieout.run.outputs import Outputs
from tieout.run.request import Request
from tieout.run.seal import seal_error
from tieout.runtime.evidence import open_evidence
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.stream import topic
from tieout.stream.episodes import ATTEMPT, Episodes
from tieout.stream.health import HealthTracker
from tieout.stream.result import RaisedEpisode, StreamResult
from tieout.stream.rules import TRIGGERS_TO_CONFIRM, check_streamable
from tieout.stream.state import FRESH, State, StateStore
from tieout.stream.trigger import Trigger, TriggerOutcome

log = logging.getLogger(__name__)
_TRIES = 3  # of one trigger, so that a fail-over does not end the stream
_LONGEST_WAIT_SECONDS = 20


class Stream:
    """Follows one control's topic."""

    def __init__(self, control: Control, spark: LazySpark, environment: Environment | None = None) -> None:
        self._control, self._config, self._spark = control, check_streamable(control), spark
        environment = environment or Environment()
        self._clock, self._sizes = environment.clock, environment.sizes
        self._output = Location(control.output.delta)
        self._evidence = open_evidence(control, clock=self._clock)
        place = self._config.checkpoint
        checkpoint = Location(place) if place else self._output / "_stream" / control.control_id
        self._store = StateStore(checkpoint, self._evidence)
        self._outputs = Outputs.of(control, self._evidence, SparkEngine(spark), open_sides(control, spark))
        self._books = HealthTracker(self._config, self._outputs)
        self._stopping, self._busy = threading.Event(), threading.Lock()
        self._failure: Exception | None = None
        self._undelivered = True
        self._first_checked_at = 0
        self._state = State()
        self._entries_before = 0
        self.counts: Counter[str] = Counter()

    @property
    def sealed(self) -> dict[str, Drift]:
        """What each of its runs has raised and closed, by the run's id."""
        runs = (run for run in self._evidence.entries.runs if run.sequence > self._entries_before)
        return {run.run_id: run.stream for run in runs if run.stream}

    @property
    def seconds(self) -> float:
        """The time from its first trigger to its latest."""
        return ((self._state.checked_at or 0) - self._first_checked_at) / 1000 if self.counts else 0

    def has_run_for(self, seconds: float) -> bool:
        """Whether it has, in enough triggers to confirm what its first one found."""
        return self.seconds >= seconds and self.counts["triggers"] > TRIGGERS_TO_CONFIRM

    def run(self, done: Callable[[], bool], *, fresh: bool = False) -> StreamResult:
        """Runs until `done` or a signal. Whatever else ends it is sealed as an error, paged, and raised."""
        started_at = self._clock()
        try:
            with self._alone(), self._spark.borrowed():
                self._prepare(fresh)
                self._follow(done)
                return self._conclude()
        except Exception as error:
            # Once it has run, a control that no longer fits its tables is an outage like any other.
            if isinstance(error, ControlError) and self._state.batch < 0:
                raise
            cause = cause_of(error)
            with suppress(Exception):
                seal_error(self._outputs, Request(RunKind.STREAM, None), started_at, cause, {})
            delivery.page_error(self._control, "its stream", cause)
            delivery.tell_error(self._control, self._evidence)
            if isinstance(error, TieoutError):
                raise
            raise RunError(cause) from error

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Keeps a second stream off the checkpoint. On S3 there is no lock, and Spark's offset log notices one."""
        checkpoint = self._store.checkpoint
        if checkpoint.on_s3:
            yield
            return
        try:
            held = FileLock(Path(checkpoint.uri, "lock")).acquire(timeout=0)
        except Timeout:
            raise ControlError(f"another stream is using {checkpoint.uri}: stop that one first") from None
        with held:
            yield

    def _prepare(self, fresh: bool) -> None:
        self._evidence.preflight()
        self._entries_before = len(self._evidence.entries)
        for place in (self._output, self._store.checkpoint):
            self._spark.reach(place)
        self._outputs.table.check()
        with pinned(self._control, open_sides(self._control, self._spark)) as pair:
            check_streamable(self._control, pair)
            self._books.version = version_of(self._control, pair)
        if fresh:
            with suppress(RunError):  # what can still be read of its last interval is evidence
                if interval := self._store.load().interval:
                    self._books.seal(interval)
            self._books.summaries.clear()
            self._store.clear()
        self._state = self._store.load()
        if self._state.checked_at is None and (summaries := self._evidence.entries.of(StreamSummary)):
            self._state.checked_at = milliseconds(summaries[-1].body.to)
        self._recover()

    def _recover(self) -> None:
        """Reads the open episodes from the evidence, which a stopped trigger may have added to."""
        for run_id, attempt in self._evidence.recover().items():
            if attempt == ATTEMPT:
                self._outputs.table.drop(run_id)
        self._episodes = Episodes.of(self._evidence, len(self._control.key), self._clock() - self._config.grace)
        self._undelivered = True

    def _follow(self, done: Callable[[], bool]) -> None:
        messages = topic.messages(self._spark.session, self._config, self._control.control_id)
        writer = messages.writeStream.foreachBatch(self._on_batch).queryName(f"tieout {self._control.control_id}")
        writer = writer.trigger(processingTime=f"{milliseconds(self._config.trigger)} milliseconds")
        query = writer.option("checkpointLocation", self._store.offsets.for_spark).start()
        with suppress(ValueError):  # off the main thread
            signal.signal(signal.SIGINT, signal.default_int_handler)  # PySpark's own would cancel the trigger's jobs
        log.info("following %s", self._config.topic)
        try:
            with suppress(KeyboardInterrupt):
                while query.isActive and not (self.counts and done()):
                    time.sleep(0.2)
            if not query.isActive:
                raise self._failure or _why_it_ended(query)
        finally:
            self._stopping.set()
            with self._busy:  # only to wait for the trigger: a later one takes the lock to find that it must not run
                pass
            with suppress(Exception):
                query.stop()
        if self._failure:  # it was stopped between two tries
            raise self._failure

    def _on_batch(self, messages: DataFrame, batch: int) -> None:
        """Returning lets Spark commit the offsets, so it returns only once the state holds the batch."""
        with self._busy:
            for tries_left in reversed(range(_TRIES)):
                if self._stopping.is_set():
                    raise RunError("the stream is stopping")
                try:
                    if self._failure:
                        self._recover()
                    self._check(messages, batch)
                    self._failure = None
                    return
                except Exception as error:
                    self._failure = error
                    log.debug("the trigger failed", exc_info=error)
                    if not tries_left or isinstance(error, ControlError):
                        raise RunError("the trigger failed") from None
                    log.warning("trying the trigger again: %s", cause_of(error))
                    self._stopping.wait(min(self._config.trigger.total_seconds(), _LONGEST_WAIT_SECONDS))

    def _check(self, messages: DataFrame, batch: int) -> None:
        if batch == self._state.batch:  # it was finished, and the process ended before Spark's commit
            return
        if batch != self._state.batch + 1:
            raise ControlError(f"the offsets and the state in {self._store.checkpoint.uri} do not agree: {FRESH}")
        started, sides = time.monotonic(), open_sides(self._control, self._spark)
        entries = len(self._evidence.entries)
        with pinned(self._control, sides) as pair:
            moment = self._clock()
            check_streamable(self._control, pair)
            self._books.version = version_of(self._control, pair)
            comparison = Comparison(self._control, pair, self._outputs.engine, self._sizes, None, Strategy.ROWS)
            erased = self._evidence.entries.erased.keys
            trigger = Trigger(comparison, self._spark, self._config, self._store, self._state, batch, moment, erased)
            # After a restart, the first trigger may hold old offsets, and its target has had no second look.
            outcome = trigger.run(messages, self._episodes, self._outputs, may_raise=bool(self.counts))
        for note in unknown_positions([read_points(sides)]):
            outcome.counts["unknown_positions"] += 1
            log.warning("%s", note)
        state = self._books.after(self._state, batch, milliseconds(moment), outcome, len(self._episodes.open))
        self._store.save(state)
        self._state, self._first_checked_at = state, self._first_checked_at or milliseconds(moment)
        self._undelivered |= len(self._evidence.entries) > entries
        self._deliver()
        self._tell(outcome, batch, time.monotonic() - started)

    def _deliver(self) -> None:
        if self._undelivered:
            problems = delivery.deliver(self._control, self._evidence)
            self._undelivered = bool(problems)
            for problem in problems:
                log.warning("%s; the next trigger tries again", problem)

    def _tell(self, outcome: TriggerOutcome, batch: int, seconds: float) -> None:
        if outcome.sealed:
            for episode in outcome.sealed.episodes:
                log.warning("drift, %s: %s", episode.incident_id, episode.description)
            for incident in outcome.sealed.healed:
                log.info("%s has healed", incident)
        counts = outcome.counts
        log.info(
            "trigger %d: %d events, %d keys checked, %d pending, %d drifted%s, in %.1f s",
            *(batch, counts["events"], counts["keys_checked"], outcome.pending_keys, len(self._episodes.open)),
            *(f"; swept {counts['rows_swept']} rows" if counts["sweeps"] else "", seconds),
        )
        self.counts.update(+counts, triggers=1)

    def _conclude(self) -> StreamResult:
        interval = self._state.interval
        if not (self.counts and interval):
            raise RunError("the stream was stopped before its first trigger had finished")
        self._books.seal(interval)
        self._undelivered = True
        self._deliver()
        sealed, summaries = self.sealed, self._books.summaries
        return StreamResult.of(
            control_id=self._control.control_id,
            status=Status.passing_if(all(summary.status is Status.PASS for summary in summaries)),
            counts=self.counts,
            episodes=[RaisedEpisode.of(each, run_id=run) for run, drift in sealed.items() for each in drift.episodes],
            healed=[incident for drift in sealed.values() for incident in drift.healed],
            summaries=summaries,
            **interval.latest,
        )


def _why_it_ended(query: StreamingQuery) -> RunError:
    error = query.exception()
    cause = cause_of(error) if error else "the query was stopped"
    return RunError(f"{cause}: {FRESH}" if "failOnDataLoss" in str(error) else cause)
