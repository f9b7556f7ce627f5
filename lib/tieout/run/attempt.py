"""One process's try at a request, and what it holds meanwhile: the sides, a work folder and a run id."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tieout.control.control import Control
from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.diff.engine import Engine
from tieout.diff.pair import Sides, pinned
from tieout.evidence.records.run import SealedRun
from tieout.evidence.writer import EvidenceWriter
from tieout.model.period import label_of
from tieout.model.progress import Progress
from tieout.model.surroundings import Surroundings
from tieout.model.verdict import Status, Strategy
from tieout.run.coverage import Begun
from tieout.run.findings import Findings
from tieout.run.manifest import settings_digest
from tieout.run.outputs import Outputs
from tieout.run.request import Request
from tieout.runtime.location import Location
from tieout.tables.work_area import WorkArea


class Attempt:
    def __init__(
        self,
        control: Control,
        evidence: EvidenceWriter,
        engine: Engine,
        request: Request,
        open_sides: Callable[[Location], Sides],
        surroundings: Surroundings,
        progress: Progress,
    ) -> None:
        self.control, self.evidence, self.request = control, evidence, request
        self.surroundings, self.progress = surroundings, progress
        self.started_at = surroundings.clock()
        self.begun = Begun(self.started_at, len(evidence.entries))
        self.work = WorkArea(Location(control.output.delta), control.control_id)
        self._open_sides = open_sides
        self.sides = open_sides(self.work.own)
        self.outputs = Outputs.of(control, evidence, engine, self.sides)
        self.interruptions: list[str] = []  # why each earlier pin ended
        self.restamped = False
        self.so_far: Findings | None = None  # what is sealed with the error, if one comes now
        self.run_id: str | None = None
        self.spent_folders: list[Location] = []  # to be removed once the run is sealed

    @contextmanager
    def pin(self) -> Iterator[Comparison]:
        """Holds both sides at one moment each."""
        if self.interruptions:
            self.sides = self._open_sides(self.work.own)
        period, sizes = self.request.period, self.surroundings.sizes
        with pinned(self.control, self.sides, period) as pair:
            comparison = Comparison(self.control, pair, self.outputs.engine, sizes, period, self.request.strategy)
            self.restamped = self._was_restamped(comparison)
            yield comparison.of(period, self.request.strategy, lateness=False) if self.restamped else comparison

    @contextmanager
    def pin_again(self) -> Iterator[Comparison]:
        """Holds both sides at a new moment, to look up keys in any period."""
        with pinned(self.control, self._open_sides(self.work.new_folder()), self.request.period) as pair:
            yield Comparison(self.control, pair, self.outputs.engine, self.surroundings.sizes, None, Strategy.ROWS)

    def of(self, request: Request) -> "Attempt":
        """An attempt at another request, from within this one."""
        engine = self.outputs.engine
        return Attempt(self.control, self.evidence, engine, request, self._open_sides, self.surroundings, self.progress)

    def _was_restamped(self, comparison: Comparison) -> bool:
        """Whether rows that an earlier run of the day counted as on time now say that they came late."""
        period, reading = comparison.period, comparison.readings[1]
        signed = self.outputs.history.books_of(period.label) if period and period.is_day and reading.late else None
        if not (signed and signed.books):
            return False
        target = measures.totals(comparison.pair.sides[1], reading, comparison.scope).all
        return target.late_rows > 0 and target.rows_at_cutoff < signed.books.target_rows

    def sealed_already(self) -> SealedRun | None:
        """The verdict that another attempt with this token has sealed, if it was asked the same. A driver that its
        cluster had given up for lost may have gone on, and finished first."""
        self.evidence.chain.refresh()
        request = self.request
        early = bool(request.period and self.started_at < request.period.cutoff(self.control.close_out))
        ours = (request.attempt, label_of(request.period), request.kind, request.rerun_of, bool(request.only), early)
        for run in self.evidence.entries.runs if request.attempt else ():
            if (run.attempt, run.period, run.kind, run.rerun_of, run.partial, run.provisional) != ours:
                continue
            same = run.control_sha256 == settings_digest(self.control)
            if run.status is not Status.ERROR and same and (not run.coverage or run.coverage.asked == request.digest):
                return self.evidence.run(run.run_id)
        return None

    def claim(self, findings: Findings) -> str:
        """Reserves the run id under which the findings will be sealed."""
        self.run_id = self.evidence.claim(self.request.attempt)
        # The saved chunks first, so that a kill leaves none that points to a folder which is gone.
        self.spent_folders = [self.work.resume_folder(findings.resume_key)] if findings.resume_key else []
        if self.work.is_alone:
            self.spent_folders += {Location(chunk.folder.rpartition("/")[0]) for chunk in findings.chunks}
        return self.run_id
