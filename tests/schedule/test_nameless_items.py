"""A row with a NULL key, or any row under `repeats`, is followed by its key and its money."""

import pytest

from support.ledger import A, B, C, Ledger

pytestmark = pytest.mark.in_memory
NAMELESS = pytest.mark.parametrize(("key", "settings"), [("9", {"repeats": "count"}), ("NULL", {})])


def test_under_matching_a_redated_row_with_a_null_in_its_key_stays_open(lab):
    ledger = Ledger(lab, noted=True, key=["id", "note"], matching=[{"name": "m", "same": []}])
    run = ledger.sql("target", "INSERT INTO {} VALUES (NULL, 9000, '2026-08-12', NULL, 'x')").daily(C, expect=3)
    ledger.sql("target", "UPDATE {} SET day = '2026-08-01' WHERE amount = 9000").rerun(run, expect=None)
    assert ledger.gate() == (3, ["open"])


def test_under_repeats_a_late_twin_does_not_resolve_a_redated_row(lab):
    ledger = Ledger(lab, repeats="count").edit("target", arrived_at="updated_at")
    ledger.sql("both", "INSERT INTO {} VALUES (9, 9000, '2026-08-12', '2026-08-13 04:30Z')")
    run = ledger.sql("source", "INSERT INTO {} VALUES (9, 9000, '2026-08-12', NULL)").daily(C, expect=3)
    ledger.sql("source", "UPDATE {} SET day = '2026-08-01' WHERE id = 9 AND updated_at IS NULL")
    ledger.rerun(run, expect=None)
    assert (lab("status").code, "open" in ledger.gate()[1]) == (3, True)


def test_under_repeats_a_mismatch_whose_rows_get_different_dates_stays_open(lab):
    ledger = Ledger(lab, repeats="count").sql("target", "UPDATE {} SET amount = 9000 WHERE id = 5")
    run = ledger.daily(C, expect=3)
    ledger.sql("source", "UPDATE {} SET day = '2026-08-01' WHERE id = 5")
    ledger.sql("target", "UPDATE {} SET day = '2026-08-02' WHERE id = 5").rerun(run, expect=None)
    assert ledger.gate() == (3, ["open"])


@NAMELESS
def test_a_row_that_is_redated_within_a_range_is_not_closed(lab, key, settings):
    ledger = Ledger(lab, **settings).sql("target", f"INSERT INTO {{}} VALUES ({key}, 9000, '2026-08-10', NULL)")
    ledger.daily(A, expect=3)
    ledger.sql("target", "UPDATE {} SET day = '2026-08-11' WHERE amount = 9000").full(expect=3)
    assert (set(ledger.gate()[1]), ledger.repairs()) == ({"open"}, [None, None])


@NAMELESS
def test_a_row_that_takes_the_amount_of_another_item_is_not_closed(lab, key, settings):
    ledger = Ledger(lab, **settings)
    ledger.sql("target", f"INSERT INTO {{}} VALUES ({key}, 5, '2026-08-12', NULL), ({key}, 7, '2026-08-12', NULL)")
    run = ledger.daily(C, expect=3)
    ledger.sql("target", "UPDATE {} SET amount = 5 WHERE amount = 7").rerun(run, expect=3)
    assert set(ledger.gate()[1]) == {"open"}


@NAMELESS
def test_one_of_two_equal_rows_that_is_redated_stays_open_when_the_other_is_deleted(lab, key, settings):
    ledger = Ledger(lab, **settings)
    rows = f"({key}, 5, '2026-08-12', NULL), ({key}, 5, '2026-08-12', '2026-08-01 00:00Z')"
    run = ledger.sql("target", f"INSERT INTO {{}} VALUES {rows}").daily(C, expect=3)
    ledger.sql("target", "UPDATE {} SET day = '2026-08-01' WHERE amount = 5 AND updated_at IS NULL").rerun(
        run, expect=3
    )
    ledger.sql("target", "DELETE FROM {} WHERE amount = 5 AND updated_at IS NOT NULL").rerun(run, expect=3)
    assert ledger.gate()[0] == 3
    ledger.sql("target", "DELETE FROM {} WHERE amount = 5").rerun(run)


@pytest.mark.parametrize(
    ("key", "settings", "amount"),
    [("9", {"repeats": "count", "amount": None}, "amount"), ("NULL", {}, ["id", "amount"])],
    ids=["a first amount under repeats", "another first amount with a NULL key"],
)
def test_a_neutral_edit_of_amount_does_not_lose_a_redated_row(lab, key, settings, amount):
    ledger = Ledger(lab, **settings).sql("target", f"INSERT INTO {{}} VALUES ({key}, 9000, '2026-08-12', NULL)")
    run = ledger.daily(C, expect=3)
    lab.change(amount=amount)
    ledger.sql("target", "UPDATE {} SET day = '2026-08-01' WHERE amount = 9000").rerun(run, expect=None)
    assert ledger.gate() == (3, ["open"])


def test_another_days_equal_row_does_not_stand_for_a_redated_one(lab):
    ledger = Ledger(lab).sql(
        "target", "INSERT INTO {} VALUES (NULL, 5, '2026-08-10', NULL), (NULL, 5, '2026-08-11', NULL)"
    )
    ledger.daily(A, expect=3), ledger.daily(B, expect=3)
    ledger.sql("target", "UPDATE {} SET day = '2026-08-01' WHERE id IS NULL AND day = '2026-08-10'").full(expect=3)
    assert (ledger.status(A), len(lab("discrepancies").json)) == (["failed"], 2)
