"""When `check` says ready, the first bad day does not end in an error."""

import ctypes
import errno
import os
from contextlib import contextmanager

import pytest

from support.gates import ROWS, both
from support.pagers import PASSWORD
from support.tables import FileTables, SnowflakeTables, new_name


def lines(outcome):
    return {line["name"]: line["status"] for line in outcome["tried"]}


def files_in(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


@contextmanager
def read_only(folder):
    """For root too: this thread gives up the capability to override permissions meanwhile."""
    libc, header, held = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, held)
    folder.chmod(0o555)
    libc.capset(header, (ctypes.c_uint32 * 6)(held[0] & ~2, *held[1:]))
    try:
        yield
    finally:
        libc.capset(header, held)
        folder.chmod(0o755)


def test_it_prints_the_plan_and_stores_nothing(spark_lab):
    lab = spark_lab
    plan = both(lab, ROWS.format(3), amount="amount")("check", expect=0).json
    assert [column["compared_as"] for column in plan["columns"]] == ["integer", "text", "decimal"]
    assert lab.source.sql(plan["source"]["sql"][1]) == [(1, "b", "0.25"), (2, "c", "0.5"), (3, "a", "0.75")]
    shown = lab.command("check", lab.path).out
    assert ("compared as" in shown, "a Spark task read 3 rows in the snapshot" in shown) == (True, True)
    assert [path.name for path in lab.folder.iterdir()] == ["control.yaml"]


@pytest.mark.parametrize("index", ["postgres", "snowflake", "delta"])
@pytest.mark.by_default("snowflake")
def test_it_tries_everything_pages_nobody_and_leaves_no_object(spark, books, s3, pagers, snowflake, index):
    locked, work, table = s3.new(locked=True), s3.new(locked=False), new_name()
    indexes = {
        "postgres": books.target.side(table),
        "snowflake": snowflake.login | {"table": table},
        "delta": {"type": "delta", "path": "index"},
    }
    output = {"delta": f"s3://{work}/tieout", "evidence": f"s3://{locked}/sox", "index": indexes[index]}
    outcome = books.change(output=output, alerts=pagers.settings)("check", expect=0)
    names = ["spark", "source", "target", "sides", "delta", "evidence", "key", "index", "pagerduty", "servicenow"]
    assert lines(outcome) == dict.fromkeys(names, "pass")
    assert (pagers.alerts, len(pagers.tickets), pagers.requests) == ({}, 1, ["pagerduty", "servicenow"])
    assert not s3.client.list_object_versions(Bucket=locked).get("Versions")
    assert not s3.client.list_multipart_uploads(Bucket=locked).get("Uploads")
    assert not [each for each in s3.client.list_objects_v2(Bucket=work).get("Contents", ()) if each["Size"]]
    assert [path.name for path in books.folder.iterdir()] == ["control.yaml"]
    assert books.target.sql("SELECT to_regclass(%s)", [table]) == [(None,)]
    assert not SnowflakeTables(snowflake.login).sql(f"SHOW TABLES LIKE '{table.upper()}%'")


@pytest.mark.parametrize(
    ("folder", "line"),
    [
        ("delta", "delta"),
        ("delta/discrepancies", "delta"),
        ("delta/discrepancies/_delta_log", "delta"),
        ("evidence/CTL-1/chain", "evidence"),
    ],
)
@pytest.mark.by_default("^delta-delta")
def test_a_folder_that_a_bad_day_could_not_write_to_is_found(spark, books, folder, line):
    books.day(10)
    (books.folder / folder).mkdir(parents=True, exist_ok=True)
    before = files_in(books.folder)
    with read_only(books.folder / folder):
        outcome = books("check", expect=1)
    assert [name for name, status in lines(outcome).items() if status != "pass"] == [line]
    assert folder in outcome["error"]
    assert files_in(books.folder) == before


def test_one_look_shows_every_login_that_is_wrong(spark, books, pagers):
    role, table = new_name(), new_name()
    books.source.sql(
        f"CREATE ROLE {role} LOGIN PASSWORD 'role-secret' CONNECTION LIMIT 4; "
        f"GRANT SELECT ON {books.settings['source']['table']} TO {role}"
    )
    login = {"user": role, "password": "role-secret"}
    wrong = {
        "pagerduty": pagers.settings["pagerduty"] | {"routing_key": "x" * 32},
        "servicenow": pagers.settings["servicenow"] | {"password": f"not-{PASSWORD}"},
    }
    books.change(source=books.settings["source"] | login, alerts=wrong)
    books.change(output=books.settings["output"] | {"index": books.source.side(f"pg_catalog.{table}") | login})
    outcome = books("check", expect=1)
    failed = {line["name"]: line["detail"] for line in outcome["tried"] if line["status"] == "error"}
    assert list(failed) == ["source", "index", "pagerduty", "servicenow"]
    assert "max_connections" in failed["source"]
    assert "snc_basic_auth_api_access" in failed["servicenow"]
    assert (outcome["status"], lines(outcome)["delta"]) == ("error", "pass")
    assert "is not ready" in books.command("check", books.path).out


def test_a_statement_that_only_sparks_read_fails_on_is_found(spark_lab):
    lab = both(spark_lab, ROWS.format(3))
    lab.change(
        target=lab.settings["target"] | {"where": "1 / (current_query() NOT LIKE '%tieout' || '_part%')::int = 1"}
    )
    assert "target: " in lab("check", expect=1)["error"]


def test_a_delta_table_of_another_history_is_found(spark_lab):
    lab = spark_lab.control(spark_lab.source.select(ROWS.format(3)), spark_lab.target.select(ROWS.format(2)))
    lab("full", expect=3)
    assert "different histories" in lab.change(output={"delta": "delta", "evidence": "new"})("check", expect=1)["error"]


def test_a_file_is_put_where_executors_can_read_it_and_removed(spark_lab):
    lab, columns, rows = spark_lab, {"id": "int", "amount": "numeric(9,2)"}, [(1, "1.50")]
    lab.control(FileTables(lab.folder, "csv").make(columns, rows), lab.target.make(columns, rows))
    before = files_in(lab.folder)
    assert set(lines(lab("check", expect=0)).values()) == {"pass"}
    assert files_in(lab.folder) == before


def test_a_streams_topic_is_read(spark_lab, broker):
    lab, topic = both(spark_lab, ROWS.format(3), "ALTER TABLE {} ADD PRIMARY KEY (id)"), new_name()
    lab.change(stream={"bootstrap_servers": broker.kafka.address, "topic": topic})
    assert lines(lab("check", expect=1))["topic"] == "error"
    broker.kafka.create_topic(topic)
    assert lines(lab("check", expect=0))["topic"] == "pass"


@pytest.mark.parametrize("setting", ["evidence", "delta"])
def test_a_folder_with_no_hard_links_is_named(books, monkeypatch, setting):
    """A Databricks Volume refuses them. No file system here does, so the system call stands in."""
    link, volume = os.link, books.folder / "Volumes"
    volume.mkdir()

    def refusing(old, new, **options):
        if str(new).startswith(str(volume)):
            raise OSError(errno.EOPNOTSUPP, "Operation not supported")
        link(old, new, **options)

    monkeypatch.setattr(os, "link", refusing)
    refused = books.change(output=books.settings["output"] | {setting: f"Volumes/{setting}"})("check", expect=1)
    assert (f"output.{setting}: " in refused.err, "give s3://" in refused.err) == (True, True)
