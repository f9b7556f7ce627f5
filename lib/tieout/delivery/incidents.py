"""Opens the incidents that sealed runs call for."""

from tieout.control.control import Policy
from tieout.delivery import runbooks
from tieout.evidence.records.run import VerdictManifest
from tieout.evidence.writer import EvidenceWriter


def open_due_incidents(policy: Policy, evidence: EvidenceWriter) -> None:
    """Looks at every run, since one may have been stopped between its seal and this step. Each opens once."""
    entries = evidence.entries
    for run in list(entries.runs):
        if run.stream:
            for episode in run.stream.episodes:
                evidence.append(runbooks.of_drift(policy, episode, run.run_id), f"incident:{episode.incident_id}")
        elif run.incident_id and not entries.find(once := f"incident:{run.incident_id}"):
            sealed = evidence.run(run.run_id)
            assert isinstance(sealed.manifest, VerdictManifest)
            failed = [check for check in sealed.checks if check.failed]
            evidence.append(runbooks.of_failure(policy, sealed.manifest, failed), once)
        if (run.longest_latency or 0) > policy.thresholds.latency.total_seconds():
            evidence.append(runbooks.of_lateness(policy, run), f"late:{run.period}")
