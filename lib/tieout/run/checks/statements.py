"""The check that a side's bank statements follow on from each other."""

from collections.abc import Iterator

from tieout.evidence.records.check import Check
from tieout.model.verdict import Metric, Status
from tieout.run.findings import Findings


def continuity(findings: Findings) -> Iterator[Check]:
    """A gap in the balances fails each period that it touches. Numbers that skip only warn: some banks count days."""
    found = [(role, each.gaps) for role, each in findings.inputs.items() if each.gaps is not None]
    if not found:
        return
    period = findings.request.period
    gaps = [
        (role, gap)
        for role, own in found
        for gap in own
        if period is None or (gap.first_day <= period.last and period.first <= gap.last_day)
    ]
    status = Status.FAIL if any(gap.in_balance for _, gap in gaps) else Status.WARN if gaps else Status.PASS
    counts = (sum(role == side for role, _ in gaps) for side in ("source", "target"))
    check = Check.of_figures(Metric.STATEMENTS, status, *counts, len(gaps))
    yield Check.of(check, warnings=[f"the {role} has a gap: {gap.finding}" for role, gap in gaps])
