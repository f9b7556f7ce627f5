"""Under `matching`: which other days need a new run because of what this one found, and the runs of those."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from tieout.evidence.records.changing import Recheck
from tieout.evidence.records.matching import Windows
from tieout.evidence.records.run import SealedRun, VerdictManifest
from tieout.history.history import History
from tieout.history.outdated import NO_ROWS, LastWords, owed_days
from tieout.history.period_status import State
from tieout.history.status import each_day
from tieout.matching.windows import is_holiday
from tieout.model.plan import ROLES
from tieout.model.verdict import RunKind
from tieout.run.attempt import Attempt
from tieout.run.carrying import Carrying
from tieout.run.findings import Findings
from tieout.run.neighbours import Reach
from tieout.run.recheck import run_day

# Within one run. What is then still owed is `missing`, and the next run goes on with it.
_RUNS_OF_A_DAY, _RUNS = 3, 31


def days_to_run_again(
    attempt: Attempt,
    carrying: Carrying,
    words: LastWords,
    windows: Windows,
    reaches: Sequence[Reach],
    changed: list[date],
    mended: set[date],
) -> tuple[date, ...]:
    control, digests = attempt.control, windows.digests
    # A row that is new or altered may have taken another's partner, or be the one that it lacked.
    near = {(day, r.day) for r in reaches if r.day in changed for day in digests if r.since <= day <= r.until}
    days = {day for day, other in near | words.partners(changed) if words.has_missed(day, other, digests[other])}
    days |= {*changed, *words.contradicted(windows, control.without_secrets()["matching"], carrying.judges)}
    days = {day for day in days if not carrying.is_own(day)} | mended | set(_wrong_anew(attempt, words, windows))

    def may_run(day: date) -> bool:
        """A day that has lost all its rows keeps its verdict, unless it may be empty: its statement may be gone."""
        filled = digests.get(day) != NO_ROWS or control.allow_empty or is_holiday(control.matching or (), day)
        return filled and day <= windows.closed and words.was_run(day)

    return tuple(sorted(filter(may_run, days)))


def _wrong_anew(attempt: Attempt, words: LastWords, windows: Windows) -> Iterator[date]:
    """The days that it judged whose failures have changed, if their own waiver caps and thresholds must judge those."""
    control, period = attempt.control, attempt.request.period
    if control.waivers or control.thresholds.rows:
        alone = period.first if period and period.first == period.last else None
        for role, days in (windows.wrong or {}).items():
            yield from (day for day, digest in days.items() if day != alone and words.wrong((role, day)) != digest)


def run_neighbours_again(attempt: Attempt, today: Findings, run: Callable[[Attempt], SealedRun]) -> Findings:
    """Seals a run of each of those days, and of each that any run has called for in vain, these included."""
    if not today.settled or today.request.kind is RunKind.RECHECK or attempt.outputs.stand_in:
        return today
    period, called, times = today.request.period, set(today.settled.windows.again), Counter[date]()
    runs, known = list[str](), list[str]()
    while True:
        history = attempt.outputs.history
        owed = (day for day in owed_days(history) if period and not period.first <= day <= period.last)
        allowed = {day for day in owed if times[day] < _RUNS_OF_A_DAY and len(runs) < _RUNS}
        if not (due := (called - times.keys()) | allowed):
            break
        before = _failures(history, day := min(due))
        manifest = run_day(attempt, day, run)
        times[day] += 1
        runs.append(manifest.run_id)
        windows = manifest.windows if isinstance(manifest, VerdictManifest) else None
        if windows and before == [windows.wrong_on((role, day)) for role in ROLES]:
            known.append(manifest.run_id)
    days = tuple(map(str, times))
    record = Recheck(changed_since=None, changed_rows=0, days=days, runs=tuple(runs), known=tuple(known) or None)
    return replace(today, recheck=record) if runs else today


def _failures(history: History, day: date) -> list[str | None] | None:
    """The digests of each side's wrong rows, if the day has failed on any."""
    words = LastWords(history)
    wrong = [words.wrong((role, day)) for role in ROLES]
    return wrong if any(wrong) and each_day(history, [day])[0].status is State.FAILED else None
