"""The check of the rows that have arrived for earlier days."""

from collections.abc import Iterator

from tieout.evidence.records.check import Check
from tieout.model.record import Stamp
from tieout.model.verdict import Metric, Status
from tieout.run.baseline import Baseline
from tieout.run.request import Request


class LateEventsCheck(Check):
    arrived_after: Stamp
    arrived_until: Stamp
    runs: tuple[str, ...]


def late_events(request: Request, baseline: Baseline) -> Iterator[Check]:
    """Fail if a late row differs from the source's. Once a run of this day has failed since, only warn."""
    if (swept := baseline.earlier.sweep) is None:
        return
    sweep, period = swept.body, request.label
    since = (run for run in baseline.runs if run.sequence > swept.sequence)
    reported = any(
        run.period == period and run.failed and not (run.coverage and run.coverage.stand_in) for run in since
    )
    status = Status.PASS if not sweep.wrong else Status.WARN if reported else Status.FAIL
    journalled = sum(adjustment.late_event_count for adjustment in sweep.adjustments)
    yield LateEventsCheck.of(
        Check.of_figures(Metric.LATE_EVENTS, status, journalled, journalled + sweep.wrong, sweep.wrong),
        arrived_after=sweep.after,
        arrived_until=sweep.until,
        runs=sweep.runs,
        # The run that found the wrong rows has the incident, and one is enough.
        incident_id=next(
            (run.incident_id for run in baseline.runs if run.run_id in sweep.runs and run.incident_id), None
        ),
    )
