"""The one loop: it runs the days whose verdicts are stale, until none is, or its budget is spent."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import takewhile

from tieout.errors import RunError
from tieout.evidence.records.run import VerdictManifest, incident_id_of
from tieout.history.days import DayState
from tieout.model.bridge import Bridge
from tieout.model.numbers import in_words
from tieout.model.period import UNDATED, range_labels
from tieout.model.verdict import RunKind, Status
from tieout.model.words import counted
from tieout.run.archived_days import days_put_away
from tieout.run.attempt import Attempt
from tieout.run.request import Request
from tieout.schedule.executor import Executor
from tieout.schedule.plan import MOST_ROWS, plan_rechecks, rows_of, stale_days

MOST_RUNS = 31
_RUNS_OF_A_DAY = 3
_NAMED_DAYS = 3


@dataclass
class Loop:
    """One command's rechecks. What it leaves stays `missing`, and the next command goes on with it."""

    executor: Executor
    token: str | None  # of its runs
    runs: list[VerdictManifest] = field(default_factory=list)
    _tries: Counter[str] = field(default_factory=Counter)
    _put_away: set[str] = field(default_factory=set)
    _rows: int = 0

    def adopt(self, after: str | None) -> None:
        """Take over the rechecks that earlier attempts have sealed: all of them, or those after the run `after`."""
        evidence = self.executor.outputs.evidence
        since = takewhile(lambda run: run.run_id != after, reversed(evidence.entries.runs if self.token else ()))
        ours = [run.run_id for run in since if run.attempt == self.token and run.status is not Status.ERROR]
        self.runs += [found for found in map(evidence.manifest, reversed(ours)) if isinstance(found, VerdictManifest)]

    def run_stale_days(self, skipped: Collection[str] = ()) -> None:
        """`skipped` are the days that the command is about to run anyway. Raises if a recheck cannot finish."""
        control = self.executor.outputs.control
        while days := self._readable(
            {d: s for d, s in self.pending(skipped).items() if self._tries[d] < _RUNS_OF_A_DAY}
        ):
            for request in plan_rechecks(days, control, +self._tries):
                if len(self.runs) >= MOST_RUNS or self._rows >= MOST_ROWS:
                    return
                self._run(request, {day: state for day, state in days.items() if request.holds(day)})

    def pending(self, skipped: Collection[str] = ()) -> dict[str, DayState]:
        stale = stale_days(self.executor.history, self.executor.environment.clock())
        return {day: state for day, state in stale.items() if day not in skipped and day not in self._put_away}

    def _run(self, request: Request, days: dict[str, DayState]) -> None:
        sealed, stopped_by = self.executor.run(replace(request, attempt=self.token))
        manifest = sealed.manifest
        if isinstance(stopped_by, KeyboardInterrupt):
            raise stopped_by
        if manifest.status is Status.ERROR or not isinstance(manifest, VerdictManifest):
            raise RunError(f"{request.label} could not be checked again: {manifest.error}")
        self.runs.append(manifest)
        self._rows += sum(map(rows_of, days.values()))
        # Under an unapproved change, another run would pass no more than this one has.
        counts = self.executor.history.by_id[manifest.run_id].counts
        self._tries.update(dict.fromkeys(days, 1 if counts else _RUNS_OF_A_DAY))

    def _readable(self, days: dict[str, DayState]) -> dict[str, DayState]:
        """Leave out the days of which a side of files no longer has any row."""
        dated = [date.fromisoformat(day) for day in days if day != UNDATED and not self._tries[day]]
        if dated and self.executor.outputs.control.file_sides:
            self._put_away |= self.executor.read(Request(RunKind.RECHECK, None, undated=True), partial(_gone, dated))
        return {day: state for day, state in days.items() if day not in self._put_away}


def _gone(days: Collection[date], attempt: Attempt) -> set[str]:
    with attempt.pin() as comparison:
        return set(map(str, days_put_away(attempt, comparison, days)))


def fails_anew(manifest: VerdictManifest) -> bool:
    """A recheck that finds only known failures carries their incident, and opens none of its own."""
    return manifest.incident_id == incident_id_of(manifest.run_id)


def failure_in_words(manifest: VerdictManifest) -> str:
    """Say which days failed, with how many rows and how much money. For example:

    2026-08-03 was run again, and fails: 2 wrong rows, 9,000.00 gross. See RECON-20260805-001
    """
    failed = [day for day, result in (manifest.days or {}).items() if result.verdict is Status.FAIL]
    labels = range_labels(date.fromisoformat(day) for day in failed if day != UNDATED) or (manifest.period,)
    days = ", ".join(labels[:_NAMED_DAYS]) + (", …" if len(labels) > _NAMED_DAYS else "")
    what = (
        "The rows with no period were compared, and fail"
        if manifest.period == UNDATED
        else f"{days} was run again, and fails"
    )
    bridge = Bridge(manifest.bridge.lines)
    money = in_words(bridge.gross_by_currency)
    rows = (
        f": {counted(bridge.wrong_rows, 'wrong row')}{f', {money} gross' if money else ''}" if bridge.wrong_rows else ""
    )
    return f"{what}{rows}. See {manifest.run_id}"
