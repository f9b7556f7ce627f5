"""The types of the columns of a MySQL statement."""

from typing import Any

from pymysql.constants import FIELD_TYPE, FLAG

from tieout.model.plan import ColumnType, Family

_INTEGERS = {
    FIELD_TYPE.TINY: ("tinyint", 3), FIELD_TYPE.SHORT: ("smallint", 5), FIELD_TYPE.INT24: ("mediumint", 10),
    FIELD_TYPE.LONG: ("int", 10), FIELD_TYPE.LONGLONG: ("bigint", 19), FIELD_TYPE.YEAR: ("year", 5),
    FIELD_TYPE.BIT: ("bit", 19),
}  # fmt: skip
_TIMED = {
    FIELD_TYPE.DATETIME: (Family.TIMESTAMP, "datetime"),
    FIELD_TYPE.TIMESTAMP: (Family.INSTANT, "timestamp"),
    FIELD_TYPE.TIME: (Family.TIME, "time"),
}
_PLAIN = {
    FIELD_TYPE.FLOAT: ColumnType(Family.FLOAT, "float", 6),
    FIELD_TYPE.DOUBLE: ColumnType(Family.FLOAT, "double", 15),
    FIELD_TYPE.DATE: ColumnType(Family.DATE, "date"),
    FIELD_TYPE.JSON: ColumnType(Family.JSON, "json"),
}
_BINARY_CHARSET, _BYTES_A_CHARACTER = 63, 4


def column_type(field: Any) -> ColumnType:
    """Read a column's type from the server's description of a result."""
    code, is_unsigned = field.type_code, bool(field.flags & FLAG.UNSIGNED)
    suffix = " unsigned" * is_unsigned + " zerofill" * bool(field.flags & FLAG.ZEROFILL)
    if code in _INTEGERS:
        name, digits = _INTEGERS[code]
        if is_unsigned and (name == "bigint" or (name, field.length) == ("bit", 64)):
            return ColumnType(Family.DECIMAL, name + suffix, 20, 0, whole=True)  # a cast to SIGNED would wrap
        return ColumnType(Family.INTEGER, name + suffix, digits + is_unsigned, 0, whole=True)
    if code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        precision = field.length - bool(field.scale) - (not is_unsigned)
        name = f"decimal({precision},{field.scale}){suffix}"
        return ColumnType(Family.DECIMAL, name, precision - field.scale, field.scale, whole=field.scale == 0)
    if code in _TIMED:
        return ColumnType(*_TIMED[code], scale=min(field.scale, 6))
    if code in _PLAIN:
        return _PLAIN[code]
    if field.charsetnr == _BINARY_CHARSET and code != FIELD_TYPE.NULL:
        return ColumnType(Family.BINARY, "binary")
    if code in (FIELD_TYPE.VAR_STRING, FIELD_TYPE.STRING):
        return ColumnType(Family.TEXT, f"varchar({(length := field.length // _BYTES_A_CHARACTER)})", length)
    return ColumnType(Family.TEXT, "text")
