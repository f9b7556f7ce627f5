"""A drill: which planted faults would this control catch?

One day is read once. Each fault is planted in a copy of the target's rows and put through the real daily run,
with the control's own thresholds and with outputs that are thrown away. Only the outcome is sealed, as a drill.
"""

import secrets
import tempfile
from pathlib import Path

from tieout.audit.faults import planted
from tieout.control.control import Control
from tieout.control.parsing import build_control
from tieout.diff.comparison import Comparison
from tieout.diff.masking import masked
from tieout.diff.pair import open_sides, pinned
from tieout.errors import ControlError, RunError
from tieout.model.formats import Document
from tieout.model.numbers import plain
from tieout.model.period import Period
from tieout.model.plan import ROLES, Column, Kind, Plan
from tieout.run.request import Request
from tieout.run.runner import Runner
from tieout.runtime.location import Location
from tieout.tables.work_area import WorkArea

_AS_READ = (Kind.INTEGER, Kind.FLOAT, Kind.TEXT, Kind.TIME, Kind.BINARY, Kind.UUID, Kind.BOOLEAN)


def drill(runner: Runner, period: Period, attempt: str | None = None) -> Document:
    """Drills of one period with one `attempt` token are sealed once."""
    runner.vault.preflight()
    once = attempt and f"drill:{period.label}:{attempt}"
    entry = (once and runner.vault.chain.find(once)) or runner.vault.note("drill", _hold(runner, period), once)
    body: Document = entry["body"]
    caught = all(fault["caught_by"] for fault in body["faults"])
    return body | {"status": "pass" if caught else "fail", "entry": entry["sequence"]}


def _hold(runner: Runner, period: Period) -> Document:
    control, engine = runner.control, runner.engine
    output = Location(control.output.delta)
    work = WorkArea(output, control.control_id)
    engine.require(output.spark_settings())
    try:
        with engine.borrowed():
            plan = _read(runner, period, work.own)
            source, target = (engine.spark.read.parquet((work.own / role).for_spark) for role in ROLES)
            slots = [plan.slot(column) for column in plan.key]
            keys = [tuple(map(str, row)) for row in target.select(*slots).dropna().orderBy(*slots).take(2)]
        if len(keys) < 2:
            raise ControlError(f"a drill needs at least two rows, and {period.label} has fewer: give another --date")

        def attempt(rows: object, number: int) -> Document:
            with tempfile.TemporaryDirectory() as scratch:
                trial = _trial_control(control, plan, work.own / f"trial-{number}", Path(scratch))
                result = Runner(trial, engine, frames={"source": source, "target": rows}).run(Request("daily", period))  # type: ignore[dict-item]
            if result["status"] == "error":
                raise RunError(f"the drill could not finish: {result['error']}")
            return result

        if attempt(target, 0)["status"] != "pass":
            raise ControlError(
                f"{period.label} fails as it is, so a catch would show nothing: give a --date that passes"
            )
        faults = []
        for number, (name, rows) in enumerate(planted(target, plan, *keys), 1):
            failed = [check["metric_type"] for check in attempt(rows, number)["checks"] if check["status"] == "fail"]
            faults.append({"fault": name, "outcome": "caught" if failed else "missed", "caught_by": failed})
    finally:
        work.clear(work.own)
    return {"period": period.label, "faults": faults, "thresholds": control.thresholds.model_dump(mode="json")}


def _read(runner: Runner, period: Period, folder: Location) -> Plan:
    with pinned(runner.control, open_sides(runner.control, runner.engine, folder), period) as pair:
        comparison = Comparison(runner.control, pair, runner.engine, period, "rows")
        source, target = comparison.measure(comparison.scope)
        for role, frame in zip(ROLES, comparison.frames(comparison.scope, (source.rows, target.rows)), strict=True):
            compared = frame.select(*map(pair.plan.slot, pair.plan.columns))
            masked(compared, pair.plan, comparison.mask_key).write.parquet((folder / role).for_spark)
    return pair.plan


def _trial_control(control: Control, plan: Plan, delta: Location, scratch: Path) -> Control:
    """The same control, over rows that are already in their canonical form."""

    def entry(column: Column) -> Document:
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
    kept = ("control_id", "timezone", "thresholds", "row_check")
    settings = {name: value for name, value in control.without_secrets().items() if name in kept}
    settings |= {role: {"type": "table", "table": "drill", "timezone": zone} for role in ROLES}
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
    return build_control(settings, scratch)
