"""From the books' balance to the bank's own, through the open items."""

import random
from decimal import Decimal

import pytest

from support import cash as books
from support.cash import CHARGES, REFERENCE, Cash, Move, september

PAID = Move("P", 2, 3, "19454.67")


@pytest.fixture
def cash(lab):
    return Cash(lab)


@pytest.mark.parametrize("kind", ["camt053", "mt940", "csv"])
@pytest.mark.by_default("embedded")
def test_a_month_as_one_range_gives_the_bookkeepers_statement(either_lab, kind):
    moves = books.generated(1)
    cash = Cash(either_lab, kind).open(*moves, rules=[REFERENCE, CHARGES], accounts="AB", until=34)
    outcome = cash.range(1, 30, expect=0)
    assert books.stated(outcome) == books.statement(moves, 30)
    assert [each["fees"] for each in outcome["balances"]] == [[{"name": "charges", "rows": 4, "amount": "-50.00"}]] * 2


@pytest.mark.parametrize(("kind", "days"), [("csv", 9), ("camt053", 30), ("mt940", 30)])
@pytest.mark.by_default("embedded-csv")
def test_day_by_day_as_the_statements_come(either_lab, kind, days):
    moves, cash = books.generated(2, days), Cash(either_lab, kind)
    for day in range(1, days + 1):
        so_far = [move for move in moves if (move.booked or move.cleared) <= day]
        so_far += [Move(f"S{account}", 1, 1, "1.00", account) for account in "AB"]
        outcome = cash.open(*so_far, rules=[REFERENCE, CHARGES], accounts="AB", until=day).daily(day, expect=0)
        assert books.stated(outcome) == books.statement(so_far, day)
    assert outcome["matching"]["read"] > str(september(2)), "the first days were taken from their own runs"


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.by_default("^0$")
def test_no_single_wrong_row_in_any_period_leaves_the_balance_tied(lab, seed):
    """With no look back, so that only the balance can notice."""
    chance, moves = random.Random(seed), [Move("OLD", -40, None, "7.00"), *books.generated(seed, 12)]
    cash = Cash(lab, "csv").open(*moves, rules=[REFERENCE, CHARGES], accounts="AB", until=16, recheck_days=0)
    cash.range(1, 15, expect=0)
    file = lab.folder / ("ledger.csv" if seed % 2 else "in/bank.csv")
    lines = file.read_text().splitlines()
    at = 1 if seed == 1 else chance.randrange(1 + (seed % 2 == 0) * 8, len(lines))
    cells = lines[at].split(",")
    altered = ",".join([*cells[:2], str(Decimal(cells[2]) + Decimal("0.01")), *cells[3:]])
    lines[at : at + 1] = [[altered], [], [lines[at], "X" + lines[at]]][seed // 2 % 3]
    file.write_text("\n".join(lines) + "\n")
    outcome = cash.daily(16, expect=3)
    assert "fail" in [check["status"] for check in outcome["checks"] if check["metric_type"] == "balance"]
    assert {each["unexplained"] for each in outcome["balances"]} != {"0.00"} or outcome["discrepancies"].keys() - {
        "in_transit"
    }


def test_the_page_leads_from_balance_to_balance(cash):
    outcome = cash.open(PAID, Move("C", 29, 32, "-100.00"), until=33).range(1, 30, expect=0)
    (balance,) = outcome["balances"]
    assert balance.items() >= {"account": "A", "currency": "EUR", "as_of": "2026-09-30", "bank": "99454.67"}.items()
    assert (balance["books"], balance["outstanding"], balance["unexplained"]) == ("99354.67", "-100.00", "0.00")
    page = cash.page()
    assert all(text in page for text in ("99,454.67", "99,354.67", "settled on 2026-10-02"))
    assert "movements only" not in page


def test_without_balances_the_page_says_so_and_lists_what_has_settled_since(cash):
    cash.open(PAID, Move("C", 29, 32, "12381.92"), until=33, balances=False).range(1, 30, expect=0)
    page = cash.page()
    assert all(text in page for text in ("movements only", "1 row was in transit", "settled on 2026-10-02"))
    assert ">0 rows" not in page


def test_a_deposit_from_before_the_start_that_never_arrives(cash):
    cash.open(PAID, Move("D", 0, None, "50000.00"), until=1, balances=False)
    cash.lab.change(balances={"opening": "130000.00"})
    outcome = cash.daily(1, expect=3)
    assert outcome["balances"][0]["unexplained"] == "50000.00"
    assert "the opening balances do not tie" in outcome["headline"]

    cash.lab.change(control_id="CTL-2", balances={"opening": "130000.00", "opening_items": ["D"]})
    assert [item["age_days"] for item in cash.daily(1, expect=0)["balances"][0]["items"]] == [1]
    cash.until = 3
    outcome = cash.write(*cash.moves).after(3).daily(3, expect=3)
    assert cash.lab.classes(outcome) == [("D", "missing_in_source")]
    assert outcome.check("balance")["status"] == "fail"
    assert "failed" in [line["status"] for line in cash.lab("status", expect=3).json if line["period"] == "2026-08-31"]


def test_an_opening_item_that_arrives_and_is_then_deleted(cash):
    cheque, opening = Move("CHQ", -1, 2, "-3730.00"), {"opening": "76270.00", "opening_items": ["CHQ"]}
    cash.open(PAID, cheque, until=9, balances=False).lab.change(balances=opening)
    assert books.stated(cash.daily(1, expect=0)) == {"A": (80000, 76270, ["CHQ"])}
    assert books.stated(cash.range(2, 8, expect=0)) == {"A": (Decimal("95724.67"),) * 2 + ([],)}
    assert cash.write(PAID, cheque._replace(booked=None)).daily(9, expect=3).check("balance")["status"] == "fail"


def test_a_wrong_row_cannot_be_back_dated_out_of_sight(cash):
    cash.open(PAID, Move("X", 2, None, "900.00"), until=9).range(1, 8, expect=3)
    outcome = cash.write(PAID, Move("X", -20, None, "900.00")).range(1, 9, expect=3)
    assert "rows before 2026-09-01 have changed by 900.00" in outcome["headline"]


@pytest.mark.parametrize(("before", "after"), [("id <> 'Z'", None), (None, "id <> 'Z'")])
def test_an_edit_of_where_does_not_hide_an_entry_that_is_back_dated_at_the_same_time(cash, before, after):
    target = {"type": "csv", "path": "ledger.csv"}
    cash.open(PAID, until=9, target=target | {"where": before}).range(1, 8, expect=0)
    cash.lab.change(target=target | {"where": after})
    outcome = cash.write(PAID, Move("X", -20, None, "900.00")).range(1, 9, expect=3)
    assert "rows before 2026-09-01 have changed by 900.00" in outcome["headline"]


def test_a_purge_of_the_rows_before_the_start_fails_until_a_second_person_confirms_the_opening(cash):
    cash.open(PAID, Move("OLD", -20, None, "900.00"), until=9).range(1, 8, expect=0)
    cash.write(PAID, Move("OLDER", -30, None, "0.00"))
    assert "set `balances.confirmed_on`" in cash.daily(9, expect=3)["headline"]
    cash.lab.change(balances={"opening": "80000.00", "confirmed_on": september(10)})
    assert cash.daily(9).check("balance")["status"] == "pass"
    assert cash.status(9, 9) == ["failed"]
    (change,) = (each for each in cash.lab("changes").json if each["state"] == "unapproved")
    cash.lab("changes", "--approve", change["change_id"], "--by", "controller", "--reason", "purged", expect=0)
    assert cash.status(9, 9) == ["passed"]


def test_a_missing_statement_is_unexplained_on_each_later_day(cash):
    cash.open(Move("X", None, 2, "-5.00"), until=9)
    (cash.lab.folder / "in" / "A2.txt").unlink()
    assert cash.range(5, 8, expect=3)["balances"][0]["unexplained"] == "5.00"
    assert cash.status(5, 8) == ["failed"] * 4


def test_statements_of_cleared_days_may_be_put_away(cash):
    cash.open(PAID, Move("Q", 12, 12, "1.00"), until=13).range(1, 12, expect=0)
    for day in range(1, 9):
        (cash.lab.folder / "in" / f"A{day}.txt").unlink()
    assert books.stated(cash.daily(13, expect=0)) == {"A": (Decimal("99455.67"),) * 2 + ([],)}


@pytest.mark.parametrize("balances", [True, False])
def test_a_payment_from_the_wrong_account_fails_in_both(cash, balances):
    wrong = Move("W", 2, None, "-25000.00"), Move("W", None, 2, "-25000.00", "B")
    outcome = cash.open(*wrong, accounts="AB", until=9, balances=balances).range(1, 5, expect=3)
    rows = cash.lab.rows(outcome)
    assert sorted((row["source_row"] or row["target_row"])["account"] for row in rows) == ["A", "B"]
    assert "another account" in outcome["matching"]["oldest"][0]["near_misses"][0]["why"]
    line = next(row["key"] for row in rows if row["source_count"])
    refused = cash.lab("matches", "--source", line, "--target", "W", "--reason", "x", expect=2)
    assert "different accounts" in refused.err


def test_books_that_name_no_account_are_refused_where_the_bank_has_two(cash):
    lab = cash.open(PAID, Move("Q", 2, 2, "1.00", "B"), accounts="AB", until=9, balances=False).lab
    lab.write("ledger.csv", (lab.folder / "ledger.csv").read_text().replace("account", "konto"))
    assert "the source has several accounts" in cash.range(1, 5, expect=2).err
    cash.lab.change(ignore_columns=["account"])
    cash.range(1, 5, expect=0)


def test_a_ledgers_own_account_numbers_are_left_alone_where_the_bank_has_one(cash):
    lab = cash.open(PAID, until=9).lab
    lab.write("ledger.csv", (lab.folder / "ledger.csv").read_text().replace(",A\n", ",1200\n"))
    cash.range(1, 5, expect=0)


@pytest.mark.parametrize("balances", [True, False])
def test_an_account_whose_statements_stop_is_missing(cash, balances):
    moves = PAID, Move("Q", 1, 1, "1.00", "B")
    cash.open(*moves, accounts="AB", until=10, balances=balances).write(*moves, stops={"B": 1}).daily(1, expect=0)
    assert "account B is missing from 2026-09-02" in cash.daily(10, expect=1)["error"]
    (cash.lab.folder / "in" / "B1.txt").unlink()
    assert "account B is missing from 2026-09-02" in cash.daily(9)["error"]
    assert set(cash.status(2, 10)) <= {"missing", "failed"}
    cash.write(*moves).range(1, 10, expect=0)


def test_no_statement_is_due_at_a_weekend_or_of_an_account_that_where_leaves_out(cash):
    moves = PAID, Move("Q", None, 1, "1.00", "B")
    lab = cash.open(*moves, accounts="AB", until=6, balances=False).write(*moves, stops={"A": 4, "B": 1}).lab
    lab.change(source=lab.settings["source"] | {"where": "account = 'A'"}, balances={"opening": "80000"})
    assert list(books.stated(cash.range(1, 6, expect=0))) == ["A"]


def test_one_figure_cannot_open_two_accounts(cash):
    cash.open(PAID, Move("Q", 1, 1, "1.00", "B"), accounts="AB").lab.change(balances={"opening": "1"})
    assert "give a figure for each of 'A', 'B'" in cash.daily(1, expect=2).err


def test_a_cheque_that_is_explained_is_no_failure_until_its_date(cash):
    lab = cash.open(PAID, Move("CHQ", 2, None, "-1250.00"), until=40).after(10).lab
    cash.range(1, 9, expect=3)
    accept = ("discrepancies", "--accept", "CHQ", "--reason", "in the post", "--until")
    lab(*accept, "2026-10-05", expect=0)
    cash.daily(10, expect=0)
    assert cash.status(2, 2) == ["failed"], "whoever ran it is no second person"

    lab(*accept, "2026-10-05", "--by", "controller", expect=0)
    outcome = cash.after(11).daily(11, expect=0)
    assert set(cash.status(1, 11)) == {"passed"}
    (item,) = outcome["balances"][0]["items"]
    assert (item["reason"], item["age_days"], outcome.check("balance")["status"]) == ("reconciling", 9, "pass")
    assert [(each["state"], each["age_days"]) for each in lab("discrepancies", "--state", "accepted").json] == [
        ("accepted", 10)
    ]

    lab(*accept, "2026-12-31", expect=0)
    assert cash.after(36).status(2, 2) != ["passed"]
    cash.daily(36, expect=3)


def test_an_acceptance_does_not_cover_another_amount(cash):
    lab = cash.open(Move("CHQ", 2, None, "-1250.00"), until=12).lab
    cash.range(1, 9, expect=3)
    lab("discrepancies", "--accept", "CHQ", "--reason", "x", "--until", "2026-10-05", "--by", "controller", expect=0)
    cash.write(Move("CHQ", 2, None, "-9250.00")).range(1, 9, expect=3)


def test_an_item_is_as_old_as_its_own_date(cash):
    cash.open(Move("CHQ", -47, None, "-1.00"), until=1, balances=False).after(49).daily(-47, expect=3)
    assert [each["age_days"] for each in cash.lab("discrepancies").json] == [97]


def test_rows_with_no_date_are_shown_with_their_balance(cash):
    lab = cash.open(PAID, until=9).lab
    lab.write("ledger.csv", (lab.folder / "ledger.csv").read_text() + "U,,100.50,U,A\nV,,20.00,V,A\n")
    assert "2 rows have no period, with a balance of 120.50 in the target" in str(cash.range(1, 5)["notes"])


@pytest.mark.parametrize(("lines", "code"), [("100,500|-100,400", 3), ("100,", 3), ("100,99554.67|-100,99454.67", 0)])
def test_a_day_that_ends_where_it_began_must_bear_its_balance_out(lab, lines, code):
    cells = [line.split(",") for line in lines.split("|")]
    cash = Cash(lab, "csv").open(PAID, *(Move(f"Z{at}", 8, None, amount) for at, (amount, _) in enumerate(cells)))
    more = "".join(f"z{at},2026-09-08,{amount},Z{at},,A,{balance}\n" for at, (amount, balance) in enumerate(cells))
    lab.write("in/bank.csv", (lab.folder / "in" / "bank.csv").read_text() + more)
    cash.range(1, 9, expect=code)


def test_a_day_whose_only_row_is_deleted_is_noticed(cash):
    lab = cash.open(PAID, Move("CHQ", 5, None, "-1250.00"), until=14, recheck_days=0).lab
    cash.range(1, 12, expect=3)
    lab("discrepancies", "--accept", "CHQ", "--reason", "x", "--until", "2026-12-31", "--by", "controller", expect=0)
    cash.range(1, 12, expect=0)
    assert "all rows of 2026-09-05 are gone" in cash.write(PAID).daily(13, expect=3)["headline"]
    assert cash.status(5, 5) != ["passed"]


@pytest.mark.core
@pytest.mark.by_default("embedded")
def test_an_idle_account_that_where_leaves_out_does_not_count(either_lab):
    cash = Cash(either_lab).open(PAID, accounts="AB", until=9, balances=False)
    either_lab.change(source=either_lab.settings["source"] | {"where": "account = 'A'"}, balances={"opening": "80000"})
    assert list(books.stated(cash.range(1, 6, expect=0))) == ["A"]


@pytest.mark.core
@pytest.mark.by_default("embedded")
def test_a_filter_does_not_let_a_payment_cross_from_an_idle_account(either_lab):
    wrong = Move("W", 2, None, "-25000.00"), Move("W", None, 2, "-25000.00", "B")
    cash = Cash(either_lab).open(*wrong, accounts="AB", until=9, balances=False)
    either_lab.change(source=either_lab.settings["source"] | {"where": "amount <> 0"})
    rows = either_lab.rows(cash.range(1, 5, expect=3))
    assert sorted((row["source_row"] or row["target_row"])["account"] for row in rows) == ["A", "B"]
