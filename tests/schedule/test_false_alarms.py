"""Sequences in which nothing is wrong, and nobody must be woken."""

import pytest

from support.banks import SINGLE, Bank, august, line, payout
from support.ledger import A, C, Ledger

pytestmark = pytest.mark.in_memory


def with_arrivals(lab):
    """The target's `updated_at` is its loader's stamp."""
    return Ledger(lab).edit("target", arrived_at="updated_at")


def test_a_first_load_journals_no_day_from_before_the_control_began(lab):
    ledger = with_arrivals(lab).sql("target", "UPDATE {} SET updated_at = TIMESTAMPTZ '2026-08-12 12:00Z'")
    ledger.daily(C)
    assert (lab("incident").json, lab("adjustments").json) == ([], [])


def test_a_passing_quarter_makes_no_day_due(lab):
    Ledger(lab).daily(C)
    lab("full", "--quarter", "2026Q3", expect=0)
    lab("status", expect=0)


def test_a_payment_from_before_the_start_that_clears_after_it_ties(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 58, "5", "A"), line("l", 60, "5", "A"), starts_on=str(august(59)))
    assert bank.in_turn(59, 61) == [0] * 3
    bank.after(64).lab("full", "--quarter", "2026Q3", expect=0)
    assert lab("audit-pack", "--quarter", "2026Q3", "--out", lab.folder / "pack.zip")["to_do"] == []


def test_each_journal_entry_has_the_money_of_the_rows_that_it_counts(lab):
    def arrive(keys, when):
        rows = f"SELECT id, 1, DATE '2026-08-10', TIMESTAMPTZ '2026-08-{when}Z' FROM generate_series({keys}) AS t(id)"
        ledger.sql("both", f"INSERT INTO {{}} {rows}")

    ledger = with_arrivals(lab).after(A)
    lab.change(allow_empty=True)
    arrive("101, 113", "11 04:30")
    assert lab("full", "--from", august(A), "--to", august(A), expect=0)["discrepancies"] == {"late_arrival": 13}
    arrive("201, 215", "18 01:00")
    ledger.after(17).daily(17)
    (entry,) = lab("adjustments").json
    assert (entry["late_event_count"], entry["original_value"], entry["adjusted_value"]) == (28, "30.00", "58.00")
