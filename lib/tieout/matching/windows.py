"""The days on which a row's partner may lie. Both ends only ever move forward with the row's own day."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date

from tieout.control.matching import Rule
from tieout.model.business_days import business_days, days_after
from tieout.model.period import ONE_DAY


def of_target(rule: Rule, day: date) -> tuple[date, date]:
    """The first and the last day of the source's rows that can settle a row of that day."""
    return days_after(day, rule.days[0], rule.calendar), days_after(day, rule.days[1], rule.calendar)


def of_source(rule: Rule, day: date) -> tuple[date, date]:
    """The first and the last day of the target's rows whose window holds that day."""
    first, last = (days_after(day, -count, rule.calendar) for count in reversed(rule.days))
    while of_target(rule, first - ONE_DAY)[1] >= day:
        first -= ONE_DAY
    while of_target(rule, first)[1] < day:
        first += ONE_DAY
    while of_target(rule, last + ONE_DAY)[0] <= day:
        last += ONE_DAY
    while of_target(rule, last)[0] > day:
        last -= ONE_DAY
    return first, last


def around(rules: Iterable[Rule], day: date) -> tuple[date, date]:
    """The first and the last day on which any rule looks for the partner of a row of that day."""
    ends = [end for rule in rules for window in (of_source, of_target) for end in window(rule, day)]
    return min(day, *ends), max(day, *ends)


def is_holiday(rules: Iterable[Rule], day: date) -> bool:
    """Tell whether the day is a holiday, on which neither side need have a row."""
    return any(not business_days(rule.calendar)(day) for rule in rules if rule.calendar)


def shifted(days: Iterable[date], to: Callable[[date], date]) -> str:
    """SQL that gives `to(day)` on each of those days."""
    by_offset = defaultdict(list)
    for day in sorted(days):
        by_offset[(to(day) - day).days].append(f"DATE '{day}'")
    *others, usual = sorted(by_offset, key=lambda offset: len(by_offset[offset])) or [0]
    whens = " ".join(f"WHEN day IN ({', '.join(by_offset[offset])}) THEN {offset}" for offset in others)
    return f"(day + {f'CASE {whens} ELSE {usual} END' if others else f'({usual})'})"
