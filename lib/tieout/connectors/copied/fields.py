"""A column on its way from the database to the engine: the text in which it travels, and the type that it gets back.

Numbers and times travel as text, since drivers round them, cut them or move them to another zone. A text that its type
cannot hold exactly stops the run.
"""

import re
from dataclasses import dataclass

import pyarrow as pa

from tieout.connectors.copied.product import Product
from tieout.model.plan import JSON_CELL, MONEY_SCALE, ColumnType, Family, Kind, Operand
from tieout.sql import texts
from tieout.sql.engines.dialect import EngineDialect

_NAMES = {
    Family.INTEGER: "tinyint smallint mediumint int integer bigint int2 int4 int8 int64 serial bigserial year",
    Family.DECIMAL: "decimal numeric number dec bignumeric money smallmoney hugeint ubigint",
    Family.FLOAT: "real float float4 float8 float64 double double_precision binary_float binary_double",
    Family.TEXT: "varchar nvarchar varchar2 nvarchar2 character_varying text ntext tinytext mediumtext longtext citext "
    "string clob nclob enum set char nchar bpchar character",
    Family.BOOLEAN: "boolean bool",
    Family.DATE: "date",
    Family.TIMESTAMP: "timestamp timestamp_without_time_zone timestamp_ntz datetime datetime2 smalldatetime",
    Family.INSTANT: "timestamptz timestamp_with_time_zone timestamp_with_local_time_zone datetimeoffset",
    Family.TIME: "time time_without_time_zone",
    Family.UUID: "uuid uniqueidentifier",
    Family.JSON: "json jsonb",
    Family.BINARY: "bytea blob tinyblob mediumblob longblob binary varbinary binary_varying bytes raw image",
}
FAMILIES = {name: family for family, names in _NAMES.items() for name in names.split()}
_PADDED = ("char", "nchar", "bpchar", "character")
_QUALIFIERS = re.compile(r" (collate|character set|unsigned|zerofill|identity)\b.*")
_MOST_DIGITS = 38
_DAY = "([0-9]{3}[1-9]|[0-9]{2}[1-9]0|[0-9][1-9]00|[1-9]000)-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,12})?"
_OFFSET = " ?(Z|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)"
_ENGINE_TYPES = {
    Family.INTEGER: ColumnType(Family.INTEGER, "bigint", 19, 0, whole=True),
    Family.FLOAT: ColumnType(Family.FLOAT, "double", 15),
    Family.TEXT: ColumnType(Family.TEXT, "string"),
    Family.JSON: ColumnType(Family.JSON, JSON_CELL),
    **{each: ColumnType(each, each.value) for each in (Family.BOOLEAN, Family.DATE, Family.UUID, Family.BINARY)},
    Family.TIME: ColumnType(Family.TIME, "time", scale=6),
}
_TEXT = _ENGINE_TYPES[Family.TEXT]


@dataclass(frozen=True)
class Field:
    alias: str  # its name in the database's statements, in the copies, and in the engine
    label: str  # its name in a message
    sql: str  # in the database
    declared: str  # its type there
    type: ColumnType  # of Family.OTHER if it cannot be carried
    printing: str | None  # the template of what is sent. None if the value is sent as it is
    is_padded: bool = False
    takes_offsets: bool = False  # in a time that has no zone by its type

    @property
    def sent(self) -> str:
        return self.printing.format(self.alias) if self.printing else self.alias

    @property
    def is_exact_number(self) -> bool:
        return self.type.family in (Family.INTEGER, Family.DECIMAL)

    def sent_type(self, product: Product) -> pa.DataType:
        if self.type.family is Family.BINARY:
            return pa.binary()
        return pa.float64() if self.type.family is Family.FLOAT and not product.is_loosely_typed else pa.string()

    def restored(self, dialect: EngineDialect) -> list[str]:
        """Return the engine's select items that give the column its type, and any digits past its microseconds."""
        items = [f"{self._typed(dialect)} AS {self.alias}"]
        if self.type.finer:
            digits = dialect.without(dialect.without(f"SUBSTR({self.alias}, 27)", "[^0-9].*"), "0+$")
            is_finer = f"LENGTH({self.alias}) > 26 AND {dialect.matches(self.alias, '.{19}[.][0-9]{7}.*')}"
            items.append(f"CASE WHEN {is_finer} THEN NULLIF({digits}, '') END AS {self.type.finer}")
        return items

    def is_exact(self, dialect: EngineDialect) -> str | None:
        """Return the engine's test that a cell which is not NULL is restored exactly; None if every cell is."""
        text, typed, family = self.alias, self._typed(dialect), self.type.family
        if self.is_exact_number:
            digits, scale = min(self.type.digits or 1, 18), self.type.scale or 0
            usual = f"-?[0-9]{{1,{digits}}}" + (f"([.][0-9]{{1,{scale}}})?" if scale else "")
            same = f"{texts.plain_number(dialect, text)} = {dialect.render(typed, Kind.DECIMAL)}"
            is_number = dialect.matches(text, texts.NUMBER_TEXT)
            return f"CASE WHEN {dialect.matches(text, usual)} THEN {typed} IS NOT NULL WHEN {is_number} THEN {same} END"
        clock = _CLOCK if self.type.finer else _CLOCK.replace("12", "6")
        patterns = {
            Family.DATE: _DAY,
            Family.TIMESTAMP: f"{_DAY}([ T]{clock}({_OFFSET}){{0,{int(self.takes_offsets)}}})?",
            Family.INSTANT: f"{_DAY}[ T]{clock}{_OFFSET}",
            Family.TIME: _CLOCK,
            Family.UUID: "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        }
        if family in patterns:
            return f"{dialect.matches(text, patterns[family])} AND {typed} IS NOT NULL"
        return f"{typed} IS NOT NULL" if family in (Family.BOOLEAN, Family.FLOAT) else None

    def _typed(self, dialect: EngineDialect) -> str:
        text, family = self.alias, self.type.family
        if family in (Family.INTEGER, Family.DECIMAL, Family.FLOAT):
            return f"TRY_CAST({text} AS {self.type.name})"
        if family in (Family.DATE, Family.TIMESTAMP, Family.INSTANT):
            if self.type.finer:
                text = f"IF(LENGTH({text}) > 26, {texts.to_microseconds(dialect, text)}, {text})"
            if self.takes_offsets:  # the session's zone is UTC
                return dialect.instant_in_utc(dialect.parse(text, Family.INSTANT))
            return dialect.parse(text, family)
        if family is Family.BOOLEAN:
            return dialect.value(Operand(text, _TEXT), Kind.BOOLEAN, "UTC")
        if family is Family.TIME:
            cut = dialect.without(dialect.without(text, "0+$"), "[.]$")
            return f"CASE WHEN {text} LIKE '%.%' THEN {cut} ELSE {text} END"
        if family is Family.UUID:
            return f"LOWER({text})"
        return dialect.without(text, " +$") if self.is_padded else text


def field_of(alias: str, label: str, sql: str, declared: str | Family, product: Product, zone: str = "UTC") -> Field:
    """`declared` is the type as the database writes it, such as NUMBER(12, 2) or timestamp(9) with time zone.
    For a value that is in no table, it may be a family."""
    written = _QUALIFIERS.sub("", declared.lower())
    name = "_".join(re.sub(r"\(.*\)", " ", written).split())
    sizes = [int(each) for each in re.findall(r"(?<=[(,]) ?(-?\d+)(?=[,)])", written)]
    if (name == "bigint" and "unsigned" in declared.lower()) or name in ("hugeint", "ubigint"):
        name, sizes = "decimal", [_MOST_DIGITS]
    meant = product.type_names.get(name, name)
    family = declared if isinstance(declared, Family) else FAMILIES.get(meant, Family.OTHER)
    if product.is_loosely_typed or meant != name:
        sizes = []
    own = _ENGINE_TYPES.get(family) or ColumnType(Family.OTHER, declared)
    if family is Family.DECIMAL:
        own = _decimal(sizes)
    elif family in (Family.TIMESTAMP, Family.INSTANT):
        finer = None if sizes and sizes[0] <= 6 else f"{alias}_finer"
        own = ColumnType(family, "timestamp" + "_ntz" * (family is Family.TIMESTAMP), None, [*sizes, 6][0], finer=finer)
    usual = {Family.BOOLEAN: product.boolean, Family.FLOAT: product.double, Family.TEXT: None, Family.BINARY: None}
    printing = product.texts.get(name) or product.texts.get(family) or usual.get(family, product.text)
    if family is Family.JSON and Family.JSON not in product.texts:  # a cast of limited length would cut it
        own = ColumnType(Family.OTHER, declared)
    takes_offsets = product.is_loosely_typed and family is Family.TIMESTAMP and zone == "UTC"
    return Field(alias, label, sql, declared, own, printing, meant in _PADDED, takes_offsets)


def _decimal(sizes: list[int]) -> ColumnType:
    """A number of unknown or very great size gets 20 digits before the point, and 18 after it."""
    precision, scale = [*sizes, 0][:2] if sizes and sizes[0] > 0 else (_MOST_DIGITS, MONEY_SCALE)
    if precision > _MOST_DIGITS or not 0 <= scale < precision:
        precision, scale = _MOST_DIGITS, min(max(scale, 0), MONEY_SCALE)
    return ColumnType(Family.DECIMAL, f"decimal({precision},{scale})", precision - scale, scale, whole=scale == 0)
