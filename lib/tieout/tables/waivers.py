"""Which discrepancies a waiver covers. A run asks this to judge, and history asks it again for an item's state."""

from collections.abc import Iterable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.changing import WaiverUse
from tieout.model.discrepancy import NEVER_WAIVED, NO_FAILURES

RULED_BY = ["class", "cause", "differing_columns", "segment", "key"]


def is_wrong(classes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.invert(among(classes, NO_FAILURES))


def waived_by(table: pa.Table, rules: Iterable[tuple[WaiverUse, ...]]) -> pa.Array:
    """Return, for each row, the name of a waiver that covers it, or null. Each of `rules` has the forms of one waiver,
    all of which the row must meet."""
    names = pa.nulls(table.num_rows, pa.string())
    for forms in rules:
        covered = reduce(pc.and_, (meets(table, form) for form in forms), pc.is_null(names))
        names = pc.if_else(covered, forms[0].name, names)
    return names


def meets(table: pa.Table, waiver: WaiverUse) -> pa.ChunkedArray:
    # A key that is missing differs in more than its columns.
    classes = waiver.class_ or (("value_mismatch",) if waiver.columns else None)
    listed = {"class": classes, "cause": waiver.cause, "segment": waiver.segments, "key": waiver.keys}
    tests = [among(table[name], values) for name, values in listed.items() if values]
    differing = table["differing_columns"].combine_chunks()
    names = pc.list_flatten(differing)
    barred = among(names, filter(None, [waiver.currency_column]))
    if waiver.columns:
        barred = pc.or_(barred, pc.invert(among(names, waiver.columns)))
        tests.append(pc.greater(pc.list_value_length(differing), 0))
    spoilt = pc.list_parent_indices(differing).filter(barred)
    tests.append(pc.invert(pc.is_in(pa.array(range(table.num_rows), spoilt.type), spoilt)))
    return reduce(pc.and_, tests, pc.invert(among(table["class"], NEVER_WAIVED)))


def among(values: pa.ChunkedArray, wanted: Iterable[str]) -> pa.ChunkedArray:
    return pc.is_in(values, pa.array(list(wanted), pa.string()))
