"""`tieout check`: tries each thing that a run needs, and gives the plan and its SQL. It leaves no record."""

from collections.abc import Callable
from functools import partial

from tieout.connectors.failure import cause_of
from tieout.connectors.masked_errors import without_values
from tieout.control.control import Control
from tieout.delivery import index, notices, timestamps
from tieout.diff.comparison import Comparison
from tieout.diff.layout import Layout
from tieout.diff.pair import open_sides, pinned
from tieout.diff.read import Read
from tieout.engines.choice import Engines
from tieout.errors import ControlError, EvidenceError, RunError, TieoutError
from tieout.model.environment import Environment
from tieout.model.period import label_of
from tieout.model.verdict import EngineName, Strategy
from tieout.onboarding import trials
from tieout.onboarding.readiness import EvidencePlace, Readiness, ShownPlan, SigningKey, Trial, TrialStatus, shown_plan
from tieout.run.loading import spark_for
from tieout.runtime.evidence import open_evidence
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.stream.rules import check_streamable
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.work_area import scratch_in


def preflight_of(
    control: Control, environment: Environment, asked: EngineName, spark: LazySpark | None = None
) -> "Preflight":
    """Holds the trials, on the engine that a run would use. A stream's is always Spark."""
    spark = spark or spark_for(control, kafka=control.stream is not None)
    engines = Engines(EngineName.SPARK if control.stream and asked is EngineName.AUTO else asked, spark)
    return engines.run(lambda _: Preflight(control, environment, spark, engines))


class Preflight:
    """Holds the trials. One's failure does not hold up another, so that one look shows all that is wrong."""

    def __init__(self, control: Control, environment: Environment, spark: LazySpark, engines: Engines) -> None:
        self._control, self._environment, self._spark = control, environment, spark
        self._engines, self._engine = engines, engines.current
        self._started = False
        self._tried: list[Trial] = []
        self._errors: list[Exception] = []
        self._layout: Layout | None = None
        self._place: EvidencePlace | None = None
        self._signing: SigningKey | None = None
        self.plan: ShownPlan | None = None
        self.readiness = self._run()

    @property
    def problem(self) -> TieoutError | None:
        """What went wrong. A wrong control outranks damaged evidence, and both outrank what may fix by itself."""
        kinds = (kind for kind in (ControlError, EvidenceError) if any(isinstance(e, kind) for e in self._errors))
        causes = [f"{trial.name}: {trial.detail}" for trial in self._tried if trial.status is TrialStatus.ERROR]
        return next(kinds, RunError)("\n".join(causes)) if causes else None

    def _run(self) -> Readiness:
        control, output = self._control, Location(self._control.output.delta)
        with self._spark.borrowed(), scratch_in(output, control.control_id) as scratch:
            self._try(self._engine.name, self._start)
            self._try("sides", partial(self._sides, scratch))
            self._try("delta", partial(self._delta, scratch))
            if control.stream and self._layout:
                self._try("topic", partial(trials.read_topic, control, self._spark))
        self._try("evidence", self._evidence)
        self._try("key", self._key)
        if control.output.index:
            self._try("index", partial(index.try_write, control.output.index, control.control_id))
        if control.alerts.pagerduty:
            from tieout.delivery import pagerduty

            self._try("pagerduty", partial(pagerduty.try_login, control.alerts.pagerduty))
        if control.alerts.servicenow:
            from tieout.delivery import servicenow

            self._try("servicenow", partial(servicenow.try_login, control.alerts.servicenow))
        if control.signing.timestamp:
            self._try("timestamp", partial(timestamps.try_authority, control.signing.timestamp))
        if control.alerts.notify or control.alerts.checkpoint:
            self._try("notify", partial(notices.try_addresses, control))
        readiness = Readiness(
            control_id=control.control_id,
            engine=self._engine.name,
            status="error" if self.problem else "ready",
            tried=tuple(self._tried),
            error=str(self.problem) if self.problem else None,
            evidence=self._place,
            signing=self._signing,
        )
        return Readiness.of(self.plan, readiness) if self.plan else readiness

    def _try(self, name: str, trial: Callable[[], str | None]) -> None:
        """Holds a trial, which returns what it did, or None if it could not be held."""
        try:
            detail = trial()
            status = TrialStatus.PASS if detail else TrialStatus.UNCHECKED
        except Exception as error:
            if self._engines.needs_spark_for(error):
                raise
            self._errors.append(error)
            status, detail = TrialStatus.ERROR, cause_of(error)
        self._tried.append(Trial(name=name, status=status, detail=detail or "it needs the engine and both sides first"))

    def _start(self) -> str:
        version, self._started = self._engine.start(0), True
        return f"{version} has started"

    def _sides(self, scratch: Location) -> str:
        control, spark = self._control, self._spark
        period = control.calendar.last_closed_day(self._environment.clock()) if control.period else None
        spark.reach(scratch)
        with pinned(control, open_sides(control, spark, scratch, duck=self._engine.duck), period) as pair:
            if control.stream:
                check_streamable(control, pair)
            comparison = Comparison(control, pair, self._engine, self._environment.sizes, period, Strategy.AUTO)
            self.plan = shown_plan(comparison)
            for read in comparison.reads(([comparison.scope], [comparison.scope]), (0, 0)) if self._started else ():
                self._try(read.relation.role, partial(self._read, comparison.layout, read))
        self._layout = comparison.layout
        return f"both were pinned, and each accepted the statements for {label_of(period)}"

    def _read(self, layout: Layout, read: Read) -> str:
        try:
            return trials.read_rows(self._engine, layout, read)
        except Exception as error:
            raise without_values(error) from None if self._control.masks else error

    def _delta(self, scratch: Location) -> str | None:
        if not (self._layout and self._started):
            return None
        return trials.store_a_discrepancy(self._control, self._engine, self._layout, scratch)

    def _evidence(self) -> str:
        evidence = open_evidence(self._control, clock=self._environment.clock)
        evidence.store.preflight()
        entries, store = len(evidence.entries), evidence.store
        table = DiscrepancyTable(Location(self._control.output.delta), evidence.control_id)
        for run_id in evidence.still_to_claim(table.files()):
            table.refuse_rows_of(run_id)
        self._place = EvidencePlace(location=store.location, retention_years=store.retention_years, entries=entries)
        return f"the chain's {entries:,} entries at {store.location} hold; {store.try_write()}"

    def _key(self) -> str:
        evidence = open_evidence(self._control)
        evidence.try_key()
        key, identity = evidence.signer.key, evidence.signer.identity
        self._signing = SigningKey(key_id=key.key_id, algorithm=key.algorithm, signed_by=identity)
        return f"a text was signed with the {key.algorithm} key {key.key_id} as {identity}, and verified"
