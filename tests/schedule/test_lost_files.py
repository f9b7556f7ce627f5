"""Rows that leave with their file close no item, and a target that loses its recent days is not taken for archived."""

from datetime import timedelta

import pytest

from support.banks import august, morning_after
from support.ledger import A, B, C, Ledger

pytestmark = pytest.mark.in_memory
HEAD = "id,amount,day\n"


def rows_of(*days):
    keys = ((key, day) for day in days for key in (2 * (day - A) + 1, 2 * (day - A) + 2))
    return "".join(f"{key},{key * 10}.00,{august(day)}\n" for key, day in keys)


def test_archiving_a_file_closes_no_item_of_an_undated_row(lab):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    file = lab.write("in/10.csv", HEAD + rows_of(A) + "99,9000.00,\n")
    ledger.after(A).daily(A, expect=3)
    file.unlink(), lab.write("in/11.csv", HEAD + rows_of(B))
    ledger.after(B).daily(B, expect=None)
    assert ledger.gate() == (3, ["open"])
    (item,) = lab("discrepancies").json
    assert "--emptied says" in lab("rerun", item["run_id"], "--all", "--emptied", "--reason", "a footer", expect=0).out
    assert ledger.gate()[1] == ["removed"]


def test_archiving_a_file_closes_no_item_though_the_next_file_has_a_row_of_its_day(lab):
    ledger = Ledger(lab).sql("target", "DELETE FROM {} WHERE id = 1")  # 10.csv was never loaded
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    file = lab.write("in/10.csv", HEAD + f"1,9000.00,{august(A)}\n")
    lab.write("in/11.csv", HEAD + f"2,20.00,{august(A)}\n" + rows_of(B))
    ledger.after(B).daily(A, expect=3), ledger.daily(B)
    file.unlink()
    assert "--all --emptied" in ledger.daily(A, expect=None).out
    assert ledger.gate() == (3, ["open"])


def test_one_short_export_does_not_excuse_a_later_hole_in_the_middle(lab):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "all.csv"}).write("all.csv", HEAD + rows_of(A, B))
    ledger.after(B).daily(A), ledger.daily(B)
    lab.write("all.csv", HEAD + rows_of(C)), ledger.after(C).daily(C)
    lab.write("all.csv", HEAD + rows_of(A, B, C)), ledger.full(), ledger.daily(C)
    lab.write("all.csv", HEAD + rows_of(A, C)), ledger.daily(C, expect=None)
    assert ledger.status(B) != ["passed"]


def test_a_rerun_of_some_keys_does_not_blind_the_watch_of_an_archived_day(lab):
    ledger = Ledger(lab).sql("target", "INSERT INTO {} VALUES (9, 5, '2026-08-10', NULL)")
    lab.change(source={"type": "csv", "path": "day.csv"}).write("day.csv", HEAD + rows_of(A))
    run = ledger.after(A).daily(A, expect=3)
    ledger.sql("target", "DELETE FROM {} WHERE id = 9").daily(A)
    lab.write("day.csv", HEAD + rows_of(B))
    ledger.sql("target", "UPDATE {} SET amount = 250000 WHERE id = 1").after(B)
    lab("rerun", run["run_id"], "--reason", "r")
    ledger.daily(B, expect=None)
    assert (ledger.status(A), lab("status").code) == (["missing"], 3)


def test_a_target_of_files_that_loses_its_history_is_not_passed(lab):
    ledger = Ledger(lab)
    lab.change(target={"type": "csv", "path": "mart.csv"}).write("mart.csv", HEAD + rows_of(A, B))
    ledger.after(B).daily(A), ledger.daily(B)
    lab.write("mart.csv", HEAD + rows_of(C)), ledger.after(C).daily(C, expect=None)
    assert ledger.status(A, B, C) == ["missing", "missing", "passed"]


def test_a_whole_export_whose_parts_get_new_names_closes_its_items(lab):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    part = lab.write("in/part-1.csv", HEAD + rows_of(A, B) + f"99,5.00,{august(B)}\n")
    ledger.after(B).daily(A), ledger.daily(B, expect=3)
    part.unlink(), lab.write("in/part-2.csv", HEAD + rows_of(A, B))
    ledger.daily(B)
    assert ledger.gate() == (0, ["removed"])


@pytest.mark.parametrize(
    ("today", "kept", "status"),
    [(B, "FALSE", "missing"), (A + 32, "FALSE", "passed"), (A + 32, "id = 0", "missing")],
    ids=["truncated", "purged", "a hole"],
)
def test_a_target_may_lose_an_archived_day_only_as_its_oldest_and_after_a_month(lab, today, kept, status):
    ledger, day = Ledger(lab), august(1) + timedelta(days=today - 1)
    lab.change(source={"type": "csv", "path": "day.csv"}).write("day.csv", HEAD + rows_of(A))
    ledger.after(A).daily(A)
    ledger.sql("target", "INSERT INTO {} VALUES (0, 5, '2026-08-01', NULL)")
    ledger.sql("target", f"DELETE FROM {{}} WHERE NOT {kept}; INSERT INTO {{}} VALUES (9, 5, '{day}', NULL)")
    lab.write("day.csv", f"{HEAD}9,5.00,{day}\n"), lab.at(morning_after(day))("daily")
    assert ledger.status(A) == [status]


def test_an_empty_first_day_does_not_make_daily_files_a_whole_export(lab):
    ledger = Ledger(lab, allow_empty=True, starts_on=august(A - 1)).sql("target", "DELETE FROM {} WHERE id = 1")
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    file = lab.write("in/10.csv", HEAD + f"1,9000.00,{august(A)}\n")  # never loaded
    lab.write("in/11.csv", HEAD + f"2,20.00,{august(A)}\n" + rows_of(B))
    ledger.after(B).daily(A - 1), ledger.daily(A, expect=3), ledger.daily(B)
    file.unlink()
    ledger.daily(A, expect=None)
    assert ledger.gate() == (3, ["open"])


def test_a_young_day_that_the_target_has_lost_does_not_wait_for_its_turn(lab):
    ledger = Ledger(lab, recheck_rows=2)  # as with days of 3,000,000 rows under the default
    lab.change(target={"type": "csv", "path": "mart.csv"}).write("mart.csv", HEAD + rows_of(A, B))
    ledger.after(B).daily(A), ledger.daily(B)
    lab.write("mart.csv", HEAD + rows_of(B, C)), ledger.after(C).daily(C, expect=None)
    assert (ledger.status(A), lab("status").code) == (["missing"], 3)


def test_putting_an_older_file_back_closes_no_item_of_an_archived_failed_day(lab):
    ledger = Ledger(lab, allow_empty=True).sql("target", "DELETE FROM {} WHERE id IN (3, 4)")  # 11.csv was never loaded
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    files = [lab.write(f"in/{day}.csv", HEAD + rows_of(day)) for day in (A, B, C)]
    ledger.daily(A), ledger.daily(B, expect=3)
    files[0].unlink(), files[1].unlink()
    ledger.daily(C)
    lab.write(f"in/{A}.csv", HEAD + rows_of(A))
    ledger.daily(C, expect=None), ledger.full(expect=None)
    assert ledger.gate() == (3, ["open", "open"])


def test_archiving_a_file_closes_no_item_of_a_duplicate(lab):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    file = lab.write("in/10.csv", HEAD + rows_of(A))
    ledger.after(A).daily(A)
    lab.write("in/11.csv", HEAD + rows_of(B) + f"1,9000.00,{august(B)}\n")  # id 1 is used again
    ledger.sql("target", "UPDATE {} SET amount = 9000, day = '2026-08-11' WHERE id = 1")  # and the upsert overwrites it
    ledger.after(B).daily(B, expect=3)
    file.unlink()
    ledger.daily(B, expect=None)
    assert {state for _, kind, state in ledger.items() if kind == "duplicate_key"} == {"open"}


def test_under_repeats_archiving_both_files_closes_no_surplus_row(lab):
    ledger = Ledger(lab, repeats="count")
    lab.change(source={"type": "csv", "path": "in/*.csv"}, target={"type": "csv", "path": "out/*.csv"})
    old = [
        lab.write("in/10.csv", HEAD + rows_of(A)),
        lab.write("out/10.csv", HEAD + rows_of(A) + f"1,9000.00,{august(A)}\n"),
    ]
    for folder in ("in", "out"):
        lab.write(f"{folder}/11.csv", HEAD + f"1,3.00,{august(A)}\n" + rows_of(B))
    ledger.after(B).daily(A, expect=3), ledger.daily(B)
    for file in old:
        file.unlink()
    ledger.daily(A, expect=None)
    assert ledger.gate() == (3, ["open"])


def test_recheck_days_0_clears_the_alarm_that_advises_it(lab):
    ledger = Ledger(lab)
    lab.change(target={"type": "csv", "path": "mart.csv"}).write("mart.csv", HEAD + rows_of(A, B))
    ledger.after(B).daily(A), ledger.daily(B)
    lab.write("mart.csv", HEAD + rows_of(B, C))
    assert "recheck_days: 0" in ledger.after(C).daily(C, expect=None).err
    lab.change(recheck_days=0)
    ledger.daily(C, expect=None), ledger.approve(lab("changes").json[-1]["change_id"]), ledger.daily(C, expect=None)
    assert (ledger.status(A), lab("status").code) == (["passed"], 0)


def test_deleting_a_surplus_row_from_a_target_table_needs_no_file(lab):
    ledger = Ledger(lab).sql("target", "INSERT INTO {} VALUES (9, 5, '2026-08-12', NULL)")
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    files = [lab.write(f"in/{day}.csv", HEAD + rows_of(day)) for day in (A, B, C)]
    ledger.daily(A), ledger.daily(B)
    run = ledger.daily(C, expect=3)
    files[0].unlink()  # the nightly housekeeping
    ledger.sql("target", "DELETE FROM {} WHERE id = 9").rerun(run)
    assert ledger.gate() == (0, ["resolved"])


def test_rerun_emptied_passes_a_day_that_was_rightly_emptied(lab):
    ledger = Ledger(lab).sql("target", "DELETE FROM {} WHERE id IN (1, 2)")
    lab.change(source={"type": "csv", "path": "all.csv"}).write("all.csv", HEAD + rows_of(A, B))
    run = ledger.after(B).daily(A, expect=3)
    lab.write("all.csv", HEAD + rows_of(B))
    lab("rerun", run["run_id"], "--all", "--emptied", "--reason", "mistakes", expect=0)


def test_a_correction_that_the_look_back_has_compared_is_no_change_of_an_archived_day(lab):
    ledger = Ledger(lab, recheck_rows=1).edit("target", updated_at="updated_at")  # a day is larger than the setting
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    file = lab.write("in/10.csv", HEAD + rows_of(A))
    ledger.after(A).daily(A)
    lab.write("in/10.csv", HEAD + rows_of(A).replace("10.00", "11.00")), lab.write("in/11.csv", HEAD + rows_of(B))
    ledger.sql("target", "UPDATE {} SET amount = 11, updated_at = '2026-08-11 12:00Z' WHERE id = 1")
    ledger.after(B).daily(B)
    assert ledger.status(A) == ["passed"]
    file.unlink()
    day = august(A) + timedelta(days=30)
    ledger.sql("target", f"INSERT INTO {{}} VALUES (9, 5, '{day}', NULL)")
    lab.write("in/40.csv", f"{HEAD}9,5.00,{day}\n"), lab.at(morning_after(day))("daily")
    assert ledger.status(A) == ["passed"]


def test_rerun_emptied_passes_no_table_that_is_empty_on_both_sides(lab):
    ledger = Ledger(lab, period=None)
    lab.change(source={"type": "csv", "path": "all.csv"}).write("all.csv", HEAD + rows_of(A))
    run = lab("full", expect=3)
    lab.write("all.csv", HEAD), ledger.sql("target", "DELETE FROM {}")
    assert "no rows compared" in lab("rerun", run["run_id"], "--all", "--emptied", "--reason", "r", expect=1)["error"]


def test_a_row_of_a_future_day_that_is_struck_from_a_file_is_removed(lab):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "all.csv"}).write(
        "all.csv", HEAD + rows_of(A, B, C) + "9,5.00,2030-01-01\n"
    )
    run = lab("full", expect=3)
    lab.write("all.csv", HEAD + rows_of(A, B, C)), ledger.rerun(run)
    assert ledger.gate()[1] == ["removed"]


def test_overwriting_the_file_of_a_day_that_is_still_open_closes_no_item(lab):
    ledger = Ledger(lab, allow_empty=True).sql("target", "DELETE FROM {}").after(A)
    lab.change(source={"type": "csv", "path": "day.csv"}).write("day.csv", HEAD + rows_of(B))
    run = lab("full", expect=3)
    lab.write("day.csv", HEAD), ledger.rerun(run, expect=None)
    assert ledger.gate()[1] == ["open", "open"]


def test_moving_away_a_file_that_was_never_loaded_closes_no_item(lab):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    lab.write("in/10.csv", HEAD + rows_of(A)), lab.write("in/11-eu.csv", HEAD + rows_of(B))
    rejected = lab.write("in/11-us.csv", HEAD + f"99,9000.00,{august(B)}\n")
    ledger.after(B).daily(A), ledger.daily(B, expect=3)
    rejected.unlink()  # the loader moves it to rejected/. No file has a new name
    ledger.daily(B, expect=None)
    assert ledger.gate() == (3, ["open"])


@pytest.mark.parametrize("first", [("daily", "--date", august(A)), ("full", "--from", august(A), "--to", august(B))])
def test_deleting_the_rows_of_an_archived_day_from_the_target_closes_no_item(lab, first):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "in/*.csv"})
    files = [lab.write(f"in/{day}.csv", HEAD + rows_of(day)) for day in (A, B)]
    ledger.after(B).daily(A), ledger.daily(B)
    files[0].unlink()
    run = lab(*first, expect=3)  # the good rows of A are now `missing_in_source`
    ledger.sql("target", "DELETE FROM {} WHERE id IN (1, 2)")
    lab("rerun", run["run_id"], "--reason", "repaired")
    assert ledger.gate() == (3, ["open", "open"])


def test_a_friday_that_the_export_has_lost_fails_once_monday_is_in_it(lab):
    ledger = Ledger(lab, allow_empty=True).sql("target", "UPDATE {} SET day = '2026-08-13' WHERE id > 4")
    lab.change(source={"type": "csv", "path": "all.csv"}).write("all.csv", HEAD + rows_of(A, B))
    ledger.after(B).daily(A), ledger.daily(B)
    lab.write("all.csv", HEAD + rows_of(A)), ledger.after(C).daily(C, expect=None)  # C has no business
    lab.write("all.csv", HEAD + rows_of(A) + f"5,50.00,{august(13)}\n6,60.00,{august(13)}\n")
    ledger.after(13).daily(13, expect=None)
    assert ledger.status(B) != ["passed"]


def test_overwriting_the_daily_file_closes_no_item_of_a_forward_dated_row(lab):
    ledger = Ledger(lab).sql("target", "DELETE FROM {} WHERE id > 2")
    lab.change(source={"type": "csv", "path": "day.csv"})
    lab.write("day.csv", HEAD + rows_of(A) + f"99,9000.00,{august(25)}\n")
    ledger.after(A).daily(A)
    run = lab("full", expect=3)
    lab.write("day.csv", HEAD + rows_of(B))
    ledger.sql("target", f"INSERT INTO {{}} VALUES (3, 30, '{august(B)}', NULL), (4, 40, '{august(B)}', NULL)")
    ledger.after(B).daily(B, expect=None)
    lab("rerun", run["run_id"], "--reason", "r")
    assert ledger.gate() == (3, ["open"])


def test_a_target_of_large_days_that_is_overwritten_is_not_passed(lab):
    ledger = Ledger(lab, recheck_rows=1)  # one day is larger than the setting
    lab.change(target={"type": "csv", "path": "mart.csv"}).write("mart.csv", HEAD + rows_of(A, B))
    ledger.after(B).daily(A), ledger.daily(B)
    lab.write("mart.csv", HEAD + rows_of(C)), ledger.after(C).daily(C, expect=None)
    assert ledger.status(A, B) == ["missing", "missing"]


@pytest.mark.parametrize("amount", [9000, 1], ids=["the older copy is stored", "the newer"])
def test_a_duplicate_stays_open_when_its_older_copy_rolls_off_an_export(lab, amount):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "last.csv"}).write("last.csv", HEAD + rows_of(A))
    ledger.after(A).daily(A)
    again = rows_of(B) + f"1,{amount}.00,{august(B)}\n"
    ledger.sql("target", f"UPDATE {{}} SET amount = {amount}, day = '2026-08-11' WHERE id = 1")  # an upsert
    lab.write("last.csv", HEAD + rows_of(A) + again), ledger.after(B).daily(B, expect=3)
    lab.write("last.csv", HEAD + again), ledger.daily(B, expect=None)
    assert {state for _, kind, state in ledger.items() if kind == "duplicate_key"} == {"open"}


def test_a_duplicate_stays_open_when_its_copy_from_before_the_start_rolls_off(lab):
    ledger = Ledger(lab).sql("target", "UPDATE {} SET amount = 9000, day = '2026-08-11' WHERE id = 1")
    again = rows_of(B) + f"1,9000.00,{august(B)}\n"
    lab.change(source={"type": "csv", "path": "last.csv"}, starts_on=august(B))
    lab.write("last.csv", HEAD + rows_of(A) + again), ledger.after(B).daily(B, expect=3)
    lab.write("last.csv", HEAD + again), ledger.daily(B, expect=None)
    assert {state for _, kind, state in ledger.items() if kind == "duplicate_key"} == {"open"}


@pytest.mark.parametrize("day", ["", august(25)], ids=["undated", "forward-dated"])
def test_a_duplicate_stays_open_when_its_stray_copy_rolls_off(lab, day):
    ledger = Ledger(lab)
    lab.change(source={"type": "csv", "path": "last.csv"}).write("last.csv", HEAD + rows_of(A))
    ledger.after(A).daily(A)
    lab.write("last.csv", HEAD + rows_of(A) + f"3,9000.00,{day}\n" + rows_of(B)), ledger.after(B).daily(B, expect=3)
    lab.write("last.csv", HEAD + rows_of(B)), ledger.daily(B, expect=None)
    states = {state for _, kind, state in ledger.items() if kind == "duplicate_key"}
    assert (states, lab("status").code) == ({"open"}, 3)


def test_deleting_a_surplus_row_of_an_open_day_that_the_files_never_had_resolves_it(lab):
    ledger = Ledger(lab).sql("target", "DELETE FROM {} WHERE id > 3").after(A)
    lab.change(source={"type": "csv", "path": "all.csv"}).write("all.csv", HEAD + rows_of(A))
    lab("full", expect=3)
    ledger.sql("target", "DELETE FROM {} WHERE id = 3"), lab("full", expect=0)
    assert ledger.gate() == (0, ["resolved"])
