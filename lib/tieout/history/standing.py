"""The standing of one period, from the runs that speak of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tieout.history.coverage import Seen, covers, read_after, same_files
from tieout.history.period_status import PeriodStatus, State
from tieout.model.verdict import Status


@dataclass(frozen=True)
class Word:
    """What one run says of a period. With no `verdict` it saw too little to pass it, and found no failure."""

    seen: Seen
    verdict: Status | None


def standing(label: str, words: Sequence[Word]) -> PeriodStatus:
    """A failure stands until a pass covers it, whichever was sealed first. An error stands until the work is done."""
    passes = [word.seen for word in words if word.verdict is Status.PASS and word.seen.counts]
    failures = [word.seen for word in words if word.verdict is Status.FAIL]
    standing_ = [each for each in failures if not any(covers(later, each) for later in reversed(passes))]
    if not (passes or failures):
        return PeriodStatus.without_runs(label, State.MISSING, _why_not(words[-1]) if words else None, len(words))
    first = min(passes[:1] + failures[:1], key=lambda seen: seen.run.sequence)
    latest = standing_[-1] if standing_ else passes[-1]
    since = [word for word in words if word.seen.run.sequence > latest.run.sequence]
    errors = [word for word in words if word.verdict is Status.ERROR and not _made_good(word.seen, words)]
    state = State.FAILED if standing_ else State.MISSING if errors else State.PASSED
    unhelpful = errors + since if standing_ else errors or [each for each in since[-1:] if each.verdict is Status.ERROR]
    own = (w.seen for w in words if w.seen.period and w.seen.period.is_day and w.seen.run.is_final)
    own = (seen for seen in own if seen.run.period == label)
    return PeriodStatus(
        period=label,
        status=state,
        first_run=first.run.run_id,
        first_verdict=Status.passing_if(first not in failures),
        latest_run=latest.run.run_id,
        latest_verdict=Status.passing_if(not standing_),
        rows=latest.run.books.row_check.mode if latest.run.books else None,
        runs=len(words),
        daily_run=any(seen.counts or (seen.run.failed and seen.stretch is not None) for seen in own),
        note=_why_not(unhelpful[-1], latest) if unhelpful else None,
    )


def _made_good(error: Seen, words: Sequence[Word]) -> bool:
    """Whether a later run has passed the period, or done just what this one was asked. Format 1's errors block none."""
    if error.run.coverage is None:
        return True
    later = (word for word in words if word.seen.run.sequence > error.run.sequence and word.seen.counts)
    return any(word.verdict is Status.PASS or word.seen.coverage.asked == error.coverage.asked for word in later)


def _why_not(word: Word, failure: Seen | None = None) -> str:
    """Says why the run has not passed the period."""
    seen, run = word.seen, word.seen.run
    if run.status is Status.ERROR:
        return f"{run.run_id} could not finish"
    if seen.undone:
        return f"{run.run_id} rests on {seen.undone[0]}, which has been undone: run it again"
    if seen.stretch and not seen.counts:
        change = seen.stretch.waits_for or seen.stretch
        return f"{run.run_id} ran under the unapproved change {change.change_id}: see `tieout changes`"
    if not seen.counts:
        lack = "read a DataFrame in the place of a side"
    elif failure and word.verdict and not read_after(seen, failure):
        lack = f"began to read before {failure.run.run_id}"
    elif failure and word.verdict and not same_files(seen, failure):
        lack = f"read another file than {failure.run.run_id} did"
    elif failure and word.verdict and not seen.holds(failure.period) and seen.among(failure.coverage.duplicate_days):
        lack = f"read less than {failure.run.run_id}, which found a repeated key"
    elif run.provisional and not word.verdict:
        lack = "was provisional"
    elif seen.period and len(seen.period.days()) > 1 and not (word.verdict or run.partial):
        lack = "found no row of it"
    else:
        lack = "did not check all of it"
    return f"{run.run_id} {lack}, and cannot pass it"
