"""A ride-hailing firm's payouts, a warehouse copy with known faults, and the control between them."""

from datetime import date, timedelta

from tieout.demo.servers import Postgres

DAY, QUARTER = date(2026, 8, 14), "2026Q3"

# Fares have four decimals. The payout system rounds them to cents, but truncates in three countries,
# where the warehouse keeps the fare as it was.
_RIDES = """
CREATE TEMP VIEW rides AS
SELECT id, 100000 + id * 7919 % 48000 AS driver,
       (ARRAY['US','US','US','GB','GB','FR','BR','DE','AT','CH'])[1 + id * 31 % 97 % 10] AS country,
       CASE WHEN id % 53 = 0 THEN 'pending' ELSE 'paid' END AS status,
       (30000 + id * 104729 % 147507) * 0.0001 AS fare,
       timestamptz '{first} 00:00Z' + (id - 1) * interval '1 day' / {rows} AS at
FROM generate_series(1::bigint, 2 * {rows}) AS id;
"""
_SOURCE = """
CREATE SCHEMA swiftpay;
CREATE TABLE swiftpay.payouts (
    payout_id bigint PRIMARY KEY, driver_id bigint NOT NULL, status text NOT NULL, country_code char(2) NOT NULL,
    amount_paid_cents bigint NOT NULL, created_at timestamptz NOT NULL);
INSERT INTO swiftpay.payouts
SELECT id, driver, status, country,
       CASE WHEN country IN ('DE','AT','CH') THEN trunc(fare * 100) ELSE round(fare * 100) END, at
FROM rides;
CREATE INDEX ON swiftpay.payouts (created_at);
ANALYZE;
"""
_TARGET = """
CREATE SCHEMA marts;
CREATE TABLE marts.fct_driver_earnings AS
SELECT id AS payout_id, driver AS driver_id, status, country AS country_code,
       (CASE WHEN country IN ('DE','AT','CH') AND at >= '{day}' THEN fare
             WHEN country IN ('DE','AT','CH') THEN trunc(fare, 2)
             ELSE round(fare, 2) END)::numeric(18, 4) AS gross_earnings_usd,
       at::date AS payout_date
FROM rides;
CREATE INDEX ON marts.fct_driver_earnings (payout_date);
ANALYZE;
"""
CONTROL = """\
control_id: CTL-CDE-SWR-003-002
description: Driver payouts against the earnings mart
source:
  type: postgres
  name: swiftpay.payouts
  url: ${SOURCE_URL}
  table: swiftpay.payouts
target:
  type: postgres
  name: marts.fct_driver_earnings
  url: ${TARGET_URL}
  table: marts.fct_driver_earnings
columns:
  payout_id:
  driver_id:
  status:
  country_code:
  amount: {source: amount_paid_cents, source_factor: "0.01", target: gross_earnings_usd}
  day: {source: created_at, target: payout_date, as: date}
key: [payout_id]
period: day
amount: amount
segments: [country_code]
output: {delta: delta, evidence: evidence}
signing: {algorithm: HMAC-SHA256, key_id: demo, key: "${file:signing.key}"}
"""


def make(server: Postgres, rows: int) -> dict[str, tuple[str, str]]:
    """Two days of `rows` payouts. Returns the class and cause of each key that is wrong on the second."""
    rides = _RIDES.format(first=DAY - timedelta(days=1), rows=rows)
    for database, tables in (("payments", _SOURCE), ("warehouse", _TARGET.format(day=DAY))):
        server.sql("postgres", f"CREATE DATABASE {database}")
        server.sql(database, rides + tables)
    table = "marts.fct_driver_earnings"
    today = f"SELECT payout_id FROM {table} WHERE payout_date = '{DAY}'"
    drifted = server.sql("warehouse", f"{today} AND gross_earnings_usd <> trunc(gross_earnings_usd, 2)")
    hot_fix, lost, doubled, misdated = (
        key for (key,) in server.sql("warehouse", f"{today} AND country_code = 'US' ORDER BY 1 LIMIT 4")
    )
    server.sql(
        "warehouse",
        f"""UPDATE {table} SET gross_earnings_usd = gross_earnings_usd + 2.37 WHERE payout_id = {hot_fix};
            DELETE FROM {table} WHERE payout_id = {lost};
            INSERT INTO {table} SELECT * FROM {table} WHERE payout_id = {doubled};
            UPDATE {table} SET payout_date = payout_date + 1 WHERE payout_id = {misdated}""",
    )
    planted = {hot_fix: "value_mismatch", lost: "missing_in_target", doubled: "duplicate_key", misdated: "period_shift"}
    return {str(key): ("value_mismatch", "truncation") for (key,) in drifted} | {
        str(key): (kind, "unknown") for key, kind in planted.items()
    }
