"""A drill: which planted faults would this control catch?

One day is read once. Each fault is planted in a copy of the target's rows and put through the real daily run,
with the control's own thresholds and with outputs that are thrown away. Only the outcome is sealed, as a drill.
"""

import secrets
import tempfile
from functools import partial
from pathlib import Path

from tieout.audit.faults import faults_for, plant, two_keys
from tieout.control.control import Control
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk
from tieout.diff.engine import Engine
from tieout.diff.pair import pinned
from tieout.errors import ControlError, RunError
from tieout.evidence.records.follow_up import Drill, FaultOutcome, PlantedFault
from tieout.model.numbers import plain
from tieout.model.period import Period
from tieout.model.plan import ROLES, Column, Kind, Plan
from tieout.model.verdict import RunKind, Status, Strategy
from tieout.report.result import RunResult
from tieout.run.loading import control_from
from tieout.run.request import Request
from tieout.runtime.location import Location
from tieout.schedule.runner import Runner
from tieout.tables.work_area import WorkArea

_AS_READ = (Kind.INTEGER, Kind.FLOAT, Kind.TEXT, Kind.TIME, Kind.BINARY, Kind.UUID, Kind.BOOLEAN, Kind.INTERVAL)


class HeldDrill(Drill):
    status: Status  # it passes if every fault was caught
    entry: int


def drill(runner: Runner, period: Period, attempt: str | None = None) -> HeldDrill:
    """Holds a drill and seals it. The drills of one period with one `attempt` token are sealed once."""
    if runner.control.matching:
        raise ControlError("a drill plants faults in a copy of the source, and under `matching` the target is none")
    evidence = runner.evidence
    evidence.preflight()
    once = f"drill:{period.label}:{attempt}" if attempt else None
    entry = (evidence.entries.find(once) if once else None) or evidence.append(
        runner.engines.run(partial(_hold, runner, period)), once
    )
    assert isinstance(entry.body, Drill)
    caught = all(fault.caught_by for fault in entry.body.faults)
    return HeldDrill.of(entry.body, status=Status.passing_if(caught), entry=entry.sequence)


def _hold(runner: Runner, period: Period, engine: Engine) -> Drill:
    control, spark = runner.control, runner.spark
    output = Location(control.output.delta)
    work = WorkArea(output, control.control_id)
    spark.reach(output)

    def trial(target: Location) -> RunResult:
        with tempfile.TemporaryDirectory() as scratch:
            same = _trial_control(control, plan, (work.own / "source", target), work.new_folder(), Path(scratch))
            result = Runner(same, spark, runner.environment, engine=engine.name).run(Request(RunKind.DAILY, period))
        if result.status is Status.ERROR:
            raise RunError(f"the drill could not finish: {result.error}")
        return result

    try:
        with spark.borrowed():
            plan = _read(runner, engine, period, work.own)
            target = work.own / "target"
            keys = two_keys(target, plan)
            if len(keys) < 2:
                raise ControlError(
                    f"a drill needs at least two rows, and {period.label} has fewer: give another --date"
                )
            if trial(target).status is not Status.PASS:
                raise ControlError(
                    f"{period.label} fails as it is, so a catch would show nothing: give a --date that passes"
                )
            faults = []
            for name, fault in faults_for(plan, *keys):
                plant(fault, target, plan, spoilt := work.new_folder())
                failed = tuple(check.metric_type for check in trial(spoilt).checks if check.failed)
                outcome = FaultOutcome.CAUGHT if failed else FaultOutcome.MISSED
                faults.append(PlantedFault(fault=name, outcome=outcome, caught_by=failed))
    finally:
        work.clear(work.own)
    return Drill(period=period.label, faults=tuple(faults), thresholds=control.thresholds.model_dump(mode="json"))


def _read(runner: Runner, engine: Engine, period: Period, folder: Location) -> Plan:
    """Writes each side's rows of the period into the folder, in their canonical form."""
    control = runner.control
    with pinned(control, runner.sides(folder), period) as pair:
        comparison = Comparison(control, pair, engine, runner.environment.sizes, period, Strategy.ROWS)
        for role, read in zip(ROLES, comparison.all_rows(comparison.measure(Chunk(comparison.scope))), strict=True):
            engine.extract(comparison.layout, read, control.output.mask_bytes, folder / role)
    return pair.plan


def _trial_control(
    control: Control, plan: Plan, sides: tuple[Location, Location], delta: Location, scratch: Path
) -> Control:
    """The same control, over rows that are already in their canonical form."""

    def entry(column: Column) -> dict[str, object]:
        slot = plan.slot(column)
        kind = (
            Kind.DECIMAL if column == plan.amount else None if column.kind in _AS_READ or column.mask else column.kind
        )
        unit = "s" if column.kind is Kind.TIMESTAMP else ""
        tolerance = None if column.tolerance is None else plain(column.tolerance) + unit
        return {
            "source": slot,
            "target": slot,
            "as": kind and kind.value,
            "tolerance": tolerance,
            "ignore_case": column.ignore_case,
        }

    zone = plan.period.source.zone if plan.period and plan.period.same_wall_clock else "UTC"
    kept = ("control_id", "timezone", "thresholds", "row_check", "repeats", "waivers")
    settings: dict[str, object] = {name: value for name, value in control.without_secrets().items() if name in kept}
    settings |= {
        role: {"type": "parquet", "path": side.uri, "timezone": zone} for role, side in zip(ROLES, sides, strict=True)
    }
    settings |= {
        "columns": {column.name: entry(column) for column in plan.columns},
        "key": plan.key_names,
        "segments": plan.segment_names,
    }
    settings |= {"period": plan.period_name, "amount": plan.amount_name, "currency": plan.currency_name}
    settings |= {
        "output": {"delta": delta.uri, "evidence": "evidence"},
        "signing": {"key_id": "drill", "key": secrets.token_hex(32)},
    }
    return control_from(settings, scratch)
