"""Decides how a side spells its numbers and its dates. Where two spellings fit and disagree, the control must say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.sheets.sheet import Sheet
from tieout.errors import ControlError

_T = TypeVar("_T")
_NINES = bytes.maketrans(b"012345678", b"9" * 9)


@dataclass(frozen=True)
class Cell:
    sheet: Sheet
    line: int
    heading: str
    text: str

    def problem(self, words: str, *choices: Mapping[str, object]) -> ControlError:
        return self.sheet.problem(
            self.line, f"{self.heading} is {self.sheet.shown(self.heading, self.text)}{words}", *choices
        )


@dataclass(frozen=True)
class Cells:
    """One column of a block, with NULL for the cells that stand for it."""

    sheet: Sheet
    heading: str
    lines: pa.ChunkedArray
    texts: pa.StringArray

    def at(self, row: int) -> Cell:
        return Cell(self.sheet, self.lines[row].as_py(), self.heading, self.texts[row].as_py())

    def first(self, indices: pa.Array) -> Callable[[int], Cell]:
        """Finds the first cell that has a given one of those indices."""
        return lambda index: self.at(pc.index(indices, index).as_py())


def distinct(values: pa.Array) -> tuple[list[Any], pa.Array]:
    """The values in the order in which they first occur, and each row's index among them."""
    encoded = pc.dictionary_encode(values)
    return encoded.dictionary.to_pylist(), encoded.indices


def shapes_of(texts: pa.StringArray) -> pa.StringArray:
    """Replace each digit by 9. A million numbers or times have a few shapes, and each shape is parsed once."""
    validity, offsets, content = texts.buffers()
    nines = pa.py_buffer(content.to_pybytes().translate(_NINES))
    return pa.Array.from_buffers(texts.type, len(texts), [validity, offsets, nines], offset=texts.offset)


@dataclass
class Spelling(Generic[_T]):
    """The values of a setting that fit every cell so far, and the first cell on which each two of them disagree."""

    setting: str
    possible: list[str]
    show: Callable[[str, str], object]  # a cell's value under one of them
    refuse: Callable[[Cell, str], ControlError]  # given a cell, and where another has ruled its spelling out
    guessed: set[str] = field(default_factory=set)  # those that were used on a cell before it was decided
    _disputes: dict[tuple[str, str], Cell] = field(default_factory=dict)
    _dropped: set[str] = field(default_factory=set)
    _narrowed_by: Cell | None = None

    def read(
        self, texts: Sequence[str], read: Callable[[str, str], _T | None], cell: Callable[[int], Cell]
    ) -> list[_T]:
        """Each text's value under the first spelling that still fits. `cell` finds the cell of a text's index."""
        readings, disputed = [], False
        for index, text in enumerate(texts):
            values = {choice: value for choice in self.possible if (value := read(text, choice)) is not None}
            if not values:
                fitted = any(read(text, choice) is not None for choice in self._dropped)
                raise self.refuse(cell(index), self._ruled_out(cell(index)) if fitted else "")
            if len(values) < len(self.possible):
                self._dropped |= set(self.possible) - values.keys()
                self.possible, self._narrowed_by = list(values), cell(index)
            for pair in ((a, b) for a in values for b in values if a < b and values[a] != values[b]):
                disputed = True
                if pair not in self._disputes:
                    self._disputes[pair] = cell(index)
            readings.append(values)
        self.guessed |= {self.possible[0]} if disputed else set()
        return [values[self.possible[0]] for values in readings]

    def _ruled_out(self, cell: Cell) -> str:
        by = self._narrowed_by
        return (
            f" as {'' if by.sheet is cell.sheet else f'{by.sheet.name}, '}{by.sheet.unit} {by.line} spells one"
            if by
            else ""
        )

    def decide(self, *, alike: bool) -> str:
        """Choose the one spelling that fits all cells. With files that are `alike`, a cell of one may decide for
        another."""
        for pair, cell in self._disputes.items():
            if set(pair) <= set(self.possible) or not (alike or cell.sheet is (self._narrowed_by or cell).sheet):
                shown, quotes = partial(cell.sheet.shown, cell.heading), cell.sheet.may_quote(cell.heading)
                choices = self.possible if len(self.possible) > 1 else pair
                readings = (
                    f'`{self.setting}: "{each}"`' + f" ({shown(self.show(cell.text, each))})" * quotes
                    for each in choices
                )
                raise cell.sheet.problem(
                    cell.line,
                    f"{shown(cell.text) if quotes else f'its {cell.heading}'} can be read in more than one way, "
                    f"and no other cell decides it: give {' or '.join(readings)}",
                    *({self.setting: each} for each in choices),
                )
        return self.possible[0]
