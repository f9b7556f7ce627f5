"""What each kind of rule matches, and what it leaves."""

from decimal import Decimal

import pytest

from support import banks
from support.banks import BARE, BATCH, SINGLE, Bank, line, payout


def fates(lab, run):
    """Each row's rule or class."""
    matches, classes = banks.together(lab, [run])
    return {key: name for (_, key), name in classes.items()} | {key: rule for rule, rows in matches for _, key in rows}


@pytest.mark.core
def test_each_kind_of_rule_and_the_bridge(either_lab):
    rules = [
        SINGLE | {"tolerance": "0.02"},
        BATCH,
        SINGLE | {"name": "returned", "reversal": "source", "fee": {"fixed": "3"}},
        {"name": "charges", "source_like": {"reference": ["fee 100%_*", "it's *"]}, "charges_up_to": "20"},
    ]
    rows = {
        "single": [payout("p1", 3, "10", "A"), line("l1", 5, "10.02", "A")],
        "batch": [
            *(payout("p2", 3, "60", None, "in"), payout("p3", 4, "40", None, "in"), line("l2", 5, "99.35", None, "in")),
            *(payout("p4", 3, "-100", None, "out"), line("l3", 3, "-100.65", None, "out")),
            *(payout("p5", 3, "312", None, "yen", "JPY"), line("l4", 3, "311", None, "yen", "JPY")),  # a fee of 1.498
            *(payout("p6", 3, "1.25", None, "half"), line("l5", 3, "0.99", None, "half")),  # and of 0.255
        ],
        "returned": [line("l6", 3, "-50", "R"), line("l7", 5, "47", "R")],
        "charges": [line("l8", 3, "-20", "FEE 100%_ August"), line("l9", 3, "-1", "It's a fee")],
        "missing_in_target": [line("l10", 3, "-20.01", "fee 100%_"), line("l11", 3, "-2", "fee 100 x")],
        "value_mismatch": [payout("p7", 3, "7", "B"), line("l12", 3, "7.03", "B")],
        "missing_in_source": [payout("p8", 3, "5")],
    }
    Bank(either_lab).open(rules, *(row for own in rows.values() for row in own))
    run = either_lab("full", expect=3)
    assert fates(either_lab, run) == {row.key: name for name, own in rows.items() for row in own}
    fees = {row["key"]: str(row["fee"].normalize()) for row in banks.delta_rows(either_lab, run) if row["fee"]}
    assert fees == {"l2": "0.65", "l3": "0.65", "l4": "1", "l5": "0.26", "l7": "3", "l8": "2E+1", "l9": "1"}
    assert run["matching"]["bridges"][0] == {
        "currency": "EUR", "books": "23.25", "in_transit": "0.00", "brought_forward": "0.00", "fees": "-25.56",
        "differences": "0.02", "only_in_books": "-12.00", "only_at_bank": "-14.98", "bank": "-29.27",
    }  # fmt: skip
    assert [(each["rule"], each["source_rows"], each["target_rows"]) for each in run["matching"]["rules"]] == [
        ("single", 1, 1), ("batch", 4, 5), ("returned", 2, 0), ("charges", 2, 0),
    ]  # fmt: skip
    assert either_lab("verify", expect=0)["status"] == "valid"


def test_count_and_sum_are_judged_on_what_is_left(lab):
    rows = payout("1", 3, "60", None, "B"), payout("2", 3, "40", None, "B"), line("1", 4, "99.35", None, "B")
    bank = Bank(lab).open([BATCH], *rows)
    assert {check["status"] for check in lab("full", expect=0)["checks"]} == {"pass"}
    bank.add(line("2", 4, "0.50"))
    run = lab.change(thresholds={"rows": 1})("full", expect=3)
    assert [run.check(name)["unexplained_delta"] for name in ("count_match", "sum_match")] == ["-1", "-0.50"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([payout("a", 3, "5"), payout("b", 4, "5"), line("x", 4, "5")], dict.fromkeys("abx", "ambiguous")),
        ([payout("a", 3, "5"), line("x", 3, "5"), line("y", 5, "5")], dict.fromkeys("axy", "ambiguous")),
        (
            [payout("a", 3, "5"), line("x", 3, "5"), payout("b", 5, "5"), payout("c", 5, "5"), line("y", 5, "5")],
            dict.fromkeys("ax", "bare") | dict.fromkeys("bcy", "ambiguous"),
        ),
        (
            [payout("a", 3, "5"), line("x", 3, "5", currency="USD")],
            {"a": "missing_in_source", "x": "missing_in_target"},
        ),
        (
            [payout("a", 3, "5"), payout("a", 4, "6"), line("x", 3, "5")],
            {"a": "duplicate_key", "x": "missing_in_target"},
        ),
        ([payout(None, 3, "5"), line("x", 3, "5")], {None: "null_key", "x": "missing_in_target"}),
    ],
)
def test_it_never_guesses(lab, rows, expected):
    Bank(lab).open([BARE], *rows)
    assert fates(lab, lab("full", expect=3)) == expected


@pytest.mark.by_default("embedded")
def test_rows_that_cannot_be_told_apart_are_one_match(either_lab):
    source = either_lab.source.select(
        "SELECT id, DATE '2026-08-04' + id % 2 AS day, 9.99 AS amount FROM generate_series(1, 20000) id"
    )
    target = either_lab.target.select(
        "SELECT id, DATE '2026-08-03' + id % 2 AS day, 9.99 AS amount FROM generate_series(1, 20000) id"
    )
    run = either_lab.control(source, target, period="day", amount="amount", matching=[BARE])("full", expect=0)
    assert [len(rows) for _, rows in banks.matches(either_lab, run)] == [40000]


def test_a_long_chain_of_equal_amounts_is_read_to_its_start(lab):
    """Cut off anywhere, the chain would hide that one payout never reached the bank."""
    rows = [row for day in range(1, 21) for row in (payout(f"p{day}", day, "5"), line(f"l{day}", day + 1, "5"))]
    bank = Bank(lab).open([BARE], *rows).after(31)
    bank.daily(19, expect=0)
    assert fates(lab, bank.add(without=["l2"]).daily(19, expect=3)) == {"p19": "ambiguous", "l18": "ambiguous"}


def test_business_days_skip_weekends_and_holidays(lab):
    rows = payout("1", -120, "5", "A"), line("1", -114, "5", "A")  # from Maundy Thursday to the Wednesday after Easter
    Bank(lab).open([SINGLE | {"calendar": "DE"}], *rows)
    lab("full", expect=0)
    lab.change(matching=[SINGLE | {"calendar": "US"}])("full", expect=3)


def test_a_day_with_no_rows_passes_only_as_a_holiday(lab):
    bank = Bank(lab).open(
        [SINGLE | {"calendar": "ECB"}], payout("1", 3, "5", "A"), line("1", 3, "5", "A"), allow_empty=False
    )
    bank.daily(2, expect=0)
    assert "both sides are empty" in bank.daily(4, expect=1)["error"]


def test_keys_need_no_common_type_and_patterns_no_common_column(lab):
    lab.write(
        "bank.csv", "id,day,amount,Text,iban\nL-01,2026-08-03,5.00,Payout,DE1\nL-02,2026-08-03,-1.00,Charge,DE2\n"
    )
    books = lab.target.make(
        {"id": "bigint", "day": "date", "amount": "numeric", "iban": "text"}, [(7, "2026-08-03", "5", "DE1")]
    )
    rules = [SINGLE | {"same": "iban"}, {"name": "charges", "source_like": {"Text": "charge"}, "charges_up_to": 1}]
    output = {"delta": "delta", "evidence": "evidence", "mask_key": "m" * 32}
    columns = {"id": None, "day": None, "amount": None, "iban": {"mask": True}}
    lab.control({"type": "csv", "path": "bank.csv"}, books, period="day", amount="amount", matching=rules)
    for settings in ({}, {"columns": columns, "output": output}):
        assert fates(lab, lab.change(**settings)("full", expect=0)) == {
            "7": "single",
            "L-01": "single",
            "L-02": "charges",
        }
    lab("check", expect=0)


def test_a_waiver_covers_unmatched_rows(lab):
    waiver = {"name": "w", "reason": "r", "until": "2999-01-01", "class": "ambiguous", "max_rows": 3, "max_amount": 15}
    Bank(lab).open([BARE], payout("1", 3, "5"), payout("2", 3, "5"), line("1", 3, "5"), waivers=[waiver])
    assert Decimal(lab("full", expect=0).check("count_match")["unexplained_delta"]) == 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"matching": [SINGLE, SINGLE]}, "two rules are called 'single'"),
        ({"matching": [SINGLE | {"days": [2, 0]}]}, "give the least first"),
        ({"matching": [SINGLE | {"calendar": "Atlantis"}]}, "is not a calendar"),
        ({"matching": [SINGLE | {"same": ["refrence"]}]}, "reference"),
        ({"matching": [SINGLE | {"fee": {"percent": "0.4"}}]}, "needs its %"),
        ({"matching": [BARE | {"reversal": "source"}]}, "give `same`"),
        ({"matching": [{"name": "all", "charges_up_to": 9, "source_like": {"batch": "*"}}]}, "that tells a charge"),
        ({"matching": [SINGLE | {"source_like": {"memo": "x"}}]}, "no column 'memo'"),
        ({"period": None}, "needs a `period`"),
        ({"row_check": "none"}, "not for `matching`"),
    ],
)
def test_a_wrong_rule_is_refused(lab, settings, words):
    Bank(lab).open([SINGLE], payout("1", 3, "5", "A"), line("1", 3, "5", "A"), **settings)
    assert words in lab("full", expect=2)["error"]


def test_what_needs_a_copy_is_refused(lab):
    run = Bank(lab).open([SINGLE], line("1", 3, "5", "A")).daily(3, expect=3)
    assert (
        "no script can fix it"
        in lab("repair", "--run", run["run_id"], "--out", lab.folder / "r.sql", expect=2)["error"]
    )
    assert "a drill" in lab("drill", "--date", "2026-08-03", expect=2)["error"]
    assert "whole days" in lab("rerun", run["run_id"], "--key", "1", "--reason", "r", expect=2)["error"]


def test_currencies_must_agree_even_if_columns_leaves_them_out(lab):
    columns = dict.fromkeys(("id", "day", "amount", "reference"))
    Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 3, "5", "A", currency="USD"), columns=columns)
    assert lab("full", expect=3)["discrepancies"] == {"value_mismatch": 2}


@pytest.mark.by_default("embedded")
def test_a_batch_that_is_a_cent_off_says_so(either_lab):
    lab = either_lab
    Bank(lab).open(
        [BATCH], payout("1", 3, "60", None, "B"), payout("2", 3, "40", None, "B"), line("1", 4, "99.34", None, "B")
    )
    run = lab("full", expect=3)
    assert run["headline"].endswith("are unmatched: 3 with the same reference and another amount.")
    assert {each["batch"] for each in run["matching"]["oldest"]} == {
        "Its batch comes to 99.35 after the fee, and the source has 99.34: a difference of -0.01"
    }
    for options in ((), ("--out", lab.folder / "open.csv"), ("--out", lab.folder / "open.xlsx")):
        assert lab.command("discrepancies", lab.path, *options).code == 0


def test_a_time_in_the_books_is_its_day_in_the_controls_zone(lab):
    lab.write("bank.csv", "id,day,amount\nL1,2026-08-04,5.00\n")
    books = lab.target.select("SELECT 1 AS id, timestamptz '2026-08-03 23:00Z' AS day, 5 AS amount")
    lab.control({"type": "csv", "path": "bank.csv"}, books, period="day", amount="amount", timezone="Europe/Berlin")
    assert fates(lab, lab.change(matching=[BARE | {"days": [0, 0]}])("full", expect=0)) == {"1": "bare", "L1": "bare"}
