"""An acceptance holds only while what was accepted is still so, whichever run meets the change."""

import pytest

from support.banks import SINGLE, Bank, august, line, payout

pytestmark = pytest.mark.in_memory
BATCH = {"name": "batch", "same": ["batch"], "many": "target", "days": [0, 2]}
ROWS = payout("big", 3, "9000", None, "B"), payout("small", 4, "1001", None, "B"), line("l", 4, "10000", None, "B")


def accept(lab, *keys, until="2026-12-31"):
    words = [word for key in keys for word in ("--accept", key)]
    lab("discrepancies", *words, "--reason", "r", "--until", until, "--by", "controller", expect=0)


def accepted(lab):
    return sorted(each["key"] for each in lab("discrepancies", "--state", "accepted").json)


def test_it_ends_when_a_row_leaves_its_group_for_a_match_by_hand(lab):
    bank = Bank(lab).open([BATCH], *ROWS, line("late", 6, "9000")).after(6)
    lab("daily", "--from", august(3), "--to", august(6), expect=3)
    accept(lab, "big", "small", "l")
    bank.in_turn(7, 7)
    assert bank.status(3, 4) == ["passed"] * 2
    (made,) = lab("matches", "--source", "late", "--target", "big", "--reason", "r", "--by", "ana", expect=0).json
    lab("matches", "--approve", made["match_id"], "--by", "ben", expect=0)
    bank.daily(3, expect=3)
    assert (bank.status(3, 4), accepted(lab)) == (["passed", "failed"], [])


def test_it_ends_on_a_day_that_is_only_carried(lab):
    cheque = {"name": "cheque", "same": ["reference"], "days": [0, 30], "target_like": {"reference": "CHQ*"}}
    bank = Bank(lab).open([BATCH, cheque], *ROWS, payout("chq", 4, "77", "CHQ1")).after(6)
    lab("daily", "--from", august(3), "--to", august(6))
    accept(lab, "big", "small", "l")
    assert (bank.in_turn(7, 8), bank.status(3, 4)) == ([0, 0], ["passed"] * 2)
    assert (bank.add(without=["big"]).in_turn(9, 9), bank.status(4, 4), accepted(lab)) == ([3], ["failed"], [])


def test_a_shorter_acceptance_replaces_a_longer_one(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "9000", "A")).after(6)
    bank.daily(3, expect=3)
    accept(lab, "p"), accept(lab, "p", until="2026-08-10")
    assert lab("discrepancies", "--state", "accepted").json[0]["accepted_until"] == "2026-08-10"
    bank.daily(3, expect=0)
    bank.in_turn(12, 13)
    assert (bank.status(3, 3), accepted(lab)) == (["failed"], [])


def test_a_range_and_a_day_weigh_the_same_group(lab):
    """The batch number recurs. The 3rd is 1.00 out, and the 20th 9,500.00."""
    rows = payout("big", 3, "9000", None, "B"), payout("small", 3, "1001", None, "B"), line("l", 3, "10000", None, "B")
    later = payout("q", 20, "10000", None, "B"), line("m", 20, "500", None, "B")
    bank = Bank(lab).open([BATCH], *rows, *later).after(25)
    lab("full", "--from", august(3), "--to", august(25), expect=3)
    accept(lab, "big", "small", "l", "q", "m")
    bank.in_turn(26, 26)
    assert bank.status(3, 3)[0] == "passed"
    bank.add(without=["big"]).in_turn(27, 27)
    assert bank.status(3, 3)[0] == "failed"
