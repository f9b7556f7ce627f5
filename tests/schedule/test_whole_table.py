"""The line of the whole table goes stale as a day's does."""

import pytest

from support.ledger import C, Ledger

pytestmark = pytest.mark.in_memory
WAIVER = {"name": "w", "reason": "r", "until": "2026-08-20", "columns": ["note"], "max_rows": 5, "max_amount": 1}


def test_with_no_period_a_later_pass_says_nothing_of_a_quarter_that_failed(lab):
    ledger = Ledger(lab, period=None).sql("target", "UPDATE {} SET amount = 1 WHERE id = 1")
    lab("full", expect=3)
    ledger.sql("target", "UPDATE {} SET amount = 10 WHERE id = 1").after(135)  # mid-December
    lab("full", expect=0)
    assert [lab("status", "--quarter", quarter).code for quarter in ("2026Q3", "2026Q4")] == [3, 0]


def test_with_no_period_a_lower_limit_makes_a_pass_with_drift_stale(lab):
    ledger = Ledger(lab, period=None, columns={"id": None, "amount": {"tolerance": "1"}}, thresholds={"sum": "5%"})
    ledger.sql("target", "UPDATE {} SET amount = 9.1 WHERE id = 1")
    run = lab("full", expect=0)
    lab.change(thresholds={"sum": "0.01%"})("rerun", run["run_id"], "--key", "2", "--reason", "r")
    assert ledger.status("all") == ["missing"]


def test_it_is_not_passed_while_its_undated_rows_fail(lab):
    ledger = Ledger(lab)
    lab("full", expect=0)
    ledger.sql("source", "INSERT INTO {} VALUES (9, 9, NULL, NULL)").daily(C, expect=3)
    assert ledger.status("all", "undated") == ["missing", "failed"]


def test_nor_once_its_waiver_has_ended(lab):
    ledger = Ledger(lab, noted=True, waivers=[WAIVER]).sql("target", "UPDATE {} SET note = 'y' WHERE id = 1")
    lab("full", expect=0)
    assert ledger.status("all") + ledger.after(25).status("all") == ["passed", "missing"]


@pytest.mark.parametrize("period", ["day", None])
@pytest.mark.by_default("embedded")
def test_the_segments_of_rows_in_no_day_are_weighed_too(either_lab, period):
    columns = {"id": None, "day": None, "amount": {"tolerance": "1"}}
    ledger = Ledger(either_lab.sized(chunk_rows=4), period=period, columns=columns, segments=["id"])
    ledger.sql("both", "UPDATE {} SET day = NULL WHERE id < 3")
    ledger.sql("target", "UPDATE {} SET amount = 10.5 WHERE id = 1; UPDATE {} SET amount = 19.5 WHERE id = 2")
    either_lab("daily", expect=3)
    assert ledger.status("undated" if period else "all") == ["failed"]
