"""From the JSON in which Debezium writes a PostgreSQL value to that value's canonical text.

Each reader raises ValueError for what it cannot take exactly.
"""

import base64
import json
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import TypedDict, TypeVar

from tieout.model.numbers import plain, times
from tieout.model.period import wall_clock
from tieout.model.plan import ColumnType, Family

_T = TypeVar("_T")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_INFINITE_FROM = 9_223_372_036_825_200_000  # Debezium's stand-in for an infinite timestamp, in any unit
_NOT_FINITE = {"nan": "NaN", "infinity": "Infinity", "positive_infinity": "Infinity"}
_NOT_FINITE |= {"-infinity": "-Infinity", "negative_infinity": "-Infinity"}
_DIGITS = re.compile(r"-?[0-9]{1,1000}(\.[0-9]{1,1000})?")
_UNAVAILABLE = "__debezium_unavailable_value"  # in place of a large value that did not change
_UNAVAILABLE_ARRAYS = ([_UNAVAILABLE], list(_UNAVAILABLE.encode()))
_MONEY_SCALE = 2  # Debezium's default for money.fraction.digits


@dataclass(frozen=True)
class Field:
    """A column of the source's table."""

    name: str
    type: ColumnType
    factor: Decimal | None = None
    decimals: str | None = None  # the connector's decimal.handling.mode, if the control gives it


class FieldSchema(TypedDict, total=False):
    """A column's part of an event's schema."""

    name: str
    parameters: dict[str, str]


def text_of(value: object, field: Field, schema: FieldSchema) -> str | None:
    """The value's canonical text. `schema` is empty for an event that has none."""
    return None if value is None else READERS[field.type.family](value, field, schema)


def _typed(value: object, kind: type[_T], wanted: str) -> _T:
    if not isinstance(value, kind) or type(value) is not kind:
        raise ValueError(f"it is not {wanted}")
    return value


def _scaled(number: Decimal, field: Field) -> str:
    return plain(times(number, field.factor or 1))


def _integer(value: object, field: Field, schema: FieldSchema) -> str:
    number = _typed(value, int, "a whole number")
    if not -(2**63) <= number < 2**63:
        raise ValueError("it has more than 64 bits")
    return _scaled(Decimal(number), field) if field.factor else str(number)


def _unscaled(text: object, scale: str | int) -> Decimal:
    content = base64.b64decode(_typed(text, str, "base64"), validate=True)
    if not 0 < len(content) <= 1000 or abs(int(scale)) > 1000:
        raise ValueError("it is not a decimal's bytes")
    return Decimal(f"{int.from_bytes(content, signed=True)}E{-int(scale)}")


def _decimal(value: object, field: Field, schema: FieldSchema) -> str:
    declared = schema.get("parameters", {}).get("scale")
    if isinstance(value, dict):  # a numeric without a scale of its own
        return _scaled(_unscaled(value["value"], value["scale"]), field)
    if not isinstance(value, str):
        if declared is None or isinstance(value, bool) or not _DIGITS.fullmatch(str(value)):
            raise ValueError("it is a double, which loses digits: set decimal.handling.mode to precise or string")
        return _scaled(Decimal(str(value)), field)  # the converter's decimal.format=NUMERIC, which is exact
    if declared is not None:
        return _scaled(_unscaled(value, declared), field)
    if value.lower() in _NOT_FINITE:
        return _NOT_FINITE[value.lower()]
    scale = _MONEY_SCALE if field.type.name == "money" else field.type.scale
    if not schema and scale is not None and _is_base64(value, scale, field.decimals):
        return _scaled(_unscaled(value, scale), field)
    if not _DIGITS.fullmatch(value):
        raise ValueError("it is not a decimal number")
    return _scaled(Decimal(value), field)


def _is_base64(text: str, scale: int, mode: str | None) -> bool:
    """Digits are base64 too; but as a string, a number with a scale always has its point."""
    if mode:
        return mode == "precise"
    if len(text) % 4 or "." in text or "-" in text:
        return False
    if scale <= 0 and text.isdigit():
        raise ValueError("it reads both as digits and as base64: give `stream.decimals`")
    return True


def _float(value: object, field: Field, schema: FieldSchema) -> str:
    if isinstance(value, str) and value.lower() in _NOT_FINITE:
        return _NOT_FINITE[value.lower()]
    number = float(value if type(value) is int else _typed(value, Decimal, "a number"))
    return repr(struct.unpack("f", struct.pack("f", number))[0] if field.type.name == "real" else number)


def _text(value: object, field: Field, schema: FieldSchema) -> str:
    text: str = _typed(value, str, "text")
    text.encode()  # JSON can spell half a surrogate pair, which no database holds
    padded = re.match(r"(bpchar|character)($|\()", field.type.name)
    return text.rstrip(" ") if padded else text


def _date(value: object, field: Field, schema: FieldSchema) -> str:
    if isinstance(value, str):
        return date.fromisoformat(value.removesuffix("Z")).isoformat()
    return (_EPOCH + timedelta(days=_typed(value, int, "a number of days"))).date().isoformat()


def _since_epoch(value: object, field: Field, schema: FieldSchema) -> datetime:
    """Read a time that is a count since 1970. With no schema, the unit is that of time.precision.mode=adaptive,
    Debezium's default."""
    unit = schema.get("name", "Micro" if (field.type.scale or 0) > 3 else "")
    count = _typed(value, int, "a time")
    return _EPOCH + timedelta(
        microseconds=count // 1000 if "Nano" in unit else count * (1 if "Micro" in unit else 1000)
    )


def _timestamp(value: object, field: Field, schema: FieldSchema) -> str:
    if value in ("infinity", "-infinity"):
        return str(value)
    if isinstance(value, str):
        moment = datetime.fromisoformat(value)
        return wall_clock(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    if type(value) is int and abs(value) >= _INFINITE_FROM:
        return "infinity" if value > 0 else "-infinity"
    return wall_clock(_since_epoch(value, field, schema))


def _time(value: object, field: Field, schema: FieldSchema) -> str:
    return _timestamp(f"1970-01-01T{value}" if isinstance(value, str) else value, field, schema)[11:]


def _array(value: object, field: Field, schema: FieldSchema) -> str:
    if not all(item is None or isinstance(item, str | int) for item in _typed(value, list, "an array")):
        raise ValueError("its items are not text or whole numbers")
    return _UNAVAILABLE if value in _UNAVAILABLE_ARRAYS else json.dumps(value)


READERS: dict[Family, Callable[[object, Field, FieldSchema], str]] = {
    Family.INTEGER: _integer,
    Family.DECIMAL: _decimal,
    Family.FLOAT: _float,
    Family.TEXT: _text,
    Family.UUID: _text,
    Family.JSON: _text,
    Family.BOOLEAN: lambda value, *_: str(_typed(value, bool, "true or false")).lower(),
    Family.BINARY: lambda value, *_: base64.b64decode(_typed(value, str, "base64"), validate=True).hex(),
    Family.DATE: _date,
    Family.TIMESTAMP: _timestamp,
    Family.INSTANT: _timestamp,
    Family.TIME: _time,
    Family.ARRAY: _array,
}
READABLE_ARRAYS = re.compile(r"(text|character varying(\(\d+\))?|integer|bigint)\[\]")
