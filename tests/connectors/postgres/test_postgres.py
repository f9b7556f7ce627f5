"""One snapshot, balanced reads, and no harm to the database, whatever fails."""

import json
import os
import signal
import sys
import threading

import psycopg2
import pytest

from support.gates import ROWS, both, gate, meanwhile, waiting
from support.lab import ROOT, STRATEGIES, eventually, finished
from support.tables import new_name
from tieout.connectors.postgres.snapshot import PostgresSnapshot
from tieout.diff.pair import open_sides, pinned
from tieout.run.loading import load_control
from tieout.runtime.spark import LazySpark


def executors(process):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:  # noqa: PTH123
                if b"CoarseGrainedExecutorBackend" in file.read() and os.getsid(int(pid)) == process.pid:
                    found.append(int(pid))
        except OSError:
            continue
    return found


@pytest.mark.jvm
def test_two_executor_jvms_read_the_snapshot_while_rows_change_and_one_is_killed(lab):
    both(lab, ROWS.format(120_000), amount="amount")
    table = lab.settings["source"]["table"]
    lab.target.sql(f"UPDATE {lab.settings['target']['table']} SET amount = amount + 1 WHERE id = 77")
    with gate(lab) as open_gate:
        master = ["--master", "local-cluster[2,1,1024]", "--conf", "spark.ui.enabled=false"]
        environment = {"SPARK_SCALA_VERSION": "2.13", "SPARK_LOCAL_IP": "127.0.0.1", "TIEOUT_PYTHON": sys.executable}
        job = lab.start(
            ROOT / "spark-submit.sh", *master, "--", "full", lab.path, "--strategy", "rows", "--json", **environment
        )
        eventually(lambda: len(waiting(lab)) == 2 or job.poll() is not None)
        assert len(executors(job)) == 2, finished(job).err[-3000:]
        lab.source.sql(f"UPDATE {table} SET amount = -1 WHERE id % 2 = 0; DELETE FROM {table} WHERE id % 7 = 0")
        lab.source.sql(f"VACUUM {table}")
        os.kill(executors(job)[0], signal.SIGKILL)
        open_gate()
        outcome = finished(job)
    assert outcome.code == 3, outcome.err[-3000:]
    assert (outcome["source_rows"], outcome["amount_delta"]) == (120_000, "1.00")
    assert lab.classes(outcome) == [("77", "value_mismatch")]
    assert not lab.our_sessions()


@pytest.mark.parametrize("strategy", ["fingerprint", "auto"])
def test_fingerprints_see_the_snapshot_too(lab, monkeypatch, strategy):
    both(lab, ROWS.format(3000))
    pin = PostgresSnapshot.pin

    def pin_then_write(side):
        pin(side)
        if side.role == "source":
            lab.source.sql(
                f"UPDATE {side.named.relation} SET amount = 0; DELETE FROM {side.named.relation} WHERE id < 100"
            )

    monkeypatch.setattr(PostgresSnapshot, "pin", pin_then_write)
    assert lab("full", "--strategy", strategy, expect=0)["source_rows"] == 3000


@pytest.mark.parametrize("cut", ["pg_terminate_backend", "pg_cancel_backend"])
def test_a_cut_read_is_retried_on_the_same_snapshot(either_lab, cut):
    lab = both(either_lab, ROWS.format(2000))
    with gate(lab) as open_gate:

        def sabotage():
            victim = eventually(lambda: waiting(lab))[0]
            lab.source.sql(f"DELETE FROM {lab.settings['source']['table']}; SELECT {cut}({victim})")
            eventually(lambda: victim not in waiting(lab))
            open_gate()

        saboteur = meanwhile(sabotage)
        outcome = lab("full", "--strategy", "rows", expect=0)
        saboteur.join()
    assert outcome["rows_fetched"] == 4000
    assert not lab.our_sessions()


def test_a_lost_snapshot_is_an_error_that_says_why(either_lab):
    lab = both(either_lab, ROWS.format(2000))
    with gate(lab) as open_gate:

        def sabotage():
            eventually(lambda: waiting(lab))
            for pid in [
                *lab.our_sessions("wait_event IS DISTINCT FROM 'advisory' AND datname = 'source'"),
                *waiting(lab),
            ]:
                lab.source.sql(f"SELECT pg_terminate_backend({pid}, 5000)")
            open_gate()

        saboteur = meanwhile(sabotage)
        outcome = lab("full", "--strategy", "rows", expect=1)
        saboteur.join()
    assert outcome["status"] == outcome["checks"][0]["status"] == "error"
    # Either the session that holds the snapshot notices first, or one that reads from it.
    assert "has ended its session" in outcome["error"] or "the server was restarted" in outcome["error"]
    assert not lab.our_sessions()


@pytest.mark.jvm
def test_a_job_stopped_during_a_read_leaves_an_error_record_and_no_session(lab):
    both(lab, ROWS.format(2000))
    with gate(lab):
        job = lab.start(
            ROOT / "spark-submit.sh", "full", lab.path, "--strategy", "rows", "--json", TIEOUT_PYTHON=sys.executable
        )
        eventually(lambda: waiting(lab) or job.poll() is not None)
        job.terminate()
        outcome = finished(job)
        assert not lab.our_sessions()
    assert (outcome.code, outcome["status"], outcome["error"]) == (1, "error", "the run was stopped by a signal")
    lab("verify", expect=0)


@pytest.mark.by_default("spark")
def test_a_killed_driver_leaves_no_query_and_the_same_command_goes_on(either_lab):
    lab = either_lab
    query = "SELECT id, id * 0.5 AS amount, DATE '2026-07-01' + id / 50 AS day FROM generate_series(1, 4000) id"
    faults = (
        "UPDATE {0} SET amount = 0 WHERE id IN (10, 3990); INSERT INTO {0} VALUES (20, 10, '2026-09-30');"
        "UPDATE {0} SET day = '2026-10-01' WHERE id = 30; UPDATE {0} SET day = '2026-09-29' WHERE id = 40"
    )
    lab.control(
        lab.source.select(query), lab.target.select(query, faults), amount="amount", period="day", chunk_rows=1000
    )
    command = ("full", "--quarter", "2026Q3", "--strategy", "rows")
    with gate(lab) as open_gate:
        function = lab.settings["source"]["where"].partition("(")[0]
        lab.change(source=lab.settings["source"] | {"where": f"CASE WHEN id > 2200 THEN {function}(id) ELSE true END"})
        job = lab.start_tieout(*command)
        eventually(lambda: waiting(lab) or job.poll() is not None)
        job.kill()
        finished(job)
        eventually(lambda: not lab.our_sessions(), 30)
        open_gate()
    outcome = lab(*command, expect=3)
    expected = [
        ("10", "value_mismatch"),
        ("20", "duplicate_key"),
        ("30", "period_shift"),
        ("3990", "value_mismatch"),
        ("40", "value_mismatch"),
    ]
    assert lab.classes(outcome) == expected
    assert (outcome["resumed_chunks"], outcome["source_rows"], outcome["amount_delta"]) == (2, 4000, "-2005.00")
    assert "spans several snapshots" in outcome["notes"][-1]
    snapshots = [point["source"]["snapshot"] for point in lab.manifest(outcome)["read_points"]]
    assert snapshots[0] == snapshots[1] != snapshots[2] == snapshots[3]
    assert not list((lab.folder / "delta" / "_work").rglob("*.*"))


@pytest.mark.parametrize("spoil", ["forged", "concluded", "fresh"])
def test_a_saved_chunk_that_cannot_be_trusted_is_not_used(lab, monkeypatch, spoil):
    both(lab, ROWS.format(3000), chunk_rows=1000)
    with monkeypatch.context() as patch:
        if spoil == "concluded":
            patch.setattr("tieout.tables.work_area.WorkArea.clear", lambda *_: None)
        else:
            patch.setattr("tieout.tables.discrepancies.DiscrepancyTable.ensure", lambda *_: 1 / 0)
        lab("full", expect=0 if spoil == "concluded" else 1)
    saved = sorted((lab.folder / "delta" / "_work").rglob("*-chunk-*.json"))
    assert len(saved) == 3
    if spoil == "forged":
        saved[0].write_bytes(saved[0].read_bytes().replace(b"fingerprint", b"rows"))
    outcome = lab("full", *(["--fresh"] if spoil == "fresh" else []), expect=0)
    assert (outcome["resumed_chunks"], outcome["source_rows"]) == (2 if spoil == "forged" else 0, 3000)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.by_default("embedded")
def test_an_or_in_the_filter_reads_each_row_once(either_lab, strategy):
    lab = both(either_lab, ROWS.format(150_000))
    lab.change(
        **{
            role: lab.settings[role] | {"where": "status = 'a' or status = 'b'", "max_connections": 5}
            for role in ("source", "target")
        }
    )
    outcome = lab("full", "--strategy", strategy, expect=0)
    assert (outcome["source_rows"], outcome["rows_fetched"]) == (100_000, 200_000 if strategy == "rows" else 0)


@pytest.mark.parametrize("through", ["table", "query"])
@pytest.mark.parametrize(
    "key",
    [
        "CASE WHEN n < 99000 THEN n ELSE n::bigint * n * n END AS id, 0 AS part",
        "md5(n::text)::uuid AS id, 0 AS part",
        "NULLIF('invoice ' || n, 'invoice 7') COLLATE \"en-US-x-icu\" AS id, 0 AS part",
        "n / 60000 AS id, n AS part",
    ],
    ids=["sparse", "uuid", "text", "composite"],
)
@pytest.mark.by_default("sparse|uuid-table|composite-query")
def test_partitions_are_balanced_and_cover_every_row(lab, key, through):
    both(lab, f"SELECT {key} FROM generate_series(1, 100000) n", key=["id", "part"])
    if through == "query":
        source = lab.settings["source"]
        lab.change(source={"type": "postgres", "url": source["url"], "query": f"SELECT * FROM {source['table']};"})
    control = load_control(str(lab.path))
    with pinned(control, open_sides(control, LazySpark())) as pair:
        side, reading = pair.sides[0], pair.readings(None)[0]
        sizes = [
            side.snapshot.query(reading.select("count(*)", part))[0][0]
            for part in side.relation.partitions(reading, (), 100_000)
        ]
    assert sum(sizes) == 100_000
    assert all(14_000 < size < 26_000 for size in sizes[:5]), sizes


def test_connections_stay_under_the_cap_and_cannot_write(either_lab):
    lab, role = both(either_lab, ROWS.format(100_000)), new_name()
    table = lab.settings["source"]["table"]
    lab.source.sql(
        f"CREATE ROLE {role} LOGIN PASSWORD 'limited-secret'; GRANT ALL ON {table} TO {role}; "
        f"CREATE SEQUENCE {role}_s; GRANT ALL ON {role}_s TO {role}"
    )
    source = lab.settings["source"] | {"user": role, "password": "limited-secret", "max_connections": 2}
    seen, done = [], threading.Event()

    def watch():
        while not done.is_set():
            seen.append(len(lab.our_sessions(f"usename = '{role}' AND xact_start IS NOT NULL")))

    watcher = meanwhile(watch)
    for strategy in ("rows", "fingerprint"):
        lab.change(source=source)("full", "--strategy", strategy, expect=0)
    done.set()
    watcher.join()
    assert max(seen) == 2
    assert (
        "read-only transaction"
        in lab.change(source=source | {"where": f"nextval('{role}_s') > 0"})("full", expect=1).err
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_row_level_policy_is_an_error_and_never_a_pass(lab, strategy):
    role = new_name()
    policy = (
        f"CREATE ROLE {role} LOGIN PASSWORD 'policy-secret'; GRANT SELECT ON {{0}} TO {role}; "
        f"ALTER TABLE {{0}} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON {{0}} USING (id > 1)"
    )
    source = lab.source.select(ROWS.format(3), policy) | {"user": role, "password": "policy-secret"}
    outcome = lab.control(source, lab.target.select(ROWS.format(3) + " WHERE id > 1"))(
        "full", "--strategy", strategy, expect=1
    )
    assert "BYPASSRLS" in outcome["error"]


def test_a_slow_statement_meets_its_timeout(lab):
    both(lab, ROWS.format(3))
    lab.change(source=lab.settings["source"] | {"where": "pg_sleep(30) IS NOT NULL", "statement_timeout": "300ms"})
    assert "statement_timeout" in lab("full", expect=1)["error"]
    assert not lab.our_sessions()


def test_truncate_waits_for_the_snapshot_even_behind_a_query(lab):
    both(lab, ROWS.format(3))
    source = lab.settings["source"]
    lab.change(source={"type": "postgres", "url": source["url"], "query": f"SELECT * FROM {source['table']}"})
    control = load_control(str(lab.path))
    with pinned(control, open_sides(control, LazySpark())), pytest.raises(psycopg2.errors.LockNotAvailable):
        lab.source.sql(f"SET lock_timeout = '50ms'; TRUNCATE {source['table']}")


def test_a_read_that_loses_a_row_is_an_error(either_lab):
    lab = both(either_lab, ROWS.format(10))
    for role in ("source", "target"):
        lab.change(**{role: lab.settings[role] | {"where": "id > 1 OR current_query() NOT LIKE '%tieout' || '_part%'"}})
    assert "read 9 rows of the source, which itself counts 10" in lab("full", "--strategy", "rows", expect=1)["error"]


def test_a_unique_index_vouches_only_for_keys_as_stored(either_lab):
    lab = both(either_lab, "SELECT unnest(ARRAY['a', 'A', 'b']) AS id", "ALTER TABLE {} ADD PRIMARY KEY (id)")
    lab("full", expect=0)
    assert lab.classes(lab.change(columns={"id": {"ignore_case": True}})("full", expect=3)) == [("a", "duplicate_key")]


def test_two_sides_in_one_database_need_a_waiver(lab):
    other_name = lab.source.select(ROWS.format(3))
    other_name["url"] = other_name["url"].replace("127.0.0.1", "localhost")
    lab.control(lab.source.select(ROWS.format(3)), other_name)
    assert "independence_waiver" in lab("full", expect=2).err
    outcome = lab.change(independence_waiver="a migration test")("full", expect=0)
    assert outcome.check("count_match")["independence_waiver"] == "a migration test"


def test_a_database_that_is_down_leaves_an_error_record_without_the_password(lab):
    both(lab, ROWS.format(3))
    outcome = lab.change(target=lab.settings["target"] | {"url": "postgresql://u:hunter2-pw@127.0.0.1:9/db"})(
        "full", expect=1
    )
    assert "127.0.0.1:9" in outcome["error"]
    assert "hunter2-pw" not in outcome.out + outcome.err + json.dumps(lab.manifest(outcome))
    assert not lab.our_sessions()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"table": "no_such_table"}, "no_such_table"),
        ({"table": "t; DROP TABLE x"}, "source.table"),
        ({"where": "true) OR (true"}, "source.where"),
        ({"where": "true; COMMIT"}, "source.where"),
        ({"where": "stauts = 'a'"}, "stauts"),
        ({"updated_at": "status"}, "source.updated_at"),
    ],
)
def test_wrong_names_and_sql_exit_2_before_any_scan(lab, change, named):
    both(lab, ROWS.format(3))
    assert named in lab.change(source=lab.settings["source"] | change)("full", expect=2).err
    assert lab.verdicts() in ([], ["error"])


def test_an_engine_that_fails_the_known_answer_has_its_rows_read(spark_lab, monkeypatch):
    monkeypatch.setattr("tieout.connectors.postgres.hashing.PostgresHashing.digest", lambda *_: "'always the same'")
    lab = spark_lab.control(
        spark_lab.source.select(ROWS.format(5)),
        spark_lab.target.select(ROWS.format(5), "UPDATE {} SET amount = 9 WHERE id = 2"),
    )
    outcome = lab("full", "--strategy", "fingerprint", expect=3)
    assert (outcome["strategy"], lab.classes(outcome)) == ("rows", [("2", "value_mismatch")])
    assert "known fingerprint" in outcome["strategy_reason"]


@pytest.mark.parametrize(("key", "width"), [("id", 0), ("md5(id::text)", 2000)])
def test_auto_fingerprints_sparse_drift_and_reads_widespread_drift_once(spark_lab, key, width):
    """Hashing by a scattered key pays only where the rows are wide."""
    columns = f"{key} AS id, id AS n, id * 0.25 AS amount, repeat('x', {width}) AS note"
    lab, query = spark_lab, f"SELECT {columns} FROM generate_series(1, 60000) id"
    source = lab.source.select(query, "ALTER TABLE {} ADD PRIMARY KEY (id)")
    target = lab.target.select(query, "CREATE INDEX ON {} (id)", "UPDATE {} SET amount = 0 WHERE n % 10000 = 1")
    sparse = lab.control(source, target)("full", expect=3)
    assert (sparse["strategy"], sparse["discrepancies"]) == ("fingerprint", {"value_mismatch": 6})
    assert sparse["rows_fetched"] < 0.05 * 120_000
    lab.target.sql(f"UPDATE {target['table']} SET amount = 0 WHERE n % 4 = 1")
    widespread = lab("full", expect=3)
    assert (widespread["strategy"], widespread["rows_fetched"]) == ("rows", 120_000)
    statements = (lab.evidence / "runs" / widespread["run_id"] / "statements.sql").read_text()
    assert statements.count("sha256(convert_to(array_to_string(") == 4  # on each side, the known answer and the probe
