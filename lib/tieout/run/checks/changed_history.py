"""The check of the earlier days that were read again just before a daily run."""

from collections.abc import Iterator

from tieout.evidence.records.check import Check
from tieout.model.verdict import Metric, Status
from tieout.model.words import counted
from tieout.run.baseline import EarlierDays


def changed_history(earlier: EarlierDays) -> Iterator[Check]:
    """Fail if any of them now fails on something new. That day's run has the incident, and one is enough."""
    if earlier.recheck is None:
        return
    waiting = (
        [
            f"{counted(earlier.pending, 'earlier day still needs', 'earlier days still need')} a new run: see "
            "`tieout status`"
        ]
        if earlier.pending
        else []
    )
    status = Status.FAIL if earlier.failures else Status.WARN if waiting else Status.PASS
    yield Check.of(
        Check.of_figures(Metric.CHANGED_HISTORY, status),
        earlier.recheck,
        delta_abs=str(len(earlier.failures)),
        threshold_abs="0",
        warnings=[*earlier.failures, *waiting] or None,
        incident_id=earlier.incident_id,
    )
