"""The real Spark connector, JDBC driver and Python connector, against the stand-in."""

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.tables import SnowflakeTables
from tieout.diff.pair import open_sides, pinned
from tieout.run.jars import JAR_SETS
from tieout.run.loading import load_control
from tieout.runtime.spark import LazySpark, find_spark

COLUMNS, ROWS = {"id": "int", "amount": "numeric(10,2)"}, [(1, "1.50"), (2, "2.50")]


@pytest.fixture
def sides(either_lab, snowflake):
    yield either_lab.source.make(COLUMNS, ROWS), SnowflakeTables(snowflake.login).make(COLUMNS, ROWS)
    snowflake.before = None


def load_during_the_run(snowflake, table):
    def load(statement, run):
        if "COUNT(CASE" in statement:
            snowflake.before = None
            run(f"UPDATE {table} SET amount = 99")

    snowflake.before = load


def encrypted_key():
    protection = serialization.BestAvailableEncryption(b"open sesame")
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, protection)
    return {"private_key": pem.decode(), "private_key_passphrase": "open sesame"}


@pytest.mark.parametrize(
    ("login", "authenticator"),
    [
        (encrypted_key, "SNOWFLAKE_JWT"),
        (lambda: {"token": "an-oauth-token"}, "OAUTH"),
        (lambda: {"password": "a-password"}, None),
    ],
    ids=["key pair", "oauth", "password"],
)
@pytest.mark.by_default("key pair")
def test_both_drivers_log_in_with_the_zone_and_the_tag(either_lab, engine, snowflake, sides, login, authenticator):
    target = {name: value for name, value in sides[1].items() if name != "password"} | login()
    snowflake.logins.clear()
    outcome = either_lab.control(sides[0], target)("full", "--strategy", "rows", expect=0)
    tag = either_lab.manifest(outcome)["read_points"][0]["target"]["query_tag"]
    drivers = {"PythonConnector", "JDBC"} if engine == "spark" else {"PythonConnector"}
    assert {entry["CLIENT_APP_ID"] for entry in snowflake.logins} == drivers
    for entry in snowflake.logins:
        assert entry.get("AUTHENTICATOR") == authenticator
        assert entry.get("TOKEN") if authenticator else entry["PASSWORD"] == "a-password"
        assert {name.upper(): value for name, value in entry["SESSION_PARAMETERS"].items()}["QUERY_TAG"] == tag
    assert snowflake.logins[0]["SESSION_PARAMETERS"]["TIMEZONE"] == "UTC"
    assert engine != "spark" or any("timezone = 'UTC'" in statement for statement in snowflake.statements)


def test_every_query_reads_one_moment_through_time_travel(either_lab, snowflake, sides):
    load_during_the_run(snowflake, sides[1]["table"])
    outcome = either_lab.control(*sides, amount="amount")("full", "--strategy", "rows", expect=0)
    assert either_lab.manifest(outcome)["read_points"][0]["target"]["time_travel"] is True
    assert SnowflakeTables(snowflake.login).sql(f"SELECT MIN(amount) FROM {sides[1]['table']}") == [(99,)]


def test_without_time_travel_a_change_is_noticed_and_recorded(either_lab, snowflake, sides):
    snowflake.no_time_travel.add(sides[1]["table"].upper())
    lab = either_lab.control(*sides)
    point = lab.manifest(lab("full", expect=0))["read_points"][0]["target"]
    assert (point["time_travel"], point["changed"]) == (False, False)
    load_during_the_run(snowflake, sides[1]["table"])
    outcome = lab("full", expect=1)
    assert "changed while it was read" in outcome["error"]
    assert lab.manifest(outcome)["read_points"][0]["target"]["changed"] is True


def test_a_table_that_is_swapped_in_is_pinned_again(either_lab, snowflake, sides):
    table = sides[1]["table"]

    def swap(statement, run):
        if "COUNT(CASE" in statement:
            snowflake.before = None
            run(f"CREATE OR REPLACE TABLE {table} AS SELECT * FROM {table} WHERE id = 1")

    snowflake.before = swap
    outcome = either_lab.control(*sides)("full", expect=3)
    assert ("swapped or replaced" in outcome["notes"][0], outcome["target_rows"]) == (True, 1)


def test_quoted_names_are_kept_and_unquoted_ones_folded(either_lab, snowflake, sides):
    SnowflakeTables(snowflake.login).sql(
        f'CREATE OR REPLACE TABLE "Odd ""One" AS SELECT id, amount AS "Net Amount" FROM {sides[1]["table"]}'
    )
    target = sides[1] | {"table": 'marts."Odd ""One"'}
    outcome = either_lab.control(sides[0], target, columns={"id": None, "amount": {"target": '"Net Amount"'}})(
        "check", expect=0
    )
    assert '"Net Amount"' in outcome["target"]["sql"][1]
    assert 'FROM "MARTS"."Odd ""One" AT(' in outcome["target"]["sql"][1]


def test_two_sides_in_one_account_are_not_independent(either_lab, sides):
    assert "same Snowflake account" in either_lab.control(sides[1], sides[1])("check", expect=2).err


def test_conversions_that_snowflake_would_round_are_refused(either_lab, snowflake, sides):
    target = SnowflakeTables(snowflake.login).make({"id": "int", "ratio": "float8", "fine": "numeric(30,12)"}, [])
    columns = {
        "id": None,
        "ratio": {"source": "amount", "as": "text"},
        "fine": {"source": "amount", "target_factor": "0.01"},
    }
    message = either_lab.control(sides[0], target, columns=columns)("check", expect=2).err
    assert "columns.ratio: Snowflake rounds a FLOAT" in message
    assert "columns.fine: Snowflake would round" in message


def test_an_expired_token_is_renewed_from_its_file_or_the_error_says_why(either_lab, engine, snowflake, sides):
    """Spark logs in again for its read. The embedded engine's one session outlasts the token."""
    lab, file, again = either_lab, either_lab.folder / "token", engine == "spark"
    snowflake.expired_tokens.clear()
    login = {name: value for name, value in sides[1].items() if name != "password"}

    def expire(statement, _):
        if "COUNT(CASE" in statement:
            snowflake.expired_tokens.add(file.read_text())
            file.write_text(f"{file.read_text()}-renewed")
            snowflake.before = None

    file.write_text("first-token")
    snowflake.before = expire
    lab.control(sides[0], login | {"token": "${file:token}"})("full", "--strategy", "rows", expect=0)
    assert snowflake.logins[-1]["TOKEN"] == "first-token" + "-renewed" * again

    file.write_text("second-token")
    lab.change(target=login | {"token": "second-token"})
    snowflake.before = expire
    outcome = lab("full", "--strategy", "rows", expect=int(again))
    assert ("OAuth token has expired" in outcome.out, "second-token" in outcome.out) == (again, False)
    assert "OAuth token has expired" in lab("full", expect=1)["error"]
    assert "cannot be renewed" in lab.change(target=login | {"token": "third-token"})("check", expect=0)["warnings"][-1]


def test_integers_that_arrive_as_wide_decimals_compare_as_integers(either_lab, snowflake):
    columns = {"id": "bigint", "cents": "bigint", "note": "text"}
    rows = [(2**63 - 1, -(2**63), "a"), (2, 200, "b"), (3, 300, "c")]
    source = either_lab.source.make(columns, rows)
    target = SnowflakeTables(snowflake.login).make(columns | {"id": "numeric(38,0)"}, [rows[0], (2, 201, "b")])
    outcome = either_lab.control(source, target, amount="cents")("full", "--strategy", "rows", expect=3)
    assert either_lab.classes(outcome) == [("2", "value_mismatch"), ("3", "missing_in_target")]


def test_spark_reads_the_integers_of_both_sides_in_one_type(spark_lab, snowflake):
    columns, rows = {"id": "int", "cents": "int"}, [(2, 201)]
    spark_lab.control(spark_lab.source.make(columns, rows), SnowflakeTables(snowflake.login).make(columns, rows))
    control, engine = load_control(str(spark_lab.path)), LazySpark()
    with engine.borrowed(), pinned(control, open_sides(control, engine)) as pair:
        frames = [
            side.relation.frame(engine, reading, [()], {})
            for side, reading in zip(pair.sides, pair.readings(None), strict=True)
        ]
    assert frames[1].dtypes == frames[0].dtypes == [("c0", "bigint"), ("c1", "bigint")]


def test_a_missing_table_may_be_a_missing_grant(lab, snowflake):
    lab.control(lab.source.make(COLUMNS, ROWS), snowflake.login | {"table": "not_granted"})
    assert "lacks USAGE or SELECT" in lab("full", expect=2).err


def test_init_proposes_a_key_pair(lab, snowflake, sides, monkeypatch):
    def init(user, name):
        address = f"snowflake://{user}@stand-in/WAREHOUSE/MARTS?url={snowflake.login['url']}"
        tables = ("--source-table", sides[0]["table"], "--target-table", sides[1]["table"])
        return lab.command(
            "init", "--source", sides[0]["url"], "--target", address, *tables, "--out", lab.folder / name
        )

    assert "needs a key pair" in init("tester", "none.yaml").err
    assert "ended password-only sign-in" in init("tester:a-password", "password.yaml").out
    for name, value in encrypted_key().items():
        monkeypatch.setenv(f"SNOWFLAKE_{name.upper()}", value)
    assert init("tester", "control.yaml").code == 0
    assert 'private_key: "${SNOWFLAKE_PRIVATE_KEY}"' in lab.path.read_text()
    lab("full", expect=0)
    assert snowflake.logins[-1]["AUTHENTICATOR"] == "SNOWFLAKE_JWT"


def test_the_default_jars_are_snowflakes_supported_pair(monkeypatch):
    monkeypatch.delenv("TIEOUT_SNOWFLAKE_CONNECTOR", raising=False)
    assert JAR_SETS["snowflake"](find_spark()) == [
        "net.snowflake:spark-snowflake_2.13:3.2.2-spark_4.1",
        "net.snowflake:snowflake-jdbc:4.0.2",
    ]


MASKED, HIDDEN = ("WITH MASKING POLICY #unknown_policy", ""), ("", "WITH ROW ACCESS POLICY #unknown_policy")


@pytest.mark.parametrize("through", ["table", "view", "query"])
@pytest.mark.parametrize(("policy", "harm"), [(MASKED, "mask AMOUNT"), (HIDDEN, "hide rows"), (None, "mask AMOUNT")])
@pytest.mark.by_default("embedded|policy1-.*view")
def test_a_policy_that_may_mask_a_compared_column_or_hide_rows_is_an_error(
    either_lab, snowflake, sides, through, policy, harm
):
    source, target = sides
    name, login = target["table"], snowflake.login
    (snowflake.policies if policy else snowflake.tagged)[name.upper()] = policy or "AMOUNT"
    SnowflakeTables(login).sql(f"CREATE VIEW {name}_v AS SELECT * FROM {name}")
    read = {"table": {"table": name}, "view": {"table": f"{name}_v"}, "query": {"query": f"SELECT * FROM {name}"}}
    lab = either_lab.control(source, login | read[through])
    assert f"which may {harm}" in lab("full", expect=1)["error"]
    assert lab.change(columns={"id": None})("full").code == (policy is HIDDEN)
    lab.control(source, login | read[through] | {"exempt_from_policies": [name]}, control_id="B")("full", expect=0)


@pytest.mark.by_default("embedded")
def test_a_table_that_is_rebuilt_under_a_view_is_pinned_again(either_lab, snowflake, sides):
    snowflake.rebuilt.add(sides[1]["table"].upper())
    assert "a table under it was rebuilt" in either_lab.control(*sides)("full", expect=0)["notes"][0]


def test_a_float_amount_is_compared_by_every_digit(either_lab, snowflake):
    values = ["0.1", "1234567890.12", "-0.07", "100", "0.30000000000000004", "0.000001"]
    source = either_lab.source.make({"id": "int", "amount": "numeric"}, list(enumerate(values)))
    rows = list(enumerate([*values[:-1], "0.0000010000000001"]))
    target = SnowflakeTables(snowflake.login).make({"id": "int", "amount": "float8"}, rows)
    lab = either_lab.control(source, target, columns={"id": None, "amount": {"as": "decimal"}}, amount="amount")
    assert [(row["key"], str(row["amount_delta"])) for row in lab.rows(lab("full", expect=3))] == [("5", "1.00E-16")]


def test_init_and_diff_take_a_float_amount(lab, snowflake, monkeypatch):
    rows, login = [(n, f"{n}.07") for n in range(1, 30)], snowflake.login
    source, target = lab.source.make(COLUMNS, rows), SnowflakeTables(login).make(COLUMNS | {"amount": "float8"}, rows)
    address = f"snowflake://tester:{login['password']}@stand-in/WAREHOUSE/MARTS?url={login['url']}"
    tables = ("--source-table", source["table"], "--target-table", target["table"])
    monkeypatch.chdir(lab.folder)
    assert lab.command("diff", source["url"], address, *tables).code == 0
    assert lab.command("init", "--source", source["url"], "--target", address, *tables, "--out", lab.path).code == 0
    assert lab("full", expect=0)["amount_delta"] == "0.00"


@pytest.mark.parametrize(
    "query",
    ["WITH c (id, total) AS (SELECT * FROM {}) SELECT * FROM c", "SELECT 0 id, 0.0 total UNION ALL SELECT * FROM {}"],
)
def test_a_masked_column_is_followed_where_it_is_renamed_by_its_place(lab, snowflake, query):
    name = SnowflakeTables(snowflake.login).make(COLUMNS, ROWS)["table"]
    snowflake.policies[name.upper()] = MASKED
    lab.control(
        lab.source.make({"id": "int", "total": "numeric"}, ROWS), snowflake.login | {"query": query.format(name)}
    )
    assert "may mask AMOUNT" in lab("full", expect=1)["error"]


@pytest.mark.by_default("embedded")
def test_a_table_whose_definition_the_role_may_not_read_is_an_error(either_lab, snowflake, sides):
    snowflake.policies[sides[1]["table"].upper()] = None
    assert "may not read the definition" in either_lab.control(*sides)("full", expect=1)["error"]
