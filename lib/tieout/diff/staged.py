"""The classified keys of a chunk, read back on the driver."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tieout.diff.layout import SIDES, Layout
from tieout.model.discrepancy import Cause, Class
from tieout.model.scope import Key, key_text
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.tables.reading import batches
from tieout.tables.work_area import JoinFindings, KeyFolder


class StagedKey(NamedTuple):
    key: Key | None  # None if a part of it is NULL
    class_: str
    present: tuple[bool, bool]


def staged_keys(staged: JoinFindings, layout: Layout) -> Iterator[StagedKey]:
    for table in staged_tables(staged, pa.schema(map(layout.staged_schema.field, key_columns(layout)))):
        yield from _keys(table, layout)


def as_in_flight(staged: JoinFindings, layout: Layout, keys: Collection[Key], folder: Location) -> JoinFindings:
    """The same keys in a new folder, of which those that were seen to arrive are now of that class."""

    def marked(table: pa.Table) -> pa.Table:
        flying = pa.array(
            [each.key in keys and each.class_ != Class.LATE_ARRIVAL for each in _keys(table, layout)], pa.bool_()
        )
        for name, value in (("class", Class.IN_FLIGHT.value), ("cause", Cause.UNKNOWN.value)):
            table = table.set_column(table.column_names.index(name), name, pc.if_else(flying, value, table[name]))
        return table

    write_parquet(
        folder / "part-0.parquet", layout.staged_schema, map(marked, staged_tables(staged, layout.staged_schema))
    )
    return replace(staged, parts=(KeyFolder(folder.uri),))


def staged_tables(staged: JoinFindings, schema: pa.Schema) -> Iterator[pa.Table]:
    for part in staged.parts if staged.tallies.get("kept") else ():
        for table in batches((file.open() for file in Location(part.folder).parquet_files()), schema.names):
            yield table.filter(pc.invert(pc.is_in(table["class"], pa.array(part.without, pa.string())))).cast(schema)


def key_texts(table: pa.Table, layout: Layout) -> pa.Array:
    """Spell each staged key as the discrepancy table does."""
    first, *others = _key_parts(table, layout)
    if not others:
        return first.combine_chunks()
    return pa.array(map(key_text, zip(*(part.to_pylist() for part in (first, *others)), strict=True)), pa.string())


def has_row(table: pa.Table, side: str) -> pa.ChunkedArray:
    return pc.fill_null(pc.greater(table[f"{side}_n"], 0), False)


def key_columns(layout: Layout) -> list[str]:
    """Name the staged columns that give a row's key and class."""
    return [*(layout.name(side, column) for side in SIDES for column in layout.plan.key), "s_n", "t_n", "class"]


def _key_parts(table: pa.Table, layout: Layout) -> list[pa.ChunkedArray]:
    return [
        pc.if_else(has_row(table, "s"), *(table[layout.name(side, column)] for side in SIDES)).cast(pa.string())
        for column in layout.plan.key
    ]


def _keys(table: pa.Table, layout: Layout) -> Iterator[StagedKey]:
    columns = (table["class"], *(has_row(table, side) for side in SIDES), *_key_parts(table, layout))
    for kind, in_source, in_target, *key in zip(*(column.to_pylist() for column in columns), strict=True):
        yield StagedKey(None if None in key else tuple(key), kind, (in_source, in_target))
