"""Follows the items that their key does not name: rows with a NULL key, and all rows under `repeats`.

Such a row is known by its key together with its money. If key 9 has a surplus row of 5.00 in August and one of 7.00
in January, deleting the first closes its item. Redating it to January does not.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import pyarrow as pa
import pyarrow.compute as pc

from tieout.diff.comparison import Comparison
from tieout.diff.layout import SIDES, Layout
from tieout.diff.staged import key_columns, key_texts, staged_tables
from tieout.diff.versions import rows_by_key
from tieout.model.discrepancy import Class
from tieout.model.scope import KeyIn, NullKey, Scope, key_batches, key_text, parsed_keys
from tieout.tables.work_area import JoinFindings

_Mark = tuple[str | None, Decimal | None]  # a key, and what its row adds to target minus source


def has_a_row_in(items: pa.Table, staged: Sequence[JoinFindings], layout: Layout) -> pa.Array:
    """Tell for each item whether these classified keys have a row like its own."""
    wanted = list(zip(items["key"].to_pylist(), items["amount_delta"].to_pylist(), strict=True))
    found = set(wanted).intersection(_marks(staged if wanted else (), layout))
    return pa.array([mark in found for mark in wanted], pa.bool_())


def lookups(items: pa.Table, comparison: Comparison) -> list[KeyIn | NullKey]:
    """Give the conditions that find the items' rows, wherever they lie."""
    texts = pc.unique(items["key"]).to_pylist()
    keys = parsed_keys(texts, len(comparison.pair.plan.key))
    return [*key_batches(keys), *([NullKey()] if len(keys) < len(texts) else [])]


def have_left(items: pa.Table, comparison: Comparison, scope: Scope) -> pa.Array:
    """Tell for each item whether the source has lost its row. One with no key cannot be found again, so it has."""
    (side, reading), plan = comparison.sides[0], comparison.pair.plan
    keys = parsed_keys(pc.unique(items["key"]).to_pylist(), len(plan.key))
    inside = f"CASE WHEN {' AND '.join(['1 = 1', *map(reading.condition, scope)])} THEN 1 ELSE 0 END"
    held = dict[str, Counter[Decimal | None]]()
    for key, rows in rows_by_key(side.snapshot.execute, reading, keys, [inside]):
        amounts = (row[plan.columns.index(plan.amount)] if plan.amount else None for row in rows if row[-1])
        held[key_text(key)] = Counter(signed(text, -1) for text in amounts)
    left = []
    for item in items.select(["key", "class", "amount_delta", "source_count"]).to_pylist():
        own = held.get(item["key"], Counter())
        by_money = item["class"] == Class.MISSING_IN_TARGET and item["amount_delta"]
        left.append((own[item["amount_delta"]] if by_money else own.total()) < max(1, item["source_count"]))
    return pa.array(left, pa.bool_())


def _marks(staged: Sequence[JoinFindings], layout: Layout) -> Iterator[_Mark]:
    """A join of other days may pair the row with another, so each side's amount counts beside their difference."""
    amounts = [layout.name(side, layout.plan.amount) for side in SIDES] if layout.plan.amount else []
    schema = pa.schema(map(layout.staged_schema.field, dict.fromkeys([*key_columns(layout), "amount_delta", *amounts])))
    for table in (table for chunk in staged for table in staged_tables(chunk, schema)):
        keys = key_texts(table, layout).to_pylist()
        yield from zip(keys, table["amount_delta"].to_pylist(), strict=True)
        for name, sign in zip(amounts, (-1, 1), strict=False):
            cells = zip(keys, table[name].to_pylist(), strict=True)
            yield from ((key, signed(cell, sign)) for key, cell in cells if cell is not None)


def signed(cell: object, sign: int) -> Decimal | None:
    with suppress(InvalidOperation):
        return Decimal(str(cell)) if sign > 0 else Decimal(str(cell)).copy_negate()
    return None
