"""Puts discrepancies in the order in which people want them, however many there are."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from tieout.runtime.duck import LazyDuck

_BATCH_ROWS = 2048
_ORDER = """
FROM found ORDER BY class IN ('late_arrival', 'in_flight', 'in_transit'), abs(amount_delta) DESC NULLS LAST,
    day NULLS LAST, TRY_CAST(key AS HUGEINT) NULLS LAST, key NULLS LAST, run_id, class, source_row, target_row"""


def largest_first(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Sort the discrepancies by the size of their amount, then by day and key. What is not a failure comes last."""
    duck = LazyDuck()
    filled = (table for table in tables if table.num_rows)
    if (first := next(filled, None)) is None:
        return
    with duck.cursor() as cursor:
        cursor.from_arrow(first).create("found")
        for table in filled:
            cursor.from_arrow(table).insert_into("found")
        yield from map(pa.table, cursor.sql(_ORDER).to_arrow_reader(_BATCH_ROWS))
