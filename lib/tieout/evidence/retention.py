"""How long evidence is locked."""

from datetime import datetime


def years_after(moment: datetime, years: int) -> datetime:
    """Add calendar years. Years of 365 days would fall short by the leap days."""
    try:
        return moment.replace(year=moment.year + years)
    except ValueError:  # 29 February
        return moment.replace(year=moment.year + years, month=3, day=1)
