"""Where a control's runs are stored and sealed."""

from dataclasses import dataclass
from typing import Self

from tieout.control.control import Control
from tieout.diff.engine import Engine
from tieout.diff.pair import Sides
from tieout.evidence.writer import EvidenceWriter
from tieout.runtime.location import Location
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.matches import MatchTable, WithdrawnTable
from tieout.tables.run_table import RunTable


@dataclass(frozen=True)
class Outputs:
    control: Control
    evidence: EvidenceWriter
    engine: Engine  # which writes the table
    source_system: str
    target_system: str
    stand_in: bool = False

    @classmethod
    def of(cls, control: Control, evidence: EvidenceWriter, engine: Engine, sides: Sides) -> Self:
        stand_in = any(side.snapshot.stands_in for side in sides)
        return cls(control, evidence, engine, sides[0].system, sides[1].system, stand_in)

    @property
    def tables(self) -> tuple[RunTable, ...]:
        """All that a run writes to. The first is `table`."""
        kinds = (DiscrepancyTable, *((MatchTable, WithdrawnTable) if self.control.matching else ()))
        return tuple(kind(Location(self.control.output.delta), self.control.control_id) for kind in kinds)

    def drop(self, run_id: str) -> None:
        """Removes the rows of a run that was never sealed."""
        for table in self.tables:
            table.drop(run_id)

    @property
    def table(self) -> DiscrepancyTable:
        return DiscrepancyTable(Location(self.control.output.delta), self.control.control_id)
