"""The check of the earlier days that a daily run has looked at again."""

from collections.abc import Iterator

from tieout.evidence.records.changing import Recheck
from tieout.evidence.records.check import Check
from tieout.evidence.records.entry import Entries
from tieout.model.verdict import Metric, Status


def changed_history(recheck: Recheck | None, entries: Entries) -> Iterator[Check]:
    """Fails if the new run of any of those days has, on something new. That run has the incident, and one is enough."""
    if recheck is None:
        return
    news = set(recheck.runs) - set(recheck.known or ())
    failed = [run for run in entries.runs if run.run_id in news and run.failed]
    yield Check.of(
        Check.of_figures(Metric.CHANGED_HISTORY, Status.passing_if(not failed)),
        recheck,
        delta_abs=str(len(failed)),
        threshold_abs="0",
        warnings=[f"{run.period} was run again, and fails: see {run.run_id}" for run in failed] or None,
        incident_id=failed[0].incident_id if failed else None,
    )
