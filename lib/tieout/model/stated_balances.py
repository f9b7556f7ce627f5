"""The balances that a bank itself states, in its statements or beside its lines."""

import calendar
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal


@dataclass(frozen=True)
class AccountBalances:
    account: str | None
    currency: str | None
    opening: Decimal  # before the first of `closings`
    closings: Mapping[date, Decimal]  # at the end of each day on which it may have moved
    until: date  # the last day that the bank speaks of
    is_open_ended: bool = False  # whether only its lines tell that: a feed that has stopped looks like an idle account

    def on(self, day: date) -> Decimal:
        last = max((each for each in self.closings if each <= day), default=None)
        return self.closings[last] if last else self.opening

    def may_stop_before(self, day: date) -> bool:
        """Tell whether a weekday up to this one lies after the last line of a feed that does not say where it ends."""
        later = (self.until + timedelta(days=n) for n in range(1, 1 + min(3, (day - self.until).days)))
        return self.is_open_ended and any(each.weekday() < calendar.SATURDAY for each in later)


@dataclass(frozen=True)
class StatedBalances:
    """What a side of statements says of its accounts, with its settings that tell how far those should reach."""

    accounts: Sequence[AccountBalances]
    closed: Collection[str]
    days_between: int | None
    days_outside: int
