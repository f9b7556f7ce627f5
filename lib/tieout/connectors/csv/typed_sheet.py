"""Gives a CSV file's columns their types, from one pass to learn its spellings and one to convert.

A spelling is decided for the whole file. Where two fit and give different values, the control must say which.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice
from zoneinfo import ZoneInfo

import pyarrow as pa

from tieout.connectors.csv.settings import CsvConfig
from tieout.connectors.csv.sheet import Sheet
from tieout.model import cells as csv_cells
from tieout.model.numbers import plain
from tieout.model.plan import NUMBERS, Kind

_BATCH_ROWS = 65_536
_MAX_DIGITS = 38
_LONG_DIGITS = 18
_NOT_FINITE = ("nan", "inf", "-inf", "infinity", "-infinity")


@dataclass
class _Spelling:
    """The settings that fit every cell so far, and the first cell on which each two of them disagree."""

    setting: str
    what: str
    read: Callable[[str, str], object]
    possible: list[str]
    disputes: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)
    narrowed_at: int | None = None

    def see(self, sheet: Sheet, line: int, heading: str, cell: str) -> None:
        values = {choice: value for choice in self.possible if (value := self.read(cell, choice)) is not None}
        if not values:
            as_others = f" as line {self.narrowed_at} spells one" if self.narrowed_at else ""
            raise sheet.problem(
                line,
                f"{heading} is {sheet.shown(cell)}, which is not a {self.what}{as_others}. Mend the cell; "
                "or see the settings "
                f"`{self.setting}`, `null_values` and, for closing rows, `footer_rows`",
            )
        if len(values) < len(self.possible):
            self.possible, self.narrowed_at = list(values), line
        for one in values:
            for other in values:
                if values[one] != values[other]:
                    self.disputes.setdefault((one, other), (line, cell))

    def decide(self, sheet: Sheet) -> str:
        for pair, (line, cell) in self.disputes.items():
            if set(pair) <= set(self.possible):
                readings = " or ".join(
                    f'`{self.setting}: "{choice}"` ({sheet.shown(self.read(cell, choice))})' for choice in self.possible
                )
                raise sheet.problem(
                    line,
                    f"{sheet.shown(cell)} can be read in more than one way, and no other cell decides it: "
                    f"give {readings}",
                )
        return self.possible[0]


class TypedSheet:
    def __init__(self, sheet: Sheet, config: CsvConfig, kinds: dict[str, Kind]) -> None:
        self._sheet, self._config = sheet, config
        self._columns = [
            (at, heading, kinds.get(heading, Kind.TEXT)) for at, heading in enumerate(sheet.headings) if heading
        ]
        marks = [config.decimal_mark] if config.decimal_mark else csv_cells.DECIMAL_MARKS
        orders = [config.date_order] if config.date_order else csv_cells.DATE_ORDERS
        numbers = _Spelling("decimal_mark", "number", csv_cells.number, list(marks))
        dates = _Spelling("date_order", "date", csv_cells.moment, list(orders))
        for line, cells in sheet.rows():
            for at, heading, kind in self._columns:
                spelling = (
                    numbers
                    if kind in (*NUMBERS, Kind.FLOAT)
                    else dates
                    if kind in (Kind.DATE, Kind.TIMESTAMP)
                    else None
                )
                if spelling and not self._is_null(cells[at], kind) and not _is_not_finite(cells[at], kind):
                    spelling.see(sheet, line, heading, cells[at])
        self.decimal_mark, self.date_order = numbers.decide(sheet), dates.decide(sheet)
        self.schema = self._find_schema()

    def _is_null(self, cell: str, kind: Kind) -> bool:
        return (cell if kind is Kind.TEXT else cell.strip()) in self._config.null_values

    def _value(self, line: int, heading: str, kind: Kind, cell: str) -> object:
        if self._is_null(cell, kind):
            return None
        if kind is Kind.FLOAT:
            return float(cell if _is_not_finite(cell, kind) else str(csv_cells.number(cell, self.decimal_mark)))
        if kind in NUMBERS:
            number = csv_cells.number(cell, self.decimal_mark)
            if "e+" in cell.lower() and number and int(number.as_tuple().exponent) > -2:  # it does not show its cents
                raise self._sheet.problem(
                    line,
                    f"{heading} is {self._sheet.shown(cell)}: a spreadsheet's exponent hides digits, "
                    "so export it again",
                )
            return number
        if kind in (Kind.DATE, Kind.TIMESTAMP):
            return csv_cells.moment(cell, self.date_order)
        if kind is Kind.BOOLEAN:
            if (value := csv_cells.boolean(cell)) is None:
                raise self._sheet.problem(
                    line, f"{heading} is {self._sheet.shown(cell)}, which is neither true nor false: mend the cell"
                )
            return value
        return cell.strip().lower() if kind is Kind.UUID else cell

    def _values(self) -> Iterator[tuple[int, list[object]]]:
        for line, cells in self._sheet.rows():
            yield line, [self._value(line, heading, kind, cells[at]) for at, heading, kind in self._columns]

    def _find_schema(self) -> pa.Schema:
        """Finds types that are wide enough for every value, so that none is rounded."""
        digits, scales = [1] * len(self._columns), [0] * len(self._columns)
        forms: list[set[str]] = [set() for _ in self._columns]
        for line, values in self._values():
            for at, value in enumerate(values):
                if isinstance(value, Decimal):
                    whole, _, fraction = plain(value.copy_abs()).partition(".")
                    digits[at], scales[at] = max(digits[at], len(whole)), max(scales[at], len(fraction))
                    if digits[at] + scales[at] > _MAX_DIGITS:
                        raise self._sheet.problem(
                            line, f"{self._columns[at][1]} needs over {_MAX_DIGITS} digits: give it `as: text`"
                        )
                elif isinstance(value, datetime):
                    forms[at].add("instant" if value.tzinfo else "timestamp")
        types = []
        for at, (_, heading, kind) in enumerate(self._columns):
            if kind in NUMBERS:
                whole_number = not scales[at] and digits[at] <= _LONG_DIGITS
                chosen = pa.int64() if whole_number else pa.decimal128(digits[at] + scales[at], scales[at])
            elif kind in (Kind.DATE, Kind.TIMESTAMP):
                chosen = pa.timestamp("us", "UTC" if "instant" in forms[at] else None) if forms[at] else pa.date32()
            else:
                chosen = {Kind.FLOAT: pa.float64(), Kind.BOOLEAN: pa.bool_()}.get(kind, pa.string())
            types.append((heading, chosen))
        return pa.schema(types)

    def batches(self) -> Iterator[pa.RecordBatch]:
        rows = (values for _, values in self._values())
        while batch := list(islice(rows, _BATCH_ROWS)):
            columns = [[self._fitted(row[at], own.type) for row in batch] for at, own in enumerate(self.schema)]
            yield pa.record_batch(columns, schema=self.schema)

    def _fitted(self, value: object, arrow_type: pa.DataType) -> object:
        if isinstance(value, Decimal):
            return int(value) if pa.types.is_integer(arrow_type) else Decimal(plain(value))
        if isinstance(value, date) and pa.types.is_timestamp(arrow_type):
            value = value if isinstance(value, datetime) else datetime.combine(value, time())
            return (
                value.replace(tzinfo=ZoneInfo(self._config.timezone)) if arrow_type.tz and not value.tzinfo else value
            )
        return value


def likely_kinds(sheet: Sheet, config: CsvConfig) -> dict[str, Kind]:
    """Guesses the columns' kinds from the first rows. Figures with a leading zero are a code, not a number."""
    rows = [cells for _, cells in islice(sheet.rows(), 500)]
    kinds = {}
    for at, heading in enumerate(sheet.headings):
        cells = [row[at] for row in rows if row[at].strip() not in config.null_values]
        dated = any(all(csv_cells.moment(cell, order) for cell in cells) for order in csv_cells.DATE_ORDERS)
        numeric = any(
            all(csv_cells.number(cell, mark) is not None for cell in cells) for mark in csv_cells.DECIMAL_MARKS
        )
        if cells and numeric and not any(cell[0] == "0" and cell[1:2].isdigit() for cell in cells):
            kinds[heading] = Kind.DECIMAL
        elif cells and dated:
            kinds[heading] = Kind.TIMESTAMP
    return kinds


def _is_not_finite(cell: str, kind: Kind) -> bool:
    return kind is Kind.FLOAT and cell.strip().lower() in _NOT_FINITE
