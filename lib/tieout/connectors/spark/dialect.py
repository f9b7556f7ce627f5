"""Spark SQL, for files and catalog tables. It assumes ANSI mode and a UTC session."""

from tieout.model.plan import MONEY_SCALE, Family, Kind, Operand
from tieout.sql.dialect import Dialect

_SAFE_SCALE = 6  # Spark keeps at least this many decimals of a product that passes 38 digits
_MICROSECONDS = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"


class Spark(Dialect):
    sqlglot_name = "spark"
    text_type = "STRING"
    timestamp_type = "TIMESTAMP_NTZ"

    def string(self, value: str) -> str:
        # Spark replaces ${…} in SQL text, even inside a literal.
        return super().string(value).replace("${", r"\u0024{")

    def refusal(self, operand: Operand, kind: Kind) -> str | None:
        if not operand.factor or kind is not Kind.DECIMAL:
            return None
        stored, product = operand.type, operand.scale
        if product is not None and stored.digits is not None:
            digits = stored.digits + (stored.scale or 0) + len(self.factor(operand)) + 1
            if product <= _SAFE_SCALE or digits <= 38:
                return None
        return "Spark would round its product with the factor"

    def factor(self, operand: Operand) -> str:
        return f"{operand.factor:f}BD"

    def stored(self, operand: Operand) -> str:
        if operand.type.name.startswith("char"):
            return f"RTRIM({operand.sql})"
        collated = operand.type.family is Family.TEXT and "collate" in operand.type.name
        return f"({operand.sql} COLLATE UTF8_BINARY)" if collated else operand.sql

    def matches(self, text: str, pattern: str) -> str:
        return rf"{text} RLIKE '^({pattern})\\z'"

    def to_decimal(self, text: str) -> str:
        return f"TRY_CAST({text} AS DECIMAL(38, {MONEY_SCALE}))"

    def float_to_decimal(self, value: str) -> str:
        digits = self.cast_text(value)
        number = self.to_decimal(digits)
        return f"CASE WHEN CAST({number} AS DOUBLE) = CAST({digits} AS DOUBLE) THEN {number} END"

    def to_instant(self, text: str) -> str:
        return f"CAST({text} AS TIMESTAMP_LTZ)"

    def parse(self, text: str, family: Family) -> str:
        return f"TRY_{super().parse(text, family)}"

    def instant_in_utc(self, instant: str) -> str:
        return f"CAST({instant} AS TIMESTAMP_NTZ)"

    def shift(self, timestamp: str, from_zone: str, to_zone: str) -> str:
        return f"CONVERT_TIMEZONE({self.string(from_zone)}, {self.string(to_zone)}, {timestamp})"

    def render(self, value: str, kind: Kind) -> str:
        if kind is Kind.DECIMAL:
            return rf"REGEXP_REPLACE({self.cast_text(value)}, '[.]0*$|([.][0-9]*[1-9])0+$', '$1')"
        if kind is Kind.BINARY:
            return f"LOWER(HEX({value}))"
        return value if kind in (Kind.TEXT, Kind.JSON, Kind.UUID) else self.cast_text(value)

    def to_json(self, operand: Operand) -> str:
        if operand.type.name == "variant":
            return f"TO_JSON({operand.sql})"
        # By default TO_JSON drops null fields and cuts timestamps to milliseconds.
        options = {
            "ignoreNullFields": "false",
            "timestampFormat": _MICROSECONDS + "xxx",
            "timestampNTZFormat": _MICROSECONDS,
        }
        listed = ", ".join(self.string(part) for option in options.items() for part in option)
        return f"TO_JSON({operand.sql}, MAP({listed}))"

    def key_hash(self, text: str) -> str:
        return f"CAST(CONV(SUBSTR(MD5({text}), 1, 8), 16, 10) AS BIGINT)"

    def addend(self, number: str, operand: Operand) -> str:
        # Spark sums integers in 64 bits.
        return f"CAST({number} AS DECIMAL(20, 0))" if operand.type.family is Family.INTEGER else number

    def in_byte_order(self, text: str) -> str:
        return text

    def random(self) -> str:
        return "RAND()"
