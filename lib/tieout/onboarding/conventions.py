"""What loaders add to a table: marks on rows that were deleted or replaced, and columns of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from tieout.model.plan import MOMENTS, Family
from tieout.sql.dialect import Syntax
from tieout.sql.schema import Schema
from tieout.sql.user_sql import written_name

FAR_FUTURE = date(2099, 1, 1)  # where a history table writes a date such as 9999-12-31 in place of NULL
_LOADERS = {
    "_fivetran_": "Fivetran",
    "_airbyte_": "Airbyte",
    "_ab_": "Airbyte",
    "dbt_": "dbt's snapshot",
    "_sdc_": "Stitch or Singer",
    "_dlt_": "dlt",
    "_snowflake_": "Snowflake's connector",
    "_peerdb_": "PeerDB",
    "__hevo": "Hevo",
    "__": "Debezium",
}
_TYPE_2 = "a type 2 history table has older versions of each row"
_CURRENT = ("_fivetran_active", "_airbyte_active_row", "is_current", "current_flag", "is_current_version")
_STARTS = {
    "dbt_valid_to": "dbt_valid_from",
    "_dlt_valid_to": "_dlt_valid_from",
    "__end_at": "__start_at",
    "valid_to": "valid_from",
    "effective_to": "effective_from",
}


@dataclass(frozen=True)
class Conventions:
    where: str | None  # which keeps the live rows
    why: str
    own_columns: tuple[str, ...]


def conventions_of(source: Schema, target: Schema, dialect: Syntax, live_from: date) -> Conventions:
    """Only columns that the source lacks count: one that it has is data. `dialect` is that of the target's `where`.
    A version that ends on `live_from` or later is the current one."""
    added = {name.lower(): name for name in target.columns if name.lower() not in map(str.lower, source.columns)}
    tests = list(_tests(added, target, dialect, live_from))
    history = {*_CURRENT, *_STARTS, *_STARTS.values()} if any(why == _TYPE_2 for _, why in tests) else set()
    joined = " AND ".join(f"({test})" if len(tests) > 1 else test for test, _ in tests)
    own = tuple(stored for name, stored in added.items() if name.startswith(tuple(_LOADERS)) or name in history)
    return Conventions(joined or None, "; ".join(why for _, why in tests), own)


def _tests(added: dict[str, str], target: Schema, dialect: Syntax, live_from: date) -> Iterator[tuple[str, str]]:
    def column(name: str) -> tuple[str, Family]:
        return written_name([added[name]], dialect), target.columns[added[name]].family

    for name in (name for name in added if "deleted" in name):
        if loader := next((loader for start, loader in _LOADERS.items() if name.startswith(start)), None):
            sql, family = column(name)
            is_a_time = name.endswith("_at") or family in MOMENTS
            live = f"{sql} IS NULL" + ("" if is_a_time else f" OR NOT ({_is_set(sql, family)})")
            yield live, f"{loader} keeps deleted rows"
    if flag := next((name for name in _CURRENT if name in added), None):
        yield _is_set(*column(flag)), _TYPE_2
    elif end := next((end for end, start in _STARTS.items() if end in added and start in added), None):
        sql, family = column(end)
        yield f"{sql} IS NULL" + (f" OR {sql} >= '{live_from}'" if family in MOMENTS else ""), _TYPE_2


def _is_set(sql: str, family: Family) -> str:
    if family is Family.BOOLEAN:
        return sql
    return (
        f"{sql} = 1"
        if family in (Family.INTEGER, Family.DECIMAL)
        else f"{sql} IN ('true', 'True', 'TRUE', 'Y', 'y', '1')"
    )
