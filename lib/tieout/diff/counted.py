"""A chunk of a run, and each side's own totals of it."""

from collections.abc import Callable
from dataclasses import dataclass

from tieout.diff.buckets import KeyQuantiles
from tieout.model.scope import KeyRange, Scope
from tieout.model.totals import Totals


@dataclass(frozen=True)
class Chunk:
    """The rows that are compared in one go: all of a short run's, or a range of a long run's keys."""

    scope: Scope
    span: KeyRange | None = None
    survey: KeyQuantiles | None = None  # of the whole run, where it is cut along one


@dataclass
class LazyTotals:
    """The sides count only when their totals are first wanted, since a scan for fingerprints can bring them along.
    It must be within the same `Comparison.unchanged` as the rest of the chunk's reads."""

    chunk: Chunk
    count: Callable[[], tuple[Totals, Totals]]
    known: tuple[Totals, Totals] | None = None

    @property
    def totals(self) -> tuple[Totals, Totals]:
        self.known = self.known or self.count()
        return self.known

    @property
    def rows(self) -> tuple[int, int]:
        return self.totals[0].rows, self.totals[1].rows

    @property
    def about(self) -> int:
        """The rows of the larger side: from the survey, if that spares a count."""
        survey, span = self.chunk.survey, self.chunk.span
        return survey.rows_in(span) if survey and span and not self.known else max(self.rows)
