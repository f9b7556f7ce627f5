"""A sheet's rows, in blocks. Each line becomes a row or a listed omission; one that does not fit is an error."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.connector import OpenChoiceError
from tieout.connectors.files.copies import Copy
from tieout.connectors.files.lines import EMPTY, Lines
from tieout.connectors.sheets.heading import Heading
from tieout.connectors.sheets.settings import SheetOptions
from tieout.errors import ControlError
from tieout.evidence.records.inventory import InputFile
from tieout.model.plan import Kind
from tieout.sql.schema import loosely

FOOTER = "footer_rows"
_PLACE = ("first", "last", "cells")  # a row's lines, and how many cells it has
Parsed = tuple[int, int, Sequence[str | None]]  # a row's first line, its last, and its cells


class Sheet(ABC):
    """A block has a column of text for each heading, named by its position, and then the columns of `_PLACE`."""

    unit: ClassVar[str] = "line"

    def __init__(
        self, file: Copy, name: str, heading: Heading, settings: SheetOptions, *, quotable: Collection[str] | None
    ) -> None:
        self.file, self.name, self.heading, self.settings, self._quotable = file, name, heading, settings, quotable
        self.width = len(heading.names)
        self.lines, self.footer = Lines(), self.block([])
        self.unnamed: set[int] = set()  # the columns that have cells but no heading
        self.suggested: Mapping[str, object] = {}  # settings that its first rows seem to call for

    @abstractmethod
    def parsed(self, kinds: Mapping[str, Kind]) -> Iterator[pa.Table]:
        """Every line below the heading, in blocks."""

    @abstractmethod
    def facts(self) -> dict[str, object]:
        """How it was read, for the evidence."""

    @abstractmethod
    def misfit(self, line: int, cells: int) -> ControlError: ...

    def may_quote(self, column: str) -> bool:
        return self._quotable is None or loosely(column) in map(loosely, self._quotable)

    def shown(self, column: str, cell: object) -> str:
        """A cell, or what is made of it, for a message."""
        if not self.may_quote(column):
            return "(withheld)"
        return repr(cell[:60]) if isinstance(cell, str) else str(cell)

    def problem(self, line: int, text: str, *choices: Mapping[str, object]) -> ControlError:
        return OpenChoiceError(f"{self.name}, {self.unit} {line}: {text}", choices)

    def record(self) -> InputFile:
        return self.lines.record(self.file.record, header_line=self.heading.line or None, **self.facts())

    def block(self, rows: Iterable[Parsed]) -> pa.Table:
        """Pads short rows. Empty cells past the last heading do not count."""
        width, rows = self.width, list(rows)
        counts = [len(own) if len(own) < width or any(map(_has_text, own[width:])) else width for _, _, own in rows]
        padded = (own if len(own) == width else [*own, *[None] * width][:width] for _, _, own in rows)
        columns = [pa.array(column, pa.string()) for column in (zip(*padded, strict=True) if rows else [()] * width)]
        places = ([row[0] for row in rows], [row[1] for row in rows], counts)
        return self.block_of(columns, *(pa.array(each, pa.int64()) for each in places))

    def block_of(self, columns: Sequence[pa.Array], first: pa.Array, last: pa.Array, cells: pa.Array) -> pa.Table:
        return pa.table([*columns, first, last, cells], [*map(str, range(self.width)), *_PLACE])

    def blocks(self, kinds: Mapping[str, Kind]) -> Iterator[pa.Table]:
        """The rows of data. At their end, `footer` holds the rows that `footer_rows` has dropped."""
        self.lines, held, dropped = Lines(), self.block([]), self.settings.footer_rows or 0
        self.lines.total = line = self.heading.line
        if line > 1:
            self.lines.omit(1, line - 1, "above the heading")
        if line:
            self.lines.omit(line, line, "the heading")
        for block in self.parsed(kinds):
            self.lines.total = block["last"][-1].as_py()
            block = pa.concat_tables([held, self._only_rows(block)])
            block, held = block[: max(0, len(block) - dropped)].combine_chunks(), block[max(0, len(block) - dropped) :]
            if len(block):
                self._require_fit(block)
                self.lines.rows += len(block)
                yield block
        self._omit(held, FOOTER)
        self.footer = held

    def _only_rows(self, block: pa.Table) -> pa.Table:
        """Drop empty lines, and the heading where it comes again, as it does in joined exports."""
        heading = [cell.strip().lstrip("\ufeff") for cell in self.heading.cells[: self.width]]
        spaces = " \t\r\n\u00a0\ufeff"

        def those(texts: Sequence[str], rows: pa.Table) -> pa.Array:
            found = pc.less_equal(rows["cells"], self.width)
            for at, text in enumerate(texts):
                if not pc.any(found).as_py():
                    break
                same = pc.equal(pc.utf8_trim(rows[at], spaces), text)
                is_text = not text and self.settings.keeps_empty_text and not any(texts)
                found = pc.and_(found, pc.is_null(rows[at]) if is_text else pc.fill_null(same, not text))
            return found

        for texts, why in (([""] * self.width, EMPTY), (heading, "repeats the heading")):
            found = those(texts, block)
            # In a sheet of one column, a value may well be the same as its heading.
            if pc.any(found).as_py() and (why == EMPTY or self.width > 1):
                self._omit(block.filter(found), why)
                block = block.filter(pc.invert(found))
        return block

    def _omit(self, rows: pa.Table, why: str) -> None:
        for first, last in zip(rows["first"].to_pylist(), rows["last"].to_pylist(), strict=True):
            self.lines.omit(first, last, why)

    def _require_fit(self, block: pa.Table) -> None:
        wrong = (pc.greater if self.settings.pads_rows else pc.not_equal)(block["cells"], self.width)
        if (at := pc.index(wrong, True).as_py()) >= 0:
            raise self.misfit(block["first"][at].as_py(), block["cells"][at].as_py())
        for at in (at for at, name in enumerate(self.heading.names) if not name):
            if pc.any(pc.not_equal(pc.utf8_trim_whitespace(block[at]), "")).as_py():
                self.unnamed.add(at)


def _has_text(cell: str | None) -> bool:
    return bool(cell and cell.strip())
