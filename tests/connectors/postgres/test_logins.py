"""The ways into a production database: poolers, IAM tokens and newer servers."""

from datetime import UTC, datetime

import pytest

from support import databases
from support.gates import ROWS, both
from support.lab import STRATEGIES, Lab, eventually
from support.tables import new_name
from tieout.demo.servers import postgres_18

FAULT = "UPDATE {} SET amount = 0 WHERE id = 7"


def differing(lab, rows=50_000):
    return lab.control(lab.source.select(ROWS.format(rows)), lab.target.select(ROWS.format(rows), FAULT))


def through(lab, server, **settings):
    return lab.change(**{r: lab.settings[r] | {"url": server.url(r)} | settings for r in ("source", "target")})


@pytest.mark.parametrize("mode", ["transaction", "session"])
@pytest.mark.by_default("transaction")
def test_a_pooler_works_and_passes_nothing_of_ours_to_its_other_clients(either_lab, mode):
    lab = differing(either_lab)
    with databases.pooler(lab.postgres, mode, size=3) as pooled:
        through(lab, pooled, max_connections=3)("check", expect=0)
        for strategy in ("rows", "fingerprint"):
            outcome = lab("full", "--strategy", strategy, expect=3)
            assert lab.classes(outcome) == [("7", "value_mismatch")]
        assert lab.manifest(outcome)["read_points"][0]["source"]["pooled"] is True
        assert not lab.our_sessions()
        left = (
            "SELECT current_setting('row_security'), current_setting('statement_timeout'), count(*) "
            "FROM pg_prepared_statements"
        )
        with databases.all_of_a_pool(pooled, "source", 3) as cursors:
            for cursor in cursors:
                cursor.execute(left)
                assert cursor.fetchall() == [("on", "0", 0)]


@pytest.mark.parametrize(
    ("mode", "size", "reason"), [("statement", 8, "transaction or session mode"), ("transaction", 3, "max_connections")]
)
@pytest.mark.by_default("embedded|statement")
def test_a_pooler_that_cannot_serve_a_run_is_refused_with_the_reason(either_lab, mode, size, reason):
    lab = both(either_lab, ROWS.format(3))
    with databases.pooler(lab.postgres, mode, size) as pooled:
        lab.change(source=lab.settings["source"] | {"url": pooled.url("source")})
        assert reason in lab("check", expect=1)["error"]


def test_iam_tokens_are_made_for_each_login_and_an_expired_one_is_replaced(spark_lab):
    lab, user, seen = differing(spark_lab, 2000), new_name(), []
    lab.source.sql(f"CREATE ROLE {user} LOGIN; GRANT SELECT ON {lab.settings['source']['table']} TO {user}")
    with databases.iam_front(lab.postgres, user) as front:

        def accepts(token, client):
            """The first token that Spark is given has expired by the time its tasks log in."""
            by_spark = "TimeZone" in client
            seen.append((by_spark, token))
            first = next((each for spark, each in seen if spark), None)
            if has_expired := by_spark and token == first and sum(spark for spark, _ in seen) > 1:
                eventually(
                    lambda: f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}" > token["X-Amz-Date"]
                )  # or the next is the same
            return not has_expired

        front.accepts = accepts
        url = f"postgresql://{user}@127.0.0.1:{front.port}/source"
        lab.change(source=lab.settings["source"] | {"url": url, "iam_auth": True})
        assert "SSL" in lab("full", expect=1)["error"]
        outcome = lab.change(source=lab.settings["source"] | {"sslmode": "disable"})("full", expect=3)
    assert lab.classes(outcome) == [("7", "value_mismatch")]
    assert "outlasted its IAM token" in outcome["notes"][0]
    assert {(token["address"], token["Action"], token["DBUser"]) for _, token in seen} == {
        (f"127.0.0.1:{front.port}", "connect", user)
    }
    made = [datetime.strptime(token["X-Amz-Date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC) for _, token in seen]
    assert made[-1] > made[0]
    sealed = "".join(file.read_text() for file in lab.evidence.rglob("*.json"))
    assert not any(token["X-Amz-Signature"] in outcome.out + outcome.err + sealed for _, token in seen)
    assert "no password" in lab.change(source=lab.settings["source"] | {"password": "pasted"})("full", expect=2).err


def test_postgresql_18(spark, tmp_path, capsys):
    with databases.serving(programs=postgres_18()) as server:
        lab = differing(Lab(server, tmp_path, capsys))
        # Version 18 lets old rows break a NOT NULL.
        table = lab.settings["target"]["table"]
        lab.target.sql(f"INSERT INTO {table} (amount) VALUES (1); ALTER TABLE {table} ADD NOT NULL id NOT VALID")
        lab("check", expect=0)
        for strategy in STRATEGIES:
            outcome = lab("full", "--strategy", strategy, expect=3)
            assert lab.classes(outcome) == [("7", "value_mismatch"), (None, "null_key")]
        assert lab.manifest(outcome)["read_points"][0]["source"]["version"].startswith("18.")


def test_a_logical_replica_is_read_only_while_its_subscription_works(lab):
    table, name = both(lab, ROWS.format(3)).settings["source"]["table"], new_name()
    lab.postgres.sql("postgres", f"CREATE TABLE {table} (id int); CREATE PUBLICATION {name} FOR TABLE {table}")
    options = "create_slot = false, enabled = false, copy_data = false"
    publisher = lab.postgres.url("postgres")
    lab.source.sql(f"CREATE SUBSCRIPTION {name} CONNECTION '{publisher}' PUBLICATION {name} WITH ({options})")
    assert f"subscription {name} is disabled" in lab("full", expect=1)["error"]
    lab.source.sql(f"ALTER SUBSCRIPTION {name} ENABLE")  # its worker dies, since it has no slot
    eventually(lambda: "has no worker" in lab("full").json.get("error", ""))
    lab.postgres.sql("postgres", f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')")
    assert "logical replica" in eventually(lambda: lab("full").json.get("notes"))[0]
    lab.source.sql(f"DROP SUBSCRIPTION {name}")


def test_the_embedded_engine_makes_a_token_for_each_of_its_readers(lab):
    user, tokens = new_name(), []
    differing(lab, 2000).source.sql(
        f"CREATE ROLE {user} LOGIN; GRANT SELECT ON {lab.settings['source']['table']} TO {user}"
    )
    with databases.iam_front(lab.postgres, user) as front:
        front.accepts = lambda token, _: tokens.append(token) or True
        url = f"postgresql://{user}@127.0.0.1:{front.port}/source"
        lab.change(source=lab.settings["source"] | {"url": url, "iam_auth": True, "sslmode": "disable"})
        outcome = lab("full", "--strategy", "rows", expect=3)
    assert lab.classes(outcome) == [("7", "value_mismatch")]
    assert {(token["Action"], token["DBUser"]) for token in tokens} == {("connect", user)}
