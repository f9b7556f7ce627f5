"""The bank reconciliation statement in words and figures, the same on a terminal, on a page and in a workbook."""

from collections.abc import Mapping
from decimal import Decimal

from tieout.evidence.records.balances import Balance
from tieout.model.numbers import ZERO, minus
from tieout.model.plan import Role


def title(balance: Balance) -> str:
    name = " ".join(filter(None, (balance.account, balance.currency)))
    return f"Reconciliation{f' of {name}' if name else ''} at the end of {balance.as_of}"


def lines(balance: Balance, names: Mapping[Role, str]) -> list[tuple[str, Decimal]]:
    """The first and the last are balances, and those between add up from one to the other."""
    source, target = names["source"], names["target"]
    said = f", as last given on {balance.bank_until}" if (balance.bank_until or balance.as_of) < balance.as_of else ""
    steps = [
        (f"Outstanding: in {target}, and not yet in {source}", balance.not_at_bank),
        (f"Still to book: in {source}, and not yet in {target}", minus(ZERO, balance.not_in_books)),
        *(
            (f"Still to book: {each.rows:,} under the rule {each.name}", minus(ZERO, each.amount))
            for each in balance.fees
        ),
    ]
    return [
        (f"The balance of {source}{said}", balance.bank),
        *(step for step in steps if step[1]),
        ("Unexplained", balance.unexplained),
        (f"The balance of {target}", balance.books),
    ]
