"""Ways in which a database could give other rows than it holds, and say nothing."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

from support import mysql_servers
from support.kinds import AnyMariaDbTables, AnyPostgresTables, IcebergTables
from support.lab import KEY
from tieout.connectors.urls import without_login

DAYS = {"id": "text", "day": "date"}


@pytest.fixture
def general(lab):
    return AnyPostgresTables(lab.postgres, "target")


def as_query(side):
    return {name: value for name, value in side.items() if name != "table"} | {
        "query": f"SELECT * FROM {side['table']}"
    }


def evidence_of(lab):
    return b"".join(file.read_bytes() for file in lab.evidence.rglob("*.json"))


def test_an_iceberg_partition_that_a_file_lacks_is_not_null(lab):
    lake = IcebergTables(lab.folder)
    table = lake.catalog.create_table("lake.p", pa.schema([("id", pa.int64()), ("region", pa.string())]))
    with table.update_spec() as update:
        update.add_identity("region")
    path, only_id = (
        f"{lab.folder}/d.parquet",
        pa.schema([pa.field("id", pa.int64(), metadata={"PARQUET:field_id": "1"})]),
    )
    pq.write_table(pa.table({"id": [1]}, only_id), path)
    file = DataFile.from_args(
        content=DataFileContent.DATA, file_path=f"file://{path}", file_format=FileFormat.PARQUET,
        partition=Record("EU"), record_count=1, file_size_in_bytes=len(table.io.new_input(path)),
    )  # fmt: skip
    file.spec_id = table.spec().spec_id
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(file)
    side = {"type": "iceberg", "catalog": lake.properties, "table": "lake.p"}
    lab.control(lab.source.make({"id": "bigint", "region": "text"}, [(1, None)]), side)
    assert "do not hold region" in lab("full", "--engine", "embedded", expect=2).err


def test_a_catalogs_headers_and_nested_settings_stay_out_of_the_evidence(lab):
    side = IcebergTables(lab.folder).make({"id": "bigint"}, [(1,)])
    lab.control(
        lab.source.make({"id": "bigint"}, [(1,)]), side | {"catalog": side["catalog"] | {"header.Cookie": "sid=crumbs"}}
    )
    lab("full", expect=0)
    refused = lab.change(target=side | {"catalog": side["catalog"] | {"auth": {"password": "crumbs"}}})(
        "full", expect=2
    )
    assert "crumbs" not in refused.err + evidence_of(lab).decode()


def test_a_replica_is_refused_as_a_source_of_any_database(lab, mariadb):
    with mysql_servers.serving("mariadb") as replica:
        side = AnyMariaDbTables(replica).make({"id": "int"}, [(1,)])
        lab.control(
            side | {"user": "root", "password": None, "url": f"mariadb+pymysql://127.0.0.1:{replica.port}/app"},
            lab.target.make({"id": "int"}, [(1,)]),
        )
        assert lab("full", expect=0)["notes"] == []
        replica.sql(f"CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT={mariadb.port}, MASTER_USER='root'")
        assert "is a replica" in lab("full", expect=1)["error"]


def test_another_user_may_mean_another_table(lab):
    for user, value in (("user_a", 5), ("user_b", 6)):
        made = f"CREATE ROLE {user} LOGIN PASSWORD '{KEY}'; CREATE SCHEMA AUTHORIZATION {user}"
        lab.target.sql(f"{made}; CREATE TABLE {user}.t AS SELECT 1 id, {value} v; GRANT SELECT ON {user}.t TO {user}")
    side = {
        "type": "sql",
        "url": f"postgresql+psycopg2://127.0.0.1:{lab.postgres.port}/target",
        "password": KEY,
        "table": "t",
    }
    lab.control(lab.source.make({"id": "int", "v": "int"}, [(1, 6)]), side | {"user": "user_a"})("full", expect=3)
    assert lab.change(target=side | {"user": "user_b"})("full")["unapproved_change"]


def test_one_database_is_not_independent_of_itself_through_another_driver(lab, general):
    side = general.make({"id": "int"}, [(1,)])
    assert "not independent" in lab.control(lab.target.side(side["table"]), side)("full", expect=2).err


@pytest.mark.by_default("embedded")
def test_a_cast_that_only_warns_is_an_error(either_lab, mariadb):
    texts = AnyMariaDbTables(mariadb).make({"id": "int", "n": "text"}, [(1, "12,50")])
    numbers = either_lab.target.make({"id": "int", "n": "numeric(9,2)"}, [(1, 12)])
    either_lab.control(texts, numbers, columns={"id": None, "n": {"source_sql": "CAST(n AS DECIMAL(9,2))"}})(
        "full", expect=1
    )


def test_a_query_has_the_types_of_its_table(lab, mariadb, general):
    columns = {"id": "int", "at": "timestamptz"}
    side = AnyMariaDbTables(mariadb).make(columns, [(1, "2026-08-10 10:00:00+00:00")]) | {
        "timezone": "America/New_York"
    }
    lab.control(as_query(side), lab.target.make(columns, [(1, "2026-08-10 10:00:00+00:00")]))("full", expect=0)
    columns, rows = {"id": "int", "code": "char(5)", "j": "jsonb"}, [(1, "a", '"a"'), (2, "b", "null")]
    lab.control(lab.source.make(columns, rows), as_query(general.make(columns, rows)), control_id="B")("full", expect=0)


def test_a_masked_cell_is_not_quoted_while_types_are_sampled(lab, mariadb):
    side = AnyMariaDbTables(mariadb).make({"id": "int", "ssn": "text"}, [(1, "078-05-1120")])
    columns = {"id": None, "ssn": {"target_sql": "CAST(ssn AS SIGNED)", "mask": True}}
    lab.control(lab.source.make({"id": "int", "ssn": "int"}, [(1, 78)]), side, columns=columns)
    outcome = lab.change(output=lab.settings["output"] | {"mask_key": KEY})("full", expect=1)
    assert "05-1120" not in outcome.err + evidence_of(lab).decode()


def test_a_session_of_any_database_cannot_write(lab, mariadb):
    tables = AnyMariaDbTables(mariadb)
    side = as_query(tables.make({"id": "int"}, [(1,)]))
    tables.sql("CREATE SEQUENCE numbers NOCACHE")
    mariadb.add_user("writer", "ALL ON app.*")
    side |= {"user": "writer", "query": f"{side['query']} WHERE NEXTVAL(numbers) > 0"}
    assert lab.control(side, lab.target.make({"id": "int"}, [(1,)]))("full").code in (1, 2)
    assert list(tables.sql("SELECT next_not_cached_value FROM numbers")) == [(1,)]


def test_a_key_that_the_column_cannot_hold_is_just_missing(lab, mariadb, general):
    general.sql(
        "CREATE TYPE letter AS ENUM ('a'); CREATE TABLE letters AS SELECT 'a'::letter AS id, DATE '2026-08-10' AS day"
    )
    latin = AnyMariaDbTables(mariadb).create(
        "(id VARCHAR(9) CHARACTER SET latin1, day DATE)", "INSERT INTO {} VALUES ('a', '2026-08-10')"
    )
    for at, side in enumerate((general.side("letters"), latin)):
        lab.control(
            lab.source.make(DAYS, [("a", "2026-08-10"), ("Ж", "2026-08-10")]), side, period="day", control_id=f"C{at}"
        )
        assert lab.classes(lab("daily", "--date", "2026-08-10", expect=3))[0] == ("Ж", "missing_in_target")


def test_a_merge_table_may_have_a_key_twice(lab, my):
    shape = "(id VARCHAR(9) PRIMARY KEY, day DATE) ENGINE="
    parts = [
        my.create(f"{shape}MyISAM", f"INSERT INTO {{}} VALUES ('1', '2026-08-{day}')")["table"] for day in (10, 11)
    ]
    merged = my.create(f"{shape}MERGE UNION=({', '.join(parts)})") | {"where": "day IS NOT NULL # each of them"}
    lab.control(lab.source.make(DAYS, [("1", "2026-08-10")]), merged, period="day")
    assert "is a MERGE table" in lab("daily", "--date", "2026-08-10", expect=2).err


@pytest.mark.parametrize(
    ("declared", "stored", "theirs", "value"),
    [
        ("DATETIME", "'2026-02-30 10:00:00'", "timestamptz", "2026-03-02 15:00:00+00"),
        ("VARCHAR(9) CHARACTER SET cp1251", "_cp1251 X'6198'", "text", "a?"),
    ],
)
def test_a_value_that_is_none_equals_no_other(lab, my, declared, stored, theirs, value):
    side = my.create(
        f"(id INT, v {declared})", "SET sql_mode = 'ALLOW_INVALID_DATES'", f"INSERT INTO {{}} VALUES (1, {stored})"
    )
    lab.control(side | {"timezone": "America/New_York"}, lab.target.make({"id": "int", "v": theirs}, [(1, value)]))
    assert lab("full").code in (1, 3)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("mssql+pyodbc://me:p@w@prod/db?driver=x&app=me@corp", "mssql+pyodbc://prod/db?driver=x&app=me@corp"),
        ("trino://me@prod:443/hive?source=a@b", "trino://prod:443/hive?source=a@b"),
    ],
)
def test_an_at_sign_in_an_option_does_not_hide_the_host(url, shown):
    assert without_login(url) == shown
