"""MySQL and MariaDB: their traps, their snapshots, their replicas, and what a run costs the application."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from support import mysql_servers
from support.kinds import IcebergTables
from support.lab import eventually
from support.steps import before
from tieout.connectors.mysql.dialect import MySql

NUMBERS = "WITH RECURSIVE s (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM s WHERE id < 900) SELECT id"
ACCOUNTS = ("(id INT PRIMARY KEY, amount DECIMAL(12, 2))", f"INSERT INTO {{}} {NUMBERS}, 100 FROM s")
SAME_ACCOUNTS = "SELECT id, 100::numeric(12, 2) AS amount FROM generate_series(1, 900) id"

# Each: MySQL's type and value, PostgreSQL's type and value, whether they are equal, and the column's options.
TRAPS = {
    "float_has_more_than_six_digits": ("FLOAT", "1234567", "numeric", "1234570", False, {"as": "decimal"}),
    "float_by_its_shortest_digits": ("FLOAT", "12345.67", "numeric", "12345.67", True, {"as": "decimal"}),
    "float_is_widened_exactly": ("FLOAT", "0.1", "real", "0.1", True, None),
    "zero_date_is_not_null": ("DATE", "'0000-00-00'", "date", None, False, None),
    "zero_time_is_not_null": ("TIMESTAMP NULL", "'0000-00-00'", "timestamptz", None, False, None),
    "unsigned_does_not_wrap": ("BIGINT UNSIGNED", 2**64 - 1, "bigint", -1, False, None),
    "largest_unsigned": ("BIGINT UNSIGNED", 2**64 - 1, "numeric", 2**64 - 1, True, None),
    "two_is_not_true": ("TINYINT(1)", 2, "boolean", True, False, None),
    "one_is_true": ("TINYINT(1)", 1, "boolean", True, True, None),
    "bit": ("BIT(1)", 1, "boolean", True, True, None),
    "zerofill": ("INT(5) ZEROFILL", 42, "int", 42, True, None),
    "case_counts": ("VARCHAR(9)", "'a'", "text", "A", False, None),
    "spaces_count": ("VARCHAR(9) COLLATE utf8mb4_bin", "'a '", "text", "a", False, None),
    "latin1": ("VARCHAR(9) CHARACTER SET latin1", "'Zürich'", "text", "Zürich", True, None),
    "enum": ("ENUM('z', 'a')", "'a'", "text", "a", True, None),
    "thirty_decimals": ("DECIMAL(65, 30)", f"1.{'0' * 29}1", "numeric", 1, False, None),
    "long_time": ("TIME", "'34:00:00'", "time", "10:00:00", False, None),
}


@pytest.mark.parametrize("strategy", ["rows", "fingerprint"])
def test_each_trap_gets_its_verdict(lab, my, strategy):
    traps = {name: trap for name, trap in TRAPS.items() if strategy == "rows" or trap[2] != "real"}
    inserts = (
        f"INSERT INTO {{}} (id, `{name}`) VALUES ({at}, {trap[1]})" for at, (name, trap) in enumerate(traps.items())
    )
    source = my.create(
        f"(id INT PRIMARY KEY, {', '.join(f'`{name}` {trap[0]}' for name, trap in traps.items())})", *inserts
    )
    rows = [(at, *(traps[name][3] if name == each else None for each in traps)) for at, name in enumerate(traps)]
    target = lab.target.make({"id": "int"} | {name: trap[2] for name, trap in traps.items()}, rows)
    lab.sized(bucket_rows=1, whole_slice_above=1)
    lab.control(source, target, columns={"id": None} | {name: trap[5] for name, trap in traps.items()})
    outcome = lab("full", "--strategy", strategy, expect=3)
    wrong = sorted(name for name, trap in traps.items() if not trap[4])
    assert sorted(name for row in lab.rows(outcome) for name in row["differing_columns"]) == wrong
    assert (outcome["strategy"], outcome["rows_fetched"]) == (strategy, 2 * len(traps if strategy == "rows" else wrong))


def test_keys_that_a_collation_takes_for_one_stay_apart(lab, my):
    keys = [("a", "2026-08-10"), ("A", "2026-08-11"), ("a ", "2026-08-11"), ("ä", "2026-08-10")]
    source = my.make({"id": "varchar(9)", "day": "date"}, keys)
    target = lab.target.make({"id": "text", "day": "date"}, [*keys[:3], ("A ", "2026-08-10")])
    outcome = lab.control(source, target, period="day")("daily", "--date", "2026-08-10", expect=3)
    assert lab.classes(outcome) == [("A ", "missing_in_source"), ("ä", "missing_in_target")]


def test_a_cast_that_only_warns_is_an_error_that_quotes_no_cell(lab, my):
    source = my.make({"id": "int", "n": "text"}, [(1, "12 secrets")])
    columns = {"id": None, "n": {"source_sql": "CAST(n AS SIGNED)"}}
    outcome = lab.control(source, lab.target.make({"id": "int", "n": "int"}, [(1, 12)]), columns=columns)(
        "full", expect=1
    )
    assert "secrets" not in outcome.err + outcome.out


def test_two_pipes_in_a_where_still_mean_or(lab, my):
    source = my.create(*ACCOUNTS) | {"where": "id = 1 || id = 2"}
    assert lab.control(source, lab.target.select(f"{SAME_ACCOUNTS} WHERE id < 3"))("full", expect=0)["source_rows"] == 2


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata", "Etc/GMT+3"])
def test_zones_are_right_without_the_servers_tables(my, zone):
    generator, rules = random.Random(zone), ZoneInfo(zone)
    moments = [datetime(1800, 1, 1) + timedelta(minutes=generator.randrange(500 * 525_600)) for _ in range(200)]  # noqa: DTZ001
    for first in (datetime(2026, 3, 8), datetime(2026, 11, 1), datetime(2250, 11, 3), datetime(2026, 4, 4, 14)):  # noqa: DTZ001
        moments += [first + timedelta(minutes=15 * n) for n in range(60)]
    rows = " UNION ALL ".join(f"SELECT TIMESTAMP '{each}' AS t" for each in moments)
    found = my.sql(f"SELECT {MySql().shift('t', 'UTC', zone)}, {MySql().shift('t', zone, 'UTC')} FROM ({rows}) AS m")

    def in_utc(clock):
        return max(clock.replace(tzinfo=rules, fold=fold).astimezone(UTC) for fold in (0, 1)).replace(tzinfo=None)

    assert found == [
        (each.replace(tzinfo=UTC).astimezone(rules).replace(tzinfo=None), in_utc(each)) for each in moments
    ]


@contextmanager
def transfers(server, table):
    """Move money between the first and the last account, and back, as fast as it can. Both stay above 50."""
    stop, done = threading.Event(), [0]

    def move():
        with closing(server.connect()) as session:
            while not stop.wait(0.001):
                change = f"IF(id = 1, 1, -1) * {1 if done[0] % 2 else -1}"
                session.query(f"UPDATE {table} SET amount = amount + {change} WHERE id IN (1, 900)")
                done[0] += 1

    with ThreadPoolExecutor(1) as pool:
        moving = pool.submit(move)
        try:
            yield done
        finally:
            stop.set()
        moving.result()


@pytest.mark.parametrize("against", ["postgres", "iceberg"])
@pytest.mark.by_default("embedded|spark-mysql-iceberg")
def test_all_sessions_see_one_moment_under_concurrent_writes(either_lab, my, against):
    lab, source = either_lab.sized(rows_per_reader=100, pack_from_rows=0, block_rows=64), my.create(*ACCOUNTS)
    rows = [(key, 101 if key == 450 else 100) for key in range(1, 901) if key != 7]
    maker = lab.target if against == "postgres" else IcebergTables(lab.folder)
    lab.control(source, maker.make({"id": "int", "amount": "numeric(12,2)"}, rows), amount="amount")
    with transfers(my.server, source["table"]) as done:
        outcome = lab("full", "--strategy", "rows", expect=3)
    found = {row["key"]: row["amount_delta"] for row in lab.rows(outcome)}
    assert found in ({"7": -100, "450": 1}, {"7": -100, "450": 1, "1": 1, "900": -1})
    assert done[0] > 10
    assert "GROUP_CONCAT" in lab.statements()


def sessions_of(lab):
    return lab("check", expect=0)["source"]["read_point"]["sessions"]


def test_it_reads_with_one_session_where_it_cannot_lock_at_once(lab, my):
    source, target = my.create(*ACCOUNTS), lab.target.select(SAME_ACCOUNTS)
    assert sessions_of(lab.control(source, target)) == 5
    with closing(my.server.connect()) as writer:
        writer.query("BEGIN")
        writer.query(f"UPDATE {source['table']} SET amount = 0")
        assert sessions_of(lab) == 1
        lab("full", expect=0)

    lab.control(source | {"url": my.server.add_user(source["table"], "SELECT ON app.*")}, target)
    assert sessions_of(lab) == 1
    assert "it may be a replica. To find out, grant" in lab("full", expect=0)["notes"][0]


def test_it_gives_way_to_ddl_and_pins_again(lab, my, monkeypatch):
    source = my.create(*ACCOUNTS)
    before(
        monkeypatch, "match", lambda: my.sql(f"SET lock_wait_timeout = 20; ALTER TABLE {source['table']} COMMENT 'new'")
    )
    outcome = lab.control(source, lab.target.select(SAME_ACCOUNTS))("full", "--strategy", "rows", expect=0)
    assert "gave way to DDL" in outcome["notes"][0]
    eventually(lambda: not my.sql("SELECT id FROM information_schema.processlist WHERE user = 'tieout'"))


@pytest.mark.parametrize("through", ["table", "view", "query"])
def test_a_table_without_snapshots_is_watched(lab, my, monkeypatch, through):
    source = my.create(f"{ACCOUNTS[0]} ENGINE = MyISAM", ACCOUNTS[1], "CREATE VIEW {}_v AS SELECT * FROM {}")
    name = source.pop("table")
    source |= {"query": f"SELECT * FROM {name}"} if through == "query" else {"table": name + "_v" * (through == "view")}
    lab.control(source, lab.target.select(SAME_ACCOUNTS))("full", expect=0)
    before(monkeypatch, "match", lambda: my.sql(f"UPDATE {name} SET amount = 1 WHERE id = 5"))
    assert "uses the MyISAM engine" in lab("full", expect=1).err


def test_a_redefined_view_is_a_change_of_the_control(lab, my):
    source = my.create(*ACCOUNTS, "CREATE VIEW {}_v AS SELECT * FROM {}")
    lab.control(source | {"table": f"{source['table']}_v"}, lab.target.select(f"{SAME_ACCOUNTS} WHERE id > 1"))
    lab("full", expect=3)
    my.sql(f"ALTER VIEW {source['table']}_v AS SELECT * FROM {source['table']} WHERE id > 1")
    assert lab("full")["unapproved_change"]


def test_the_repair_script_mends_only_the_rows_that_it_names(lab, my):
    columns = {"id": "varchar(9)", "amount": "numeric(9,2)", "note": "text", "at": "timestamptz", "day": "date"}
    right = [(key, "1.50", "it's \\ 𝄞", "2026-08-10 10:00:00.5+02:00", "2026-08-10") for key in ("a", "b", "c", "d")]
    wrong = [right[0], ("A", *right[0][1:]), ("b", "1.49", None, "2026-08-10 10:00:00+02:00", "2026-08-11"), right[3]]
    run = lab.control(lab.source.make(columns, right), my.make(columns, wrong))("full", expect=3)
    repair = lab("repair", "--run", run["run_id"], "--out", lab.folder / "repair.sql", expect=0)
    assert repair["statements"] == {"insert": 1, "update": 1, "delete": 1}
    for _ in range(2):
        my.sql((lab.folder / "repair.sql").read_text())
        lab("full", expect=0)


@pytest.mark.by_default("mysql")
def test_a_replica_is_read_only_if_it_has_what_the_run_needs(lab, my):
    primary, is_mysql = my.server, my.server.flavour == "mysql"
    word, start = ("SOURCE", "CHANGE REPLICATION SOURCE") if is_mysql else ("MASTER", "CHANGE MASTER")
    with mysql_servers.serving(primary.flavour) as replica:
        file, at, *_ = primary.sql("SHOW BINARY LOG STATUS" if is_mysql else "SHOW MASTER STATUS")[0]
        options = {"HOST": "'127.0.0.1'", "PORT": primary.port, "USER": "'root'", "LOG_FILE": repr(file), "LOG_POS": at}
        replica.sql(
            f"{start} TO {', '.join(f'{word}_{name} = {value}' for name, value in options.items())}; START REPLICA"
        )
        source = my.create(*ACCOUNTS)
        lab.control(source | {"url": replica.url(), "catch_up_timeout": "0"}, lab.target.select(SAME_ACCOUNTS))
        assert (
            "has applied all that it has received"
            in eventually(lambda: (run := lab("full")).code == 0 and run)["notes"][0]
        )

        replica.sql(f"STOP REPLICA; {start} TO {word}_DELAY = 3600")
        assert "is a replica that has stopped" in lab("full", expect=1).err
        my.sql(f"DELETE FROM {source['table']} WHERE id = 1")
        replica.sql("START REPLICA")
        eventually(lambda: "s behind" in lab("full").err)
        lab("full", expect=1)


def test_tls_is_checked_as_sslmode_says(lab, mysql):
    source, target = mysql_servers.MySqlTables(mysql).create(*ACCOUNTS), lab.target.select(SAME_ACCOUNTS)
    lab.control(source | {"sslmode": "require"}, target)("full", expect=0)
    assert "CERTIFICATE_VERIFY_FAILED" in lab.control(source | {"sslmode": "verify-full"}, target)("full", expect=1).err


def test_a_wrong_name_is_the_controls_fault(lab, my):
    source = my.create(*ACCOUNTS)
    outcome = lab.control(source | {"table": source["table"] + "x"}, lab.target.select(SAME_ACCOUNTS))("full", expect=2)
    assert f"did you mean 'app.{source['table']}'" in outcome.err
