"""The conditions of a scope that the database applies, so that only the rows that a query needs are copied.

Together they hold for every row of the scope, and may hold for more: the engine then applies the scope exactly.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from tieout.connectors.copied.fields import Field
from tieout.connectors.copied.product import Product
from tieout.model import scope as s
from tieout.model.period import ONE_DAY, Period, wall_clock
from tieout.model.plan import MOMENTS, Column, Family, Kind, Operand
from tieout.sql.reading import Reading

BY_PERIOD = (s.During, s.Outside, s.Before)
_LIST_ITEMS = 1000  # Oracle's limit
_KEY_TEXTS = {
    Family.INTEGER: "-?[0-9]{1,19}",
    Family.DECIMAL: "-?[0-9]{1,38}([.][0-9]{1,38})?",
    Family.UUID: "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}
_DOUBTFUL_IN_A_LITERAL = re.compile(r"[\\\x00-\x1f]|\$\{")


@dataclass(frozen=True)
class Filters:
    product: Product
    fields: Mapping[str, Field]
    reading: Reading
    select: Callable[[str, Sequence[str]], str]  # of one field, from the side's rows under some conditions

    def of(self, scope: s.Scope) -> list[str]:
        return [sql for condition in scope for sql in self.conditions(condition)]

    def conditions(self, condition: s.Condition) -> Iterator[str]:
        reading = self.reading
        match condition:
            case s.During() | s.Outside() | s.Before() if self._is_moment(reading.period_operand):
                yield self._by_period(condition)
            case s.Arrived(after, _) if reading.arrived and self._is_moment(reading.arrived):
                yield f"{reading.arrived.sql} >= {self._moment(after, reading.arrived)}"
            case s.Changed(since) if all(map(self._is_moment, reading.stamps)):
                yield _any([f"{stamp.sql} >= {self._moment(since, stamp)}" for stamp in reading.stamps])
            case s.KeyRange(name, low, high) if (field := self._bare(reading.plan[name])) and reading.plan[name].whole:
                yield from [f"{field.alias} >= {low}"] if low is not None else ()
                yield from [f"({field.alias} < {high} OR {field.alias} IS NULL)"] if high is not None else ()
            case s.KeyIn(keys):
                for column, texts in zip(reading.plan.key, zip(*keys, strict=True), strict=True):
                    yield from among(self.product, field, texts) if (field := self._bare(column)) else ()
            case s.SharesKey(scope) if inner := self.of(scope):
                yield from (f"{each.alias} IN ({self.select(each.alias, inner)})" for each in self._bare_key())

    def _bare_key(self) -> list[Field]:
        return [field for column in self.reading.plan.key if (field := self._bare(column))]

    def _bare(self, column: Column) -> Field | None:
        """Return the column's field, if values that are compared as equal are equal for the database too."""
        operand = column.operand(self.reading.role)
        field = self.fields.get(operand.sql)
        is_plain = column.is_stored_as_compared(self.reading.role) and not operand.factor
        if not (field and is_plain) or column.kind not in (Kind.INTEGER, Kind.DECIMAL, Kind.TEXT, Kind.UUID):
            return None
        is_uncertain = self.product.is_loosely_typed and field.type.family not in (Family.INTEGER, Family.TEXT)
        return None if is_uncertain else field

    def _is_moment(self, operand: Operand) -> bool:
        field = self.fields.get(operand.sql)
        return bool(field and field.type.family in MOMENTS and not self.product.is_loosely_typed)

    def _by_period(self, condition: s.During | s.Outside | s.Before) -> str:
        column = self.reading.period_operand.sql
        if isinstance(condition, s.Before):
            return f"{column} < {self._bounds(condition.period)[0]}"
        bounds = map(self._bounds, condition.periods)
        during = _any([f"({column} >= {start} AND {column} < {end})" for start, end in bounds])
        return during if isinstance(condition, s.During) else f"(NOT {during} OR {column} IS NULL)"

    def _bounds(self, period: Period) -> tuple[str, str]:
        operand = self.reading.period_operand
        if operand.type.family is Family.DATE:
            return self.product.date.format(period.first), self.product.date.format(period.last + ONE_DAY)
        return self._moment(period.start, operand), self._moment(period.end, operand)

    def _moment(self, moment: datetime, operand: Operand) -> str:
        zone = "UTC" if operand.type.family is Family.INSTANT else operand.zone
        return self.product.moment(wall_clock(moment, zone), operand.type.family)


def among(product: Product, field: Field, texts: Sequence[str]) -> list[str]:
    """Return the condition that the field is one of the canonical texts, or none if that cannot be said safely."""
    family = field.type.family
    if field.declared.lower().startswith("enum") or (product.ascii_literals and not all(map(str.isascii, texts))):
        return []  # a text that the column cannot hold would be an error
    if family is Family.TEXT and not any(map(_DOUBTFUL_IN_A_LITERAL.search, texts)):
        literals = sorted(set(map(product.string, texts)))
    elif family in _KEY_TEXTS and not (family is Family.UUID and product.is_loosely_typed):
        held = sorted({text for text in texts if re.fullmatch(_KEY_TEXTS[family], text)})
        literals = [product.uuid.format(text) for text in held] if family is Family.UUID else held
    else:
        return []
    lists = (literals[at : at + _LIST_ITEMS] for at in range(0, len(literals), _LIST_ITEMS))
    return [_any([f"{field.alias} IN ({', '.join(each)})" for each in lists] or ["1 = 0"])]


def _any(conditions: Sequence[str]) -> str:
    return f"({' OR '.join(conditions)})"
