"""Small expressions that the rules share. Each gives NULL, and never an error, for a text of another form."""

from collections.abc import Iterable

from tieout.model.plan import MONEY_DIGITS, Column, Kind, Plan
from tieout.sql.dialect import DATE_TEXT
from tieout.sql.engines.dialect import EngineDialect

_TIMESTAMP = f"{DATE_TEXT} ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?"


def same(left: str, right: str) -> str:
    return f"({left} IS NOT DISTINCT FROM {right})"


def money_type(column: Column, spare_digits: int = 0) -> str:
    return f"DECIMAL({MONEY_DIGITS + spare_digits + column.scale}, {column.scale})"


def exact(dialect: EngineDialect, value: str, column: Column, *, rounded: bool = False) -> str:
    """The value as a decimal; NULL if it is not a number, or would have to be rounded and may not be."""
    number = f"TRY_CAST({value} AS {money_type(column)})"
    if column.kind is Kind.INTEGER or all(o.scale is not None and o.scale <= column.scale for o in column.operands):
        return number
    places = "+" if rounded else f"{{1,{column.scale}}}"
    return f"IF({dialect.matches(value, f'-?[0-9]+([.][0-9]{places})?')}, {number}, NULL)"


def timestamp(dialect: EngineDialect, text: str) -> str:
    """Canonical text as a zoneless timestamp, less any nanoseconds."""
    return f"IF({dialect.matches(text, _TIMESTAMP)}, TRY_CAST(LEFT({text}, 26) AS {dialect.timestamp_type}), NULL)"


def micros(dialect: EngineDialect, text: str) -> str:
    return dialect.micros(timestamp(dialect, text))


def business_day(dialect: EngineDialect, plan: Plan, value: str) -> str:
    """Write the SQL for a row's business day, from the canonical text of its period."""
    period = plan.period
    assert period
    if period.kind is Kind.DATE:
        return value
    zone = period.source.zone if period.same_wall_clock else "UTC"
    if zone != plan.zone:
        value = dialect.cast_text(dialect.shift(timestamp(dialect, value), zone, plan.zone))
    return f"LEFT({value}, 10)"


def all_of(conditions: Iterable[str]) -> str:
    return _balanced(list(conditions), "AND", "TRUE")


def any_of(conditions: Iterable[str]) -> str:
    return _balanced(list(conditions), "OR", "FALSE")


def _balanced(conditions: list[str], word: str, empty: str) -> str:
    """Joins the conditions as a tree, since a chain of hundreds of conditions overflows the analyser's stack."""
    if len(conditions) < 2:
        return f"({conditions[0]})" if conditions else empty
    half = len(conditions) // 2
    return f"({_balanced(conditions[:half], word, empty)} {word} {_balanced(conditions[half:], word, empty)})"
