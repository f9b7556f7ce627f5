"""Charges, dated rules, references inside texts, returns, and payments in part."""

from decimal import Decimal

import pytest

from support import banks
from support.cash import CHARGES, REFERENCE, Cash, Move, september
from tieout.delivery.history import history_of
from tieout.history.summary import summary_of
from tieout.run.loading import load_control
from tieout.runtime.evidence import open_evidence


def movements(lab, *moves, rules, until=12):
    return Cash(lab).open(*moves, rules=rules, until=until, balances=False)


def test_a_days_charges_have_a_cap_on_their_total(lab):
    fees = [Move(f"FEE{n}", None, 2, "-49.99") for n in range(200)]
    cash = movements(lab, *fees, Move("FEE", None, 3, "-49.99"), rules=[REFERENCE, CHARGES])
    assert cash.range(1, 9, expect=3)["discrepancies"] == {"missing_in_target": 200}
    lab.change(
        control_id="CTL-2", matching=[REFERENCE, CHARGES | {"charges_total": "9998"}], balances={"opening": "80000"}
    )
    cash.range(1, 9, expect=0)
    assert "Still to book: 201 under the rule charges" in cash.page()


@pytest.mark.core
def test_a_charge_that_is_booked_later_matches_its_entry(either_lab):
    """Of two entries, only one can take it. One that comes too late takes none."""
    fees = Move("FEE1", None, 1, "-9.50"), Move("FEE2", None, 1, "-7.00"), Move("FEE3", None, 1, "-3.00", "B")
    entries = [
        Move(f"bank fee {key}", day, None, amount)
        for key, day, amount in ((1, 2, "-9.50"), (2, 6, "-9.50"), (3, 9, "-7.00"), (4, 2, "-3.00"))
    ]
    cash = Cash(either_lab).open(
        *fees, *entries, rules=[REFERENCE, CHARGES | {"booked_within": 7}], accounts="AB", until=14
    )
    outcome = cash.range(1, 10, expect=3)
    assert either_lab.classes(outcome) == [(f"bank fee {key}", "missing_in_source") for key in (2, 3, 4)]
    assert [len(rows) for _, rows in banks.matches(either_lab, outcome) if ("target", "bank fee 1") in rows] == [2]
    assert outcome["balances"][0]["fees"] == [{"name": "charges", "rows": 1, "amount": "-7.00"}]


@pytest.mark.parametrize(
    ("reference", "settings", "lost"),
    [
        ("PO-7", {}, True),
        ("Coffee", {}, True),
        ("a3fee91c07", {}, True),
        ("Delivery fee", {}, True),
        ("Refund of account fee", {}, True),
        ("Liefergebühr", {}, True),
        ("Bank charges", {}, False),
        ("Kontoführungsentgelt 09", {}, False),
        ("", {}, False),
        ("JE-7", {"target_like": {"reference": "JE-*"}}, False),
    ],
)
@pytest.mark.by_default("True$|Bank charges")
def test_a_payout_that_never_reached_the_bank_cannot_hide_behind_a_charge(lab, reference, settings, lost):
    moves = Move("FEE", None, 1, "-9.50"), Move("E", 2, None, "-9.50"), Move("P", 3, 3, "5.00")
    cash = movements(lab, *moves, rules=[REFERENCE, CHARGES | settings])
    lab.write("ledger.csv", (lab.folder / "ledger.csv").read_text().replace(",E,", f",{reference},"))
    assert lab.classes(cash.range(1, 8, expect=3 * lost)) == [("E", "missing_in_source")] * lost


def test_day_by_day_a_charge_is_taken_only_once(lab):
    moves = Move("FEE", None, 1, "-9.50"), Move("bank fee 1", 2, None, "-9.50"), Move("bank fee 2", 8, None, "-9.50")
    cash = Cash(lab).open(*moves, rules=[REFERENCE, CHARGES], until=14)
    assert [cash.daily(day).code for day in (1, 2, 8)] == [0, 0, 3]
    assert cash.status(1, 2) == ["passed"] * 2


def test_a_fee_holds_only_between_its_dates(lab):
    card = REFERENCE | {"many": "target"}
    rules = [
        card | {"name": "old", "fee": {"percent": "1.4%"}, "until": september(14)},
        card | {"name": "new", "fee": {"percent": "1.9%"}, "from": september(15)},
    ]
    moves = [
        Move(f"P{day}", day, day + 1, "100000.00", "A", net)
        for day, net in ((1, "98100.00"), (14, "98600.00"), (15, "98100.00"))
    ]
    outcome = movements(lab, *moves, rules=rules, until=22).range(1, 18, expect=3)
    assert {row["day"] for row in lab.rows(outcome)} == {"2026-09-01", "2026-09-02"}
    assert "a difference of -500.00" in outcome["matching"]["oldest"][0]["batch"]


@pytest.mark.core
def test_a_reference_is_found_inside_the_text(either_lab):
    moves = Move("INV-1", 1, None, "5.00"), Move("INV-777", None, 1, "5.00"), Move("INV-2", 1, 2, "6.00")
    cash = movements(either_lab, *moves, rules=[REFERENCE])
    columns = either_lab.settings["columns"] | {"reference": {"source": "text", "source_pattern": "INV-[0-9]+"}}
    either_lab.change(columns=columns)
    assert cash.range(1, 5, expect=3)["discrepancies"] == {"missing_in_source": 1, "missing_in_target": 1}


def test_an_unknown_debit_fails_on_its_day_and_closes_if_the_return_comes(lab):
    returned = {"name": "returned", "same": ["reference"], "reversal": "source", "days": [1, 7]}
    debit = Move("X", None, 2, "-75000.00")
    cash = movements(lab, debit, rules=[REFERENCE, returned], until=2)
    assert cash.daily(2, expect=3)["discrepancies"] == {"missing_in_target": 1}
    cash.until = 5
    cash.write(debit, Move("X", None, 5, "75000.00")).after(5).daily(5, expect=0)
    assert (cash.status(2, 2), lab("discrepancies").json) == (["passed"], [])


def test_a_part_payment_shows_what_is_still_open(lab):
    parts = {"name": "parts", "same": ["reference"], "many": "source", "days": [0, 14]}
    moves = Move("INV", 1, None, "1000.00"), Move("INV", None, 2, "400.00")
    cash = movements(lab, *moves, rules=[parts], until=2)
    (open_,) = cash.range(1, 2, expect=0)["matching"]["remainders"]
    assert (open_["target_keys"], open_["remainder"]) == (["INV"], "600.00")
    assert "600.00" in cash.page()
    cash.until = 9
    assert (
        cash.write(*moves, Move("INV", None, 9, "600.00")).after(9).daily(9, expect=0)["matching"]["remainders"] == []
    )


@pytest.mark.core
@pytest.mark.by_default("embedded")
def test_of_two_rows_that_differ_only_the_difference_is_open(either_lab):
    lab = either_lab
    outcome = movements(lab, Move("P", 1, 2, "11650.00", "A", "11642.17"), rules=[REFERENCE]).range(1, 5, expect=3)
    assert "(7.83 open)" in outcome["headline"]
    assert {(len(each["partners"]), each["remainder"]) for each in lab("discrepancies").json} == {(1, "7.83")}
    control, clock = load_control(str(lab.path)), lab.environment.clock
    history = history_of(control, open_evidence(control, clock=clock))
    assert summary_of(history, "CTL-1", clock(), (None, None), []).money == {None: Decimal("7.83")}


def test_only_a_bank_is_called_one(lab):
    cash = Cash(lab, "csv").open(Move("P", 1, 1, "5.00"), Move("Q", None, 1, "6.00"), until=9, balances=False)
    lab.change(source=lab.settings["source"] | {"name": "the subledger"})
    assert "only in the subledger" in cash.range(1, 5, expect=3)["headline"]
    assert "the bank" not in cash.page().lower()


def test_a_changed_rule_is_named_with_its_setting(lab):
    cash = movements(lab, Move("P", 1, 1, "5.00"), rules=[REFERENCE | {"name": "card", "days": [0, 2]}, CHARGES])
    cash.daily(1, expect=0)
    lab.change(matching=[REFERENCE | {"name": "card"}, CHARGES])
    cash.daily(1)
    (change,) = lab("changes").json
    assert [each["setting"] for each in change["changed"]] == ["matching.card.days"]
    assert "card: days [0, 2] → [0, 3]" in cash.page("--quarter", "2026Q3")
