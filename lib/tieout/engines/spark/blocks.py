"""Unpacks the blocks of `sql/blocks.py` in Spark: one side's into rows, or both sides' into pairs of rows.

The expressions are arranged so that each text is split once. Spark would split it again for each cell if a split
stood inside a lambda, or beside the generator that makes the rows.
"""

from collections.abc import Collection, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as f

from tieout.diff.classify import plainly_equal
from tieout.diff.expressions import all_of, any_of
from tieout.diff.layout import SIDES, Layout
from tieout.engines.spark.schemas import type_name
from tieout.sql.blocks import MALFORMED, NULL, SEPARATOR, free_texts

_NO_CELLS = "CAST(ARRAY() AS ARRAY<STRING>)"
_STOP = f"RAISE_ERROR('{MALFORMED}')"


def unpacked(blocks: DataFrame, layout: Layout, side: str) -> DataFrame:
    """Return the rows of one side's blocks. Leave out a block in which a text passes for two cells, or for a NULL."""
    schema = layout.row_schema(side, masked=False)
    arrays = {name: _split(name) for name in schema.names} | {"counted": "ARRAY_REPEAT(TRUE, CAST(n AS INT))"}
    # The first generator only keeps Spark from splitting the texts again for the filter.
    blocks = blocks.toDF("b", "n", *schema.names).selectExpr("n", f"EXPLODE(ARRAY({_zip(arrays)})) AS cells")
    rows = blocks.where("SIZE(cells) = n").selectExpr(f"INLINE(cells) AS ({', '.join(arrays)})")
    rows = rows.where(f"IF({all_of(f'{name} IS NOT NULL' for name in schema.names)}, TRUE, {_STOP})")
    return rows.selectExpr(*_decoded(schema, ""))


def joined_blocks(
    frames: Sequence[DataFrame], layout: Layout, unique: Sequence[bool], spare: Collection[str], partitions: int
) -> DataFrame:
    """Make the full outer join of two sides' blocks of keys. Leave out a block in which a text passes for two cells,
    or in which a `spare` slot, which may never be split, lacks a cell.

    `b` is a block's id, `s_n` and `t_n` are its numbers of rows, and `repeats` says that a side has a key twice in it.
    """
    source, target = (
        frame.toDF("b", *(f"{side}_{name}" for name in ("n", *layout.row_schema(side, masked=False).names)))
        .withColumns({name: f.col(name).cast(kind) for name, kind in (("b", "long"), (f"{side}_n", "int"))})
        .repartition(partitions, "b")
        for frame, side in zip(frames, SIDES, strict=True)
    )
    blocks = source.join(target.hint("shuffle_hash"), "b", "full_outer").fillna(0, ["s_n", "t_n"])
    blocks = blocks.where(all_of(map(_is_whole, sorted({*free_texts(layout.plan), *spare}))))
    keys = [layout.name(side, layout.plan.key[0]) for side in SIDES]
    distinct = all_of(
        f"SIZE(ARRAY_DISTINCT({_split(key)})) = {side}_n"
        for key, side, is_unique in zip(keys, SIDES, unique, strict=True)
        if not is_unique
    )
    return blocks.selectExpr("*", f"IF({keys[0]} <=> {keys[1]} AND {any(unique)}, FALSE, NOT {distinct}) AS repeats")


def _is_whole(slot: str) -> str:
    """Write the SQL for whether each side's text has as many cells as the block has rows, without splitting it. Equal
    texts are searched once."""

    def on(side: str) -> str:
        text, mark = f"{side}_{slot}", _literal(SEPARATOR)
        cells = f"SUBSTRING_INDEX({text} || {mark}, {mark}, {side}_n)"
        return f"({side}_n = 0 OR OCTET_LENGTH({cells}) = OCTET_LENGTH({text}))"

    return f"{on('s')} AND (s_n = t_n AND s_{slot} <=> t_{slot} OR {on('t')})"


def unequal_pairs(blocks: DataFrame, layout: Layout, spare: Collection[str]) -> DataFrame:
    """Return the keys of the joined blocks that do not plainly agree, with the columns of a join of rows.

    No key may repeat in them. The `spare` slots are NULL in a block in which they are equal and no row is late.
    """
    schemas = [layout.row_schema(side, masked=False) for side in SIDES]
    source, target = ([f"{side}_{name}" for name in own.names] for side, own in zip(SIDES, schemas, strict=True))
    slots = list(map(layout.plan.slot, layout.plan.columns))
    s_key, t_key = (layout.name(side, layout.plan.key[0]) for side in SIDES)

    # Put the target's cells in the order of the source's keys. A column whose two texts are equal needs no split.
    blocks = blocks.selectExpr("*", f"IF({s_key} <=> {t_key}, NULL, {_places(s_key, t_key)}) AS places")
    shared = {f"t_{slot}": f"places IS NULL AND s_{slot} <=> t_{slot}" for slot in slots}
    on_time = all_of(f"NOT CONTAINS({name}, '1')" for name in ("s_late", "t_late") if name in source + target)
    spared = {f"s_{slot}": f"{shared[f't_{slot}']} AND {on_time}" for slot in spare}
    blocks = blocks.selectExpr(
        "s_n",
        *(f"IF({spared[name]}, NULL, {name}) AS {name}" if name in spared else name for name in source),
        *(f"{equal} AS shared_{name}" for name, equal in shared.items()),
        *(f"IF({shared.get(name, 'FALSE')}, {_NO_CELLS}, {_in_place(name)}) AS {name}" for name in target),
    )

    arrays = {name: _split(name) for name in source} | {name: name for name in target}
    arrays["counted"] = "ARRAY_REPEAT(TRUE, s_n)"
    flags = [*(f"shared_{name}" for name in shared), *(f"{name} IS NULL AS spared_{name}" for name in spared)]
    pairs = blocks.selectExpr(*flags, f"INLINE({_zip(arrays)}) AS ({', '.join(arrays)})")
    pairs = pairs.withColumns({name: f.expr(f"IF(shared_{name}, s{name[1:]}, {name})") for name in shared})
    pairs = pairs.withColumns({"s_n": f.expr("IF(counted, 1L, 0L)"), "t_n": f.expr(f"IF({t_key} IS NULL, 0L, 1L)")})
    absent = {name: f"s_n = 0 OR spared_{name}" if name in spared else "s_n = 0" for name in source}
    malformed = any_of([*(f"({name} IS NULL) != ({absent[name]})" for name in source), f"{s_key} != {t_key}"])
    pairs = pairs.where(f"IF({malformed}, {_STOP}, NOT COALESCE({plainly_equal(layout)}, FALSE))")

    cells = (item for side, own in zip(SIDES, schemas, strict=True) for item in _decoded(own, f"{side}_"))
    # The observation ends Spark's generated method. With the rules in it too, it would be too long to compile.
    return pairs.selectExpr(*cells, "s_n", "t_n").observe(Observation(), f.expr("COUNT(*) AS unequal"))


def _places(s_key: str, t_key: str) -> str:
    """Write the SQL for each key's place in the target's block: first the source's keys, then those of the target
    alone."""
    source = f"MAP_FROM_ARRAYS({_split(s_key)}, ARRAY_REPEAT(TRUE, s_n))"
    target = f"MAP_FROM_ARRAYS({_split(t_key)}, SLICE(SEQUENCE(0, t_n), 1, t_n))"
    return f"MAP_VALUES(MAP_ZIP_WITH({source}, {target}, (k, held, place) -> place))"


def _in_place(text: str) -> str:
    """Split a column of the target, and move its cells to their `places`. The outer lambda only names the split."""
    moved = "IF(places IS NULL, cells, TRANSFORM(places, place -> cells[place]))"
    return f"TRANSFORM(ARRAY({_split(text)}), cells -> IF(SIZE(cells) = t_n, {moved}, {_STOP}))[0]"


def _zip(arrays: dict[str, str]) -> str:
    """Make a struct for each place in the arrays. Past the end of a shorter array, its cell is NULL."""
    return f"ARRAYS_ZIP({', '.join(arrays.values())})"


def _split(text: str) -> str:
    return f"COALESCE(SPLIT({text}, {_literal(SEPARATOR)}), {_NO_CELLS})"


def _decoded(schema: pa.Schema, prefix: str) -> list[str]:
    names = ((prefix + field.name, type_name(field)) for field in schema)
    return [f"CAST(IF({name} = {_literal(NULL)}, NULL, {name}) AS {kind}) AS {name}" for name, kind in names]


def _literal(text: str) -> str:
    return "'" + "".join(f"\\u{ord(character):04x}" for character in text) + "'"
