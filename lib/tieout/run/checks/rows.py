"""The checks of the rows that were compared one by one, and of the columns that were."""

from collections.abc import Iterator

from tieout.control.control import Thresholds
from tieout.evidence.records.check import Check, RowMode
from tieout.evidence.records.run import Tolerated
from tieout.model.bridge import Bridge
from tieout.model.discrepancy import Class
from tieout.model.numbers import percent_text
from tieout.model.verdict import Metric, Status
from tieout.run.findings import Findings, compared_totals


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
    yield RowsCheck(
        metric_type=Metric.ROWS,
        status=Status.WARN if empty_sample else Status.passing_if(wrong <= thresholds.rows),
        source_value=str(source),
        target_value=str(target),
        delta_abs=str(wrong),
        delta_pct=percent_text(wrong, source),
        threshold_pct=percent_text(thresholds.rows, source),
        threshold_abs=str(thresholds.rows),
        rows=findings.row_check,
        discrepancies=bridge.by_class,
        tolerated=findings.tolerated,
    )


def columns(findings: Findings) -> Iterator[Check]:
    """Warns of columns that go uncompared, and of types that could lose data."""
    warnings = findings.layout.plan.warnings
    status = Status.WARN if warnings else Status.PASS
    yield Check.of(Check.of_figures(Metric.SCHEMA, status, *findings.columns, len(warnings)), warnings=warnings)
