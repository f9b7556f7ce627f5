"""A run's matching in words and figures, the same on a terminal and in a report."""

from collections.abc import Mapping
from decimal import Decimal

from tieout.evidence.records.matching import BankBridge
from tieout.model.discrepancy import Class
from tieout.model.plan import Role
from tieout.model.record import Record
from tieout.model.words import counted
from tieout.report.result import RunResult

_STEPS = {
    "books": "The movement in {target}",
    "in_transit": "In transit at the end",
    "brought_forward": "In transit at the start, and settled",
    "fees": "Fees and charges, still to book",
    "differences": "Differences, tolerated or matched by hand",
    "only_in_books": "Unmatched in {target}",
    "only_at_bank": "Unmatched in {source}",
    "bank": "The movement in {source}",
}
ONLY_MOVEMENTS = (
    "This control proves movements only, and no balance. Money that is in neither side's movement goes unseen: "
    "give it `balances`."
)


class Rate(Record):
    """How many of the period's rows a rule has matched."""

    rule: str
    source: str
    target: str


def steps(bridge: BankBridge, names: Mapping[Role, str]) -> list[tuple[str, Decimal]]:
    """The first and the last are totals, and those between lead from one to the other."""
    shown = (name for name in _STEPS if getattr(bridge, name) or name in ("books", "bank"))
    return [
        (_STEPS[name].format(source=names["source"], target=names["target"]), getattr(bridge, name)) for name in shown
    ]


def rates(result: RunResult) -> list[Rate]:
    tallies = (
        [(each.rule, each.source_rows, each.target_rows) for each in result.matching.rules] if result.matching else []
    )
    tallies.append(("All rules", sum(each[1] for each in tallies), sum(each[2] for each in tallies)))
    return [
        Rate(rule=rule, source=_share(source, result.source_rows), target=_share(target, result.target_rows))
        for rule, source, target in tallies
    ]


def qualifiers(result: RunResult) -> list[str]:
    if not (result.matching and result.windows):
        return []
    said, windows = [], result.windows
    if ends := [until for days in windows.open.values() for until in days.values()]:
        waiting = result.discrepancies.get(Class.IN_TRANSIT, 0)
        said += [f"{counted(waiting, 'row is', 'rows are')} in transit."] * bool(waiting)
        said.append(f"The matching is provisional until {max(ends)} has closed.")
    if since := result.matching.settled_since:
        said.append(f"{counted(since, 'row was', 'rows were')} in transit at the period's end, and settled later.")
    if carried := [day for days in windows.carried.values() for day in days]:
        said.append(f"It carries forward what was provisional from {min(carried)} on.")
    if result.matching.withdrawn:
        said.append(
            f"It withdraws {counted(result.matching.withdrawn, 'provisional match', 'provisional matches')}: see "
            "`tieout matches --withdrawn`."
        )
    if windows.by_hand:
        said.append(f"It rests on matches by hand: {', '.join(windows.by_hand)}.")
    return said


def _share(rows: int, whole: int | None) -> str:
    """Rounded down, so that only all of them is 100%."""
    return f"{rows:,} ({1000 * rows // whole / 10:g}%)" if whole else f"{rows:,}"
