"""The commands to give after a run. Each runs as it is written, in the folder where tieout ran."""

from typing import NamedTuple

from tieout.model.discrepancy import NO_FAILURES
from tieout.model.verdict import Status
from tieout.report.result import RunResult


class Step(NamedTuple):
    purpose: str
    command: str


def next_steps(result: RunResult, origin: str) -> list[Step]:
    """`origin` is how a command names the control, such as `tieout.yaml --select PAYOUTS`."""
    run, steps = result.run_id, []
    if result.status is Status.ERROR:
        steps.append(Step("Find what is in the way", f"tieout check {origin}"))
    failed = result.failed_runs or [run] * (result.status is Status.FAIL)
    steps += [Step("List another day's rows", f"tieout discrepancies {origin} --run {r}") for r in failed if r != run]
    if result.discrepancies.keys() - set(NO_FAILURES):
        steps.append(Step("List the rows", f"tieout discrepancies {origin} --run {run}"))
        steps.append(Step("Export them", f"tieout discrepancies {origin} --run {run} --out {run}.csv"))
    if result.incident_id:
        steps.append(Step("Read the runbook of the incident", f"tieout incident {origin} --id {result.incident_id}"))
    for each in () if result.stand_in else failed:
        steps.append(Step("Once it is fixed, check again", f"tieout rerun {origin} {each} --all --reason fixed"))
    if result.unapproved_change:
        steps.append(Step("See the change that waits for approval", f"tieout changes {origin}"))
    return steps
