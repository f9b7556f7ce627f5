"""Numbers, dates and booleans as people write them. Each reading is exact, or is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("DMY", "MDY", "YMD")
TRUE, FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")

_CURRENCY = r"(?:[$€£¥₹]|US\$|R\$|CHF|EUR|USD|GBP)"
_SIGNED = re.compile(
    rf"([-+]?)\s*{_CURRENCY}?\s*([-+]?)([0-9.,]|[0-9.,][0-9.,' ]*[0-9.,])"
    rf"(?:[eE]([-+]?[0-9]{{1,2}}))?\s*{_CURRENCY}?\s*(-?)"
)
_PLAIN = re.compile(r"-?[0-9]{1,38}")
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'", "\u00a0": " ", "\u202f": " ", "\u2009": " "})
_GROUPED = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?P<by>[{other}' ])[0-9]{{3}}(?:(?P=by)[0-9]{{3}})*"
        rf"|[1-9][0-9]?(?:{re.escape(other)}[0-9]{{2}})+{re.escape(other)}[0-9]{{3}})"
        rf"(?:{re.escape(mark)}([0-9]*))?"
    )
    for mark, other in (DECIMAL_MARKS, DECIMAL_MARKS[::-1])
}

_MONTH_NAMES = (
    "jan january januar janvier janv", "feb february februar février févr", "mar march märz mär mrz mars",
    "apr april avril avr", "may mai", "jun june juni juin", "jul july juli juillet juil", "aug august août",
    "sep sept september septembre", "oct october oktober okt octobre", "nov november novembre",
    "dec december dezember dez décembre déc",
)  # fmt: skip
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_TIME = re.compile(
    r"(.+?)(?:T|,? +)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,6})0*)?)?"
    r" *([AaPp][Mm])? *(Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)?"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_CENTURY_TURNS_AT = 69


def _unwrapped(cell: str) -> str:
    """Without the spaces around it, and the `="…"` or `'` by which a spreadsheet is told to keep it as written."""
    text = cell.translate(_TYPOGRAPHY).strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")


def number(cell: str, mark: str) -> Decimal | None:
    """The cell's value if `mark` is the decimal mark; None if it is no number then."""
    if _PLAIN.fullmatch(cell):
        return Decimal(cell)
    text = _unwrapped(cell)
    bracketed = re.fullmatch(rf"({_CURRENCY}?)\s*\((.*)\)", text)
    parts = _SIGNED.fullmatch(bracketed[1] + bracketed[2].strip() if bracketed else text)
    digits = parts and _GROUPED[mark].fullmatch(parts[3])
    if not parts or not digits or not (digits[1] or digits[3]):
        return None
    signs = parts[1] + parts[2] + parts[5] + ("-" if bracketed else "")
    if len(signs) > 1:
        return None
    return Decimal(f"{signs}{re.sub('[^0-9]', '', digits[1]) or 0}.{digits[3] or ''}e{parts[4] or 0}")


def moment(cell: str, order: str) -> date | datetime | None:
    """The cell's value if all-figure dates are in that order. An instant comes back in UTC."""
    text = _unwrapped(cell)
    timed = _TIME.fullmatch(text)
    with suppress(ValueError, KeyError, OverflowError):
        day = _day(_WEEKDAY.sub("", (timed[1] if timed else text).lower()), order)
        return _at_time(day, timed) if day and timed else day
    return None


def _day(text: str, order: str) -> date | None:
    if re.fullmatch(r"[0-9]{8}", text):
        return date(int(text[:4]), int(text[4:6]), int(text[6:]))
    parts = [part for part in re.split(r"[-/., ]+", re.sub(r"(?<=[0-9])(st|nd|rd|th)\b", "", text)) if part]
    if len(parts) != len(order):
        return None
    named = [not part.isdigit() for part in parts]
    if len(parts[0]) == len("YYYY") and not named[0]:
        order = "YMD"
    elif any(named):
        order = "MDY" if named[0] else "DMY"
    year, month, day = (parts[order.index(letter)] for letter in "YMD")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    century = 0 if len(year) > 2 else 2000 if int(year) < _CENTURY_TURNS_AT else 1900
    return date(century + int(year), int(month) if month.isdigit() else _MONTHS[month], int(day))


def _at_time(day: date, timed: re.Match[str]) -> datetime | None:
    hour, half, offset = int(timed[2]), (timed[6] or "").lower(), timed[7]
    if half:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if half == "pm" else 0)
    clock = (hour, int(timed[3]), int(timed[4] or 0), int((timed[5] or "").ljust(6, "0")))
    value = datetime(day.year, day.month, day.day, *clock)  # noqa: DTZ001 - zoneless unless the cell says otherwise
    if not offset:
        return value
    figures = re.sub("[^0-9]", "", offset).ljust(4, "0")
    shift = timedelta(hours=int(figures[:2]), minutes=int(figures[2:]))
    return value.replace(tzinfo=timezone(-shift if offset[0] == "-" else shift)).astimezone(UTC)


def boolean(cell: str) -> bool | None:
    word = _unwrapped(cell).lower()
    return True if word in (*TRUE, "wahr", "vrai") else False if word in (*FALSE, "falsch", "faux") else None
