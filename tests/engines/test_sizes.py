"""Work is sized by bytes, and a chunk's totals come with its fingerprints."""

import pytest

from support.lab import finished

KEYED = "ALTER TABLE {0} ADD PRIMARY KEY (id); ANALYZE {0}"


@pytest.mark.by_default("embedded")
@pytest.mark.sweep
def test_more_bytes_of_rows_than_it_has_memory(lab, engine):
    query = "SELECT id, repeat(md5(id::text), 32768) AS note FROM generate_series(1, 400) id"  # 1 MB each
    lab.control(
        lab.source.select(query, KEYED), lab.target.select(query, "UPDATE {} SET note = note || '.' WHERE id = 7")
    )
    outcome = finished(lab.start_tieout("full", "--strategy", "rows", TIEOUT_MEMORY="768m"))
    assert outcome.code == 3, outcome.err[-3000:]
    assert lab.classes(outcome) == [("7", "value_mismatch")]


def test_a_key_that_repeats_past_the_size_of_a_part_is_one_discrepancy(lab, monkeypatch):
    monkeypatch.setenv("TIEOUT_MEMORY", "512m")
    query = "SELECT {} AS id, 1 AS amount, repeat('x', 500) AS note FROM generate_series(1, {}) n"
    lab.control(lab.source.select(query.format("n", 5)), lab.target.select(query.format("least(n, 5)", 60_000)))
    outcome = lab.change(amount="amount")("full", "--strategy", "rows", expect=3)
    assert [(row["key"], row["class"], row["amount_delta"]) for row in lab.rows(outcome)] == [
        ("5", "duplicate_key", 59_995)
    ]


@pytest.mark.parametrize(
    "fault",
    [
        "UPDATE {} SET amount = amount + 0.01 WHERE id = 1500",
        "UPDATE {} SET amount = 'NaN' WHERE id = 1500",
        "UPDATE {} SET amount = NULL WHERE id = 1500",
        "UPDATE {} SET id = NULL WHERE id = 1500",
        "UPDATE {} SET id = -id * 1000 WHERE id = 1500",
        "UPDATE {} SET loaded = '2026-09-01' WHERE id % 1000 = 0",
    ],
)
def test_the_totals_of_the_buckets_are_those_of_a_scan(lab, fault):
    query = (
        "SELECT id, (id * 0.07)::numeric(9, 2) AS amount, DATE '2026-08-10' AS day{} FROM generate_series(1, 4000) id"
    )
    target = lab.target.select(query.format(", timestamptz '2026-08-10' AS loaded"), "CREATE INDEX ON {} (id)", fault)
    lab.control(
        lab.source.select(query.format(""), KEYED), target | {"arrived_at": "loaded"}, amount="amount", period="day"
    )
    lab.sized(probe_from_rows=100).change(chunk_rows=2000)
    hashed, read = (
        lab("full", "--from", "2026-08-09", "--to", "2026-08-10", "--strategy", s) for s in ("fingerprint", "rows")
    )
    assert hashed["rows_fetched"] < read["rows_fetched"]
    for name in ("status", "source_rows", "target_rows", "amounts", "late_events_count", "discrepancies", "bridge"):
        assert hashed[name] == read[name], name


@pytest.mark.parametrize("kind", ["postgres", "snowflake"])
@pytest.mark.by_default("postgres")
def test_long_texts_are_hashed_one_by_one(lab, tables, kind):
    columns, long = {"id": "int", "a": "text", "b": "text"}, "é\x1f" * 600
    source = [(key, long, None) for key in range(200)]
    changed = {10: (long + " ", None), 50: (None, long), 90: (long, ""), 130: (long, "\x1e")}
    target = [(key, *changed.get(key, (long, None))) for key in range(200)]
    lab.sized(bucket_rows=2).control(lab.source.make(columns, source), tables.make(columns, target))
    outcome = lab("full", "--strategy", "fingerprint", expect=3)
    assert sorted(int(key) for key, _ in lab.classes(outcome)) == list(changed)
    assert outcome["rows_fetched"] < 40


@pytest.mark.parametrize("step", [1, -3, 2**40])
@pytest.mark.by_default("^-?[13]$")
def test_rows_of_many_parts_meet_their_own(lab, monkeypatch, step):
    """Each side has them in another order."""
    monkeypatch.setenv("TIEOUT_MEMORY", "512m")
    query = f"SELECT n * {step}::bigint AS id, n, md5(n::text) AS note FROM generate_series(1, 300000) n"
    faults = "UPDATE {0} SET note = '' WHERE n % 50000 = 1; UPDATE {0} SET id = NULL WHERE n = 2"
    lab.control(lab.source.select(query), lab.target.select(f"{query} ORDER BY note", faults))
    found = lab("full", "--strategy", "rows", expect=3)["discrepancies"]
    assert found == {"value_mismatch": 6, "missing_in_target": 1, "null_key": 1}


@pytest.mark.parametrize("logged", [False, True])
def test_a_days_buckets_are_sought_through_the_keys_index_alone(lab, logged):
    """The statistics know nothing of the day's rows, so any other index looks better. A join is never sought."""
    query = "SELECT id, id AS amount, DATE '2026-08-01' + id / 1000 AS day FROM generate_series(1, 20000) id"
    stale = f"{KEYED}; ALTER TABLE {{0}} SET (autovacuum_enabled = false); CREATE INDEX ON {{0}} (day); "
    stale += "CREATE INDEX ON {0} (amount); UPDATE {0} SET day = day + 30, amount = -1 WHERE day = '2026-08-10'"
    source, target = lab.source.select(query, stale), lab.target.select(query, stale, "DELETE FROM {} WHERE id = 9500")
    if logged:
        log = lab.target.select("SELECT 1 AS id, timestamptz '2026-08-01' AS at")["table"]
        target |= {"arrived_at": {"table": log, "key": ["id"], "column": "at"}}
    lab.control(*(side | {"where": "amount = -1"} for side in (source, target)), period="day")
    outcome = lab("daily", "--date", "2026-09-09", "--strategy", "fingerprint", expect=3)
    assert lab.classes(outcome) == [("9500", "missing_in_target")]
    sent = (lab.evidence / "runs" / outcome["run_id"] / "statements.sql").read_text().split("\n\n")
    seeking = [each.split("\n", 1) for each in sent if "LATERAL" in each]
    assert {role for role, _ in seeking} == ({"-- source"} if logged else {"-- source", "-- target"})
    for role, statement in seeking:
        plan = str(getattr(lab, role[3:]).sql(f"EXPLAIN {statement}"))
        assert ("_pkey" in plan, "_idx" in plan) == (True, False), plan
