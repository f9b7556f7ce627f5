"""What each format stored must open, whole, in every later release. Never make these samples again: add new ones."""

import shutil
from datetime import UTC, datetime

import pytest

from support.lab import ROOT
from tieout.run.loading import load_control, load_policy
from tieout.run.saved_chunks import SavedChunks, Schedule
from tieout.runtime.evidence import open_evidence
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.stream.follower import Stream
from tieout.tables.work_area import FinishedChunk

TABLE = "CREATE TABLE {} AS SELECT id, (id * 1.25 + {})::numeric(12, 2) AS amount, DATE '2026-08-10' + id % 3 AS day"


@pytest.fixture
def stored(request, lab, monkeypatch):
    shutil.copytree(ROOT / "tests" / "frozen" / getattr(request, "param", "1"), lab.folder, dirs_exist_ok=True)
    for role in ("source", "target"):
        monkeypatch.setenv(f"{role.upper()}_URL", lab.postgres.url(role))
    return lab


def test_its_evidence_delta_tables_and_pack_verify(stored):
    assert stored("verify", expect=0)["runs"] == 3
    pack = stored.command("verify", "--pack", stored.folder / "pack.zip", "--key", stored.folder / "sample.key")
    assert (pack.code, "made under version 1 of the rules" in " ".join(pack.out.split())) == (0, True)


def test_its_history_reads(stored):
    assert [(day["period"], day["status"]) for day in stored("status", "--to", "2026-08-11", expect=3).json] == [
        ("2026-08-10", "failed"),
        ("2026-08-11", "passed"),
    ]
    rows = stored("discrepancies", "--state", "all").json
    assert sorted({(row["key"], row["class"], row["amount_delta"]) for row in rows}) == [
        ("3", "value_mismatch", "-0.06"),
        ("6", "late_arrival", "-7.50"),
    ]
    (entry,) = stored("adjustments").json
    assert (entry["adjusted_value"], entry["approved_by"]) == ("1743.69", "controller")
    assert [incident["state"] for incident in stored("incident").json] == ["closed", "open"]
    for scope in (("--run", rows[0]["run_id"]), ("--quarter", "2026Q3")):
        stored("report", *scope, "--out", stored.folder / "report.html", expect=0)


def test_its_control_adds_to_its_chain_and_table(stored, engine):
    for tables, fault in ((stored.source, "0"), (stored.target, "(id = 5)::int")):
        tables.sql("DROP TABLE IF EXISTS frozen")
        tables.sql(
            f"{TABLE.format('frozen', fault)}, timestamptz '2026-08-10' AS loaded_at FROM generate_series(1, 9) id"
        )
    assert stored("daily", "--date", "2026-08-12", expect=3)["discrepancies"] == {"value_mismatch": 1}
    assert stored("verify", expect=0)["runs"] == 4


def test_its_saved_chunks_open(stored):
    saved = SavedChunks(open_evidence(load_policy(str(stored.path))), Location(f"{stored.folder}/chunks"), "sample")
    assert len(saved.load("schedule", Schedule).spans) == 2
    assert saved.load("chunk", FinishedChunk).totals[0].rows == 90


def test_its_stream_goes_on_from_its_checkpoint(stored, spark, broker, monkeypatch):
    """The checkpoint's one trigger has swept, and seen key 3 differ."""
    for tables, fault in ((stored.source, "0"), (stored.target, "(id = 3)::int")):
        tables.sql(f"{TABLE.format('frozen_wallets', fault)} FROM generate_series(1, 9) id")
        tables.sql("ALTER TABLE frozen_wallets ADD PRIMARY KEY (id)")
    broker.kafka.create_topic("frozen")
    monkeypatch.setenv("KAFKA_SERVERS", broker.kafka.address)
    stream = Stream(load_control(str(stored.folder / "stream.yaml")), LazySpark())
    result = stream.run(lambda: True).document()
    assert result["pending_keys"] + result["drifted_keys"] == 1  # a second trigger may confirm it before the stop
    assert result["counts"]["keys_checked"] == result["counts"]["triggers"]


@pytest.mark.parametrize("stored", ["2"], indirect=True)
def test_format_2_keeps_its_coverage_and_its_approval(stored):
    assert stored("verify", "--delta", expect=0)["runs"] == 3
    assert [day["status"] for day in stored("status", "--to", "2026-08-11", expect=3).json] == ["failed", "passed"]
    (change,) = stored("changes").json
    assert (change["state"], change["author"], change["approved_by"]) == ("approved", "engineer", "controller")
    items = stored("discrepancies", "--state", "all").json
    assert sorted((item["key"], item["state"]) for item in items) == [("3", "open"), ("4", "excluded")]


@pytest.mark.parametrize("stored", ["2-project"], indirect=True)
def test_a_project_keeps_its_roster_its_waivers_its_messages_and_its_pack(stored, monkeypatch, listeners):
    monkeypatch.setenv("HOOK_URL", listeners.hook)
    stored.path = stored.folder / "tieout.yaml"
    assert [each["runs"] for each in stored("verify", expect=0).json] == [2, 0, 1]
    states = {each["control_id"]: each["status"] for each in stored("status", "--to", "2026-08-11", expect=0).json}
    assert states == {"RIDES": "passed", "OLD": "retired"}
    assert [(item["key"], item["waived_by"]) for item in stored("discrepancies", "--state", "waived").json] == [
        ("2", "tips")
    ]
    stored("sync", expect=0)
    assert listeners.posts == []
    assert (
        stored.command("verify", "--pack", stored.folder / "pack.zip", "--key", stored.folder / "sample.key").code == 0
    )


@pytest.mark.parametrize("stored", ["2-matching"], indirect=True)
def test_matching_keeps_its_matches_its_withdrawals_and_its_rows_in_transit(stored):
    assert stored("verify", expect=0)["runs"] == 3
    (by_hand,) = stored("matches").json
    assert (by_hand["state"], by_hand["made_by"], by_hand["approved_by"]) == ("approved", "engineer", "controller")
    withdrawn = stored("matches", "--run", "RECON-20260812-001", "--withdrawn").json
    assert sorted(row["key"] for row in withdrawn) == ["1", "L1"]
    run = stored("daily", "--date", "2026-08-13", expect=3)
    assert ("3", "missing_in_source") in [(row["key"], row["class"]) for row in run["matching"]["oldest"]]


@pytest.mark.parametrize("stored", ["3"], indirect=True)
def test_format_3_keeps_its_look_backs_its_undated_rows_and_its_items(stored):
    assert stored("verify", expect=0)["runs"] == 6
    lines = [(line["period"], line["status"]) for line in stored("status", "--to", "2026-08-11", expect=3).json]
    assert lines == [("2026-08-10", "passed"), ("2026-08-11", "failed"), ("undated", "failed")]
    items = stored("discrepancies", "--state", "all").json
    assert sorted((item["key"], item["state"]) for item in items) == [("2", "open"), ("7", "open"), ("9", "removed")]
    pack = stored.command("verify", "--pack", stored.folder / "pack.zip", "--key", stored.folder / "sample.key")
    assert pack.code == 0


@pytest.mark.parametrize("stored", ["3-matching"], indirect=True)
def test_format_3_keeps_its_open_windows_and_its_cancelled_payout(stored):
    assert stored("verify", expect=0)["runs"] == 2
    assert [item["key"] for item in stored("discrepancies", "--state", "removed").json] == ["3"]
    run = stored("daily", "--date", "2026-08-13", expect=3)
    assert [(row["key"], row["class"]) for row in run["matching"]["oldest"]] == [("4", "missing_in_source")]


@pytest.mark.parametrize("stored", ["4"], indirect=True)
def test_format_4_keeps_its_stamps_its_personal_key_its_acceptance_and_its_erasure(stored):
    verified = stored("verify", expect=0)
    assert (verified["runs"], verified["assurance"]["personal_keys"], verified["assurance"]["trusted_time"]) == (
        3,
        True,
        True,
    )
    items = {item["key"]: item for item in stored("discrepancies", "--state", "all").json}
    assert (items["2"]["state"], items["2"]["target_row"]["payee"]) == ("accepted", "Beech")
    assert (items["4"]["state"], sorted(items["4"]["target_row"])) == ("open", ["amount", "day", "id"])
    pack = stored.command("verify", "--pack", stored.folder / "pack.zip", "--key", stored.folder / "sample.key")
    assert pack.code == 0


@pytest.mark.parametrize("stored", ["4-balances"], indirect=True)
def test_format_4_keeps_its_closed_month_and_its_cleared_days(stored):
    stored.at(datetime(2027, 1, 2, tzinfo=UTC))
    assert (
        stored.command("verify", "--pack", stored.folder / "pack.zip", "--key", stored.folder / "sample.key").code == 0
    )
    closed = stored("close", "--month", "2026-09", "--show", expect=0)
    assert (closed["state"], [each["books"] for each in closed["balances"]]) == ("reviewed", ["128301.95", "3854.85"])
    assert stored("daily", "--date", "2026-10-01", expect=0)["balances"][0]["unexplained"] == "0.00"
