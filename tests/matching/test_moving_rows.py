"""Under `matching`: rows that are redated, cancelled, posted back or late."""

import pytest

from support.banks import BARE, SECOND, SINGLE, Bank, line, payout
from support.cash import Cash, Move, september

pytestmark = [pytest.mark.in_memory, pytest.mark.slow]


def test_a_settled_payout_that_is_redated_and_paid_again_fails_its_first_day(either_lab):
    bank = Bank(either_lab).open([SINGLE], payout("p", 3, "500", "A"), line("l", 3, "500", "A"))
    bank.after(6).daily(3, expect=0)
    bank.add(payout("p", 15, "500", "A"), line("m", 15, "500", "A"), without=["p"]).after(15).daily(15, expect=3)
    assert (bank.status(3, 3), bank.open_items()) == (["failed"], [("l", "missing_in_target")])


def test_a_payout_that_is_redated_each_day_falls_due_from_its_first(lab):
    bank = Bank(lab).open([SINGLE])
    codes = [bank.add(payout("p", day, "5", "A"), without=["p"]).after(day).daily(day).code for day in (3, 4, 5)]
    assert (codes, bank.open_items()) == ([0, 0, 3], [("p", "missing_in_source")])


def test_a_payout_that_is_cancelled_in_transit_is_removed_with_its_money(lab, bank):
    run = bank.add(without=["p"]).after(4).daily(4, expect=0)
    (item,) = lab("discrepancies", "--state", "removed").json
    assert (item["key"], item["amount_delta"], "p (5.00 EUR)" in run["notes"][0]) == ("p", "5.00", True)


def test_a_late_line_is_found_after_the_rules_name_other_columns(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A", "X"), line("l", 3, "5", "A", "X"))
    bank.after(9).daily(3, expect=0)
    lab.change(matching=[SINGLE | {"same": ["batch"]}])
    lab("changes", "--approve", bank.daily(9)["unapproved_change"], "--by", "ben", "--reason", "r", expect=0)
    bank.add(line("stray", 3, "9", "S")).after(10).daily(10, expect=3)
    assert bank.status(3, 3) == ["failed"]


def test_money_that_is_posted_back_into_the_ledgers_file_fails_that_day(lab):
    cash = Cash(lab, "csv").open(paid := Move("P", 3, 3, "5.00"), balances=False, starts_on=september(3))
    cash.daily(3, expect=0)
    cash.write(paid, Move("back", 3, None, "250000.00")).daily(20, expect=3)
    assert cash.status(3, 3) == ["failed"]


def test_so_does_money_that_is_posted_back_into_the_banks_file(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 3, "5", "A"))
    bank.after(9).daily(3, expect=0)
    bank.add(line("back", 3, "250000", "B")).after(20).daily(20, expect=3)
    assert (bank.status(3, 3), bank.open_items()) == (["failed"], [("back", "missing_in_target")])


def test_an_incident_is_not_repaired_while_its_item_is_open(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 1, "5", "A"))
    assert bank.in_turn(1, 3) == [0, 0, 3]
    bank.daily(1, expect=3), bank.daily(3)
    assert bank.open_items() == [("p", "missing_in_source")]
    assert {incident.get("repaired_by") for incident in lab("incident").json} == {None}
    bank.add(line("l", 3, "5", "A")).daily(1, expect=0), bank.daily(3, expect=0)
    assert all(incident["repaired_by"] for incident in lab("incident").json)


def test_a_day_becomes_final_though_its_amount_recurs(lab):
    rows = [make(f"{make.__name__}{day}", day, "499") for day in range(1, 8) for make in (payout, line)]
    bank = Bank(lab).open([BARE], *rows)
    assert bank.in_turn(1, 7) == [0] * 7
    assert [day.get("open_until") for day in lab("status", expect=0).json[:3]] == [None] * 3


def test_a_late_statement_costs_one_more_run_whose_headline_has_the_day_rows_and_money(lab):
    rows = [make(f"{make.__name__}{day}", day, "5", str(day)) for day in range(1, 9) for make in (payout, line)]
    bank = Bank(lab).open([SINGLE], *rows)
    bank.after(7).lab("daily", "--from", "2026-08-01", "--to", "2026-08-07", expect=0)
    run = bank.add(line("stray", 3, "-9000")).after(8).daily(8, expect=3)
    assert "2026-08-03 was run again, and fails: 1 wrong row, 9,000.00 EUR gross" in run["headline"]
    assert len(run.check("changed_history")["runs"]) == 1


def test_a_statement_that_is_two_days_late_costs_one_more_run(lab):
    rows = [make(f"{make.__name__}{day}", day, "5", str(day)) for day in range(1, 9) for make in (payout, line)]
    bank = Bank(lab).open([SINGLE], *(row for row in rows if row.key != "line5"))
    assert bank.in_turn(1, 7) == [0] * 6 + [3]
    run = bank.add(line("line5", 5, "5", "5")).after(8).daily(8, expect=0)
    assert (len(run.check("changed_history")["runs"]), bank.status(1, 6)) == (1, ["passed"] * 6)


@pytest.mark.parametrize("last_run_before", [3, 4])
def test_a_payout_that_is_redated_to_an_open_day_falls_due_from_its_first(lab, last_run_before):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "500", "A"))
    codes = bank.in_turn(3, last_run_before)
    codes += bank.add(payout("p", 6, "500", "A"), without=["p"]).in_turn(last_run_before + 1, 5)
    assert (codes, bank.daily(5).code, bank.open_items()) == ([0, 0, 3], 3, [("p", "missing_in_source")])


def test_an_item_that_goes_back_in_transit_repairs_nothing(lab):
    pair = line("k", 3, "1", "K"), payout("k", 3, "1", "K")
    bank = Bank(lab).open([SINGLE], payout("p", 3, "500", "A"), line("l", 3, "400", "A"), *pair)
    bank.after(3).daily(3, expect=3)
    bank.add(without=["l"]).daily(3, expect=0)
    bank.after(5).daily(5, expect=3)
    assert lab("incident").json[0].get("repaired_by") is None


def test_a_failure_that_was_carried_opens_no_second_incident(lab):
    bank = Bank(lab).open([SINGLE], line("x", 3, "9", "X"), payout("p", 3, "5", "A"), line("l", 4, "5", "A"))
    assert bank.in_turn(3, 5) == [3, 0, 0]
    bank.add(payout("q", 3, "1", "Q"), line("m", 3, "1", "Q")).after(8).daily(8, expect=0)
    assert len(lab("incident").json) == 1


def test_new_rules_use_no_line_twice_on_a_day_that_fails_anyway(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "500", "A", "X"), line("l", 4, "500", "A", "Y")).after(9)
    bank.daily(3, expect=0)
    bank.add(payout("q", 4, "500", "B", "Y"), line("other", 4, "1", "Z", "Z")).daily(4, expect=3)
    lab.change(matching=[SECOND, SINGLE])
    change = bank.daily(4, expect=3)["unapproved_change"]
    lab("changes", "--approve", change, "--by", "controller", "--reason", "r", expect=0)
    bank.after(10).daily(10)
    assert (bank.status(3, 3), ("p", "missing_in_source") in bank.open_items()) == (["failed"], True)


@pytest.mark.in_memory
def test_a_payout_that_is_redated_far_ahead_fails_only_when_its_first_window_ends(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "500", "A"))
    bank.in_turn(3, 3)
    assert bank.add(payout("p", 9, "500", "A"), without=["p"]).in_turn(4, 5) == [0, 3]
    bank.in_turn(6, 11)
    for day in (3, 5, 9, 11, 3):
        bank.daily(day)
    assert bank.open_items() == [("p", "missing_in_source")]
    assert not any(incident.get("repaired_by") for incident in lab("incident").json)


@pytest.mark.in_memory
def test_a_payout_that_an_unapproved_filter_hid_for_a_while_is_followed_to_its_match(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "500", "A"))
    bank.in_turn(3, 3)
    target = lab.settings["target"]
    lab.change(target=target | {"where": "id <> 'p'"})
    bank.daily(3)
    lab.change(target=target)
    bank.add(line("l", 4, "500", "A")).in_turn(4, 6)
    assert (bank.open_items(), bank.status(3, 4)) == ([], ["passed", "passed"])


CHEQUES = {"name": "cheques", "same": ["reference"], "days": [0, 60], "target_like": {"reference": "CHQ*"}}


@pytest.mark.parametrize(
    ("other", "reference", "code"),
    [(CHEQUES, "A", 3), (CHEQUES, "CHQ-1", 0), (CHEQUES | {"until": "2026-01-31"}, "CHQ-1", 3)],
    ids=["payout", "cheque", "ended"],
)
@pytest.mark.by_default("embedded")
def test_a_redated_row_has_the_window_of_the_rules_that_take_it(either_lab, other, reference, code):
    bank = Bank(either_lab).open([SINGLE, other], payout("p", 3, "9000", reference))
    bank.in_turn(3, 3)
    assert bank.add(payout("p", 5, "9000", reference), without=["p"]).in_turn(5, 5) == [code]


def test_an_overdue_payout_does_not_go_back_in_transit_by_being_redated(lab):
    bank = Bank(lab).open([SINGLE, CHEQUES], payout("p", 3, "9000", "A"))
    bank.after(5).daily(3, expect=3)
    bank.add(payout("p", 5, "9000", "CHQ-1"), without=["p"]).daily(3, expect=3)
    assert bank.open_items() == [("p", "missing_in_source")]


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        ([payout(None, 2, "9000", "A")], "open"),
        ([], "removed"),
        ([payout("p", 3, "9000", "A"), line("l", 3, "9000", "A")], "resolved"),
    ],
)
@pytest.mark.by_default("embedded")
def test_a_row_with_no_key_is_followed_by_its_money(either_lab, rows, state):
    lab = either_lab
    bank = Bank(lab).open([SINGLE], payout(None, 3, "9000", "A"), payout(None, 1, "7"), starts_on="2026-08-03")
    bank.after(3).daily(3, expect=3)
    bank.add(*rows, payout(None, 1, "7"), without=[None]).daily(3)
    assert [item["state"] for item in lab("discrepancies", "--state", "all").json] == [state]


BATCH = line("l", 3, "10000", None, "X"), payout("p", 3, "1001", None, "X"), payout("gone", 3, "9000", None, "X")
ALIKE = *(payout(key, 3, "9000", "A") for key in "pqr"), line("l", 3, "9000", "A"), line("gone", 3, "9000", "A")


@pytest.mark.parametrize(
    ("rule", "rows"),
    [({"name": "batch", "same": ["batch"], "many": "target"}, BATCH), (SINGLE, ALIKE), (BARE, ALIKE)],
    ids=["batch", "ambiguous", "bare"],
)
@pytest.mark.by_default("embedded")
def test_an_acceptance_ends_when_its_group_loses_a_row_and_more_money_is_open(either_lab, rule, rows):
    lab, bank = either_lab, Bank(either_lab).open([rule], *rows).after(6)
    bank.daily(3, expect=3)
    keys = [word for row in rows for word in ("--accept", row.key)]
    lab("discrepancies", *keys, "--reason", "r", "--until", "2026-12-31", "--by", "controller", expect=0)
    bank.daily(3, expect=0)
    bank.add(without=["gone"]).after(7).daily(7, expect=3)
    assert bank.status(3, 3) == ["failed"]


@pytest.mark.parametrize("others", ["7", "70000"], ids=["it becomes the largest", "it stays the smallest"])
def test_so_does_that_of_a_group_that_was_too_small_to_be_among_the_remainders(lab, others):
    sides = ((line, "5"), (payout, others))
    larger = [make(f"{make.__name__}{n}", 3, amount, None, f"B{n}") for n in range(100) for make, amount in sides]
    bank = Bank(lab).open([{"name": "batch", "same": ["batch"], "many": "target"}], *BATCH, *larger).after(6)
    bank.daily(3, expect=3)
    keys = [word for row in BATCH for word in ("--accept", row.key)]
    lab("discrepancies", *keys, "--reason", "r", "--until", "2026-12-31", "--by", "controller", expect=0)
    bank.daily(3, expect=3)
    assert len(lab("discrepancies", "--state", "accepted").json) == 3
    bank.add(without=["gone"]).daily(3, expect=3)
    assert lab("discrepancies", "--state", "accepted").json == []


@pytest.mark.parametrize(("make", "amount"), [(line, "9000"), (payout, "5")])
@pytest.mark.by_default("embedded")
def test_a_duplicate_that_is_deleted_is_removed(either_lab, make, amount):
    rows = payout("k", 3, "5", "A"), line("k", 3, "5", "A")
    bank = Bank(either_lab).open([SINGLE], *rows, make("k", 3, amount, "B")).after(8)
    bank.daily(3, expect=3)
    bank.add(*rows, without=["k"]).daily(3, expect=0)
    listed = either_lab("discrepancies", "--state", "all").json
    assert sorted(each["state"] for each in listed if each["class"] == "duplicate_key") == ["removed", "resolved"]
