"""The journal ends at the target's real total, and the quarter ties only with the entries that someone can approve."""

import pytest

from support.late_rows import Loads

pytestmark = pytest.mark.in_memory
FIRST_ENTRY = ("100.00", "107.00", 1)


def journalled(lab, **settings):
    """The key 900 was late for the 28th. The quarter's three days have been run."""
    return Loads(lab, **settings).morning().arrives(900, 7).morning().morning()


def test_a_late_row_that_is_corrected_ties_and_closes_only_with_a_second_entry(lab):
    loads = journalled(lab).sql("UPDATE {0} SET amount = 70000 WHERE id = 900").again()
    assert loads.remainders() == ["69993.00"]
    assert "the journal lacks the late rows of 2026-09-28" in lab("close", "--month", "2026-09")["obstacles"][-1]
    assert "Days that wait for a journal entry" in loads.pack()["to_do"][0]
    assert (loads.morning().journal(), loads.remainders()) == ([FIRST_ENTRY, ("107.00", "70100.00", 0)], [])


def test_a_correction_that_stamps_the_row_again_gets_its_entry(lab):
    loads = journalled(lab).sql("UPDATE {0} SET amount = 70, loaded = {1} WHERE id = 900").again().morning().morning()
    assert (loads.journal(), loads.remainders()) == ([FIRST_ENTRY, ("107.00", "170.00", 0)], [])


def test_a_late_row_that_is_redated_moves_in_the_journal(lab):
    loads = Loads(lab).morning().morning().arrives(900, 7).morning()
    loads.sql("UPDATE {0} SET day = '2026-09-29' WHERE id = 900").again(28).again(29).morning()
    assert (loads.journal(), loads.remainders()) == ([FIRST_ENTRY, ("107.00", "100.00", -1), FIRST_ENTRY], [])


def test_a_wrong_row_that_the_control_allows_does_not_stop_a_correction(lab):
    loads = Loads(lab, thresholds={"rows": 1}).sql("UPDATE {0} SET cur = 'x' WHERE id = 0", ["target"])
    loads.morning().arrives(900, 7).morning().sql("UPDATE {0} SET amount = 70 WHERE id = 900").again()
    assert (loads.morning().morning().journal()[1:], lab("incident").json) == ([("107.00", "170.00", 0)], [])


def test_a_late_row_that_was_wrong_gets_its_entry_once_its_day_has_passed(lab):
    loads = Loads(lab).morning().arrives(900, 7).sql("UPDATE {0} SET amount = 5000 WHERE id = 900", ["target"])
    loads.morning(expect=3).sql("UPDATE {0} SET amount = 7 WHERE id = 900").again(28).again(29).morning()
    assert (loads.journal(), loads.remainders()) == ([FIRST_ENTRY], [])


def test_an_edit_that_an_entry_has_taken_in_is_not_counted_again(lab):
    loads = Loads(lab).morning().sql("UPDATE {0} SET amount = 1010 WHERE id = 0").arrives(900, 7).morning().morning()
    assert (loads.again().remainders(), loads.morning().journal()) == ([], [("100.00", "1107.00", 1)])


def test_each_currency_has_its_own_count(lab):
    loads = Loads(lab, currency="cur").morning().arrives(900, 7, "USD").morning().arrives(901, 20).morning()
    assert (loads.journal(), loads.again().remainders()) == ([("0.00", "7.00", 1), ("100.00", "120.00", 1)], [])


def test_an_entry_in_another_currency_hides_no_correction(lab):
    loads = journalled(lab, currency="cur").sql("UPDATE {0} SET amount = 70000 WHERE id = 900").arrives(901, 5, "USD")
    loads.again().morning().morning()
    assert (loads.journal()[1:], loads.remainders()) == ([("0.00", "5.00", 1), ("107.00", "70100.00", 0)], [])


def test_a_correction_in_one_currency_takes_no_row_from_another(lab):
    loads = journalled(lab, currency="cur").arrives(901, 5, "USD")
    loads.sql("UPDATE {0} SET amount = 6 WHERE id = 901", ["target"]).morning(expect=3)
    loads.sql("UPDATE {0} SET amount = 5 WHERE id = 901").again().morning()
    assert (loads.journal()[1:], loads.remainders()) == ([("0.00", "5.00", 1)], [])


def test_late_rows_that_cancel_are_journalled_though_the_day_was_run_again(lab):
    loads = journalled(lab).arrives(901, 500).arrives(902, -500).again().morning()
    assert (loads.journal()[1:], loads.remainders()) == ([("107.00", "107.00", 2)], [])


def test_a_row_that_is_stamped_again_cancels_no_correction(lab):
    loads = journalled(lab).sql("UPDATE {0} SET loaded = {1} WHERE id = 0").morning()
    loads.sql("UPDATE {0} SET amount = 70000 WHERE id = 900").again().morning().morning()
    assert (loads.journal()[1:], loads.remainders()) == ([("107.00", "70100.00", 0)], [])


def test_a_correction_that_is_undone_again_is_checked_only_once(lab):
    loads = journalled(lab).sql("UPDATE {0} SET amount = 70 WHERE id = 900").again()
    loads.sql("UPDATE {0} SET amount = 7 WHERE id = 900").morning()
    runs = lab("verify")["runs"]
    assert (loads.morning().journal(), lab("verify")["runs"]) == ([FIRST_ENTRY], runs + 1)


def test_a_row_that_is_late_on_both_sides_ties_once_its_day_is_run_again(lab):
    loads = journalled(lab, stamped=("source", "target"))
    assert (loads.remainders(), loads.again().remainders()) == (["1", "7.00"], [])


def test_a_backfill_after_the_first_daily_run_ends_at_the_targets_total(lab):
    loads = Loads(lab).next_day().arrives(900, 7).arrives(901, 20).next_day().arrives(902, 500)
    loads.morning().again(28).again(29)
    assert (loads.journal(), loads.remainders()) == ([("127.00", "627.00", 1), ("627.00", "627.00", 2)], [])


def test_a_row_that_is_stamped_again_between_the_cutoff_and_the_run_still_counts(lab):
    loads = Loads(lab).morning().arrives(900, 7).arrives(901, 20)
    loads.sql("UPDATE {0} SET loaded = '2026-09-30 04:30Z' WHERE id = 15").morning().morning()
    assert loads.journal() == [("100.00", "127.00", 2)]


@pytest.mark.parametrize("recheck_rows", [1000, 10], ids=["read whole", "only its changed row is read"])
def test_a_pack_is_not_complete_once_a_run_has_read_a_changed_row(lab, recheck_rows):
    loads = Loads(lab, stamped=(), recheck_rows=recheck_rows)
    lab.change(source=lab.settings["source"] | {"updated_at": "loaded"})
    for _ in range(6):
        loads.morning()
    assert (loads.remainders(), loads.pack()["to_do"]) == ([], [])
    loads.sql("UPDATE {0} SET amount = 70000, loaded = {1} WHERE id IN (0, 3, 4, 5)").morning()
    assert loads.pack()["to_do"] == ["Days to run again, since their rows have changed on both sides: 1 (2026-09-28)."]


def test_a_sweep_that_reads_unequal_totals_does_not_leave_the_day_passed(lab):
    loads = Loads(lab, recheck_rows=10).morning().morning().morning()  # as for a table of over 5,000,000 rows
    loads.sql("UPDATE {0} SET amount = 5000 WHERE id = 0", ["source"]).arrives(900, 7).morning(expect=None)
    assert lab("status").json[0]["status"] == "failed"


def test_a_day_that_a_range_passed_gets_its_correcting_entry_before_the_close(lab):
    loads, backfill = Loads(lab).next_day().next_day(), ("full", "--from", "2026-09-28", "--to", "2026-09-29")
    lab(*backfill, expect=0)
    loads.arrives(900, 7).morning()
    assert loads.journal() == [("100.00", "107.00", 1)]
    loads.sql("UPDATE {0} SET amount = 70000 WHERE id = 900")
    lab(*backfill, expect=0)
    loads.morning().morning()
    lab("adjustments", "--approve-all", "--by", "controller", "--reason", "r", expect=0)
    assert "--date 2026-09-28" in lab("close", "--month", "2026-09", "--by", "accountant", expect=3)["obstacles"][0]
    assert loads.again().morning().journal()[-1] == ("107.00", "70100.00", 0)


def test_an_entry_of_an_earlier_window_does_not_hide_that_another_is_owed(lab):
    loads = Loads(lab).morning().morning().morning().arrives(900, 7)
    loads.next_day().arrives(901, 5000).again()  # the scheduled run of this morning comes late
    loads.lab.at(lab.environment.clock().replace(hour=11))("daily", expect=0)
    lab("adjustments", "--approve-all", "--by", "controller", "--reason", "r", expect=0)
    assert lab("close", "--month", "2026-09", "--by", "accountant")["obstacles"][0].startswith(
        "the journal lacks the late rows"
    )


def test_the_quarter_ties_after_the_start_is_moved_past_a_journalled_day(lab):
    loads = Loads(lab).morning().arrives(900, 7).morning().morning()
    lab.change(starts_on="2026-09-29")
    loads.morning(expect=None)
    lab("changes", "--approve", lab("changes").json[-1]["change_id"], "--by", "controller", "--reason", "r", expect=0)
    assert loads.again(28).again(29).again(30).morning().remainders() == []


def test_the_quarter_ties_after_an_amount_is_added_to_a_journalled_control(lab):
    loads = Loads(lab, amount=None).morning().arrives(900, 7).morning().morning()
    lab.change(amount="amount")
    assert loads.again(28).again(29).again(30).morning().morning().remainders() == []


@pytest.mark.parametrize("stamped", [("target",), ("source", "target")], ids=["target", "both"])
@pytest.mark.by_default("embedded")
def test_a_right_late_row_brings_its_amount_though_another_is_wrong(either_lab, stamped):
    loads = Loads(either_lab, stamped).morning().arrives(200, 25)
    loads.sql("INSERT INTO {0} VALUES (201, 5000, '2026-09-28', 'EUR', {1})", ["target"]).morning(expect=3)
    assert loads.journal() == [("100.00", "125.00", 1)]


def test_a_day_whose_late_row_has_left_again_owes_no_entry(lab):
    loads = Loads(lab).next_day(5)
    loads.sql("INSERT INTO {0} VALUES (200, 25, '2026-09-28', 'EUR', '2026-09-29 04:30Z')", ["target"])
    lab("daily", expect=3)
    loads.sql("DELETE FROM {0} WHERE id = 200", ["target"])
    lab("full", expect=0)
    loads.morning().morning()
    assert (loads.journal(), lab("close", "--month", "2026-09")["state"]) == ([], "prepared")
