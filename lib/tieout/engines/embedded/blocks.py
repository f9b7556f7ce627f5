"""Unpacks the blocks of `sql/blocks.py` with Arrow: one side's into rows, or both sides' into pairs of rows."""

from collections.abc import Sequence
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
    between_cells = (pc.sum(blocks["n"]).as_py() or 0) - len(blocks)
    return all(_count(SEPARATOR, blocks[name]) <= between_cells for name in free_texts(plan))


def unpacked(blocks: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return the rows of one side's blocks."""
    return pa.table([_cells(blocks, field) for field in schema], schema)


def unequal(
    cursor: "Cursor", layout: Layout, blocks: Sequence[pa.Table], unique: Sequence[bool]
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
    found = [_unequal_in_place(cursor, layout, *aligned)] if len(aligned[0]) else []
    return found + ([join.unequal(cursor, layout, rows, unique)] if any(map(len, rows)) else [])


def _unequal_in_place(
    cursor: "Cursor", layout: Layout, source: pa.Table, target: pa.Table
) -> tuple[list[int], pa.Table]:
    """A column whose texts are equal on both sides is unpacked once."""
    rows = unpacked(source, layout.row_schema("s", masked=False))
    columns = {f"s_{name}": rows[name] for name in rows.column_names}
    for field in layout.row_schema("t", masked=False):
        is_shared = field.name in rows.column_names and source[field.name].equals(target[field.name])
        columns[f"t_{field.name}"] = rows[field.name] if is_shared else _cells(target, field)
    pairs = pa.table(columns | dict.fromkeys(("s_n", "t_n"), pa.repeat(1, len(rows))))
    differs = cursor.from_arrow(pairs).project(f"COALESCE(NOT {plainly_equal(layout)}, TRUE)").to_arrow_table()[0]
    return [pc.sum(side["n"]).as_py() for side in (source, target)], pairs.filter(differs)


def _cells(blocks: pa.Table, field: pa.Field) -> pa.ChunkedArray:
    texts = blocks[field.name]
    lists = pc.split_pattern(texts, SEPARATOR)
    if not pc.list_value_length(lists).cast(pa.int64()).equals(blocks["n"]):
        raise RunError(MALFORMED)
    cells = pc.list_flatten(lists)
    if _count(NULL, texts):
        cells = pc.if_else(pc.equal(cells, NULL), None, cells)
    return cells.cast(field.type)


def _count(mark: str, texts: pa.ChunkedArray) -> int:
    """Count the mark in all the texts. NumPy does that ten times as fast as Arrow's own search."""
    found = 0
    for chunk in filter(len, texts.chunks):
        _, offsets, content = chunk.buffers()
        first, last = np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
        found += int(np.count_nonzero(np.frombuffer(content or b"", np.uint8)[first:last] == ord(mark)))
    return found
