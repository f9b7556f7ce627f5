"""The balances that a bank itself states, in its statements or beside its lines."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass(frozen=True)
class AccountBalances:
    account: str | None
    currency: str | None
    opening: Decimal  # before the first of `closings`
    closings: Mapping[date, Decimal]  # at the end of each day on which it may have moved
    until: date  # the last day that the bank speaks of

    def on(self, day: date) -> Decimal:
        last = max((each for each in self.closings if each <= day), default=None)
        return self.closings[last] if last else self.opening


@dataclass(frozen=True)
class StatedBalances:
    """What a side of statements says of its accounts, with its settings that tell how far those should reach."""

    accounts: Sequence[AccountBalances]
    closed: Collection[str]
    days_between: int | None
    days_outside: int
