"""A day that a file no longer has is taken for archived. That must hide no change which can still be seen."""

import pytest

from support.banks import SINGLE, Bank, line, payout
from support.ledger import B, C, Ledger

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
