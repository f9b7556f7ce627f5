"""Draws the days or items of a quarter that an auditor will test."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum

from tieout.errors import ControlError
from tieout.history.days import due_days
from tieout.history.history import History
from tieout.history.items import Item, Selection
from tieout.history.period_status import PeriodStatus
from tieout.history.quarter import items_in
from tieout.history.sampling import drawn
from tieout.history.status import each_day
from tieout.model.period import Period
from tieout.model.record import Record


class Population(StrEnum):
    DAYS = "days"
    ITEMS = "items"


class Sample(Record):
    quarter: str
    of_: Population
    seed: str
    checkpoint: str  # the same seed gives the same sample at this head of the chain
    population: int
    drawn: tuple[PeriodStatus, ...] | tuple[Item, ...]


def sample(
    history: History, head: str, quarter: Period, of: Population, size: int, seed: str, moment: datetime
) -> Sample:
    if not history.runs:
        raise ControlError("the control has no run yet, so there is nothing to sample")
    population = 0

    def every_item() -> Iterator[Item]:
        nonlocal population
        for population, item in enumerate(items_in(history, quarter, moment, Selection()), 1):  # noqa: B007
            yield item

    found: tuple[PeriodStatus, ...] | tuple[Item, ...]
    if of is Population.DAYS:
        days = each_day(history, due_days(history, moment, quarter.first, quarter.last), moment)
        population, found = len(days), tuple(drawn(days, lambda day: day.period, size, seed))
    else:
        found = tuple(drawn(every_item(), lambda item: f"{item.run_id}|{item.key or ''}", size, seed))
    return Sample(quarter=quarter.label, of_=of, seed=seed, checkpoint=head, population=population, drawn=found)
