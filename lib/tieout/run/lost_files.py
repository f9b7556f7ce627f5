"""Tells which items may have lost their rows only because a file was archived, although their days still have rows."""

import pyarrow as pa
import pyarrow.compute as pc

from tieout.diff.comparison import Comparison
from tieout.model.period import UNDATED, day_label
from tieout.run.attempt import Attempt
from tieout.tables.waivers import among


def may_have_left_with_a_file(
    attempt: Attempt, comparison: Comparison, items: pa.Table, kept_from: str | None
) -> pa.ChunkedArray:
    """Tell for each item whether a file that its run read is gone. That does not count if the files are whole.

    `kept_from` is the first day of the files, or None if they have lost any day. Files that have lost none, and go
    back beyond the item's day, are a whole export whose parts have new names. A row with no day can have been in the
    file of any day, even if that was overwritten under the same name.
    """
    now = {
        (side.role, file.name)
        for side in comparison.pair.sides
        for file in (side.snapshot.inventory.files if side.snapshot.inventory else ())
    }
    runs = pc.unique(items.filter(items["gone"])["found_by"]).to_pylist()
    has_lost_a_file = among(items["found_by"], [run for run in runs if attempt.baseline.files_read(run) - now])
    if not comparison.pair.plan.period:
        return has_lost_a_file
    days = list(map(day_label, items["day"].to_pylist()))
    is_inside = pa.array([bool(kept_from and day != UNDATED and day > kept_from) for day in days], pa.bool_())
    is_overwritten = pa.array([day == UNDATED and not kept_from for day in days], pa.bool_())
    return pc.or_(pc.and_not(has_lost_a_file, is_inside), is_overwritten)
