"""Which engine runs, what it needs, and how `auto` chooses a strategy."""

import json
import sys

import pytest
from chispa import assert_df_equality

import tieout
from support import databases
from support.lab import finished
from support.tables import FileTables

FAULT = "UPDATE {} SET amount = 0 WHERE id = 3"
KEYED = "ALTER TABLE {0} ADD PRIMARY KEY (id); ANALYZE {0}"
WITHOUT_SPARK = "import sys; sys.modules['pyspark'] = None; from tieout.cli.app import main; main()"


def test_the_commands_of_a_day_need_neither_java_nor_pyspark(books):
    def without(*arguments, expect=0):
        command = (sys.executable, "-c", WITHOUT_SPARK, *arguments, "--json")
        outcome = finished(books.start(*command, PATH="", JAVA_HOME=""))
        assert outcome.code == expect, outcome.err
        return outcome

    books.in_target(FAULT)
    source, target = (books.settings[role] for role in ("source", "target"))
    sides = ("--source", source["url"], "--target", target["url"], "--key", "id", "--out", "new.yaml")
    without("init", *sides, "--source-table", source["table"], "--target-table", target["table"])
    books.change(output=books.settings["output"] | {"extracts": True})
    assert "DuckDB" in without("check", books.path).out
    run = without("daily", books.path, "--date", "2026-08-10", expect=3)
    assert (run["engine"], books.classes(run)) == ("embedded", [("3", "value_mismatch")])
    without("full", books.path, expect=3)
    without("rerun", books.path, run["run_id"], "--reason", "again", expect=3)
    without("drill", books.path, "--date", "2026-08-11")
    without("replay", books.path, run["run_id"])
    assert "tieout[local]" in without("full", books.path, "--engine", "spark", expect=2).err


@pytest.mark.parametrize("command", ["--help", "status", "verify"])
def test_a_command_that_compares_nothing_loads_no_engine(books, command):
    books.day(10)
    arguments = [command] if command == "--help" else [command, books.path]
    imports = finished(books.start(sys.executable, "-X", "importtime", "-m", "tieout", *arguments)).err
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "tieout" in loaded
    assert not loaded & {"pyspark", "adbc_driver_manager", "duckdb"}
    assert command == "verify" or not loaded & {"filelock", "rfc3161_client"}
    assert command != "--help" or not loaded & {"pyarrow", "deltalake", "psycopg2", "sqlglot", "boto3"}


def test_a_side_that_only_spark_reads_takes_auto_to_spark(spark_lab, monkeypatch):
    lab, columns, rows = spark_lab, {"id": "int", "name": "text"}, [(1, "ab"), (2, "abc")]
    file = FileTables(lab.folder, "parquet").make(columns, rows) | {"where": "length(name) = 2"}
    lab.control(lab.source.make(columns, rows[:1]), file)
    monkeypatch.delenv("TIEOUT_ENGINE")
    assert "target.where is in Spark's SQL" in lab("full", "--engine", "embedded", expect=2).err
    outcome = finished(lab.start_tieout("full"))
    assert (outcome.code, outcome["engine"]) == (0, "spark")


def test_an_embedded_run_gives_its_rows_as_a_dataframe(spark, books):
    books.in_target(FAULT)
    result = tieout.reconcile(books.path, engine="embedded")
    assert result.to_dict()["engine"] == "embedded"
    assert_df_equality(result.discrepancy_rows().select("key"), spark.sql("SELECT '3' AS key"), ignore_nullable=True)


@pytest.mark.parametrize(("variable", "value"), [("TIEOUT_ENGINE", "duck"), ("TIEOUT_MEMORY", "4")])
def test_a_wrong_setting_is_named(books, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    outcome = books("full", expect=2)
    assert value in outcome.err
    assert json.loads(outcome.out)["status"] == "error"


def test_auto_reads_scattered_keys_nearby_and_hashes_them_far_away(lab):
    query = "SELECT md5(n::text)::uuid AS id, n AS amount FROM generate_series(1, 5000) n"
    lab.sized(probe_from_rows=1000).control(lab.source.select(query, KEYED), lab.target.select(query, KEYED))
    assert lab("full", expect=0)["strategy"] == "rows"
    with databases.slow_link(lab.postgres, 2e6) as far:
        lab.change(target=lab.settings["target"] | {"url": far.url("target")})
        assert lab("full", expect=0)["rows_fetched"] == 0
