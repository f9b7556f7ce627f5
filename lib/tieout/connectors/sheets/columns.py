"""Readers that turn a sheet's column of cells into values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.sheets.spelling import Cells, distinct
from tieout.model import cells as written
from tieout.model.plan import Kind

_Parser = tuple[Callable[[str], object], pa.DataType, str]
PARSERS: dict[Kind, _Parser] = {
    Kind.BOOLEAN: (written.boolean, pa.bool_(), "neither true nor false"),
    Kind.TIME: (written.time_of_day, pa.string(), "no time of day"),
    Kind.INTERVAL: (written.interval, pa.string(), "no interval"),
    Kind.BINARY: (written.binary, pa.binary(), "not bytes in hex"),
}


class Reader(ABC):
    """Reads a column a block at a time, before it knows which type will hold all of them."""

    def __init__(self, heading: str) -> None:
        self.heading = heading

    @abstractmethod
    def read(self, cells: Cells, texts: Mapping[str, pa.Array]) -> list[pa.Array]:
        """`texts` are the block's compared columns of text."""

    @property
    @abstractmethod
    def types(self) -> list[pa.DataType]:
        """Once every block is read: the column's type, and then that of its `ColumnType.finer`, if it needs one."""

    def finished(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        """What `read` gave, in those types."""
        return [array.cast(own) for array, own in zip(arrays, self.types, strict=True)]

    @property
    def currency(self) -> str | None:
        return None


class TextReader(Reader):
    def __init__(self, heading: str, kind: Kind) -> None:
        super().__init__(heading)
        self._kind = kind

    def read(self, cells: Cells, texts: Mapping[str, pa.Array]) -> list[pa.Array]:
        return [pc.utf8_lower(pc.utf8_trim_whitespace(cells.texts)) if self._kind is Kind.UUID else cells.texts]

    @property
    def types(self) -> list[pa.DataType]:
        return [pa.string()]


class ParsingReader(Reader):
    """Parses each distinct cell."""

    def __init__(self, heading: str, parser: _Parser) -> None:
        super().__init__(heading)
        self._parse, self._type, self._what = parser

    def read(self, cells: Cells, texts: Mapping[str, pa.Array]) -> list[pa.Array]:
        samples, indices = distinct(cells.texts)
        values = list(map(self._parse, samples))
        if None in values:
            raise cells.first(indices)(values.index(None)).problem(f", which is {self._what}: fix the cell")
        return [pa.array(values, self._type).take(indices)]

    @property
    def types(self) -> list[pa.DataType]:
        return [self._type]


def sign_parser(marks: written.Marks) -> _Parser:
    """Make the parser for the column that `source_sign` names. Its cells stay as they are."""
    known = {"", *(word.strip().lower() for words in marks for word in words)}
    return (
        lambda cell: cell if cell.strip().lower() in known else None,
        pa.string(),
        "none of `negative_marks` and `positive_marks`",
    )
