"""Tells which items may have lost their rows only because a file was archived, although their days still have rows."""

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.model.discrepancy import Class
from tieout.model.period import UNDATED, day_label
from tieout.model.plan import Role
from tieout.run.attempt import Attempt
from tieout.tables.waivers import among


def may_have_lost_a_row(items: pa.Table, role: Role, control: Control) -> pa.ChunkedArray:
    """Tell which items, if they are not listed again, may be so only because that side has lost a row of theirs."""
    count, kind = items[f"{role}_count"], items["class"]
    is_lost = pc.or_(items["gone"], pc.and_(pc.equal(kind, Class.DUPLICATE_KEY.value), pc.greater(count, 1)))
    if role == "target" and control.repeats:  # other rows of the source may have its key
        is_lost = pc.or_(is_lost, pc.equal(kind, Class.MISSING_IN_SOURCE.value))
    return pc.and_(pc.and_(items["is_item"], pc.greater(count, 0)), is_lost)


def may_have_left_with_a_file(attempt: Attempt, side: Side, items: pa.Table, kept_from: str | None) -> pa.ChunkedArray:
    """Tell which items may have lost a row with a file of that side which their run read.

    `kept_from` is the first day of the files, or None if they have lost any day. Files that have lost none, and go
    back beyond the item's day, are a whole export whose parts have new names. A row with no day can have been in the
    file of any day, even if that was overwritten under the same name.
    """
    now = {file.name for file in (side.snapshot.inventory.files if side.snapshot.inventory else ())}
    is_lost = may_have_lost_a_row(items, side.role, attempt.control)
    runs = pc.unique(items.filter(is_lost)["found_by"]).to_pylist()
    lacks_a_file = among(items["found_by"], [r for r in runs if attempt.baseline.files_read(r, side.role) - now])
    if not (runs and attempt.control.calendar.dated):
        return pc.and_(is_lost, lacks_a_file)
    days = list(map(day_label, items["day"].to_pylist()))
    is_inside = pa.array([bool(kept_from and day != UNDATED and day > kept_from) for day in days], pa.bool_())
    is_overwritten = pa.array([day == UNDATED and not kept_from for day in days], pa.bool_())
    return pc.and_(is_lost, pc.or_(pc.and_not(lacks_a_file, is_inside), is_overwritten))
