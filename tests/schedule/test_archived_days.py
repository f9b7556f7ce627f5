"""A day that a file no longer has is taken for archived. That must hide no change which can still be seen."""

import shutil

import pytest

from support.banks import SINGLE, Bank, august, line, payout
from support.cash import Cash, Move, september
from support.ledger import A, B, C, Ledger

pytestmark = pytest.mark.in_memory


@pytest.fixture
def bank(lab):
    rows = [make(f"{make.__name__}{day}", day, "9000", str(day)) for day in (3, 4, 5) for make in (payout, line)]
    bank = Bank(lab).open([SINGLE], *rows).after(8)
    lab("daily", "--from", "2026-08-03", "--to", "2026-08-08", expect=0)
    return bank


def test_a_day_that_is_struck_from_the_middle_of_the_statement_fails(bank):
    assert bank.add(without=["line4"]).in_turn(9, 9) == [3]
    assert bank.status(4, 4) == ["failed"]


def test_the_books_of_an_archived_day_are_still_watched(bank):
    bank.add(without=["line3"]).in_turn(9, 9)
    assert bank.status(3, 3) == ["passed"]
    bank.add(payout("back-dated", 3, "250000", "Z")).in_turn(10, 10)
    assert bank.status(3, 3) == ["missing"]


@pytest.mark.parametrize("settings", [{}, {"recheck_days": 0}], ids=["whole", "stamped"])
@pytest.mark.parametrize(("amount", "status"), [(30, "passed"), (250000, "missing")])
def test_so_is_a_table_that_shares_a_key_with_the_files(lab, settings, amount, status):
    ledger = Ledger(lab, **settings).edit("target", updated_at="updated_at")
    lab.change(source={"type": "csv", "path": "day.csv"})
    lab.write("day.csv", "id,amount,day\n3,30.00,2026-08-11\n4,40.00,2026-08-11\n")
    ledger.daily(B)
    lab.write("day.csv", "id,amount,day\n5,50.00,2026-08-12\n6,60.00,2026-08-12\n")
    ledger.sql("target", f"UPDATE {{}} SET amount = {amount}, updated_at = '2026-08-13 04:59:00+00' WHERE id = 3")
    ledger.daily(C, expect=None)
    assert ledger.status(B) == [status]


def day_file(lab, day, first_amount=None):
    first = 2 * (day - A) + 1
    rows = (first, first_amount or first * 10), (first + 1, first * 10 + 10)
    lab.write(f"in/{day}.csv", "id,amount,day\n" + "".join(f"{key},{n}.00,{august(day)}\n" for key, n in rows))


def run_and_archive(ledger, *days):
    """Each day has a file, which is archived just before the next day's run."""
    ledger.lab.change(source={"type": "csv", "path": "in/*.csv"})
    for day in days:
        shutil.rmtree(ledger.lab.folder / "in", ignore_errors=True)
        day_file(ledger.lab, day)
        ledger.after(day).daily(day, expect=None)


def test_an_archived_day_that_had_a_tolerated_cent_is_watched_too(lab):
    ledger = Ledger(lab, columns={"id": None, "day": None, "amount": {"tolerance": "1"}}, thresholds={"sum": "5%"})
    run_and_archive(ledger.sql("target", "UPDATE {} SET amount = 9.99 WHERE id = 1"), A, B)
    assert ledger.status(A) == ["passed"]
    run_and_archive(ledger.sql("target", "UPDATE {} SET amount = 250000 WHERE id = 2"), C)
    assert ledger.status(A) == ["missing"]


def test_a_file_that_is_put_back_fails_no_other_archived_day(lab):
    run_and_archive(ledger := Ledger(lab), A, B, C)
    day_file(lab, A), ledger.daily(A), ledger.daily(C)
    assert ledger.status(A, B, C) == ["passed"] * 3


def test_a_correction_that_was_compared_stays_passed_once_it_is_archived(lab):
    run_and_archive(ledger := Ledger(lab), A)
    day_file(lab, A, first_amount=11), day_file(lab, B)
    ledger.sql("target", "UPDATE {} SET amount = 11 WHERE id = 1").after(B).daily(B)
    run_and_archive(ledger, C)
    assert ledger.status(A) == ["passed"]


def days_in_a_file(*days, wrong=None):
    return "id,amount,day\n" + "".join(f"{day},{250000 if day == wrong else 10}.00,{august(day)}\n" for day in days)


@pytest.mark.parametrize(("kept", "daily"), [("source", "target"), ("target", "source")])
@pytest.mark.parametrize(("wrong", "status"), [(A, "missing"), (None, "passed")])
def test_the_other_side_is_watched_if_it_is_a_file_too(lab, kept, daily, wrong, status):
    ledger = Ledger(lab, ignore_columns=[])
    for day, all_days in ((A, days_in_a_file(A)), (B, days_in_a_file(A, B, wrong=wrong))):
        lab.change(**{kept: {"type": "csv", "path": "all.csv"}, daily: {"type": "csv", "path": f"{day}.csv"}})
        lab.write(f"{day}.csv", days_in_a_file(day)), lab.write("all.csv", all_days)
        ledger.after(day).daily(day, expect=0 if day == A else None)
    assert ledger.status(A) == [status]


def test_books_in_a_file_are_watched_once_the_statement_is_archived(lab):
    ledger = Ledger(lab, ignore_columns=[], matching=[{"name": "by amount", "same": []}])
    lab.change(source={"type": "csv", "path": "bank.csv"}, target={"type": "csv", "path": "books.csv"})
    lab.write("bank.csv", days_in_a_file(A)), lab.write("books.csv", days_in_a_file(A))
    ledger.after(A).daily(A)
    lab.write("bank.csv", days_in_a_file(B)), lab.write("books.csv", days_in_a_file(A, B, wrong=A))
    ledger.after(B).daily(B, expect=None)
    assert ledger.status(A) == ["missing"]


@pytest.mark.parametrize("run", [("full", "--from", august(A), "--to", august(C)), ("daily", "--date", august(A))])
@pytest.mark.parametrize("now", [(), (B,)], ids=["an empty export", "a later day"])
def test_archiving_the_file_of_a_day_that_was_never_loaded_closes_no_item(lab, run, now):
    ledger = Ledger(lab, allow_empty=True).sql("target", "DELETE FROM {}")
    lab.change(source={"type": "csv", "path": "day.csv"}).write("day.csv", days_in_a_file(A))
    ledger.after(A).daily(A, expect=3)
    lab.write("day.csv", days_in_a_file(*now))
    assert "--date 2026-08-10 --emptied" in ledger.after(C).lab(*run).out
    assert (ledger.status(A), ledger.items()[0]) == (["failed"], ("10", "missing_in_target", "open"))
    assert "--emptied says" in lab("daily", "--date", august(A), "--emptied").out
    assert (ledger.status(A), ledger.items()[0]) == (["passed"], ("10", "missing_in_target", "removed"))


@pytest.mark.parametrize("settings", [{}, {"matching": [{"name": "m", "same": []}]}], ids=["keyed", "matching"])
def test_an_archived_day_that_the_table_has_lost_cannot_pass_without_its_file(lab, settings):
    ledger = Ledger(lab, allow_empty=True, **settings).sql("target", "DELETE FROM {}")
    lab.change(source={"type": "csv", "path": "day.csv"})
    for day in (A, B, C):
        lab.write("day.csv", days_in_a_file(day))
        ledger.sql("target", "DELETE FROM {} WHERE id = 11")
        ledger.sql("target", f"INSERT INTO {{}} VALUES ({day}, 10, '{august(day)}', NULL)")
        ledger.after(day).daily(day, expect=None)
    assert "put its file back" in ledger.daily(B, expect=1)["error"]
    assert ledger.status(A, B, C) == ["passed", "missing", "passed"]


def test_a_stray_row_from_before_the_start_that_is_struck_from_a_file_is_removed(lab):
    ledger = Ledger(lab, starts_on=august(A))
    ledger.sql("target", "DELETE FROM {}; INSERT INTO {} VALUES (10, 10, '2026-08-10', NULL)")
    lab.change(source={"type": "csv", "path": "all.csv"}).write("all.csv", days_in_a_file(A) + "99,1.00,1970-01-01\n")
    ledger.daily(A)
    run = lab("full", expect=3)
    lab.write("all.csv", days_in_a_file(A))
    assert (ledger.rerun(run).code, ledger.items()) == (0, [("99", "missing_in_target", "removed")])


def test_a_wrong_first_entry_is_struck_from_the_books_file(lab):
    cash = Cash(lab).open(Move("OOPS", 1, None, "-9.00"), good := Move("R", 3, 3, "5.00"), until=10).after(10)
    cash.range(1, 10, expect=3)
    cash.write(good)
    lab("daily", "--date", september(1), "--emptied", expect=0)
    assert (cash.status(1, 1), lab("discrepancies").json) == (["passed"], [])


@pytest.mark.parametrize(("amount", "status"), [(10, "passed"), (9000, "missing")])
def test_under_matching_an_archived_day_is_still_watched_with_a_new_column(lab, amount, status):
    columns = dict.fromkeys(["id", "amount", "day"])
    ledger = Ledger(lab, noted=True, columns=columns, matching=[{"name": "m", "same": []}])
    lab.change(source={"type": "csv", "path": "day.csv"}).write("day.csv", f"id,amount,day,note\n1,10,{august(A)},x\n")
    ledger.sql("target", "DELETE FROM {} WHERE id NOT IN (1, 3)").after(A).daily(A)
    lab.change(columns=columns | {"note": None}).write("day.csv", f"id,amount,day,note\n3,30,{august(B)},x\n")
    ledger.sql("target", f"UPDATE {{}} SET amount = {amount} WHERE id = 1").after(B).daily(B, expect=None)
    assert ledger.status(A, B) == [status, "passed"]


def test_an_archived_day_that_has_missed_its_turn_is_made_up_for(lab):
    """The rotation is weekly. Nothing runs on the morning after the 10th, when it is the 3rd's turn."""
    rows = "SELECT id::int AS id, 10::numeric(12, 2) AS amount, DATE '2026-07-31' + id::int AS day"
    target = lab.target.select(f"{rows} FROM generate_series(1, 12) id")
    ledger = Ledger(lab, recheck_days=7, recheck_rows=0, ignore_columns=[])
    lab.change(source={"type": "csv", "path": "day.csv"}, target=target).write("day.csv", days_in_a_file(1, 2, 3))
    ledger.after(3).lab("daily", "--from", august(1), "--to", august(3), expect=0)
    lab.target.sql(f"UPDATE {target['table']} SET amount = 250000 WHERE id = 3")
    for day in (8, 9, 11):
        lab.write("day.csv", days_in_a_file(day))
        ledger.after(day).daily(day, expect=None)
    assert ledger.status(1, 2, 3) == ["passed", "passed", "missing"]


@pytest.fixture
def half_loaded(lab):
    """The file of A has the keys 1 and 2, and the target lacks 1. `archive` leaves only the file of B."""
    ledger = Ledger(lab, allow_empty=True).sql("target", "DELETE FROM {} WHERE id = 1")
    lab.change(source={"type": "csv", "path": "day.csv"})
    lab.write("day.csv", f"id,amount,day\n1,10,{august(A)}\n2,20,{august(A)}\n")
    ledger.archive = lambda: lab.write("day.csv", f"id,amount,day\n3,30,{august(B)}\n4,40,{august(B)}\n")
    return ledger


@pytest.mark.parametrize("first", [("daily", "--date", august(A)), ("full",)], ids=["day", "table"])
def test_no_number_of_runs_without_the_file_closes_an_item(half_loaded, first):
    run = half_loaded.lab(*first, expect=3)
    half_loaded.archive()
    half_loaded.rerun(run, expect=3)
    half_loaded.sql("target", "DELETE FROM {} WHERE id NOT IN (3, 4)").rerun(run, expect=None)
    assert (half_loaded.items()[0], half_loaded.lab("status").code) == (("1", "missing_in_target", "open"), 3)


def test_nor_does_a_sweep_of_late_rows(half_loaded):
    half_loaded.edit("target", arrived_at="updated_at").after(A).daily(A, expect=3)
    half_loaded.archive()
    half_loaded.sql("target", "UPDATE {} SET amount = 21, updated_at = '2026-08-11 09:00Z' WHERE id = 2")
    half_loaded.after(B).daily(B, expect=None)
    assert half_loaded.items()[0] == ("1", "missing_in_target", "open")


def test_emptied_is_not_answered_with_the_verdict_of_an_attempt_without_it(lab):
    ledger = Ledger(lab, allow_empty=True).sql("target", "DELETE FROM {}")
    lab.change(source={"type": "csv", "path": "day.csv"}).write("day.csv", days_in_a_file(A))
    run = ("daily", "--date", august(A), "--attempt", "night-1")
    ledger.after(A).lab(*run, expect=3)
    lab.write("day.csv", days_in_a_file(B))
    assert ledger.after(C).lab(*run, "--emptied").code == 0
    assert ledger.status(A) == ["passed"]


def test_emptied_passes_no_day_that_never_had_a_row(lab):
    ledger = Ledger(lab).sql("both", "DELETE FROM {} WHERE id > 4")
    assert "allow_empty" in lab("daily", "--date", august(C), "--emptied", expect=1)["error"]
    assert ledger.status(C) == ["missing"]
