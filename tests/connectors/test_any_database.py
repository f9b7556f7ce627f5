"""`type: sql`, and the general path that the vendors' connectors share."""

import sys

import pytest

from support.kinds import AnyPostgresTables, BigQueryTables, SqliteTables
from support.steps import before
from tieout.connectors import urls
from tieout.connectors.copied.fields import field_of
from tieout.connectors.sql import products
from tieout.model.plan import Family
from tieout.model.secrets import scrub

DAYS = "SELECT id, id * 1.25 AS amount, DATE '2026-08-10' + id % 3 AS day FROM generate_series(1, 90) id"


@pytest.fixture
def general(lab):
    yield (tables := AnyPostgresTables(lab.postgres, "target"))
    tables.drop_all()


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("numeric", "0.0000000000000000001"),
        ("numeric(9,2)", "NaN"),
        ("date", "infinity"),
        ("timestamp", "0044-03-15 BC"),
    ],
)
@pytest.mark.by_default("embedded")
def test_a_value_that_cannot_be_carried_stops_the_run(either_lab, general, declared, value):
    lab, columns = either_lab, {"id": "int", "odd": declared}
    lab.control(lab.source.make(columns, [(1, None)]), general.make(columns, [(1, value)]))
    assert "the target's odd (" in (error := lab("full", expect=1).err)
    assert "1 value that tieout cannot carry exactly" in error


def test_a_type_that_cannot_be_carried_is_refused_with_a_fix_that_works(lab, general):
    columns, rows = {"id": "int", "span": "interval"}, [(1, "1 day")]
    lab.control(lab.source.make(columns, rows), general.make(columns, rows))
    assert "span has the type INTERVAL, which tieout cannot carry" in lab("full", expect=2).err
    lab.change(columns={"id": None, "span": {"target_sql": "CAST(span AS TEXT)", "as": "text"}})("full", expect=0)


@pytest.mark.parametrize(
    ("declared", "value"), [("int", "1.5"), ("int", "1x"), ("date", "2026-08-10 10:00"), ("float8", "x")]
)
@pytest.mark.by_default("embedded|1.5")
def test_sqlite_keeps_a_value_of_another_type_and_that_is_never_cut_to_fit(either_lab, declared, value):
    lab, columns = either_lab, {"id": "int", "odd": declared}
    fitted = {"int": "1", "date": "2026-08-10", "float8": "0"}[declared]
    lab.control(lab.source.make(columns, [(1, fitted)]), SqliteTables(lab.folder).make(columns, [(1, value)]))
    assert "cannot carry exactly" in lab("full", expect=1).err


def test_digits_past_the_microsecond_are_kept(lab):
    columns, at = {"id": "int", "at": "timestamp"}, "2026-08-10 10:00:00.25"
    target = SqliteTables(lab.folder).make(
        columns, [(1, f"{at}00000"), (2, f"{at}00001"), (3, "2026-08-10T12:00:00.25+02:00")]
    )
    outcome = lab.control(lab.source.make(columns, [(n, at) for n in (1, 2, 3)]), target)("full", expect=3)
    assert lab.classes(outcome) == [("2", "value_mismatch")]


@pytest.mark.by_default("embedded")
def test_a_query_and_an_expression_are_in_the_databases_own_sql(either_lab, general):
    lab, side = either_lab, general.select(DAYS)
    query = f"SELECT id, (amount * 100)::int AS cents, day, '50%' AS odd FROM {side.pop('table')} -- all"
    columns = {"id": None, "day": None, "amount": {"target_sql": "cents::bigint", "target_factor": "0.01"}}
    lab.control(lab.source.select(DAYS), side | {"query": query}, columns=columns, amount="amount", period="day")
    assert lab("daily", "--date", "2026-08-10", expect=0)["target_rows"] == 30


def test_a_daily_run_copies_only_its_day_and_is_not_stopped_by_writes_to_another(lab, general, monkeypatch):
    side = general.select(DAYS, "UPDATE {} SET amount = 'NaN' WHERE day = '2026-08-12'")  # which no copy could hold
    before(monkeypatch, "match", lambda: general.sql(f"INSERT INTO {side['table']} VALUES (91, 1, '2026-08-12')"))
    lab.control(lab.source.select(DAYS), side, amount="amount", period="day")("daily", "--date", "2026-08-10", expect=0)


def test_a_stamped_change_that_takes_an_old_row_out_of_the_where_is_found(lab, general):
    rows = f"SELECT *, TIMESTAMPTZ '2026-01-01Z' AS updated_at FROM ({DAYS}) t"
    source, target = general.select(rows), lab.source.select(rows)
    source |= {"updated_at": "updated_at", "where": "amount > 0"}
    lab.control(source, target, period="day", recheck_rows=0)("daily", "--date", "2026-08-10", expect=0)
    general.sql(f"UPDATE {source['table']} SET amount = 0, updated_at = now() WHERE id = 3")
    lab("daily", "--date", "2026-08-11", expect=3)


def test_spark_reads_it_in_partitions(spark_lab, general):
    lab = spark_lab.sized(rows_per_reader=10)
    side = general.select(f"{DAYS} UNION ALL SELECT NULL, 1, NULL")
    assert lab.classes(lab.control(lab.source.select(DAYS), side)("full", expect=3)) == [(None, "null_key")]
    assert lab.statements().count("tieout_v0 >= ") == 4


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (
            {"texts": {Family.TIMESTAMP: "CAST(CAST({0} AS TIMESTAMP(3)) AS TEXT)"}, "is_tested": False},
            "for the known timestamp",
        ),
        ({"texts": {Family.DECIMAL: "CAST(ROUND({0}, 1) AS TEXT)"}}, "own sum of amount"),
        ({"timestamp": "(TIMESTAMP '{0}' + INTERVAL '12 hours')"}, "of another period than it was asked for"),
    ],
)
def test_a_database_that_prints_or_filters_otherwise_is_found_out(lab, general, monkeypatch, fault, error):
    for name, value in fault.items():
        monkeypatch.setattr(products._POSTGRES, name, value)
    rows = f"SELECT id, amount, day::timestamp FROM ({DAYS}) t"
    lab.control(lab.source.select(rows), general.select(rows), amount="amount", period="day")
    assert error in lab("daily", "--date", "2026-08-10", expect=1).err


def test_a_redefined_view_is_a_change_of_the_control(lab):
    tables, columns = SqliteTables(lab.folder), {"id": "int"}
    side = tables.make(columns, [(1,), (2,)])
    tables.sql(f"CREATE VIEW shown AS SELECT * FROM {side['table']}")
    lab.control(side | {"table": "shown"}, lab.target.make(columns, [(1,)]))("full", expect=3)
    tables.sql("DROP VIEW shown")
    tables.sql(f"CREATE VIEW shown AS SELECT * FROM {side['table']} WHERE id = 1")
    assert lab("full")["unapproved_change"]


def test_bigquery_reads_a_view_twice_and_a_table_once(lab, bigquery):
    tables, columns = BigQueryTables(bigquery.login), {"id": "bigint"}
    side = tables.make(columns, rows := [(n,) for n in range(2500)])
    tables.sql(f"CREATE VIEW {side['table']}_v AS SELECT * FROM {side['table']}")
    for name, queries in ((side["table"], 2), (f"{side['table']}_v", 3)):
        lab.control(lab.source.make(columns, rows), side | {"table": name})("full", expect=0)
        assert sum(f"FROM {name}" in sql for sql in bigquery.statements if "tieout_rows" in sql) == queries


@pytest.mark.parametrize(
    ("side", "module", "error"),
    [
        ({"type": "mysql", "url": "mysql://127.0.0.1:9/app"}, "pymysql", "pip install 'tieout[mysql]'"),
        ({"type": "sql", "url": "sqlite:///app.db"}, "sqlalchemy", "pip install 'tieout[sql]'"),
        ({"type": "iceberg", "catalog": {}}, "pyiceberg", "pip install 'tieout[iceberg]'"),
        ({"type": "bigquery", "project": "p"}, "google.cloud.bigquery", "pip install 'tieout[bigquery]'"),
        (
            {"type": "databricks", "host": "127.0.0.1:9", "http_path": "/", "token": "tttt"},
            "databricks.sql",
            "[databricks]",
        ),
        ({"type": "sql", "url": "oracle+oracledb://127.0.0.1:9/app"}, "oracledb", "pip install oracledb"),
        ({"type": "sql", "url": "sqlite:///none.db"}, "oracledb", "there is no database file at"),
    ],
)
@pytest.mark.in_memory
def test_what_is_missing_is_named(lab, monkeypatch, side, module, error):
    monkeypatch.setitem(sys.modules, module, None)
    assert error in lab.control(side | {"table": "t"}, lab.target.make({"id": "int"}, []))("full", expect=2).err


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("mssql+pyodbc://me:s3cr%40t@host/db?driver=ODBC+18", "mssql+pyodbc://host/db?driver=ODBC+18"),
        ("postgresql+psycopg2://me:s3cr;t@host/db", "postgresql+psycopg2://host/db"),
        (
            "mssql+pyodbc:///?odbc_connect=Server%3Dh%3BPWD%3Ds3cr%40t%3BUID%3Dme",
            "mssql+pyodbc:///?odbc_connect=Server=h;",
        ),
        ("jdbc:sqlserver://h;user=me@corp;password={s3cr;t};databaseName=db", "jdbc:sqlserver://h;databaseName=db"),
        ("jdbc:oracle:thin:me/s3cr@t@//host:1521/db", "jdbc:oracle:thin:@//host:1521/db"),
        ("jdbc:trino://h:443/hive?user=me&accessToken=s3cr=t==&SSL=true", "jdbc:trino://h:443/hive?SSL=true"),
        ("jdbc:redshift://h:5439/db?PWD=s3cr@t", "jdbc:redshift://h:5439/db"),
        ("jdbc:db2://h:5/db:user=me;password=s3cr@t;", "jdbc:db2://h:5/db:"),
    ],
)
def test_a_url_loses_its_login(url, kept):
    assert (urls.without_login(url), urls.has_secret(url), urls.has_secret(kept)) == (kept, True, False)
    assert "s3cr" not in scrub(f"could not reach {url}")


@pytest.mark.parametrize(
    ("product", "declared", "carried"),
    [
        ("oracle", "NUMBER(0, -127)", "decimal(38,18)"),
        ("oracle", "NUMBER(12, 2)", "decimal(12,2)"),
        ("oracle", "DATE", "timestamp_ntz"),
        ("oracle", "TIMESTAMP(9) WITH LOCAL TIME ZONE", "timestamp"),
        ("oracle", "INTERVAL DAY(2) TO SECOND(6)", None),
        ("mssql", "TIMESTAMP", "binary"),
        ("mssql", "NVARCHAR(max) COLLATE Latin1_General_CI_AS", "string"),
        ("mssql", "bigint identity", "bigint"),
        ("mssql", "sql_variant", None),
        ("mysql", "BIGINT UNSIGNED", "decimal(38,0)"),
        ("trino", "array(decimal(9,2))", None),
        ("unheard_of", "json", None),
    ],
)
def test_a_declared_type_is_carried_or_refused(product, declared, carried):
    own = field_of("v", "v", "v", declared, products.product_of(f"{product}:")).type
    assert (None if own.family is Family.OTHER else own.name) == carried
