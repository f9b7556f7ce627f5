"""Where the books stood when a control began, so that it can tie balances and not only movements."""

from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field

from tieout.control.values import Day, Number, Quantity, Section, listed
from tieout.model.scope import MAX_KEYS

BALANCE = "balance"  # the source's column, or the entry of `columns`, with the bank's balance after each line


class Balances(Section):
    opening: Number | dict[Quantity, Number]
    """The books at the end of the day before `starts_on`: one figure, or one for each account."""
    opening_items: Annotated[tuple[Quantity, ...], BeforeValidator(listed), Field(max_length=MAX_KEYS)] = ()
    """The keys of the books' rows that were outstanding then."""
    confirmed_on: Day | None = None
    """When someone last found `opening` right although the books' earlier rows had changed, as after a purge."""

    def opening_of(self, account: str | None, currency: str | None) -> tuple[str, Decimal] | None:
        """Return the name and the figure that it gives for an account in a currency: as "DE02 EUR", "DE02" or "EUR"."""
        if not isinstance(self.opening, dict):
            return "", self.opening
        names = (f"{account} {currency}", account, currency)
        return next(((name, self.opening[name]) for name in names if name in self.opening), None)
