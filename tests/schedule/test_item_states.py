"""An item closes only when its own row was compared, and an incident is repaired only when its items are closed."""

import pytest

from support.banks import august
from support.ledger import A, B, C, Ledger
from tieout.run.lag import Lag

pytestmark = pytest.mark.in_memory
WAIVER = {"name": "w", "reason": "r", "until": "2026-08-14", "columns": ["note"], "max_rows": 5, "max_amount": 100}


def states(ledger):
    return [state for _, _, state in ledger.items()]


@pytest.mark.parametrize("period", ["day", None])
def test_a_rerun_of_one_segment_leaves_a_duplicate_open(lab, period):
    ledger = Ledger(lab, noted=True, segments=["note"], period=period)
    run = ledger.sql("target", "INSERT INTO {} VALUES (1, 10, '2026-08-10', NULL, 'y')").daily(A, expect=3)
    lab("rerun", run["run_id"], "--segment", "x", "--reason", "r", expect=3)
    assert ledger.items() == [("1", "duplicate_key", "open")]


@pytest.mark.parametrize(
    ("key", "settings"), [("5", {"repeats": "count"}), ("NULL", {}), ("NULL", {"key": ["id", "note"]})]
)
@pytest.mark.by_default("embedded")
def test_a_row_that_its_key_does_not_name_is_followed_by_its_money(either_lab, key, settings):
    ledger = Ledger(either_lab, noted=True, **settings)
    run = ledger.sql("source", f"INSERT INTO {{}} VALUES ({key}, 9000, '2026-08-12', NULL, 'x')").daily(C, expect=3)
    ledger.sql("source", "UPDATE {} SET day = '2026-08-01' WHERE amount = 9000").rerun(run, expect=3)
    assert (states(ledger), ledger.repairs()[0]) == (["open"], None)
    ledger.sql("source", "DELETE FROM {} WHERE amount = 9000").rerun(run)
    assert (states(ledger), ledger.status(C)) == (["removed"], ["passed"])


@pytest.mark.parametrize(("side", "state"), [("source", "removed"), ("target", "resolved")])
def test_a_duplicate_that_is_deleted_from_the_source_leaves_a_trace(lab, side, state):
    ledger = Ledger(lab).sql(side, "INSERT INTO {} VALUES (5, 9000, '2026-08-12', NULL)")
    run = ledger.daily(C, expect=3)
    ledger.sql(side, "DELETE FROM {} WHERE amount = 9000").rerun(run)
    assert (states(ledger), ledger.status(C)) == ([state], ["passed"])


def test_under_repeats_a_row_that_reaches_the_target_is_resolved(lab):
    ledger, insert = Ledger(lab, repeats="count"), "INSERT INTO {} VALUES (5, 50, '2026-08-12', NULL)"
    run = ledger.sql("source", insert).daily(C, expect=3)
    ledger.sql("target", insert).rerun(run)
    assert states(ledger) == ["resolved"]


def test_under_repeats_a_row_that_leaves_its_segment_stays_open(lab):
    ledger = Ledger(lab, noted=True, segments=["note"], repeats="count")
    run = ledger.sql("source", "INSERT INTO {} VALUES (1, 9000, '2026-08-10', NULL, 'x')").daily(A, expect=3)
    ledger.sql("source", "UPDATE {} SET note = 'y' WHERE amount = 9000")
    lab("rerun", run["run_id"], "--segment", "x", "--reason", "r", expect=3)
    assert states(ledger) == ["open"]


def test_under_repeats_another_wrong_row_of_the_key_keeps_no_fixed_day_failed(lab):
    ledger = Ledger(lab, repeats="count", starts_on=str(august(C)))
    ledger.sql("target", "INSERT INTO {} VALUES (9, 5, '2026-08-12', NULL), (9, 7, '2026-01-01', NULL)")
    run = ledger.daily(C, expect=3)
    ledger.sql("target", "DELETE FROM {} WHERE amount = 5").rerun(run)
    lab("status", expect=0)


def test_a_row_that_is_deleted_while_it_is_waited_for_is_removed(lab, monkeypatch):
    ledger, wait = Ledger(lab, lag="1s"), Lag.wait
    run = ledger.sql("source", "INSERT INTO {} VALUES (7, 9000, '2026-08-12', NULL)").daily(C, expect=3)
    monkeypatch.setattr(Lag, "wait", lambda lag: ledger.sql("source", "DELETE FROM {} WHERE id = 7") and wait(lag))
    ledger.rerun(run)
    assert ("7", "missing_in_target", "removed") in ledger.items()


def test_a_wrong_row_that_a_threshold_allows_may_change_its_day(lab):
    ledger = Ledger(lab, noted=True, thresholds={"rows": 1}).sql("target", "UPDATE {} SET note = 'y' WHERE id = 3")
    ledger.daily(B)
    ledger.sql("both", "UPDATE {} SET day = '2026-08-12' WHERE id = 3").daily(C)
    assert ledger.status(B, C) == ["passed", "passed"]


def test_giving_a_wrong_undated_row_a_date_repairs_nothing(lab):
    ledger = Ledger(lab).sql("source", "INSERT INTO {} VALUES (7, 5000, NULL, NULL)")
    ledger.daily(B, expect=3)
    ledger.sql("source", "UPDATE {} SET day = '2026-08-01' WHERE id = 7").daily(C, expect=None)
    assert ledger.repairs()[0] is None
    lab("status", expect=3)


@pytest.mark.parametrize("settings", [{"row_check": "none"}, {"waivers": [WAIVER]}])
def test_an_approved_leniency_repairs_nothing(lab, settings):
    ledger = Ledger(lab, noted=True).sql("target", "UPDATE {} SET note = 'y' WHERE id = 5")
    ledger.daily(C, expect=3)
    lab.change(**settings)
    ledger.approve(ledger.daily(C)["unapproved_change"])
    assert ledger.repairs() == [None]


def test_a_lower_cap_has_its_days_run_again(lab):
    ledger = Ledger(lab, noted=True, waivers=[WAIVER]).sql("target", "UPDATE {} SET note = 'y' WHERE id IN (1, 3, 4)")
    ledger.daily(A), ledger.daily(B)
    lab.change(waivers=[WAIVER | {"max_rows": 1}])
    ledger.daily(C, expect=3)
    assert ledger.status(A, B) == ["passed", "failed"]


def test_an_acceptance_does_not_stand_in_for_a_waiver_that_has_ended(lab):
    ledger = Ledger(lab, noted=True, waivers=[WAIVER]).sql("target", "UPDATE {} SET note = 'y' WHERE id = 5")
    ledger.daily(C)
    ledger.after(15).lab("discrepancies", "--accept", "5", "--reason", "r", "--until", "2026-12-31", expect=0)
    assert ledger.status(C) == ["failed"]


@pytest.mark.parametrize(("key", "settings"), [("5", {"repeats": "count"}), ("NULL", {})])
def test_a_deleted_row_is_removed_though_another_wrong_row_has_its_key_and_day(lab, key, settings):
    ledger = Ledger(lab, **settings)
    ledger.sql("source", f"INSERT INTO {{}} VALUES ({key}, 9000, '2026-08-12', NULL), ({key}, 1, '2026-08-12', NULL)")
    run = ledger.daily(C, expect=3)
    ledger.sql("source", "DELETE FROM {} WHERE amount = 9000").rerun(run, expect=3)
    assert [item["amount_delta"] for item in lab("discrepancies", "--state", "removed").json] == ["-9000.00"]


def test_an_accepted_duplicate_is_open_again_when_its_money_changes(lab):
    ledger = Ledger(lab).sql("target", "INSERT INTO {} VALUES (5, 51, '2026-08-12', NULL)")
    run = ledger.daily(C, expect=3)
    lab("discrepancies", "--accept", "5", "--reason", "r", "--until", "2026-12-31", expect=0)
    ledger.sql("target", "UPDATE {} SET amount = 9000 WHERE amount = 51").rerun(run, expect=3)
    assert states(ledger) == ["open"]
