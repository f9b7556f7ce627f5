"""The one place that makes a run's checks. It does no I/O.

To add a check: name it in `Metric`, write its function under `checks/`, list it here, and give it a title in
`report/wording.py`.
"""

from collections.abc import Sequence

from tieout.control.control import Control
from tieout.evidence.records.check import Check
from tieout.model.verdict import Metric, Status
from tieout.run.baseline import Baseline, DayInMonth
from tieout.run.checks import (
    balance,
    changed_history,
    distribution,
    history_match,
    late_events,
    month_to_date,
    rows,
    statements,
    stream,
    totals,
)
from tieout.run.checks.totals import Figures
from tieout.run.findings import Findings, StreamFindings
from tieout.run.store import StoredRun


def judge(control: Control, findings: Findings, stored: StoredRun, baseline: Baseline) -> list[Check]:
    """Make every check of a run, in the order in which they are sealed."""
    thresholds, bridge, request = control.thresholds, stored.bridge, findings.request
    if isinstance(findings, StreamFindings) and stored.drift:
        return [*stream.episodes(stored.drift), *stream.healing(stored.drift, findings.healed_keys)]
    if findings.unfinished:  # a part's totals say little of the whole's
        return [*rows.row_by_row(findings, bridge, thresholds), *judge_error()]
    figures, period = Figures.of(thresholds, findings, bridge), request.period
    closed = request.is_daily and period and period.is_day and period.cutoff(control.close_out) <= findings.started_at
    books = figures[0].books(findings.row_check)
    return [
        *judge_totals(figures, baseline.month),
        *rows.row_by_row(findings, bridge, thresholds),
        *rows.moved_items(stored.moved),
        *(() if findings.settled else rows.columns(findings)),  # a statement is not a copy of the books
        *statements.continuity(findings, baseline),
        *balance.balance(findings, rows_fail=bridge.wrong_rows > thresholds.rows),
        *distribution.distribution(findings.shapes, thresholds),
        *(history_match.history_match(period.first, books, baseline.books, thresholds) if period and closed else ()),
        *changed_history.changed_history(baseline.earlier),
        *late_events.late_events(request, baseline),
        *(judge_error() if findings.error else ()),
    ]


def judge_totals(figures: Sequence[Figures], month: Sequence[DayInMonth]) -> list[Check]:
    """Make the checks that need only the sides' totals, for each amount. A sum is never judged without the count."""
    return [
        *totals.count(figures[0]),
        *(check for amount in figures for check in totals.sums(amount)),
        *(check for amount in figures for check in totals.segments(amount)),
        *(check for amount in figures for check in month_to_date.month_to_date(amount, month)),
    ]


def judge_error() -> list[Check]:
    """The check of a run that could not finish."""
    return [Check.of_figures(Metric.RUN_ERROR, Status.ERROR)]
