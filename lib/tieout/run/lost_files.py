"""Tells which items may have lost their rows only because a file was archived, although their days still have rows."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.evidence.records.days import NOTHING
from tieout.model.discrepancy import Class
from tieout.model.period import ONE_DAY, UNDATED, day_label, day_of
from tieout.model.plan import Role
from tieout.run.attempt import Attempt
from tieout.tables.waivers import among


def may_have_lost_a_row(items: pa.Table, role: Role, control: Control) -> pa.ChunkedArray:
    """Tell which items, if they are not listed again, may be so only because that side has lost a row of theirs."""
    count = items[f"{role}_count"]
    is_lost = pc.or_(items["gone"], pc.and_(is_duplicate(items), pc.greater(count, 1)))
    if role == "target" and control.repeats:  # other rows of the source may have its key
        is_lost = pc.or_(is_lost, pc.equal(items["class"], Class.MISSING_IN_SOURCE.value))
    return pc.and_(pc.and_(items["is_item"], pc.greater(count, 0)), is_lost)


def may_have_had_a_file(attempt: Attempt, day: date | None) -> bool:
    """Tell whether a file of that day could have been archived. No day after tomorrow has one yet, in any time zone."""
    return day is not None and (attempt.control.starts_on or day) <= day <= attempt.started_at.date() + ONE_DAY


def may_have_left_with_a_file(attempt: Attempt, side: Side, items: pa.Table, kept_from: str | None) -> pa.ChunkedArray:
    """Tell which items may have lost a row with a file of that side which their run read.

    `kept_from` is the first day of the files, or None if they have lost any day. Files that have lost none, go back
    beyond the item's day, and all have new names, are a whole export. A row whose day has no file of its own can have
    been in the file of any day, even if that was overwritten under the same name.
    """
    now = {file.name for file in (side.snapshot.inventory.files if side.snapshot.inventory else ())}
    is_lost = may_have_lost_a_row(items, side.role, attempt.control)
    runs = pc.unique(items.filter(is_lost)["found_by"]).to_pylist()
    then = {run_id: attempt.baseline.files_read(run_id, side.role) for run_id in runs}
    lacks_a_file = among(items["found_by"], [run_id for run_id in runs if then[run_id] - now])
    if not (runs and attempt.control.calendar.dated):
        return pc.and_(is_lost, lacks_a_file)
    days = list(map(day_label, items["day"].to_pylist()))
    if not kept_from:
        is_stray = pa.array([not may_have_had_a_file(attempt, day_of(day)) for day in days], pa.bool_())
        return pc.and_(is_lost, pc.or_(lacks_a_file, is_stray))
    is_inside = pa.array([day != UNDATED and day > kept_from for day in days], pa.bool_())
    is_renamed = among(items["found_by"], [run_id for run_id in runs if not then[run_id] & now])
    return pc.and_(is_lost, pc.and_not(lacks_a_file, pc.and_(is_inside, is_renamed)))


def days_met_with_duplicates(attempt: Attempt, items: pa.Table) -> dict[str, set[date | None]]:
    """Return each run that found one of these duplicates, with the days on which it met a wrong row. The copies of the
    key lie on some of those. None stands for the rows with no day."""
    runs = set() if attempt.control.matching else set(items.filter(is_duplicate(items))["found_by"].to_pylist())
    return {
        run.run_id: {day_of(day) for day, digest in (run.observed or {}).items() if digest != NOTHING}
        for run in attempt.baseline.runs
        if run.run_id in runs
    }


def is_duplicate(items: pa.Table) -> pa.ChunkedArray:
    return pc.equal(items["class"], Class.DUPLICATE_KEY.value)
