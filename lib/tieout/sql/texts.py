"""SQL that respells a number or a time while it is text, so that no type can round it. It is the same on any system."""

from typing import Literal, Protocol

NUMBER_TEXT = "[+-]?([0-9]+([.][0-9]*)?|[.][0-9]+)([eE][+-]?[0-3]?[0-9]{1,2})?"
_ZEROS = 400  # more than such an exponent can move the point
_PAST_MICROSECONDS = ".{19}[.][0-9]{7}.*"


class Patterns(Protocol):
    """The part of a dialect that works on texts."""

    def concat(self, *texts: str) -> str: ...

    def cast_integer(self, value: str, bits: Literal[32, 64] = 64, /) -> str: ...

    def matches(self, text: str, pattern: str, /) -> str: ...

    def without(self, text: str, pattern: str, /) -> str: ...


def without_trailing_zeros(text: str) -> str:
    """Drops the zeros at the end of a decimal's text, with no regular expression."""
    return f"CASE WHEN {text} LIKE '%.%' THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END"


def plain_number(dialect: Patterns, text: str) -> str:
    """A NUMBER_TEXT of any length as canonical text: every digit, and no exponent."""
    without = dialect.without
    mantissa = without(without(text, "^[+-]"), "[eE].*")
    exponent = dialect.cast_integer(f"COALESCE(NULLIF({without(text, '^[^eE]*[eE]?[+]?')}, ''), '0')", 32)
    zeros = f"REPEAT('0', {_ZEROS})"
    padded = dialect.concat(zeros, f"REPLACE({mantissa}, '.', '')", zeros)
    before_the_point = dialect.cast_integer(f"LENGTH({without(mantissa, '[.].*')})", 32)
    point = f"{_ZEROS} + {before_the_point} + {exponent}"
    whole = f"COALESCE(NULLIF({without(f'SUBSTR({padded}, 1, {point})', '^0+')}, ''), '0')"
    fraction = without(dialect.concat("'.'", f"SUBSTR({padded}, {point} + 1)"), "[.]?0*$")
    return dialect.concat(f"CASE WHEN {dialect.matches(text, '-[0.]*[1-9].*')} THEN '-' ELSE '' END", whole, fraction)


def to_microseconds(dialect: Patterns, text: str) -> str:
    """An ISO timestamp without its further digits, which one system would round and another cut."""
    cut = dialect.concat(f"SUBSTR({text}, 1, 26)", dialect.without(f"SUBSTR({text}, 27)", "^[0-9]+"))
    return f"CASE WHEN {dialect.matches(text, _PAST_MICROSECONDS)} THEN {cut} ELSE {text} END"


def past_microseconds(dialect: Patterns, text: str) -> str:
    """What those further digits add to the canonical text of its microseconds, which has no zeros at its end."""
    zeros = dialect.without(f"SUBSTR({text}, 20, 7)", "^.*[1-9]")
    digits = dialect.without(dialect.without(f"SUBSTR({text}, 27)", "[^0-9].*"), "0+$")
    is_finer = dialect.matches(text, ".{19}[.][0-9]{6}0*[1-9].*")
    return f"CASE WHEN {is_finer} THEN {dialect.concat(zeros, digits)} ELSE '' END"


def with_digits(dialect: Patterns, timestamp: str, digits: str) -> str:
    """A timestamp's canonical text, followed by any digits past its microseconds."""
    fraction = f"RPAD({dialect.without(timestamp, '^[^.]*[.]?')}, 6, '0')"
    longer = dialect.concat(dialect.without(timestamp, "[.].*"), "'.'", fraction, digits)
    return f"CASE WHEN {digits} IS NULL THEN {timestamp} ELSE {longer} END"


def duration(dialect: Patterns, months: str, seconds: str) -> str:
    """The canonical text of an interval, from those of two numbers. A day is 24 hours, and a month has no length."""
    return dialect.concat("'P'", months, "'MT'", seconds, "'S'")
