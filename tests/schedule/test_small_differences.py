"""Differences that a tolerance or a waiver allows in each row must not add up unseen, whichever run meets them."""

import pytest

from support.banks import august
from support.ledger import A, B, C, Ledger
from support.steps import before
from tieout.run import reconcile
from tieout.run.lag import Lag

pytestmark = pytest.mark.in_memory
TOLERANT = {"id": None, "day": None, "amount": {"tolerance": "1"}}
WAIVER = {"name": "w", "reason": "r", "until": "2026-12-31", "columns": ["note"], "max_rows": 5, "max_amount": 1}
DRIFT = "UPDATE {} SET amount = amount - 0.9 WHERE id = %d"


@pytest.mark.parametrize(("limit", "status"), [("0.01%", "failed"), ("5%", "passed")])
@pytest.mark.by_default("embedded|failed")
def test_late_rows_inside_a_tolerance_count_towards_the_sum(either_lab, limit, status):
    ledger = Ledger(either_lab, columns=TOLERANT, thresholds={"sum": limit}).edit("target", arrived_at="updated_at")
    ledger.sql("target", "UPDATE {} SET amount = amount - 1, updated_at = '2026-08-13 04:30:00+00' WHERE id >= 5")
    assert ledger.daily(C, expect=None).check("sum_match")["unexplained_delta"] == "-2.00"
    assert ledger.status(C) == [status]


@pytest.mark.parametrize(("limit", "status"), [("0.01%", "failed"), ("5%", "passed")])
def test_swept_rows_inside_a_tolerance_are_judged_with_their_whole_day(lab, limit, status):
    ledger = Ledger(lab, columns=TOLERANT, thresholds={"sum": limit}, recheck_days=0)
    ledger.edit("target", arrived_at="updated_at").after(A).daily(A)
    ledger.sql("source", "INSERT INTO {} VALUES (101, 10, '2026-08-10', NULL)")
    ledger.sql("target", "INSERT INTO {} VALUES (101, 9, '2026-08-10', '2026-08-11 12:00:00+00')")
    ledger.after(B).daily(B, expect=None)
    assert ledger.status(A) == [status]


@pytest.fixture
def capped(lab):
    """The month may drift by 1.00, so by one row of `DRIFT` and not by two."""
    return Ledger(lab, columns=TOLERANT, thresholds={"sum": "5%", "month_to_date": 1})


def test_the_months_drift_fails_an_earlier_day_that_drifts_last(capped):
    capped.sql("target", DRIFT % 3).daily(A), capped.daily(B)
    capped.sql("target", DRIFT % 1).daily(C, expect=3)
    assert capped.status(A, B) == ["failed", "passed"]


def test_a_range_passes_no_day_that_takes_the_month_past_its_limit(capped):
    capped.sql("target", DRIFT % 1).sql("target", DRIFT % 3).full(expect=None)
    assert capped.status(A, B, C) == ["passed", "missing", "passed"]
    capped.daily(B, expect=3)


@pytest.mark.parametrize("is_range", [False, True])
def test_a_lower_limit_has_a_day_with_tolerated_rows_run_again(capped, is_range):
    capped.sql("target", DRIFT % 1)
    capped.full() if is_range else capped.daily(A)
    capped.lab.change(thresholds={"sum": "0.01%", "month_to_date": 1})
    capped.daily(B, expect=3)
    assert capped.status(A) == ["failed"]


def test_a_range_clears_no_failed_segment_sum_of_a_waived_row(lab):
    ledger = Ledger(lab, noted=True, segments=["note"], waivers=[WAIVER])
    ledger.sql("target", "UPDATE {} SET note = 'y' WHERE id = 1").daily(A, expect=3)
    ledger.full(expect=None)
    assert ledger.status(A) == ["failed"]


def test_drift_that_a_range_has_seen_fixed_no_longer_counts(capped):
    capped.sql("target", DRIFT % 1).daily(A), capped.daily(B)
    capped.sql("target", "UPDATE {} SET amount = 10 WHERE id = 1").full()
    capped.sql("target", DRIFT % 5).daily(C, expect=0)


def test_a_range_counts_the_drift_of_a_day_that_it_cannot_judge(lab):
    thresholds = {"sum": "5%", "month_to_date": 1}
    ledger = Ledger(lab, noted=True, columns=TOLERANT | {"note": None}, thresholds=thresholds, waivers=[WAIVER])
    ledger.sql("target", "UPDATE {} SET note = 'y' WHERE id = 2").sql("target", DRIFT % 1).daily(A)
    ledger.sql("target", DRIFT % 3).full(expect=None)
    assert ledger.status(A, B) == ["passed", "missing"]


@pytest.mark.parametrize("is_range", [False, True])
def test_a_day_that_is_run_again_keeps_the_allowance_of_the_months_largest(lab, is_range):
    ledger = Ledger(lab, columns=TOLERANT, thresholds={"sum": "5%"})
    ledger.sql("both", "UPDATE {} SET amount = 9000 WHERE id = 3").sql("target", DRIFT % 1).sql("target", DRIFT % 5)
    ledger.full() if is_range else [ledger.daily(day) for day in (A, B, C)]
    ledger.daily(A, expect=0)


def test_a_lower_limit_also_applies_to_segments_whose_drift_cancels(lab):
    ledger = Ledger(lab, noted=True, columns=TOLERANT | {"note": None}, segments=["note"], thresholds={"sum": "10%"})
    ledger.sql("both", "UPDATE {} SET note = 'y' WHERE id = 2").sql("target", DRIFT % 1).sql("source", DRIFT % 2)
    ledger.daily(A)
    lab.change(thresholds={"sum": "0.01%"})
    ledger.daily(B, expect=3)


@pytest.mark.parametrize("is_range", [False, True])
def test_a_range_passes_no_earlier_day_that_drifts_last(capped, is_range):
    capped.sql("target", DRIFT % 3)
    capped.full() if is_range else [capped.daily(day) for day in (A, B, C)]
    capped.sql("target", DRIFT % 1).full(expect=None)
    assert capped.status(A, B, C) == ["failed", "passed", "passed"]


def test_days_that_are_run_side_by_side_add_up(capped, monkeypatch):
    capped.sql("target", DRIFT % 1).sql("target", DRIFT % 3)
    before(monkeypatch, "conclude", lambda: capped.daily(A), of=reconcile)
    capped.daily(B, expect=3)
    assert capped.status(A, B) == ["passed", "failed"]


def test_passes_that_an_approval_lets_count_all_at_once_add_up(capped):
    backfill = ("daily", "--from", august(A), "--to", august(C))
    lab = capped.sql("target", DRIFT % 1).sql("target", DRIFT % 3).sql("target", DRIFT % 5).lab
    lab.change(columns=dict.fromkeys(TOLERANT))(*backfill, expect=3)
    lab.change(columns=TOLERANT)(*backfill)
    capped.approve(lab("changes").json[-1]["change_id"])
    assert capped.status(A, B, C) == ["passed", "missing", "missing"]


def test_restamped_rows_inside_a_tolerance_count_towards_the_month(capped):
    capped.edit("target", arrived_at="updated_at").lab.change(recheck_rows=0)
    capped.sql("target", DRIFT % 3).after(A).daily(A), capped.after(B).daily(B)
    capped.sql("target", "UPDATE {} SET amount = amount - 0.9, updated_at = '2026-08-12 12:00:00+00' WHERE id = 2")
    capped.after(C).daily(C, expect=3)
    assert capped.status(A, B) == ["failed", "passed"]


def test_a_corrected_row_no_longer_cancels_anothers_difference(lab):
    ledger = Ledger(lab, columns=TOLERANT, thresholds={"sum": "1%"}, recheck_rows=0)
    ledger.edit("target", updated_at="updated_at").sql("target", DRIFT % 1)
    ledger.sql("target", "UPDATE {} SET amount = 20.9 WHERE id = 2").after(A).daily(A)
    ledger.sql("target", "UPDATE {} SET amount = 20, updated_at = '2026-08-11 12:00:00+00' WHERE id = 2")
    ledger.after(B).daily(B, expect=3)
    assert ledger.status(A) == ["failed"]


def test_a_lower_count_limit_has_a_day_run_again(lab):
    ledger = Ledger(lab, row_check="none", thresholds={"count": 2, "sum": "50%"})
    ledger.sql("target", "DELETE FROM {} WHERE id = 1").daily(A)
    lab.change(thresholds={"count": 0, "sum": "50%"})
    ledger.daily(B, expect=3)
    assert ledger.status(A) == ["failed"]


@pytest.mark.parametrize("edit", [{"currency": "note"}, {"amount": ["tip", "amount"]}], ids=["currency", "order"])
def test_the_months_drift_survives_a_neutral_edit(lab, edit):
    columns = TOLERANT | {"note": None, "tip": {"source": "id", "target": "id"}}
    ledger = Ledger(lab, noted=True, columns=columns, thresholds={"sum": "5%", "month_to_date": 1}, recheck_rows=0)
    ledger.sql("target", DRIFT % 1).sql("target", DRIFT % 3).daily(A)
    lab.change(**edit)
    ledger.daily(B, expect=3)
    assert ledger.status(A, B) == ["failed", "passed"]


def test_a_range_weighs_a_row_that_arrives_inside_a_tolerance_with_its_own_day(lab, monkeypatch):
    ledger = Ledger(lab, noted=True, columns=TOLERANT | {"note": None}, lag="2s", thresholds={"sum": "1%"})
    ledger.sql("both", "UPDATE {} SET amount = 9000 WHERE id = 6")
    ledger.sql("target", "UPDATE {} SET note = 'y' WHERE id = 1")
    lab.change(starts_on=august(A))
    arrive = "UPDATE {} SET note = 'x', amount = 9.10 WHERE id = 1"
    before(monkeypatch, "wait", lambda: ledger.sql("target", arrive), of=Lag)
    assert ledger.full(expect=None)["discrepancies"] == {"in_flight": 1}
    assert ledger.status(A, B) == ["missing", "passed"]  # 0.90 of 30.00 is 3%


def test_a_failed_days_drift_cancels_no_other_days(capped):
    capped.sql("target", DRIFT % 1).sql("source", DRIFT % 3).sql("target", DRIFT % 5)
    for day in (A, B, C):
        capped.daily(day)
    capped.sql("target", "UPDATE {} SET amount = 400 WHERE id = 4").lab("full", "--from", august(A), "--to", august(B))
    assert sorted(capped.status(A, B, C)) == ["failed", "failed", "passed"]


SURPLUS = "INSERT INTO {} VALUES (%s, %s, '2026-08-12', '2026-08-13 04:30:00+00')"  # after the cut-off


@pytest.mark.parametrize("key", [9, 5], ids=["surplus", "a copy of a row that was on time"])
@pytest.mark.by_default("embedded")
def test_the_threshold_of_rows_allows_no_late_row_that_is_wrong(either_lab, key):
    ledger = Ledger(either_lab, thresholds={"rows": 1, "count": 1}).edit("target", arrived_at="updated_at")
    assert "arrived after the cut-off" in ledger.sql("target", SURPLUS % (key, 900000)).daily(C, expect=3).out
    assert ledger.status(C) == ["failed"]


@pytest.mark.parametrize(("amount", "status"), [(250000, "failed"), (1, "passed")])
@pytest.mark.by_default("embedded")
def test_a_waivers_cap_limits_the_money_of_a_late_row(either_lab, amount, status):
    waiver = {name: value for name, value in WAIVER.items() if name != "columns"} | {"class": "missing_in_source"}
    ledger = Ledger(either_lab, waivers=[waiver]).edit("target", arrived_at="updated_at")
    ledger.sql("target", SURPLUS % (9, amount)).daily(C, expect=None)
    assert ledger.status(C) == [status]
