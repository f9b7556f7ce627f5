"""The one place that makes a run's checks. It does no I/O.

To add a check: name it in `Metric`, write its function under `checks/`, list it here, and give it a title in
`report/wording.py`.
"""

from collections.abc import Sequence

from tieout.control.control import Thresholds
from tieout.evidence.records.check import Check
from tieout.history.history import History
from tieout.model.bridge import Bridge
from tieout.model.verdict import Metric, Status
from tieout.run.checks import (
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
from tieout.run.findings import Findings


def judge(thresholds: Thresholds, findings: Findings, bridge: Bridge, history: History) -> list[Check]:
    """Every check of a run, in the order in which they are sealed."""
    if findings.drift:
        return [*stream.episodes(findings.drift), *stream.healing(findings.drift, findings.healed_keys)]
    if findings.unfinished:  # a part's totals say little of the whole's
        return [*rows.row_by_row(findings, bridge, thresholds), *judge_error()]
    figures, period = Figures.of(thresholds, findings, bridge), findings.request.period
    cutoff = period and period.cutoff(history.calendar.close_out)
    closed = findings.request.is_daily and period and period.is_day and cutoff and cutoff <= findings.started_at
    books = figures[0].books(findings.row_check)
    return [
        *judge_totals(figures, history, stand_in=findings.version is None),
        *rows.row_by_row(findings, bridge, thresholds),
        *(() if findings.settled else rows.columns(findings)),  # a statement is no copy of the books
        *statements.continuity(findings, history),
        *distribution.distribution(findings.shapes, thresholds),
        *(history_match.history_match(period.first, books, history, thresholds) if period and closed else ()),
        *changed_history.changed_history(findings.recheck, history.entries),
        *late_events.late_events(findings, history.entries),
        *(judge_error() if findings.error else ()),
    ]


def judge_totals(figures: Sequence[Figures], history: History, *, stand_in: bool) -> list[Check]:
    """The checks that need only the sides' totals, of each amount. A sum is never judged without the count."""
    return [
        *totals.count(figures[0]),
        *(check for each in figures for check in totals.sums(each)),
        *(check for each in figures for check in totals.segments(each)),
        *(check for each in figures for check in month_to_date.month_to_date(each, history, stand_in=stand_in)),
    ]


def judge_error() -> list[Check]:
    """The check of a run that could not finish."""
    return [Check.of_figures(Metric.RUN_ERROR, Status.ERROR)]
