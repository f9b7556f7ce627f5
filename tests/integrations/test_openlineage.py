"""OpenLineage's own client posts each run's event to a server on loopback."""

import json
from urllib.parse import urlsplit


def assertions(event):
    found = event["inputs"][1]["inputFacets"]["dataQualityAssertions"]["assertions"]
    return {each["assertion"]: each for each in found}


def test_each_run_has_one_event_even_after_an_outage(books, listeners):
    books.day(10)
    books.change(
        alerts={"openlineage": {"url": f"http://127.0.0.1:{listeners.server_port}", "api_key": "a-secret-key"}}
    )
    books.day(10)
    books.target.sql(f"DELETE FROM {books.settings['target']['table']} WHERE day = '2026-08-11' AND id % 2 = 0")
    listeners.refuses = lambda body: True
    failed = books.day(11, expect=3)
    assert "did not take the event" in failed["undelivered"][0]
    listeners.refuses = lambda body: False
    books("sync", expect=0), books("sync", expect=0), books("verify", expect=0)
    first, second = listeners.posts
    assert [(each["eventType"], assertions(each)["period_reconciled"]["success"]) for each in (first, second)] == [
        ("COMPLETE", True),
        ("FAIL", False),
    ]
    count = assertions(second)["count_match"]
    assert (count["success"], count["expected"], count["actual"]) == (False, "30", str(failed["target_rows"]))
    address, table = urlsplit(books.postgres.url("target")), books.settings["target"]["table"].rpartition(".")[2]
    assert (second["inputs"][1]["namespace"], second["inputs"][1]["name"]) == (
        f"postgres://{address.hostname}:{address.port}",
        f"target.public.{table}",
    )
    assert second["run"]["facets"]["nominalTime"]["nominalStartTime"].startswith("2026-08-11T00:00")
    assert "a-secret-key" not in json.dumps(books.manifest(failed))


def test_a_pass_that_awaits_approval_is_not_reconciled(books, listeners):
    books.change(alerts={"openlineage": {"url": f"http://127.0.0.1:{listeners.server_port}"}}).day(10)
    books.change(thresholds={"rows": 99}).day(11)
    assert [assertions(event)["period_reconciled"]["success"] for event in listeners.posts] == [True, False]


def test_nor_is_a_range_with_empty_days_or_a_day_whose_rows_were_not_compared(books, listeners):
    books.change(row_check="none", alerts={"openlineage": {"url": f"http://127.0.0.1:{listeners.server_port}"}}).day(10)
    books("full", "--from", "2026-08-10", "--to", "2026-08-14", expect=0)
    books("full", "--from", "2026-08-10", "--to", "2026-08-12", expect=0)
    assert [assertions(event)["period_reconciled"]["success"] for event in listeners.posts] == [False, False, True]
