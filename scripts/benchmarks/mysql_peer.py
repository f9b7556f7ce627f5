"""MySQL against PostgreSQL, beside reladiff."""

from dataclasses import replace

import data
from batch import ENGINES, report
from tools import Bench, peers

# In any other zone than UTC, reladiff finds every timestamp to differ.
_OPTIONS = ("--innodb-buffer-pool-size=3G", "--innodb-redo-log-capacity=2G", "--default-time-zone=+00:00")
_DIGITS = "(" + " UNION ALL ".join(f"SELECT {n} AS n" for n in range(1000)) + ")"
_TABLE = """CREATE TABLE payouts (payout_id BIGINT PRIMARY KEY, driver_id BIGINT, status VARCHAR(16),
country_code CHAR(2), amount DECIMAL(12, 2), created_at TIMESTAMP(6) NULL, trip_ref VARCHAR(32), KEY (created_at))"""
_ROWS = """SET sql_log_bin = 0; INSERT INTO payouts
SELECT id, 100000 + id * 7919 % 480000, ELT(1 + id % 7 % 4, 'paid', 'paid', 'pending', 'failed'),
       ELT(1 + id % 8, 'US', 'US', 'GB', 'FR', 'BR', 'DE', 'AT', 'CH'), (30000 + id * 104729 % 147507) DIV 100 * 0.01,
       TIMESTAMP '2026-07-01 00:00:00' + INTERVAL (id - 1) * 72000 MICROSECOND, CONCAT('trip-', id)
FROM (SELECT {first} + a.n * 1000 + b.n AS id FROM {digits} a, {digits} b) ids WHERE id <= {rows} ORDER BY id"""


def against_reladiff(bench: Bench, rows: int) -> None:
    """The source has the same rows as in the other parts. reladiff cannot scale a column, so it has no cents."""
    from support import mysql_servers

    peers()
    with mysql_servers.serving("mysql", *_OPTIONS) as server:
        server.sql(_TABLE)
        for first in range(1, rows + 1, 1_000_000):
            server.sql(_ROWS.format(first=first, digits=_DIGITS, rows=rows))
        server.sql("ANALYZE TABLE payouts")
        tables = replace(data.create(bench.server, "payouts", rows, cents=False), source_url=server.url())
        peer = report("MySQL, 0.01% differ", "reladiff", bench.reladiff(tables), tables)
        for engine in ENGINES:
            timing = bench.tieout(tables, "--engine", engine)
            report("MySQL, 0.01% differ", f"tieout, {engine}", timing, tables, reladiff=peer)
