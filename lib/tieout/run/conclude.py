"""Store, judge and seal: the end of every run, be it of a day, a quarter, late rows or a stream's trigger."""

from dataclasses import dataclass, replace

from tieout.evidence.records.days import UNKNOWN
from tieout.evidence.records.run import SealedRun, incident_id_of
from tieout.run import items
from tieout.run.baseline import Baseline
from tieout.run.checks.statements import passed_days_in_gaps
from tieout.run.day_judge import DayJudge
from tieout.run.findings import Findings, StreamFindings
from tieout.run.judge import judge
from tieout.run.outputs import Outputs
from tieout.run.seal import seal
from tieout.run.sealed_rows import notes_on_erasures
from tieout.run.store import StoredRun, store

_NO_SQL = "-- The statements are not kept, since they name keys, and the key is masked"


@dataclass(frozen=True)
class ConcludedRun:
    run: SealedRun
    stored: StoredRun


def conclude(outputs: Outputs, run_id: str, findings: Findings, baseline: Baseline) -> ConcludedRun:
    if outputs.control.key_mask:
        findings = replace(findings, statements={role: [_NO_SQL] for role in findings.statements})
    findings = replace(findings, notes=(*findings.notes, *notes_on_erasures(outputs, findings.layout.plan)))
    control, stored = outputs.control, store(outputs, run_id, findings, baseline)
    checks = judge(control, findings, stored, baseline)
    incident_id = _known_incident(findings, stored, baseline) or incident_id_of(run_id)
    checks = [
        c.model_copy(update={"incident_id": incident_id}) if c.failed and not c.incident_id else c for c in checks
    ]
    days = {}
    if findings.layout.plan.period and not isinstance(findings, StreamFindings):
        met = items.days_of(stored.outcomes) if stored.outcomes else set()
        moved_from = items.days_of(stored.moved) if stored.moved else set()
        days = DayJudge(control, findings, stored.bridge, checks, baseline, moved_from).results(met)
        doubted = dict.fromkeys(passed_days_in_gaps(findings, baseline), UNKNOWN)
        findings = replace(findings, days=replace(findings.days, observed=findings.days.observed | doubted))
    return ConcludedRun(seal(outputs, findings, stored, checks, days, baseline), stored)


def _known_incident(findings: Findings, stored: StoredRun, baseline: Baseline) -> str | None:
    """A recheck that finds just the failures that its days had already opens no second incident for them."""
    failing = stored.bridge.failures_by_day.keys()
    if not (findings.request.is_recheck and failing and failing <= findings.days.unchanged) or stored.moved:
        return None
    incidents = [baseline.days[day].incident_id for day in failing]
    return incidents[0] if all(incidents) else None
