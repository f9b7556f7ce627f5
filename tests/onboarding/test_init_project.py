"""`init` on schemas and on a dbt manifest, and what `check` says of tables that come later."""

import json
import sqlite3
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from support.environments import apart
from support.projects import MORNING, warehouse
from tieout.connectors.snapshot import Table
from tieout.demo.shop import Copy
from tieout.onboarding.dbt import by_lineage
from tieout.onboarding.pairing import by_name


def init(lab, databases, *options):
    lab.at(MORNING).path = lab.folder / "tieout.yaml"
    source, target = map(lab.postgres.url, databases)
    return lab.command("init", "--source", source, "--target", target, *options, "--out", lab.path, "--json")


def test_names_pair_whatever_their_layer():
    sources = [Table("public", name) for name in ("orders", "order", "addresses", "order_items", "status")]
    names = "STG_SHOP__ORDERS FCT_ORDERS ORDER DIM_ADDRESS DB_PUBLIC_ORDER_ITEMS DAILY_ORDERS"
    paired = by_name(sources, [Table("RAW", name) for name in names.split()])
    assert [[each.table.name for each in found] for found in paired.values()] == [
        ["FCT_ORDERS", "STG_SHOP__ORDERS"],
        ["ORDER", "FCT_ORDERS", "STG_SHOP__ORDERS"],
        ["DIM_ADDRESS"],
        ["DB_PUBLIC_ORDER_ITEMS"],
        [],
    ]


def test_a_table_of_snapshots_may_repeat_its_keys():
    sources = [Table("a", name) for name in ("orders", "order_history", "price_history")]
    names = ["orders_snapshot", "fct_order_history", "stg_orders", "price_history"]
    paired = by_name(sources, [Table("b", name) for name in names])
    assert [[(each.table.name, each.has_each_row_once(own)) for each in paired[own]] for own in sources] == [
        [("stg_orders", True), ("orders_snapshot", False)],
        [("fct_order_history", True)],
        [("price_history", True)],
    ]


def test_what_has_no_control_is_listed_and_check_names_what_comes_later(lab):
    databases = warehouse(lab.postgres, (Copy("orders", "orders", "fivetran"),))
    rare = """CREATE TABLE {}."Rare: #1" AS SELECT id, current_date - id * 9 AS day FROM generate_series(1, 9) id"""
    for database, schema in zip(databases, ("shop", "analytics"), strict=True):
        lab.postgres.sql(
            database, f"{rare.format(schema)}; CREATE TABLE {schema}.log AS SELECT 1.5 AS n FROM generate_series(1, 2)"
        )
    lab.postgres.sql(databases[0], "CREATE TABLE shop.sessions (id int)")
    assert "did you mean 'shop'?" in init(lab, databases, "--source-schema", "shops").err
    made = init(lab, databases, "--source-schema", "shop", "--target-schema", "analytics")
    assert [each["table"] for each in made["left_out"]] == ["shop.log", "shop.sessions", "analytics.log"]
    assert "found no key" in made["left_out"][0]["why"]
    assert [each["period"] for each in lab("daily", expect=0).json] == ["2026-08-14", "all"]
    assert [each["status"] for each in lab("check", expect=0).json] == ["ready", "ready"]
    lab.postgres.sql(databases[0], "CREATE TABLE shop.gift_cards (id int); CREATE TABLE public.other (id int)")
    assert lab("check", expect=0)[-1]["new_tables"] == [{"connection": "app", "table": "shop.gift_cards"}]
    assert "exists: move it away" in init(lab, databases, "--source-schema", "shop").err


@pytest.mark.parametrize(
    ("added", "live", "dead"),
    [
        ("_fivetran_deleted", "NULL::boolean", "TRUE"),
        ("_fivetran_active", "TRUE", "FALSE"),
        ("_ab_cdc_deleted_at", "NULL::timestamptz", "now()"),
        ("_airbyte_active_row", "1", "0"),
        ("__deleted", "FALSE", "TRUE"),
        ("_sdc_deleted_at", "NULL::text", "'2026-08-01'"),
        ("__hevo__marked_deleted", "FALSE", "TRUE"),
        ("_dlt_deleted_ts", "NULL::timestamptz", "now()"),
        ("is_current", "'Y'", "'N'"),
    ],
)
@pytest.mark.by_default("fivetran|_ab_|airbyte|is_current")
def test_a_loaders_dead_rows_are_left_out_and_a_live_row_marked_dead_fails(lab, added, live, dead):
    source = lab.source.select("SELECT id, id * 2 AS n FROM generate_series(1, 20) id")
    rows = f"SELECT id, id * 2 AS n, {live} AS {added} FROM generate_series(1, 20) id"
    target = lab.target.select(f"SELECT id, 0 AS n, {dead} AS {added} FROM generate_series(1, 30) id UNION ALL {rows}")
    tables = ("--source-table", source["table"], "--target-table", target["table"])
    assert init(lab, ("source", "target"), *tables).code == 0
    assert lab("full", expect=0).check("schema_match")["status"] == "pass"
    lab.target.sql(f"UPDATE {target['table']} SET {added} = {dead} WHERE id = 3")
    assert lab("full", expect=3)["discrepancies"] == {"missing_in_target": 1}


def test_a_column_that_the_source_has_too_is_data(lab):
    query = "SELECT id, id > 3 AS is_current, FALSE AS _fivetran_deleted FROM generate_series(1, 9) id"
    tables = ("--source-table", lab.source.select(query)["table"], "--target-table", lab.target.select(query)["table"])
    init(lab, ("source", "target"), *tables)
    assert "where" not in lab.path.read_text().replace("# where", "")


def test_a_dbt_manifest(lab):
    databases = warehouse(lab.postgres, (Copy("orders", "orders", "fivetran"), Copy("tips", "tips"), Copy("fees", "x")))
    lab.postgres.sql(
        databases[1],
        """CREATE SCHEMA marts;
        CREATE VIEW marts.sales AS SELECT id AS sale_id, amount, currency, created_at FROM analytics.orders
            WHERE NOT _fivetran_deleted;
        CREATE VIEW marts.per_day AS SELECT created_at::date AS day, count(*) AS n FROM marts.sales GROUP BY 1""",
    )

    def model(name, *parents, **more):
        return {f"model.shop.{name}": {"name": name, "schema": "marts", "depends_on": {"nodes": parents}, **more}}

    manifest = {
        "sources": {f"source.shop.app.{name}": {"name": name, "schema": "analytics"} for name in ("orders", "tips")},
        "nodes": model("stg", "source.shop.app.orders", config={"materialized": "ephemeral"})
        | model("revenue", "model.shop.stg", alias="sales", config={"unique_key": "sale_id"})
        | model("per_day", "model.shop.revenue"),
    }
    assert "is not a dbt manifest" in init(lab, databases, "--dbt", lab.write("catalog.json", "{}")).err
    made = init(lab, databases, "--dbt", lab.write("manifest.json", "\ufeff" + json.dumps(manifest)))
    pairs = [(each["source"], each["target"]) for each in made["controls"]]
    assert pairs == [("shop.orders", "marts.sales"), ("shop.tips", "analytics.tips")]
    assert made["left_out"][0] == {"side": "source", "table": "shop.fees", "why": "it is not among dbt's sources"}
    lab("daily", expect=0)


def test_a_snowflake_schema(lab, snowflake, monkeypatch):
    from support.tables import SnowflakeTables

    databases, login = warehouse(lab.postgres, (Copy("stores", "x", dated=False),)), snowflake.login
    tables = SnowflakeTables(login)
    tables.sql("CREATE SCHEMA LOADED")
    tables.sql("CREATE TABLE LOADED.DIM_STORE (ID INT, NAME TEXT, _FIVETRAN_DELETED BOOLEAN)")
    tables.sql("INSERT INTO LOADED.DIM_STORE VALUES " + ", ".join(f"({n}, 'name {n}', {n > 60})" for n in range(1, 70)))
    monkeypatch.setenv("SNOWFLAKE_PASSWORD", login["password"])
    address = f"snowflake://{login['user']}@{login['account']}/{login['database']}/PUBLIC?url={login['url']}"
    lab.path = lab.folder / "tieout.yaml"
    options = ("--source-schema", "shop", "--target-schema", "loaded", "--out", lab.path, "--json")
    made = lab.command("init", "--source", lab.postgres.url(databases[0]), "--target", address, *options)
    assert [each["target"] for each in made["controls"]] == ["loaded.dim_store"], made.err
    assert lab("daily", expect=0)[0]["target_rows"] == 60


def test_init_hides_no_fault(lab):
    """One column is renamed and wrong in every row. One table is all of one day. One keeps its deleted rows."""
    rows = "FROM generate_series(1, 599) id"
    day = "DATE '2026-08-14' - id % 3 AS created_on"
    tables = {
        "payment": (f"id, {day}, id * 1.25 AS amount {rows}", f"id, {day}, id * 1.35 AS amount_usd {rows}"),
        "customer": (
            f"id, DATE '2026-08-01' AS created_on {rows}",
            f"id, DATE '2026-08-01' AS created_on {rows} LIMIT 100",
        ),
        "film": (f"id {rows}", f"id, id = 7 AS _snowflake_deleted {rows}"),
    }
    for at, database in enumerate(("source", "target")):
        made = (f"CREATE TABLE hiding.{name} AS SELECT {selects[at]}" for name, selects in tables.items())
        lab.postgres.sql(database, "; ".join(["CREATE SCHEMA hiding", *made]))
    assert init(lab, ("source", "target"), "--source-schema", "hiding", "--target-schema", "hiding").code == 0
    assert {each["control_id"]: each["discrepancies"] for each in lab("daily", expect=3).json} == {
        "CTL-CUSTOMER": {"missing_in_target": 499},
        "CTL-FILM": {"missing_in_target": 1},
        "CTL-PAYMENT": {"value_mismatch": 199},
    }


def project_of(lab, name, tables):
    """`tables` has the statements that make each side's tables. Return what `init` says of the two schemas."""
    for database, statements in zip(("source", "target"), tables, strict=True):
        lab.postgres.sql(database, f"CREATE SCHEMA {name}; SET search_path = {name}; {statements}; RESET search_path")
    made = init(lab, ("source", "target"), "--source-schema", name)
    assert made.code == 0, made.err
    return made


def test_a_mart_that_lacks_the_first_rows_fails_and_does_not_give_way_to_its_staging_table(lab):
    orders = "CREATE TABLE {} AS SELECT id AS {}, id * 1.5 AS total FROM generate_series({}, 900) id;"
    source = orders.format("orders", "id", 1) + "ALTER TABLE orders ADD PRIMARY KEY (id)"
    made = project_of(
        lab, "lost", (source, orders.format("fct_orders", "order_id", 601) + orders.format("stg_orders", "id", 1))
    )
    assert made["controls"][0]["target"] == "lost.fct_orders"
    assert lab("daily", expect=3)[0]["discrepancies"] == {"missing_in_target": 600}


def test_a_partitioned_table_with_stamps_and_one_that_has_gone_quiet(lab):
    rows = "id AS payment_id, TIMESTAMP '2026-08-14' - id % 5 * INTERVAL '1 day' AS {} FROM generate_series(1, 50) id;"
    old = "CREATE TABLE old AS SELECT id, DATE '2020-01-01' + id AS day FROM generate_series({}, 50) id;"
    source = f"""{old.format(1)} CREATE TABLE payment AS
        SELECT now() AS last_update, 'x' AS note, {rows.format("payment_date")}
        ALTER TABLE payment ADD PRIMARY KEY (payment_date, payment_id); CREATE INDEX ON payment (last_update)"""
    made = project_of(
        lab, "stamped", (source, f"{old.format(2)} CREATE TABLE payment AS SELECT {rows.format('paid_at')}")
    )
    assert [(each["has_period"], each["not_compared"]) for each in made["controls"]] == [
        (False, []),
        (True, ["last_update", "note"]),
    ]
    text = (lab.folder / "controls" / "payment.yaml").read_text()
    assert ("\nkey: [payment_id]" in text, "\n  updated_at: last_update" in text) == (True, True)
    assert {each["control_id"]: each["status"] for each in lab("daily", expect=3).json} == {
        "CTL-OLD": "fail",
        "CTL-PAYMENT": "pass",
    }


def test_a_folder_of_delta_tables(lab):
    lab.postgres.sql("source", "CREATE SCHEMA lake")
    for name, last in (("cars", 9), ("trips", 8)):
        lab.postgres.sql("source", f"CREATE TABLE lake.{name} AS SELECT id FROM generate_series(1, 9) id")
        write_deltalake(lab.folder / "lake" / name, pa.table({"id": range(1, last + 1)}))
    lab.path = lab.folder / "tieout.yaml"
    options = ("--source-schema", "lake", "--target", lab.folder / "lake", "--out", lab.path, "--json")
    made = lab.command("init", "--source", lab.postgres.url("source"), *options)
    assert [each["target"] for each in made["controls"]] == ["lake/cars", "lake/trips"], made.err
    assert {each["control_id"]: each["status"] for each in lab("daily", expect=3).json} == {
        "CTL-CARS": "pass",
        "CTL-TRIPS": "fail",
    }


def test_dbt_leads_to_the_table_that_it_builds_today(tmp_path):
    def model(name, **more):
        return {
            "name": name,
            "schema": "marts",
            "database": "dw",
            "depends_on": {"nodes": ["source.p.eu.orders"]},
        } | more

    nodes = {
        "model.p.orders.v1": model("orders", alias="orders_v1", version=1, latest_version=2),
        "model.p.int_orders": model("int_orders", config={"materialized": "ephemeral"}),
        "model.p.fct_orders": model("fct_orders", database="finance"),
        "model.p.orders.v2": model("orders", alias="orders_v2", version=2, latest_version=2),
    }
    loaded = {"name": "orders", "schema": "raw_eu", "database": "dw"}
    (file := tmp_path / "manifest.json").write_text(
        json.dumps({"nodes": nodes, "sources": {"source.p.eu.orders": loaded}})
    )
    sources = [Table("us", "orders"), Table("eu", "orders")]
    targets = [Table("marts", name) for name in ("orders_v1", "orders_v2", "int_orders", "fct_orders")]
    ((source, found),) = by_lineage(file, sources, targets, "postgresql://finance@db/dw", only_in_dbt=True).items()
    assert (source.schema, [each.table.name for each in found]) == ("eu", ["orders_v2", "orders_v1"])
    assert found[0].doubts == ("dbt builds marts.fct_orders in finance, which is another database",)


@pytest.mark.slow
def test_a_project_from_what_dbt_itself_has_built(lab):
    databases = warehouse(lab.postgres, (Copy("orders", "orders", "fivetran"),))
    address = urlsplit(lab.postgres.url(databases[1]))
    login = {"type": "postgres", "host": address.hostname, "port": address.port, "user": address.username}
    login |= {"password": address.password or "", "dbname": databases[1], "schema": "marts"}
    files = {
        "profiles.yml": {"shop": {"target": "ci", "outputs": {"ci": login}}},
        "dbt_project.yml": {"name": "shop", "profile": "shop", "flags": {"send_anonymous_usage_stats": False}},
        "models/schema.yml": {
            "sources": [{"name": "app", "schema": "analytics", "tables": [{"name": "orders"}]}],
            "models": [{"name": "fct_orders", "latest_version": 2, "versions": [{"v": 1}, {"v": 2}]}],
        },
        "models/stg_orders.sql": "{{ config(materialized='ephemeral') }} "
        "SELECT * FROM {{ source('app', 'orders') }} WHERE NOT _fivetran_deleted",
        "models/fct_orders_v1.sql": "SELECT id, amount, currency, created_at FROM {{ ref('stg_orders') }}",
        "models/fct_orders_v2.sql": "SELECT id AS order_id, amount * 1.08 AS revenue, currency, created_at "
        "FROM {{ ref('stg_orders') }}",
        "run.py": "from dbt.cli.main import cli; cli()",
    }
    (lab.folder / "models").mkdir()
    for name, content in files.items():
        lab.write(name, content if isinstance(content, str) else json.dumps(content))
    places = ("--project-dir", lab.folder, "--profiles-dir", lab.folder)
    apart("dbt", lab.folder / "run.py", "--no-version-check", "run", *places, DO_NOT_TRACK="1")
    made = init(lab, databases, "--dbt", lab.folder / "target" / "manifest.json")
    assert [each["target"] for each in made["controls"]] == ["marts.fct_orders_v2"], made.err
    (run,) = lab("daily", expect=3).json
    assert run["discrepancies"] == {"value_mismatch": run["source_rows"]}


def test_a_project_of_sqlite_files_with_an_empty_mart_and_names_that_clash(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    rows = "CREATE TABLE {0} ({1} INTEGER PRIMARY KEY); INSERT INTO {0} VALUES (1), (2);"
    same = "".join(rows.format(name, "id") for name in ('"Sales 2"', "sales", "sales_"))
    sqlite3.connect("app.db").executescript(same + rows.format("orders", "id") + rows.format("logs", "id"))
    sqlite3.connect("dw.db").executescript(same + "CREATE TABLE fct_orders (order_id INTEGER)")
    lab.path = lab.folder / "tieout.yaml"
    lab.command("init", "--source", "sqlite:///app.db", "--target", "sqlite:///dw.db", "--source-schema", "main")
    assert sorted(each["status"] for each in lab("daily", expect=3).json) == ["fail", "pass", "pass", "pass"]
    assert "1 table of the source has no control" in lab.command("status", lab.path).out


@pytest.mark.parametrize(
    ("rows", "with_dbt"),
    [("SELECT * FROM stg_orders WHERE FALSE", True), ("SELECT s.* FROM stg_orders s, (VALUES (1), (2))", False)],
    ids=["empty and versioned", "doubled by a join"],
)
def test_a_damaged_mart_does_not_give_way_to_its_staging_table(lab, rows, with_dbt):
    mart = "fct_orders_v2" if with_dbt else "fct_orders"
    orders = "CREATE TABLE {0} (id INTEGER PRIMARY KEY, payee TEXT); INSERT INTO {0} VALUES "
    orders += ", ".join(f"({n}, 'payee {n % 7}')" for n in range(1, 51))
    copy = f"CREATE TABLE {mart} (order_id INTEGER, payee TEXT); INSERT INTO {mart} {rows}"
    sqlite3.connect(lab.folder / "app.db").executescript(orders.format("orders"))
    sqlite3.connect(lab.folder / "dw.db").executescript(f"{orders.format('stg_orders')}; {copy}")
    staged = {"name": "stg_orders", "schema": "main", "depends_on": {"nodes": ["source.orders"]}}
    versioned = staged | {"name": "fct_orders", "alias": mart, "depends_on": {"nodes": ["model.staged"]}}
    manifest = {"sources": {"source.orders": {"name": "orders", "schema": "main"}}}
    manifest["nodes"] = {"model.staged": staged, "model.mart": versioned}
    options = ["--dbt", lab.write("manifest.json", json.dumps(manifest))] if with_dbt else ["--source-schema", "main"]
    lab.path = lab.folder / "tieout.yaml"
    source, target = (f"sqlite:///{lab.folder / name}" for name in ("app.db", "dw.db"))
    made = lab.command("init", "--source", source, "--target", target, *options, "--out", lab.path, "--json")
    assert made["controls"][0]["target"].endswith(mart)
    lab("daily", expect=3)
