"""Records what a run covered."""

from dataclasses import dataclass
from datetime import datetime

from tieout.control.control import Control
from tieout.diff.pair import Pair
from tieout.errors import RunError
from tieout.evidence.records.coverage import ControlVersion
from tieout.model.totals import Totals
from tieout.run.request import Request


@dataclass(frozen=True)
class ReadStart:
    """When the first row was read: by the clock, and by the chain's length."""

    at: datetime
    after: int


def version_of(control: Control, pair: Pair) -> ControlVersion | None:
    """The control as it applies to these sides; None if one of them is a stand-in."""
    if any(side.snapshot.stands_in for side in pair.sides):
        return None
    systems = {side.role: side.snapshot.system for side in pair.sides}
    return ControlVersion.applied(control.without_secrets(), pair.plan, systems)


def require_rows(control: Control, request: Request, totals: tuple[Totals, Totals]) -> None:
    if not (any(side.rows for side in totals) or control.allow_empty or request.may_be_empty):
        raise RunError(
            f"no rows compared: both sides are empty for {request.label}. "
            "If that can be right, give `allow_empty: true`"
        )
