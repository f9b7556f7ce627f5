"""Follows the items that their key does not name: rows with a NULL key, and all rows under `repeats`.

Such a row is known by its key together with its money. If key 9 has a surplus row of 5.00 in August and one of 7.00
in January, deleting the first closes its item. Redating it to January does not.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import pyarrow as pa
import pyarrow.compute as pc

from tieout.diff.comparison import Comparison
from tieout.diff.layout import SIDES, Layout
from tieout.diff.staged import key_columns, key_texts, staged_tables
from tieout.diff.versions import rows_by_key
from tieout.evidence.records.coverage import ComparedColumn
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, minus
from tieout.model.scope import KeyIn, NullKey, Scope, key_batches, key_text, parsed_keys
from tieout.tables.waivers import is_wrong
from tieout.tables.work_area import JoinFindings

_ANY = Decimal("Infinity")  # stands for the money of an item whose run had another `amount`
_Mark = tuple[str | None, Decimal | None]  # a key, and what its row adds to target minus source


class WrongRows:
    """The wrong rows among some classified keys, as far as they have the keys of these items."""

    def __init__(self, items: pa.Table, staged: Sequence[JoinFindings], layout: Layout) -> None:
        self.counts = Counter[_Mark]()
        self._amount = ComparedColumn.of_column(layout.plan.amount).source if layout.plan.amount else ""
        self._alone = {side: defaultdict[str | None, set[Decimal | None]](set) for side in SIDES}  # with no partner
        for key, delta, amounts in _wrong_rows(staged if items.num_rows else (), layout, pc.unique(items["key"])):
            # A join of other days may pair the row with another, so each side's amount counts too.
            self.counts.update({(key, each) for each in (delta, _ANY, *amounts.values())})
            for side in amounts if len(amounts) == 1 else ():
                self._alone[side][key].add(amounts[side])

    def lack(self, items: pa.Table) -> pa.Array:
        """Tell for each item whether there are more items like it than rows here."""
        had = Counter(marks := self._marks(items))
        return pa.array([had[mark] > self.counts[mark] or mark[1] == _ANY for mark in marks], pa.bool_())

    def have_more_than(self, others: "WrongRows", items: pa.Table) -> pa.Array:
        """Tell for each item whether a row like it is here and not among the others, or its two rows have parted."""
        marks = zip(self._marks(items), items["class"].to_pylist(), strict=True)
        found = (
            self.counts[mark] > others.counts[mark] or (kind == Class.VALUE_MISMATCH and self._have_parted(*mark))
            for mark, kind in marks
        )
        return pa.array(found, pa.bool_())

    def _marks(self, items: pa.Table) -> list[_Mark]:
        rows = zip(*(items[name].to_pylist() for name in ("key", "amount_delta", "amount_of")), strict=True)
        return [(key, delta if amount == self._amount else _ANY) for key, delta, amount in rows]

    def _have_parted(self, key: str | None, delta: Decimal | None) -> bool:
        sources, targets = (self._alone[side][key] for side in SIDES)
        return any((None if own is None else minus(delta or ZERO, own)) in targets for own in sources)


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


def _wrong_rows(
    staged: Sequence[JoinFindings], layout: Layout, wanted: pa.Array
) -> Iterator[tuple[str | None, Decimal | None, dict[str, Decimal | None]]]:
    """Yield the wrong rows that have a wanted key: the key, the difference, and each side's part of it."""
    amounts = {side: layout.name(side, layout.plan.amount) for side in SIDES} if layout.plan.amount else {}
    names = dict.fromkeys([*key_columns(layout), "amount_delta", *amounts.values()])
    schema = pa.schema(map(layout.staged_schema.field, names))
    for table in (table for chunk in staged for table in staged_tables(chunk, schema)):
        keys = key_texts(table, layout)
        is_wanted = pc.and_(is_wrong(table["class"]), pc.is_in(keys, wanted))
        for key, row in zip(keys.filter(is_wanted).to_pylist(), table.filter(is_wanted).to_pylist(), strict=True):
            sides = ((side, sign) for side, sign in zip(SIDES, (-1, 1), strict=True) if row[f"{side}_n"])
            yield key, row["amount_delta"], {side: signed(row.get(amounts.get(side)), sign) for side, sign in sides}


def signed(cell: object, sign: int) -> Decimal | None:
    with suppress(InvalidOperation):
        return Decimal(str(cell)) if sign > 0 else Decimal(str(cell)).copy_negate()
    return None
