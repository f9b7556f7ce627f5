"""Tells a sheet's totals and titles from its rows of data, so that neither is taken for the other."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.sheets.sheet import Sheet
from tieout.model import cells
from tieout.model.numbers import ZERO, plus
from tieout.model.plan import NUMBERS, Kind
from tieout.sql.schema import WantedTypes

_LAST_ROWS = 50
_DATED = (Kind.DATE, Kind.TIMESTAMP)
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum|summe|gesamt|(closing|ending) balance|saldo|endsaldo):?")
_BALANCE = r"\w*saldo|solde|balance|kontostand"
_LABEL = re.compile(
    r"\W*(?i:(grand|sub|net|closing|opening|ending|final|new|available|end|start|control|batch|file|row|record)\W?)?"
    rf"(?i:tota(l|ls|le|al|ux)|su(m|mme|ma|mma)|som(me|ma)?|gesamt\w*|{_BALANCE}|razem|celkem"
    r"|trailer|trl|footer|eof|count|records|rows|end of \w+)"
    r"([\W\d]|\b[A-Z]{3}\b|\b(?i:amounts?|debits?|credits?|payments|transactions|records|rows|soll|haben|carried|brought"
    r"|forward|period|value|due|in|out|for|of|on|at|as|am|vom|zum|per)\b)*|.*:"
)


@dataclass
class Margins:
    """What one sheet's rows of data are like."""

    sheet: Sheet
    wanted: WantedTypes
    places: Mapping[str, int]  # of the side's columns in this sheet
    sums: dict[str, Decimal] = field(default_factory=dict)  # of the amount's columns
    _ever_empty: set[str] = field(default_factory=set)
    _keys: set[tuple[str, ...]] = field(default_factory=set)  # the forms of the last rows' keys
    _firsts: set[str] = field(default_factory=set)  # and their first cells
    _last: tuple[int, list[str]] | None = None

    def see(self, block: pa.Table, values: Mapping[str, pa.Array]) -> None:
        last = _rows(block[-_LAST_ROWS:], self.sheet)
        self._last = last[-1][:2]
        self._firsts |= {row[0] for _, row, _ in last}
        self._keys |= {self._form(row) for _, row, _ in last}
        self._ever_empty |= {name for name in self.wanted.key if values[name].null_count}
        for name in self.wanted.amount if self.sheet.settings.footer_rows else ():
            if pa.types.is_decimal(values[name].type):
                self.sums[name] = plus(self.sums.get(name, ZERO), pc.sum(values[name]).as_py() or ZERO)

    def check(self) -> None:
        sheet = self.sheet
        if self._last and sheet.settings.footer_rows is None:
            line, row = self._last
            if _TOTAL.fullmatch(next((cell.strip() for cell in row if cell.strip()), "")):
                words = "this looks like a total: give `footer_rows: 1`, or 0 if it is a row of data"
                raise sheet.problem(line, words, {"footer_rows": 1})
        for line, row, count in _rows(sheet.footer, sheet):
            if self._is_data(row, count):
                raise sheet.problem(
                    line,
                    "`footer_rows` would drop it, but it is a well-formed row of data, and no total. "
                    "Lower `footer_rows`; if only some files end in a total, leave that out with `where`",
                )
        for line, row in sheet.heading.above:
            # A title such as `Account,123` has neither a key like the others nor cents.
            cents = any(re.search(r"[.,][0-9]{2}\b", self._named(row).get(name, "")) for name in self.wanted.amount)
            if (cents or self._form(row) in self._keys) and self._is_data(row, len(row)):
                raise sheet.problem(
                    line, f"it is a row of data above the heading: move it, or give `header_line: {sheet.heading.line}`"
                )

    def _named(self, row: Sequence[str]) -> dict[str, str]:
        return {name: "".join(row[at : at + 1]).strip() for name, at in self.places.items()}

    def _form(self, row: Sequence[str]) -> tuple[str, ...]:
        """The row's key, with a 9 for each run of digits."""
        return tuple(re.sub("[0-9]+", "9", cell) for name, cell in self._named(row).items() if name in self.wanted.key)

    def _is_data(self, row: Sequence[str], count: int) -> bool:
        """Tell whether a row is data. In doubt it is, since dropping a payment could cause a false pass."""
        named = self._named(row)
        key = {name: named[name] for name in self.wanted.key if name in named}
        amounts = {name: named[name] for name in self.wanted.amount if named.get(name)}
        if not any(key.values()) or not all(map(self._parses, key.items())):
            return False
        is_total = bool(amounts) and all(map(self._is_total, amounts.items()))
        if is_total and len(self._firsts) == 1 and re.fullmatch("T|TR|TRL|Z|9+", row[0]) and row[0] not in self._firsts:
            return False  # a trailer record, where every other has one type
        if amounts and self._form(row) in self._keys:
            return True
        if amounts and any(cell and self.wanted.kinds.get(name) in _DATED for name, cell in key.items()):
            labels = [cell for cell in key.values() if _LABEL.fullmatch(cell)]
            return not (labels and (is_total or re.search(_BALANCE, labels[0].lower())))
        if any(_LABEL.fullmatch(cell) or not (cell or name in self._ever_empty) for name, cell in key.items()):
            return False
        if not amounts and (self.wanted.amount or count < self.sheet.width):
            return False
        words = not re.search("[0-9]", "".join(key.values())) or any(" " in cell for cell in key.values())
        counts = list(amounts.values()) == [str(self.sheet.lines.rows)] and len("".join(key.values())) == 1
        return not (words and (not all(map(self._parses, named.items())) or (len(key) == 1 and (is_total or counts))))

    def _parses(self, item: tuple[str, str]) -> bool:
        kind, cell = self.wanted.kinds.get(item[0]), item[1]
        if cell in ("", *self.sheet.settings.null_values):
            return True
        if kind in (*NUMBERS, Kind.FLOAT):
            return bool(self._numbers(cell))
        return kind not in _DATED or any(self.sheet.settings.moment(cell, each) for each in cells.DATE_ORDERS)

    def _numbers(self, cell: str) -> list[Decimal]:
        amounts = (cells.amount(cell, mark, self.sheet.settings.marks) for mark in cells.DECIMAL_MARKS)
        return [amount.value for amount in amounts if amount]

    def _is_total(self, item: tuple[str, str]) -> bool:
        return self.sums.get(item[0], ZERO) in self._numbers(item[1])


def _rows(block: pa.Table, sheet: Sheet) -> list[tuple[int, list[str], int]]:
    return [
        (row["first"], [row[str(at)] or "" for at in range(sheet.width)], row["cells"]) for row in block.to_pylist()
    ]
