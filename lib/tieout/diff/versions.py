"""Reads single keys as canonical text, so that one side's row can be told among the other's of other moments."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from tieout.connectors.connection import Row
from tieout.model.plan import Kind, Plan
from tieout.model.scope import Key, key_batches
from tieout.sql.reading import Reading

Query = Callable[[str], list[Row]]


def rows_by_key(
    query: Query, reading: Reading, keys: Collection[Key], extra: Sequence[str] = ()
) -> Iterator[tuple[Key, list[Row]]]:
    """Each key's rows, in whatever period: the text of each compared column, and then the `extra` expressions."""
    plan = reading.plan
    places = [plan.columns.index(column) for column in plan.key]
    items = ", ".join(f"{sql} AS tieout_{at}" for at, sql in enumerate([*map(reading.text, plan.columns), *extra]))
    for batch in key_batches(list(keys)):
        found: dict[Key, list[Row]] = defaultdict(list)
        for row in query(reading.select(items, (batch,))):
            found[tuple(row[at] for at in places)].append(row)
        yield from ((key, found[key]) for key in batch.keys)


def version_of(rows: Sequence[Row], plan: Plan) -> bytes | None:
    """Equal for equal rows, and for no row on either side. None for a key that is there twice and may not be."""
    if len(rows) > 1 and not plan.repeats:
        return None
    return hashlib.sha256(repr(sorted(repr(row[: len(plan.columns)]) for row in rows)).encode()).digest()[:16]


def texts_decide(plan: Plan) -> bool:
    """Whether rows that agree always have equal texts. Equal texts always agree."""
    return not any(c.tolerance is not None or c.ignore_case or c.kind in (Kind.JSON, Kind.FLOAT) for c in plan.columns)
