"""What a demo prints."""

from typing import Generic, TypeVar

from tieout.evidence.verify import VerificationResult
from tieout.model.record import Record
from tieout.model.verdict import Status

_R = TypeVar("_R", bound=Record)


class ProjectOutcome(Record):
    status: Status  # it passes if just the controls with a planted fault need attention
    file: str
    overview: str
    controls: int
    failed: tuple[str, ...]


class SettlementOutcome(Record):
    status: Status  # it passes if each row has the fate that it was made for
    control: str
    report: str
    lines: int
    payouts: int
    unmatched: int


class MonthEndOutcome(Record):
    status: Status  # it passes if the overdue cheque failed, and the month was closed once that was explained
    control: str
    report: str
    pack: str


class DemoOutcome(Record, Generic[_R]):
    status: Status  # it passes if it found exactly what it planted
    planted: int
    found: int
    control: str
    report: str
    run: _R
    verification: VerificationResult
    other_runs: tuple[_R, ...] = ()  # the day before, which is clean, and the quarter
    project: ProjectOutcome | None = None
    settlement: SettlementOutcome | None = None
    month_end: MonthEndOutcome | None = None
