"""The benchmark's tables: seven columns and 1.2M rows a day. The source has cents and a primary key; the target has
`numeric(38,4)` and a plain index."""

import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from adbc_driver_postgresql import dbapi
from deltalake import write_deltalake

from tieout.demo.servers import Postgres

DATABASES = ("source", "target")
COLUMNS = ("payout_id", "driver_id", "status", "country_code", "amount", "created_at", "trip_ref")
ROWS_A_DAY = 1_200_000
SCATTERED_ONE_IN = 10_000

_CENTS = "(30000 + id * 104729 % 147507) / 100"
_ROWS = """
SELECT {key} AS payout_id, 100000 + id * 7919 % 480000 AS driver_id,
       (ARRAY['paid', 'paid', 'pending', 'failed'])[1 + id % 7 % 4] AS status,
       (ARRAY['US', 'US', 'GB', 'FR', 'BR', 'DE', 'AT', 'CH'])[1 + id % 8] AS country_code, {amount} AS amount,
       timestamptz '2026-07-01 00:00Z' + (id - 1) * interval '72 ms' AS created_at, {note} AS trip_ref
FROM (SELECT generate_series(1::bigint, {rows}) AS id) AS ids"""


@dataclass(frozen=True)
class Tables:
    """A source, a target, and the keys on which they differ."""

    source: str
    target: str | Path  # a path is a Delta table
    rows: int
    planted: pa.Array  # as texts
    uuids: bool = False
    cents: bool = True
    day: str | None = None  # the one day that is compared
    source_url: str | None = None  # of a source that is in MySQL
    key_only: bool = False  # its control names nothing but the key


def create(
    server: Postgres, table: str, rows: int, *, uuids: bool = False, cents: bool = True, note_bytes: int = 0
) -> Tables:
    """Two tables that differ in one row of 10,000: nine in ten have another amount, and the tenth is lost."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda role: _fill(server, role, table, rows, "0", uuids, cents, note_bytes), _databases(server)))
    one_in = min(SCATTERED_ONE_IN, rows // 10)
    numbers = [start + 1 + start * 7919 % (one_in - 27) for start in range(0, rows - one_in + 1, one_in)]
    keys = [str(uuid.UUID(hashlib.md5(b"%d" % n).hexdigest()) if uuids else n) for n in numbers]
    among = f"payout_id = ANY(%s::{'uuid' if uuids else 'bigint'}[])"
    server.sql("target", f"DELETE FROM {table} WHERE {among}", [keys[::10]])
    server.sql("target", f"UPDATE {table} SET amount = amount + 1.37 WHERE {among}", [keys])
    server.sql("target", f"VACUUM {table}")
    return Tables(table, table, rows, pa.array(keys), uuids, cents)


def drifted(server: Postgres, source: str, rows: int) -> Tables:
    """That source, against a new target in which two countries of eight keep a sub-cent part."""
    _fill(server, "target", "drifted", rows, "CASE WHEN id % 8 >= 6 THEN (1 + id % 99) * 0.0001 ELSE 0 END")
    keys = np.arange(1, rows + 1)
    return Tables(source, "drifted", rows, pa.array(keys[keys % 8 >= 6]).cast(pa.string()))


def only_drifted(server: Postgres, rows: int) -> Tables:
    """Make both tables of the drifted pair, and no other."""
    _databases(server)
    with ThreadPoolExecutor() as pool:
        filled = pool.submit(_fill, server, "source", "payouts", rows, "0")
        tables = drifted(server, "payouts", rows)
        filled.result()
    return tables


def with_holes(server: Postgres, source: str, rows: int) -> Tables:
    """That source, against a new target that lacks a tenth of its keys, so that every block has some."""
    _fill(server, "target", "holes", rows, "0", where="id * 7919 % 1009 >= 101")
    keys = np.arange(1, rows + 1)
    return Tables(source, "holes", rows, pa.array(keys[keys * 7919 % 1009 < 101]).cast(pa.string()))


def wide(server: Postgres, columns: int) -> Tables:
    """Two tables of a hundred rows, with whole numbers, decimals, texts and timestamps. One cell differs."""
    kinds = ("id + {}", "(id * 0.01 + {})::numeric(12, 2)", "'v' || id + {}", "DATE '2026-07-01' + {} + TIME '10:00'")
    cells = ", ".join(f"{kinds[n % 4].format(n)} AS c{n}" for n in range(1, columns))
    table = f"wide_{columns}"
    for database in _databases(server):
        server.sql(
            database, f"CREATE TABLE {table} AS SELECT id AS {COLUMNS[0]}, {cells} FROM generate_series(1, 100) id"
        )
    server.sql("target", f"UPDATE {table} SET c1 = c1 + 1 WHERE {COLUMNS[0]} = 5")
    return Tables(table, table, 100, pa.array(["5"]), key_only=True)


def in_delta(server: Postgres, of: Tables, path: Path) -> Tables:
    """The same source, against a Delta copy of its target."""
    with dbapi.connect(server.url("target")) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(COLUMNS).replace('amount', 'amount::text')} FROM {of.target}")
        rows = cursor.fetch_record_batch()
        exact = rows.schema.set(COLUMNS.index("amount"), pa.field("amount", pa.decimal128(38, 4)))
        write_deltalake(path, rows.cast(exact))
    return Tables(of.source, path, of.rows, of.planted)


def third_day(of: Tables) -> Tables:
    on_the_day = pa.array(key for key in of.planted.to_pylist() if 2 * ROWS_A_DAY < int(key) <= 3 * ROWS_A_DAY)
    return Tables(of.source, of.target, of.rows, on_the_day, day="2026-07-03")


def drop(server: Postgres, *tables: str) -> None:
    for database in DATABASES:
        server.sql(database, f"DROP TABLE IF EXISTS {', '.join(tables)}")


def _databases(server: Postgres) -> tuple[str, ...]:
    for database in set(DATABASES) - {name for (name,) in server.sql("postgres", "SELECT datname FROM pg_database")}:
        server.sql("postgres", f"CREATE DATABASE {database}")
    return DATABASES


def _fill(
    server: Postgres, role: str, table: str, rows: int, drift: str, uuids=False, cents=True, note_bytes=0, where="TRUE"
) -> None:
    select = _ROWS.format(
        key="md5(id::text)::uuid" if uuids else "id",
        amount=_CENTS if role == "source" and cents else f"({_CENTS} * 0.01 + {drift})::numeric(38, 4)",
        note=f"repeat(md5(id::text), {note_bytes // 32})" if note_bytes else "'trip-' || id",
        rows=rows,
    )
    server.sql(role, f"CREATE UNLOGGED TABLE {table} AS {select} WHERE {where}")
    keyed = f"ALTER TABLE {table} ADD PRIMARY KEY" if role == "source" else f"CREATE INDEX ON {table}"
    server.sql(role, f"{keyed} (payout_id); CREATE INDEX ON {table} (created_at)")
    server.sql(role, f"VACUUM (FREEZE, ANALYZE) {table}")
