"""Snowflake. Every format is spelt out, so that no account or user parameter changes a value."""

import re

from tieout.model.patterns import PortablePattern
from tieout.model.plan import MONEY_DIGITS, MONEY_SCALE, Column, ColumnType, Family, Kind, Operand, Role
from tieout.sql.dialect import Dialect
from tieout.sql.fingerprint import DIGEST_HEX, Hashing
from tieout.sql.texts import without_trailing_zeros

_FAMILIES = {
    "FIXED": Family.DECIMAL, "REAL": Family.FLOAT, "TEXT": Family.TEXT, "BOOLEAN": Family.BOOLEAN,
    "DATE": Family.DATE, "TIME": Family.TIME, "TIMESTAMP_NTZ": Family.TIMESTAMP, "TIMESTAMP": Family.TIMESTAMP,
    "TIMESTAMP_LTZ": Family.INSTANT, "TIMESTAMP_TZ": Family.INSTANT, "BINARY": Family.BINARY,
    "VARIANT": Family.JSON, "OBJECT": Family.JSON, "MAP": Family.JSON, "ARRAY": Family.ARRAY,
}  # fmt: skip
_UNLIMITED_TEXT = 16_777_216
_PRODUCT_SCALE = 12  # a product is rounded to this many decimals, unless an operand has more


def column_type(name: str, length: int | None, precision: int | None, scale: int | None, nullable: bool) -> ColumnType:
    """Read a column's type from a result's description."""
    family = _FAMILIES.get(name, Family.OTHER)
    if family is Family.DECIMAL:
        if precision is None or scale is None:  # the connector reports DECFLOAT as a NUMBER with no scale
            return ColumnType(Family.OTHER, "DECFLOAT", nullable=nullable)
        family = Family.INTEGER if scale == 0 and precision <= 18 else family
        return ColumnType(family, f"NUMBER({precision},{scale})", precision - scale, scale, scale == 0, nullable)
    if family is Family.TEXT:
        limited = length if length and length < _UNLIMITED_TEXT else None
        return ColumnType(family, f"VARCHAR({limited})" if limited else "VARCHAR", limited, nullable=nullable)
    timed = family in (Family.TIMESTAMP, Family.INSTANT, Family.TIME)
    return ColumnType(family, name, scale=scale if timed else None, nullable=nullable)


class Snowflake(Dialect):
    sqlglot_name = "snowflake"
    text_type = "VARCHAR"
    timestamp_type = "TIMESTAMP_NTZ"

    def refusal(self, operand: Operand, kind: Kind) -> str | None:
        family = operand.type.family
        if family is Family.FLOAT and kind is not Kind.FLOAT and (kind is not Kind.DECIMAL or operand.factor):
            return "Snowflake rounds a FLOAT when it prints or multiplies it"
        if operand.factor and kind is Kind.DECIMAL:
            stored, product = operand.type.scale, operand.scale
            if stored is None or product is None or product > max(stored, _PRODUCT_SCALE):
                return f"Snowflake would round its product with the factor beyond {_PRODUCT_SCALE} decimals"
        return None

    def stored(self, operand: Operand) -> str:
        # A column's collation would make LOWER, GROUP BY and IN treat different texts as one.
        # The cast is for UUID columns, which the drivers describe as text.
        return self.in_byte_order(self.cast_text(operand.sql)) if operand.type.family is Family.TEXT else operand.sql

    def value(self, operand: Operand, kind: Kind, zone: str) -> str:
        """A FLOAT as a decimal has the fewest decimals that read back as that very FLOAT. Its text would have only
        ten digits or so."""
        if operand.type.family is not Family.FLOAT or kind is not Kind.DECIMAL:
            return super().value(operand, kind, zone)
        sql = operand.sql
        numbers = (f"CAST({sql} AS NUMBER({MONEY_DIGITS + places}, {places}))" for places in range(MONEY_SCALE + 1))
        tries = (f"WHEN CAST({self.cast_text(n)} AS DOUBLE) = {sql} THEN CAST({n} AS NUMBER(38, 18))" for n in numbers)
        return f"CASE WHEN NOT ABS({sql}) < 1e{MONEY_DIGITS} THEN NULL {' '.join(tries)} END"

    def column_text(self, column: Column, role: Role, zone: str) -> str:
        """A FLOAT that no decimal holds keeps its rounded text, with a hash so that it equals only itself."""
        operand = column.operand(role)
        if operand.type.family is not Family.FLOAT or column.kind is not Kind.DECIMAL:
            return super().column_text(column, role, zone)
        sql, exact = operand.sql, self.render(self.value(operand, Kind.DECIMAL, zone), Kind.DECIMAL)
        words = (("NaN", "NaN"), ("inf", "Infinity"), ("-inf", "-Infinity"))
        named = " ".join(f"WHEN {sql} = {self.text_to_double(repr(own))} THEN '{ours}'" for own, ours in words)
        rounded = f"{self.cast_text(sql)} || '#' || {self.cast_text(f'HASH({sql})')}"
        return f"COALESCE({exact}, CASE {named} ELSE {rounded} END)"

    def character(self, code: int) -> str:
        return f"'\\x{code:02x}'"  # LISTAGG takes only a constant

    def factor(self, operand: Operand) -> str:
        return format(operand.factor, "f")

    def extract(self, text: str, pattern: PortablePattern) -> str:
        return f"REGEXP_SUBSTR({text}, {self.string(pattern.text('$'))}, 1, 1, 'ce', {pattern.group})"

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_LIKE({text}, '{pattern}')"

    def to_decimal(self, text: str) -> str:
        return f"TRY_TO_NUMBER({text}, 38, 18)"

    def to_instant(self, text: str) -> str:
        return f"CAST({text} AS TIMESTAMP_TZ)"

    def parse(self, text: str, family: Family) -> str:
        if family is Family.INSTANT:  # into a form that automatic detection lists: it has neither +0000 nor " +07"
            text = f"REPLACE(REPLACE({text}, 'T', ' '), 'Z', '+00:00')"
            text = f"REGEXP_REPLACE({text}, '([+-][0-9]{{2}})$', {self.string(chr(92) + '1:00')})"
            offset = self.string(r"\1:\2")
            return f"TRY_CAST(REGEXP_REPLACE({text}, ' ?([+-][0-9]{{2}}):?([0-9]{{2}})$', {offset}) AS TIMESTAMP_TZ)"
        return f"TRY_{super().parse(text, family)}"

    def instant_in_utc(self, instant: str) -> str:
        return f"CAST(CONVERT_TIMEZONE('UTC', {instant}) AS TIMESTAMP_NTZ)"

    def shift(self, timestamp: str, from_zone: str, to_zone: str) -> str:
        return f"CONVERT_TIMEZONE({self.string(from_zone)}, {self.string(to_zone)}, {timestamp})"

    def render(self, value: str, kind: Kind) -> str:
        match kind:
            case Kind.DECIMAL:
                return without_trailing_zeros(self.cast_text(value))
            case Kind.DATE:
                return f"TO_CHAR({value}, 'YYYY-MM-DD')"
            case Kind.TIMESTAMP | Kind.TIME:
                day = "YYYY-MM-DD " if kind is Kind.TIMESTAMP else ""
                return f"RTRIM(RTRIM(TO_CHAR({value}, '{day}HH24:MI:SS.FF9'), '0'), '.')"
            case Kind.BINARY:
                return f"LOWER(HEX_ENCODE({value}))"
            case Kind.TEXT | Kind.JSON | Kind.UUID:
                return value
        return self.cast_text(value)

    def to_json(self, operand: Operand) -> str:
        # TO_JSON gives SQL NULL for a JSON null in some releases; the two must stay apart.
        return f"CASE WHEN {operand.sql} IS NOT NULL THEN COALESCE(TO_JSON(CAST({operand.sql} AS VARIANT)), 'null') END"

    def key_hash(self, text: str) -> str:
        return f"TO_NUMBER(UPPER(SUBSTR(MD5({text}), 1, 8)), 'XXXXXXXX')"

    def fold(self, name: str) -> str:
        return name.upper()

    def in_byte_order(self, text: str) -> str:
        return f"COLLATE({text}, '')"

    def random(self) -> str:
        return "UNIFORM(0::FLOAT, 1::FLOAT, RANDOM())"


class SnowflakeScript(Snowflake):
    """Snowflake's SQL for a repair script. `snow sql` and SnowSQL take `&name`, `&&` and `<%` for templates, even
    inside quotes."""

    def string(self, value: str) -> str:
        return re.sub("[&<{]", lambda found: f"\\x{ord(found[0]):02x}", super().string(value))


class SnowflakeHashing(Hashing):
    known_values = (
        (Family.BINARY, "TO_BINARY('00FF', 'HEX')", "00ff"),
        (Family.ARRAY, "ARRAY_CONSTRUCT(1, 2)", "[1,2]"),
        (Family.JSON, """PARSE_JSON('["a"]')""", '["a"]'),
    )

    def digest(self, text: str) -> str:
        return f"LEFT(SHA2({text}, 256), {DIGEST_HEX})"

    def listed(self, text: str, between: str, order: str) -> str:
        return f"LISTAGG({text}, {between}) WITHIN GROUP (ORDER BY {order})"

    def joined(self, texts: list[str], between: str) -> str:
        return f"CONCAT_WS({between}, {', '.join(texts)})"
