"""Numbers, dates and other values as people write them. Each reading is exact, or is None."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tieout.model.currencies import codes_of, may_be_one
from tieout.model.locales import month_number
from tieout.model.numbers import plain, plus, times

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("DMY", "MDY", "YMD")
TRUE, FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
Marks = tuple[tuple[str, ...], tuple[str, ...]]  # the words for a negative amount, and those for a positive one
USUAL_MARKS = (
    ("DR", "CR"), ("DB", "CR"), ("D", "C"), ("DBIT", "CRDT"), ("Debit", "Credit"), ("S", "H"), ("Soll", "Haben"),
    ("Af", "Bij"),
)  # fmt: skip

_CURRENCY = r"(?:[^\W\d]*[^\w\s().,'+-]|[^\W\d]+\.?)?"
_SIGNED = re.compile(
    rf"(?P<sign>[-+]?)\s*(?P<before>{_CURRENCY})\s*(?P<second>[-+]?)\s*(?P<digits>[0-9.,]|[0-9.,][0-9.,' ]*[0-9.,])"
    rf"(?:[eE](?P<exponent>[-+]?[0-9]{{1,3}})|(?<=[0-9][.,])(?P<no_cents>--?))?"
    rf"\s*(?P<third>[-+]?)\s*(?P<after>{_CURRENCY})\s*(?P<last>[-+]?)"
)
_BRACKETED = re.compile(r"([^0-9()]*)\((.*)\)([^0-9()]*)")
_LONGEST_NUMBER = 200
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2212\u2013\u2014", "-") | dict.fromkeys("\u00a0\u202f\u2009", " ") | {"\u2019": "'"}
)
_GROUPED = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?P<by>[{other}' ])[0-9]{{3}}(?:(?P=by)[0-9]{{3}})*"
        rf"|[1-9][0-9]?(?:{re.escape(other)}[0-9]{{2}})+{re.escape(other)}[0-9]{{3}})"
        rf"(?:{re.escape(mark)}([0-9]*))?"
    )
    for mark, other in (DECIMAL_MARKS, DECIMAL_MARKS[::-1])
}

_CLOCK = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,6})0*)?)? *([AaPp][Mm])?"
_OFFSET = r"Z|(?:UTC|GMT)(?:[-+][0-9]{1,2}(?::?[0-9]{2})?)?|[-+][0-9]{2}(?::?[0-9]{2})?"
_TIME = re.compile(rf"(.+?)(?:T|,? +(?:at )?){_CLOCK} *(?:({_OFFSET})|([A-Z]{{3,5}}))?")
_YEAR_LAST = re.compile(r"^(.+) ([0-9:]{8}(?: [A-Z]{3,5})?) ([0-9]{4})$")  # Tue Mar 03 23:15:00 PST 2026
_LINKING_WORDS = re.compile(r"(?<=[0-9])(st|nd|rd|th|er)\b|\bde\b|\bd'|\btháng\b|(?<=[0-9]{4}) ?[гrр]\.?$")
_COMPACT_TIME = re.compile(r"^([0-9]{8})[T ]?([0-9]{2})([0-9]{2})([0-9]{2})(?![0-9])")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_CENTURY_TURNS_AT = 69  # as Python's %y has it
_INTERVAL = re.compile(
    r"(?:([-+]?[0-9]+) years? ?)?(?:([-+]?[0-9]+) mon(?:th)?s? ?)?(?:([-+]?[0-9]+) days?,? ?)?"
    r"(?:([-+]?)([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?))?"
)
_ISO_INTERVAL = re.compile(
    r"P(?:(-?[0-9]+)Y)?(?:(-?[0-9]+)M)?(?:(-?[0-9]+)D)?(?:T()(?:(-?[0-9]+)H)?(?:(-?[0-9]+)M)?(?:(-?[0-9]+(?:\.[0-9]+)?)S)?)?"
)


class Amount(NamedTuple):
    value: Decimal
    currency: str | None = None  # the sign or code beside it


def _unwrapped(cell: str) -> str:
    """Strip the outer spaces, and the `="…"` or `'` that tells a spreadsheet to keep the cell as written."""
    text = cell.translate(_TYPOGRAPHY).strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")


def _without_mark(text: str, marks: Marks) -> tuple[str, str]:
    """The text less a word for its sign, and that sign."""
    for sign, words in zip("-+", marks, strict=True):
        for word in (re.escape(word.strip()) for word in words if not re.search("[0-9]", word)):
            if found := re.fullmatch(rf"(?i){word}(?![^\W\d])(.*)|(.*)(?<![^\W\d]){word}\.?", text):
                return (found[1] or found[2] or "").strip(), sign
    return text, ""


@lru_cache(maxsize=4096)
def amount(cell: str, mark: str, marks: Marks = ((), ())) -> Amount | None:
    """The cell's value if `mark` is the decimal mark; None if it is not a number then. 120,- has a dash for its
    cents."""
    if len(cell.strip()) > _LONGEST_NUMBER:
        return None
    text, signs = _without_mark(" ".join(_unwrapped(cell).split()), marks)
    if bracketed := _BRACKETED.fullmatch(text):
        text, signs = "".join(map(str.strip, bracketed.groups())), f"{signs}-"
    parts = _SIGNED.fullmatch(text)
    digits = parts and _GROUPED[mark].fullmatch(parts["digits"])
    if not parts or not digits or not (digits[1] or digits[3]):
        return None
    signs += "".join(parts.group("sign", "second", "third", "last"))
    currencies = sorted(filter(None, parts.group("before", "after")), key=len)
    if len(signs) > 1 or not all(map(codes_of, currencies)) or not may_be_one(currencies):
        return None
    value = f"{signs}{re.sub('[^0-9]', '', digits[1]) or 0}.{digits[3] or ''}e{parts['exponent'] or 0}"
    return Amount(Decimal(value), currencies[-1] if currencies else None)


def number(cell: str, mark: str) -> Decimal | None:
    found = amount(cell, mark)
    return found.value if found else None


def usual_marks(cell: str) -> Marks | None:
    """The pair of words, of those that banks use, with which the cell is a number."""
    each = (((negative,), (positive,)) for negative, positive in USUAL_MARKS)
    return next((marks for marks in each if any(amount(cell, mark, marks) for mark in DECIMAL_MARKS)), None)


@lru_cache(maxsize=16_384)
def moment(cell: str, order: str, language: str | None = None, zone: str = "UTC") -> date | datetime | None:
    """The cell's value if all-figure dates are in that order. An instant comes back in UTC.

    A name such as PST counts only if it is one of `zone`'s own, since several zones share some."""
    if len(cell.strip()) > _LONGEST_NUMBER:
        return None
    text = _COMPACT_TIME.sub(r"\1 \2:\3:\4", _YEAR_LAST.sub(r"\1 \3 \2", _unwrapped(cell)))
    timed = _TIME.fullmatch(text)
    with suppress(ValueError, KeyError, OverflowError):
        day = _day(_WEEKDAY.sub("", (timed[1] if timed else text).lower()), order, language)
        return _at_time(day, timed, zone) if day and timed else day
    return None


def _parts_of_compact(text: str, order: str) -> list[str]:
    """Eight figures with a month in the fifth and sixth start with the year: no recent year starts with 01 to 12."""
    if len(text) == len("DDMMYY"):
        return [text[:2], text[2:4], text[4:]]
    return (
        [text[:4], text[4:6], text[6:]]
        if order == "YMD" or "01" <= text[4:6] <= "12"
        else [text[:2], text[2:4], text[4:]]
    )


def _day(text: str, order: str, language: str | None) -> date | None:
    parts = [part for part in re.split(r"[-/., 年月日년월일]+", _LINKING_WORDS.sub("", text)) if part]
    if re.fullmatch(r"[0-9]{6}([0-9]{2})?", text):
        parts = _parts_of_compact(text, order)
    elif named_month := re.fullmatch(r"([0-9]{1,2})([^\W\d]+)([0-9]{2,4})", text):
        parts = list(named_month.groups())
    if len(parts) != len(order):
        return None
    named = [not part.isdigit() for part in parts]
    if (len(parts[0]) == len("YYYY") and not named[0]) or re.search("[年년]", text):
        order = "YMD"
    elif any(named):
        order = "MDY" if named[0] else "DMY"
    year, month, day = (parts[order.index(letter)] for letter in "YMD")
    if len(year) not in (2, 4) or len(day) > 2 or not (year + day).isdigit():
        return None
    century = 0 if len(year) > 2 else 2000 if int(year) < _CENTURY_TURNS_AT else 1900
    return date(century + int(year), int(month) if month.isdigit() else month_number(month, language) or 0, int(day))


def _at_time(day: date, timed: re.Match[str], zone: str) -> datetime | None:
    hour, half, offset = int(timed[2]), (timed[6] or "").lower(), timed[7]
    if half:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if half == "pm" else 0)
    clock = (hour, int(timed[3]), int(timed[4] or 0), int((timed[5] or "").ljust(6, "0")))
    value = datetime(day.year, day.month, day.day, *clock)  # noqa: DTZ001 - zoneless unless the cell says otherwise
    if timed[8]:
        seasons = (value.replace(month=month, day=1) for month in (1, 7))
        local = [each.replace(tzinfo=ZoneInfo(zone)) for each in (*seasons, value.replace(fold=1), value)]
        shift = {each.tzname(): each.utcoffset() or timedelta() for each in local}[timed[8]]
    elif offset:
        figures = re.sub("[^0-9]", "", offset)
        hours, minutes = (figures[:-2], figures[-2:]) if len(figures) > 2 else (figures or "0", "0")
        shift = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if "-" in offset else 1)
    else:
        return value
    return value.replace(tzinfo=timezone(shift)).astimezone(UTC)


def boolean(cell: str) -> bool | None:
    word = _unwrapped(cell).lower()
    return True if word in (*TRUE, "wahr", "vrai") else False if word in (*FALSE, "falsch", "faux") else None


def time_of_day(cell: str) -> str | None:
    """Parse a time of day into canonical text."""
    value = moment(f"2000-01-01 {_unwrapped(cell)}", "YMD")
    if not isinstance(value, datetime) or value.tzinfo:
        return None
    return value.time().isoformat("microseconds").rstrip("0").rstrip(".")


def binary(cell: str) -> bytes | None:
    """Parse hex digits, with or without the prefix that COPY writes."""
    found = re.fullmatch(r"(?:\\x|0x)?((?:[0-9a-fA-F]{2})*)", cell.strip())
    return bytes.fromhex(found[1]) if found else None


def interval(cell: str) -> str | None:
    """Parse an interval of PostgreSQL, Python, pandas or ISO 8601 into canonical text."""
    text = _unwrapped(cell)
    found = _INTERVAL.fullmatch(text) or _ISO_INTERVAL.fullmatch(text)
    if not found or not any(found.groups()):
        return None
    years, months, days, hours, minutes = (int(found[at] or 0) for at in (1, 2, 3, 5, 6))
    clock = plus(Decimal(3600 * hours + 60 * minutes), Decimal(found[7] or 0))
    return interval_text(12 * years + months, plus(Decimal(86400 * days), times(clock, -1 if found[4] == "-" else 1)))


def interval_text(months: int, seconds: Decimal) -> str:
    """Write an interval as `sql.texts.duration` does."""
    return f"P{months}MT{plain(seconds)}S"
