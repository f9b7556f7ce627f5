"""One line of `tieout status`."""

from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from typing import Self

from pydantic import Field

from tieout.evidence.records.check import RowMode
from tieout.model.record import Record, Stamp
from tieout.model.verdict import Status


class State(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    MISSING = "missing"


class PeriodStatus(Record):
    period: str
    status: State
    first_run: str | None
    first_verdict: Status | None
    latest_run: str | None
    latest_verdict: Status | None
    rows: RowMode | None
    runs: int
    daily_run: bool  # whether a run of just this day gave it a verdict
    note: str | None
    checked_at: Stamp | None = Field(default_factory=lambda: None)  # when its rows were last read. Always written
    open_until: date | None = None  # under `matching`: the last day that can change a pass
    failed_run: str | None = None  # of a pass: the last run that had failed it
    own_run: str | None = None  # of a pass that a longer run has renewed: the last run of just this day

    @property
    def run_to_show(self) -> str | None:
        """Name the run that explains its state. That of a missing day may have passed, and explains nothing."""
        if self.status is State.PASSED:
            return self.own_run or self.latest_run
        return self.latest_run if self.status is State.FAILED else None

    @classmethod
    def without_runs(
        cls,
        period: str,
        status: State,
        note: str | None,
        runs: int = 0,
        verdicts: tuple[Status | None, Status | None] = (None, None),
    ) -> Self:
        """A line that rests on no run's verdict, such as a stream's. `verdicts` are the first and the latest."""
        return cls(
            period=period,
            status=status,
            first_run=None,
            first_verdict=verdicts[0],
            latest_run=None,
            latest_verdict=verdicts[1],
            rows=None,
            runs=runs,
            daily_run=False,
            note=note,
        )


def all_passed(lines: Sequence[PeriodStatus]) -> bool:
    """The gate of `tieout status`. One that was asked about nothing has seen nothing pass."""
    return bool(lines) and all(line.status is State.PASSED for line in lines)
