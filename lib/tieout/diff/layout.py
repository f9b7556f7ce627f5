"""The columns that pass from the sides through the join to the work area. They are the same on every engine."""

from dataclasses import dataclass
from functools import cache

import pyarrow as pa
from pydantic import TypeAdapter

from tieout.model.cached import cached_property
from tieout.model.plan import MONEY_DIGITS, MONEY_SCALE, Column, Kind, Plan
from tieout.model.record import JsonObject

SIDES = ("s", "t")
_EXTRAS = {"arrived": pa.string(), "late": pa.int32(), "updated": pa.string(), "event": pa.string()}
_AS_THEMSELVES = {Kind.INTEGER: pa.int64(), Kind.FLOAT: pa.float64()}


@dataclass(frozen=True)
class Layout:
    """A joined row has `s_c0`, `t_c0` and so on, and `s_n` and `t_n` for how often each side has its key."""

    plan: Plan
    source_extras: frozenset[str]  # of: arrived, late, updated, event
    target_extras: frozenset[str]
    cutoff: str | None  # as canonical text

    @classmethod
    def from_stored(cls, stored: JsonObject) -> "Layout":
        return _adapter().validate_python(stored)

    def stored(self) -> JsonObject:
        """Return the layout as a manifest stores it."""
        stored: JsonObject = _adapter().dump_python(self, mode="json")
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
        return f"CAST({name} AS STRING)" if column.kind in _AS_THEMSELVES else name

    def either(self, column: Column) -> str:
        """The source's value where the source has the row, or else the target's."""
        return f"IF(s_n > 0, {self.text('s', column)}, {self.text('t', column)})"

    def row_schema(self, side: str, *, masked: bool) -> pa.Schema:
        """Return the schema of one side's rows: as they are read, or with `masked`, as extracts store them."""

        def type_of(column: Column) -> pa.DataType:
            return pa.string() if masked and column.mask else _AS_THEMSELVES.get(column.kind, pa.string())

        slots = [(self.plan.slot(column), type_of(column)) for column in self.plan.columns]
        return pa.schema([*slots, *(extra for extra in _EXTRAS.items() if extra[0] in self.extras(side))])

    @cached_property
    def staged_schema(self) -> pa.Schema:
        """Return the schema of the classified keys in the work area, which both engines share."""
        scale = self.plan.amount.scale if self.plan.amount else MONEY_SCALE
        rows = (
            field.with_name(f"{side}_{field.name}") for side in SIDES for field in self.row_schema(side, masked=True)
        )
        return pa.schema(
            [
                *rows,
                *((f"{side}_n", pa.int64()) for side in SIDES),
                *((f"{side}_alike", pa.int64()) for side in SIDES if self.plan.repeats),
                ("amount_delta", pa.decimal128(MONEY_DIGITS + 1 + scale, scale)),
                *((self.name("d", column), pa.bool_()) for column in self.plan.values),
                *((name, pa.string()) for name in ("class", "cause")),
            ]
        )


@cache
def _adapter() -> TypeAdapter[Layout]:
    return TypeAdapter(Layout)
