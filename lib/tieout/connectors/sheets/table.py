"""The sheets of a side as one typed table. They are read once; twice if a late cell overturns a likely spelling."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.files import folders
from tieout.connectors.sheets.columns import PARSERS, ParsingReader, Reader, TextReader, sign_parser
from tieout.connectors.sheets.margins import Margins
from tieout.connectors.sheets.moments import MomentReader, date_spelling
from tieout.connectors.sheets.numbers import NumberReader, number_spelling
from tieout.connectors.sheets.settings import SheetOptions
from tieout.connectors.sheets.sheet import Sheet
from tieout.connectors.sheets.signs import Signs
from tieout.connectors.sheets.spelling import Cells
from tieout.connectors.sheets.users_sql import UsedAsNumbers
from tieout.connectors.viewed import FINER
from tieout.errors import ControlError
from tieout.model.plan import NUMBERS, Kind
from tieout.sql.schema import WantedTypes, loosely


def columns_of(sheet: Sheet) -> dict[str, int | str | None]:
    """Each column's position, or else the value that the sheet's folders give it."""
    own: dict[str, int | str | None] = {name: at for at, name in enumerate(sheet.heading.columns) if name}
    taken = set(map(loosely, own))
    named = folders.values_in(sheet.file.name).items()
    return own | {f"{name} (folder)" if loosely(name) in taken else name: value for name, value in named}


def all_columns(sheets: Sequence[Sheet]) -> list[str]:
    """Files may have their columns in any order, and spell them in any case."""
    names = list(columns_of(sheets[0]))
    for sheet in sheets[1:]:
        own = columns_of(sheet)
        known = {loosely(name) for name in names if name not in own}
        names += [name for name in own if name not in names and loosely(name) not in known]
    return names


class TypedTable:
    def __init__(self, sheets: Sequence[Sheet], settings: SheetOptions, wanted: WantedTypes, role: str) -> None:
        self._sheets, self._settings, self._wanted, self._role = sheets, settings, wanted, role
        self._read(settings.decimal_mark, settings.date_order)
        # Files with different delimiters are from different programs, so one's spelling says nothing of another's.
        alike = len({sheet.facts().get("delimiter") for sheet in sheets}) == 1
        self.decimal_mark, self.date_order = self._numbers.decide(alike=alike), self._dates.decide(alike=alike)
        self._in_sql.check(self._numbers.possible)
        if self._numbers.guessed - {self.decimal_mark} or self._dates.guessed - {self.date_order}:
            self._read(self.decimal_mark, self.date_order)
        for margins in self._margins:
            margins.check()
        self.schema = pa.schema(
            (FINER.format(at) if finer else reader.heading, own)
            for at, reader in enumerate(self.readers)
            for finer, own in enumerate(reader.types)
        )

    def tables(self) -> Iterator[pa.Table]:
        """Yield the typed rows. This works only once."""
        with self._stash as stash:
            stash.seek(0)
            for widths in self._widths:
                arrays = iter(pa.ipc.open_stream(stash).read_all().columns)
                own = (r.finished(list(islice(arrays, n))) for r, n in zip(self.readers, widths, strict=True))
                yield pa.table([array for each in own for array in each], schema=self.schema)

    def _read(self, mark: str | None, order: str | None) -> None:
        """Keeps each block's values in a file, until the types that hold them all are known."""
        self._numbers, self._dates = number_spelling(mark, self._settings.marks), date_spelling(order, self._settings)
        self.readers = list(map(self._reader, all_columns(self._sheets)))
        self._in_sql, self._margins = UsedAsNumbers(self._wanted, self._role), []
        self._stash = tempfile.TemporaryFile(prefix="tieout-")  # noqa: SIM115 - closed by `tables`
        self._widths: list[list[int]] = []
        for sheet in self._sheets:
            places, headings = self._places(sheet), sheet.heading.columns
            margins = Margins(sheet, self._wanted, {name: at for name, at in places.items() if isinstance(at, int)})
            kinds = {headings[at]: self._kind(name) for name, at in margins.places.items()}
            for block in sheet.blocks(kinds):
                arrays = self._values(sheet, block, places)
                margins.see(block, {reader.heading: own[0] for reader, own in zip(self.readers, arrays, strict=True)})
                self._keep(arrays)
            self._margins.append(margins)

    def _kind(self, name: str) -> Kind:
        return self._wanted.kinds.get(name, Kind.TEXT)

    def _reader(self, name: str) -> Reader:
        kind, settings = self._kind(name), self._settings
        if kind in (*NUMBERS, Kind.FLOAT):
            signs = Signs(self._wanted.currency if name in self._wanted.amount else None)
            part = self._wanted.parts.get(name)
            part = None if part == "debit" and settings.debits == "negative" else part  # it is an amount as it stands
            return NumberReader(name, kind, self._numbers, settings.marks, part, signs)
        if kind in (Kind.DATE, Kind.TIMESTAMP):
            return MomentReader(name, kind, self._dates, settings)
        if self._wanted.parts.get(name) == "sign" and settings.negative_marks:
            return ParsingReader(name, sign_parser(settings.marks))
        return ParsingReader(name, PARSERS[kind]) if kind in PARSERS else TextReader(name, kind)

    def _places(self, sheet: Sheet) -> dict[str, int | str | None]:
        own = columns_of(sheet)
        spelt = {loosely(name): name for name in own}
        sql = loosely(" ".join(text for text, _ in self._wanted.sql.values()))
        places = {}
        for name in (reader.heading for reader in self.readers):
            found = name if name in own else spelt.get(loosely(name))
            if found is None and (name in self._wanted.kinds or loosely(name) in sql):
                raise ControlError(
                    f"{sheet.name} has no column {name!r}, which other files have: "
                    "fix it, or give a `path` that leaves it out"
                )
            places[name] = own[found] if found else None
        return places

    def _values(self, sheet: Sheet, block: pa.Table, places: Mapping[str, int | str | None]) -> list[list[pa.Array]]:
        columns = {}
        for name, at in places.items():
            texts = block[at].chunk(0) if isinstance(at, int) else pa.repeat(pa.scalar(at, pa.string()), len(block))
            columns[name] = Cells(sheet, name, block["first"], self._with_nulls(texts, self._kind(name)))
            if self._kind(name) is Kind.TEXT:
                self._in_sql.see(columns[name])
        compared = {name: columns[name].texts for name, kind in self._wanted.kinds.items() if kind is Kind.TEXT}
        return [reader.read(columns[reader.heading], compared) for reader in self.readers]

    def _with_nulls(self, texts: pa.Array, kind: Kind) -> pa.Array:
        is_text = kind is Kind.TEXT
        if pc.any(pc.starts_with(texts, '="')).as_py():  # as an export writes ="007", to keep its zeros
            texts = pc.replace_substring_regex(texts, '^="([^"]*)"$', r"\1")
        nulls = [
            each for each in self._settings.null_values if each or not (is_text and self._settings.keeps_empty_text)
        ]
        found = pc.is_in(texts if is_text else pc.utf8_trim_whitespace(texts), pa.array(nulls, pa.string()))
        return pc.if_else(found, None, texts) if found.true_count else texts

    def _keep(self, arrays: list[list[pa.Array]]) -> None:
        flat = [array for own in arrays for array in own]
        batch = pa.record_batch(flat, list(map(str, range(len(flat)))))
        with pa.ipc.new_stream(self._stash, batch.schema) as writer:
            writer.write_batch(batch)
        self._widths.append(list(map(len, arrays)))
