"""What people are told about an incident, and what they should do next."""

from collections.abc import Sequence

from tieout.control.control import Policy
from tieout.evidence.records.check import Check
from tieout.evidence.records.drift import Episode
from tieout.evidence.records.follow_up import Channel, Incident, Severity
from tieout.evidence.records.run import Run, VerdictManifest, incident_id_of
from tieout.model.numbers import grouped
from tieout.model.period import WHOLE_TABLE
from tieout.model.verdict import Metric


def of_failure(policy: Policy, manifest: VerdictManifest, failed: Sequence[Check]) -> Incident:
    run_id, name, origin = manifest.run_id, str(manifest.incident_id), policy.origin
    segment = manifest.worst_segment or next((check.segment for check in failed if check.segment is not None), None)
    look = f"tieout discrepancies {origin} --run {run_id}"
    worst = f"; worst segment {segment[:100]}" if segment else ""
    amounts = [f"{grouped(each.unexplained)} {each.currency or ''}".strip() for each in manifest.books.amounts[:5]]
    gap = f"target minus source {', '.join(amounts)}" if amounts else "no amount is compared"
    by_hand = f", or match the rows by hand: tieout matches {origin} --help" if manifest.matching else ""
    steps = [
        f"{name}: {manifest.source_system} against {manifest.target_system}, run {run_id}",
        manifest.headline or "No row differs; an aggregate check failed.",
        *map(_failed_check, failed),
        "",
        f"1. Read the report: tieout report {origin} --run {run_id} --out report.html",
        f"2. List the rows: {look}",
        f"3. Pause the reports and payments that use this period. Find the cause, and fix the target{by_hand}.",
        f"4. Check the fix: tieout rerun {origin} {run_id} --reason '…'",
        f"5. Pass the period: tieout rerun {origin} {run_id} --all --reason '…'",
        f"6. {_record_the_outcome(origin, name)}",
    ]
    summary = f"{policy.control_id} failed for {manifest.period}: {gap}{worst}. Next: {look}"
    return _incident(policy, name, manifest.period, Severity.FAILURE, summary, steps, run_id)


def _failed_check(check: Check) -> str:
    if check.metric_type is Metric.ROWS:
        return f"- Row by row ({check.metric_type}): discrepancies found: {check.delta_abs}"
    return f"- {check.metric_type}: source {check.source_value}, target {check.target_value}, off by {check.delta_abs}"


def of_lateness(policy: Policy, run: Run) -> Incident:
    name, hours = f"{incident_id_of(run.run_id)}-L", (run.longest_latency or 0) / 3600
    look = f"tieout discrepancies {policy.origin} --run {run.run_id} --class late_arrival"
    steps = [
        f"{name}: late data, which by itself fails no run.",
        f"1. List the rows: {look}",
        "2. Find what held up the pipeline.",
        f"3. Have a second person approve the adjustment: tieout adjustments {policy.origin}",
        f"4. {_record_the_outcome(policy.origin, name)}",
    ]
    summary = f"{policy.control_id}: rows of {run.period} arrived up to {hours:.1f} h after their event. Next: {look}"
    return _incident(policy, name, run.period, Severity.WARNING, summary, steps, run.run_id)


def of_drift(policy: Policy, episode: Episode, run_id: str) -> Incident:
    name, look = episode.incident_id, f"tieout discrepancies {policy.origin} --run {run_id}"
    steps = [
        f"{name}: drift beyond the grace window, confirmed against PostgreSQL in run {run_id}.",
        f"1. See both rows: {look}",
        "2. Find out whether the change reached the topic, and whether the loader applied it.",
        "3. Fix the target. The stream sees that by itself, and closes the episode.",
        f"4. {_record_the_outcome(policy.origin, name)}",
    ]
    summary = f"{policy.control_id} has drifted: {episode.description}. Next: {look}"
    return _incident(policy, name, WHOLE_TABLE, Severity.FAILURE, summary, steps, run_id)


def of_stream(policy: Policy, name: str, problem: str) -> Incident:
    steps = [
        f"{name}: the stream cannot vouch for the target, and its intervals do not pass.",
        "1. Look at Debezium, its replication slot, the topic, and the Delta table `quarantine`.",
        f"2. Meanwhile, compare directly: tieout full {policy.origin}",
        f"3. {_record_the_outcome(policy.origin, name)}",
    ]
    summary = f"{policy.control_id}'s stream: {problem}. Next: tieout status {policy.origin}"
    return _incident(policy, name, WHOLE_TABLE, Severity.WARNING, summary, steps, None)


def _record_the_outcome(origin: str, name: str) -> str:
    return f"Record the outcome: tieout incident {origin} --id {name} --cause '…' --remediation '…'"


def _incident(
    policy: Policy, name: str, period: str, severity: Severity, summary: str, steps: list[str], run_id: str | None
) -> Incident:
    alerts = policy.alerts
    configured = {
        Channel.PAGERDUTY: alerts.pagerduty,
        Channel.SERVICENOW: alerts.servicenow,
        Channel.NOTIFY: alerts.notify,
    }
    return Incident(
        incident_id=name,
        control_id=policy.control_id,
        period=period,
        severity=severity,
        summary=summary,
        runbook="\n".join(steps),
        run_id=run_id,
        channels=tuple(channel for channel, settings in configured.items() if settings),
    )
