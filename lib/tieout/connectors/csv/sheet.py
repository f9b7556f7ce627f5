"""A CSV file as people save it: finds the encoding, the delimiter and the heading, and yields rows with their lines."""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from tieout.connectors.csv.settings import CsvConfig
from tieout.errors import ControlError
from tieout.sql.schema import loosely

_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum|summe|gesamt|(closing|ending) balance|saldo|endsaldo):?")
_DELIMITERS = ",;\t|"
_LOOKED_AT_ROWS = 200
_MAX_CELL_CHARACTERS = 1_000_000
_MAX_LINE_CHARACTERS = 16_000_000
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)

NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    file: Path
    name: str  # for messages
    encoding: str
    delimiter: str
    header_line: int
    headings: list[str]  # "" where a column has none
    footer_rows: int | None = None
    masks: bool = False

    def shown(self, cell: object) -> str:
        """A cell, or what is made of it, for a message."""
        return "(withheld)" if self.masks else repr(cell[:60]) if isinstance(cell, str) else str(cell)

    def problem(self, line: int, text: str) -> ControlError:
        return ControlError(f"{self.name}, line {line}: {text}")

    def rows(self) -> Iterator[NumberedRow]:
        """Each has a cell for every heading. A row that does not fit is an error, never skipped."""
        held: deque[NumberedRow] = deque()
        last = None
        for row in _rows(self.file, self.name, self.encoding, self.delimiter, self.header_line):
            if row[0] > self.header_line:
                held.append(row)
                if len(held) > (self.footer_rows or 0):
                    yield (last := self._fitted(*held.popleft()))
        if last and self.footer_rows is None and _is_total(last[1]):
            raise self.problem(last[0], "this looks like a total: give `footer_rows: 1`, or 0 if it is a row of data")

    def _fitted(self, line: int, cells: list[str]) -> NumberedRow:
        width = len(self.headings)
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise self.problem(
                line,
                f"it has {len(cells)} cell(s) under {width} headings. Quote a cell that holds {self.delimiter!r}; "
                "if these are closing rows such as totals, give `footer_rows`",
            )
        return line, cells[:width]


def _is_total(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return bool(filled and _TOTAL.fullmatch(filled[0]))


def open_sheet(file: Path, name: str, config: CsvConfig, expected: Collection[str], *, masks: bool) -> Sheet:
    """`expected` are names that the heading is likely to hold. With `masks`, no message quotes a value."""
    encoding = config.encoding or _encoding(file, name)
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ControlError(f"encoding: {encoding!r} is not an encoding: try utf-8 or cp1252") from None
    wanted = {loosely(heading) for heading in expected}
    guesses = []
    for delimiter in config.delimiter or _DELIMITERS:
        rows = list(
            islice(_rows(file, name, encoding, delimiter, config.header_line or 1, strict=False), _LOOKED_AT_ROWS)
        )
        rows = [row for row in rows if not (len(row[1]) <= 2 and row[1][0].lower().startswith("sep="))]
        if rows:
            guesses.append((*_heading(rows[:1] if config.header_line else rows, rows, wanted), delimiter))
    if not guesses:
        raise ControlError(f"{name} is empty: a file with no rows still needs its heading")
    (named, _), (line, cells), delimiter = max(guesses, key=lambda guess: guess[0])
    if masks and not named:  # the line is likely a row, whose cells later messages would list as columns
        raise ControlError(f"{name} has no heading that names a column of the control: add one, or give `header_line`")
    headings = [cell.strip() for cell in cells]
    while not headings[-1]:
        headings.pop()
    if repeated := [heading for heading, times in Counter(headings).items() if heading and times > 1]:
        raise ControlError(
            f"{name}, line {line}: two columns are headed {repeated[0]!r}: rename one, or give `header_line`"
        )
    return Sheet(file, name, encoding, delimiter, line, headings, config.footer_rows, masks)


def _heading(
    candidates: list[NumberedRow], rows: list[NumberedRow], wanted: set[str]
) -> tuple[tuple[int, int], NumberedRow]:
    """The first row that names most of the expected columns; failing that, the first as full as the data rows."""

    def filled(row: NumberedRow) -> int:
        return sum(bool(cell.strip()) for cell in row[1])

    def named(row: NumberedRow) -> int:
        return len(wanted & {loosely(cell) for cell in row[1]})

    usual = max(Counter(map(filled, rows)).items(), key=lambda item: (item[1], item[0]))[0]
    best = max(candidates, key=lambda row: (named(row), filled(row) >= usual))
    alike = sum(len(cells) == len(best[1]) for _, cells in rows)
    return (named(best), alike * (len(best[1]) - 1)), best


def _encoding(file: Path, name: str) -> str:
    with file.open("rb") as stream:
        start = stream.read(4096)
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF", b"\x1f\x8b", b"PAR1")):
            raise ControlError(f"{name} is a workbook, archive or other binary file: save it as CSV")
        for mark, encoding in _MARKS:
            if start.startswith(mark):
                return encoding
        if start.count(0) * 4 > len(start):
            return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
        stream.seek(0)
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            while block := stream.read(1 << 20):
                decoder.decode(block)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return "cp1252"
    return "utf-8"


def _lines(stream: io.TextIOBase, name: str) -> Iterator[str]:
    while line := stream.readline(_MAX_LINE_CHARACTERS):
        if len(line) == _MAX_LINE_CHARACTERS:
            raise ControlError(f"{name} has a line of over {_MAX_LINE_CHARACTERS:,} characters: is it CSV?")
        yield line


def _rows(
    file: Path, name: str, encoding: str, delimiter: str, start: int, *, strict: bool = True
) -> Iterator[NumberedRow]:
    """From line `start`, without empty rows. Lines above it are not parsed: a title may hold a stray quote."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    line = start
    with file.open(encoding="utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding, newline="") as stream:
        try:
            lines = islice(_lines(stream, name), start - 1, None)
            heading = next(lines, "")
            # Where the heading has a space after each delimiter, so have the rows, and it is not part of a value.
            spaced = delimiter in heading and heading.count(delimiter) == heading.count(f"{delimiter} ")
            reader = csv.reader(chain([heading], lines), delimiter=delimiter, skipinitialspace=spaced, strict=strict)
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield line, cells
                line = start + reader.line_num
        except UnicodeError:
            raise ControlError(f"{name} is not {encoding} text: give its `encoding`") from None
        except csv.Error as error:
            if strict:
                raise ControlError(f"{name}, line {line}: a quote is not closed where it should be ({error})") from None
