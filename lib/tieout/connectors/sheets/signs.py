"""Keeps the currency signs of a column's amounts from being dropped."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.sheets.spelling import Cell, Cells, distinct
from tieout.model.currencies import codes_of, may_be_one

SEVERAL = "several signs"


class Signs:
    """Signs of several currencies are read only if a compared column names each row's. The control's `currency`, where
    this column is its amount, must always do so."""

    def __init__(self, currency_column: str | None) -> None:
        self._column = currency_column
        self._first: dict[str, Cell] = {}
        self._unfit: set[str] = set()  # the compared columns that do not name each row's currency

    def see(self, cells: Cells, signs: Sequence[str | None], indices: pa.Array, texts: Mapping[str, pa.Array]) -> None:
        """`indices` gives each row's place in `signs`."""
        if not any(signs):
            return
        for index, sign in enumerate(signs):
            if sign and sign not in self._first:
                self._first[sign] = cells.first(indices)(index)
        each = pa.array(signs, pa.string()).take(indices)
        for name in texts.keys() - (self._unfit - {self._column}):
            pairs, places = distinct(pc.binary_join_element_wise(each, pc.fill_null(texts[name], ""), " "))
            for index, (sign, _, cell) in enumerate(pair.partition(" ") for pair in pairs):
                named = codes_of(cell.strip()) or codes_of(cell.strip().upper())
                if named & codes_of(sign):
                    continue
                self._unfit.add(name)
                if name != self._column:
                    break
                if named:
                    raise cells.first(places)(index).problem(f", but its {name} is {cell.strip()}: fix one of them")
        if not (texts.keys() - self._unfit or may_be_one(list(self._first))):
            *others, last = self._first
            raise self._first[last].problem(
                f", where other rows have {' and '.join(others)}: amounts in different currencies need a compared "
                "column that names each row's currency; or give it `as: text`"
            )

    @property
    def currency(self) -> str | None:
        """What the other side's signs must agree with; None if there are none, or each row was held to its own."""
        signs = list(self._first)
        if not signs or (self._column and self._column not in self._unfit):
            return None
        return min(signs, key=lambda sign: len(codes_of(sign))) if may_be_one(signs) else SEVERAL
