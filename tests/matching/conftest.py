import pytest

from support.banks import BARE, SINGLE, Bank, payout


@pytest.fixture
def bank(lab):
    """On the morning after the 3rd, one payout is in transit."""
    bank = Bank(lab).open([SINGLE, BARE], payout("p", 3, "5", "A"))
    assert bank.after(3).daily(3, expect=0)["discrepancies"] == {"in_transit": 1}
    return bank
