"""A CSV file as people save it.

Python's strict parser is the judge. A block whose every line is plainly one whole row goes to Arrow's, which is ten
times as fast, and which would take an unclosed quote in silence.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tieout.connectors.csv.settings import CsvConfig
from tieout.connectors.files.copies import Copy
from tieout.connectors.files.text import encoding_of, opened
from tieout.connectors.sheets.heading import LOOKED_AT_ROWS, Heading, NumberedRow, heading_in, require_a_heading
from tieout.connectors.sheets.sheet import Parsed, Sheet
from tieout.errors import ControlError
from tieout.model.plan import Kind
from tieout.model.words import counted

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = ",;\t|"
_MAX_LINE_CHARACTERS = 16_000_000
_BLOCK_CHARACTERS = 2**22
_SPARE_CELLS = 8  # empty ones at a row's end, up to which a block is still plain


def open_csv(
    file: Copy, settings: CsvConfig, expected: Collection[str], *, quotable: Collection[str] | None
) -> "CsvSheet":
    """`expected` are names that the heading is likely to hold. See `Opening` for `quotable`."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_LINE_CHARACTERS))
    encoding, start = encoding_of(file.path, settings.encoding), settings.header_line or 1
    with opened(file.path, file.name, encoding) as stream:
        # Lines above the heading are not parsed: a title may hold a stray quote.
        lines = list(islice(_lines(stream, file.name), start - 1, start - 1 + LOOKED_AT_ROWS))
    guesses = {
        delimiter: heading_in(rows, settings, expected)
        for delimiter in settings.delimiter or _DELIMITERS
        if (rows := _first_rows(lines, start, delimiter))
    }
    if not guesses and not settings.headings:
        raise ControlError(f"{file.name} is empty: a file with no rows still needs its heading")
    guesses = guesses or {",": heading_in([(0, [])], settings, expected)}
    delimiter, heading = max(guesses.items(), key=lambda guess: (guess[1].named, guess[1].fit))
    require_a_heading(heading, file.name, settings, withholds=quotable is not None)
    first = "".join(lines[max(0, heading.line - start) :][:1])
    sheet = CsvSheet(
        file, heading, settings, encoding, delimiter, spaced=_is_spaced(first, delimiter), quotable=quotable
    )
    written = {cell for line in lines if line.strip() for cell in line.rstrip("\r\n").split(delimiter)}
    sheet.suggested = {"quoted_empty": "text"} if {"", '""'} <= written else {}
    return sheet


def _is_spaced(line: str, delimiter: str) -> bool:
    """Where the heading has a space after each delimiter, so have the rows, and it is not part of a value."""
    return delimiter in line and line.count(delimiter) == line.count(f"{delimiter} ")


def _first_rows(lines: list[str], start: int, delimiter: str) -> list[NumberedRow]:
    rows, reader, at = [], csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    for cells in reader:
        if any(map(str.strip, cells)) and not (len(cells) <= 2 and cells[0].lower().startswith("sep=")):
            rows.append((start + at, cells))
        at = reader.line_num
    return rows


def _lines(stream: TextIO, name: str) -> Iterator[str]:
    while line := stream.readline(_MAX_LINE_CHARACTERS):
        if len(line) == _MAX_LINE_CHARACTERS:
            raise ControlError(f"{name} has a line of over {_MAX_LINE_CHARACTERS:,} characters: is it CSV?")
        yield line


class CsvSheet(Sheet):
    settings: CsvConfig

    def __init__(
        self,
        file: Copy,
        heading: Heading,
        settings: CsvConfig,
        encoding: str,
        delimiter: str,
        *,
        spaced: bool,
        quotable: Collection[str] | None,
    ) -> None:
        super().__init__(file, file.name, heading, settings, quotable=quotable)
        self._encoding, self._delimiter, self._spaced = encoding, delimiter, spaced
        mark = f"\\x{ord(delimiter):02x}" if delimiter.isascii() else re.escape(delimiter)
        self._plain = rf'^(("([^"\r\n]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*|)([{mark}\r\n]|$))*$'
        self._quoted_cell = re.compile(rf'((?:^|{mark}){" *" * spaced}")(.*?)(?="(?:[{mark}\r\n]|$))')

    def facts(self) -> dict[str, object]:
        return {"encoding": self._encoding, "delimiter": self._delimiter}

    def misfit(self, line: int, cells: int) -> ControlError:
        short = cells < self.width
        fix = (
            "if its last cells are just left off, give `short_rows: true`"
            if short
            else f"quote a cell that holds {self._delimiter!r}"
        )
        return self.problem(
            line,
            f"it has {counted(cells, 'cell')} under {self.width} headings: {fix}; "
            "if these are closing rows such as totals, give `footer_rows`",
            {"footer_rows": (self.settings.footer_rows or 0) + 1},
            *([{"short_rows": True, "footer_rows": None}] if short else []),
        )

    def parsed(self, kinds: Mapping[str, Kind]) -> Iterator[pa.Table]:
        with opened(self.file.path, self.name, self._encoding) as stream:
            rest, line = _lines(stream, self.name), self.heading.line
            if line:  # a heading may have line breaks in its cells
                next(islice(rest, line - 1, line - 1), None)
                reader = csv.reader(rest, delimiter=self._delimiter, skipinitialspace=self._spaced)
                next(reader, None)
                if reader.line_num > 1:
                    self.lines.omit(line + 1, line + reader.line_num - 1, "the heading")
                    line += reader.line_num - 1
            while text := stream.read(_BLOCK_CHARACTERS) + next(rest, ""):
                block = self._plainly(text, line)
                block = self.block(self._strictly(text, rest, line)) if block is None else block
                line = block["last"][-1].as_py()
                yield block

    def _plainly(self, text: str, before: int) -> pa.Table | None:
        if self._spaced or not self._delimiter.isascii() or text[0] == "\ufeff":
            return None
        content, keeps = text.encode(), self.settings.keeps_empty_text
        if b'"' in content and not pc.match_substring_regex(pa.scalar(content), self._plain).as_py():
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, autogenerate_column_names=True),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types={f"f{at}": pa.string() for at in range(self.width + _SPARE_CELLS)},
                    null_values=[""],
                    strings_can_be_null=keeps,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        breaks = content.count(b"\n") + (content.count(b"\r") - content.count(b"\r\n") if b"\r" in content else 0)
        rows, spare = breaks + (text[-1] not in "\r\n"), table.columns[self.width :]
        if len(table) != rows or not self.width <= table.num_columns <= self.width + _SPARE_CELLS:
            return None
        if any(pc.any(pc.not_equal(column, "")).as_py() for column in spare):
            return None
        lines = pc.cumulative_sum(pa.repeat(1, rows), start=before)
        return self.block_of(table.columns[: self.width], lines, lines, pa.repeat(self.width, rows))

    def _strictly(self, text: str, rest: Iterable[str], before: int) -> Iterator[Parsed]:
        """The last row may go on in the `rest` of the file."""
        lines = io.StringIO(text, newline="").readlines()
        count, done = len(lines), 0

        def from_line(at: int) -> Iterator[str]:
            yield from map(lines.__getitem__, range(at, len(lines)))
            for line in rest:
                lines.append(line)
                yield line

        reader, start = self._reader(from_line(0)), 0
        while done < count:
            try:
                cells: list[str | None] = [*next(reader)]
                end = start + reader.line_num
                written = lines[done:end]
            except csv.Error as error:
                written, cells = self._with_inner_quotes(lines[done], before + done + 1, error)
                end = start = done + 1
                reader, count = self._reader(from_line(start)), len(lines)
            if self.settings.keeps_empty_text and "" in cells:
                # With each pair of quotes doubled, "" holds a quote, and only a bare cell is still empty.
                marked = next(self._reader(line.replace('""', '""""') for line in written))
                cells = [cell if own else None for cell, own in zip(cells, marked, strict=True)]
            yield before + done + 1, before + end, cells
            done = end

    def _reader(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True)

    def _with_inner_quotes(self, line: str, number: int, error: csv.Error) -> tuple[list[str], list[str | None]]:
        """Read a line such as `1,"for "spring fair"",5`, whose quotes are not doubled. It must be a whole row."""

        def well_formed(cell: re.Match[str]) -> str:
            if '"' not in cell[2].replace('""', ""):
                return cell[0]
            if f'{self._delimiter}"' in cell[2]:  # another cell starts there, as where a row was cut off
                raise csv.Error
            is_escaped = '"' not in cell[2].replace('\\"', "")
            return cell[1] + cell[2].replace('\\"' if is_escaped else '"', '""')

        with suppress(csv.Error):
            doubled = [self._quoted_cell.sub(well_formed, line)]
            if len(cells := next(self._reader(doubled))) == self.width:
                return doubled, [*cells]
        raise self.problem(number, f"a quote is not closed where it should be ({error})") from None
