"""Pages, tickets and the index, through outages."""

import pytest
from deltalake import DeltaTable

from support.pagers import ROUTING_KEY
from support.tables import SnowflakeTables, new_name

# The real command, killed for good just after its Nth write to the evidence store.


@pytest.fixture
def failing(spark, books, pagers):
    books.in_target("UPDATE {} SET amount = amount - 10.51 WHERE id = 3")
    return books.change(alerts=pagers.settings, segments=["payee"])


def test_a_failure_pages_and_opens_a_ticket_through_429_5xx_and_a_time_out(failing, pagers):
    pagers.trouble = {"pagerduty": [429, 503, "hang"], "servicenow": [429, None, "hang"]}
    outcome = failing.day(10, expect=3)
    ((key, alert),) = pagers.alerts.items()
    for expected in ("CTL-1", "2026-08-10", "-10.51", "worst segment p3", f"tieout discrepancies {failing.path}"):
        assert expected in alert["summary"]
    assert (alert["severity"], len(pagers.tickets)) == ("critical", 2)
    check = outcome.check("sum_match")
    assert (check["incident_id"], check["pagerduty_incident"], check["servicenow_ticket"]) == (
        outcome["incident_id"],
        key,
        "INC0000002",
    )
    assert "incident_id" not in outcome.check("count_match")

    assert (
        "--cause and --remediation"
        in failing("incident", "--id", outcome["incident_id"], "--cause", "a hot-fix", expect=2).err
    )
    failing("incident", "--id", outcome["incident_id"], "--cause", "a hot-fix", "--remediation", "reloaded", expect=0)
    failing("incident", "--id", outcome["incident_id"], "--review", "writes are now reviewed", expect=0)
    (incident,) = failing("incident").json
    assert (incident["state"], incident["cause"], incident["review"]) == (
        "closed",
        "a hot-fix",
        "writes are now reviewed",
    )
    assert incident["investigation_outcome_ref"].endswith("/outcome-2")
    assert "tieout rerun" in incident["runbook"]


def test_while_they_are_down_the_evidence_is_sealed_and_delivery_resumes(failing, pagers):
    pagers.trouble = {"pagerduty": [400, 400], "servicenow": [500] * 3 + [401]}
    outcome = failing.day(10, expect=3)
    assert (pagers.requests.count("pagerduty"), pagers.alerts, "servicenow_ticket" in outcome.json) == (1, {}, False)
    assert ROUTING_KEY not in outcome.err + outcome.out
    assert [problem.split()[0] for problem in outcome["undelivered"]] == ["PagerDuty", "ServiceNow"]
    failing("verify", expect=0)
    failing("sync", expect=1)
    failing.day(11)
    failing("sync", expect=0)
    assert (len(pagers.alerts), len(pagers.tickets), pagers.requests.count("pagerduty")) == (1, 2, 3)


@pytest.mark.parametrize(
    "down",
    [
        {"output": {"delta": "delta", "evidence": "s3://bucket/sox"}},
        {"signing": {"key_id": "kms", "kms_key": "alias/x"}},
    ],
    ids=["s3", "kms"],
)
def test_when_the_store_or_the_key_is_down_it_pages_anyway(books, pagers, down):
    books.change(alerts=pagers.settings, **down)
    assert books.day(10, expect=1)["status"] == "error"
    (alert,) = pagers.alerts.values()
    assert "CTL-1 could not be checked for 2026-08-10" in alert["summary"]


@pytest.mark.parametrize("kind", ["postgres", "snowflake", "delta"])
def test_the_index_holds_pointers_and_can_be_rebuilt(books, snowflake, kind):
    table = new_name()
    if kind == "delta":
        index = {"type": "delta", "path": "index"}

        def rows():
            return [
                (row["kind"], row["sha256"])
                for row in DeltaTable(books.folder / "index").to_pyarrow_table().to_pylist()
            ]

        def spoil():
            DeltaTable(books.folder / "index").update({"sha256": "'wrong'"})
    else:
        engine = books.target if kind == "postgres" else SnowflakeTables(snowflake.login)
        index = books.target.side(table) if kind == "postgres" else snowflake.login | {"table": table}

        def rows():
            return engine.sql(f"SELECT kind, sha256 FROM {table}")

        def spoil():
            engine.sql(f"UPDATE {table} SET sha256 = 'wrong'")

    books.change(output=books.settings["output"] | {"index": index})
    books.day(10)
    assert "warning" not in books.day(11).err
    first = sorted(rows())
    assert [row[0] for row in first] == ["look_back", "manifest", "manifest", "run", "run", *["start"] * 3]
    assert ("run", books("verify")["checkpoint"].partition(":")[2]) in first
    spoil()
    books("sync", "--rebuild-index", expect=0)
    assert sorted(rows()) == first
