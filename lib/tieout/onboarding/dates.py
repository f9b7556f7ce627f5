"""Decides whether a table can be checked a day at a time, and which column says when a row last changed."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from tieout.connectors.relation import Relation
from tieout.model.period import day_of
from tieout.model.plan import Family
from tieout.sql.schema import loosely

_SMALL_ROWS = 100_000  # a table with fewer is cheap to compare whole every day
_MANY_ROWS = 100  # so many rows on one day were loaded at once. Fewer may be a first day's
_QUIET = timedelta(days=7)
_CHANGED = re.compile(r"(last_?)?(updated?|modified|changed)(_?(at|on|date|time|ts|timestamp))?")


def why_not_daily(source: Relation, column: str, today: date, *, in_a_project: bool) -> str | None:
    """Say why most daily runs of a small table would find no row to compare. Return None if they would find some.

    Someone who sets up one table may well mean to check its old days, so only a project looks at how recent they are.
    """
    text = f"SUBSTR({source.dialect.own_text(source.schema.column(column, source.role))}, 1, 10)"
    dated = f"(SELECT {text} AS d FROM {source.rows_to_sample(_SMALL_ROWS, {})} LIMIT {_SMALL_ROWS}) AS dated"
    counts = source.snapshot.execute(f"SELECT d, COUNT(*) FROM {dated} GROUP BY d")
    days = {day for label, _ in counts if (day := day_of(label))}
    rows = sum(int(count) for _, count in counts)
    if rows >= _SMALL_ROWS or not (in_a_project or (rows >= _MANY_ROWS and len(days) <= 1)):
        return None
    if len(days) <= 1:
        return f"all of its rows have the same day in {column}, or none"
    if 2 * len(days) <= (max(days) - min(days)).days:
        return f"most days have no row, by {column}"
    return f"its last {column} is {max(days)}" if max(days) < today - _QUIET else None


def change_stamps(source: Relation) -> Iterator[tuple[str, bool]]:
    """Yield each column that is named like `updated_at`, and whether an index can find its latest rows."""
    indexed = {columns[0] for _, columns in source.indexes}
    for name, column in source.schema.columns.items():
        if column.family in (Family.TIMESTAMP, Family.INSTANT) and _CHANGED.fullmatch(loosely(name)):
            yield name, name in indexed
