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
