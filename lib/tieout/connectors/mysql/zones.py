"""Changes of time zone as plain arithmetic. CONVERT_TZ gives NULL on a server without tables of zones, and leaves a
time before 1970 as it is."""

from bisect import bisect_left
from calendar import weekday
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

_DAY = 86_400
_EPOCH = 719_528 * _DAY  # TO_SECONDS('1970-01-01')
_FIRST_YEAR, _LAST_YEAR = 1840, 2100  # no zone changes before the first, and all repeat each year by the last


def shifted(timestamp: str, zone: str, *, to_utc: bool) -> str:
    """Convert a clock time of the zone. Of an hour that the zone repeats, it takes the second, as the other systems
    do."""
    first, changes = _changes(zone)
    offsets = [first, *(offset for _, offset in changes)]
    starts = [_EPOCH + at + offset * to_utc for at, offset in changes]
    place = f"INTERVAL({_seconds(timestamp)}, {','.join(map(str, starts))})" if starts else "0"
    return f"({timestamp} {'-' if to_utc else '+'} INTERVAL ELT({place} + 1, {','.join(map(str, offsets))}) SECOND)"


def _seconds(timestamp: str) -> str:
    """TO_SECONDS, but a time after the last year is moved to a listed year whose 1 March is on the same weekday."""
    years = {weekday(year, 3, 1): year for year in range(_LAST_YEAR - 12, _LAST_YEAR)}
    marches = ",".join(str(_EPOCH + _unix(years[day], 3)) for day in range(7))
    march = f"MAKEDATE(YEAR({timestamp}), 32) + INTERVAL 1 MONTH"
    back = f"IF(YEAR({timestamp}) < {_LAST_YEAR}, 0, TO_SECONDS({march}) - ELT(WEEKDAY({march}) + 1, {marches}))"
    return f"TO_SECONDS({timestamp}) - {back}"


@cache
def _changes(zone: str) -> tuple[int, list[tuple[int, int]]]:
    """Return the zone's first offset, and the moment and new offset of each change, in seconds."""
    rules, changes = ZoneInfo(zone), []

    def offset(at: int) -> int:
        return int((datetime.fromtimestamp(at, rules).utcoffset() or timedelta()).total_seconds())

    first = current = offset(start := _unix(_FIRST_YEAR))
    for day in range(start, _unix(_LAST_YEAR), _DAY):
        if (new := offset(day + _DAY)) != current:
            changes.append((day + bisect_left(range(day, day + _DAY), True, key=lambda at: offset(at) == new), new))
            current = new
    return first, changes


def _unix(year: int, month: int = 1) -> int:
    return int(datetime(year, month, 1, tzinfo=ZoneInfo("UTC")).timestamp())
