"""Unpacks the blocks of `sql/blocks.py` with Arrow: one side's into rows, or both sides' into pairs of rows."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.diff.classify import plainly_equal
from tieout.diff.layout import SIDES, Layout
from tieout.engines.embedded import join
from tieout.errors import RunError
from tieout.model.plan import Plan
from tieout.sql.blocks import MALFORMED, NULL, SEPARATOR, free_texts

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Cursor


def block_schema(rows: pa.Schema) -> pa.Schema:
    return pa.schema([("b", pa.int64()), ("n", pa.int64()), *((name, pa.string()) for name in rows.names)])


def are_unambiguous(blocks: pa.Table, plan: Plan) -> bool:
    """Tell whether no text in these blocks passes for two cells, or for a NULL."""
    return all((_counts(SEPARATOR, blocks[name]) < blocks["n"].to_numpy()).all() for name in free_texts(plan))


def unpacked(blocks: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return the rows of one side's blocks."""
    return pa.table([_cells(blocks, field) for field in schema], schema)


def unequal(
    cursor: "Cursor", layout: Layout, blocks: Sequence[pa.Table], unique: Sequence[bool], spare: Collection[str]
) -> list[tuple[list[int], pa.Table]]:
    """Return what `join.unequal` gives, in two parts, for two sides' blocks of keys. One side's keys must be unique.

    Where two blocks have the same keys, their rows are in the same order and need no join.
    """
    (source, target), key = blocks, layout.plan.slot(layout.plan.key[0])
    places = pc.index_in(source["b"], target["b"])
    same = pc.fill_null(pc.equal(source[key], target[key].take(places)), False)
    aligned = source.filter(same), target.take(places.filter(same))
    others = (side.filter(pc.invert(pc.is_in(side["b"], aligned[0]["b"]))) for side in blocks)
    rows = [unpacked(own, layout.row_schema(side, masked=False)) for own, side in zip(others, SIDES, strict=True)]
    found = [_unequal_in_place(cursor, layout, aligned, spare)] if len(aligned[0]) else []
    return found + ([join.unequal(cursor, layout, rows, unique)] if any(map(len, rows)) else [])


def _unequal_in_place(
    cursor: "Cursor", layout: Layout, blocks: Sequence[pa.Table], spare: Collection[str]
) -> tuple[list[int], pa.Table]:
    """A column whose texts are equal on both sides is unpacked once, or not at all if it is `spare`."""
    (source, target), plan = blocks, layout.plan
    counts = [pc.sum(side["n"]).as_py() for side in blocks]
    shared = {slot for slot in map(plan.slot, plan.columns) if source[slot].equals(target[slot])}
    is_late = any(_counts("1", side["late"]).any() for side in blocks if "late" in side.column_names)
    spared = set() if is_late else shared.intersection(spare)
    columns = {
        f"s_{field.name}": (_nulls if field.name in spared else _cells)(source, field)
        for field in layout.row_schema("s", masked=False)
    }
    for field in layout.row_schema("t", masked=False):
        columns[f"t_{field.name}"] = columns[f"s_{field.name}"] if field.name in shared else _cells(target, field)
    pairs = pa.table(columns | dict.fromkeys(("s_n", "t_n"), pa.repeat(1, counts[0])))
    equal = plainly_equal(layout, [column for column in plan.values if plan.slot(column) not in shared])
    differs = cursor.from_arrow(pairs).project(f"COALESCE(NOT {equal}, TRUE)").to_arrow_table()[0]
    return counts, pairs.filter(differs)


def _cells(blocks: pa.Table, field: pa.Field) -> pa.ChunkedArray:
    texts = blocks[field.name]
    lists = pc.split_pattern(texts, SEPARATOR)
    if not pc.list_value_length(lists).cast(pa.int64()).equals(blocks["n"]):
        raise RunError(MALFORMED)
    cells = pc.list_flatten(lists)
    if _counts(NULL, texts).any():
        cells = pc.if_else(pc.equal(cells, NULL), None, cells)
    return cells.cast(field.type)


def _nulls(blocks: pa.Table, field: pa.Field) -> pa.Array:
    """Stand in for a column that is not unpacked. It must have all its cells all the same."""
    texts, rows = blocks[field.name], blocks["n"].to_numpy()
    if texts.null_count or (_counts(SEPARATOR, texts) + 1 != rows).any():
        raise RunError(MALFORMED)
    return pa.nulls(rows.sum(), field.type)


def _counts(mark: str, texts: pa.ChunkedArray) -> "np.typing.NDArray[np.intp]":
    """Count the mark in each text. NumPy does that several times as fast as Arrow's own search."""
    found = [np.zeros(0, np.intp)]
    for chunk in filter(len, texts.chunks):
        _, offsets, content = chunk.buffers()
        starts = np.frombuffer(offsets, np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
        places = np.flatnonzero(np.frombuffer(content or b"", np.uint8)[starts[0] : starts[-1]] == ord(mark))
        found.append(np.diff(np.searchsorted(places, starts - starts[0])))
    return np.concatenate(found)
