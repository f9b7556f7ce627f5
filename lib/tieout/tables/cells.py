"""Takes the cells that may be personal out of discrepancies, and leaves a salted digest in their place.

The evidence keeps only the `clear` columns: the key, amounts, period, currency and segments. A row's salt stays with
its other cells in the Delta table. Once both are erased there, nobody can try guesses against the digest.
"""

import hashlib
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.model.erased import ErasedRows
from tieout.tables.waivers import among

ROWS = ("source_row", "target_row")
_PAIRS = pa.list_(pa.struct([("key", pa.string()), ("value", pa.string())]))


def as_sealed(working: pa.Table, clear: Collection[str]) -> pa.Table:
    """Turn rows of the Delta table into those of the evidence, but for their `same_as`."""
    return without_cells(working.append_column("cells_sha256", digests(working)), clear).drop_columns("salt")


def is_erased(table: pa.Table, run_id: str, erased: ErasedRows) -> pa.Array:
    if run_id in erased.runs:
        return pa.repeat(True, len(table))
    return among(table["key"], erased.keys).combine_chunks()


def without_cells(table: pa.Table, clear: Collection[str], erased: pa.Array | None = None) -> pa.Table:
    """Keep only the clear cells of each row; or of the `erased` rows, which lose their salt and digest too."""
    chosen = pa.repeat(True, len(table)) if erased is None else erased
    for name in ROWS:
        rows = table[name].combine_chunks().cast(_PAIRS)
        cells = pc.list_flatten(rows)
        kept = pc.or_(among(cells.field("key"), clear), pc.invert(chosen).take(pc.list_parent_indices(rows)))
        if not kept.false_count:
            continue
        names, values = (cells.field(part).filter(kept) for part in ("key", "value"))
        shorter = pa.MapArray.from_arrays(_ends(kept).take(_offsets(rows)), names, values, mask=rows.is_null())
        table = table.set_column(table.column_names.index(name), name, shorter)
    for name in {"salt", "cells_sha256"}.intersection(table.column_names if erased is not None else ()):
        table = table.set_column(table.column_names.index(name), name, pc.if_else(chosen, None, table[name]))
    return table


def has_cells(working: pa.Table, clear: Collection[str]) -> bool:
    """Tell whether a row has any cell but the clear ones."""
    names = (pc.list_flatten(working[name].combine_chunks().cast(_PAIRS)).field("key") for name in ROWS)
    return not all(pc.all(among(each, clear), min_count=0).as_py() for each in names)


def digests(working: pa.Table) -> pa.Array:
    """Hash each row's salt and cells, as docs/reference/evidence-format.md spells them. A row with no salt has no
    digest."""
    is_salted = pc.is_valid(working["salt"].combine_chunks())
    salted = working.select(["salt", *ROWS]).filter(is_salted)
    texts = pc.binary_join_element_wise(salted["salt"], *(_spelt(salted[name]) for name in ROWS), "|")
    hashed = pa.array([hashlib.sha256(text).digest() for text in texts.cast(pa.binary()).to_pylist()], pa.binary())
    return pc.replace_with_mask(pa.nulls(len(working), pa.binary()), is_salted, hashed)


def _spelt(column: pa.ChunkedArray) -> pa.Array:
    rows = column.combine_chunks().cast(_PAIRS)
    cells = pc.list_flatten(rows)
    names, values = cells.field("key").dictionary_encode(), cells.field("value")
    # There are few names and few lengths, so each pair is spelt once. A NULL has the length -1.
    count, lengths = max(1, len(names.dictionary)), pc.fill_null(pc.binary_length(values), -1).to_numpy()
    pairs = pa.array(lengths.astype(np.int64) * count + names.indices.to_numpy()).dictionary_encode()
    known = names.dictionary.to_pylist()
    heads = [_head(known[pair % count], pair // count) for pair in pairs.dictionary.to_pylist()]
    # With each head just before its value, a row's text is one stretch of the bytes.
    order = np.column_stack([pairs.indices.to_numpy(), len(heads) + np.arange(len(values), dtype=np.int32)]).ravel()
    parts = pa.concat_arrays([pa.array(heads, pa.string()), pc.fill_null(values, "")]).take(order)
    _, starts, content = parts.buffers()
    starts = np.frombuffer(starts, np.int32)[2 * _offsets(rows).to_numpy()]
    return pa.StringArray.from_buffers(len(rows), pa.py_buffer(starts), content)


def _head(name: str, length: int) -> str:
    return f"{len(name.encode())}:{name}{'~' if length < 0 else f'{length}:'}"


def _offsets(rows: pa.Array) -> pa.Array:
    """Return where each row starts among the flattened cells, and where the last one ends."""
    return _ends(pc.fill_null(pc.list_value_length(rows), 0))


def _ends(counts: pa.Array) -> pa.Array:
    return pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(counts.cast(pa.int32()))])
