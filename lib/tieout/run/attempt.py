"""One process's try at a request, and what it holds meanwhile: the sides, a work folder and a run id."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from datetime import date, datetime

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.diff.pair import Pair, Sides, pinned
from tieout.errors import ClockError
from tieout.evidence.records.days import Start
from tieout.evidence.records.run import Run, SealedRun
from tieout.model.environment import Environment
from tieout.model.period import includes, now, stamp
from tieout.model.progress import Progress
from tieout.model.scope import UNDATED_ROWS
from tieout.model.verdict import RunKind, Status, Strategy
from tieout.run.baseline import Baseline
from tieout.run.coverage import ReadStart
from tieout.run.findings import Findings
from tieout.run.manifest import settings_digest
from tieout.run.outputs import Outputs
from tieout.run.request import Request
from tieout.runtime.location import Location
from tieout.tables.work_area import WorkArea


class Attempt:
    def __init__(
        self,
        outputs: Outputs,
        request: Request,
        baseline: Baseline,
        open_sides: Callable[[Location], Sides],
        environment: Environment,
        progress: Progress,
    ) -> None:
        self.outputs, self.control, self.evidence = outputs, outputs.control, outputs.evidence
        self.request, self.baseline, self.environment, self.progress = request, baseline, environment, progress
        self.started_at = environment.clock()
        self.begun = ReadStart(self.started_at, len(self.evidence.entries))
        self.work = WorkArea(Location(self.control.output.delta), self.control.control_id)
        self._open_sides = open_sides
        self.sides: Sides | None = None  # as last pinned
        self.starts: dict[tuple[str, ...], int] = {}  # the place of each `start` entry, by its days
        self.interruptions: list[str] = []  # why each earlier pin ended
        self.restamped = False
        self.so_far: Findings | None = None  # what is sealed with the error, if one comes now
        self.run_id: str | None = None
        self.spent_folders: list[Location] = []  # to be removed once the run is sealed

    @property
    def closed(self) -> date:
        """The last day that had closed when it began."""
        return self.control.calendar.last_closed_day(self.started_at).first

    def asking(self, request: Request, baseline: Baseline) -> "Attempt":
        """The same try, with the same work folder and moment, at another request."""
        other = copy(self)
        other.request, other.baseline = request, baseline
        return other

    @contextmanager
    def pin(self) -> Iterator[Comparison]:
        """Hold both sides at one moment each."""
        request, asked_at = self.request, now()
        self.sides = self._open_sides(self.work.own)
        with pinned(self.control, self.sides, request.period) as pair:
            self._require_same_time(pair, asked_at)
            sizes = self.environment.sizes
            comparison = Comparison(self.control, pair, self.outputs.engine, sizes, request.period, request.strategy)
            self.restamped = self._was_restamped(comparison)
            if self.restamped:
                comparison = comparison.of(request.period, request.strategy, lateness=False)
            yield comparison.over(UNDATED_ROWS) if request.undated else comparison

    @contextmanager
    def pin_again(self) -> Iterator[Comparison]:
        """Hold both sides at a new moment, to look up keys in any period."""
        with pinned(self.control, self._open_sides(self.work.new_folder()), self.request.period) as pair:
            yield Comparison(self.control, pair, self.outputs.engine, self.environment.sizes, None, Strategy.ROWS)

    def announce(self, days: Iterable[str]) -> None:
        """Seal which days are about to be read. If no result follows, as after a kill, their passes stop counting."""
        labels = tuple(label for label in days if not self._has_announced(label))
        if labels:
            start = Start(period=self.request.label, days=labels, asked=self.request.digest)
            self.starts[labels] = self.evidence.append(start).sequence

    def claim(self, findings: Findings) -> str:
        """Reserve the run id under which the findings will be sealed."""
        self.run_id = self.evidence.claim(self.request.attempt)
        # The saved chunks first, so that a kill leaves none that points to a folder which is gone.
        self.spent_folders = [self.work.resume_folder(findings.resume_key)] if findings.resume_key else []
        if self.work.is_alone:
            self.spent_folders += {Location(chunk.folder.rpartition("/")[0]) for chunk in findings.chunks}
        return self.run_id

    def _has_announced(self, label: str) -> bool:
        return any(
            includes([known], label[:10]) and includes([known], label[-10:]) for days in self.starts for known in days
        )

    def _require_same_time(self, pair: Pair, asked_at: datetime) -> None:
        """A clock that is ahead would close a day early. Each database was pinned between `asked_at` and now."""
        tolerance = self.environment.clock_tolerance
        for side in pair.sides:
            theirs = side.snapshot.read_point.taken_at if side.connection.is_database else None
            if tolerance and theirs and not asked_at - tolerance <= theirs <= now() + tolerance:
                raise ClockError(
                    f"this machine's clock says {stamp(now())}, but the {side.role}'s says {stamp(theirs)}: "
                    "set the wrong one right, and run again"
                )

    def _was_restamped(self, comparison: Comparison) -> bool:
        """Tell whether rows that an earlier run of the day counted as on time now say that they came late."""
        period, reading = comparison.period, comparison.readings[1]
        signed = self.baseline.books.get(period.first) if period and period.is_day and reading.late else None
        if signed is None:
            return False
        target = measures.totals(comparison.pair.sides[1], reading, comparison.scope).all
        return target.late_rows > 0 and target.rows_at_cutoff < signed.target_rows


def sealed_already(outputs: Outputs, request: Request, moment: datetime) -> SealedRun | None:
    """Return the verdict that another attempt with the request's token has sealed, if it was asked the same.

    A driver that its cluster had given up for lost may have gone on, and finished first.
    """
    control, evidence = outputs.control, outputs.evidence
    evidence.chain.refresh()
    early = bool(request.period and moment < request.period.cutoff(control.close_out))
    ours = (request.attempt, request.label, request.kind, request.rerun_of, bool(request.only), early)
    for run in evidence.entries.runs if request.attempt and not request.is_recheck else ():
        if (run.attempt, run.period, run.kind, run.rerun_of, run.partial, run.provisional) != ours:
            continue
        others = (each for each in evidence.entries.runs if not _is_of_the_same_command(each, request))
        if run.status is Status.PASS and any(each.failed and each.sequence > run.sequence for each in others):
            continue  # that pass may be out of date, so compare again
        same = run.control_sha256 == settings_digest(control)
        if run.status is not Status.ERROR and same and (not run.coverage or run.coverage.asked == request.digest):
            return evidence.run(run.run_id)
    return None


def _is_of_the_same_command(run: Run, request: Request) -> bool:
    """Tell whether the run is a recheck that the request called for, or another day of the same backfill."""
    is_another_day = run.kind is request.kind is RunKind.DAILY and run.period[:10] != request.label[:10]
    return run.attempt == request.recheck_token or (run.attempt == request.attempt and is_another_day)
