"""Has the sides count and sum a chunk, and decides which of its rows are compared one by one."""

from dataclasses import dataclass, replace

from tieout.control.control import Sample
from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk, LazyTotals
from tieout.evidence.records.check import RowCheck, RowMode
from tieout.model.bridge import Bridge
from tieout.model.period import label_of
from tieout.model.scope import Sampled
from tieout.model.totals import Totals
from tieout.model.verdict import RunKind
from tieout.run.attempt import Attempt
from tieout.run.checks.totals import Figures
from tieout.run.findings import Shapes
from tieout.run.judge import judge_totals


@dataclass(frozen=True)
class Measurements:
    whole: LazyTotals
    row_check: RowCheck
    compared: LazyTotals  # the rows that `row_check` picks
    further: dict[str, tuple[Totals, Totals]]  # of the whole, for each amount but the first
    shapes: Shapes | None = None


def measure(attempt: Attempt, comparison: Comparison, chunk: Chunk) -> Measurements:
    control, request = attempt.control, attempt.request
    # Rows that are in no day have no daily run, which would weigh the small differences of each segment.
    has_no_days = (request.undated or not control.period) and not request.only
    segmented = request.is_daily or (has_no_days and control.allows_differences)
    counted = comparison.measure(chunk, segmented=segmented)
    further = comparison.further_totals(chunk.scope, segmented=segmented)
    if not request.is_daily:
        return Measurements(counted, RowCheck(mode=RowMode.ALL), counted, further)
    row_check, shapes, compared = (
        _row_check(attempt, comparison, counted, further),
        _shapes(comparison, counted),
        counted,
    )
    if row_check.one_in:
        compared = comparison.measure(Chunk((*chunk.scope, Sampled(row_check.one_in, str(row_check.seed)))))
    elif row_check.mode is RowMode.NONE:
        compared = replace(counted, known=(Totals(), Totals()))
    return Measurements(counted, row_check, compared, further, shapes)


def _row_check(
    attempt: Attempt, comparison: Comparison, counted: LazyTotals, further: dict[str, tuple[Totals, Totals]]
) -> RowCheck:
    """What the control asks for, unless the totals give a reason to compare every row."""
    control, request = attempt.control, attempt.request
    wanted = control.row_check
    if wanted == "all" or request.kind is not RunKind.DAILY:
        return RowCheck(mode=RowMode.ALL)
    if control.waivers and isinstance(wanted, Sample):
        return RowCheck(mode=RowMode.ALL, because="a waiver's caps are for all of the rows")
    if any(side.all.late_rows for side in counted.totals):
        return RowCheck(mode=RowMode.ALL, because="late rows are set aside only once they are shown to be equal")
    first = Figures(control.thresholds, request, comparison.pair.plan, counted.totals, Bridge())
    figures = [first, *(replace(first, totals=totals, measure=name) for name, totals in further.items())]
    checks = judge_totals(figures, attempt.baseline.month)
    if failed := [check.metric_type for check in checks if check.failed]:
        return RowCheck(mode=RowMode.ALL, because=f"{' and '.join(dict.fromkeys(failed))} failed")
    if isinstance(wanted, Sample):
        return RowCheck(mode=RowMode.SAMPLE, one_in=wanted.sample, seed=wanted.seed or label_of(request.period))
    return RowCheck(mode=RowMode.NONE)


def _shapes(comparison: Comparison, counted: LazyTotals) -> Shapes | None:
    control = comparison.control
    if comparison.pair.plan.amount is None or control.source.summarize or control.target.summarize:
        return None  # the percentiles of a few totals say nothing, and would group the detail again
    scope, totals = counted.chunk.scope, counted.totals
    return comparison.pair.on_both(
        comparison.readings, lambda side, reading: measures.shapes(side, reading, scope, totals[side.role == "target"])
    )
