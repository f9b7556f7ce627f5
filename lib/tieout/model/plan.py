"""The plan of a comparison: each column's one comparison type, and how each side yields it."""

from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Literal

from tieout.model.cached import cached_property

Role = Literal["source", "target"]
ROLES: tuple[Role, Role] = ("source", "target")

# The discrepancy table stores money as decimal(38, 18); operands keep a digit spare for the difference.
MONEY_SCALE = 18
MONEY_DIGITS = 19


class Family(StrEnum):
    """What a stored type is, whatever its engine calls it."""

    INTEGER = "integer"  # fits 64 bits
    DECIMAL = "decimal"
    FLOAT = "float"
    TEXT = "text"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"  # zoneless
    INSTANT = "instant"
    TIME = "time"
    UUID = "uuid"
    JSON = "json"
    ARRAY = "array"
    BINARY = "binary"
    INTERVAL = "interval"
    ADDRESS = "address"  # of a host or a network
    UNTYPED = "untyped"  # a column of a sheet or of folders' names, until the plan gives it a kind
    OTHER = "other"


class Kind(StrEnum):
    """The rule by which a column is compared."""

    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    TEXT = "text"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIME = "time"
    UUID = "uuid"
    JSON = "json"
    BINARY = "binary"
    INTERVAL = "interval"


NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL})
MOMENTS = frozenset({Family.DATE, Family.TIMESTAMP, Family.INSTANT})
NATURAL_KIND = {
    Family.INSTANT: Kind.TIMESTAMP,
    Family.ARRAY: Kind.JSON,
    **{family: Kind(family.value) for family in Family if family.value in set(Kind)},
}


@dataclass(frozen=True)
class ColumnType:
    family: Family
    name: str
    digits: int | None = None  # before the point, or the length of text; None is unlimited
    scale: int | None = None  # after the point, of a number or of seconds; None is unlimited
    whole: bool = False  # every value is a finite whole number
    nullable: bool = True
    finer: str | None = None  # the column that holds a timestamp's digits past its microseconds, as text
    currency: str | None = None  # the sign or code that a file writes beside each of the column's amounts
    item: "ColumnType | None" = None  # of an array whose system knows it

    @property
    def leaf(self) -> "ColumnType | None":
        """The type of an array's innermost items."""
        return self.item and (self.item.leaf if self.item.family is Family.ARRAY else self.item)


UNTYPED = ColumnType(Family.UNTYPED, "text")
JSON_CELL = "json text"  # the type of a sheet's column that is compared as JSON


@dataclass(frozen=True)
class Operand:
    """One side's expression for a column."""

    sql: str
    type: ColumnType
    zone: str = "UTC"
    factor: Decimal | None = None
    stored_as: str | None = None  # the table's column, when `sql` is no more than that
    made_of: tuple[tuple[str, str], ...] = ()  # or else what it is made of, as ("debit", "paid_out")

    @property
    def scale(self) -> int | None:
        """The most decimals that a value can have after its factor."""
        if self.type.family not in (Family.INTEGER, Family.DECIMAL) or self.type.scale is None:
            return None
        places = -int(self.factor.as_tuple().exponent) if self.factor else 0
        return max(self.type.scale, 0) + max(places, 0)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    source: Operand
    target: Operand
    tolerance: Decimal | None = None  # in the column's unit; seconds for timestamps
    trim: bool = False
    ignore_case: bool = False
    mask: bool = False

    def operand(self, role: Role) -> Operand:
        return self.source if role == "source" else self.target

    @property
    def operands(self) -> tuple[Operand, Operand]:
        return self.source, self.target

    @property
    def whole(self) -> bool:
        """Whether both sides can do integer arithmetic on the bare column."""
        return self.kind in NUMBERS and all(o.type.whole and not o.factor for o in self.operands)

    @property
    def scale(self) -> int:
        """The scale at which Spark does this column's arithmetic."""
        return min(MONEY_SCALE, max(MONEY_SCALE if o.scale is None else o.scale for o in self.operands))

    @property
    def same_wall_clock(self) -> bool:
        """Two zoneless timestamps of one zone are compared as written: a DST gap would merge values."""
        zoneless = all(o.type.family is Family.TIMESTAMP for o in self.operands)
        return zoneless and self.source.zone == self.target.zone

    def other(self, role: Role) -> Operand:
        return self.target if role == "source" else self.source

    def has(self, family: Family) -> bool:
        return any(operand.type.family is family for operand in self.operands)

    @property
    def is_rounded_in_sums(self) -> bool:
        """Text and floats have any number of decimals. Rows are compared by all of them, and summed at MONEY_SCALE."""
        return self.has(Family.TEXT) or self.has(Family.FLOAT)

    def blurred_by(self, role: Role) -> str | None:
        """The zone in which the other side has only clock times, and so cannot tell autumn's two same hours apart."""
        other = self.other(role)
        blurs = self.kind is Kind.TIMESTAMP and other.type.family is Family.TIMESTAMP and not self.same_wall_clock
        return other.zone if blurs and other.zone != "UTC" else None

    def is_stored_as_compared(self, role: Role) -> bool:
        """Whether distinct stored values stay distinct, and none needs converting."""
        operand = self.operand(role)
        natural = NATURAL_KIND.get(operand.type.family)
        same = natural is self.kind or (natural, self.kind) in (
            (Kind.INTEGER, Kind.DECIMAL),
            (Kind.INTEGER, Kind.TEXT),
            (Kind.UUID, Kind.TEXT),
        )
        shifted = operand.type.family is Family.TIMESTAMP and operand.zone != "UTC"
        respelt = self.kind is Kind.TEXT and (self.has(Family.FLOAT) or self.has(Family.ADDRESS))
        changed = self.trim or self.ignore_case or respelt or self.blurred_by(role)
        return same and not (changed or (shifted and not self.same_wall_clock))


@dataclass(frozen=True)
class Plan:
    columns: tuple[Column, ...]
    key_names: tuple[str, ...]
    zone: str = "UTC"
    period_name: str | None = None
    amount_name: str | None = None
    currency_name: str | None = None
    segment_names: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # what the schema check found
    repeats: bool = False  # a key may, and its rows are compared as a multiset
    further_amounts: tuple[str, ...] = ()
    lost_columns: tuple[str, ...] = ()  # the source's that the target lacks, where the control lists no `columns`
    account_name: str | None = None

    def __getitem__(self, name: str) -> Column:
        return self.columns[self._places[name]]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.columns)}

    def with_amount(self, name: str) -> "Plan":
        return replace(self, amount_name=name, further_amounts=())

    def slot(self, column: Column) -> str:
        """The column's name between the database and Spark, so that users' names need no quoting there."""
        return f"c{self._places[column.name]}"

    @cached_property
    def clear_names(self) -> tuple[str, ...]:
        """The columns that find and add up rows. Only their cells are in the evidence; any other may be personal."""
        named = (self.period_name, self.amount_name, *self.further_amounts, self.currency_name, *self.segment_names)
        return tuple(dict.fromkeys([*self.key_names, *filter(None, (*named, self.account_name))]))

    @property
    def key(self) -> tuple[Column, ...]:
        return tuple(self[name] for name in self.key_names)

    @cached_property
    def values(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.name not in self.key_names)

    @property
    def segments(self) -> tuple[Column, ...]:
        return tuple(self[name] for name in self.segment_names)

    @property
    def period(self) -> Column | None:
        return self[self.period_name] if self.period_name else None

    @property
    def amount(self) -> Column | None:
        return self[self.amount_name] if self.amount_name else None

    @property
    def currency(self) -> Column | None:
        return self[self.currency_name] if self.currency_name else None

    @property
    def account(self) -> Column | None:
        return self[self.account_name] if self.account_name else None
