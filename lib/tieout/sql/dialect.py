"""How a system turns a stored value into its canonical form: equal values, and only they, look the same.

A value that does not convert (`abc` under `as: decimal`) keeps its own text, so that its row gets a
verdict. It never becomes NULL, which would equal any other failure.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import ClassVar, Literal

from sqlglot import exp

from tieout.model.numbers import plain
from tieout.model.patterns import PortablePattern
from tieout.model.period import wall_clock
from tieout.model.plan import NATURAL_KIND, NUMBERS, Column, ColumnType, Family, Kind, Operand, Role
from tieout.sql import texts

# The ranges are spelt out, because systems roll a 60th second or a 24th hour over.
DATE_TEXT = "[1-9][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_MINUTE, _SECOND = "[ T]([01][0-9]|2[0-3]):[0-5][0-9]", ":[0-5][0-9]([.][0-9]{1,9})?"
TIMESTAMP_TEXT = f"{DATE_TEXT}{_MINUTE}({_SECOND})?"
INSTANT_TEXT = f"{DATE_TEXT}{_MINUTE}{_SECOND} ?(Z|UTC|GMT|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)"
_UUID_PARTS = ((1, 8), (9, 4), (13, 4), (17, 4), (21, 12))

CONVERTS_FROM: dict[Kind, frozenset[Family]] = {
    Kind.INTEGER: frozenset({Family.INTEGER}),
    Kind.DECIMAL: frozenset({Family.INTEGER, Family.DECIMAL, Family.FLOAT, Family.TEXT}),
    Kind.FLOAT: frozenset({Family.INTEGER, Family.DECIMAL, Family.FLOAT, Family.TEXT}),
    Kind.TEXT: frozenset(Family),
    Kind.BOOLEAN: frozenset({Family.BOOLEAN, Family.INTEGER, Family.DECIMAL, Family.TEXT}),
    Kind.DATE: frozenset({Family.DATE, Family.TIMESTAMP, Family.INSTANT, Family.TEXT}),
    Kind.TIMESTAMP: frozenset({Family.DATE, Family.TIMESTAMP, Family.INSTANT, Family.TEXT}),
    Kind.TIME: frozenset({Family.TIME}),
    Kind.UUID: frozenset({Family.UUID, Family.TEXT}),
    Kind.JSON: frozenset({Family.JSON, Family.ARRAY, Family.TEXT, Family.OTHER}),  # hstore and composites
    Kind.BINARY: frozenset({Family.BINARY}),
    Kind.INTERVAL: frozenset({Family.INTERVAL}),
}
# As text against a float or an address: what some systems print after such a value, and others do not.
_OPTIONAL_ENDINGS = {
    Family.FLOAT: ("-?[0-9]+[.]0", "[.]0$"),
    Family.ADDRESS: ("[0-9.]+/32|[0-9a-f:.]*:[0-9a-f.]*/128", "/[0-9]+$"),
}


class Syntax:
    """How a system quotes names and texts."""

    sqlglot_name: str

    def quote(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.sqlglot_name)

    def string(self, value: str) -> str:
        return exp.Literal.string(value).sql(self.sqlglot_name)

    def fold(self, name: str) -> str:
        """What an unquoted name stands for."""
        return name

    def name_part(self, written: str) -> str:
        """Spell one part of a table's name that the control wrote without quotes."""
        return self.quote(self.fold(written))


class Dialect(Syntax, ABC):
    """One system's SQL. Whatever differs between systems is a flag or a method here."""

    enforces_not_null: ClassVar[bool] = False  # so that a column which is declared so need not be tested
    text_type: ClassVar[str]
    timestamp_type: ClassVar[str]
    double_type: ClassVar[str] = "DOUBLE"
    # The decimal texts that the system converts without rounding; None if it rounds none.
    decimal_text: ClassVar[str | None] = "[+-]?([0-9]{1,20}([.][0-9]{0,18})?|[.][0-9]{1,18})"

    def column(self, name: str) -> str:
        return self.quote(name)

    def concat(self, *texts: str) -> str:
        """The texts as one, which is NULL if any of them is."""
        return f"({' || '.join(texts)})"

    def cast_integer(self, value: str, bits: Literal[32, 64] = 64) -> str:
        return f"CAST({value} AS {'BIGINT' if bits == 64 else 'INT'})"

    def literal(self, text: str, stored: ColumnType) -> str:
        """A value of that type, from its canonical text."""
        if stored.family is Family.INSTANT:
            return self.to_instant(self.string(f"{text}+00:00"))
        if stored.family in (Family.DATE, Family.TIMESTAMP):
            return Dialect.parse(self, self.string(text), stored.family)  # which fails, where a TRY_CAST gives NULL
        if stored.family is Family.FLOAT:
            return self.text_to_double(self.string(text))
        plain_ = stored.family in (Family.INTEGER, Family.DECIMAL, Family.BOOLEAN) and re.fullmatch(
            r"-?[0-9.]+|true|false", text
        )
        return text if plain_ else self.string(text)

    def character(self, code: int) -> str:
        return f"CHR({code})"

    def refusal(self, operand: Operand, kind: Kind) -> str | None:
        """Why this system cannot yield the operand as `kind` exactly, if it cannot."""
        return None

    # What each system spells its own way.

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Whether the whole text matches."""

    @abstractmethod
    def extract(self, text: str, pattern: PortablePattern) -> str:
        """The pattern's group in its first match. Where there is none, NULL or empty text."""

    @abstractmethod
    def to_decimal(self, text: str) -> str: ...

    @abstractmethod
    def to_instant(self, text: str) -> str: ...

    @abstractmethod
    def instant_in_utc(self, instant: str) -> str:
        """Convert an instant to a zoneless timestamp in UTC."""

    @abstractmethod
    def shift(self, timestamp: str, from_zone: str, to_zone: str) -> str: ...

    @abstractmethod
    def render(self, value: str, kind: Kind) -> str:
        """The canonical text of a value that already has the system's type for `kind`."""

    @abstractmethod
    def to_json(self, operand: Operand) -> str: ...

    @abstractmethod
    def key_hash(self, text: str) -> str:
        """The first 32 bits of the text's MD5, unsigned: the same number on every system."""

    @abstractmethod
    def in_byte_order(self, text: str) -> str: ...

    @abstractmethod
    def random(self) -> str:
        """Uniform between 0 and 1."""

    def native_hash(self, text: str) -> str:
        """A cheaper `key_hash`, which only another server of the same kind can match."""
        return self.key_hash(text)

    def addend(self, number: str, operand: Operand) -> str:
        """The number in a type whose sum cannot overflow."""
        return number

    def cast_text(self, value: str) -> str:
        return f"CAST({value} AS {self.text_type})"

    def stored(self, operand: Operand) -> str:
        """The operand, in the plainest type of its family."""
        return operand.sql

    def parse(self, text: str, family: Family) -> str:
        """A date, a zoneless timestamp or an instant, from text that has that form."""
        if family is Family.INSTANT:
            return self.to_instant(text)
        return f"CAST({text} AS {'DATE' if family is Family.DATE else self.timestamp_type})"

    def text_to_double(self, text: str) -> str:
        """Text that is not a number is an error."""
        return f"CAST({text} AS {self.double_type})"

    def float_digits(self, value: str, own: ColumnType) -> str:
        """The shortest text that reads back as that float."""
        return self.cast_text(value)

    def without(self, text: str, pattern: str) -> str:
        """The text less what matches, for a pattern that matches in one place at most."""
        return f"REGEXP_REPLACE({text}, '{pattern}', '')"

    def finite(self, number: str, operand: Operand) -> str:
        """The number, or NULL for NaN and infinity."""
        return number

    def trim(self, text: str) -> str:
        return f"TRIM({text})"

    def bytes_in(self, text: str) -> str:
        return f"OCTET_LENGTH({text})"

    def lower(self, text: str) -> str:
        """Lower the case by Unicode's rules. Systems differ on the dotted I and the final sigma, so each becomes the
        plain letter."""
        return f"REPLACE(REPLACE({self.lower_letters(f'''REPLACE({text}, 'İ', 'i')''')}, 'i\u0307', 'i'), 'ς', 'σ')"

    def lower_letters(self, text: str) -> str:
        return f"LOWER({text})"

    def require_known(self, operand: Operand) -> None:
        """Raises if another engine must read the column."""

    def require_users_sql(self, setting: str) -> None:
        """Raises unless the SQL that a control gives for such a side is in this dialect."""

    def among(self, values: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        if len(values) == 1:
            return f"{values[0]} IN ({', '.join(row[0] for row in rows)})"
        return f"({', '.join(values)}) IN ({', '.join('(' + ', '.join(row) + ')' for row in rows)})"

    def native_lookup(self, column: Column, role: Role) -> tuple[str, str] | None:
        """A type and the pattern of its literals, where comparing the bare column lets an index serve."""
        return None

    def narrowing_lookup(self, column: Column, role: Role, texts: Sequence[str]) -> str | None:
        """A condition that an index serves, and that holds at least wherever the column is one of the texts."""
        return None

    # What follows from that.

    def joined(self, between: str, texts: Sequence[str]) -> str:
        return self.concat(*[part for text in texts for part in (between, text)][1:])

    def moment(self, moment: datetime, operand: Operand) -> str:
        """A literal to compare with the bare operand, so that an index serves."""
        if operand.type.family is Family.INSTANT:
            return self.to_instant(f"'{moment.isoformat(' ')}'")
        return f"CAST('{wall_clock(moment, operand.zone)}' AS {self.timestamp_type})"

    def value(self, operand: Operand, kind: Kind, zone: str) -> str:
        """The operand in the system's type for `kind`; NULL where it does not convert."""
        sql, family = self.stored(operand), operand.type.family
        if kind in NUMBERS or kind is Kind.FLOAT:
            return self._number(operand, kind)
        if kind in (Kind.DATE, Kind.TIMESTAMP):
            return self._moment(operand, kind, zone)
        if kind is Kind.BOOLEAN and family is not Family.BOOLEAN:
            word = f"LOWER({self.own_text(operand)})"
            return (
                f"CASE WHEN {word} IN ('true', 't', 'yes', 'y', '1') THEN TRUE "
                f"WHEN {word} IN ('false', 'f', 'no', 'n', '0') THEN FALSE END"
            )
        if kind is Kind.UUID and family is Family.TEXT:
            digits = f"LOWER(REPLACE({sql}, '-', ''))"
            dashed = self.joined("'-'", [f"SUBSTR({digits}, {at}, {size})" for at, size in _UUID_PARTS])
            pattern = "-?".join(f"[0-9a-fA-F]{{{size}}}" for _, size in _UUID_PARTS)
            return f"CASE WHEN {self.matches(sql, pattern)} THEN {dashed} END"
        if kind is Kind.JSON and family is not Family.TEXT:
            return self.to_json(operand)
        return self.own_text(operand) if kind is Kind.TEXT else sql

    def _number(self, operand: Operand, kind: Kind) -> str:
        sql, family = self.stored(operand), operand.type.family
        if kind is Kind.FLOAT:
            sql = self.text_to_double(sql) if family is Family.TEXT else f"CAST({sql} AS {self.double_type})"
        elif family in (Family.TEXT, Family.FLOAT) and self.decimal_text:
            sql = self._by_its_digits(operand, self.to_decimal, self.to_decimal)
        elif family is Family.TEXT:
            sql = f"CASE WHEN {self.matches(sql, texts.NUMBER_TEXT)} THEN {self.to_decimal(sql)} END"
        elif family is Family.FLOAT:
            sql = self.to_decimal(self.float_digits(sql, operand.type))
        return f"({sql} * {self.factor(operand)})" if operand.factor else sql

    def _by_its_digits(self, operand: Operand, of_short: Callable[[str], str], of_long: Callable[[str], str]) -> str:
        """`of_short` takes a text that the system's decimal holds, and `of_long` any other number's plain text."""
        text = self.stored(operand)
        text = self.float_digits(text, operand.type) if operand.type.family is Family.FLOAT else text
        return (
            f"CASE WHEN {self.matches(text, str(self.decimal_text))} THEN {of_short(text)} "
            f"WHEN {self.matches(text, texts.NUMBER_TEXT)} THEN {of_long(texts.plain_number(self, text))} END"
        )

    def factor(self, operand: Operand) -> str:
        """Write the factor with a point, so that integer arithmetic cannot overflow."""
        return plain(operand.factor or 1, 1)

    def _moment(self, operand: Operand, kind: Kind, zone: str) -> str:
        sql, family = self.stored(operand), operand.type.family

        def again(value: str, family: Family) -> str:
            return self._moment(replace(operand, sql=value, type=ColumnType(family, "")), kind, zone)

        if family is Family.TEXT:
            forms = {Family.DATE: DATE_TEXT, Family.TIMESTAMP: TIMESTAMP_TEXT, Family.INSTANT: INSTANT_TEXT}
            cut = texts.to_microseconds(self, sql)
            cleaned = (sql, cut, f"REPLACE(REPLACE(REPLACE({cut}, 'GMT', 'UTC'), ' UTC', 'Z'), 'UTC', 'Z')")
            whens = (
                f"WHEN {self.matches(sql, form)} THEN {again(self.parse(text, as_family), as_family)}"
                for (as_family, form), text in zip(forms.items(), cleaned, strict=True)
            )
            return f"CASE {' '.join(whens)} END"
        if family is Family.DATE:
            if kind is Kind.DATE:
                return sql
            sql, stored_in = f"CAST({sql} AS {self.timestamp_type})", zone
        elif family is Family.INSTANT:
            sql, stored_in = self.instant_in_utc(sql), "UTC"
        else:
            stored_in = operand.zone
        wanted_in = zone if kind is Kind.DATE else "UTC"
        if stored_in != wanted_in:
            sql = self.shift(sql, stored_in, wanted_in)
        return f"CAST({sql} AS DATE)" if kind is Kind.DATE else sql

    def own_text(self, operand: Operand) -> str:
        """The canonical text of the operand's own type."""
        kind = NATURAL_KIND.get(operand.type.family)
        if kind is Kind.TEXT:
            return self.stored(operand)
        if kind in (None, Kind.INTERVAL):
            return self.cast_text(operand.sql)
        return self._rendered(self.value(replace(operand, factor=None), kind, "UTC"), operand, kind)

    def item_text(self, item: Operand) -> str:
        """The text of an array's item that is not a number, as PostgreSQL puts it into JSON."""
        family = item.type.family
        text = self.render(self.stored(item), Kind.INTERVAL) if family is Family.INTERVAL else self.own_text(item)
        if family is Family.BINARY:
            return self.concat(self.string(chr(92) + "x"), text)
        if family in (Family.TIMESTAMP, Family.INSTANT):
            is_instant = family is Family.INSTANT or item.zone != "UTC"
            return self.concat(f"REPLACE({text}, ' ', 'T')", f"'{'+00:00' * is_instant}'")
        return text

    def _rendered(self, value: str, operand: Operand, kind: Kind) -> str:
        """Write the value as canonical text, with any nanoseconds that the operand keeps apart from it."""
        text = self.render(value, kind)
        if kind is Kind.TIMESTAMP and operand.type.finer:
            return texts.with_digits(self, text, self.column(operand.type.finer))
        if kind is Kind.TIMESTAMP and operand.type.family is Family.TEXT:
            return self.concat(text, texts.past_microseconds(self, self.stored(operand)))
        return text

    def column_value(self, column: Column, role: Role, zone: str) -> str:
        operand = self._trimmed(column, role)
        if column.kind is Kind.TIMESTAMP and column.same_wall_clock:
            operand = replace(operand, zone="UTC")
        if column.kind is Kind.JSON:
            operand = replace(operand, zone=_zone_of_items(column, role))
        value = self.value(operand, column.kind, zone)
        if blurring := column.blurred_by(role):
            return self.shift(self.shift(value, "UTC", blurring), blurring, "UTC")
        if column.kind is not Kind.TEXT:
            return value
        other = column.other(role).type
        if operand.type.family is other.family is Family.INTERVAL and operand.type.name != other.name:
            value = self.render(self.stored(operand), Kind.INTERVAL)  # each system has its own text for one
        for family, (whole, ending) in _OPTIONAL_ENDINGS.items():
            if column.has(family) and operand.type.family is not Family.FLOAT:
                own = self.in_byte_order(value)
                value = f"CASE WHEN {self.matches(value, whole)} THEN {self.without(value, ending)} ELSE {own} END"
        return self.lower(value) if column.ignore_case else value

    def _trimmed(self, column: Column, role: Role) -> Operand:
        operand = column.operand(role)
        if not column.trim or operand.type.family is not Family.TEXT:
            return operand
        return replace(operand, sql=self.trim(self.stored(operand)), type=ColumnType(Family.TEXT, "text"))

    def column_text(self, column: Column, role: Role, zone: str) -> str:
        operand = self._trimmed(column, role)
        text = self._rendered(self.column_value(column, role, zone), operand, column.kind)
        if not may_not_convert(column, role):
            return text
        if column.kind is Kind.DECIMAL and self.decimal_text and not operand.factor:
            text = self._by_its_digits(operand, lambda short: self.render(self.to_decimal(short), Kind.DECIMAL), str)
        own = self.own_text(operand)
        # Unconverted, it has not met its factor either, and must not pass for a number that has.
        return f"COALESCE({text}, {self.concat(repr('?'), own) if operand.factor else own})"

    def column_wire(self, column: Column, role: Role, zone: str) -> str:
        """What an engine reads: 64-bit integers and doubles as they are, everything else as canonical text."""
        if column.kind is Kind.INTEGER:
            return self.cast_integer(self.column_value(column, role, zone))
        if column.kind is Kind.FLOAT:
            return self.column_value(column, role, zone)
        return self.column_text(column, role, zone)


def _zone_of_items(column: Column, role: Role) -> str:
    """An array's clock times stay as they are under "UTC". Under any other name they become instants, with an offset,
    so that the same clock time in two zones never gives the same text."""
    own, other = column.operand(role), column.other(role)
    if own.zone == other.zone and not (other.type.leaf and other.type.leaf.family is Family.INSTANT):
        return "UTC"
    return "Etc/UTC" if own.zone == "UTC" else own.zone


def may_not_convert(column: Column, role: Role) -> bool:
    family = column.operand(role).type.family
    if column.kind is Kind.BOOLEAN:
        return family is not Family.BOOLEAN
    if column.kind is Kind.DECIMAL:
        return family in (Family.TEXT, Family.FLOAT)
    return family is Family.TEXT and column.kind in (Kind.DATE, Kind.TIMESTAMP, Kind.UUID)
