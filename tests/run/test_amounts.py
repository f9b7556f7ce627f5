"""Several amounts, and a cap for each currency."""

import pytest

ROWS = """SELECT id, id * 1.25 AS fare, 2.00 AS tip, (ARRAY['EUR', 'JPY'])[1 + id % 2] AS currency,
DATE '2026-08-10' AS day FROM generate_series(1, 20) id"""


@pytest.fixture
def rides(lab):
    target = lab.target.select(ROWS)
    lab.in_target = lambda statement: lab.target.sql(statement.format(target["table"]))
    return lab.control(lab.source.select(ROWS), target, amount=["fare", "tip"], currency="currency", period="day")


def sums(outcome):
    checks = (check for check in outcome["checks"] if check["metric_type"] == "sum_match")
    return {(check.get("measure"), check["currency"]): (check["raw_delta"], check["status"]) for check in checks}


def test_each_has_its_own_totals_and_bridge(rides, engine):
    rides.in_target("UPDATE {0} SET tip = -tip WHERE id = 2; DELETE FROM {0} WHERE id = 3")
    outcome = rides("daily", "--date", "2026-08-10", expect=3)
    assert sums(outcome) == {
        (None, "EUR"): ("0.00", "pass"),
        (None, "JPY"): ("-3.75", "fail"),
        ("tip", "EUR"): ("-4.00", "fail"),
        ("tip", "JPY"): ("-2.00", "fail"),
    }
    lines = [(line["class"], line["currency"], line["net"]) for line in outcome["further_amounts"]["tip"]["bridge"]]
    assert lines == [("value_mismatch", "EUR", "-4.00"), ("missing_in_target", "JPY", "-2.00")]
    rides("report", "--out", page := rides.folder / "report.html", expect=0)
    assert "target total, tip EUR" in page.read_text()


def test_a_further_amount_fails_a_run_that_compares_no_row_and_one_of_many_chunks(rides):
    rides.in_target("UPDATE {} SET tip = tip + 0.4")
    rides.change(
        row_check="none", columns={"id": None, "fare": None, "tip": {"tolerance": 1}, "currency": None, "day": None}
    )
    assert sums(rides("daily", "--date", "2026-08-10", expect=3))["tip", "EUR"] == ("4.00", "fail")
    assert sums(rides.sized(chunk_rows=8)("full", expect=3))["tip", "JPY"] == ("4.00", "fail")
    assert rides.change(amount="fare")("full", expect=0)["unapproved_change"]


def test_a_waivers_cap_holds_for_every_amount(rides):
    rides.in_target("UPDATE {} SET tip = 9 WHERE id = 2")
    waiver = {"name": "tips", "reason": "known", "until": "2999-01-01", "columns": "tip", "max_rows": 5}
    rides.change(waivers=[waiver | {"max_amount": {"EUR": 7}}])("full", expect=0)
    for cap in ({"EUR": "6.99"}, {"JPY": 100}):
        rides.change(waivers=[waiver | {"max_amount": cap}])("full", expect=3)


@pytest.mark.parametrize("fault", ["currency = 'JPY'", "tip = 1666.683333333333333366667", "tip = 1e30"])
def test_no_waiver_covers_money_that_its_cap_would_miss(rides, fault):
    rides.in_target(f"UPDATE {{}} SET {fault} WHERE id = 2")
    waiver = {"name": "one", "reason": "known", "until": "2999-01-01", "keys": "2", "max_rows": 5, "max_amount": 5}
    assert rides.change(waivers=[waiver])("full", expect=3).check("hash_match")["status"] == "fail"


def test_a_cap_for_each_currency(rides):
    rides.in_target("UPDATE {} SET fare = fare + 1 WHERE id IN (2, 3)")
    outcome = rides.change(thresholds={"sum": "50%", "rows": 9, "sum_cap": {"EUR": "0.99", "JPY": 100}})(
        "full", expect=3
    )
    assert [sums(outcome)[None, currency][1] for currency in ("EUR", "JPY")] == ["fail", "pass"]
