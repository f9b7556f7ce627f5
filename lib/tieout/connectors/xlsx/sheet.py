"""A worksheet's cells as text that has one reading, whatever the decimal mark and the date order."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any

import openpyxl
import pyarrow as pa
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader

from tieout.connectors.files.copies import Copy
from tieout.connectors.sheets.heading import Heading
from tieout.connectors.sheets.sheet import Parsed, Sheet
from tieout.connectors.xlsx.settings import XlsxConfig
from tieout.connectors.xlsx.styles import WithPlainStyles
from tieout.errors import ControlError
from tieout.model.cells import USUAL_MARKS, Marks, interval_text
from tieout.model.currencies import codes_of
from tieout.model.numbers import plain
from tieout.model.plan import NUMBERS, Kind

_BLOCK_ROWS = 20_000
_EXCEL_DIGITS = 15
_DAMAGED = (zipfile.BadZipFile, zlib.error, SyntaxError, KeyError, IndexError, TypeError, ValueError, OSError)
_IN_A_FORMAT = re.compile(r'\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|"([^"]*)"|\\(.)|[_*].|([^\w\s#?.,()%@+-])')
_MARKS = {word.upper() for pair in USUAL_MARKS for word in pair if len(word) > 1}
_ESCAPED = re.compile("_x(00[01][0-9A-F]|D[89A-F][0-9A-F]{2})_")  # what XML cannot hold


@contextmanager
def workbook(file: Copy, *, formulas: bool = False) -> Iterator[openpyxl.Workbook]:
    """openpyxl parses with defusedxml, and raises errors of many kinds for a damaged file."""
    try:
        with file.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            reader = ExcelReader(stream, read_only=True, data_only=not formulas, keep_links=False)
            reader.archive = WithPlainStyles(stream)
            reader.read()
            with closing(reader.wb):
                yield reader.wb
    except _DAMAGED as error:
        raise ControlError(f"{file.name} is a damaged workbook ({type(error).__name__}): save it again") from None


def rows_of(sheet: Any) -> Iterator[tuple[int, Sequence[ReadOnlyCell]]]:
    sheet.reset_dimensions()  # some writers understate them, and the rows beyond would be lost
    return enumerate(sheet.iter_rows(), 1)


def as_text(cell: ReadOnlyCell, kind: Kind = Kind.TEXT, marks: Marks = ((), ())) -> str | None:
    match cell.value:
        case None:
            return None
        case str() as text:
            return _unescaped(text) if "_x" in text else text
        case bool() as flag:
            return str(flag).lower()
        case int() | float() as number:
            return _number(number, cell.number_format or "", kind, marks)
        case datetime() as moment:
            is_day = moment.time() == time() and not re.search(
                "[hs]", _IN_A_FORMAT.sub("", cell.number_format or "").lower()
            )
            return moment.date().isoformat() if is_day else moment.isoformat(" ")
        case timedelta() as length:
            return interval_text(0, Decimal(length // timedelta(microseconds=1)).scaleb(-6))
        case date() | time() as other:
            return other.isoformat()
    return str(cell.value)


def _unescaped(text: str) -> str:
    halves = _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _number(number: float, shown_as: str, kind: Kind, marks: Marks) -> str:
    """Print a number with Excel's 15 digits, so that a formula's 0.30000000000000004 is 0.3."""
    exact = isinstance(number, int) or kind is Kind.FLOAT
    text = plain(Decimal(repr(number) if exact else f"{number:.{_EXCEL_DIGITS}g}"))
    if kind not in (*NUMBERS, Kind.FLOAT):
        return text.zfill(len(shown_as)) if re.fullmatch("0+", shown_as) else text
    currency, mark = _beside(shown_as, marks, negative=number < 0)
    whole, _, fraction = (text.lstrip("-") if mark and ";" in shown_as else text).partition(".")
    return f"{whole}{fraction}{f'e-{len(fraction)}' * bool(fraction)} {currency} {mark}".strip()


@lru_cache(maxsize=1024)
def _beside(number_format: str, marks: Marks, *, negative: bool) -> tuple[str, str]:
    """The currency and the word for a sign that the format writes beside such a number. Where the format has a word
    for each sign and the control names none, the number's own sign stands."""
    written = _IN_A_FORMAT.sub(lambda found: "".join(found.groups("")) or " ", number_format.replace("General", "0"))
    sections = [each for each in written.split(";")[:2] if "@" not in each] or [""]
    words = re.findall(r"[^\s()+#0?,.%-]+", sections[-1 if negative else 0])
    signs = (each for word in words for each in (word, f"{word}.", *word) if codes_of(each))
    known = {word.upper() for own in marks for word in own} | (_MARKS if len(sections) == 1 else set())
    return next(signs, ""), next((word for word in words if word.upper() in known), "")


class XlsxSheet(Sheet):
    unit = "row"

    def __init__(
        self, file: Copy, title: str, heading: Heading, settings: XlsxConfig, *, quotable: Collection[str] | None
    ) -> None:
        super().__init__(file, f"{file.name}, sheet {title}", heading, settings, quotable=quotable)
        self._title = title

    def facts(self) -> dict[str, object]:
        return {"sheet": self._title}

    def misfit(self, line: int, cells: int) -> ControlError:
        return self.problem(
            line, f"it has a cell beyond the {self.width} headings: give that column one, or clear the cell"
        )

    def parsed(self, kinds: Mapping[str, Kind]) -> Iterator[pa.Table]:
        rows = self._rows([kinds.get(name, Kind.TEXT) for name in self.heading.columns])
        while some := list(islice(rows, _BLOCK_ROWS)):
            yield self.block(some)

    def _rows(self, kinds: list[Kind]) -> Iterator[Parsed]:
        with ExitStack() as stack:
            formulas, marks = None, self.settings.marks
            for line, row in islice(
                rows_of(stack.enter_context(workbook(self.file))[self._title]), self.heading.line, None
            ):
                # A formula that was never worked out has no value, and must not pass for an empty cell.
                if blank := [
                    at
                    for at, c in enumerate(row)
                    if isinstance(c, ReadOnlyCell) and c.value is None and c.data_type == "n"
                ]:
                    formulas = formulas or rows_of(stack.enter_context(workbook(self.file, formulas=True))[self._title])
                    written = next(own for at, own in formulas if at == line)
                    if any(written[at].value is not None for at in blank):
                        raise self.problem(
                            line, "it has a formula with no saved result: open the workbook, and save it"
                        )
                texts = [
                    as_text(cell, kinds[at] if at < self.width else Kind.TEXT, marks) for at, cell in enumerate(row)
                ]
                yield line, line, texts + [None] * (self.width - len(texts))
