"""The daily control over several days: close-out, late events, drift, and the life of a discrepancy."""

import csv
import subprocess
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from deltalake import DeltaTable

from support.lab import eventually
from support.tables import SnowflakeTables

TRIPS = """
SELECT d * 1000 + n AS id, (ARRAY['US', 'DE', 'FR', 'AT'])[1 + n % 4] AS country, 'EUR' AS currency,
       (5 + n * 37 % 1000 * 0.01 + CASE WHEN d = 14 THEN n * 13 % 100 * 0.0001 ELSE 0 END)::numeric(12, 4) AS amount,
       timestamptz '2026-08-01 00:00Z' + (d - 1) * interval '1 day' + n * interval '5 minutes' AS created_at
FROM generate_series(10, 16) d, generate_series(0, 287) n"""


@pytest.fixture
def days(spark_lab):
    """A week of trips, each of which reached the target a minute after it happened."""
    lab = spark_lab
    source = lab.source.select(
        f"SELECT *, created_at AS updated_at FROM ({TRIPS}) t", "ALTER TABLE {} ADD PRIMARY KEY (id)"
    )
    target = lab.target.select(f"SELECT *, created_at + interval '1 minute' AS loaded_at FROM ({TRIPS}) t")
    lab.control(
        source | {"updated_at": "updated_at"},
        target | {"arrived_at": "loaded_at"},
        amount="amount",
        period="day",
        segments=["country"],
    )
    lab.change(
        columns=dict.fromkeys(["id", "country", "currency", "amount"])
        | {"day": {"source": "created_at", "target": "created_at", "as": "date"}}
    )
    lab.in_source = lambda statement: lab.source.sql(statement.format(source["table"]))
    lab.in_target = lambda statement: lab.target.sql(statement.format(target["table"]))
    lab.day = lambda day, *options, expect: lab("daily", "--date", f"2026-08-{day}", *options, expect=expect)
    return lab


def states(lab):
    return {row["period"]: row["status"] for row in lab("status", "--from", "2026-08-10", "--to", "2026-08-16").json}


def test_a_week_in_the_life_of_the_control(days):
    lab = days
    # The 10th: a trip at 23:55 lands at 00:01, and another exactly at the cut-off.
    lab.in_target(
        "UPDATE {0} SET loaded_at = '2026-08-11 00:01Z' WHERE id = 10287; "
        "UPDATE {0} SET loaded_at = '2026-08-11 04:00Z' WHERE id = 10286"
    )
    quiet = lab.day(10, expect=0)
    assert (quiet["discrepancies"], quiet["late_events_count"], lab("incident").json) == ({}, 0, [])

    # The 11th: an event is 25 hours late. It is missing at first, and the next cycle journals it.
    lab.in_target("CREATE TABLE {0}_late AS SELECT * FROM {0} WHERE id = 11287; DELETE FROM {0} WHERE id = 11287")
    missing = lab.day(11, expect=3)
    assert lab.classes(missing) == [("11287", "missing_in_target")]
    lab.in_target(
        "UPDATE {0}_late SET loaded_at = created_at + interval '25 hours'; INSERT INTO {0} SELECT * FROM {0}_late"
    )
    twelfth = lab.day(12, expect=0)
    lab.day(12, expect=0)
    (entry,) = lab("adjustments").json
    signed_off = missing.check("sum_match")
    assert (entry["period"], entry["late_event_count"], entry["signed_by"]) == ("2026-08-11", 1, "runner")
    assert (entry["original_value"], entry["adjusted_value"]) == (
        signed_off["target_value"],
        signed_off["source_value"],
    )
    assert (twelfth["adjustment_journal_ref"], twelfth["amount_delta"]) == (entry["adjustment_id"], "0.00")
    assert states(lab)["2026-08-11"] == "failed"
    assert "someone else" in lab("adjustments", "--approve", entry["adjustment_id"], expect=2).err
    lab("adjustments", "--approve", entry["adjustment_id"], "--by", "controller", expect=0)
    assert DeltaTable(lab.folder / "delta" / "adjustments").to_pyarrow_table()["approved_by"].to_pylist() == [
        "controller"
    ]

    again = lab.day(11, expect=0)
    (late,) = lab.rows(again)
    assert (late["class"], late["latency_seconds"], again["late_events_count"]) == ("late_arrival", 25 * 3600, 1)
    assert (again.check("count_match")["raw_delta"], again.check("count_match")["unexplained_delta"]) == ("-1", "0")
    assert (again.check("sum_match")["raw_delta"], again.check("sum_match")["unexplained_delta"]) == (
        missing["amount_delta"],
        "0.00",
    )
    assert [(each["severity"], each["period"]) for each in lab("incident").json] == [
        (2, "2026-08-11"),
        (3, "2026-08-11"),
    ]

    # The 13th: about six cents a row in one region. The 14th: a true truncation in two.
    lab.in_target("UPDATE {0} SET amount = amount + 0.05 + id % 3 * 0.01 WHERE id / 1000 = 13 AND country = 'FR'")
    drift = lab.day(13, expect=3)
    assert [failure["segment"] for failure in drift.check("segment_sum_match")["failures"]] == ["FR"]
    assert {row["cause"] for row in lab.rows(drift)} == {"unknown"}
    assert drift["headline"].endswith("Cause unknown (country FR).")
    lab.in_target("UPDATE {0} SET amount = trunc(amount, 2) WHERE id / 1000 = 14 AND country IN ('DE', 'AT')")
    truncated = lab.day(14, expect=3)
    assert {(row["cause"], row["segment"]) for row in lab.rows(truncated)} == {
        ("truncation", "DE"),
        ("truncation", "AT"),
    }
    assert "amount truncated" in truncated["headline"]
    assert sum(Decimal(line["net"]) for line in truncated["bridge"]) == Decimal(truncated["amount_delta"])

    # The 15th: a hot-fix is found, fixed, and cleared by a re-run that reads only its keys.
    lab.in_target("UPDATE {0} SET amount = amount + 3.33 WHERE id IN (15001, 15002)")
    hot_fix = lab.day(15, expect=3)
    lab.in_target("UPDATE {0} SET amount = amount - 3.33 WHERE id = 15001")
    half = lab("rerun", hot_fix["run_id"], "--reason", "first fix", "--strategy", "rows", expect=3)
    assert (half["fixed"], half["remaining"], half["new"], half["rows_fetched"]) == (1, 1, 0, 4)
    (still,) = lab("discrepancies", "--period", "2026-08-15").json
    assert (still["key"], still["run_id"], still["first_seen"] < half["checks"][0]["timestamp"]) == (
        "15002",
        half["run_id"],
        True,
    )
    lab.in_target("UPDATE {0} SET amount = amount - 3.33 WHERE id = 15002")
    cleared = lab("rerun", half["run_id"], "--reason", "second fix", expect=0)
    assert (cleared["fixed"], cleared["source_rows"], cleared["partial"], cleared["rerun_of"]) == (
        1,
        1,
        True,
        half["run_id"],
    )
    assert {
        row["key"]: row["state"] for row in lab("discrepancies", "--period", "2026-08-15", "--state", "all").json
    } == dict.fromkeys(["15001", "15002"], "resolved")
    assert states(lab)["2026-08-15"] == "failed"
    lab("rerun", hot_fix["run_id"], "--all", "--reason", "sign off", expect=0)

    assert list(states(lab).values()) == ["passed", "passed", "passed", "failed", "failed", "passed", "missing"]
    lab("status", "--from", "2026-08-10", "--to", "2026-08-12", expect=0)
    lab("status", expect=3)
    assert len(lab("adjustments").json) == 1
    lab("verify", expect=0)


def test_a_late_row_with_a_wrong_value_fails_the_cycle_and_is_not_journalled(days):
    days.in_target("UPDATE {0} SET loaded_at = '2026-08-12 01:00Z', amount = 0.77 WHERE id = 10280")
    outcome = days.change(starts_on="2026-08-10").day(11, expect=3)
    assert (outcome.check("late_events")["status"], days("adjustments").json) == ("fail", [])
    assert [(row["key"], row["period"]) for row in days("discrepancies").json] == [("10280", "2026-08-10")]
    assert states(days)["2026-08-10"] == "failed"


def test_arrival_can_come_from_an_event_log(days):
    log = days.target.make(
        {"trip": "int", "seen": "timestamp"},
        [(10001, "2026-08-10 01:00"), (10001, "2026-08-11 09:00"), (10280, "2026-08-11 04:00:00.000001")],
    )
    days.change(
        target=days.settings["target"] | {"arrived_at": {"table": log["table"], "key": "trip", "column": "seen"}}
    )
    assert days.classes(days.day(10, expect=0)) == [("10280", "late_arrival")]
    assert days.day(11, expect=0)["adjustment_journal_ref"] == "ADJ-2026-08-10-001"
    assert days("incident").json == []


def test_late_rows_and_samples_on_snowflake(either_lab, snowflake):
    lab, columns = either_lab, {"id": "int", "amount": "numeric(9,2)", "created": "timestamptz"}
    rows = [(n, n, f"2026-08-{10 + n % 2} 12:00:00+00:00") for n in range(200)]
    loaded = [(*row, "2026-08-11 05:00" if row[0] == 4 else "2026-08-10 13:00") for row in rows]
    target = SnowflakeTables(snowflake.login).make(columns | {"loaded": "timestamp"}, loaded) | {"arrived_at": "loaded"}
    lab.control(lab.source.make(columns, rows), target, amount="amount", period="created", row_check={"sample": 4})
    outcome = lab.change(starts_on="2026-08-10")("daily", "--date", "2026-08-11", expect=0)
    sampled = outcome.check("hash_match")
    assert sampled["source_value"] == sampled["target_value"]
    assert 10 < int(sampled["source_value"]) < 40
    assert [(entry["original_value"], entry["adjusted_value"]) for entry in lab("adjustments").json] == [
        ("9896.00", "9900.00")
    ]


def test_without_an_arrival_time_lateness_is_not_measured(days):
    days.change(target={name: value for name, value in days.settings["target"].items() if name != "arrived_at"})
    outcome = days.day(10, "--hour", "13", expect=0)
    assert (outcome["period"], outcome["source_rows"], outcome["late_events_count"]) == ("2026-08-10T13", 12, None)
    assert states(days)["2026-08-10"] == "missing"


def test_a_run_before_the_close_is_provisional(days):
    today = datetime.now(UTC).date()
    for change in (days.in_source, days.in_target):
        change(f"UPDATE {{0}} SET created_at = '{today - timedelta(days=1)} 12:00Z' WHERE id = 10001")
    days.change(close_out="3d")
    outcome = days("daily", "--date", today - timedelta(days=1), expect=0)
    assert outcome["provisional"] is True
    days.change(close_out="0")
    assert [row["status"] for row in days("status", expect=3).json] == ["missing"]


def test_drift_under_the_daily_limit_adds_up_and_triggers_the_row_check(days):
    days.in_target("UPDATE {0} SET amount = amount - 0.0045")
    days.change(row_check="none", segments=[], thresholds={"sum": "0.05%"})
    first, second = days("daily", "--from", "2026-08-10", "--to", "2026-08-11", expect=3).json
    assert (first["status"], first["row_check"], first["rows_fetched"]) == ("pass", {"mode": "none"}, 0)
    statuses = {check["metric_type"]: check["status"] for check in second["checks"]}
    assert (statuses["sum_match"], statuses["month_to_date_drift"], statuses["hash_match"]) == ("pass", "fail", "fail")
    assert second["row_check"] == {"mode": "all", "because": "month_to_date_drift failed"}


def test_a_sample_is_labelled_and_a_distribution_breach_only_warns(days):
    days.in_target("UPDATE {0} SET country = 'XX' WHERE id = 10000")
    days.change(row_check={"sample": 10, "seed": "s1"}, thresholds={"sum": "100%", "rows": 5})
    days.in_target("UPDATE {0} SET amount = 0 WHERE id = 10000")
    outcome = days.day(10, expect=0)
    assert outcome.check("hash_match")["rows"] == {"mode": "sample", "one_in": 10, "seed": "s1"}
    assert outcome.check("distribution_match")["status"] == "warn"
    assert outcome.check("distribution_match")["findings"] == [
        {"segment": "XX", "currency": None, "finding": "only in the target"}
    ]
    assert "SAMPLE of 1 in 10" in days.command("daily", days.path, "--date", "2026-08-11").out


def test_currencies_are_never_added(days):
    for change in (days.in_source, days.in_target):
        change("UPDATE {0} SET currency = 'USD' WHERE country = 'US'")
    days.in_target(
        "UPDATE {0} SET amount = amount + 5 WHERE id = 10000; UPDATE {0} SET amount = amount - 5 WHERE id = 10001"
    )
    outcome = days.change(currency="currency", thresholds={"rows": 9}).day(10, expect=3)
    assert outcome["amount_delta"] is None
    assert [(book["currency"], book["delta"]) for book in outcome["amounts"]] == [("EUR", "-5.00"), ("USD", "5.00")]


@pytest.mark.sweep
def test_discrepancies_are_filtered_exported_accepted_and_rerun_by_segment(days):
    days.in_target("UPDATE {0} SET currency = '=cmd|x' WHERE id = 10001; UPDATE {0} SET amount = 1.11 WHERE id = 10002")
    days.in_source("UPDATE {0} SET updated_at = '2026-08-11 05:00Z' WHERE id = 10002")
    failed = days.change(segments=["currency"]).day(10, expect=3)
    assert [row["key"] for row in days("discrepancies", "--cause", "changed_after_cutoff").json] == ["10002"]
    assert [row["key"] for row in days("discrepancies", "--column", "currency").json] == ["10001"]
    days("discrepancies", "--out", days.folder / "open.csv", expect=0)
    with (days.folder / "open.csv").open(encoding="utf-8-sig", newline="") as file:
        assert sorted(row["key"] for row in csv.DictReader(file)) == ["10001", "10002"]

    until = date.today() + timedelta(days=30)  # noqa: DTZ011
    (accepted,) = days(
        "discrepancies", "--accept", "10002", "--reason", "known", "--until", until, "--by", "controller", expect=0
    ).json
    assert (accepted["state"], accepted["accepted_by"], accepted["accepted_because"]) == (
        "accepted",
        "controller",
        "known",
    )
    assert [row["key"] for row in days("discrepancies").json] == ["10001"]
    days.in_target("UPDATE {0} SET amount = 999 WHERE id = 10002")
    assert days("rerun", failed["run_id"], "--key", "10002", "--reason", "look", expect=3)["source_rows"] == 1
    assert sorted(row["key"] for row in days("discrepancies").json) == ["10001", "10002"]
    assert days("rerun", failed["run_id"], "--segment", "EUR", "--reason", "look", expect=3)["only"] == {
        "segment": "EUR"
    }
    days("rerun", failed["run_id"], "--key", "no such key", "--reason", "typo", expect=1)


def test_logical_replication_under_pgbench_load(spark_lab):
    lab, server = spark_lab, spark_lab.postgres
    pgbench = [server.programs / "pgbench", server.url("source")]
    subprocess.run([*pgbench, "--initialize", "--quiet"], check=True, capture_output=True)
    lab.source.sql(
        "ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY; CREATE PUBLICATION history FOR TABLE pgbench_history"
    )
    lab.source.sql("SELECT pg_create_logical_replication_slot('history', 'pgoutput')")
    lab.target.sql(
        "CREATE TABLE pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22), "
        "id bigint PRIMARY KEY)"
    )
    lab.target.sql(
        f"CREATE SUBSCRIPTION history CONNECTION '{server.url('source')}' PUBLICATION history WITH "
        "(create_slot = false)"
    )
    subprocess.run([*pgbench, "--no-vacuum", "--transactions=500"], check=True, capture_output=True)
    lab.source.sql("UPDATE pgbench_history SET mtime = '2026-08-14 12:00'")
    eventually(
        lambda: lab.target.sql("SELECT count(*) FROM pgbench_history WHERE mtime::date = '2026-08-14'") == [(500,)]
    )
    lab.control(lab.source.side("pgbench_history"), lab.target.side("pgbench_history"), amount="delta", period="mtime")
    load = subprocess.Popen([*pgbench, "--no-vacuum", "--time=120", "--rate=100"], stdout=subprocess.DEVNULL)
    try:
        eventually(lambda: lab.target.sql("SELECT count(*) > 510 FROM pgbench_history") == [(True,)])
        assert lab("daily", "--date", "2026-08-14", expect=0)["source_rows"] == 500
        lab.target.sql("DELETE FROM pgbench_history WHERE id = 7")
        assert lab.classes(lab("daily", "--date", "2026-08-14", expect=3)) == [("7", "missing_in_target")]
        assert load.poll() is None
    finally:
        load.kill()
        load.wait()
        lab.target.sql("DROP SUBSCRIPTION history")
