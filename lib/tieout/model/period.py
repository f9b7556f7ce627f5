"""Periods: half-open stretches of time, cut where the control's business day starts."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from tieout.errors import ControlError

WHOLE_TABLE = "all"
ONE_DAY = timedelta(days=1)


def now() -> datetime:
    return datetime.now(UTC)


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def milliseconds(value: datetime | timedelta) -> int:
    """Of a duration, or of a moment since 1970."""
    return round(1000 * (value.timestamp() if isinstance(value, datetime) else value.total_seconds()))


def wall_clock(moment: datetime, zone: str = "UTC") -> str:
    """The moment as a zoneless timestamp in `zone`, spelt as the engines' canonical text."""
    local = moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    return local.isoformat(" ", "microseconds").rstrip("0").rstrip(".")


def parse_day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise ControlError(f"{text!r} is not a date: write it as 2026-08-14") from None
    if not 1900 <= day.year <= 2999:
        raise ControlError(f"{text} is out of range: periods lie between 1900 and 2999")
    return day


def _instant(day: date, zone: str, hour: int = 0) -> datetime:
    return (datetime.combine(day, time(), ZoneInfo(zone)) + timedelta(hours=hour)).astimezone(UTC)


@dataclass(frozen=True)
class Period:
    """The days `first` to `last`, both included, or one clock hour of one day."""

    label: str
    first: date
    last: date
    zone: str
    hour: int | None = None

    @classmethod
    def day(cls, day: date, zone: str, hour: int | None = None) -> Self:
        if hour is None:
            return cls(day.isoformat(), day, day, zone)
        if not 0 <= hour <= 23:
            raise ControlError(f"there is no hour {hour}: give 0 to 23")
        period = cls(f"{day}T{hour:02}", day, day, zone, hour)
        if period.start >= period.end:
            raise ControlError(f"{day} has no hour {hour} in {zone}: the clocks skip it")
        return period

    @classmethod
    def between(cls, first: date, last: date, zone: str) -> Self:
        if last < first:
            raise ControlError(f"the range ends ({last}) before it starts ({first})")
        return cls.day(first, zone) if first == last else cls(f"{first}..{last}", first, last, zone)

    @classmethod
    def quarter(cls, label: str, zone: str) -> Self:
        match = re.fullmatch(r"(\d{4})-?Q([1-4])", label.upper())
        if not match:
            raise ControlError(f"{label!r} is not a quarter: write it as 2026Q3")
        first = parse_day(f"{match[1]}-{int(match[2]) * 3 - 2:02}-01")
        last = (first + 93 * ONE_DAY).replace(day=1) - ONE_DAY
        return cls(f"{match[1]}Q{match[2]}", first, last, zone)

    @classmethod
    def parse(cls, label: str, zone: str) -> Self | None:
        """The period that has this label; None for the whole table."""
        if label == WHOLE_TABLE:
            return None
        if "Q" in label.upper():
            return cls.quarter(label, zone)
        if ".." in label:
            first, _, last = label.partition("..")
            return cls.between(parse_day(first), parse_day(last), zone)
        if match := re.fullmatch(r"(.+)T(\d\d)", label):
            return cls.day(parse_day(match[1]), zone, int(match[2]))
        return cls.day(parse_day(label), zone)

    @classmethod
    def last_closed_day(cls, moment: datetime, zone: str, close_out: timedelta) -> Self:
        return cls.day((moment - close_out).astimezone(ZoneInfo(zone)).date() - ONE_DAY, zone)

    @property
    def start(self) -> datetime:
        return _instant(self.first, self.zone, self.hour or 0)

    @property
    def end(self) -> datetime:
        return _instant(self.last, self.zone, 24 if self.hour is None else self.hour + 1)

    @property
    def is_day(self) -> bool:
        return self.first == self.last and self.hour is None

    def holds(self, moment: datetime) -> bool:
        return self.start <= moment < self.end

    def overlaps(self, other: "Period") -> bool:
        """Whether they share a day."""
        return self.first <= other.last and self.last >= other.first

    def cutoff(self, close_out: timedelta) -> datetime:
        """The last moment at which a row is on time. `close_out` is elapsed time, not clock time."""
        return self.end + close_out

    def days(self) -> list[date]:
        return [self.first + n * ONE_DAY for n in range((self.last - self.first).days + 1)]


def label_of(period: Period | None) -> str:
    return period.label if period else WHOLE_TABLE
