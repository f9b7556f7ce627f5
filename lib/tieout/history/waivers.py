"""Which discrepancies a waiver covers. A run asks this to judge, and history asks it again for an item's state."""

from collections.abc import Sequence
from datetime import date
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.changing import WaiverState, WaiverUse
from tieout.model.discrepancy import NO_FAILURES

RULED_BY = ["class", "cause", "differing_columns", "segment", "key"]


def is_wrong(classes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.invert(pc.is_in(classes, pa.array(NO_FAILURES, pa.string())))


def first_covering(table: pa.Table, waivers: Sequence[WaiverUse]) -> pa.Array:
    """For each row, the name of the first waiver whose rule it meets, or null."""
    names = pa.nulls(table.num_rows, pa.string())
    for waiver in reversed(waivers):
        names = pc.if_else(_meets(table, waiver), waiver.name, names)
    return names


def waived_by(table: pa.Table, uses: Sequence[WaiverUse], today: date = date.min) -> pa.Array:
    """For each row, the name of the waiver that its run applied and that has not ended since, or null."""
    names = first_covering(table, [each for each in uses if each.state is not WaiverState.EXPIRED])
    applied = [each.name for each in uses if each.state is WaiverState.APPLIED and each.until >= today]
    return pc.if_else(pc.is_in(names, pa.array(applied, pa.string())), names, None)


def _meets(table: pa.Table, waiver: WaiverUse) -> pa.ChunkedArray:
    listed = {"class": waiver.class_, "cause": waiver.cause, "segment": waiver.segments, "key": waiver.keys}
    tests = [pc.is_in(table[name], pa.array(values, pa.string())) for name, values in listed.items() if values]
    if waiver.columns:
        differing = table["differing_columns"].combine_chunks()
        other = pc.invert(pc.is_in(pc.list_flatten(differing), pa.array(waiver.columns, pa.string())))
        spoilt = pc.list_parent_indices(differing).filter(other)
        tests.append(pc.invert(pc.is_in(pa.array(range(table.num_rows), spoilt.type), spoilt)))
        # A key that is missing or repeated differs in more than its columns.
        kinds = pa.array(waiver.class_ or ["value_mismatch"], pa.string())
        tests += [pc.greater(pc.list_value_length(differing), 0), pc.is_in(table["class"], kinds)]
    return reduce(pc.and_, tests, is_wrong(table["class"]))
