"""The source is a production database: its DDL comes first, and a table that is swapped is never half read."""

from contextlib import closing, suppress

import psycopg2
import pytest

from support.gates import BY_SPARK, FINGERPRINTS, ROWS, TOTALS, both, gate, meanwhile, waiting
from support.lab import eventually
from support.tables import new_name


def while_gated(lab, role, statements, action, *arguments, expect):
    """Runs `full`, and does the action once while that side's statements wait."""
    failures = []
    with gate(lab, role, statements) as open_gate:

        def act():
            try:
                eventually(lambda: waiting(lab))
                action()
            except Exception as error:
                failures.append(error)
            finally:
                open_gate()

        actor = meanwhile(act)
        outcome = lab("full", *arguments, expect=expect)
        actor.join()
    assert not failures
    assert not lab.our_sessions()
    return outcome


def in_schemas(lab, role, live, staged):
    """Moves the side's table into a schema, beside another schema with a table of that name. Returns the swap."""
    tables, name = getattr(lab, role), new_name()
    tables.sql(f"CREATE SCHEMA {name}; CREATE SCHEMA {name}_next; CREATE TABLE {name}.t AS {live}; ANALYZE {name}.t")
    lab.change(**{role: lab.settings[role] | {"table": f"{name}.t"}})
    swap = f"ALTER SCHEMA {name} RENAME TO {name}_old; ALTER SCHEMA {name}_next RENAME TO {name}"
    return lambda: tables.sql(f"CREATE TABLE {name}_next.t AS {staged}; ANALYZE {name}_next.t; {swap}")


@pytest.mark.parametrize(
    ("role", "statements", "ddl"),
    [
        ("target", TOTALS, "ALTER TABLE {} ADD COLUMN added int"),
        ("source", FINGERPRINTS, "ALTER TABLE {} ADD COLUMN added int"),
        pytest.param("source", BY_SPARK, "ALTER TABLE {} ADD COLUMN added int", marks=pytest.mark.jvm),
        ("target", TOTALS, "CREATE INDEX CONCURRENTLY ON {} (id)"),
    ],
    ids=["waiting for the target", "hashing", "reading through Spark", "a concurrent index"],
)
def test_ddl_waits_under_five_seconds_and_the_run_pins_again(lab, request, role, statements, ddl):
    both(lab, ROWS.format(2000), amount="amount", ignore_columns=["added"])
    if statements == BY_SPARK:
        request.getfixturevalue("spark")
    lab.source.sql("ALTER DATABASE source SET lock_timeout = '5s'")
    request.addfinalizer(lambda: lab.source.sql("ALTER DATABASE source RESET lock_timeout"))

    def migrate():
        lab.source.sql(ddl.format(lab.settings["source"]["table"]))

    strategy = "rows" if statements == BY_SPARK else "auto"
    outcome = while_gated(lab, role, statements, migrate, "--strategy", strategy, expect=0)
    assert outcome["source_rows"] == 2000
    assert "the source gave way to DDL" in outcome["notes"][0]
    assert lab("verify", expect=0)["runs"] == 1


def test_ddl_that_keeps_the_table_ends_the_run_with_an_error_that_can_be_retried(lab):
    both(lab, ROWS.format(2000))
    table = lab.change(source=lab.settings["source"] | {"lock_timeout": "1s"}).settings["source"]["table"]
    with closing(psycopg2.connect(lab.postgres.url("source"))) as migration:
        outcome = while_gated(lab, "target", TOTALS, lambda: migration.cursor().execute(f"LOCK {table}"), expect=1)
    assert "run again" in outcome["error"]
    lab("full", expect=0)


def test_an_identical_target_swapped_in_by_a_schema_rename_raises_no_false_alarm(lab):
    query = ROWS.format(20_000)
    swap = in_schemas(both(lab, query), "target", query, query)
    outcome = while_gated(lab, "source", TOTALS, swap, expect=0)
    assert (outcome["target_rows"], outcome["discrepancies"]) == (20_000, {})
    assert "was renamed or replaced" in outcome["notes"][0]


@pytest.mark.parametrize("how", ["schema", "table", "search path", "view", "columns"])
@pytest.mark.by_default("embedded|spark-table")
def test_chunks_of_the_old_table_do_not_vouch_for_the_one_swapped_in(either_lab, how):
    lab, query = either_lab, ROWS.format(3000)
    wrong = f"SELECT id, status, amount + (id = 7)::int AS amount FROM ({query}) q"
    table = both(lab, query, chunk_rows=1000).settings["target"]["table"]
    swaps = {
        "table": f"CREATE TABLE {table}_2 AS {wrong}; ALTER TABLE {table} RENAME TO {table}_1; "
        f"ALTER TABLE {table}_2 RENAME TO {table}",
        "view": f"CREATE OR REPLACE VIEW {table}_view AS {wrong}",
        "columns": f"ALTER TABLE {table} RENAME amount TO old; ALTER TABLE {table} RENAME spare TO amount",
        "search path": f"CREATE SCHEMA IF NOT EXISTS tieout; CREATE TABLE tieout.{table} AS {wrong}",
    }
    lab.target.sql(f"ALTER TABLE {table} ADD spare numeric; UPDATE {table} SET spare = amount + (id = 7)::int")
    if how == "view":
        lab.target.sql(f"CREATE VIEW {table}_view AS SELECT id, status, amount FROM {table}")
        lab.change(target=lab.settings["target"] | {"table": f"{table}_view"})
    swap = in_schemas(lab, "target", query, wrong) if how == "schema" else lambda: lab.target.sql(swaps[how])
    try:
        outcome = while_gated(lab, "source", ">= 2", swap, expect=3)
    finally:
        lab.target.sql("DROP SCHEMA IF EXISTS tieout CASCADE")
    assert (lab.classes(outcome), outcome["resumed_chunks"]) == ([("7", "value_mismatch")], 0)


def test_a_long_run_that_gave_way_keeps_its_finished_chunks(lab):
    table = both(lab, ROWS.format(3000), chunk_rows=1000).settings["source"]["table"]
    outcome = while_gated(
        lab,
        "target",
        ">= 2",
        lambda: lab.source.sql(f"ALTER TABLE {table} SET (fillfactor = 90); LOCK {table}"),
        expect=0,
    )
    assert (outcome["source_rows"], outcome["resumed_chunks"]) == (3000, 2)


@pytest.mark.parametrize("setting", ["where", "source_sql"])
def test_a_table_that_only_the_controls_sql_names_is_locked_too(lab, setting):
    lookup = both(lab, ROWS.format(2000)).source.select("SELECT 0 AS zero")["table"]
    if setting == "where":
        lab.change(source=lab.settings["source"] | {"where": f"id > (SELECT zero FROM {lookup})"})
    else:
        lab.change(columns={"id": None, "amount": {"source_sql": f"amount + (SELECT zero FROM {lookup})"}})

    def reload():
        lab.source.sql(f"TRUNCATE {lookup}; INSERT INTO {lookup} VALUES (0)")

    assert "gave way" in while_gated(lab, "target", TOTALS, reload, expect=0)["notes"][0]


def test_a_new_search_path_does_not_lead_readers_away_from_the_pinned_table(either_lab):
    lab, query = either_lab, ROWS.format(3000)
    table = both(lab, query, chunk_rows=1000).settings["target"]["table"]
    lab.target.sql(
        f"CREATE SCHEMA {table}; CREATE TABLE {table}.{table} AS {query}; DELETE FROM {table} WHERE id = 2999"
    )

    def switch():
        lab.target.sql(f"ALTER DATABASE target SET search_path = {table}, public")

    try:
        outcome = while_gated(lab, "source", "< 1", switch, expect=3)
    finally:
        lab.target.sql("ALTER DATABASE target RESET search_path")
    assert lab.classes(outcome) == [("2999", "missing_in_target")]


def test_a_migration_that_retries_with_a_short_lock_timeout_gets_through(lab):
    table = both(lab, ROWS.format(2000), ignore_columns=["added"]).settings["source"]["table"]

    def tried():
        with suppress(psycopg2.errors.LockNotAvailable):
            return lab.source.sql(f"SET lock_timeout = '300ms'; ALTER TABLE {table} ADD added int") == []

    assert "gave way" in while_gated(lab, "target", TOTALS, lambda: eventually(tried, 5), expect=0)["notes"][0]


def test_a_role_that_could_not_see_ddl_waiting_is_refused(lab):
    role, table = new_name(), both(lab, ROWS.format(3)).settings["source"]["table"]
    lab.source.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'role-secret'; GRANT SELECT ON {table} TO {role}")
    lab.change(source=lab.settings["source"] | {"user": role, "password": "role-secret", "snapshot_timeout": "0"})
    lab("full", expect=0)
    lab.source.sql("REVOKE SELECT ON pg_stat_activity FROM PUBLIC")
    try:
        assert "to give way to DDL" in lab("full", expect=1)["error"]
    finally:
        lab.source.sql("GRANT SELECT ON pg_stat_activity TO PUBLIC")


def test_the_snapshot_is_let_go_after_its_timeout(lab):
    both(lab, ROWS.format(2000)).change(source=lab.settings["source"] | {"snapshot_timeout": "1s"})

    with gate(lab, "target", TOTALS) as open_gate:

        def outlast():
            eventually(lambda: lab.our_sessions("datname = 'source'"))
            eventually(lambda: not lab.our_sessions("datname = 'source'"))
            open_gate()

        waiter = meanwhile(outlast)
        assert "snapshot_timeout" in lab("full", expect=1)["error"]
        waiter.join()
    assert not lab.our_sessions()
