"""The one place that makes a run's checks. It does no I/O.

To add a check: name it in `Metric`, write its function under `checks/`, list it here, and give it a title in
`report/wording.py`.
"""

from tieout.control.control import Thresholds
from tieout.evidence.records.check import Check
from tieout.history.history import History
from tieout.model.bridge import Bridge
from tieout.model.verdict import Metric, Status
from tieout.run.checks import distribution, late_events, month_to_date, rows, statements, stream, totals
from tieout.run.checks.totals import Figures
from tieout.run.findings import Findings


def judge(thresholds: Thresholds, findings: Findings, bridge: Bridge, history: History) -> list[Check]:
    """Every check of a run, in the order in which they are sealed."""
    if findings.drift:
        return [*stream.episodes(findings.drift), *stream.healing(findings.drift, findings.healed_keys)]
    if findings.unfinished:  # a part's totals say little of the whole's
        return [*rows.row_by_row(findings, bridge, thresholds), *judge_error()]
    figures = Figures(thresholds, findings.request, findings.layout.plan, findings.totals, bridge)
    return [
        *judge_totals(figures, history, stand_in=findings.version is None),
        *rows.row_by_row(findings, bridge, thresholds),
        *rows.columns(findings),
        *statements.continuity(findings, history),
        *distribution.distribution(findings.shapes, thresholds),
        *late_events.late_events(findings, history.entries),
        *(judge_error() if findings.error else ()),
    ]


def judge_totals(figures: Figures, history: History, *, stand_in: bool) -> list[Check]:
    """The checks that need only the sides' totals. A sum is never judged without the count."""
    return [
        *totals.count(figures),
        *totals.sums(figures),
        *totals.segments(figures),
        *month_to_date.month_to_date(figures, history, stand_in=stand_in),
    ]


def judge_error() -> list[Check]:
    """The check of a run that could not finish."""
    return [Check.of_figures(Metric.RUN_ERROR, Status.ERROR)]
