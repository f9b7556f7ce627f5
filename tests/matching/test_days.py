"""Rows in transit, provisional matches, and what they make of a day's status."""

import pytest
from deltalake import DeltaTable

from support import banks
from support.banks import BARE, SINGLE, Bank, line, payout


@pytest.fixture
def bank(lab):
    """On the morning after the 3rd, one payout is in transit."""
    bank = Bank(lab).open([SINGLE, BARE], payout("p", 3, "5", "A"))
    assert bank.after(3).daily(3, expect=0)["discrepancies"] == {"in_transit": 1}
    return bank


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
    assert "Unmatched in the books\t-70.00" in page.inner_text(".bank")
    oldest = page.locator("#oldest tbody").first.inner_text()
    assert "<b>slow" in oldest
    assert "Near miss: the same reference, the same amount, 3 day(s) later\tsource\tlate" in oldest
