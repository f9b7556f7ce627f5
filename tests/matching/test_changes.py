"""What changes on one day reaches every day whose verdict rested on it."""

import pytest

from support.banks import BARE, SECOND, SINGLE, Bank, line, payout
from tieout.errors import InterruptedReadError, RunError
from tieout.run.reconcile import reconcile
from tieout.schedule import executor, loop

pytestmark = [pytest.mark.in_memory, pytest.mark.slow]
CHAIN = payout("p", 3, "5", "A"), line("l", 5, "5", "A", "X"), payout("q", 4, "5", None, "X"), line("m", 6, "5")


def rechecks(run):
    """The runs of other days that the command made, before its own and after it."""
    before = [check["runs"] for check in run["checks"] if check["metric_type"] == "changed_history"]
    return [*(before[0] if before else []), *run.json.get("rechecks", [])]


def test_a_late_statement_has_its_day_run_again(lab, bank):
    run = bank.add(line("l", 3, "5", "A"), line("stray", 3, "-9000")).after(4).daily(4, expect=3)
    assert run["headline"] == "1 row of 2026-08-03 (9,000.00 EUR open) is unmatched: 1 only in the source."
    assert (bank.status(3, 3), bank.open_items()) == (["failed"], [("stray", "missing_in_target")])


def test_a_final_match_that_loses_a_row_fails_its_other_day(lab, bank):
    bank.add(line("l", 5, "5", "A")).after(5).daily(5, expect=0)
    assert bank.add(without=["p"]).after(20).daily(3, expect=3)["matching"]["withdrawn"] == 1
    assert (bank.status(5, 5), bank.open_items()) == (["failed"], [("l", "missing_in_target")])


def test_a_failure_that_was_mended_and_comes_back_is_raised_again(lab):
    rows = payout("p", 3, "5", "A"), line("l", 3, "5", "A"), line("stray", 3, "9", "B"), payout("q", 3, "9", "C")
    bank = Bank(lab).open([SINGLE], *rows).after(3)
    bank.daily(3, expect=3)
    bank.add(payout("q", 3, "9", "B"), without=["q"])
    lab("full", expect=0)
    assert bank.add(payout("q", 3, "9", "C"), without=["q"]).after(4).daily(4, expect=3)["matching"]["withdrawn"] == 1
    assert bank.status(3, 3)[0] == "failed"


@pytest.mark.parametrize("was_run", [True, False])
def test_a_late_line_that_takes_anothers_payout_fails_that_ones_day(lab, was_run):
    bank = Bank(lab).open([SINGLE, BARE], payout("p", 3, "5", "A"), line("l", 3, "5")).after(6)
    assert [bank.daily(day).code for day in (3, 5)[: 1 + was_run]] == [0] * (1 + was_run)
    bank.add(line("own", 5, "5", "A")).daily(6 if was_run else 5, expect=3)
    assert (bank.status(3, 3), bank.open_items()) == (["failed"], [("l", "missing_in_target")])


def test_a_corrected_reference_fails_the_line_that_it_leaves(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 5, "5", "A"), line("m", 4, "5", "B")).after(12)
    assert [bank.daily(day).code for day in (3, 4, 5)] == [0, 3, 0]
    bank.add(payout("p", 3, "5", "B"), without=["p"]).daily(3, expect=3)
    assert (bank.status(4, 5), bank.open_items()) == (["passed", "failed"], [("l", "missing_in_target")])


def test_a_failed_day_does_not_pass_by_losing_its_statement(lab):
    bank = Bank(lab).open([SINGLE], line("stray", 3, "-9000"), allow_empty=False)
    bank.after(3).daily(3, expect=3)
    bank.add(payout("p", 4, "5", "A"), line("l", 4, "5", "A"), without=["stray"]).after(4).daily(4, expect=0)
    assert bank.status(3, 3) == ["failed"]


def test_a_displaced_line_takes_a_third_days_payout(lab):
    bank = Bank(lab).open([SINGLE, SECOND, BARE], *CHAIN).after(12)
    lab("full", "--from", "2026-08-03", "--to", "2026-08-06", expect=0)
    bank.add(without=["p"]).daily(3, expect=3)
    assert (bank.status(6, 6)[0], bank.open_items()) == ("failed", [("m", "missing_in_target")])


@pytest.mark.by_default("embedded")
def test_a_day_reads_on_while_a_neighbours_match_is_in_doubt(either_lab):
    bank = Bank(either_lab).open([SINGLE, SECOND, BARE], *CHAIN).after(12)
    assert bank.daily(6, expect=0)["discrepancies"] == {}


@pytest.mark.parametrize("error", [RunError, InterruptedReadError])
def test_a_command_that_stops_between_its_rechecks_leaves_the_rest_missing(lab, monkeypatch, error):
    bank, errors = Bank(lab).open([SINGLE, SECOND, BARE], *CHAIN), [error("the link is down")]
    assert bank.in_turn(3, 8) == [0] * 6

    def cut_once(attempt):
        if attempt.request.holds("2026-08-06") and errors:
            raise errors.pop()
        return reconcile(attempt)

    monkeypatch.setattr(executor, "reconcile", cut_once)
    bank.add(without=["p"]).daily(3, expect=1 if error is RunError else 3)
    if error is RunError:
        assert bank.status(6, 6) == ["missing"]
        bank.after(9).daily(9, expect=3)
    assert (errors, bank.status(6, 6), bank.open_items()) == ([], ["failed"], [("m", "missing_in_target")])


def test_a_line_that_moves_off_a_day_and_leaves_it_empty_is_not_used_twice(lab):
    rows = payout("p", 3, "5"), line("l", 5, "5"), payout("x", 4, "1", "X"), line("y", 4, "1", "X")
    bank = Bank(lab).open([SINGLE, BARE], *rows, allow_empty=False)
    assert bank.in_turn(3, 5) == [0] * 3
    bank.add(line("l", 6, "5"), payout("q", 6, "5"), without=["l"]).after(6).daily(6, expect=3)
    assert (bank.status(3, 3), bank.open_items()) == (["failed"], [("p", "missing_in_source")])


def test_a_change_before_the_first_day_fails_the_day_that_rested_on_it(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 2, "5", "A"), line("l", 4, "5", "A"), starts_on="2026-08-03")
    assert bank.in_turn(3, 5) == [0] * 3
    bank.add(without=["p"]).daily(3, expect=3)
    assert (bank.status(3, 5), rechecks(bank.daily(3, expect=0))) == (["failed", "failed", "passed"], [])


def test_a_longer_run_hides_no_change_under_its_own_threshold(lab):
    rows = payout("big", 2, "1000000", "B"), line("big", 2, "1000000", "B"), payout("p", 5, "5"), line("l", 5, "5")
    bank = Bank(lab).open([SINGLE, BARE], *rows, thresholds={"rows": 1, "count": 1, "sum": "0.1%"}).after(9)
    bank.daily(5, expect=0)
    bank.add(line("stray", 5, "-900")).lab("full", expect=3)
    assert bank.status(5, 5)[0] == "failed"


def test_a_match_by_hand_frees_a_row_that_takes_a_settled_line(lab):
    rows = payout("p", 3, "5", "A"), payout("q", 3, "5", "A", "X"), line("l", 3, "5", "A")
    bank = Bank(lab).open([SINGLE, SECOND, BARE], *rows, payout("r", 4, "5"), line("m", 5, "5", None, "X")).after(12)
    assert [bank.daily(day).code for day in (3, 4, 5)] == [3, 0, 0]
    (made,) = lab("matches", "--source", "l", "--target", "p", "--reason", "r", "--by", "ana").json
    lab("matches", "--approve", made["match_id"], "--by", "ben", expect=0)
    bank.daily(3, expect=3)
    assert (bank.status(4, 4), bank.open_items()) == (["failed"], [("r", "missing_in_source")])


def test_new_rules_use_no_settled_payout_again(lab):
    bank = Bank(lab).open([SINGLE, BARE], payout("p", 3, "5", "A"), line("l", 4, "5"))
    assert bank.in_turn(3, 6) == [0] * 4
    lab.change(matching=[SINGLE | {"days": [0, 5]}, BARE])
    change = bank.add(line("own", 7, "5", "A")).after(7).daily(7)["unapproved_change"]
    lab("changes", "--approve", change, "--by", "ben", "--reason", "the bank is slower", expect=0)
    assert bank.status(4, 4) == ["missing"]
    bank.after(8).daily(8, expect=3)
    assert (bank.status(4, 4), bank.open_items()) == (["failed"], [("l", "missing_in_target")])


def test_a_harmless_late_pair_raises_no_old_failure_again(lab):
    bank = Bank(lab).open([SINGLE], line("stray", 3, "9", "S"))
    assert bank.in_turn(3, 4) == [3, 0]
    run = bank.add(payout("p", 4, "5", "A"), line("l", 4, "5", "A")).after(5).daily(5, expect=0)
    assert "2026-08-03" in run.check("changed_history")["days"]
    assert (bank.status(3, 5), bank.open_items()) == (["failed", "passed", "passed"], [("stray", "missing_in_target")])


@pytest.mark.parametrize(
    ("rules", "code"),
    [([SINGLE | {"name": "renamed"}], 0), ([SINGLE, SECOND], 0), ([SINGLE | {"fee": {"fixed": "1"}}], 3)],
)
def test_new_rules_do_not_run_all_of_history_again(lab, rules, code):
    rows = [
        make(str(day), day + late, "5", str(day)) for day in range(1, 13) for late, make in enumerate((payout, line))
    ]
    bank = Bank(lab).open([SINGLE], *rows).after(20)
    lab("full", "--from", "2026-08-01", "--to", "2026-08-13", expect=0)
    lab.change(matching=rules)
    lab("changes", "--approve", bank.daily(19)["unapproved_change"], "--by", "ben", "--reason", "r", expect=0)
    run = bank.daily(12, expect=code)
    assert set(bank.status(1, 10)[:10]) == {"passed"}
    assert len(rechecks(run)) <= 2


def test_a_change_of_every_day_is_followed_a_stretch_at_a_time(lab, monkeypatch):
    def rows(amount):
        return [make(str(day), day, amount, str(day)) for day in range(1, 9) for make in (payout, line)]

    monkeypatch.setattr(loop, "MOST_RUNS", 3)
    bank = Bank(lab).open([SINGLE], *rows("5"), thresholds={"rows": 1}).after(20)  # so each day runs alone
    lab("full", "--from", "2026-08-01", "--to", "2026-08-08", expect=0)
    bank.add(*rows("6"), without=[row.key for row in bank.rows]).daily(8, expect=0)
    assert "missing" in bank.status(1, 8)[:8]
    for _ in range(3):
        bank.daily(19, expect=0)
    assert set(bank.status(1, 8)) == {"passed"}


def test_new_rules_use_no_payout_twice_beside_another_wrong_row(lab):
    rows = payout("p", 3, "5", "A"), line("l", 4, "5"), line("own", 7, "5", "A"), line("fee", 7, "-1", "F")
    bank = Bank(lab).open([SINGLE, BARE], *rows).after(20)
    assert [bank.daily(day).code for day in (3, 4, 7)] == [0, 0, 3]
    lab.change(matching=[SINGLE | {"days": [0, 5]}, BARE])
    lab("changes", "--approve", bank.daily(19)["unapproved_change"], "--by", "ben", "--reason", "r", expect=0)
    bank.daily(7, expect=3)
    assert bank.open_items() == [("fee", "missing_in_target"), ("l", "missing_in_target")]


def test_days_that_share_a_repeated_key_come_to_rest(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 5, "5", "A"), line("l", 7, "5", "B")).after(20)
    assert [bank.daily(day).code for day in (3, 5)] == [3, 3]
    assert [rechecks(bank.daily(day)) for day in (3, 5)] == [[], []]
    assert bank.status(5, 5) == ["failed"]
