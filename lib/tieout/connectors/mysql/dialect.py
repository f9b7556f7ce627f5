"""MySQL 8 and MariaDB. The SQL assumes a session in UTC, with SQL_MODE and the dialect's collation."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

from tieout.connectors.mysql import zones
from tieout.model.patterns import END_OF_TEXT, PortablePattern
from tieout.model.period import wall_clock
from tieout.model.plan import Column, ColumnType, Family, Kind, Operand, Role
from tieout.model.scope import RangeSlice, Scope
from tieout.sql import fingerprint
from tieout.sql.dialect import Dialect
from tieout.sql.fingerprint import DIGEST_HEX, BucketDigest, Hashing
from tieout.sql.reading import Reading

SQL_MODE = "NO_UNSIGNED_SUBTRACTION,ALLOW_INVALID_DATES"
# These alone tell 'a' from 'A' and from 'a '. utf8mb4_bin ignores trailing spaces.
MYSQL_COLLATION, MARIADB_COLLATION = "utf8mb4_0900_bin", "utf8mb4_nopad_bin"
_MOST_DECIMALS = 30
_OFFSET = "[+-][0-9]{2}(:?[0-9]{2})?$"


class MySql(Dialect):
    sqlglot_name = "mysql"
    enforces_not_null = True
    text_type = "CHAR"
    timestamp_type = "DATETIME(6)"

    def __init__(self) -> None:
        # Each kind of server skips the other's comment. A session puts the plain name here, once it knows its server.
        self.collation = f"/*!80017 {MYSQL_COLLATION} */ /*M! {MARIADB_COLLATION} */"

    def concat(self, *texts: str) -> str:
        return f"CONCAT({', '.join(texts)})"

    def cast_integer(self, value: str, bits: Literal[32, 64] = 64) -> str:
        return f"CAST({value} AS SIGNED)"

    def character(self, code: int) -> str:
        return f"'{chr(code)}'"  # GROUP_CONCAT takes only a literal

    def refusal(self, operand: Operand, kind: Kind) -> str | None:
        if operand.factor and kind is Kind.DECIMAL and (operand.scale or 0) > _MOST_DECIMALS:
            return f"MySQL would round its product with the factor to {_MOST_DECIMALS} decimals"
        return None

    def stored(self, operand: Operand) -> str:
        if operand.type.family is Family.TEXT:
            return self.in_byte_order(operand.sql)
        is_plain = not operand.type.name.startswith(("bit", "year")) and "zerofill" not in operand.type.name
        return operand.sql if is_plain else f"({operand.sql} + 0)"

    def in_byte_order(self, text: str) -> str:
        return f"(CONVERT({text} USING utf8mb4) COLLATE {self.collation})"

    def narrowing_lookup(self, column: Column, role: Role, texts: Sequence[str]) -> str | None:
        """An index goes by the column's own collation. Its character set may lack any character outside ASCII."""
        operand = column.operand(role)
        is_text = operand.type.family is Family.TEXT and operand.stored_as and column.is_stored_as_compared(role)
        if is_text and all(map(str.isascii, texts)):
            return f"{operand.sql} IN ({', '.join(map(self.string, sorted(set(texts))))})"
        return None

    def extract(self, text: str, pattern: PortablePattern) -> str:
        """Neither server returns a group, so the match is replaced by it. Each names a group in its own way."""
        spelt = self.string(pattern.text(END_OF_TEXT))
        group = rf"/*!80017 '${pattern.group}' */ /*M! '\\{pattern.group}' */"
        return f"REGEXP_REPLACE(REGEXP_SUBSTR({self.in_byte_order(text)}, {spelt}), {spelt}, {group})"

    def matches(self, text: str, pattern: str) -> str:
        return rf"({text} REGEXP '^({pattern})\\z')"

    def to_decimal(self, text: str) -> str:
        return f"CAST({text} AS DECIMAL(65, 20))"

    def float_digits(self, value: str, own: ColumnType) -> str:
        """A FLOAT prints with six digits, though it can need nine."""
        double = f"CAST({value} AS DOUBLE)"
        if not own.name.startswith("float"):
            return self.cast_text(double)
        rounded = (f"ROUND({double}, {digits - 1} - FLOOR(LOG10(ABS({value}))))" for digits in (6, 7, 8, 9))
        tries = " ".join(f"WHEN CAST({each} AS FLOAT) = {value} THEN {self.cast_text(each)}" for each in rounded)
        return f"CASE WHEN {value} = 0 THEN '0' {tries} ELSE {self.cast_text(double)} END"

    def to_instant(self, text: str) -> str:
        """Parse the text as a DATETIME in UTC."""
        clock = self.without(text, f" ?(Z$|{_OFFSET})")
        offset = self.cast_integer(f"RPAD(REPLACE(COALESCE(REGEXP_SUBSTR({text}, '{_OFFSET}'), ''), ':', ''), 5, '0')")
        return f"(CAST({clock} AS DATETIME(6)) - INTERVAL ({offset} DIV 100 * 60 + MOD({offset}, 100)) MINUTE)"

    def moment(self, moment: datetime, operand: Operand) -> str:
        zone = "UTC" if operand.type.family is Family.INSTANT else operand.zone
        return f"CAST('{wall_clock(moment, zone)}' AS DATETIME(6))"

    def instant_in_utc(self, instant: str) -> str:
        return f"CAST({instant} AS DATETIME(6))"

    def shift(self, timestamp: str, from_zone: str, to_zone: str) -> str:
        """A date with a zero in it, or 30 February, has no moment. It stays as it is, and equals no other."""
        value = timestamp if from_zone == "UTC" else zones.shifted(timestamp, from_zone, to_utc=True)
        value = value if to_zone == "UTC" else zones.shifted(value, to_zone, to_utc=False)
        is_no_day = f"MONTH({timestamp}) * DAY({timestamp}) = 0 OR DAY({timestamp}) > DAY(LAST_DAY({timestamp}))"
        return f"IF({is_no_day}, {timestamp}, {value})"

    def render(self, value: str, kind: Kind) -> str:
        with_a_point = {
            Kind.DECIMAL: f"{value} + 0.0",
            Kind.TIMESTAMP: f"CAST({value} AS DATETIME(6))",
            Kind.TIME: f"CAST({value} AS TIME(6))",
        }
        if kind in with_a_point:
            return f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {with_a_point[kind]}))"
        if kind is Kind.BOOLEAN:
            return f"CASE {value} WHEN TRUE THEN 'true' WHEN FALSE THEN 'false' END"
        if kind is Kind.BINARY:
            return f"LOWER(HEX({value}))"
        return value if kind in (Kind.TEXT, Kind.JSON, Kind.UUID) else self.cast_text(value)

    def to_json(self, operand: Operand) -> str:
        return self.cast_text(operand.sql)

    def key_hash(self, text: str) -> str:
        return self.cast_integer(f"CONV(SUBSTR(MD5({text}), 1, 8), 16, 10)")

    def random(self) -> str:
        return "RAND()"


class MySqlHashing(Hashing):
    known_values = ((Family.BINARY, "UNHEX('00FF')", "00ff"),)

    def digest(self, text: str) -> str:
        return f"LEFT(SHA2({text}, 256), {DIGEST_HEX})"

    def listed(self, text: str, between: str, order: str) -> str:
        return f"GROUP_CONCAT({text}{f' ORDER BY {order}' if order else ''} SEPARATOR {between})"

    def joined(self, texts: list[str], between: str) -> str:
        """Not CONCAT_WS, which would pass over a NULL."""
        return f"CONCAT({f', {between}, '.join(texts)})"

    def by_seeking(self, reading: Reading, scope: Scope, piece: RangeSlice, summary: BucketDigest) -> str | None:
        """InnoDB keeps the rows in the order of the primary key, and grouping leaves them in that order."""
        in_order = replace(reading, relation=f"{reading.relation} FORCE INDEX (PRIMARY)")
        return fingerprint.each_bucket(self, in_order, scope, piece, summary, seek=False)
