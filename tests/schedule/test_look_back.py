"""A daily run finds what has changed on earlier days, on every kind of side."""

import re
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from support.banks import august
from support.ledger import A, B, C, Ledger

pytestmark = pytest.mark.in_memory
STAMPED = "updated_at = TIMESTAMPTZ '2026-08-13 06:00Z'"


def write_source(ledger, kind, amounts):
    """The source is one file, which has the keys of `amounts`."""
    rows = [{"id": key, "amount": Decimal(f"{n}.00"), "day": date(2026, 8, 10 + (key - 1) // 2)} for key, n in amounts]
    write = pyarrow.csv.write_csv if kind == "csv" else pyarrow.parquet.write_table
    write(pa.Table.from_pylist(rows), ledger.lab.folder / f"source.{kind}")
    ledger.lab.change(source={"type": kind, "path": f"source.{kind}"})


def test_a_small_table_is_read_whole_each_day(lab):
    ledger = Ledger(lab)
    ledger.daily(A), ledger.daily(B)
    run = ledger.sql("source", "UPDATE {} SET amount = 17 WHERE id = 1").after(13).daily(C, expect=3)
    assert "2026-08-10 was run again, and fails: 1 wrong row, 7.00 gross" in run["headline"]
    lines = lab("status", "--to", august(C)).json
    assert [(line["status"], line["checked_at"][:10]) for line in lines[:2]] == [
        ("failed", "2026-08-14"),
        ("passed", "2026-08-14"),
    ]


@pytest.mark.parametrize(("settings", "read"), [({"recheck_rows": 2}, ["2026-08-11"]), ({"recheck_days": 0}, None)])
def test_recheck_rows_is_spent_on_the_newest_days(lab, settings, read):
    ledger = Ledger(lab)
    lab.change(**settings)
    ledger.daily(A), ledger.daily(B)
    looks = [check["days"] for check in ledger.daily(C)["checks"] if check["metric_type"] == "changed_history"]
    assert looks == ([read] if read else [])


def test_fewer_recheck_rows_need_a_second_person(lab):
    (ledger := Ledger(lab)).daily(A)
    lab.change(recheck_rows=1000)
    assert ledger.daily(B)["unapproved_change"]


def test_a_backfill_looks_back_once(lab):
    Ledger(lab).daily(A)
    runs = lab("daily", "--from", august(B), "--to", august(C), expect=0).json
    assert [sum(check["metric_type"] == "changed_history" for check in run["checks"]) for run in runs] == [0, 1]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("changed", ["file", "database"])
def test_an_earlier_day_changes_in_a_file_or_opposite_it(lab, kind, changed):
    ledger, amounts = Ledger(lab), {key: key * 10 for key in range(1, 7)}
    write_source(ledger, kind, amounts.items())
    ledger.daily(A)
    if changed == "file":
        write_source(ledger, kind, (amounts | {1: 11}).items())
    else:
        ledger.sql("target", "DELETE FROM {} WHERE id = 1")
    ledger.daily(B, expect=3)
    assert ledger.status(A) == ["failed"]


def test_a_file_that_holds_one_day_says_nothing_of_the_others(lab):
    ledger = Ledger(lab)
    write_source(ledger, "csv", [(1, 10), (2, 20)])
    ledger.daily(A)
    write_source(ledger, "csv", [(3, 30), (4, 40)])
    ledger.daily(B)
    assert ledger.status(A, B) == ["passed", "passed"]


@pytest.mark.parametrize("day", ["NULL", "DATE '2030-01-01'"])
def test_a_stamped_update_that_takes_a_row_out_of_its_day_fails_that_day(lab, day):
    ledger = Ledger(lab).edit("source", updated_at="updated_at")
    lab.change(recheck_rows=0)
    ledger.daily(A)
    ledger.sql("source", f"UPDATE {{}} SET day = {day}, {STAMPED} WHERE id = 1").after(13).daily(B, expect=3)
    assert ledger.status(A) == ["failed"]


def test_a_stamped_row_that_moves_to_a_day_still_to_run_fails_its_old_day_with_that_run(lab):
    ledger = Ledger(lab, recheck_rows=0).edit("source", updated_at="updated_at")
    ledger.daily(A)
    ledger.sql("source", f"UPDATE {{}} SET day = '2026-08-12', {STAMPED} WHERE id = 1").after(13).daily(B)
    ledger.daily(C, expect=3)
    assert ledger.status(A, B, C) == ["failed", "passed", "failed"]


def test_a_stamped_row_that_moves_to_a_failed_day_fails_its_old_day_with_the_next_run(lab):
    ledger = Ledger(lab, recheck_rows=0).edit("source", updated_at="updated_at")
    ledger.daily(A)
    ledger.sql("target", "DELETE FROM {} WHERE id = 3").daily(B, expect=3)
    ledger.sql("source", f"UPDATE {{}} SET day = '2026-08-11', {STAMPED} WHERE id = 1").after(13).daily(C, expect=3)
    assert ledger.status(A) == ["failed"]


def test_a_day_that_ran_under_an_unapproved_change_is_searched_from_its_own_run(lab):
    ledger = Ledger(lab).edit("source", updated_at="updated_at")
    lab.change(recheck_rows=0)
    ledger.daily(A)
    change = ledger.edit("source", where="id < 100").daily(B)["unapproved_change"]
    ledger.sql("source", f"UPDATE {{}} SET amount = 1, {STAMPED} WHERE id = 3").after(14).daily(C, expect=None)
    ledger.after(15).approve(change)
    ledger.daily(C, expect=3)
    assert ledger.status(B) == ["failed"]


@pytest.mark.parametrize("settings", [{}, {"recheck_rows": 0}], ids=["read whole", "searched"])
def test_a_day_whose_pass_awaits_approval_is_looked_at_again_before_the_approval(lab, settings):
    ledger = Ledger(lab).edit("source", updated_at="updated_at")
    lab.change(**settings)
    ledger.daily(A)
    change = ledger.edit("source", where="id < 100").daily(B)["unapproved_change"]
    ledger.sql("source", f"UPDATE {{}} SET amount = 1, {STAMPED} WHERE id = 3").after(14).daily(C, expect=None)
    ledger.after(15).approve(change)
    assert ledger.status(B) != ["passed"]


def test_a_day_fails_when_its_waiver_ends_though_its_file_is_gone(lab):
    ledger = Ledger(lab)
    waiver = {"name": "known", "reason": "r", "until": "2026-08-13", "keys": ["1"], "max_rows": 1, "max_amount": 9999}
    lab.change(waivers=[waiver])
    write_source(ledger, "csv", [(1, 9999), (2, 20)])
    ledger.daily(A)
    write_source(ledger, "csv", [(3, 30), (4, 40)])
    ledger.after(13).daily(B, expect=None)
    assert (ledger.status(A), [item["amount_delta"] for item in lab("discrepancies").json]) == (
        ["failed"],
        ["-9989.00"],
    )


def test_a_day_that_only_a_range_has_passed_is_read_again_too(lab):
    ledger = Ledger(lab)
    ledger.full()
    ledger.sql("source", "DELETE FROM {} WHERE id = 1").daily(C, expect=3)
    assert ledger.status(A) == ["failed"]


def test_a_stamped_update_that_redates_a_row_and_takes_it_out_of_scope(lab):
    ledger = Ledger(lab, noted=True, recheck_rows=0).edit("source", updated_at="updated_at", where="note = 'x'")
    ledger.daily(B)
    ledger.sql("source", f"UPDATE {{}} SET day = '2026-08-12', note = 'y', {STAMPED} WHERE id = 3")
    ledger.after(13).daily(C, expect=3)
    assert ledger.status(B) == ["failed"]


def test_a_second_sample_of_a_day_skips_no_stamped_change(lab):
    ledger = Ledger(lab, noted=True, row_check={"sample": 1000}, recheck_days=30, recheck_rows=0)
    ledger.edit("source", updated_at="updated_at").daily(B)
    ledger.sql("source", f"UPDATE {{}} SET note = 'y', {STAMPED} WHERE id = 3").after(13).daily(B)
    ledger.after(14).daily(C, expect=3)


def test_one_more_duplicate_than_the_threshold_allows_is_a_change(lab):
    ledger = Ledger(lab, thresholds={"rows": 1})
    ledger.sql("target", "INSERT INTO {} VALUES (3, 30, '2026-08-01', NULL)").daily(B)
    ledger.sql("target", "INSERT INTO {} VALUES (4, 40, '2026-08-01', NULL)").daily(C, expect=3)
    assert ledger.status(B) == ["failed"]


def test_a_range_that_failed_before_the_first_daily_run_keeps_its_line(lab):
    ledger = Ledger(lab, columns={"id": None, "day": None, "amount": {"tolerance": "1"}})
    ledger.daily(C)
    ledger.sql("target", "UPDATE {} SET amount = amount + 1 WHERE id <= 4")
    lab("full", "--from", august(A), "--to", august(B), expect=3)
    assert ledger.status("2026-08-10..2026-08-11") == ["failed"]


def test_a_late_row_of_the_source_is_found_by_its_event_log(lab):
    log = lab.source.make({"payout": "int", "seen": "timestamp"}, [(1, "2026-08-10 09:00")])["table"]
    ledger = Ledger(lab, recheck_rows=0).edit("source", arrived_at={"table": log, "key": "payout", "column": "seen"})
    ledger.daily(A)
    ledger.sql("source", "INSERT INTO {} VALUES (7, 70, '2026-08-10', NULL)")
    ledger.sql("source", f"INSERT INTO {log} VALUES (7, '2026-08-13 06:00')").after(13).daily(B, expect=3)
    assert ledger.status(A) == ["failed"]


def test_a_range_is_passed_only_while_its_days_are(lab):
    ledger, label = Ledger(lab), "2026-08-10..2026-08-12"
    ledger.full()
    run = ledger.sql("target", "DELETE FROM {} WHERE id = 1").daily(A, expect=3)
    assert ledger.status(A, label) == ["failed", "missing"]
    lab("status", "--from", august(B), expect=0)
    ledger.sql("source", "DELETE FROM {} WHERE id = 1").rerun(run)
    assert ledger.status(A, label) == ["passed", "passed"]


def test_a_withdrawn_weakening_hides_no_row_that_changed_before_it(lab):
    ledger = Ledger(lab).edit("source", updated_at="updated_at")
    lab.change(recheck_rows=0)
    ledger.daily(A)
    ledger.sql("source", f"UPDATE {{}} SET amount = 1, {STAMPED} WHERE id = 1").after(14)
    strict = dict(lab.settings["source"]), dict(lab.settings["target"])
    ledger.edit("source", where="id <> 1").edit("target", where="id <> 1").daily(A)
    lab.change(source=strict[0], target=strict[1])
    ledger.after(15).daily(B, expect=3)
    assert ledger.status(A) == ["failed"]


@pytest.mark.parametrize("command", [("daily", "--date", "2026-08-10"), ("full", "--attempt", "monday")])
def test_an_old_attempt_token_does_not_repeat_a_pass_after_a_failure(lab, command):
    ledger = Ledger(lab)
    lab("daily", "--date", "2026-08-10", "--attempt", "monday", expect=0)
    ledger.sql("source", "UPDATE {} SET amount = 17 WHERE id = 1")
    lab(*command, expect=3)
    lab("daily", "--date", "2026-08-10", "--attempt", "monday", expect=3)


def test_nor_does_it_repeat_a_range_after_a_longer_one_has_failed(lab):
    ledger, days = Ledger(lab), ("--from", "2026-08-10", "--to", "2026-08-11")
    lab("full", *days, "--attempt", "monday", expect=0)
    ledger.sql("source", "UPDATE {} SET amount = 17 WHERE id = 1")
    lab("full", "--attempt", "monday", expect=3)
    lab("full", *days, "--attempt", "monday", expect=3)


def test_the_next_commands_name_the_recheck_that_failed(lab):
    (ledger := Ledger(lab)).daily(A)
    ledger.sql("source", "UPDATE {} SET amount = 17 WHERE id = 1")
    printed = lab.command("daily", lab.path, "--date", "2026-08-11").out
    failed = [line["latest_run"] for line in lab("status").json if line["status"] == "failed"]
    assert re.findall(r"(\S+) --all", printed) == failed
    assert f"--run {failed[0]}" in printed


def test_a_sample_does_not_pass_a_skipped_day_in_which_the_look_back_has_met_a_wrong_row(lab):
    ledger = Ledger(lab, noted=True, row_check={"sample": 1000}, allow_empty=True)
    ledger.edit("source", updated_at="updated_at").daily(A), ledger.daily(C)
    ledger.sql("source", f"UPDATE {{}} SET note = 'y', {STAMPED} WHERE id = 3").after(C + 1).daily(C + 1, expect=None)
    ledger.daily(B, expect=3)
    assert ledger.status(B) == ["failed"]
