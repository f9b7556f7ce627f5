"""Finds the keys that a side has both on the days being compared and on some other day.

Each of those days can agree by itself, so no join of one day would show the duplicate.
"""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.side import Side
from tieout.diff import measures
from tieout.diff.layout import Layout
from tieout.diff.staged import key_texts, staged_tables
from tieout.model.discrepancy import Class
from tieout.model.scope import During, Key, KeyIn, KeyRange, Outside, Scope, SharesKey, opposite
from tieout.model.totals import Totals
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.sql import statements
from tieout.sql.reading import Reading
from tieout.tables.work_area import JoinFindings, KeyFolder

MAX_LISTED = 50_000
PARTLY_LISTED = "are also on other days, and only the first are listed"  # `tieout repair` looks for these words


def may_repeat(side: Side, reading: Reading) -> bool:
    """Tell whether one key could lie on two days of this side, and would be a fault there."""
    plan = reading.plan
    return not (plan.repeats or plan.period_name in plan.key_names or side.relation.is_unique(plan))


def keys_on_other_days(side: Side, reading: Reading, scope: Scope, totals: Totals) -> list[Key]:
    """Return up to MAX_LISTED + 1 keys of the scope that the side also has outside the scope's days."""
    days = next((condition for condition in scope if isinstance(condition, During | Outside)), None)
    if not (days and totals.rows and may_repeat(side, reading)):
        return []
    # A range of the key lets an index, or a file's statistics, spare most of the scan.
    bounds = [condition for condition in scope if isinstance(condition, KeyIn | KeyRange)]
    if span := totals.key_span:
        bounds.append(KeyRange(reading.plan.key[0].name, span[0], span[1] + 1))
    outside = (opposite(days), *bounds, SharesKey(scope))
    return side.snapshot.query(statements.keys(reading, outside, MAX_LISTED + 1))


def repeats_by_day(side: Side, reading: Reading, scope: Scope) -> Counter[str]:
    """Count, on each day, the rows of the keys that are in the scope and that the side has more than once."""
    if not may_repeat(side, reading):
        return Counter()
    repeated = SharesKey((SharesKey(scope),), repeated=True)
    return measures.rows_by_day(side, reading, (repeated,))


def with_repeats(staged: JoinFindings, everywhere: JoinFindings, layout: Layout, folder: Location) -> JoinFindings:
    """List the repeated keys as duplicates, in place of whatever the join of the period made of them.

    `everywhere` is the join of all their rows, on any day. A key's money stays what it adds within the period.
    """
    schema = layout.staged_schema
    repeats = pa.concat_tables([schema.empty_table(), *staged_tables(everywhere, schema)])
    repeats = repeats.filter(pc.equal(repeats["class"], Class.DUPLICATE_KEY))
    keys, money = key_texts(repeats, layout), dict[str, object]()

    def tables() -> Iterator[pa.Table]:
        for table in staged_tables(staged, schema):
            replaced = pc.is_in(key_texts(table, layout), keys)
            rows = table.filter(replaced)
            money.update(zip(key_texts(rows, layout).to_pylist(), rows["amount_delta"].to_pylist(), strict=True))
            yield table.filter(pc.invert(replaced))
        deltas = [money.get(key, 0 if layout.plan.amount else None) for key in keys.to_pylist()]
        field = schema.field("amount_delta")
        yield repeats.set_column(schema.get_field_index(field.name), field, pa.array(deltas, field.type))

    kept = write_parquet(folder / "part-0.parquet", schema, tables())
    return JoinFindings(
        (KeyFolder(folder.uri),),
        staged.tallies | {"kept": kept, "far_floats": 1},
        staged.tolerated_amount,
        staged.rows_fetched + everywhere.rows_fetched,
        staged.notes,
    )
