"""The business days of a country or a market."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import cache


@cache
def business_days(name: str) -> Callable[[date], bool]:
    """Tells them. Raises ValueError for a name that the `holidays` package does not know."""
    import holidays

    code, _, region = name.upper().partition("-")
    is_market = code in holidays.list_supported_financial()
    try:
        calendar = (holidays.financial_holidays if is_market else holidays.country_holidays)(
            code, subdiv=region or None
        )
    except NotImplementedError:
        raise ValueError(f"{name!r} is no calendar: give a country or a market, such as DE, US-NY or ECB") from None
    return calendar.is_working_day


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
