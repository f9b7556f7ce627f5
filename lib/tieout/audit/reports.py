"""Gathers what a report shows. Evidence that does not verify gets no report."""

from datetime import date, datetime

from tieout.control.control import Policy
from tieout.errors import ControlError, EvidenceError, RunError
from tieout.evidence.chain import Head
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.verify import Level, Validity, verify
from tieout.history.incidents import references
from tieout.history.period_status import State
from tieout.history.quarter import QuarterSummary, quarter_summary, touches
from tieout.model.period import Period
from tieout.model.verdict import Status
from tieout.report import charts
from tieout.report.pages import render
from tieout.report.result import RunResult
from tieout.report.run_page import run_page
from tieout.tables.sealed import SealedContents


def report(policy: Policy, evidence: EvidenceReader, subject: str | Period | None, moment: datetime) -> str:
    """The page of a quarter, of the run with that id, or else of the latest run."""
    if not evidence.entries.runs:
        raise ControlError(f"{policy.control_id} has no run yet: start with `tieout full {policy.origin}`")
    if isinstance(subject, Period):
        return quarter_page(policy, verified_summary(policy, evidence, subject, moment), evidence.chain.head, moment)
    return run_page_of(evidence, subject or evidence.entries.runs[-1].run_id)


def run_page_of(evidence: EvidenceReader, run_id: str) -> str:
    run = evidence.run(run_id)
    result = RunResult.of_run(run, evidence.store.location, references(evidence.entries))
    return run_page(result, run.manifest, SealedContents(evidence).discrepancies(run_id))


def verified_summary(policy: Policy, evidence: EvidenceReader, quarter: Period, moment: datetime) -> QuarterSummary:
    """Verifies the chain and the quarter's runs, and sums the quarter up."""
    result = verify(
        evidence.store, evidence.keyring, evidence.control_id, None, lambda run: touches(run.period, quarter)
    )
    if result.status is not Validity.VALID:
        first = next(finding for level in Level for finding in result.findings if finding.level is level)
        error = EvidenceError if result.status is Validity.INVALID else RunError
        raise error(f"{first.path}: {first.problem}: see `tieout verify`")
    return quarter_summary(policy, evidence.entries, SealedContents(evidence), quarter, moment)


def quarter_page(policy: Policy, summary: QuarterSummary, head: Head, moment: datetime) -> str:
    amounts, limits = {day.period: day.amounts for day in summary.days}, policy.thresholds
    currencies = sorted({each.currency for day in summary.days for each in day.amounts}, key=str)
    squares = [
        charts.Square(
            date.fromisoformat(day.period),
            day.status,
            day.status is State.PASSED and day.first_verdict is Status.FAIL,
            day.latest_run,
        )
        for day in summary.days
    ]
    return render(
        "quarter.html",
        q=summary,
        months=charts.months(Period.quarter(summary.quarter, "UTC").days(), squares),
        drifts=[charts.drift(amounts, currency, limits.sum, limits.month_to_date) for currency in currencies],
        head=str(head),
        made_at=moment,
    )
