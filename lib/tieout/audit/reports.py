"""Gathers what a report shows. Evidence that does not verify gets no report."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import partial

from tieout.audit.run_pages import RunPages
from tieout.control.control import Policy
from tieout.delivery.history import history_of
from tieout.errors import ControlError, EvidenceError, RunError
from tieout.evidence.chain import Head
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.run import Run
from tieout.evidence.verify import Level, verify
from tieout.history.history import History
from tieout.history.period_status import State
from tieout.history.quarter import belongs, quarter_summary, runs_in
from tieout.history.quarter_summary import QuarterSummary
from tieout.model.period import Period
from tieout.model.verdict import RunKind, Validity
from tieout.report import charts
from tieout.report.pages import render
from tieout.runtime.evidence import authority_of


def report(policy: Policy, evidence: EvidenceReader, subject: str | Period | None, moment: datetime) -> str:
    """The page of a quarter, of the run with that id, or else of the latest run."""
    if not evidence.entries.runs:
        raise ControlError(f"{policy.control_id} has no run yet: start with `tieout full {policy.origin}`")
    if isinstance(subject, Period):
        history = history_of(policy, evidence)
        summary, runs = verified_summary(policy, evidence, history, subject, moment), runs_in(history, subject)
        return quarter_page(policy, summary, [past.run for past in runs], evidence.chain.head, moment, {})
    return RunPages(policy, evidence).page(subject or evidence.entries.runs[-1].run_id)


def verified_summary(
    policy: Policy, evidence: EvidenceReader, history: History, quarter: Period, moment: datetime
) -> QuarterSummary:
    """Verifies the chain and the quarter's runs, and sums the quarter up."""
    authority, ours = authority_of(policy), partial(belongs, quarter=quarter)
    result = verify(evidence.store, evidence.keyring, evidence.control_id, None, ours, authority)
    if result.status is not Validity.VALID:
        first = next(finding for level in Level for finding in result.findings if finding.level is level)
        error = EvidenceError if result.status is Validity.INVALID else RunError
        raise error(f"{first.path}: {first.problem}: see `tieout verify`")
    thresholds = policy.thresholds.model_dump(mode="json", exclude_none=True)
    return quarter_summary(
        history, quarter, moment, policy.description, thresholds, authority.name if authority else None
    )


def quarter_page(
    policy: Policy, summary: QuarterSummary, runs: Sequence[Run], head: Head, moment: datetime, pages: Mapping[str, str]
) -> str:
    """`pages` has the address of each run's own page, where there is one."""
    amounts, limits = {day.period: day.amounts for day in summary.days}, policy.thresholds
    currencies = sorted({each.currency for day in summary.days for each in day.amounts}, key=str)
    squares = [
        charts.CalendarDay(
            date.fromisoformat(day.period),
            day.status,
            day.run_to_show,
            day.failed_run if day.status is State.PASSED else None,
            day.status is State.PASSED and not day.daily_run and summary.streaming != "only",
        )
        for day in summary.days
    ]
    return render(
        "quarter.html",
        q=summary,
        runs=[run for run in runs if run.kind is not RunKind.STREAM],
        pages=pages,
        months=charts.months(Period.audited(summary.quarter, "UTC").days(), squares),
        drifts=[charts.drift(amounts, currency, limits.sum, limits.month_to_date) for currency in currencies],
        head=str(head),
        made_at=moment,
    )
