"""Reads a sheet's column of numbers, in a type that is wide enough for every one, so that none is rounded."""

import re
from collections.abc import Mapping
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.sheets.columns import Reader
from tieout.connectors.sheets.signs import Signs
from tieout.connectors.sheets.spelling import Cell, Cells, Spelling, distinct, shapes_of
from tieout.errors import ControlError
from tieout.model import cells as written
from tieout.model.cells import Amount, Marks
from tieout.model.numbers import plain
from tieout.model.plan import Kind

_MAX_DIGITS, _LONG_DIGITS = 38, 18
_NOT_FINITE = ("nan", "inf", "-inf", "+inf", "infinity", "-infinity")
_UNUSUAL = re.compile(rf"9[.,]?[eE][-+]?9|^[^9]*$|(9[^9]*){{{_MAX_DIGITS + 1}}}")  # whose shape is not enough


def number_spelling(given: str | None, marks: Marks) -> Spelling[Amount]:
    def show(text: str, mark: str) -> object:
        found = written.amount(text, mark, marks)
        return found and plain(found.value)

    def refuse(cell: Cell, ruled_out: str) -> ControlError:
        usual = None if any(marks) or not re.search(r"[^\W\d]", cell.text) else written.usual_marks(cell.text)
        signed = re.search(r"[^\W\d]", cell.text) and re.search(r"\d", cell.text)
        words = ", and `negative_marks` and `positive_marks` for a sign in words" if signed else ""
        return cell.problem(
            f", which is not a number{ruled_out}. If its row is a total or another closing row, give `footer_rows`. "
            f"Otherwise fix the cell, or see the settings `decimal_mark`, `null_values`{words}",
            {"negative_marks": list(usual[0]), "positive_marks": list(usual[1])} if usual else {"footer_rows": 1},
        )

    return Spelling("decimal_mark", [given] if given else list(written.DECIMAL_MARKS), show, refuse)


class NumberReader(Reader):
    """`part` is its part in an amount of two columns, if it has one."""

    def __init__(
        self, heading: str, kind: Kind, spelling: Spelling[Amount], marks: Marks, part: str | None, signs: Signs
    ) -> None:
        super().__init__(heading)
        self._is_float, self._spelling, self._is_size, self._signs = kind is Kind.FLOAT, spelling, part == "size", signs
        # A debit that is marked as one is not turned round again.
        self._marks = ((), ()) if self._is_size else (marks[1], marks[0]) if part == "debit" else marks
        self._digits, self._scale = 1, 0

    def read(self, cells: Cells, texts: Mapping[str, pa.Array]) -> list[pa.Array]:
        shapes, indices = distinct(shapes_of(cells.texts))
        unusual = [bool(_UNUSUAL.search(shape)) for shape in shapes]
        if not any(unusual):
            numbers = self._by_shape(cells, cells.texts, shapes, indices, texts)
        else:
            odd = pa.array(unusual, pa.bool_()).take(indices)
            usual = pc.if_else(odd, None, cells.texts)
            numbers = pc.coalesce(
                self._by_shape(cells, usual, *distinct(shapes_of(usual)), texts),
                self._one_by_one(cells, pc.if_else(odd, cells.texts, None), texts),
            )
        if self._is_float:
            return [numbers.cast(pa.float64())]
        if self._digits + self._scale > _MAX_DIGITS:
            longest = pc.binary_length(cells.texts)
            raise cells.first(longest)(pc.max(longest).as_py()).problem(
                f", and the column needs over {_MAX_DIGITS} digits: give it `as: text`"
            )
        return [numbers.cast(pa.decimal128(_MAX_DIGITS, self._scale))]

    def _amount(self, text: str, mark: str) -> Amount | None:
        if self._is_float and text.strip().lower() in _NOT_FINITE:
            return Amount(Decimal("Infinity") if "nan" in text.lower() else Decimal(text))
        return written.amount(text, mark, self._marks)

    def _by_shape(
        self, cells: Cells, digits: pa.Array, shapes: list[str], indices: pa.Array, texts: Mapping[str, pa.Array]
    ) -> pa.Array:
        """Each number as its digits and an exponent. Its shape gives the rest, with whether it starts with a zero."""
        for other in {character for shape in shapes for character in shape} - {"9"}:
            digits = pc.replace_substring(digits, other, "")
        zero = pc.starts_with(digits, "0").cast(pa.int32())
        forms, indices = distinct(pc.add(pc.shift_left(indices, pa.scalar(1, pa.int32())), zero))
        samples = [shapes[form // 2].replace("9", "0", form % 2) for form in forms]
        amounts = self._spelling.read(samples, self._amount, cells.first(indices))
        self._see_signs(cells, amounts, indices, texts)
        places = pa.array([-int(each.value.as_tuple().exponent) for each in amounts], pa.int32())
        each_places, length = places.take(indices), pc.binary_length(digits)
        whole = pc.subtract(pc.binary_length(pc.ascii_ltrim(digits, "0")), each_places)
        fraction = pc.subtract(each_places, pc.subtract(length, pc.binary_length(pc.ascii_rtrim(digits, "0"))))
        self._widen(pc.max(whole).as_py() or 0, pc.max(fraction).as_py() or 0)
        signs = pa.array(["-" if each.value.is_signed() else "" for each in amounts], pa.string())
        exponents = pa.array([f"e-{each}" for each in places.to_pylist()], pa.string())
        return pc.binary_join_element_wise(signs.take(indices), digits, exponents.take(indices), "")

    def _one_by_one(self, cells: Cells, own: pa.Array, texts: Mapping[str, pa.Array]) -> pa.Array:
        samples, indices = distinct(own)
        amounts = self._spelling.read(samples, self._amount, cells.first(indices))
        self._see_signs(cells, amounts, indices, texts)
        if self._is_float:
            numbers = [
                str(a.value) if a.value.is_finite() else s.strip() for s, a in zip(samples, amounts, strict=True)
            ]
            return pa.array(numbers, pa.string()).take(indices)
        for index, (sample, (value, _)) in enumerate(zip(samples, amounts, strict=True)):
            if "e+" in sample.lower() and value and int(value.as_tuple().exponent) > -2:  # it does not show its cents
                raise cells.first(indices)(index).problem(": a spreadsheet's exponent hides digits, so export it again")
            whole, _, fraction = plain(value.copy_abs()).partition(".")
            self._widen(len(whole), len(fraction))
        return pa.array([plain(each.value) for each in amounts], pa.string()).take(indices)

    def _widen(self, digits: int, scale: int) -> None:
        self._digits, self._scale = max(self._digits, digits), max(self._scale, scale)

    def _see_signs(self, cells: Cells, amounts: list[Amount], indices: pa.Array, texts: Mapping[str, pa.Array]) -> None:
        negative = [each.value < 0 for each in amounts] if self._is_size else []
        if any(negative):
            raise cells.first(indices)(negative.index(True)).problem(
                ", and has a sign beside the one in its sign column: remove `source_sign` or `target_sign`"
            )
        self._signs.see(cells, [each.currency for each in amounts], indices, texts)

    @property
    def currency(self) -> str | None:
        return self._signs.currency

    @property
    def types(self) -> list[pa.DataType]:
        if self._is_float:
            return [pa.float64()]
        is_long = not self._scale and self._digits <= _LONG_DIGITS
        return [pa.int64() if is_long else pa.decimal128(self._digits + self._scale, self._scale)]
