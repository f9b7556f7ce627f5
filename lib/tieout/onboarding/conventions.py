"""What loaders add to a table: marks on rows that were deleted or replaced, and columns of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from tieout.model.plan import MOMENTS, Family
from tieout.sql.dialect import Syntax
from tieout.sql.schema import Schema
from tieout.sql.user_sql import written_name

FAR_FUTURE = date(2099, 1, 1)  # where a history table writes a date such as 9999-12-31 in the place of NULL
_BOOKKEEPING = ("_fivetran_", "_airbyte_", "_ab_", "dbt_", "__", "_sdc_", "_dlt_", "_snowflake_")
_TYPE_2 = "a type 2 history table has older versions of each row"
_DELETED = {
    "_fivetran_deleted": "Fivetran keeps deleted rows",
    "_ab_cdc_deleted_at": "Airbyte keeps deleted rows",
    "__deleted": "Debezium keeps deleted rows",
    "_snowflake_deleted": "Snowflake's connector keeps deleted rows",
    "_sdc_deleted_at": "Stitch and Singer keep deleted rows",
    "__hevo__marked_deleted": "Hevo keeps deleted rows",
    "dbt_is_deleted": "dbt's snapshot keeps deleted rows",
}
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
    own = tuple(stored for name, stored in added.items() if name.startswith(_BOOKKEEPING) or name in history)
    return Conventions(joined or None, "; ".join(why for _, why in tests), own)


def _tests(added: dict[str, str], target: Schema, dialect: Syntax, live_from: date) -> Iterator[tuple[str, str]]:
    def column(name: str) -> tuple[str, Family]:
        return written_name([added[name]], dialect), target.columns[added[name]].family

    for name in (name for name in _DELETED if name in added):
        sql, family = column(name)
        yield f"{sql} IS NULL" + ("" if name.endswith("_at") else f" OR NOT ({_is_set(sql, family)})"), _DELETED[name]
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
