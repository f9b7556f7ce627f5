"""The steps of a run, in order."""

from tieout.evidence.records.run import SealedRun
from tieout.run.again import run_neighbours_again
from tieout.run.attempt import Attempt
from tieout.run.chunks import Chunks
from tieout.run.findings import Findings
from tieout.run.judge import judge
from tieout.run.lag import Lag
from tieout.run.late_arrivals import find_late_arrivals, journal
from tieout.run.measure import measure
from tieout.run.recheck import look_back, run_again
from tieout.run.seal import seal
from tieout.run.settle import settle
from tieout.run.store import store


def reconcile(attempt: Attempt) -> SealedRun:
    """Pins, measures, narrows, matches, stores, judges and seals. The sides are let go before anything is waited for
    or stored."""
    if attempt.control.matching:
        with attempt.pin() as comparison:
            findings = settle(attempt, comparison)
        return attempt.sealed_already() or conclude(attempt, run_neighbours_again(attempt, findings, reconcile))
    with attempt.pin() as comparison, Chunks(attempt, comparison) as chunks:
        for chunk in chunks.unfinished():
            with comparison.unchanged(chunk):
                measured = measure(attempt, comparison, chunk)
                narrowed = chunks.narrow(measured)
                matched = comparison.match(measured.compared, narrowed, attempt.work.new_folder())
            chunks.finish(measured, matched)
        findings = chunks.findings()
        late = find_late_arrivals(attempt, comparison)
        looked = look_back(attempt, comparison)
        lag = Lag(attempt, comparison, findings)
    findings = lag.wait()
    attempt.so_far = attempt.so_far and findings
    if earlier := attempt.sealed_already():
        return earlier
    findings = run_again(attempt, looked, findings, reconcile)
    return conclude(attempt, journal(attempt.outputs, late, findings))


def conclude(attempt: Attempt, findings: Findings) -> SealedRun:
    outputs = attempt.outputs
    stored = store(outputs, attempt.claim(findings), findings)
    checks = judge(outputs.control.thresholds, findings, stored.bridge, outputs.history)
    return seal(outputs, findings, stored, checks)
