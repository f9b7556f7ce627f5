"""The seam for engines. An engine reads rows, joins and classifies them, and writes the discrepancies to Delta.

Everything else in a run is the same on any engine: pinning, measuring, narrowing, judging and sealing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tieout.connectors.relation import Relation
from tieout.diff.layout import Layout
from tieout.model.plan import Role
from tieout.model.scope import Scope
from tieout.runtime.location import Location
from tieout.sql.reading import Reading
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.work_area import Staged


@dataclass(frozen=True)
class Read:
    """Rows to read from one side."""

    relation: Relation
    reading: Reading
    scopes: Sequence[Scope]  # disjoint, and to be read in parallel
    rows: int  # as the side itself counts them
    extra: dict[str, str]  # further expressions, by name


@dataclass(frozen=True)
class Match:
    """Two reads to join."""

    layout: Layout
    reads: tuple[Read, Read]
    folder: Location  # for the classified keys, and for the extracts
    mask_key: bytes | None
    keep_extracts: bool
    # Given a side and the staged keys: the rows that it has for its missing keys in other periods, if any.
    elsewhere: Callable[[Role, Location], Read | None] | None


class Engine(ABC):
    @abstractmethod
    def expect(self, rows: int) -> None:
        """Says that about so many rows will be matched, so that the engine can start while databases still hash."""

    @abstractmethod
    def match(self, job: Match) -> Staged:
        """Joins the reads, and leaves the classified keys in the job's folder. Raises RunError unless each read
        gives exactly as many rows as its side counts."""

    @abstractmethod
    def append(
        self, table: DiscrepancyTable, layout: Layout, staged: Sequence[Staged], run_id: str, period: str
    ) -> list[Location]:
        """Adds the staged keys to the table in one commit, and returns the files that hold them."""

    @property
    @abstractmethod
    def version(self) -> str | None:
        """Its version, if this run has used it."""
