"""What the rules for classes, causes and money need of an engine, beyond what any side can do."""

import sys
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from tieout.model.patterns import END_OF_TEXT, PortablePattern
from tieout.model.plan import JSON_CELL, MOMENTS, MONEY_SCALE, ColumnType, Family, Kind, Operand
from tieout.sql.dialect import Dialect
from tieout.sql.texts import plain_number

_DOUBLE = ColumnType(Family.FLOAT, "double")
_SPELT_BY_US = (Family.DECIMAL, Family.FLOAT, *MOMENTS, Family.BINARY, Family.INTERVAL)
_SAFE_SCALE = 6  # Spark keeps at least this many decimals of a product that passes 38 digits


class EngineDialect(Dialect):
    """An engine's SQL. It also reads the sides that are files, and each engine must give the same values."""

    text_type = "STRING"

    @abstractmethod
    def micros(self, timestamp: str) -> str:
        """Since 1970, of a zoneless timestamp in UTC."""

    @abstractmethod
    def starts_with(self, text: str, start: str) -> str: ...

    @abstractmethod
    def text_map(self, entries: Mapping[str, str], conditions: Mapping[str, str]) -> str:
        """A map from each name to its expression, in order. A name that has a condition is in it only if that holds."""

    @abstractmethod
    def names_where(self, conditions: Mapping[str, str]) -> str:
        """An array of the names whose condition holds, in order."""

    @abstractmethod
    def json_array(self, texts: Sequence[str]) -> str: ...

    @abstractmethod
    def sha256(self, text: str) -> str:
        """Write the SQL for a text's SHA-256, in hex."""

    @abstractmethod
    def from_hex(self, digits: str) -> str:
        """The BIGINT that up to 15 hex digits spell."""

    @abstractmethod
    def large_sum(self, number: str) -> str:
        """Add up BIGINTs from `from_hex` exactly, although their sum may need more than 64 bits."""

    @abstractmethod
    def nested_to_json(self, operand: Operand) -> str: ...

    @abstractmethod
    def joined_items(self, array: str, name: str, text: str) -> str:
        """The `text` of each item, which calls it `name`, with commas between. NULL for a NULL array."""

    def extract(self, text: str, pattern: PortablePattern) -> str:
        return f"REGEXP_EXTRACT({text}, {self.string(pattern.text(END_OF_TEXT))}, {pattern.group})"

    def key_hash(self, text: str) -> str:
        return self.from_hex(f"SUBSTR(MD5({text}), 1, 8)")

    def key_text(self, parts: Sequence[str]) -> str:
        """A key as the discrepancy table spells it, from the texts of its columns."""
        return parts[0] if len(parts) == 1 else self.json_array(parts)

    def is_among(self, text: str, texts: Collection[str]) -> str:
        """This is never NULL."""
        return f"COALESCE({text} IN ({', '.join(map(self.string, sorted(texts)))}), FALSE)" if texts else "FALSE"

    def to_json(self, operand: Operand) -> str:
        if operand.type.name == JSON_CELL:
            return operand.sql
        leaf = operand.type.leaf
        return self._items_to_json(operand) if leaf and leaf.family in _SPELT_BY_US else self.nested_to_json(operand)

    def _items_to_json(self, operand: Operand, depth: int = 0) -> str:
        """Left to themselves, the engines print bytes, times and numbers each in their own way."""
        if operand.type.item:
            name = f"item{depth}"
            each = self._items_to_json(replace(operand, sql=name, type=operand.type.item), depth + 1)
            return f"""('[' || {self.joined_items(operand.sql, name, f"COALESCE({each}, 'null')")} || ']')"""
        if operand.type.family is Family.DECIMAL:
            return self.own_text(operand)
        if operand.type.family is Family.FLOAT:
            return self.own_text(replace(operand, sql=f"CAST({operand.sql} AS DOUBLE)", type=_DOUBLE))
        backslash = self.string("\\")
        return f"""('"' || REPLACE({self.item_text(operand)}, {backslash}, {backslash} || {backslash}) || '"')"""

    def refusal(self, operand: Operand, kind: Kind) -> str | None:
        """The same for each engine, so that a control which runs on one runs on the other."""
        if not operand.factor or kind is not Kind.DECIMAL:
            return None
        stored, product = operand.type, operand.scale
        if product is not None and stored.digits is not None:
            digits = stored.digits + (stored.scale or 0) + len(f"{operand.factor:f}") + 3
            if product <= _SAFE_SCALE or digits <= 38:
                return None
        return "Spark would round its product with the factor"

    def to_decimal(self, text: str) -> str:
        return f"TRY_CAST({text} AS DECIMAL(38, {MONEY_SCALE}))"

    def float_text(self, value: str) -> str:
        """A double as PostgreSQL prints it: with an exponent below 0.0001 and from 1e15."""
        text, size = self.float_digits(value, _DOUBLE), f"ABS({value})"
        exponent = self.without(text, ".*[eE][+-]?")
        return (
            f"CASE WHEN {size} = 0 OR {size} >= 1e-3 AND {size} < 1e7 "
            f"THEN {self.without(self.cast_text(value), '[.]0$')} "
            f"WHEN {size} >= 1e-4 AND {size} < 1e15 THEN {plain_number(self, self.cast_text(value))} "
            f"WHEN ISNAN({value}) THEN 'NaN' "
            f"WHEN {size} > {sys.float_info.max!r} THEN IF({value} < 0, '-Infinity', 'Infinity') "
            f"ELSE {self.without(self.without(text, '[eE].*'), '[.]?0*$')} || IF({size} < 1, 'e-', 'e+') "
            f"|| IF(LENGTH({exponent}) = 1, '0', '') || {exponent} END"
        )

    def in_byte_order(self, text: str) -> str:
        return text
