"""Which verdict stands for a day or a period, among those of the runs that speak of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tieout.history.coverage import PastRun, Verdict, covers, read_after, same_files
from tieout.history.period_status import PeriodStatus, State
from tieout.model.verdict import Status


@dataclass(frozen=True)
class Standing:
    line: PeriodStatus
    verdict: Verdict | None = None  # the last failure that no pass covers; or else the pass that read last
    full_pass: Verdict | None = None  # the pass that read last, of those that compared every row


def standing(label: str, verdicts: Sequence[Verdict]) -> Standing:
    """A failure stands until a pass covers it, whichever was sealed first. An error stands until the work is done."""
    said = [
        v for v in verdicts if v.status or v.by.day == label or v.by.run.period == label or v.result.rows is not None
    ]
    passes = [verdict for verdict in said if verdict.status is Status.PASS and verdict.by.counts]
    failures = [verdict for verdict in said if verdict.status is Status.FAIL]
    uncovered = [failure for failure in failures if not any(covers(later.by, failure.by) for later in reversed(passes))]
    if not (passes or failures):
        return Standing(
            PeriodStatus.without_runs(label, State.MISSING, _why_not(said[-1]) if said else None, len(said))
        )
    first = min(passes[:1] + failures[:1], key=lambda verdict: verdict.by.sequence)
    current = uncovered[-1] if uncovered else _read_last(passes)
    assert current
    # A run that only carried a known failure along is not the one to look at.
    latest = next((failure.by for failure in reversed(uncovered) if failure.by.run.failed), current.by)
    since = [verdict for verdict in said if verdict.by.sequence > current.by.sequence]
    errors = [verdict for verdict in said if verdict.status is Status.ERROR and not _made_good(verdict.by, said)]
    unhelpful = errors + since if uncovered else errors or [v for v in since[-1:] if v.status is Status.ERROR]
    own = (v.by for v in said if v.by.day and v.by.run.period == label and v.by.run.is_final)
    own_pass = next((v.by for v in reversed(passes) if v.by.day == label and v.by.run.is_final), latest)
    line = PeriodStatus(
        period=label,
        status=State.FAILED if uncovered else State.MISSING if errors else State.PASSED,
        first_run=first.by.run.run_id,
        first_verdict=first.status,
        latest_run=latest.run.run_id,
        latest_verdict=current.status,
        rows=latest.run.books.row_check.mode if latest.run.books else None,
        runs=len(said),
        daily_run=any(past.counts or (past.run.failed and past.stretch is not None) for past in own),
        note=_why_not(unhelpful[-1], latest) if unhelpful else None,
        failed_run=failures[-1].by.run.run_id if failures and not uncovered else None,
        own_run=None if uncovered or own_pass is latest else own_pass.run.run_id,
    )
    return Standing(line, current, _read_last([verdict for verdict in passes if verdict.by.run.compared_every_row]))


def _read_last(passes: Sequence[Verdict]) -> Verdict | None:
    last = None
    for verdict in passes:
        if not (last and verdict.by.run.coverage and read_after(last.by, verdict.by)):
            last = verdict
    return last


def _made_good(error: PastRun, verdicts: Sequence[Verdict]) -> bool:
    """Tell whether a later run has passed the period, or done just what this one was asked. Format 1's errors block
    nothing."""
    if error.run.coverage is None:
        return True
    later = (verdict for verdict in verdicts if verdict.by.sequence > error.sequence and verdict.by.counts)
    return any(v.status is Status.PASS or v.by.coverage.asked == error.coverage.asked for v in later)


def _why_not(verdict: Verdict, failure: PastRun | None = None) -> str:
    """Say why the run has not passed the period."""
    past, run = verdict.by, verdict.by.run
    if run.status is Status.ERROR:
        return f"{run.run_id} could not finish"
    if past.undone:
        return f"{run.run_id} rests on {past.undone[0]}, which has been undone: run it again"
    if past.stretch and not past.counts:
        change = past.stretch.waits_for or past.stretch
        return f"{run.run_id} ran under the unapproved change {change.change_id}: see `tieout changes`"
    if not past.counts:
        lack = "read a DataFrame in place of a side"
    elif failure and verdict.status and not read_after(past, failure):
        lack = f"began to read before {failure.run.run_id}"
    elif failure and verdict.status and not same_files(past, failure):
        lack = f"read another file than {failure.run.run_id} did"
    elif run.provisional and not verdict.status:
        lack = "was provisional"
    elif not (past.day or verdict.status or run.partial):
        differs = run.days and verdict.result.rows
        lack = "found differences that only a run of this one day can judge" if differs else "found no row of it"
    else:
        lack = "did not check all of it"
    return f"{run.run_id} {lack}, and cannot pass it"
