"""Reads SWIFT MT940. The library parses each field. The file is cut into fields here, to account for each line."""

import logging
import re
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

import mt940

from tieout.connectors.files.copies import Copy
from tieout.connectors.files.lines import EMPTY, Lines
from tieout.connectors.files.text import encoding_of, opened
from tieout.connectors.statements.mt940_details import Details
from tieout.connectors.statements.settings import Mt940Config
from tieout.connectors.statements.snapshot import StatementSnapshot
from tieout.connectors.statements.statement import Balance, Line, Statement
from tieout.errors import ControlError
from tieout.evidence.records.inventory import InputFile

logging.getLogger("mt940").setLevel(logging.CRITICAL)  # it would log the field that it cannot parse
_FIELD = re.compile(r"(?:.*\{4:|[\x01-\x03\ufeff]*):(13|20|21|25|28|34|60|61|62|64|65|86|90|NS)([A-Z]?):(.*)")
_MISPLACED = re.compile(r"(?<![^\W\d])(:6[02][FM]?:[CD][0-9]{6}|:61:[0-9]{6}[0-9 ]{0,4}R?[CD])")
_END = re.compile(r"-(\}.*|XXX|[\x01-\x03]*)|\{[1-5]:.*|[\x01-\x03\x1a$]+")
_OPTIONS = mt940.Options.all()  # without them a reversed credit counts as a credit, and long texts are cut
_TAGS: dict[int | str, mt940.tags.Tag] = {61: mt940.tags.StatementGLS()}  # whose reference is not cut at 16 characters
_BOOKING_DAY = re.compile(r"(?<=^[0-9]{6})([0-9]{2})([0-9]{2})(?=R?[CD])")
_ENVELOPE, _OF_A_STATEMENT = "outside any statement", "a statement's heading or balances"


@dataclass
class _Field:
    tag: str
    first: int
    texts: list[str]
    last: int
    option: str  # the letter after the tag

    def __str__(self) -> str:
        return f":{self.tag}:" + "\n".join(self.texts)


@dataclass
class _Page:
    """A statement that has been opened."""

    place: str
    opening: Balance
    lines: list[list[_Field]] = field(default_factory=list)


class Mt940Snapshot(StatementSnapshot):
    format = "mt940"
    settings: Mt940Config

    def read(self, file: Copy) -> tuple[list[Statement], InputFile, list[str]]:
        encoding, lines = encoding_of(file.path, self.settings.encoding), Lines()
        statements, page, account, numbers = [], None, "", [0, 1]
        for each in _fields(file, encoding, lines):
            place = f"{file.name}, line {each.first}"
            if page and (each.tag == "61" or (each.tag in ("86", "NS") and page.lines)):
                page.lines += [[]] if each.tag == "61" else []
                page.lines[-1].append(each)
                continue
            lines.omit(each.first, each.last, _OF_A_STATEMENT)
            if each.tag == "61" or (each.tag == "62" and not page) or (each.tag == "60" and not account):
                raise ControlError(f"{place}: no account (:25:) and opening balance (:60F:) come before it")
            if page and each.tag in ("20", "25", "60"):
                break
            if each.tag == "25":
                account = each.texts[0].strip()
            elif each.tag == "28":
                numbers = [*map(int, re.findall("[0-9]{1,9}", each.texts[0])), 1, 1][:2]
            elif each.tag == "60":
                page = _Page(f"the statement at {place}", _balance(each, file))
            elif each.tag == "62" and page:
                closing = _balance(each, file)
                own = [_line(fields, page.opening, closing, file) for fields in page.lines]
                statements.append(
                    Statement(page.place, account, numbers[0], numbers[1] or 1, page.opening, closing, own)
                )
                page = None
        if page:
            raise ControlError(f"{page.place} has no closing balance (:62F:), so it may be cut off: get it again")
        return statements, lines.record(file.record, encoding=encoding), []


def _fields(file: Copy, encoding: str, lines: Lines) -> Iterator[_Field]:
    current: _Field | None = None
    is_in_a_line = False  # from a :61: to the balance that closes its statement
    with opened(file.path, file.name, encoding) as stream:
        # German banks' older files have @@ for a line break.
        for lines.total, text in (
            (at, part) for at, line in enumerate(stream, 1) for part in line.rstrip("\r\n").split("@@")
        ):
            started = _FIELD.fullmatch(text)
            if started and is_in_a_line and started[1] < "60":
                started = None  # a clock time that the bank has wrapped, as 16 and then :25:37
            elif started and started[1] in ("60", "61", "62"):
                is_in_a_line = started[1] == "61"
            if not started and _MISPLACED.search(text):
                raise ControlError(
                    f"{file.name}, line {lines.total}: a field must start its line: remove what is before it"
                )
            if started or (_END.fullmatch(text.strip()) and not (is_in_a_line and text.strip() == "-")):
                is_in_a_line = is_in_a_line and bool(started)
                yield from [current] if current else ()
                current = started and _Field(started[1], lines.total, [started[3]], lines.total, started[2])
            elif current and text.strip() and current.tag in ("61", "86", "NS"):
                current.texts.append(text)
                current.last = lines.total
                continue
            if not started:
                lines.omit(lines.total, lines.total, _ENVELOPE if text.strip() else EMPTY)
    yield from [current] if current else ()


def _parsed(fields: list[_Field], file: Copy) -> Any:
    parser = mt940.models.Transactions(tags=_TAGS, options=_OPTIONS)
    try:
        parser.parse("\n".join(map(str, fields)))
    except (RuntimeError, ValueError, ArithmeticError):
        raise _malformed(fields[0], file) from None
    return parser


def _malformed(own: _Field, file: Copy) -> ControlError:
    return ControlError(
        f"{file.name}, line {own.first}: this is not a well-formed :{own.tag}: field. Get it from the bank again"
    )


def _day(parsed: date) -> date:
    """A two-digit year as Python's %y reads it."""
    return date(parsed.year - 100 * (parsed.year >= 2069), parsed.month, parsed.day)


def _balance(own: _Field, file: Copy) -> Balance:
    (balance,) = _parsed([own], file).data.values()
    return Balance(_day(balance.date), balance.amount.amount, balance.amount.currency, interim=own.option == "M")


def _line(fields: list[_Field], opening: Balance, closing: Balance, file: Copy) -> Line:
    """The library gets no booking day, whose year it would take from the value day, and no wrapped lines."""
    (first, *more), text = fields[0].texts, "".join(line for f in fields if f.tag == "86" for line in f.texts).strip()
    booked = _BOOKING_DAY.search(first)
    texts = [_BOOKING_DAY.sub("", first), *filter(None, ["".join(more)])]
    unwrapped = (replace(each, texts=["".join(each.texts)]) if each.tag == "86" else each for each in fields[1:])
    data = _parsed([replace(fields[0], texts=texts), *unwrapped], file)[0].data
    try:
        day = _nearest(int(booked[1]), int(booked[2]), opening.day, closing.day) if booked else None
    except ValueError:
        raise _malformed(fields[0], file) from None
    details = Details(text, data)
    words = (data.get("purpose") or text or data.get("extra_details") or "").strip() or None
    return Line(
        day,
        _day(data["date"]),
        data["amount"].amount,
        opening.currency,
        details.reference,
        details.counterparty,
        words,
        details.creditor_reference,
    )


def _nearest(month: int, day: int, first: date, last: date) -> date:
    """Return that day in the year that is nearest to the statement. Some banks count 30 days to February."""
    years = range(min(first, last).year - 1, max(first, last).year + 2)
    days = [date(year, month, min(day, monthrange(year, month)[1]) if day <= 30 else day) for year in years]
    return min(reversed(days), key=lambda each: max(first - each, each - last, timedelta()))
