"""A month is prepared by one person and reviewed by another, and a later change reopens it."""

import io
import zipfile

import pytest
from openpyxl import load_workbook

from support.banks import morning_after
from support.cash import REFERENCE, Cash, Move, september
from support.lab import KEY

MOVES = Move("P", 2, 3, "19454.67"), Move("C", 29, 32, "-100.00"), Move("Q", 31, 31, "1.00")


def close(lab, *arguments, by="accountant", expect=0):
    return lab("close", "--month", "2026-09", "--by", by, *arguments, expect=expect)


@pytest.fixture
def cash(lab):
    cash = Cash(lab).open(*MOVES, until=36)
    cash.range(1, 30, expect=0)
    return cash


def test_two_people_close_it(cash):
    assert "has not been prepared" in close(cash.lab, "--approve", expect=2).err
    assert close(cash.lab)["balances"][0]["bank"] == "99454.67"
    assert "someone else must review" in close(cash.lab, "--approve", by="Accountant", expect=2).err
    assert close(cash.lab, "--approve", by="controller")["state"] == "reviewed"
    cash.daily(31, expect=0)
    cash.range(1, 30, expect=0)
    assert close(cash.lab, by="another")["prepared_by"] == "accountant", "neither later days nor a re-run reopen it"
    assert all(text in cash.page("--month", "2026-09") for text in ("the month is reviewed", "99,454.67"))


def test_a_month_with_a_day_that_has_not_passed_cannot_be_closed(lab):
    cash = Cash(lab).open(*MOVES, until=36)
    cash.range(2, 30, expect=0)
    assert "2026-09-01 is missing" in close(lab, expect=3)["obstacles"][0]
    assert close(lab, "--show", expect=3)["state"] == "open"
    assert "has not closed yet" in lab("close", "--month", "2026-10", expect=3)["obstacles"][0]
    assert "write it as 2026-09" in lab("close", "--month", "9/26", expect=2).err


@pytest.mark.parametrize("is_undone", [False, True])
def test_a_change_reopens_it_even_if_both_sides_agree(cash, is_undone):
    close(cash.lab)
    close(cash.lab, "--approve", by="controller")
    cash.write(*MOVES, Move("N", 2, 3, "5.00")).daily(31, expect=0)
    if is_undone:
        cash.write(*MOVES).daily(32, expect=0)
    assert "rows of 2026-09-02 have changed" in close(cash.lab, "--show", expect=3)["note"]
    assert "is reopened" in close(cash.lab, "--approve", by="controller", expect=2).err
    assert "no run has tied its balances" in close(cash.lab, expect=3)["obstacles"][0]
    cash.daily(30, expect=0)
    again = close(cash.lab)
    assert (again["state"], again["balances"][0]["bank"]) == ("prepared", "99454.67" if is_undone else "99459.67")


@pytest.mark.parametrize(
    "again", [("daily", "--date", "2026-09-29"), ("full", "--from", "2026-09-29", "--to", "2026-09-30")]
)
def test_a_keyed_month_reopens_when_its_totals_change(lab, again):
    query = "SELECT id, 1.5 AS amount, DATE '2026-08-31' + id AS day FROM generate_series(1, 30) id"
    sides = lab.source.select(query), lab.target.select(query)
    lab.control(*sides, period="day", amount="amount", starts_on="2026-09-29")
    lab("daily", "--from", "2026-09-29", "--to", "2026-09-30", expect=0)
    close(lab)
    lab(*again, expect=0)
    assert close(lab, "--show")["state"] == "prepared"
    for tables, side in zip((lab.source, lab.target), sides, strict=True):
        tables.sql(f"UPDATE {side['table']} SET amount = 2.5 WHERE id = 29")
    lab(*again, expect=0)
    assert close(lab, "--show", expect=3)["state"] == "reopened"
    if again[0] == "full":
        assert "run `tieout daily --date 2026-09-29`" in close(lab, expect=3)["obstacles"][0]
        lab("daily", "--date", "2026-09-30", expect=0)
        close(lab, expect=3)
        lab("daily", "--date", "2026-09-29", expect=0)
    assert close(lab, "--show", expect=3)["note"] == "its totals have changed since"
    assert close(lab)["state"] == "prepared"


@pytest.mark.parametrize("command", ["daily", "full"])
def test_the_look_back_reopens_a_keyed_month_that_has_changed_on_both_sides(lab, command):
    query = "SELECT id, 1.5 AS amount, DATE '2026-08-31' + id AS day FROM generate_series(1, 33) id"
    sides = lab.source.select(query), lab.target.select(query)
    lab.control(*sides, period="day", amount="amount", starts_on="2026-09-29")
    month = command, "--from", "2026-09-29", "--to", "2026-09-30"
    lab.at(morning_after(september(33)))
    lab(*month, expect=0)
    close(lab)
    lab("daily", "--date", september(31), expect=0)
    assert close(lab, "--show")["state"] == "prepared"
    for tables, side in zip((lab.source, lab.target), sides, strict=True):
        tables.sql(f"UPDATE {side['table']} SET amount = 2.5 WHERE id = 29")
    lab("daily", "--date", september(32), expect=0)
    assert close(lab, "--show", expect=3)["state"] == "reopened"
    assert "changed on both sides since its run" in close(lab, expect=3)["obstacles"][0]
    lab(*month, expect=0)
    close(lab)
    lab("daily", "--date", september(33), expect=0)
    assert close(lab, "--show")["state"] == "prepared"


@pytest.mark.parametrize("cure", ["a later line", "the preparer's word"])
def test_a_csv_feed_that_may_have_stopped_keeps_the_month_open(lab, cure):
    moves = Move("P", 2, 3, "19454.67"), Move("L", 25, 25, "1.00")
    cash = Cash(lab, "csv").open(*moves, until=36)
    cash.range(1, 30, expect=0)
    assert "no line for A after 2026-09-25" in close(lab, expect=3)["obstacles"][0]
    assert close(lab, "--idle", "B", expect=3)["state"] == "open"
    if cure == "a later line":
        cash.write(*moves, Move("N", 35, 35, "2.00")).daily(30, expect=0)
    assert close(lab, "--idle", "A").json.get("idle") == (None if cure == "a later line" else ["A"])
    assert close(lab, "--approve", by="controller")["state"] == "reviewed"


def test_its_pack_lets_an_auditor_do_matches_again(lab):
    odd = Move("ODD", 5, None, "70.00"), Move("0DD", None, 5, "70.00")
    cash = Cash(lab).open(*MOVES, *odd, rules=[REFERENCE], until=36)
    line = next(row["key"] for row in lab.rows(cash.range(1, 30, expect=3)) if row["source_count"])
    made = lab("matches", "--source", line, "--target", "ODD", "--reason", "a typing slip", "--by", "clerk").json[0]
    lab("matches", "--approve", made["match_id"], "--by", "controller", expect=0)
    cash.range(1, 30, expect=0)
    close(lab)
    pack, key = lab.folder / "pack.zip", lab.write("key", KEY)
    to_do = lab("audit-pack", "--month", "2026-09", "--out", pack, expect=0)["to_do"]
    assert "2026-09 has not been reviewed by a second person." in to_do
    assert not [each for each in to_do if "quarter" in each]
    assert lab.command("verify", "--pack", pack, "--key", key).code == 0

    with zipfile.ZipFile(pack) as archive:
        book = load_workbook(io.BytesIO(archive.read("workbook.xlsx")))
    assert {"clerk", "controller", "a typing slip"} <= set(list(book["Matches by hand"].values)[1])
    assert list(book["Reconciliation"].values)[1][-2:] == ("The balance of the bank", 99524.67)
    assert [row[4] for row in book["Outstanding"].values] == ["key", "C"]
    assert len(list(book["Sample of matches"].values)) == 1 + 4

    drawn = lab.command("sample", "--pack", pack, "--key", key, "--of", "matches", "--seed", "7", "--json")
    assert drawn["drawn"] == lab("sample", "--month", "2026-09", "--of", "matches", "--seed", "7")["drawn"]
    match = next(each for each in drawn["drawn"] if each["rule"] == "reference")
    assert match["matched_on"] == "the same reference, account; the source 0 to 3 days later; equal amounts"
    assert (drawn["population"], match["source"], match["difference"]) == (2, "19454.67", "0.00")


def test_an_entry_that_is_dated_before_the_start_reopens_it(cash):
    close(cash.lab)
    cash.write(*MOVES, Move("OLD", -5, None, "900.00")).daily(31, expect=3)
    assert close(cash.lab, expect=3)["state"] == "reopened"


def test_a_month_that_only_its_quarter_has_passed_can_be_closed(lab):
    two_rows_a_day(lab, 29)
    lab("full", "--quarter", "2026Q3", expect=0)
    assert close(lab)["state"] == "prepared"
    pack, key = lab.folder / "pack.zip", lab.write("key", KEY)
    lab("audit-pack", "--month", "2026-09", "--out", pack, expect=0)
    assert lab.command("verify", "--pack", pack, "--key", key).code == 0


def two_rows_a_day(lab, start):
    """They are at 00:00 and 12:00. The key 58 is the first of 29 September."""
    query = (
        "SELECT id, 1.5 AS amount, TIMESTAMP '2026-08-31' + id * INTERVAL '12 hours' AS booked "
        "FROM generate_series(2, 67) id"
    )
    sides = lab.source.select(query), lab.target.select(query)
    timed = sides[1] | {"arrived_at": "booked"}
    lab.control(sides[0], timed, period="booked", amount="amount", starts_on=str(september(start)))
    lab.at(morning_after(september(33)))
    return sides


def full(lab, first, last):
    return lab("full", "--from", september(first), "--to", september(last), expect=0)


@pytest.mark.parametrize("is_changed", [False, True])
@pytest.mark.parametrize(
    ("signed", "later"),
    [
        ([(27, 28), (29, 30)], [(27, 30)]),
        ([(27, 30)], [(27, 28), (29, 30)]),
        ([(27, 28), (29, 30)], [(29, 29), (30, 30)]),
        ([(27, 30)], [(20, 32)]),
    ],
)
@pytest.mark.in_memory
@pytest.mark.by_default("True|signed0")
def test_later_runs_of_other_periods_reopen_it_if_they_read_other_totals(lab, signed, later, is_changed):
    sides = two_rows_a_day(lab, 27)
    for days in signed:
        full(lab, *days)
    close(lab)
    for tables, side in zip((lab.source, lab.target), sides, strict=True) if is_changed else ():
        tables.sql(f"UPDATE {side['table']} SET amount = 2.5 WHERE id = 58")
    for days in later:
        full(lab, *days)
    assert close(lab, "--show", expect=None)["state"] == ("reopened" if is_changed else "prepared")
    assert close(lab)["state"] == "prepared"


@pytest.mark.in_memory
def test_a_day_that_changes_after_the_run_of_a_range_needs_only_its_own_run(lab):
    sides = two_rows_a_day(lab, 29)
    lab("daily", "--from", september(29), "--to", september(30), expect=0)
    full(lab, 29, 30)
    for tables, side in zip((lab.source, lab.target), sides, strict=True):
        tables.sql(f"UPDATE {side['table']} SET amount = 2.5 WHERE id = 58")
    lab("daily", "--date", september(29), expect=0)
    assert close(lab)["state"] == "prepared"


@pytest.mark.in_memory
def test_a_run_of_one_hour_gives_its_day_no_totals(lab):
    two_rows_a_day(lab, 29)
    lab("daily", "--date", september(30), "--hour", 12, expect=0)
    lab("full", "--quarter", "2026Q3", expect=0)
    close(lab)
    lab("daily", "--date", september(30), "--hour", 0, expect=0)
    lab("daily", "--date", september(31), expect=0)
    assert close(lab, "--show")["state"] == "prepared"


def test_a_row_that_is_voided_on_both_sides_reopens_it(lab):
    query = (
        "SELECT id, 1.5 AS amount, DATE '2026-09-29' + id / 2 AS day, FALSE AS void, TIMESTAMPTZ '2026-09-01Z' AS at"
    )
    sides = [own.select(f"{query} FROM generate_series(0, 7) id") for own in (lab.source, lab.target)]
    source, target = (side | {"where": "NOT void"} for side in sides)
    lab.control(source | {"updated_at": "at"}, target, period="day", amount="amount", recheck_rows=0)
    lab.change(starts_on=str(september(29)), columns=dict.fromkeys(["id", "amount", "day"]))
    for day in (29, 30):
        lab.at(morning_after(september(day)))("daily", "--date", september(day), expect=0)
    close(lab)
    for tables, side in zip((lab.source, lab.target), sides, strict=True):
        tables.sql(f"UPDATE {side['table']} SET void = TRUE, at = '2026-10-01 12:00Z' WHERE id = 0")
    lab.at(morning_after(september(31)))("daily", "--date", september(31), expect=0)
    assert close(lab, "--show", expect=3)["state"] == "reopened"
