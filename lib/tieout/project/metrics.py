"""The overview's facts as a Prometheus text file."""

from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, write_to_textfile

from tieout.history.summary import Condition
from tieout.project.overview import Overview


def write_metrics(file: Path, project: str, overview: Overview | None) -> None:
    """Write the metrics. With no overview, write that nothing has passed, so that an earlier pass does not stay on
    show."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"tieout_{name}", meaning, ["project", *labels], registry=registry)

    passed = gauge("passed", "1 if `tieout status` passes, for what `select` names.", "select")
    passed.labels(project, ",".join(overview.select if overview else ())).set(bool(overview and overview.passed))
    written = gauge("status_timestamp_seconds", "When this was written. Alert if it is old.").labels(project)
    written.set(overview.made_at.timestamp()) if overview else written.set_to_current_time()
    own = ("control_id", "owner")
    states = gauge("control_status", "1 for the state that the control is in.", *own, "status")
    periods = gauge("control_periods", "How many of its due periods are in each state.", *own, "status")
    items = gauge("control_open_items", "Discrepancies that no later run has closed.", *own)
    amounts = gauge("control_open_amount", "Their gross money.", *own, "currency")
    since = gauge("control_attention_since_timestamp_seconds", "When it came to need attention.", *own)
    last_run = gauge("control_last_run_timestamp_seconds", "When its latest run was sealed.", *own)
    for each in overview.controls if overview else ():
        labels = (project, each.control_id, each.owner or "")
        for condition in Condition:
            states.labels(*labels, condition.value).set(each.status is condition)
        for state, count in each.counts.items():
            periods.labels(*labels, state.value).set(count)
        if each.counts:
            items.labels(*labels).set(each.open_items)
        for currency, gross in each.money.items():
            amounts.labels(*labels, currency or "").set(float(gross))
        for metric, moment in ((since, each.since), (last_run, each.last_run_at)):
            if moment:
                metric.labels(*labels).set(moment.timestamp())
    file.parent.mkdir(parents=True, exist_ok=True)
    write_to_textfile(str(file), registry)
