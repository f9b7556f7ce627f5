"""The columns of the frames that pass between the join and the explanation, and small expressions over them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from pydantic import TypeAdapter

from tieout.connectors.spark.dialect import Spark
from tieout.model.plan import MONEY_DIGITS, Column, Kind, Plan
from tieout.model.record import JsonObject

SIDES = ("s", "t")
literal = Spark().string


@dataclass(frozen=True)
class Layout:
    """A joined row has `s_c0`, `t_c0` and so on, and `s_n` and `t_n` for how often each side has its key."""

    plan: Plan
    source_extras: frozenset[str]  # of: arrived, late, updated, event
    target_extras: frozenset[str]
    cutoff: str | None  # as canonical text

    @classmethod
    def from_stored(cls, stored: JsonObject) -> Self:
        return TypeAdapter(cls).validate_python(stored)

    def stored(self) -> JsonObject:
        """As a manifest holds it."""
        stored: JsonObject = TypeAdapter(Layout).dump_python(self, mode="json")
        return stored | {"source_extras": [*sorted(self.source_extras)], "target_extras": [*sorted(self.target_extras)]}

    def extras(self, side: str) -> frozenset[str]:
        return self.source_extras if side == "s" else self.target_extras

    def name(self, side: str, column: Column) -> str:
        return f"{side}_{self.plan.slot(column)}"

    def extra(self, side: str, name: str) -> str:
        absent = "0" if name == "late" else "CAST(NULL AS STRING)"
        return f"{side}_{name}" if name in self.extras(side) else absent

    def text(self, side: str, column: Column) -> str:
        name = self.name(side, column)
        return f"CAST({name} AS STRING)" if column.kind in (Kind.INTEGER, Kind.FLOAT) else name

    def either(self, column: Column) -> str:
        """The source's value where the source has the row, or else the target's."""
        return f"IF(s_n > 0, {self.text('s', column)}, {self.text('t', column)})"


def money_type(column: Column) -> str:
    return f"DECIMAL({MONEY_DIGITS + column.scale}, {column.scale})"


def exact(value: str, column: Column) -> str:
    """The value as a decimal; NULL if it is no number, or would have to be rounded."""
    number = f"TRY_CAST({value} AS {money_type(column)})"
    if column.kind is Kind.INTEGER or all(o.scale is not None and o.scale <= column.scale for o in column.operands):
        return number
    return rf"IF({value} RLIKE '^-?[0-9]+([.][0-9]{{1,{column.scale}}})?\\z', {number}, NULL)"


def micros(text: str) -> str:
    return f"UNIX_MICROS(TRY_CAST({text} AS TIMESTAMP_LTZ))"


def all_of(conditions: Iterable[str]) -> str:
    return _balanced(list(conditions), "AND", "TRUE")


def any_of(conditions: Iterable[str]) -> str:
    return _balanced(list(conditions), "OR", "FALSE")


def _balanced(conditions: list[str], word: str, empty: str) -> str:
    """Joins the conditions as a tree, since a chain of hundreds of conditions overflows the analyser's stack."""
    if len(conditions) < 2:
        return f"({conditions[0]})" if conditions else empty
    half = len(conditions) // 2
    return f"({_balanced(conditions[:half], word, empty)} {word} {_balanced(conditions[half:], word, empty)})"
