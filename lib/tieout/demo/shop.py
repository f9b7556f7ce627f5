"""A shop's tables, and a warehouse that several loaders have filled from them."""

from dataclasses import dataclass
from datetime import date, timedelta

from tieout.demo.servers import Postgres

DAYS = 7
_ROWS = """
SELECT id, (ARRAY['EUR', 'EUR', 'USD'])[1 + id % 3] AS currency,
       ((id * 7919 % 90000 + 100) * 0.01)::numeric(12, 2) AS amount, 'customer ' || id % 997 AS party,
       timestamptz '{first} 00:00Z' + (id - 1) * interval '{days} days' / {rows} AS created_at
FROM generate_series(1::bigint, {rows}) AS id"""
_LOOKUP = "SELECT id, 'name ' || id AS name, id % 7 = 0 AS is_closed FROM generate_series(1::bigint, 60) AS id"
# What each loader adds to a live row, and to a row that the source has deleted or changed since.
_LOADERS = {
    "fivetran": ("FALSE AS _fivetran_deleted, now() AS _fivetran_synced", "TRUE, now()"),
    "airbyte": ("NULL::text AS _ab_cdc_deleted_at, now() AS _airbyte_extracted_at", "'2026-01-01', now()"),
    "debezium": ("'false'::text AS __deleted", "'true'"),
    "snapshot": ("now() AS dbt_valid_from, NULL::timestamptz AS dbt_valid_to", "now(), now()"),
    "type 2": ("current_date AS valid_from, date '9999-12-31' AS valid_to", "current_date, current_date"),
}


@dataclass(frozen=True)
class Copy:
    source: str
    target: str
    loader: str | None = None
    dated: bool = True


TABLES = (
    Copy("orders", "fct_orders"),
    Copy("payments", "payments", "fivetran"),
    Copy("refunds", "stg_shop__refunds", "airbyte"),
    Copy("invoices", "shop_invoices", "debezium"),
    Copy("customers", "customers_snapshot", "snapshot", dated=False),
    Copy("stores", "dim_store", "type 2", dated=False),
    Copy("fees", "fct_fees"),
    Copy("tips", "tips", "fivetran"),
    Copy("chargebacks", "chargebacks"),
    Copy("credits", "fct_credits", "airbyte"),
    Copy("transfers", "transfers", "debezium"),
    Copy("countries", "dim_country", dated=False),
)


def make(
    server: Postgres, databases: tuple[str, str], last: date, rows: int, tables: tuple[Copy, ...] = TABLES
) -> None:
    """The schemas `shop` and `analytics`, which agree. A dated table has its rows in the week up to `last`."""
    source, target = ["CREATE SCHEMA shop"], ["CREATE SCHEMA analytics"]
    for table in tables:
        select = _ROWS.format(first=last - timedelta(days=DAYS - 1), days=DAYS, rows=rows) if table.dated else _LOOKUP
        source += [
            f"CREATE TABLE shop.{table.source} AS {select}",
            f"ALTER TABLE shop.{table.source} ADD PRIMARY KEY (id)",
        ]
        live, dead = _LOADERS[table.loader] if table.loader else (None, None)
        target.append(
            f"CREATE TABLE analytics.{table.target} AS SELECT *{f', {live}' if live else ''} FROM ({select}) t"
        )
        if dead:
            target.append(f"INSERT INTO analytics.{table.target} SELECT *, {dead} FROM ({select}) t WHERE id % 10 = 0")
    for database, statements in zip(databases, (source, target), strict=True):
        server.sql(database, ";".join([*statements, "ANALYZE"]))
