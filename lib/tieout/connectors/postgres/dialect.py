"""PostgreSQL 13 and later. The SQL assumes the session settings of `SESSION`."""

from collections.abc import Sequence
from dataclasses import replace

from tieout.model.patterns import PortablePattern
from tieout.model.plan import Column, ColumnType, Family, Kind, Operand, Role
from tieout.sql import texts
from tieout.sql.dialect import Dialect

SESSION = {
    "TimeZone": "UTC",
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    "row_security": "off",  # a policy that would hide rows raises an error instead
    "jit": "off",  # compiling costs more than it saves on these statements
    "enable_tidscan": "on",  # or each range of pages would scan the whole table
    "max_parallel_workers_per_gather": "0",  # workers would double the CPU of some statements, and pass the cap
    "work_mem": "32MB",
}

_FAMILIES = {
    "int2": Family.INTEGER, "int4": Family.INTEGER, "int8": Family.INTEGER,
    "numeric": Family.DECIMAL, "money": Family.DECIMAL,
    "float4": Family.FLOAT, "float8": Family.FLOAT,
    "text": Family.TEXT, "varchar": Family.TEXT, "bpchar": Family.TEXT, "name": Family.TEXT,
    "char": Family.TEXT, "citext": Family.TEXT,
    "bool": Family.BOOLEAN, "date": Family.DATE, "time": Family.TIME,
    "timestamp": Family.TIMESTAMP, "timestamptz": Family.INSTANT,
    "uuid": Family.UUID, "json": Family.JSON, "jsonb": Family.JSON, "bytea": Family.BINARY,
    "interval": Family.INTERVAL, "inet": Family.ADDRESS,
}  # fmt: skip
_CATEGORIES = {"E": Family.TEXT, "A": Family.ARRAY}
_DIGITS = {"int2": 5, "int4": 10, "int8": 19, "money": 17, "float4": 6, "float8": 15}
_PLAINEST = {Family.TEXT: "text", Family.DECIMAL: "numeric", Family.FLOAT: "float8"}  # for char(n), money and real
_HEADER = 4  # a type modifier counts the length word


def column_type(name: str, category: str, modifier: int, declared: str, nullable: bool) -> ColumnType:
    """Read a column's type from its row of pg_type and its type modifier."""
    family = _CATEGORIES.get(category) or _FAMILIES.get(name, Family.OTHER)
    digits, scale = _DIGITS.get(name), None
    if family is Family.INTEGER:
        scale = 0
    elif name == "money":
        scale = 3  # lc_monetary decides, and no currency has more
    elif name == "numeric" and modifier >= _HEADER:
        scale = (((modifier - _HEADER) & 0x7FF) ^ 0x400) - 0x400
        digits = ((modifier - _HEADER) >> 16) - scale
    elif name in ("varchar", "bpchar") and modifier >= _HEADER:
        digits = modifier - _HEADER
    elif family in (Family.TIMESTAMP, Family.INSTANT, Family.TIME):
        scale = modifier if modifier >= 0 else 6
    return ColumnType(family, declared, digits, scale, family is Family.INTEGER, nullable)


class Postgres(Dialect):
    sqlglot_name = "postgres"
    enforces_not_null = True
    text_type = "text"
    timestamp_type = "timestamp"
    double_type = "float8"
    decimal_text = None

    def __init__(self) -> None:
        # The snapshot says otherwise, once it has asked the database.
        self.is_unicode, self.has_icu = True, False

    def lower(self, text: str) -> str:
        return super().lower(text) if self.is_unicode else self.lower_letters(text)

    def lower_letters(self, text: str) -> str:
        """Lower the text's case. Without ICU it goes by the database's locale, and in the C locale it lowers only
        ASCII."""
        return self.in_byte_order(f'LOWER(({text}) COLLATE "{"und-x-icu" if self.has_icu else "default"}")')

    def stored(self, operand: Operand) -> str:
        if operand.type.family is Family.TEXT:
            return self.cast_text(operand.sql)  # also drops the padding of char(n)
        return f"CAST({operand.sql} AS numeric)" if operand.type.name == "money" else operand.sql

    def extract(self, text: str, pattern: PortablePattern) -> str:
        return f"(regexp_match({self.in_byte_order(text)}, {self.string(pattern.text('$'))}))[{pattern.group}]"

    def matches(self, text: str, pattern: str) -> str:
        return f"{self.in_byte_order(text)} ~ '^({pattern})$'"

    def without(self, text: str, pattern: str) -> str:
        return super().without(self.in_byte_order(text), pattern)

    def to_decimal(self, text: str) -> str:
        return f"CAST({text} AS numeric)"

    def to_instant(self, text: str) -> str:
        return f"CAST({text} AS timestamptz)"

    def instant_in_utc(self, instant: str) -> str:
        return f"timezone(INTERVAL '0', {instant})"  # plain arithmetic, where a cast would consult the calendar

    def shift(self, timestamp: str, from_zone: str, to_zone: str) -> str:
        return f"({timestamp} AT TIME ZONE {self.string(from_zone)} AT TIME ZONE {self.string(to_zone)})"

    def render(self, value: str, kind: Kind) -> str:
        if kind is Kind.BINARY:
            return f"encode({value}, 'hex')"
        if kind in (Kind.TEXT, Kind.JSON):
            return value
        if kind is Kind.INTERVAL:
            year, month, day, hour, minute, micros = (
                f"CAST(EXTRACT({unit} FROM {value}) AS numeric)"
                for unit in ("year", "month", "day", "hour", "minute", "microseconds")
            )
            numbers = f"{year} * 12 + {month}", f"(({day} * 24 + {hour}) * 60 + {minute}) * 60 + {micros} * 0.000001"
            finite = texts.duration(self, *(self.render(number, Kind.DECIMAL) for number in numbers))
            return f"CASE WHEN isfinite({value}) THEN {finite} ELSE {self.cast_text(value)} END"
        return self.cast_text(f"trim_scale({value})" if kind is Kind.DECIMAL else value)

    def to_json(self, operand: Operand) -> str:
        """JSON has no bounds, so an array that does not start at 1 has them before it, as PostgreSQL prints them."""
        sql, item = operand.sql, operand.type.item
        if operand.type.family is not Family.ARRAY:
            return self.cast_text(sql if operand.type.family is Family.JSON else f"to_jsonb({sql})")
        values, needs_bounds = sql, f"array_dims({sql}) ~ '[[](?!1:)'"
        if item and (item.family is Family.INTERVAL or (item.family is Family.TIMESTAMP and operand.zone != "UTC")):
            each = self.item_text(replace(operand, sql="tieout_item", type=item))
            listed = f"ARRAY(SELECT {each} FROM unnest({sql}) WITH ORDINALITY AS u(tieout_item, n) ORDER BY n)"
            values = f"CASE WHEN {sql} IS NOT NULL THEN {listed} END"
            needs_bounds += f" OR array_ndims({sql}) > 1"  # which `unnest` flattens
        elif item and (plainest := _PLAINEST.get(item.family)):
            values = f"CAST({sql} AS {plainest}[])"
        bounds = f"CASE WHEN {needs_bounds} THEN array_dims({sql}) || '=' ELSE '' END"
        if item and item.family is Family.JSON:  # `to_jsonb` makes a JSON null of an SQL NULL too
            nulls = f"unnest({sql}) WITH ORDINALITY AS u(tieout_item, n) WHERE CAST(tieout_item AS jsonb) = 'null'"
            places = f"(SELECT 'null at ' || string_agg(CAST(n AS text), ',' ORDER BY n) || ';' FROM {nulls})"
            bounds = f"COALESCE({places}, '') || {bounds}"
        return f"({bounds} || {self.cast_text(f'to_jsonb({values})')})"

    def key_hash(self, text: str) -> str:
        return f"CAST(CAST('x' || left(md5({text}), 8) AS bit(32)) AS bigint)"

    def native_hash(self, text: str) -> str:
        return f"(hashtext({self.in_byte_order(text)}) & 2147483647)"

    def fold(self, name: str) -> str:
        return name.lower()

    def in_byte_order(self, text: str) -> str:
        return f'({text}) COLLATE "C"'

    def random(self) -> str:
        return "random()"

    def finite(self, number: str, operand: Operand) -> str:
        if operand.type.family is Family.INTEGER:
            return number
        if operand.type.scale is not None:  # a bounded numeric can hold NaN but not infinity
            return f"NULLIF({number}, 'NaN')"
        return f"CASE WHEN scale({number}) IS NOT NULL THEN {number} END"

    def among(self, values: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        if len(values) == 1:
            return super().among(values, rows)
        # A plain list of rows becomes one deeply nested OR.
        return f"({', '.join(values)}) IN (VALUES {', '.join('(' + ', '.join(row) + ')' for row in rows)})"

    def native_lookup(self, column: Column, role: Role) -> tuple[str, str] | None:
        operand = column.operand(role)
        if not column.is_stored_as_compared(role) or operand.factor:
            return None
        if operand.type.family is Family.UUID:
            return "uuid", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
        if operand.type.name.startswith("numeric"):
            return "numeric", "-?[0-9]+([.][0-9]+)?|NaN|-?Infinity"
        return None
