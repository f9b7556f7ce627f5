"""Recognises an amount that one side keeps in two columns: debit and credit, or a size and a mark such as DR."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import permutations
from typing import NamedTuple

from tieout.model.cells import USUAL_MARKS
from tieout.model.plan import ROLES, Family, Role
from tieout.onboarding.columns import are_namesakes
from tieout.onboarding.proposals import NUMERIC, RENAMED_FROM_SHARE, ProposedColumn, Row, entry_name, number
from tieout.sql.schema import Schema, loosely

_TRIED_COLUMNS = 12


class _Reading(NamedTuple):
    column: str
    options: dict[str, str]
    settings: dict[str, object]  # of the side
    value: Callable[[Row], Decimal]


def split_amounts(
    entries: list[ProposedColumn],
    schemas: Mapping[Role, Schema],
    key: Mapping[str, str],
    pairs: Sequence[tuple[Row, Row]],
) -> dict[Role, dict[str, object]]:
    """Puts such entries in place of those that agree less well. Returns the settings that they need."""
    settings: dict[Role, dict[str, object]] = {role: {} for role in ROLES}
    for at, (role, other) in enumerate(zip(ROLES, ROLES[::-1], strict=True)):
        keyed = [*(key, key.values())[at]], [*(key.values(), key)[at]]
        rows = [(pair[at], pair[1 - at]) for pair in pairs]
        readings = list(_readings(role, schemas[role], schemas[other], keyed[0], [own for own, _ in rows]))
        for theirs in _numbers(schemas[other], keyed[1]) if readings and rows else ():
            shares = [sum(each.value(own) == number(row[theirs]) for own, row in rows) / len(rows) for each in readings]
            best, old = readings[shares.index(max(shares))], [e for e in entries if getattr(e, other) == theirs]
            held = sum(number(own[getattr(e, role)]) == number(row[theirs]) for e in old for own, row in rows) / len(
                rows
            )
            # A namesake that disagrees is the fault to find, so no other columns may stand in for it.
            is_displaced = any(getattr(e, role) != best.column and are_namesakes(e.source, e.target) for e in old)
            if max(shares) >= RENAMED_FROM_SHARE and max(shares) > held and not is_displaced:
                source, target = (best.column, theirs) if role == "source" else (theirs, best.column)
                why = f"so {max(shares):.0%} of {len(rows):,} sampled rows agree"
                floats = schemas[other].columns[theirs].family is Family.FLOAT
                options = best.options | ({"as": "decimal"} if floats else {})
                entries[:] = [each for each in entries if each not in old and each.name != entry_name(theirs)]
                entries.append(ProposedColumn(entry_name(theirs), source, target, options, [why], max(shares)))
                settings[role] |= best.settings
    return settings


def _numbers(schema: Schema, key: Sequence[str]) -> list[str]:
    return [name for name, own in schema.columns.items() if own.family in NUMERIC and name not in key][:_TRIED_COLUMNS]


def _readings(role: Role, schema: Schema, other: Schema, key: Sequence[str], rows: Sequence[Row]) -> Iterator[_Reading]:
    """A credit, debit or sign is a column that the other side lacks. Or a formula could explain a fault away."""
    numbers, shared = _numbers(schema, key), set(map(loosely, other.columns))
    for credit, debit in permutations([name for name in numbers if loosely(name) not in shared], 2):
        signs = [_size(row, debit) < 0 for row in rows if _size(row, debit)]
        # With no debit at all, an amount that was wrongly set to 0 would pass for the debit of some other column.
        if signs and not any(_size(row, credit) and _size(row, debit) for row in rows):
            is_negative = 2 * sum(signs) > len(signs)  # by its own cells, and never by what would make the sides agree
            # Only a person can say that a minus is a reversal. Without the setting, a run stops and asks.
            debits: dict[str, object] = {"debits": "negative"} if is_negative else {}
            options = {f"{role}_credit": credit, f"{role}_debit": debit}
            yield _Reading(credit, options, debits, partial(_net, credit, debit, 1 if is_negative else -1))
    for sign in (
        name for name, own in schema.columns.items() if own.family is Family.TEXT and loosely(name) not in shared
    ):
        words = {(row[sign] or "").strip().lower() for row in rows}
        for negative, positive in (pair for pair in USUAL_MARKS if words <= set(map(str.lower, pair))):
            marks: dict[str, object] = {"negative_marks": [negative], "positive_marks": [positive]}
            for name in numbers:
                yield _Reading(name, {f"{role}_sign": sign}, marks, partial(_signed, name, sign, negative))


def _size(row: Row, name: str) -> Decimal:
    return number(row[name]) or Decimal(0)


def _net(credit: str, debit: str, sign: int, row: Row) -> Decimal:
    return _size(row, credit) + sign * _size(row, debit)


def _signed(name: str, sign: str, negative: str, row: Row) -> Decimal:
    return _size(row, name) * (-1 if (row[sign] or "").strip().lower() == negative.lower() else 1)
