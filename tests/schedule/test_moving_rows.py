"""A row that changes its day, loses it, or is on two days, is compared wherever it lies."""

import json
from zipfile import ZipFile

import pytest

from support.ledger import A, B, C, Ledger

pytestmark = pytest.mark.in_memory


def test_a_second_copy_on_another_day_is_a_duplicate_that_repair_leaves_alone(either_lab):
    ledger, script = Ledger(either_lab), either_lab.folder / "fix.sql"
    ledger.daily(A)
    ledger.sql("target", "INSERT INTO {} SELECT id, amount, day + 1, updated_at FROM {} WHERE id = 1")
    run = ledger.daily(B, expect=3)
    assert ledger.items() == [("1", "duplicate_key", "open")]
    either_lab("repair", "--run", run["run_id"], "--out", script)
    assert not [line for line in script.read_text().splitlines() if line.startswith(("UPDATE", "DELETE", "INSERT"))]
    assert ledger.status(A, B) == ["failed", "failed"]


def test_a_reload_that_loses_a_redated_row_leaves_its_item_open(lab):
    ledger = Ledger(lab)
    lab.change(recheck_days=0)
    ledger.daily(A)
    run = ledger.sql("target", "UPDATE {} SET day = day + 1 WHERE id = 1").daily(B, expect=3)
    assert ledger.status(A, B) == ["failed", "failed"]
    ledger.sql("target", "DELETE FROM {} WHERE id = 1").rerun(run, expect=None)
    assert (ledger.status(A), [(key, state) for key, _, state in ledger.items()]) == (["failed"], [("1", "open")])
    lab("status", "--to", "2026-08-11", expect=3)


def test_a_range_fails_both_days_of_a_redated_row(either_lab):
    ledger = Ledger(either_lab)
    ledger.daily(A)
    ledger.sql("target", "UPDATE {} SET day = day - 2 WHERE id = 5").full(expect=3)
    assert ledger.status(A, B, C) == ["failed", "passed", "failed"]


@pytest.mark.parametrize("day", ["NULL", "DATE '9999-12-31'", "DATE '2020-01-01'", "DATE '2030-01-01'"])
def test_a_wrong_row_that_leaves_its_day_on_both_sides_stays_open(lab, day):
    ledger = Ledger(lab).sql("target", "UPDATE {} SET amount = 99 WHERE id = 1")
    run = ledger.full(expect=3)
    ledger.sql("both", f"UPDATE {{}} SET day = {day} WHERE id = 1").rerun(run, expect=3)
    assert ledger.items() == [("1", "value_mismatch", "open")]
    lab("status", expect=3)


def test_rows_with_no_period_are_compared_each_day(either_lab):
    ledger = Ledger(either_lab).sql("both", "INSERT INTO {} VALUES (7, 1, NULL, NULL)")
    ledger.sql("target", "UPDATE {} SET amount = 5070 WHERE id = 7")
    assert "5,069.00" in ledger.daily(C, expect=3)["headline"]
    assert (ledger.status(C, "undated"), ledger.items()) == (["passed", "failed"], [("7", "value_mismatch", "open")])
    ledger.sql("target", "UPDATE {} SET amount = 1 WHERE id = 7").daily(C)
    assert (ledger.status("undated"), ledger.items()) == (["passed"], [("7", "value_mismatch", "resolved")])


def test_a_pack_is_not_complete_while_rows_with_no_period_differ(lab):
    ledger, page = Ledger(lab).sql("source", "INSERT INTO {} VALUES (7, 5069, NULL, NULL)"), lab.folder / "q.html"
    lab.change(starts_on="2026-08-10", allow_empty=True)
    ledger.after(61)
    lab("full", "--quarter", "2026Q3", expect=3)
    pack = lab("audit-pack", "--quarter", "2026Q3", "--out", lab.folder / "pack.zip")
    assert any("rows with no period failed" in line for line in pack["to_do"])
    lab("report", "--quarter", "2026Q3", "--out", page, expect=0)
    assert "undated" in page.read_text()


def test_a_key_on_two_days_of_both_sides_is_a_duplicate(either_lab):
    ledger = Ledger(either_lab).sql("both", "UPDATE {} SET id = 1 WHERE id = 5")
    assert ledger.daily(A, expect=3)["discrepancies"] == {"duplicate_key": 1}
    assert ledger.daily(C, expect=3)["discrepancies"] == {"duplicate_key": 1}
    assert ledger.items() == [("1", "duplicate_key", "open")]


def test_a_wrong_row_that_is_deleted_is_removed_and_keeps_its_money(lab):
    ledger, page = Ledger(lab).sql("target", "DELETE FROM {} WHERE id = 2"), lab.folder / "q.html"
    run = ledger.daily(A, expect=3)
    again = ledger.sql("source", "DELETE FROM {} WHERE id = 2").rerun(run)
    (item,) = lab("discrepancies", "--state", "removed").json
    assert (item["key"], item["amount_delta"], "2 (-20.00)" in again["notes"][0]) == ("2", "-20.00", True)
    lab("report", "--quarter", "2026Q3", "--out", page, expect=0)
    assert "-20.00" in page.read_text().partition("Removed items")[2].replace("−", "-")
    lab("audit-pack", "--quarter", "2026Q3", "--out", pack := lab.folder / "pack.zip")
    removed = json.loads(ZipFile(pack).read("summary.json"))["removed_items"]
    assert (removed["total"], removed["largest"][0]["amount_delta"]) == (1, "-20.00")


def test_another_order_of_the_key_removes_no_item(lab):
    ledger = Ledger(lab, noted=True, key=["id", "note"]).sql("target", "UPDATE {} SET amount = 9000 WHERE id = 5")
    run = ledger.daily(C, expect=3)
    lab.change(key=["note", "id"])
    lab("rerun", run["run_id"], "--reason", "r")
    assert "removed" not in ledger.gate()[1]


@pytest.mark.parametrize("edit", ["order", "ignore_case", "trim"])
def test_another_spelling_of_the_key_loses_no_redated_row(lab, edit):
    columns = dict.fromkeys(["id", "amount", "day", "note"])
    ledger = Ledger(
        lab, noted=True, key=["id", "note"], columns=columns | {"note": None if edit == "order" else {edit: True}}
    )
    ledger.sql("both", "UPDATE {} SET note = 'X '").sql("target", "UPDATE {} SET amount = 9000 WHERE id = 5")
    run = ledger.daily(C, expect=3)
    lab.change(**{"key": ["note", "id"]} if edit == "order" else {"columns": columns})
    ledger.sql("both", "UPDATE {} SET day = '2026-08-01' WHERE id = 5").rerun(run, expect=None)
    assert ledger.gate() == (3, ["open"])


@pytest.mark.by_default("embedded")
def test_a_composite_key_with_a_control_character_is_followed(either_lab):
    ledger = Ledger(either_lab, noted=True, key=["id", "note"]).sql(
        "both", r"UPDATE {} SET note = chr(31) || chr(11) || chr(10) || chr(127) || 'é\u001f'"
    )
    run = ledger.sql("target", "UPDATE {} SET amount = 9000 WHERE id = 5").daily(C, expect=3)
    ledger.sql("both", "UPDATE {} SET day = '2026-08-01' WHERE id = 5").rerun(run, expect=None)
    assert ledger.gate() == (3, ["open"])


def test_a_waived_row_that_moves_and_gets_another_difference_fails_its_day(lab):
    waiver = {"name": "w", "reason": "r", "until": "2026-08-30", "columns": ["note"], "max_rows": 5, "max_amount": 1}
    ledger = Ledger(lab, noted=True, waivers=[waiver]).sql("target", "UPDATE {} SET note = 'y' WHERE id = 5")
    run = ledger.daily(C)
    ledger.sql("both", "UPDATE {} SET day = '2026-08-01' WHERE id = 5")
    ledger.sql("target", "UPDATE {} SET amount = 9000 WHERE id = 5").rerun(run, expect=None)
    assert ledger.status(C) == ["failed"]
