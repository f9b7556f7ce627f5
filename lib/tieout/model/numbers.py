"""Exact decimal arithmetic.

Python's operators round a Decimal to 28 digits, even `abs` and unary minus, so money goes through
these functions. They raise rather than round.
"""

from collections.abc import Iterable, Mapping
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import reduce

ZERO = Decimal(0)
_EXACT = Context(prec=200_000, traps=[Inexact, InvalidOperation])
_DISPLAY = Context(prec=12)
_CURRENCIES_IN_A_SENTENCE = 12


def total(values: Iterable[Decimal]) -> Decimal:
    return reduce(_EXACT.add, values, ZERO)


def plus(left: Decimal, right: Decimal) -> Decimal:
    return _EXACT.add(left, right)


def minus(left: Decimal, right: Decimal) -> Decimal:
    return _EXACT.subtract(left, right)


def times(left: Decimal, right: Decimal | int) -> Decimal:
    return _EXACT.multiply(left, right)


def percent(part: Decimal, whole: Decimal) -> Decimal | None:
    """`|part|` as a percentage of `|whole|`, rounded for display. Never judge on it."""
    if not part:
        return ZERO
    return _DISPLAY.divide(times(part.copy_abs(), 100), whole.copy_abs()) if whole else None


def percent_text(part: Decimal | int, whole: Decimal | int) -> str | None:
    share = percent(Decimal(part), Decimal(whole))
    return None if share is None else plain(share)


def within_percent(part: Decimal, whole: Decimal, limit: Decimal) -> bool:
    """Whether `|part|` is at most `limit` percent of `|whole|`, with no division."""
    return times(part.copy_abs(), 100) <= times(whole.copy_abs(), limit)


def plain(value: Decimal | int, places: int = 0) -> str:
    """Every significant digit, with no exponent and at least `places` decimals."""
    whole, _, fraction = format(Decimal(value) if value else ZERO, "f").partition(".")
    fraction = fraction.rstrip("0").ljust(places, "0")
    return f"{whole}.{fraction}" if fraction else whole


def money(value: Decimal) -> str:
    return plain(value, 2)


def grouped(value: Decimal | str, currency: str | None = None) -> str:
    """Money with thousands marks and any currency, for people to read."""
    return format(Decimal(money(Decimal(value))), ",f") + (f" {currency}" if currency else "")


def signed(value: Decimal | str, currency: str | None = None) -> str:
    """Format as `grouped` does, with a plus before a gain."""
    return ("+" if Decimal(value) > 0 else "") + grouped(value, currency)


def in_words(amounts: Mapping[str | None, Decimal], most: int | None = _CURRENCIES_IN_A_SENTENCE) -> str:
    """List each currency's amount in the order of their names. None is ranked: 9,000 JPY is less than 828 EUR."""
    named = [grouped(value, name) for name, value in sorted(amounts.items(), key=lambda each: each[0] or "") if value]
    return "; ".join(
        named
        if most is None or len(named) <= most
        else [*named[: most - 1], f"{len(named) - most + 1} more currencies"]
    )
