"""The business days of a country's banks, or of a market."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import cache

# London is shut on Easter Monday, which Scotland works. The Fed is open on the Friday before a Saturday's holiday.
_OF_ITS_BANKS = {"GB": "GB-ENG", "GBR": "GB-ENG", "UK": "GB-ENG", "US": "FED", "USA": "FED"}


@cache
def business_days(name: str) -> Callable[[date], bool]:
    """Tells them. Raises ValueError for a name that the `holidays` package does not know."""
    import holidays

    code, _, region = _OF_ITS_BANKS.get(name.upper(), name.upper()).partition("-")
    try:
        if code in holidays.list_supported_financial():
            return holidays.financial_holidays(code, subdiv=region or None).is_working_day
        kinds = set(holidays.country_holidays(code).supported_categories) & {"public", "bank", "de_facto"}
        return holidays.country_holidays(code, subdiv=region or None, categories=tuple(kinds)).is_working_day
    except NotImplementedError:
        raise ValueError(f"{name!r} is not a calendar: give a country or a market, such as DE, US-NY or ECB") from None


@cache
def days_after(day: date, count: int, calendar: str | None) -> date:
    """The day that lies so many days, or business days, after that one. None after a holiday is the holiday."""
    if calendar is None:
        return day + timedelta(days=count)
    step = timedelta(days=1 if count > 0 else -1)
    for _ in range(abs(count)):
        day += step
        while not business_days(calendar)(day):
            day += step
    return day
