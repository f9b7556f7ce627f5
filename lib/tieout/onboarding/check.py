"""`tieout check`: tries each thing that a run needs, and gives the plan and its SQL. It leaves no record."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.control.references import RenewableSecret
from tieout.delivery import index
from tieout.diff.comparison import Comparison
from tieout.diff.pair import open_sides, pinned
from tieout.errors import ControlError, EvidenceError, RunError, TieoutError
from tieout.model.failure import cause_of
from tieout.model.formats import Document
from tieout.model.numbers import plain
from tieout.model.period import Period, label_of, now
from tieout.model.plan import ROLES, Column
from tieout.onboarding import trials
from tieout.run.loading import jar_features, open_vault
from tieout.run.manifest import unknown_positions
from tieout.runtime.location import Location
from tieout.runtime.spark import Engine
from tieout.sql import statements
from tieout.stream.rules import check_streamable
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.work_area import scratch_in

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass
class Preflight:
    """One trial's failure does not hold up another, so that one look shows all that is wrong."""

    control: Control
    plan: Document = field(default_factory=dict)
    tried: list[Document] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)

    def __post_init__(self) -> None:
        control = self.control
        self._engine = Engine(jar_features(control.without_secrets()) | ({"kafka"} if control.stream else set()))
        self._frames: list[DataFrame] = []
        self._comparison: Comparison | None = None

    @property
    def problem(self) -> TieoutError | None:
        """A wrong control outranks damaged evidence, and both outrank what may mend by itself."""
        kinds = (kind for kind in (ControlError, EvidenceError) if any(isinstance(e, kind) for e in self.errors))
        causes = [f"{line['name']}: {line['detail']}" for line in self.tried if line["status"] == "error"]
        return next(kinds, RunError)("\n".join(causes)) if causes else None

    def document(self) -> Document:
        problem = self.problem
        outcome = {"status": "error", "error": str(problem)} if problem else {"status": "ready"}
        return self.plan | {"control_id": self.control.control_id, "tried": self.tried} | outcome

    def run(self) -> None:
        control, output = self.control, Location(self.control.output.delta)
        with self._engine.borrowed(), scratch_in(output, control.control_id) as scratch:
            self._try("spark", lambda: f"Spark {self._engine.start(0).version} has started")
            self._try("sides", partial(self._sides, scratch))
            self._try("delta", partial(self._delta, scratch))
            if control.stream and self._comparison:
                self._try("topic", partial(trials.read_topic, control, self._engine))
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

    def _try(self, name: str, trial: Callable[[], str | None]) -> None:
        """A trial returns what it did, or None if it could not be held."""
        try:
            detail = trial()
        except Exception as error:
            self.errors.append(error)
            self.tried.append({"name": name, "status": "error", "detail": cause_of(error)})
        else:
            status = "pass" if detail else "unchecked"
            self.tried.append(
                {"name": name, "status": status, "detail": detail or "it needs Spark and both sides first"}
            )

    def _sides(self, scratch: Location) -> str:
        control, engine = self.control, self._engine
        period = Period.last_closed_day(now(), control.timezone, control.close_out) if control.period else None
        engine.require(scratch.spark_settings())
        with pinned(control, open_sides(control, engine, scratch), period) as pair:
            if control.stream:
                check_streamable(control, pair)
            comparison = Comparison(control, pair, engine, period, "auto")
            self.plan |= _plan(comparison)
            for side in pair.sides if engine.started else ():
                self._try(side.role, partial(self._read, comparison, side))
        self._comparison = comparison
        return f"both were pinned, and each accepted the statements for {label_of(period)}"

    def _read(self, comparison: Comparison, side: Side) -> str:
        frame, detail = trials.read_by_spark(comparison, side)
        self._frames.append(frame)
        return detail

    def _delta(self, scratch: Location) -> str | None:
        if not (self._comparison and len(self._frames) == len(ROLES)):
            return None
        return trials.store_a_discrepancy(self.control, self._engine, self._comparison.layout, self._frames, scratch)

    def _evidence(self) -> str:
        vault = open_vault(self.control)
        vault.store.preflight()
        entries, store = len(vault.chain.entries), vault.store
        table = DiscrepancyTable(Location(self.control.output.delta), vault.control_id)
        for run_id in vault.still_to_claim(table.files()):
            table.refuse_rows_of(run_id)
        self.plan["evidence"] = {
            "location": store.location,
            "retention_years": store.retention_years,
            "entries": entries,
        }
        return f"the chain's {entries:,} entries at {store.location} hold; {store.try_write()}"

    def _key(self) -> str:
        vault = open_vault(self.control)
        vault.try_key()
        key, identity = vault.signer.key, vault.signer.identity
        self.plan["signing"] = {"key_id": key.key_id, "algorithm": key.algorithm, "signed_by": identity}
        return f"a text was signed with the {key.algorithm} key {key.key_id} as {identity}, and verified"


def _plan(comparison: Comparison) -> Document:
    control, pair = comparison.control, comparison.pair
    sides = {
        side.role: {
            "system": side.system,
            "timezone": side.options.timezone,
            "read_point": side.read_point,
            "key_is_unique": side.is_unique(pair.plan),
            "key_is_indexed": reading.indexed,
            "sql": [statements.totals(reading, comparison.scope), statements.rows(reading, comparison.scope, {})],
        }
        for side, reading in zip(pair.sides, comparison.readings, strict=True)
    }
    tokens = {role: getattr(control.side(role), "token", None) for role in ROLES}
    fixed = [role for role, token in tokens.items() if token and not isinstance(token, RenewableSecret)]
    return sides | {
        "period": label_of(comparison.period),
        "timezone": control.timezone,
        "key": list(pair.plan.key_names),
        "columns": [_column(column) for column in pair.plan.columns],
        "warnings": [
            *pair.plan.warnings,
            *unknown_positions([comparison.read_points()]),
            *(
                f"the {side.role} is a standby without hot_standby_feedback, so its replay may cancel a long read"
                for side in pair.sides
                if side.read_point.get("hot_standby_feedback") is False
            ),
            *(f"the {role}'s OAuth token cannot be renewed, so a run that outlasts it fails" for role in fixed),
        ],
        "fingerprints": comparison.fingerprinter.obstacle or "available",
        "lateness": "measured" if comparison.measures_lateness else "not measured",
        "delta": f"{control.output.delta}/discrepancies",
    }


def _column(column: Column) -> Document:
    source, target = (
        f"{o.stored_as or o.sql} {o.type.name}" + (f" × {plain(o.factor)}" if o.factor else "") for o in column.operands
    )
    options = [name for name in ("trim", "ignore_case", "mask") if getattr(column, name)]
    options += [] if column.tolerance is None else [f"tolerance {plain(column.tolerance)}"]
    return {
        "name": column.name,
        "compared_as": column.kind.value,
        "source": source,
        "target": target,
        "options": options,
    }
