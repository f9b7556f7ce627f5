"""The DuckDB script that a team would write itself: both tables through ADBC, one join, and only the keys kept.

Its argument is the job, in JSON.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pyarrow as pa
from adbc_driver_postgresql import dbapi

job = json.loads(sys.argv[1])


def read(role: str) -> pa.Table:
    if Path(job[role]).is_absolute():
        from deltalake import DeltaTable

        return DeltaTable(job[role]).to_pyarrow_table()
    with dbapi.connect(os.environ[f"{role.upper()}_URL"]) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {job[role]} WHERE {job['where']}")
        return cursor.fetch_arrow_table()


with ThreadPoolExecutor() as pool:
    s, t = pool.map(read, ("source", "target"))
others = [f"s.{name} IS DISTINCT FROM t.{name}" for name in s.column_names[1:] if name != "amount"]
amount = f"s.amount::DECIMAL(18, 4) * {0.01 if job['cents'] else 1} IS DISTINCT FROM t.amount::DECIMAL(18, 4)"
key = f"COALESCE(s.payout_id, t.payout_id){'' if job['keys'] else '::UUID'}::VARCHAR"
found = duckdb.sql(f"SELECT {key} FROM s FULL JOIN t USING (payout_id) WHERE {' OR '.join([amount, *others])}")
found.write_parquet(job["output"])
