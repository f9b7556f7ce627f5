"""Finds the days whose files have been archived, and keeps a run from passing them or closing their items."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Control
from tieout.diff.comparison import Comparison
from tieout.diff.days import rows_by_day
from tieout.errors import RunError
from tieout.evidence.records.days import NOTHING, DayResult, DayTotals, has_rows
from tieout.model.period import UNDATED, Period, day_of
from tieout.model.plan import Role
from tieout.model.scope import During
from tieout.run.attempt import Attempt
from tieout.run.coverage import require_rows
from tieout.run.findings import Findings
from tieout.run.lost_files import (
    days_met_with_duplicates,
    is_duplicate,
    may_have_had_a_file,
    may_have_left_with_a_file,
    may_have_lost_a_row,
)
from tieout.tables.waivers import among


def days_put_away(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> dict[date, bool]:
    """Return the days on which a side of files had rows, and now has none: as when each file holds one day.

    Each comes with whether the files have a later day. If not, an export may only have lost its last day.
    """
    found = dict[date, bool]()
    for role, held in _days_in_the_files(attempt, comparison, days).items():
        for day in (day for day in _outside(attempt, days, held) if _had_rows(attempt, day, role)):
            found[day] = found.get(day, False) or day < max(held, default=day)
    return found


def days_outside_the_files(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> dict[Role, set[date]]:
    """Return, for each side of files, those of the days that it lacks and may have archived."""
    return {role: _outside(attempt, days, held) for role, held in _days_in_the_files(attempt, comparison, days).items()}


def _outside(attempt: Attempt, days: Collection[date], held: set[date]) -> set[date]:
    """If the files still have both an older day and a newer one, the day between has lost its rows. A file that was
    archived once and has been put back does not count as such a neighbour."""
    archived = attempt.baseline.archived
    kept = sorted(held - archived)
    return {day for day in set(days) - held if day in archived or not (kept and kept[0] < day < kept[-1])}


def without_archived_days(attempt: Attempt, comparison: Comparison, findings: Findings) -> Findings:
    """Pass no day, and close no item, whose rows may be gone only because their file is.

    Rows that were rightly deleted look just the same, so someone has to say that with `--emptied`.
    """
    request, read, items = attempt.request, findings.days, findings.items
    empty = {day for day, result in read.whole.items() if not result.rows}
    lost = set(pc.unique(items.filter(_have_lost_a_row(attempt, items))["day"]).to_pylist()) if items else set()
    days = {day for day in map(day_of, empty | lost) if day and may_have_had_a_file(attempt, day)}
    away = set(map(str, days_put_away(attempt, comparison, days)))
    if request.is_emptied:
        if request.day in empty - away - {UNDATED}:
            require_rows(attempt.control, replace(request, may_be_empty=False), findings.totals)
        away -= {request.day}
        note = f"the files have lost rows of {request.label}, and --emptied says that this is right"
        findings = replace(findings, notes=(*findings.notes, note))
    if items and lost:
        findings = _holding_lost_items(attempt, comparison, findings, items, away)
    unjudged = away & empty
    if request.day and request.day in unjudged:
        raise RunError(_put_it_back(request.day))
    whole = {day: result for day, result in read.whole.items() if day not in unjudged}
    observed = {day: digest for day, digest in read.observed.items() if day not in unjudged}
    return replace(findings, days=replace(read, whole=whole, observed=observed))


def _have_lost_a_row(attempt: Attempt, items: pa.Table) -> pa.ChunkedArray:
    """A surplus row that is gone counts too, if the files once had rows of its day: its partner may be among those."""
    gone, found = pc.and_(items["is_item"], items["gone"]), pa.repeat(False, len(items))
    days = [day for day in map(day_of, pc.unique(items["day"].filter(gone)).to_pylist()) if day]
    for role in attempt.control.file_sides:
        held_once = among(items["day"], [str(day) for day in days if _had_rows(attempt, day, role, surely=True)])
        found = pc.or_(found, pc.or_(pc.and_(gone, held_once), may_have_lost_a_row(items, role, attempt.control)))
    return found


def _holding_lost_items(
    attempt: Attempt, comparison: Comparison, findings: Findings, items: pa.Table, away: Collection[str]
) -> Findings:
    """Say nothing of the items whose rows may have left with their file, so that they stay open."""
    is_held = pc.and_(_have_lost_a_row(attempt, items), among(items["day"], away))
    notes = list(map(_put_it_back, sorted(pc.unique(items.filter(is_held)["day"]).to_pylist())[:1]))
    if not attempt.request.is_emptied:
        first_days = _first_days_of_whole_sides(attempt, comparison)
        sides = (side for side in comparison.pair.sides if side.role in attempt.control.file_sides)
        lost = (may_have_left_with_a_file(attempt, side, items, first_days.get(side.role)) for side in sides)
        rolled_off = _may_have_rolled_off(attempt, comparison, items, first_days)
        is_lost = pc.and_not(reduce(pc.or_, lost, rolled_off), is_held)
        notes += [
            f"rows that {run_id} found wrong are gone, and so is a file: put it back. If those rows were rightly "
            "deleted, run their period again with `tieout rerun --all --emptied`"
            for run_id in pc.unique(items.filter(is_lost)["found_by"]).to_pylist()[:1]
        ]
        is_held = pc.or_(is_held, is_lost)
    return replace(findings, items=items.filter(pc.invert(is_held)), notes=(*findings.notes, *notes))


def _may_have_rolled_off(
    attempt: Attempt, comparison: Comparison, items: pa.Table, whole_sides: Collection[Role]
) -> pa.ChunkedArray:
    """Tell which duplicates may have lost a copy with the files' oldest days. A copy whose own day has no file can have
    left with any day."""
    met = days_met_with_duplicates(attempt, items.filter(_have_lost_a_row(attempt, items)))
    found, days = pa.repeat(False, len(items)), {day for own in met.values() for day in own if day}
    for role, held in _days_in_the_files(attempt, comparison, days).items():
        first = min(held, default=date.max)
        runs = [run_id for run_id, own in met.items() if any(day and day < first for day in own)]
        if role not in whole_sides:
            runs += [run_id for run_id, own in met.items() if not all(may_have_had_a_file(attempt, d) for d in own)]
        is_lost = pc.and_(is_duplicate(items), may_have_lost_a_row(items, role, attempt.control))
        found = pc.or_(found, pc.and_(is_lost, among(items["found_by"], runs)))
    return found


def _first_days_of_whole_sides(attempt: Attempt, comparison: Comparison) -> dict[Role, str]:
    """Return the first day of each side of files that has lost none of the days that have had a verdict."""
    known = {day for day in map(day_of, attempt.baseline.days) if day and may_have_had_a_file(attempt, day)}
    held = _days_in_the_files(attempt, comparison, known)
    return {
        role: str(min(held.get(role) or [date.max]))
        for role in attempt.control.file_sides
        if not any(_had_rows(attempt, day, role) for day in known - held.get(role, set()))
    }


def _put_it_back(day: str) -> str:
    return (
        f"the files no longer have any row of {day}: put its file back. If those rows were rightly deleted, "
        f"run `tieout daily --date {day} --emptied`"
    )


def _days_in_the_files(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> dict[Role, set[date]]:
    """Return the days on which each side of files has rows, from the control's start or the first of `days`."""
    if not (days and (roles := attempt.control.file_sides)):
        return {}
    first = min(filter(None, [*days, attempt.baseline.first_day]))
    scope = (During((Period.between(first, max(*days, attempt.closed), attempt.control.timezone),)),)
    counts = zip(roles, rows_by_day(comparison, scope, roles), strict=True)
    return {role: set(filter(None, map(day_of, own))) for role, own in counts}


def totals_of_side(role: Role, control: Control, totals: DayTotals) -> DayTotals:
    return totals if role == control.totalled_side else totals.other_side or totals


def _had_rows(attempt: Attempt, day: date, role: Role, *, surely: bool = False) -> bool:
    """Any read since the day last passed counts, since the latest may have been made without the file.

    A read that kept no totals does not say which side had its rows. With `surely`, it does not count.
    """

    def shows_rows(result: DayResult, digest: str) -> bool:
        if result.totals:
            return bool(totals_of_side(role, attempt.control, result.totals).rows)
        if result.links is not None:  # only `matching` has links
            return has_rows(digest, role)
        return result.rows != 0 and not surely

    if known := attempt.baseline.days.get(str(day)):
        return any(shows_rows(*read) for read in known.reads)
    is_known = bool(attempt.control.matching) or not surely
    return is_known and has_rows(attempt.baseline.digests.get(str(day), NOTHING), role)
