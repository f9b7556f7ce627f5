"""The full outer join of one part: one row per key, and one per row whose key is NULL."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from tieout.diff.classify import plainly_equal
from tieout.diff.expressions import all_of, any_of
from tieout.diff.layout import SIDES, Layout
from tieout.diff.money import own_amount
from tieout.diff.multiset import paired, stackable
from tieout.engines.embedded.rows import DuckRows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Cursor


def unequal(
    cursor: "Cursor", layout: Layout, tables: Sequence[pa.Table], unique: Sequence[bool]
) -> tuple[list[int], pa.Table]:
    """How many rows of each side came out of the join, and the keys that do not plainly agree.

    The join yields only the rows' places, so that the rows which agree are never copied."""
    if layout.plan.repeats:
        return _unequal_of_multisets(cursor, layout, tables)
    keyed = [_keyed(cursor, layout, *each) for each in zip(SIDES, tables, unique, strict=True)]
    for side, table in zip(SIDES, keyed, strict=True):
        cursor.register(
            side, table.append_column(f"{side}_at", pc.indices_nonzero(table[f"{side}_n"].combine_chunks()))
        )
    found = cursor.sql(
        f"SELECT s_at, t_at, s_n, t_n, COALESCE(NOT {plainly_equal(layout)}, TRUE) AS differs "
        f"FROM s FULL JOIN t ON {_same_key(layout)}"
    ).to_arrow_table()
    differing = found.filter(found["differs"])
    columns: dict[str, pa.ChunkedArray] = {}
    for side, table in zip(SIDES, keyed, strict=True):
        rows = table.take(differing[f"{side}_at"])
        columns |= dict(zip(rows.column_names, rows.columns, strict=True))
        columns[f"{side}_n"] = pc.fill_null(rows[f"{side}_n"], 0)
    return [pc.sum(found[f"{side}_n"]).as_py() or 0 for side in SIDES], pa.table(columns)


def _unequal_of_multisets(cursor: "Cursor", layout: Layout, tables: Sequence[pa.Table]) -> tuple[list[int], pa.Table]:
    sides = zip(tables, SIDES, strict=True)
    stacked = pa.concat_tables(stackable(DuckRows.of(cursor, rows), layout, side).table() for rows, side in sides)
    pairs = paired(DuckRows.of(cursor, stacked), layout).table()
    differing = DuckRows.of(cursor, pairs).where(f"COALESCE(NOT {plainly_equal(layout)}, TRUE)").table()
    return [pc.sum(pairs[f"{side}_n"]).as_py() or 0 for side in SIDES], differing


def with_first_rows(cursor: "Cursor", layout: Layout, side: str, lacking: pa.Table, rows: pa.Table) -> DuckRows:
    """Each key that `side` lacks, with the first of its `rows` for that key, if it has any."""
    cursor.register("lacking", lacking)
    cursor.register("found", _keyed(cursor, layout, side, rows, unique=False).select(_named(side, rows)))
    count = f"CAST({layout.name(side, layout.plan.key[0])} IS NOT NULL AS BIGINT) AS {side}_n"
    return DuckRows(cursor, cursor.sql(f"SELECT *, {count} FROM lacking LEFT JOIN found ON {_same_key(layout)}"))


def _same_key(layout: Layout) -> str:
    return all_of(f"{layout.name('s', column)} = {layout.name('t', column)}" for column in layout.plan.key)


def _named(side: str, table: pa.Table) -> list[str]:
    return [f"{side}_{name}" for name in table.column_names]


def _keyed(cursor: "Cursor", layout: Layout, side: str, table: pa.Table, unique: bool) -> pa.Table:
    """One row for each key, with its count. Of a repeated key that is its lowest row, in Spark's order."""
    table, key = table.rename_columns(_named(side, table)), [layout.name(side, column) for column in layout.plan.key]
    if unique or len(cursor.from_arrow(table.select(key)).distinct()) == table.num_rows:
        return table.append_column(f"{side}_n", pa.repeat(1, table.num_rows))
    keyless, over = any_of(f"{name} IS NULL" for name in key), f"PARTITION BY {', '.join(key)}"
    items = ["*", f"IF({keyless}, 1, COUNT(*) OVER ({over})) AS {side}_n"]
    if layout.plan.amount:
        own = own_amount(DuckRows.dialect, side, layout)
        items.append(f"IF({keyless}, {own}, SUM({own}) OVER ({over})) AS {side}_amount")
    order = ", ".join(f"{name} NULLS FIRST" for name in table.column_names)
    cursor.register("repeating", table)
    first = f"{keyless} OR ROW_NUMBER() OVER ({over} ORDER BY {order}) = 1"
    return cursor.sql(f"SELECT {', '.join(items)} FROM repeating QUALIFY {first}").to_arrow_table()
