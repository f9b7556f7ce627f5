"""Reads SWIFT MT940. The library parses each field. The file is cut into fields here, to account for each line."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import mt940

from tieout.connectors.files.copies import Copy
from tieout.connectors.files.lines import EMPTY, Lines
from tieout.connectors.files.text import encoding_of, opened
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
_CODES = (
    "ACCW|ADDR|BENM|BIC|CNTP|CSID|EREF|IBAN|ID|IREF|ISDT|MARF|NAME|ORDP|PREF|PURP|REMI|RTRN|SVCL|TRTP|ULTB|ULTC|ULTD"
)
_SLASHED = re.compile(rf"/(EREF|NAME)/(.*?)(?=/+(?:{_CODES})/|/*$)")
_NOT_GIVEN = ("", "NONREF", "NOTPROVIDED")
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
                own = [_line(fields, page.opening.currency, file) for fields in page.lines]
                statements.append(
                    Statement(page.place, account, numbers[0], numbers[1] or 1, page.opening, _balance(each, file), own)
                )
                page = None
        if page:
            raise ControlError(f"{page.place} has no closing balance (:62F:), so it may be cut off: get it again")
        return statements, lines.record(file.record, encoding=encoding), []


def _fields(file: Copy, encoding: str, lines: Lines) -> Iterator[_Field]:
    current: _Field | None = None
    with opened(file.path, file.name, encoding) as stream:
        # German banks' older files have @@ for a line break.
        for lines.total, text in (
            (at, part) for at, line in enumerate(stream, 1) for part in line.rstrip("\r\n").split("@@")
        ):
            started = _FIELD.fullmatch(text)
            if not started and _MISPLACED.search(text):
                raise ControlError(
                    f"{file.name}, line {lines.total}: a field must start its line: remove what is before it"
                )
            if started or _END.fullmatch(text.strip()):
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
        first = fields[0]
        raise ControlError(
            f"{file.name}, line {first.first}: this is no well-formed :{first.tag}: field. Get it from the bank again"
        ) from None
    return parser


def _day(parsed: date) -> date:
    """A two-digit year as Python's %y reads it."""
    return date(parsed.year - 100 * (parsed.year >= 2069), parsed.month, parsed.day)


def _balance(own: _Field, file: Copy) -> Balance:
    (balance,) = _parsed([own], file).data.values()
    return Balance(_day(balance.date), balance.amount.amount, balance.amount.currency, interim=own.option == "M")


def _line(fields: list[_Field], currency: str, file: Copy) -> Line:
    data = _parsed(fields, file)[0].data
    text = "".join(line for each in fields if each.tag == "86" for line in each.texts).strip()
    # Dutch and other banks write /EREF/…/NAME/…/REMI/… where German ones write ?20EREF+…?32….
    slashed = dict(_SLASHED.findall(text))
    references = (
        data.get("end_to_end_reference"),
        slashed.get("EREF"),
        data["customer_reference"],
        data["bank_reference"],
    )
    return Line(
        _day(data.get("entry_date") or data["date"]),
        _day(data["date"]),
        data["amount"].amount,
        currency,
        next((each.strip() for each in references if each and each.strip() not in _NOT_GIVEN), None),
        (data.get("applicant_name") or slashed.get("NAME") or "").strip() or None,
        (data.get("purpose") or text or data.get("extra_details") or "").strip() or None,
    )
