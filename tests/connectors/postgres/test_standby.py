"""A standby is read only once it is known to have the period, and the evidence says how far it had got."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support import databases
from support.gates import TOTALS, gate, meanwhile, waiting
from support.lab import Lab, eventually
from tieout.demo.servers import postgres_18, throwaway_postgres

ROWS = "SELECT id, id * 0.25 AS amount, current_date - 2 AS day FROM generate_series(1, 600) id"
AURORA = """
CREATE TABLE instances (server_id text, session_id text, durable_lsn bigint, current_read_lsn bigint,
                        replica_lag_in_msec real);
INSERT INTO instances VALUES ('writer', 'MASTER_SESSION_ID', 900, NULL, NULL), ('reader', 'a-uuid', 890, 880, 18);
CREATE FUNCTION aurora_replica_status() RETURNS SETOF instances LANGUAGE sql AS 'TABLE instances';
CREATE FUNCTION aurora_db_instance_identifier() RETURNS text LANGUAGE sql
    AS $$ SELECT CASE WHEN pg_is_in_recovery() THEN 'reader' ELSE 'writer' END $$;
GRANT SELECT ON instances TO PUBLIC;
REVOKE EXECUTE ON FUNCTION pg_last_wal_receive_lsn, pg_last_xact_replay_timestamp, pg_current_wal_lsn FROM PUBLIC"""


class Replicated(Lab):
    """Its source is read from a standby, which has replayed no commit yet."""

    def follow(self, standby):
        self.standby = standby
        self.source.sql("CHECKPOINT")  # which sends any half of a record that a quiet primary has kept back
        eventually(self.receivers)
        return self.change(source=self.settings["source"] | {"url": standby.url("source")})

    def impatient(self):
        return self.change(source=self.settings["source"] | {"catch_up_timeout": "1s"})

    def receivers(self):
        return self.standby.sql("postgres", "SELECT pid FROM pg_stat_wal_receiver WHERE status = 'streaming'")

    def as_role(self, name):
        return self.change(source=self.settings["source"] | {"user": name, "password": "role-secret"})

    def tell_standby(self, setting):
        self.standby.sql("postgres", f"ALTER SYSTEM SET {setting}")
        self.standby.sql("postgres", "SELECT pg_reload_conf(), pg_sleep(0.2)")

    def caught_up(self):
        ((written,),) = self.source.sql("SELECT pg_current_wal_lsn()::text")
        eventually(lambda: self.standby.sql("postgres", "SELECT pg_last_wal_replay_lsn() >= %s", [written])[0][0])

    def lose_a_row(self):
        """The primary gets a row that neither the standby nor the target has."""
        self.source.sql(f"INSERT INTO {self.settings['source']['table']} VALUES (0, 9, current_date - 2)")

    def closed_day(self, *, ago=0, expect):
        """The run of a day whose cut-off was so many seconds ago."""
        ((day,),) = self.target.sql(f"SELECT min(day) FROM {self.settings['target']['table']}")
        end = datetime.combine(day + timedelta(days=1), datetime.min.time(), UTC)
        self.change(close_out=f"{(datetime.now(UTC) - end).total_seconds() - ago:.3f}s")
        return self("daily", "--date", day, expect=expect)

    def position(self, outcome, role="source"):
        return self.manifest(outcome)["read_points"][0][role]["position"]


ON_BOTH_VERSIONS = pytest.mark.parametrize("lab", [None, postgres_18], ids=["usual", "18"], indirect=True)


@pytest.fixture
def lab(request, tmp_path, capsys):
    programs = getattr(request, "param", None)
    with databases.serving({"autovacuum": "off"}, programs and programs()) as primary:
        lab = Replicated(primary, tmp_path, capsys)
        lab.control(lab.source.select(ROWS), lab.target.select(ROWS), amount="amount", period="day")
        lab.source.sql(
            "CREATE ROLE plain LOGIN PASSWORD 'role-secret'; CREATE ROLE monitor LOGIN PASSWORD 'role-secret' "
            "IN ROLE pg_read_all_stats; GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC"
        )
        with throwaway_postgres({"wal_receiver_timeout": "3s"}, primary=primary) as standby:
            yield lab.follow(standby)


@ON_BOTH_VERSIONS
@pytest.mark.by_default("usual")
def test_a_healthy_standby_of_a_quiet_primary_passes_and_both_positions_are_sealed(lab):
    started = datetime.now(UTC)
    for outcome in (lab.as_role("monitor").closed_day(expect=0), lab("full", expect=0)):
        source, target = lab.position(outcome), lab.position(outcome, "target")
        assert (source["known"], target["known"]) == (False, True)
        assert f"it has all that 127.0.0.1:{lab.postgres.port} had at" in outcome["notes"][0]
        assert datetime.fromisoformat(target["complete_to"]) >= started
        assert lab.source.sql("SELECT %s::pg_lsn >= '0/1' AND %s::pg_lsn >= '0/1'", [source["lsn"], target["lsn"]])[0][
            0
        ]
    lab.source.sql("CREATE TABLE any_commit ()")
    lab.caught_up()
    source = lab.position(outcome := lab.closed_day(ago=3600, expect=0))
    assert (source["known"], outcome["notes"], datetime.fromisoformat(source["complete_to"]) > started) == (
        True,
        [],
        True,
    )
    lab("report", "--out", lab.folder / "report.html", expect=0)
    assert f"position {source['lsn']}, complete to" in (lab.folder / "report.html").read_text()


def test_where_the_position_cannot_be_known_the_result_and_the_evidence_say_so(lab):
    outcome = lab.as_role("plain").closed_day(ago=3600, expect=0)
    (note,) = outcome["notes"]
    assert ("position is not known" in note, "pg_read_all_stats" in note) == (True, True)
    assert (lab.manifest(outcome)["notes"], lab.position(outcome)["known"]) == ([note], False)

    lab.source.sql("CREATE TABLE any_commit ()")
    lab.caught_up()
    assert lab.closed_day(ago=3600, expect=0)["notes"] == []


@ON_BOTH_VERSIONS
def test_a_paused_or_cut_off_standby_is_an_error(lab):
    lab.as_role("plain").source.sql("CREATE TABLE a_commit_after_the_cutoff ()")
    lab.caught_up()
    lab.standby.sql("postgres", "SELECT pg_wal_replay_pause()")
    lab.lose_a_row()
    outcome = lab.closed_day(ago=3600, expect=1)
    assert ("replay is paused" in outcome["error"], bool(lab.position(outcome)["lsn"])) == (True, True)

    lab.tell_standby("primary_conninfo = 'host=127.0.0.1 port=9'")
    lab.standby.sql("postgres", "SELECT pg_wal_replay_resume()")
    eventually(lambda: not lab.receivers())
    assert "cut off from its primary" in lab.closed_day(ago=3600, expect=1)["error"]
    assert "cut off from its primary" in lab("full", expect=1)["error"]


@pytest.mark.parametrize("role", ["plain", "monitor"])
def test_a_standby_behind_the_cutoff_is_an_error(lab, role):
    lab.as_role(role).source.sql("CREATE TABLE a_recent_commit ()")
    lab.caught_up()
    lab.tell_standby("recovery_min_apply_delay = '1h'")
    lab.lose_a_row()
    time.sleep(0.01)
    assert "is behind" in lab.impatient().closed_day(expect=1)["error"]
    assert "is behind" in lab("full", expect=1)["error"]
    assert lab.closed_day(ago=3600, expect=0)["notes"] == []


@pytest.mark.parametrize("role", ["plain", "monitor"])
def test_a_connection_that_has_gone_silent_is_not_taken_for_a_quiet_primary(lab, role):
    ((sender,),) = lab.source.sql("SELECT pid FROM pg_stat_replication")
    rules = Path(lab.as_role(role).source.sql("SHOW hba_file")[0][0])
    rules.write_text(f"host replication all 127.0.0.1/32 reject\n{rules.read_text()}")
    lab.source.sql("SELECT pg_reload_conf()")
    with databases.frozen(sender):
        lab.lose_a_row()
        assert "cut off from its primary" in lab("full", expect=1)["error"]


def test_a_standby_of_a_cut_off_standby_is_not_said_to_be_complete(lab):
    middle = lab.standby
    with throwaway_postgres({"wal_receiver_timeout": "3s"}, primary=middle) as last:
        lab.tell_standby("primary_conninfo = ''")
        lab.follow(last).lose_a_row()
        outcome = lab.as_role("monitor").closed_day(expect=0)
    assert f"127.0.0.1:{middle.port}" in outcome["notes"][0]
    assert (lab.position(outcome)["known"], lab.position(outcome)["complete_to"]) == (False, None)


def test_check_reads_the_standby_through_spark_and_warns_of_missing_feedback(spark, lab):
    lab.source.sql("CREATE TABLE any_commit ()")
    lab.caught_up()
    assert "without hot_standby_feedback" in lab("check", expect=0)["warnings"][-1]
    lab.standby.sql("postgres", "SELECT pg_wal_replay_pause()")
    assert "replay is paused" in lab("check", expect=1)["error"]


def test_an_aurora_reader_is_judged_by_its_lag(lab):
    lab.as_role("plain").source.sql(AURORA)

    def with_instances(change):
        lab.source.sql(change)
        lab.caught_up()
        return lab

    outcome = with_instances("SELECT").closed_day(expect=0)
    assert (outcome["notes"], lab.position(outcome)["lsn"]) == ([], "880")
    with_instances("UPDATE instances SET replica_lag_in_msec = 600000 WHERE server_id = 'reader'")
    assert "is behind" in lab.impatient().closed_day(ago=60, expect=1)["error"]
    assert (
        "not known" in with_instances("DELETE FROM instances WHERE server_id = 'writer'")("full", expect=0)["notes"][0]
    )
    assert "would not say" in with_instances("DROP TABLE instances CASCADE")("full", expect=0)["notes"][0]


@ON_BOTH_VERSIONS
@pytest.mark.by_default("usual")
def test_it_gives_way_to_the_replay_of_ddl(lab):
    table = lab.as_role("monitor").change(ignore_columns=["added"]).settings["source"]["table"]
    with gate(lab, "target", TOTALS) as open_gate:

        def migrate():
            eventually(lambda: waiting(lab))
            lab.source.sql(f"ALTER TABLE {table} ADD COLUMN added int")
            try:
                lab.caught_up()
            finally:
                open_gate()

        lab.tell_standby("max_standby_streaming_delay = -1")
        migration = meanwhile(migrate)
        outcome = lab("full", expect=0)
        migration.join()
    assert "gave way to DDL" in outcome["notes"][0]
