"""What a run is asked to do, and what reading the sides has shown."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from tieout.diff.layout import Layout
from tieout.model.formats import Document
from tieout.model.judge import Check
from tieout.model.period import Period
from tieout.model.scope import Scope
from tieout.model.totals import Totals
from tieout.tables.work_area import Chunk

Strategy = Literal["auto", "rows", "fingerprint"]


@dataclass(frozen=True)
class Request:
    kind: Literal["daily", "full", "rerun", "late_sweep", "stream"]
    period: Period | None
    strategy: Strategy = "auto"
    only: Scope = ()  # with any, the run is partial and cannot pass its period
    may_be_empty: bool = False
    rerun_of: str | None = None
    reason: str | None = None
    attempt: str | None = None
    fresh: bool = False

    @property
    def is_daily(self) -> bool:
        """Whatever can pass a day or an hour gets all of the daily checks."""
        return self.period is not None and self.period.first == self.period.last and not self.only


@dataclass
class Findings:
    request: Request
    started_at: datetime
    layout: Layout
    totals: tuple[Totals, Totals]
    chunks: list[Chunk]  # what was compared row by row
    row_check: Document
    measures_lateness: bool
    read_points: list[Document]
    statements: dict[str, list[str]]
    checks: list[Check] = field(default_factory=list)  # those that need no discrepancies
    notes: list[str] = field(default_factory=list)
    resumed_chunks: int = 0
    resume_key: str | None = None
    journal_refs: list[str] = field(default_factory=list)
