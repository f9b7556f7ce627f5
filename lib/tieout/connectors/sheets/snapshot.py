"""CSV files or workbooks as a side. Their columns have only their headings until the plan gives them types."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tieout.connectors.files.copies import Copy
from tieout.connectors.files.listing import some
from tieout.connectors.files.snapshot import ParsedSnapshot
from tieout.connectors.relation import Relation
from tieout.connectors.sheets.guesses import likely_kinds
from tieout.connectors.sheets.settings import SheetOptions
from tieout.connectors.sheets.sheet import FOOTER, Sheet
from tieout.connectors.sheets.table import TypedTable, all_columns
from tieout.connectors.side import Side
from tieout.connectors.viewed import FINER
from tieout.evidence.records.inventory import InputFile
from tieout.model.cached import cached_property
from tieout.model.plan import JSON_CELL, UNTYPED, Family, Kind
from tieout.sql.schema import Schema, WantedTypes

_AS_TEXT = {Kind.TIME: "time", Kind.INTERVAL: "interval", Kind.JSON: JSON_CELL}  # their text stands for them


class SheetSnapshot(ParsedSnapshot):
    settings: SheetOptions
    sheets: list[Sheet]
    is_typed = False

    @abstractmethod
    def sheets_in(self, file: Copy) -> list[Sheet]: ...

    def side(self, address: str) -> Side:
        return Side(address, self.view, self, _SheetRelation(self.settings, self.view.dialect, self))

    def parse(self, files: Sequence[Copy]) -> None:
        self.sheets = [sheet for file in files for sheet in self.sheets_in(file)]
        self.suggested = self.sheets[0].suggested
        self.record(header_line=self.sheets[0].heading.line or None, **self.sheets[0].facts())

    def settle(self, wanted: WantedTypes) -> None:
        if wanted.guess_the_rest:
            wanted = replace(wanted, kinds=likely_kinds(self.sheets[0]) | dict(wanted.kinds))
        table = TypedTable(self.sheets, self.settings, wanted, self.role)
        for at, reader in enumerate(table.readers):
            kind, facts = wanted.kinds.get(reader.heading), self.declared.setdefault(reader.heading, {})
            facts |= {"family": Family(kind), "name": _AS_TEXT[kind]} if kind in _AS_TEXT else {}
            facts |= {"finer": FINER.format(at), "scale": 9} if len(reader.types) > 1 else {}
            facts |= {"currency": reader.currency}
        self.record(decimal_mark=table.decimal_mark, date_order=table.date_order)
        files = [sheet.record() for sheet in self.sheets]
        signs = [f"the {self.role}'s {r.heading} is written with {r.currency}" for r in table.readers if r.currency]
        self.account(files, [*some(list(self._notes(files))), *signs])
        self.offer(table.schema, table.tables())
        self.is_typed = True

    def _notes(self, files: Sequence[InputFile]) -> Iterator[str]:
        for sheet, file in zip(self.sheets, files, strict=True):
            for at in sorted(sheet.unnamed):
                yield f"column {at + 1} of {sheet.name} has no heading, and is not compared"
            for each in (each for each in file.omitted or () if each.why == FOOTER):
                lines = f"{each.first_line}" + f" to {each.last_line}" * (each.last_line > each.first_line)
                yield f"`footer_rows` left out {sheet.unit} {lines} of {sheet.name}"


class _SheetRelation(Relation):
    snapshot: SheetSnapshot

    @cached_property
    def schema(self) -> Schema:
        sheets = self.snapshot.sheets
        repeated = tuple(dict.fromkeys(name for sheet in sheets for name in sheet.heading.repeated))
        if self.snapshot.is_typed:
            return replace(self._schema_of(self.sql), repeated=repeated)
        columns = dict.fromkeys(all_columns(sheets), UNTYPED)
        schema = Schema(self.role, self.dialect, self.settings.timezone, columns, lambda _: UNTYPED, can_query=False)
        first = sheets[0]
        is_withheld = self.snapshot.opening.quotable is not None and not self.snapshot.settings.headings
        heading_at = f"{first.unit} {first.heading.line} of {first.name}" if is_withheld else None
        return replace(schema, repeated=repeated, heading_at=heading_at)

    def settle(self, wanted: WantedTypes) -> None:
        self.snapshot.settle(wanted)
        vars(self).pop("schema", None)
