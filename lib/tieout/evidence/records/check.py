"""A check: one comparison of figures against a threshold, and its outcome."""

from enum import StrEnum

from tieout.model.record import Record
from tieout.model.verdict import Metric, Status


class RowMode(StrEnum):
    ALL = "all"
    SAMPLE = "sample"
    NONE = "none"


class RowCheck(Record):
    """Which rows a run compared one by one."""

    mode: RowMode
    because: str | None = None  # why all, if the control asks for fewer
    one_in: int | None = None
    seed: str | None = None


class Movement(Record):
    """A segment whose distribution differs."""

    segment: str
    currency: str | None
    finding: str


class Plot(Record):
    """A figure on each day, and the range in which it was expected on the last."""

    title: str
    values: dict[str, str]
    low: str
    high: str


class Check(Record):
    """Figures are exact decimal text. The optional fields are those that a report or a review reads; a check in
    `run/checks/` may add more in a subclass."""

    metric_type: Metric
    status: Status
    source_value: str | None
    target_value: str | None
    delta_abs: str | None
    delta_pct: str | None
    threshold_pct: str | None

    threshold_abs: str | None = None
    raw_delta: str | None = None
    unexplained_delta: str | None = None
    unexplained_pct: str | None = None
    incident_id: str | None = None
    key: str | None = None
    currency: str | None = None
    segment: str | None = None
    measure: str | None = None
    rows: RowCheck | None = None
    findings: tuple[Movement, ...] | None = None
    warnings: tuple[str, ...] | None = None
    note: str | None = None
    plots: tuple[Plot, ...] | None = None

    @staticmethod
    def of_figures(metric: Metric, status: Status, *counts: int) -> "Check":
        """A check with no threshold. `counts` are the source's, the target's and their difference, or none."""
        source, target, delta = map(str, counts) if counts else (None, None, None)
        return Check(
            metric_type=metric,
            status=status,
            source_value=source,
            target_value=target,
            delta_abs=delta,
            delta_pct=None,
            threshold_pct=None,
        )

    @property
    def failed(self) -> bool:
        return self.status is Status.FAIL
