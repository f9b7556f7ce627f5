"""Spark SQL, for files and catalog tables. It assumes ANSI mode and a UTC session."""

from collections.abc import Iterable, Mapping, Sequence

from tieout.model.plan import ColumnType, Family, Kind, Operand
from tieout.sql import texts
from tieout.sql.engines.dialect import EngineDialect

_MICROSECONDS = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"


class Spark(EngineDialect):
    sqlglot_name = "spark"
    timestamp_type = "TIMESTAMP_NTZ"

    def string(self, value: str) -> str:
        # Spark replaces ${…} in SQL text, even inside a literal.
        return super().string(value).replace("${", r"\u0024{")

    def column(self, name: str) -> str:
        return f"IDENTIFIER({self.string(self.quote(name))})" if "${" in name else self.quote(name)

    def float_digits(self, value: str, own: ColumnType) -> str:
        """Before version 19, Java prints some large and small doubles with more digits than they need."""
        text = self.cast_text(value)
        if own.name != "double":
            return text
        shorter = (f"FORMAT_STRING('%.{places}e', {value})" for places in (14, 15, 16))
        tries = " ".join(f"WHEN CAST({each} AS DOUBLE) = {value} THEN {each}" for each in shorter)
        usual = f"{value} IS NULL OR {value} = 0 OR ABS({value}) >= 1e-4 AND ABS({value}) < 1e15"
        return f"CASE WHEN {usual} THEN {text} {tries} ELSE {text} END"

    def factor(self, operand: Operand) -> str:
        return f"{operand.factor:f}BD"

    def stored(self, operand: Operand) -> str:
        if operand.type.name.startswith("char"):
            return f"RTRIM({operand.sql})"
        if operand.type.name.startswith(("interval year", "interval month")):
            return texts.duration(self, self.cast_text(f"CAST(CAST({operand.sql} AS INTERVAL MONTH) AS INT)"), "'0'")
        if operand.type.name.startswith("interval "):
            seconds = f"CAST(CAST({operand.sql} AS INTERVAL SECOND) AS DECIMAL(26, 6))"
            return texts.duration(self, "'0'", self.render(seconds, Kind.DECIMAL))
        collated = operand.type.family is Family.TEXT and "collate" in operand.type.name
        return f"({operand.sql} COLLATE UTF8_BINARY)" if collated else operand.sql

    def among(self, values: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """Spark widens the types of two rows only if their fields have the same names, such as col1 and col2."""
        if len(values) == 1:
            return super().among(values, rows)
        fields = ", ".join(f"'col{n}', {value}" for n, value in enumerate(values, 1))
        return f"NAMED_STRUCT({fields}) IN ({', '.join('(' + ', '.join(row) + ')' for row in rows)})"

    def matches(self, text: str, pattern: str) -> str:
        return rf"{text} RLIKE '^({pattern})\\z'"

    def to_instant(self, text: str) -> str:
        return f"CAST({text} AS TIMESTAMP_LTZ)"

    def parse(self, text: str, family: Family) -> str:
        return f"TRY_{super().parse(text, family)}"

    def instant_in_utc(self, instant: str) -> str:
        return f"CAST({instant} AS TIMESTAMP_NTZ)"

    def shift(self, timestamp: str, from_zone: str, to_zone: str) -> str:
        """Convert a clock time between zones. Of an hour that a zone repeats, Spark would take the first, and the other
        systems take the second."""

        def plainly(value: str, start: str, end: str) -> str:
            return f"CONVERT_TIMEZONE({self.string(start)}, {self.string(end)}, {value})"

        if from_zone == "UTC":
            return plainly(timestamp, from_zone, to_zone)
        second = f"{plainly(f'{timestamp} + INTERVAL 3 HOUR', from_zone, 'UTC')} - INTERVAL 3 HOUR"
        repeated = f"{plainly(second, 'UTC', from_zone)} = {timestamp}"
        return f"IF({repeated}, {plainly(second, 'UTC', to_zone)}, {plainly(timestamp, from_zone, to_zone)})"

    def render(self, value: str, kind: Kind) -> str:
        if kind is Kind.DECIMAL:
            text = self.cast_text(value)
            return f"IF(CONTAINS({text}, '.'), TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text})), {text})"
        if kind is Kind.BINARY:
            return f"LOWER(HEX({value}))"
        if kind is Kind.FLOAT:
            return self.float_text(value)
        if kind in (Kind.DATE, Kind.TIMESTAMP):  # it would print +20261 and -0043, for 20261 and 0044 BC
            text, year = self.cast_text(value), f"YEAR({value})"
            early = f"FORMAT_STRING('%04d', 1 - {year}) || {self.without(text, '^-?[0-9]+')} || ' BC'"
            # Comparing costs each row far less than working out its year.
            is_early, is_far = f"{value} < DATE '0001-01-01'", f"{value} >= DATE '+10000-01-01'"
            return f"CASE WHEN {is_early} THEN {early} WHEN {is_far} THEN SUBSTR({text}, 2) ELSE {text} END"
        return value if kind in (Kind.TEXT, Kind.JSON, Kind.UUID) else self.cast_text(value)

    def nested_to_json(self, operand: Operand) -> str:
        if operand.type.name == "variant":
            return f"TO_JSON({operand.sql})"
        if (item := operand.type.item) and item.name.startswith("char"):
            return f"TO_JSON(TRANSFORM({operand.sql}, item -> RTRIM(item)))"
        # By default TO_JSON drops null fields and cuts timestamps to milliseconds.
        options = {
            "ignoreNullFields": "false",
            "timestampFormat": _MICROSECONDS + "xxx",
            "timestampNTZFormat": _MICROSECONDS,
        }
        listed = ", ".join(self.string(part) for option in options.items() for part in option)
        return f"TO_JSON({operand.sql}, MAP({listed}))"

    def joined_items(self, array: str, name: str, text: str) -> str:
        return f"ARRAY_JOIN(TRANSFORM({array}, {name} -> {text}), ',')"

    def sha256(self, text: str) -> str:
        return f"SHA2({text}, 256)"

    def from_hex(self, digits: str) -> str:
        return f"CAST(CONV({digits}, 16, 10) AS BIGINT)"

    def large_sum(self, number: str) -> str:
        """Add up the high and the low 30 bits apart. Spark adds decimals of over 18 digits far more slowly."""
        high, low = f"SUM(SHIFTRIGHT({number}, 30))", f"SUM({number} & {2**30 - 1})"
        return f"CAST({high} AS DECIMAL(20, 0)) * {2**30} + {low}"

    def addend(self, number: str, operand: Operand) -> str:
        # Spark sums integers in 64 bits.
        return f"CAST({number} AS DECIMAL(20, 0))" if operand.type.family is Family.INTEGER else number

    def random(self) -> str:
        return "RAND()"

    def micros(self, timestamp: str) -> str:
        return f"UNIX_MICROS(CAST({timestamp} AS TIMESTAMP_LTZ))"

    def starts_with(self, text: str, start: str) -> str:
        return f"STARTSWITH({text}, {start})"

    def text_map(self, entries: Mapping[str, str], conditions: Mapping[str, str]) -> str:
        """Most rows keep none of the names that have a condition, and then need no arrays put together."""
        always = {name: text for name, text in entries.items() if name not in conditions}
        usual = f"MAP({', '.join(f'{self.string(name)}, {text}' for name, text in always.items())})"
        holding = {name: conditions.get(name, "TRUE") for name in entries}
        values = _where(zip(entries.values(), holding.values(), strict=True))
        some = f"ARRAY_CONTAINS(ARRAY({', '.join(conditions.values())}), TRUE)"
        return f"IF({some}, MAP_FROM_ARRAYS({self.names_where(holding)}, {values}), {usual})" if conditions else usual

    def names_where(self, conditions: Mapping[str, str]) -> str:
        return _where((self.string(name), condition) for name, condition in conditions.items())

    def json_array(self, texts: Sequence[str]) -> str:
        return f"TO_JSON(ARRAY({', '.join(texts)}))"


def _where(texts: Iterable[tuple[str, str]]) -> str:
    """An array of the texts whose condition holds. A lambda would take the whole projection out of generated code."""
    none = "CAST(ARRAY() AS ARRAY<STRING>)"
    return f"CONCAT({', '.join(f'IF({condition}, ARRAY({text}), {none})' for text, condition in texts) or none})"
