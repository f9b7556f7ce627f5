"""DuckDB's SQL. It assumes a UTC session."""

from collections.abc import Mapping, Sequence

from tieout.errors import NeedsSparkError
from tieout.model.plan import ColumnType, Family, Kind, Operand
from tieout.sql.engines.dialect import EngineDialect

MAP_PARTS = ["map_names", "map_values"]


class DuckDB(EngineDialect):
    sqlglot_name = "duckdb"
    timestamp_type = "TIMESTAMP"

    def require_users_sql(self, setting: str) -> None:
        raise NeedsSparkError(f"{setting} is in Spark's SQL")

    def require_known(self, operand: Operand) -> None:
        if operand.type.family is Family.OTHER:
            raise NeedsSparkError(f"the column {operand.stored_as} has the type {operand.type.name}")

    def stored(self, operand: Operand) -> str:
        own = operand.type
        if own.family is Family.DECIMAL and own.digits == 0:  # or it would print .5 for 0.5
            return f"CAST({operand.sql} AS DECIMAL({(own.scale or 0) + 1}, {own.scale}))"
        return operand.sql

    def factor(self, operand: Operand) -> str:
        """Write the factor in 128 bits, since a product of two 64-bit decimals would overflow."""
        text = f"{operand.factor:f}"
        return f"CAST('{text}' AS DECIMAL({min(38, max(19, len(text)))}, {len(text.partition('.')[2])}))"

    def text_to_double(self, text: str) -> str:
        return super().text_to_double(f"REPLACE({text}, '_', ' _')")  # or it would take 1_000 for a number

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_FULL_MATCH({text}, '{pattern}')"

    def trim(self, text: str) -> str:
        return f"TRIM({text}, ' ')"  # by default it drops every Unicode space

    def float_digits(self, value: str, own: ColumnType) -> str:
        """Print a float with an exponent from 1e15 on. DuckDB's own exponents begin at 1e16."""
        text = self.cast_text(value)
        return rf"REGEXP_REPLACE({text}, '^(-?[0-9])([0-9]{{15}})[.]([0-9]+)$', '\1.\2\3e+15')"

    def to_instant(self, text: str) -> str:
        return f"CAST({text} AS TIMESTAMPTZ)"

    def parse(self, text: str, family: Family) -> str:
        if family is Family.INSTANT:
            return f"TRY_CAST(REGEXP_REPLACE({text}, ' ([Z+-])', '\\1') AS TIMESTAMPTZ)"
        return f"TRY_{super().parse(text, family)}"

    def instant_in_utc(self, instant: str) -> str:
        """A plain cast goes through the slow calendar, so only the infinities take it."""
        return f"IF(ISFINITE({instant}), MAKE_TIMESTAMP(EPOCH_US({instant})), CAST({instant} AS TIMESTAMP))"

    def shift(self, timestamp: str, from_zone: str, to_zone: str) -> str:
        return f"TIMEZONE({self.string(to_zone)}, TIMEZONE({self.string(from_zone)}, {timestamp}))"

    def render(self, value: str, kind: Kind) -> str:
        text = self.cast_text(value)
        if kind is Kind.DECIMAL:
            return f"IF(CONTAINS({text}, '.'), REGEXP_REPLACE({text}, '[.]?0+$', ''), {text})"  # RTRIM is slower
        if kind is Kind.BINARY:
            return f"LOWER(HEX({value}))"
        if kind is Kind.FLOAT:
            return self.float_text(value)
        if kind in (Kind.DATE, Kind.TIMESTAMP):
            early = f"{value} < DATE '0001-01-01' AND ISFINITE({value})"
            return f"IF({early}, REPLACE({text}, ' (BC)', '') || ' BC', {text})"
        return value if kind in (Kind.TEXT, Kind.JSON, Kind.UUID) else text

    def nested_to_json(self, operand: Operand) -> str:
        return self.cast_text(f"TO_JSON({operand.sql})")

    def joined_items(self, array: str, name: str, text: str) -> str:
        joined = f"ARRAY_TO_STRING(LIST_TRANSFORM({array}, lambda {name}: {text}), ',')"
        return f"IF({array} IS NULL, NULL, COALESCE({joined}, ''))"

    def sha256(self, text: str) -> str:
        return f"SHA256({text})"

    def from_hex(self, digits: str) -> str:
        return f"CAST('0x' || {digits} AS BIGINT)"

    def large_sum(self, number: str) -> str:
        return f"SUM({number})"  # in 128 bits

    def random(self) -> str:
        return "RANDOM()"

    def micros(self, timestamp: str) -> str:
        return f"EPOCH_US({timestamp})"

    def starts_with(self, text: str, start: str) -> str:
        return f"STARTS_WITH({text}, {start})"

    def bytes_in(self, text: str) -> str:
        return f"STRLEN({text})"

    def text_map(self, entries: Mapping[str, str], conditions: Mapping[str, str]) -> str:
        """Give the map's two lists, for `DuckRows.table` to put together. DuckDB's own MAP takes ten times as long,
        since it looks for a repeated name in each row."""
        names, values = (f"[{', '.join(each)}]" for each in (map(self.string, entries), entries.values()))
        if conditions:
            holding = ", ".join(conditions.get(name, "TRUE") for name in entries)
            names, values = (f"LIST_WHERE({each}, [{holding}])" for each in (names, values))
        return f"STRUCT_PACK({MAP_PARTS[0]} := {names}, {MAP_PARTS[1]} := {values})"

    def names_where(self, conditions: Mapping[str, str]) -> str:
        names, holding = ", ".join(map(self.string, conditions)), ", ".join(conditions.values())
        return f"LIST_WHERE([{names}], [{holding}])" if conditions else "CAST([] AS STRING[])"

    def json_array(self, texts: Sequence[str]) -> str:
        return self.cast_text(f"TO_JSON([{', '.join(texts)}])")
