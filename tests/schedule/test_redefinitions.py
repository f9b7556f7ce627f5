"""What is compared can also shrink inside a database: by a new view or function, or a column that is dropped."""

import pytest

from support.ledger import A, B, C, Ledger
from support.story import Story, wrong
from support.tables import FileTables, SnowflakeTables, new_name
from tieout.evidence.records.coverage import ControlVersion
from tieout.model.plan import ROLES
from tieout.model.verdict import RunKind
from tieout.run.attempt import Attempt
from tieout.run.chunks import Chunks
from tieout.run.request import Request
from tieout.schedule.baseline import baseline_for

COLUMNS = {"id": "int", "amount": "numeric(12,2)", "day": "date"}
ROWS = [(1, "10.00", "2026-08-10"), (2, "20.00", "2026-08-10")]


def through_a_view(ledger, role, where="TRUE", view=None):
    view = view or new_name()
    ledger.sql(role, f"CREATE OR REPLACE VIEW {view} AS SELECT * FROM {{}} WHERE {where}").edit(role, table=view)
    return view


def require_a_second_person(ledger, run):
    change = ledger.rerun(run)["unapproved_change"]
    assert (ledger.status(A), ledger.items()) == (["failed"], [("1", "missing_in_target", "open")])
    ledger.approve(change)
    assert (ledger.status(A), ledger.items()) == (["passed"], [("1", "missing_in_target", "excluded")])


@pytest.mark.in_memory
def test_a_view_that_hides_a_wrong_row_needs_a_second_person(lab):
    ledger = Ledger(lab).sql("target", "DELETE FROM {} WHERE id = 1")
    view = through_a_view(ledger, "source")
    run = ledger.daily(A, expect=3)
    through_a_view(ledger, "source", "id <> 1", view)
    require_a_second_person(ledger, run)


@pytest.mark.parametrize("hides", ["inner view", "function", "function in the where"])
def test_postgresql_definitions_are_followed_to_the_end(lab, hides):
    ledger, name = Ledger(lab).sql("target", "DELETE FROM {} WHERE id = 1"), new_name()
    define = f"CREATE OR REPLACE VIEW {name} AS SELECT id FROM {{}} WHERE id <> %d"
    where = f"id IN (SELECT id FROM {name})"
    if "function" in hides:
        define = f"CREATE OR REPLACE FUNCTION {name}(k int) RETURNS bool LANGUAGE sql AS 'SELECT k <> %d'"
        where = f"{name}(id)"
    ledger.sql("source", define % 0)
    if "where" in hides:
        ledger.edit("source", where=where)
    else:
        through_a_view(ledger, "source", where)
    run = ledger.daily(A, expect=3)
    require_a_second_person(ledger.sql("source", define % 1), run)


def test_a_function_that_is_replaced_in_mid_run_needs_a_second_person_too(lab, monkeypatch):
    ledger, name, announce = Ledger(lab).sql("target", "DELETE FROM {} WHERE id = 1"), new_name(), Attempt.announce
    define = f"CREATE OR REPLACE FUNCTION {name}(k int) RETURNS bool LANGUAGE sql AS 'SELECT k <> %d'"
    run = ledger.sql("source", define % 0).edit("source", where=f"{name}(id)").daily(A, expect=3)

    def replacing(*arguments):
        ledger.sql("source", define % 1)
        announce(*arguments)

    monkeypatch.setattr(Attempt, "announce", replacing)
    require_a_second_person(ledger, run)


@pytest.mark.in_memory
def test_a_new_view_that_hides_no_wrong_row_is_a_neutral_change(lab):
    ledger = Ledger(lab)
    view = through_a_view(ledger, "source")
    ledger.daily(A)
    through_a_view(ledger, "source", "id > 0", view)
    ledger.daily(B)
    assert ([change["state"] for change in lab("changes").json], ledger.status(A, B)) == (["neutral"], ["passed"] * 2)


@pytest.mark.in_memory
def test_a_target_that_is_mended_in_its_view_needs_no_approval(lab):
    ledger = Ledger(lab)
    view = through_a_view(ledger, "target", "id <> 1")
    run = ledger.daily(A, expect=3)
    through_a_view(ledger, "target", "TRUE", view)
    ledger.rerun(run)
    assert (ledger.status(A), ledger.items()) == (["passed"], [("1", "missing_in_target", "resolved")])


@pytest.mark.in_memory
def test_a_source_column_that_the_target_lacks_fails_unless_it_is_ignored(lab):
    ledger = Ledger(lab).sql("source", "ALTER TABLE {} ADD COLUMN tip numeric(6, 2)")
    run = ledger.daily(A, expect=3)
    assert (run.check("schema_match")["status"], "tip" in run["headline"]) == ("fail", True)
    ledger.full(expect=3)
    assert ledger.status(A, B) == ["failed", "failed"]
    lab.change(ignore_columns=["updated_at", "tip"])
    ledger.daily(A)


def test_a_snowflake_view_that_hides_a_wrong_row_needs_a_second_person(lab, snowflake):
    ledger, tables, view = Ledger(lab), SnowflakeTables(snowflake.login), new_name()
    side = tables.make(COLUMNS, ROWS)
    define = f"CREATE OR REPLACE VIEW {view} AS SELECT * FROM {side['table']} WHERE id <> %d"
    tables.sql(define % 0)
    lab.change(source=tables.login | {"query": f"SELECT * FROM {view}"})
    run = ledger.sql("target", "DELETE FROM {} WHERE id = 1").daily(A, expect=3)
    tables.sql(define % 1)
    require_a_second_person(ledger, run)


def test_a_view_in_sparks_catalog_that_hides_a_wrong_row_needs_a_second_person(lab, spark):
    ledger, view = Ledger(lab), new_name()
    side = FileTables(lab.folder, "parquet").make(COLUMNS, ROWS)
    define = f"CREATE OR REPLACE VIEW {view} AS SELECT * FROM parquet.`{side['path']}` WHERE id <> %d"
    spark.sql(define % 0)
    lab.change(source={"type": "table", "table": view})
    run = ledger.sql("target", "DELETE FROM {} WHERE id = 1").daily(A, expect=3)
    spark.sql(define % 1)
    require_a_second_person(ledger, run)


def test_a_catalog_table_that_is_not_delta_and_changes_in_mid_run_is_an_error(lab, spark, monkeypatch):
    ledger, table, narrow = Ledger(lab), new_name(), Chunks.narrow
    rows = "VALUES (1, 10.00, DATE '2026-08-10'), (2, 20.00, DATE '2026-08-10')"
    spark.sql(f"CREATE TABLE {table} (id INT, amount DECIMAL(12, 2), day DATE) USING parquet")
    spark.sql(f"INSERT INTO {table} {rows}")
    lab.change(source={"type": "table", "table": table})

    def swapping_the_amounts(*arguments):
        spark.sql(f"INSERT OVERWRITE {table} {rows.replace('(1,', '(x').replace('(2,', '(1,').replace('(x', '(2,')}")
        return narrow(*arguments)

    monkeypatch.setattr(Chunks, "narrow", swapping_the_amounts)
    assert "changed while it was read" in ledger.daily(A, expect=1)["error"]


def test_an_item_of_format_2_is_held_to_the_views_of_the_first_run_that_recorded_any():
    story = Story()
    found_by = story.run("2026-08-10", "fail", found=[wrong("1")])
    story.version = ControlVersion.of(story.version, systems={role: {"definitions": "first"} for role in ROLES})
    story.run("2026-08-11", days={})
    request = Request(RunKind.DAILY, story.calendar.period("2026-08-10"))
    assert baseline_for(story.history, request, story.now).systems[found_by]["source"].definitions == "first"


@pytest.mark.in_memory
def test_a_view_that_hides_one_of_two_wrong_columns_needs_a_second_person(lab):
    ledger, view = Ledger(lab, noted=True), new_name()
    define = f"CREATE OR REPLACE VIEW {view} AS SELECT id, (%s)::numeric(12, 2) AS amount, day, note FROM {{}}"
    ledger.sql("source", "UPDATE {} SET amount = 9000, note = 'y' WHERE id = 5")
    run = ledger.sql("source", define % "amount").edit("source", table=view).daily(C, expect=3)
    ledger.sql("source", define % "LEAST(amount, id * 10)").rerun(run, expect=3)
    ledger.sql("target", "UPDATE {} SET note = 'y' WHERE id = 5").rerun(run, expect=None)
    assert ledger.gate() == (3, ["open", "open"])


@pytest.mark.in_memory
def test_a_source_view_that_invents_a_surplus_row_needs_a_second_person(lab):
    ledger, view = Ledger(lab, noted=True), new_name()
    ledger.sql("target", "INSERT INTO {} VALUES (9, 9000, '2026-08-10', NULL, 'x')")
    ledger.sql("source", f"CREATE VIEW {view} AS SELECT * FROM {{}}").edit("source", table=view)
    run = ledger.daily(A, expect=3)
    extra = "SELECT 9, 9000::numeric(12, 2), DATE '2026-08-10', NULL, 'y'"
    ledger.sql("source", f"CREATE OR REPLACE VIEW {view} AS SELECT * FROM {{}} UNION ALL {extra}").rerun(run, expect=3)
    ledger.sql("target", "UPDATE {} SET note = 'y' WHERE id = 9").rerun(run)
    assert ledger.status(A) == ["failed"]
