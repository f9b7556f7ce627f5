"""What `tieout check` prints: what it tried, and the plan."""

from enum import StrEnum

from tieout.diff.comparison import Comparison
from tieout.diff.pair import read_points
from tieout.evidence.records.read_point import ReadPoint, unknown_positions
from tieout.model.numbers import plain
from tieout.model.period import label_of
from tieout.model.plan import Column, Kind
from tieout.model.record import Record


class TrialStatus(StrEnum):
    PASS = "pass"
    UNCHECKED = "unchecked"
    ERROR = "error"


class Trial(Record):
    name: str
    status: TrialStatus
    detail: str


class PlannedColumn(Record):
    name: str
    compared_as: Kind
    source: str
    target: str
    options: tuple[str, ...]


class PlannedSide(Record):
    system: str
    timezone: str
    read_point: ReadPoint
    key_is_unique: bool
    key_is_indexed: bool
    sql: tuple[str, ...]


class ShownPlan(Record):
    source: PlannedSide
    target: PlannedSide
    period: str
    timezone: str
    key: tuple[str, ...]
    columns: tuple[PlannedColumn, ...]
    warnings: tuple[str, ...]
    fingerprints: str
    lateness: str
    delta: str


class EvidencePlace(Record):
    location: str
    retention_years: int | None
    entries: int


class SigningKey(Record):
    key_id: str
    algorithm: str
    signed_by: str


class Readiness(Record):
    """Once both sides could be planned, it has the fields of a ShownPlan too."""

    control_id: str
    engine: str
    status: str  # ready, or error
    tried: tuple[Trial, ...]
    error: str | None = None
    evidence: EvidencePlace | None = None
    signing: SigningKey | None = None


def shown_plan(comparison: Comparison) -> ShownPlan:
    control, pair, scope = comparison.control, comparison.pair, comparison.scope
    source, target = (
        PlannedSide(
            system=side.system,
            timezone=side.relation.settings.timezone,
            read_point=side.snapshot.read_point,
            key_is_unique=side.relation.is_unique(pair.plan),
            key_is_indexed=reading.indexed,
            sql=side.relation.shown_sql(reading, scope),
        )
        for side, reading in zip(pair.sides, comparison.readings, strict=True)
    )
    return ShownPlan(
        source=source,
        target=target,
        period=label_of(comparison.period),
        timezone=control.timezone,
        key=pair.plan.key_names,
        columns=tuple(map(_column, pair.plan.columns)),
        warnings=(
            *pair.plan.warnings,
            *unknown_positions([read_points(pair.sides)]),
            *(warning for side in pair.sides for warning in side.snapshot.warnings()),
        ),
        fingerprints=comparison.fingerprinter.obstacle or "available",
        lateness="measured" if comparison.measures_lateness else "not measured",
        delta=f"{control.output.delta}/discrepancies",
    )


def _column(column: Column) -> PlannedColumn:
    source, target = (
        f"{o.stored_as or o.sql} {o.type.name}" + (f" × {plain(o.factor)}" if o.factor else "") for o in column.operands
    )
    options = [name for name in ("trim", "ignore_case", "mask") if getattr(column, name)]
    options += [] if column.tolerance is None else [f"tolerance {plain(column.tolerance)}"]
    return PlannedColumn(
        name=column.name, compared_as=column.kind, source=source, target=target, options=tuple(options)
    )
