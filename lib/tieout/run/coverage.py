"""Records what a run covered."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby

from tieout.control.control import Control
from tieout.diff.comparison import Comparison
from tieout.diff.pair import Pair
from tieout.errors import RunError
from tieout.evidence.records.coverage import ControlVersion
from tieout.model.period import Period, label_of
from tieout.model.plan import Role
from tieout.model.scope import NoPeriod
from tieout.model.totals import Totals
from tieout.run.request import Request
from tieout.sql import statements


@dataclass(frozen=True)
class Begun:
    """When the first row was read: by the clock, and by the chain's length."""

    at: datetime
    after: int


def version_of(control: Control, pair: Pair) -> ControlVersion | None:
    """The control as it applies to these sides; None if one of them is a stand-in."""
    if any(side.snapshot.stands_in for side in pair.sides):
        return None
    systems = {side.role: side.snapshot.system for side in pair.sides}
    return ControlVersion.applied(control.without_secrets(), pair.plan, systems)


def filled_days(comparison: Comparison, roles: Collection[Role]) -> tuple[str, ...]:
    """The days on which each of those sides has rows, as ranges. If no row is wrong, one speaks for both."""
    days = (
        {day_of(text) for (text,) in side.snapshot.query(statements.days(reading, comparison.scope))}
        for side, reading in zip(comparison.pair.sides, comparison.readings, strict=True)
        if side.role in roles
    )
    return ranges_of(sorted(filter(None, set.intersection(*days))))


def require_rows(control: Control, request: Request, totals: tuple[Totals, Totals]) -> None:
    if not (any(side.rows for side in totals) or control.allow_empty or request.may_be_empty):
        raise RunError(
            f"no rows compared: both sides are empty for {label_of(request.period)}. "
            "If that can be right, give `allow_empty: true`"
        )


def undated_rows(comparison: Comparison) -> list[str]:
    """A note of the rows with no period. They are in no day and no quarter, which must not go unsaid."""
    notes = []
    for side, reading in zip(comparison.pair.sides, comparison.readings, strict=True):
        possible = comparison.period and reading.period_operand.type.nullable
        if possible and (count := side.relation.count(reading, (NoPeriod(),))):
            notes.append(
                f"{count:,} rows of the {side.role} have no period, so only a run over the whole table reads them"
            )
    return notes


def day_of(text: str | None) -> date | None:
    """The date; or None for NULL, -infinity and the like, which are in no period."""
    try:
        return date.fromisoformat(text) if text and text >= "1900" else None
    except ValueError:
        return None


def ranges_of(days: Sequence[date]) -> tuple[str, ...]:
    stretches = ([day for _, day in same] for _, same in groupby(enumerate(days), lambda at: at[1].toordinal() - at[0]))
    return tuple(Period.between(each[0], each[-1], "UTC").label for each in stretches)
