"""Rows in transit, provisional matches, and what they make of a day's status."""

import json
import zipfile

import pytest
from deltalake import DeltaTable

from support import banks
from support.banks import BARE, SINGLE, Bank, line, payout
from support.lab import KEY


def test_a_row_in_transit_is_carried_until_it_settles(lab, bank):
    assert lab("status", expect=0).json[0]["open_until"] == "2026-08-05"
    assert bank.after(4).daily(4, expect=0)["discrepancies"] == {"in_transit": 1}
    run = bank.add(line("l", 5, "5", "A")).after(5).daily(5, expect=0)
    assert banks.matches(lab, run) == {("single", frozenset({("source", "l"), ("target", "p")}))}
    assert run["matching"]["bridges"][0]["brought_forward"] == "5.00"
    assert [each.get("open_until") for each in lab("status", expect=0).json] == [None] * 3
    assert bank.add(line("again", 6, "5", "A")).after(6).daily(6, expect=3)["discrepancies"] == {"missing_in_target": 1}


def test_a_day_stops_passing_when_its_windows_close_unseen(bank):
    assert bank.after(4).status(3, 3) == ["passed"]
    assert bank.after(5).status(3, 3) == ["missing"]


def test_a_row_that_never_arrives_fails_its_own_day_and_raises_one_alarm(lab, bank):
    assert bank.after(7).daily(7, expect=3)["discrepancies"] == {"missing_in_source": 1}  # after days with no run
    bank.daily(7, expect=3)
    bank.after(8).daily(8, expect=0)
    assert (bank.status(3, 8), bank.open_items()) == (
        ["failed", "missing", "missing", "missing", "failed", "passed"],
        [("p", "missing_in_source")],
    )


def test_a_late_statement_mends_both_days_in_one_rerun(lab, bank):
    failed = bank.after(5).daily(5, expect=3)
    bank.add(line("l", 5, "5", "A"))
    assert lab("rerun", failed["run_id"], "--reason", "the statement came", expect=0)["fixed"] == 1
    assert (bank.status(3, 5), bank.open_items()) == (["passed", "missing", "passed"], [])


def test_a_failure_on_a_carried_day_stays_open_and_fails_no_later_day(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 3, "5", "A"), line("stray", 3, "9", "B"))
    bank.after(3).daily(3, expect=3)
    assert bank.after(4).daily(4, expect=0)["windows"]["carried"]["source"] == ["2026-08-03"]
    assert (bank.status(3, 4), bank.open_items()) == (["failed", "passed"], [("stray", "missing_in_target")])


@pytest.mark.parametrize("change", ["a second line", "a lost payout"])
@pytest.mark.by_default("embedded")
def test_a_provisional_match_is_withdrawn(either_lab, change):
    lab = either_lab
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 3, "5", "A"))
    first = bank.after(3).daily(3, expect=0)
    bank.add(line("twin", 4, "5", "A")) if change == "a second line" else bank.add(without=["p"])
    second = bank.after(4).daily(4, expect=3)
    assert (second["matching"]["withdrawn"], banks.matches(lab, second)) == (1, set())
    assert banks.matches(lab, second, "withdrawn_matches") == banks.matches(lab, first)
    assert len(lab("matches", "--run", second["run_id"], "--withdrawn", "--key", "l").json) == 2
    assert bank.status(3, 4) == ["failed", "failed"]


def test_equal_payouts_wait_while_a_second_line_may_come(lab):
    bank = Bank(lab).open([BARE], payout("p", 3, "5"), payout("q", 4, "5"), line("l", 4, "5"))
    bank.after(3).daily(3, expect=0)
    assert bank.after(4).daily(4, expect=0)["discrepancies"] == {"in_transit": 3}
    assert bank.after(6).daily(6, expect=3)["discrepancies"] == {"ambiguous": 3}


def test_a_looser_rule_needs_approval(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 3, "4", "A")).after(9)
    bank.daily(3, expect=3)
    lab.change(matching=[SINGLE | {"tolerance": 1}])
    assert bank.daily(3, expect=0)["unapproved_change"]
    assert bank.status(3, 3) == ["failed"]


def test_verify_notices_matches_that_left_the_table(lab, bank):
    bank.add(line("l", 4, "5", "A")).after(4).daily(4, expect=0)
    DeltaTable(lab.folder / "delta" / "matches").delete("side = 'source'")
    assert "not those that were sealed" in lab("verify", expect=3).out


def test_the_report_shows_rates_and_near_misses(lab, browser):
    rows = payout("p", 3, "5", "A"), line("l", 3, "5", "A"), payout("<b>slow", 3, "70", "B"), line("late", 6, "70", "B")
    Bank(lab).open([SINGLE], *rows)
    lab("full", expect=3)
    lab("report", "--out", lab.folder / "report.html", expect=0)
    page = browser.new_page()
    page.goto((lab.folder / "report.html").as_uri())
    assert "single\t1 (50%)\t1 (50%)" in page.inner_text("#rules")
    assert "Unmatched in the target\t-70.00" in page.inner_text(".bank")
    oldest = page.locator("#oldest tbody").first.inner_text()
    assert "<b>slow" in oldest
    assert "Near miss: the same reference, the same amount, 3 days later\tthe source\tlate" in oldest


def test_a_carried_row_is_held_to_its_own_days_threshold(lab):
    rows = payout("p", 3, "900", "A"), payout("big", 5, "1000000", "B"), line("big", 5, "1000000", "B")
    bank = Bank(lab).open([SINGLE], *rows, thresholds={"rows": 1, "count": 1, "sum": "0.1%"})
    bank.after(3).daily(3, expect=0)
    bank.after(5).daily(5, expect=3)
    assert bank.status(3, 3) == ["failed"]


def test_carried_rows_are_held_to_their_days_cap_together(lab):
    waiver = {"name": "w", "reason": "r", "until": "2999-01-01", "class": "missing_in_source", "max_rows": 1}
    rules = [SINGLE, SINGLE | {"name": "slow", "same": ["batch"], "days": [0, 3]}]
    rows = payout("p", 3, "9", "A"), payout("q", 3, "9", None, "B")
    bank = Bank(lab).open(rules, *rows, waivers=[waiver | {"max_amount": 10}])
    assert [bank.after(day).daily(day).code for day in (3, 5, 6)] == [0, 0, 3]
    assert bank.status(3, 3) == ["failed"]


@pytest.mark.parametrize("arrives", [True, False])
def test_a_quarter_answers_for_its_own_rows_in_transit(lab, arrives):
    bank = Bank(lab).open([SINGLE], payout("p", 61, "5", "A"), starts_on="2026-09-30").after(61)
    bank.daily(61, expect=0)
    bank.add(line("stray", 62, "7"), *[line("l", 62, "5", "A")] * arrives)
    lab("full", "--quarter", "2026Q3", expect=0)
    for day in (62, 63):
        bank.after(day).daily(day)
    lab("audit-pack", "--quarter", "2026Q3", "--out", pack := lab.folder / "pack.zip")
    summary = json.loads(zipfile.ZipFile(pack).read("summary.json"))
    assert (summary["open_items"]["total"], bool(summary["to_do"])) == (int(not arrives), not arrives)
    assert lab.command("verify", "--pack", pack, "--key", lab.write("key", KEY)).code == 0


def test_a_longer_run_settles_no_day_without_that_days_threshold(lab):
    rows = payout("p", 3, "900", "A"), payout("big", 5, "1000000", "B"), line("big", 5, "1000000", "B")
    bank = Bank(lab).open([SINGLE], *rows, thresholds={"rows": 1, "count": 1, "sum": "0.1%"})
    bank.after(3).daily(3, expect=0)
    bank.after(5).lab("full", expect=3)
    assert bank.status(3, 3)[0] == "failed"


def test_a_rerun_counts_a_carried_row_as_fixed_only_once_it_is(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "900", "A"), thresholds={"rows": 1})
    bank.after(3).daily(3, expect=0)
    again = ("rerun", bank.after(5).daily(5, expect=3)["run_id"], "--reason", "r")
    assert lab(*again)["remaining"] == 1
    assert bank.status(3, 3) == ["failed"]
    bank.add(line("l", 5, "900", "A"))
    assert (lab(*again, expect=0)["fixed"], bank.status(3, 3), bank.open_items()) == (1, ["passed"], [])


@pytest.mark.parametrize("many", ["source", "target"])
@pytest.mark.by_default("source")
def test_rivals_for_a_batch_leave_only_the_items_that_one_run_would(lab, many):
    rows = payout("p", 5, "5", "A", "X"), line("l", 5, "5", None, "X")
    rival = payout("q", 4, "5", None, "X") if many == "source" else line("k", 5, "5", None, "X")
    bank = Bank(lab).open([SINGLE, {"name": "many", "same": ["batch"], "many": many, "days": [0, 2]}], *rows, rival)
    assert bank.in_turn(4, 5) == [0, 0 if many == "source" else 3]
    bank.add(line("m", 6, "5", "A")).in_turn(6, 8)
    assert bank.open_items() == ([] if many == "source" else [("k", "missing_in_target"), ("l", "missing_in_target")])


@pytest.mark.parametrize("indexed", [0, 1], ids=["source", "target"])
def test_a_unique_index_on_one_side_hides_no_repeated_key_of_the_other(lab, indexed):
    query = "SELECT id, DATE '2026-08-03' AS day, 5 AS amount FROM unnest(ARRAY[{}]) id"
    sides = [
        maker.select(
            *([query.format("1, 2"), "CREATE UNIQUE INDEX ON {} (id)"] if at == indexed else [query.format("7, 7")])
        )
        for at, maker in enumerate((lab.source, lab.target))
    ]
    lab.control(*sides, period="day", amount="amount", matching=[BARE])
    assert lab("full", expect=3)["discrepancies"]["duplicate_key"] == 2


def test_a_carrying_run_closes_no_repeated_key_whose_twin_it_has_not_read(lab):
    rows = payout("p", 3, "5", "A"), payout("p", 12, "5", "A"), line("m", 12, "5", "A")
    bank = Bank(lab).open([SINGLE], *rows, payout("q", 12, "1", "B"), line("n", 12, "1", "B")).after(12)
    lab("full", expect=3)
    bank.in_turn(13, 14)
    assert bank.open_items().count(("p", "duplicate_key")) == 2


@pytest.mark.in_memory
def test_a_later_window_of_its_day_does_not_keep_an_overdue_payout_passed(lab):
    rivals = payout("p", 3, "5", "A"), payout("q", 5, "5", "A"), line("l", 5, "5", "A")
    bank = Bank(lab).open([SINGLE], *rivals, payout("lost", 3, "9", "B"))
    bank.after(4).daily(3, expect=0)
    assert bank.after(5).status(3, 3) == ["missing"]
