"""The checks of the rows that were compared one by one, and of the columns that were."""

from collections.abc import Iterator

import pyarrow as pa

from tieout.control.control import Thresholds
from tieout.evidence.records.check import Check, RowMode
from tieout.evidence.records.run import Tolerated
from tieout.model.bridge import Bridge
from tieout.model.discrepancy import Class
from tieout.model.numbers import percent_text
from tieout.model.verdict import Metric, Status
from tieout.model.words import counted
from tieout.run.findings import Findings, compared_totals

_NAMED = 5
_LATE = "`thresholds.rows` allows no wrong row that may have arrived after the cut-off, since no sum limits its money"


class RowsCheck(Check):
    discrepancies: dict[Class, int]
    tolerated: Tolerated


def row_by_row(findings: Findings, bridge: Bridge, thresholds: Thresholds) -> Iterator[Check]:
    """Counts the discrepancies. A sample that drew no row has shown nothing, and warns."""
    mode, wrong = findings.row_check.mode, bridge.wrong_rows
    if mode is RowMode.NONE:
        return
    source, target = (side.rows for side in compared_totals(findings.chunks))
    empty_sample = mode is RowMode.SAMPLE and not source + target
    escapes_the_sums = 0 < wrong <= thresholds.rows and _may_have_late_money(findings, bridge)
    yield RowsCheck(
        metric_type=Metric.ROWS,
        status=Status.WARN if empty_sample else Status.passing_if(wrong <= thresholds.rows and not escapes_the_sums),
        source_value=str(source),
        target_value=str(target),
        delta_abs=str(wrong),
        delta_pct=percent_text(wrong, source),
        threshold_pct=percent_text(thresholds.rows, source),
        threshold_abs=str(thresholds.rows),
        rows=findings.row_check,
        discrepancies=bridge.by_class,
        tolerated=findings.tolerated,
        warnings=(_LATE,) if escapes_the_sums else None,
    )


def _may_have_late_money(findings: Findings, bridge: Bridge) -> bool:
    """Only one row of a repeated key is stored, so any other may be the late one."""
    has_late_copy = Class.DUPLICATE_KEY in bridge.by_class and any(side.all.late_rows for side in findings.totals)
    return bool(findings.layout.plan.amount and (bridge.late_failures or has_late_copy))


def moved_items(moved: pa.Table | None) -> Iterator[Check]:
    """Fail if a row that was wrong on one of the run's days has only moved to another, and is still wrong there."""
    if moved:
        keys = ", ".join(map(str, moved["key"][:_NAMED].to_pylist())) + (", …" if len(moved) > _NAMED else "")
        words = (
            f"{counted(len(moved), 'wrong row')} of an earlier run moved to another day, and did not agree "
            f"there: {keys}"
        )
        yield Check.of(Check.of_figures(Metric.MOVED_ITEMS, Status.FAIL), delta_abs=str(len(moved)), warnings=[words])


def columns(findings: Findings) -> Iterator[Check]:
    """Fail if the target lacks a column of the source. Warn of other uncompared columns, and of narrower types."""
    plan = findings.layout.plan
    warnings = list(plan.warnings)
    if plan.lost_columns:
        fix = "Add them to the target, map them under `columns`, or list them in `ignore_columns`"
        warnings.insert(0, f"The target lacks these columns of the source: {', '.join(plan.lost_columns)}. {fix}")
    status = Status.FAIL if plan.lost_columns else Status.WARN if warnings else Status.PASS
    yield Check.of(Check.of_figures(Metric.SCHEMA, status, *findings.columns, len(plan.warnings)), warnings=warnings)
