"""Periods: half-open stretches of time, cut where the control's business day starts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from typing import Self
from zoneinfo import ZoneInfo

from tieout.errors import ControlError

WHOLE_TABLE = "all"
UNDATED = "undated"  # the label of the rows that are in no day
ONE_DAY = timedelta(days=1)
FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(2999, 12, 31)
_MONTH = r"[0-9]{4}-(0[1-9]|1[0-2])"
CLOCK_TOLERANCE = timedelta(minutes=5)  # how far two machines' clocks may be apart


def now() -> datetime:
    return datetime.now(UTC)


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def milliseconds(value: datetime | timedelta) -> int:
    """Count the milliseconds of a duration, or of a moment since 1970."""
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
    if not FIRST_DAY <= day <= LAST_DAY:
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
    def month(cls, label: str, zone: str) -> Self:
        if not re.fullmatch(_MONTH, label):
            raise ControlError(f"{label!r} is not a month: write it as 2026-09")
        first = parse_day(f"{label}-01")
        return cls(label, first, (first + 31 * ONE_DAY).replace(day=1) - ONE_DAY, zone)

    @classmethod
    def audited(cls, label: str, zone: str) -> Self:
        """The month or the quarter that a report or a pack is about."""
        return (cls.month if re.fullmatch(_MONTH, label) else cls.quarter)(label, zone)

    @classmethod
    def parse(cls, label: str, zone: str) -> Self | None:
        """The period that has this label; None for the whole table, and for the undated rows."""
        if label in (WHOLE_TABLE, UNDATED):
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

    @property
    def is_quarter(self) -> bool:
        return "Q" in self.label

    @property
    def is_month(self) -> bool:
        return bool(re.fullmatch(_MONTH, self.label))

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


def day_of(text: str | None) -> date | None:
    """Parse a row's day. Return None for NULL, infinity, 9999-12-31 and other values that are in no period."""
    try:
        day = date.fromisoformat(text or "")
    except ValueError:
        return None
    return day if FIRST_DAY <= day <= LAST_DAY else None


def day_label(text: str | None) -> str:
    """Name the line of `tieout status` that answers for a row of this day: the day itself, or `undated`."""
    return str(day_of(text) or UNDATED)


def stretches(days: Iterable[date], zone: str) -> list[Period]:
    """Join consecutive days: the 1st, 2nd and 5th give the periods 1st..2nd and 5th."""
    groups = groupby(enumerate(sorted(days)), lambda numbered: numbered[1].toordinal() - numbered[0])
    consecutive = ([day for _, day in group] for _, group in groups)
    return [Period.between(run[0], run[-1], zone) for run in consecutive]


def range_labels(days: Iterable[date]) -> tuple[str, ...]:
    return tuple(period.label for period in stretches(days, "UTC"))


def days_in(labels: Iterable[str]) -> list[date]:
    """List the days of `range_labels` again."""
    return [day for label in labels if (period := Period.parse(label, "UTC")) for day in period.days()]


def includes(labels: Iterable[str], day: str) -> bool:
    """Tell whether a day, or `undated`, is in one of these days, ranges, `undated` or `all`."""
    return any(label in (WHOLE_TABLE, day) or label[:10] <= day <= label[-10:] for label in labels)
