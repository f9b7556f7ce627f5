"""With `balances`: an entry that is back-dated before the start holds up the close and the pack."""

import pytest

from support.cash import Cash, Move, september

pytestmark = pytest.mark.in_memory
PAID, LATER = Move("P", 29, 29, "100.00"), Move("N", 36, 36, "1.00")
OLD, BACK_DATED = Move("OLD", -20, None, "7.00"), Move("X", -10, None, "900.00")


def close(lab, *arguments, by="accountant", expect=None):
    return lab("close", "--month", "2026-09", "--by", by, *arguments, expect=expect)


def pack(lab):
    return lab("audit-pack", "--quarter", "2026Q3", "--out", lab.folder / "pack.zip")


def approve_changes(lab):
    for change in (each for each in lab("changes").json if each["state"] == "unapproved"):
        lab("changes", "--approve", change["change_id"], "--by", "controller", "--reason", "agreed", expect=0)


def two_days(lab, *moves):
    cash = Cash(lab).open(PAID, *moves, until=36, starts_on=september(29))
    lab("daily", "--from", september(29), "--to", september(30), expect=0)
    return cash


def reviewed(lab):
    close(lab, expect=0)
    assert close(lab, "--approve", by="controller", expect=0)["state"] == "reviewed"


def test_an_earlier_start_does_not_hide_a_back_dated_entry(lab):
    cash = two_days(lab, OLD)
    assert "changed by 900.00" in cash.write(PAID, OLD, BACK_DATED).daily(30, expect=3)["headline"]
    lab.change(starts_on=september(28))
    cash.range(28, 30)
    assert (close(lab).code, lab("changes").json[-1]["state"]) == (3, "unapproved")


def test_a_shorter_export_does_not_clear_a_back_dated_entry(lab):
    cash = two_days(lab, OLD)
    assert "changed by 900.00" in cash.write(PAID, OLD, BACK_DATED).daily(30, expect=3)["headline"]
    cash.write(PAID).daily(30)
    assert close(lab).code == 3


def test_a_quarter_is_not_complete_once_a_run_has_found_a_back_dated_entry(lab):
    cash = two_days(lab, OLD)
    lab("full", "--quarter", "2026Q3", expect=0)
    assert pack(lab)["to_do"] == []
    assert "changed by 900.00" in cash.write(PAID, OLD, BACK_DATED).daily(31, expect=3)["headline"]
    assert "rows before the start have changed" in pack(lab)["to_do"][0]


def test_the_quarter_ties_after_an_opening_item_was_overdue(lab):
    cheque = Move("CHQ", 27, None, "-3730.00")
    cash = Cash(lab).open(PAID, cheque, until=36, starts_on=september(29), balances=False)
    lab.change(balances={"opening": "76270.00", "opening_items": ["CHQ"]})
    cash.daily(29, expect=3)
    lab("discrepancies", "--accept", "CHQ", "--reason", "post", "--until", "2026-12-31", "--by", "controller", expect=0)
    for day in (27, 29, 30):
        cash.daily(day, expect=0)
    lab("full", "--quarter", "2026Q3", expect=0)
    assert [line["remainder"] for line in pack(lab)["tie_out"]["lines"] if float(line["remainder"])] == []


def test_a_confirmed_opening_leaves_a_month_closed_whose_statements_are_archived(lab):
    later = Move("N", 35, 35, "1.00")
    cash = two_days(lab, OLD, later)
    reviewed(lab)
    cash.range(31, 35, expect=0)
    cash.write(PAID, later, Move("OLDER", -30, None, "0.00"))
    for day in range(1, 33):
        (lab.folder / "in" / f"A{day}.txt").unlink()
    lab.change(balances={"opening": "80000.00", "confirmed_on": september(37)})
    assert cash.daily(36).check("balance")["status"] == "pass"
    approve_changes(lab)
    assert close(lab, "--show")["state"] == "reviewed"


def test_a_back_dated_entry_that_is_deleted_again_still_reopens_the_month(lab):
    cash = two_days(lab, OLD)
    reviewed(lab)
    cash.write(PAID, OLD, BACK_DATED).daily(31, expect=3)
    cash.write(PAID, OLD).daily(30, expect=0)
    assert close(lab, "--show")["state"] == "reopened"


def test_a_withdrawn_confirmation_does_not_let_a_shorter_export_clear_a_back_dated_entry(lab):
    cash = two_days(lab, OLD)
    assert "changed by 900.00" in cash.write(PAID, OLD, BACK_DATED).daily(30, expect=3)["headline"]
    lab.change(balances={"opening": "80000.00", "confirmed_on": september(37)})
    cash.daily(30)  # the second person refuses, so the edit is undone
    lab.change(balances={"opening": "80000.00"})
    cash.write(PAID).daily(30)
    assert close(lab).code == 3


def test_a_purge_after_the_start_has_moved_leaves_a_month_closed_once_it_is_confirmed(lab):
    later = Move("N", 36, 36, "1.00")
    cash = two_days(lab, later)
    cash.range(31, 35, expect=0)
    reviewed(lab)
    lab.change(starts_on=september(35), balances={"opening": "80100.00"})
    cash.daily(36), approve_changes(lab)
    assert close(lab, "--show")["state"] == "reviewed"
    kept = Move("K", 20, None, "0.00")  # so that the export is not taken for one that was cut at the start
    assert "confirmed_on" in cash.write(PAID._replace(booked=None), kept, later).daily(36, expect=3)["headline"]
    lab.change(balances={"opening": "80100.00", "confirmed_on": september(37)})
    cash.daily(36), approve_changes(lab), cash.daily(36, expect=0)
    assert close(lab, "--show")["state"] == "reviewed"


def test_moving_the_start_to_the_first_of_the_next_month_leaves_the_month_closed(lab):
    later = Move("N", 31, 31, "1.00")
    cash = Cash(lab).open(PAID, later, until=31, starts_on=september(29)).after(30)
    lab("daily", "--from", september(29), "--to", september(30), expect=0)
    reviewed(lab)
    lab.change(starts_on=september(31), balances={"opening": "80100.00"})
    cash.write(PAID._replace(booked=None), later).after(31)
    lab("daily"), approve_changes(lab)
    assert cash.status(31, 31) == ["passed"]
    assert close(lab, "--show")["state"] == "reviewed"


def test_a_purge_that_a_run_sees_before_the_start_is_moved_leaves_the_month_closed(lab):
    later, kept = Move("N", 36, 36, "1.00"), Move("OLD2", -5, None, "3.00")
    cash = two_days(lab, OLD, kept, later)
    cash.range(31, 35, expect=0)
    reviewed(lab)
    cash.write(PAID, kept, later).daily(36, expect=3)
    lab.change(starts_on=september(35), balances={"opening": "80100.00", "confirmed_on": september(37)})
    cash.daily(36), approve_changes(lab), cash.daily(36, expect=0)
    assert close(lab, "--show")["state"] == "reviewed"


def test_moving_the_start_past_a_reopened_month_does_not_close_it(lab):
    later = Move("N", 36, 36, "1.00")
    cash = two_days(lab, OLD, later)
    reviewed(lab)
    cash.write(PAID, OLD, BACK_DATED, later).daily(31, expect=3)
    lab.change(starts_on=september(35), balances={"opening": "80100.00"})
    cash.daily(36), approve_changes(lab)
    assert close(lab, "--show")["state"] == "reopened"


def closed_september(lab):
    cash = Cash(lab).open(PAID, LATER, until=37, starts_on=september(29)).after(35)
    lab("daily", "--from", september(29), "--to", september(30), expect=0)
    cash.range(31, 35, expect=0)
    close(lab, expect=0)
    return cash


def test_an_entry_back_dated_into_a_closed_month_reopens_it_after_the_start_has_moved(lab):
    cash = closed_september(lab)
    lab.change(starts_on=september(35), balances={"opening": "80100.00"})
    cash.after(36).daily(36), approve_changes(lab), cash.daily(36, expect=0)
    cash.write(PAID, LATER, Move("BACK", 30, None, "900.00"))
    assert "changed by 900.00" in cash.after(37).daily(37, expect=3)["headline"]
    assert close(lab, "--show")["state"] == "reopened"


def test_a_change_that_is_approved_with_the_new_start_leaves_the_month_closed(lab):
    cash = closed_september(lab)
    lab.change(recheck_days=60)
    cash.after(36).daily(36)
    lab.change(starts_on=september(35), balances={"opening": "80100.00"})
    cash.after(37).daily(37), approve_changes(lab), cash.daily(37, expect=0)
    assert "unapproved" not in [each["state"] for each in lab("changes").json]
    shown = close(lab, "--show")
    assert (shown["state"], shown.json.get("note")) == ("prepared", None)


@pytest.mark.parametrize(
    ("now", "state"), [([Move("OTHER", 30, 30, "5.00")], "reopened"), ([], "prepared")], ids=["changed", "purged"]
)
def test_under_matching_only_a_purge_may_come_before_the_approval_of_a_later_start(lab, now, state):
    kept = PAID, Move("Q", 30, 30, "5.00"), LATER
    cash = Cash(lab).open(*kept, until=37, starts_on=september(29), balances=False).after(35)
    cash.range(29, 35, expect=0), close(lab, expect=0)
    lab.change(starts_on=september(35))
    cash.write(PAID, *now, LATER).after(36).daily(36), approve_changes(lab)
    assert close(lab, "--show")["state"] == state
