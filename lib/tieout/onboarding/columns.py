"""Pairs the columns of two tables, from their names and a sample of paired rows.

A column that disagrees is the one that matters most. So any sign that two columns belong together pairs them, and the
run then fails on the values. Only a column with no such sign is left out.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, count, product
from statistics import StatisticsError, correlation
from typing import NamedTuple

from tieout.model.plan import MOMENTS, NATURAL_KIND, ROLES, Family, Kind
from tieout.onboarding.proposals import (
    MONEY_WORDS,
    NUMERIC,
    RENAMED_FROM_SHARE,
    ProposedColumn,
    Row,
    entry_name,
    number,
)
from tieout.sql.dialect import CONVERTS_FROM
from tieout.sql.schema import Schema, loosely

_UNITS = dict.fromkeys(("cents", "cent", "minor", "pence"), "0.01") | {"mills": "0.001", "micros": "0.000001"}
_WHOLE_UNITS = {"usd", "eur", "gbp", "chf", "dollars", "euros", "major"}
_REFERENCES = {"id", "key", "sk"}
_FEWEST_VALUES = 5  # distinct ones. With fewer, two columns may agree or move together by chance
_PARTLY = 0.2  # of the sampled rows
_CORRELATED = 0.9


class _Fit(NamedTuple):
    """How well the sampled values of two columns agree, under the plainest options that suit most rows."""

    options: dict[str, str]
    values: Sequence[tuple[str, str]]  # of the rows in which neither is NULL
    agreeing: Sequence[tuple[str, str]]

    @property
    def share(self) -> float:
        return len(self.agreeing) / max(len(self.values), 1)


def entries(
    source: Schema, target: Schema, key: Mapping[str, str], pairs: Sequence[tuple[Row, Row]]
) -> list[ProposedColumn]:
    """Return the `columns` of a control. `key` maps the source's key columns to the target's."""
    partners, why = dict(key), dict[str, str]()
    for ours in source.columns:
        if ours not in partners and (theirs := target.find(ours)) and theirs not in partners.values():
            partners[ours] = theirs
    free = [theirs for theirs in target.columns if theirs not in partners.values()]
    left = [ours for ours in source.columns if ours not in partners]
    alike = {(ours, theirs) for ours in left for theirs in free if _have_alike_names(source, target, ours, theirs)}
    # If `fee` has the values of `tax_usd`, and `tax` those of `fee_usd`, the columns were swapped. That is a fault.
    crossed = {(ours, theirs) for ours, _ in alike for _, theirs in alike} - alike
    signs = [
        (*sign, ours, theirs)
        for ours, theirs in product(left, free)
        if (ours, theirs) not in crossed and (sign := _sign_of_a_rename(source, target, ours, theirs, pairs))
    ]
    for _, reason, ours, theirs in sorted(signs, key=lambda sign: sign[0], reverse=True):
        if ours not in partners and theirs not in partners.values():
            partners[ours], why[ours] = theirs, reason
    found: list[ProposedColumn] = []
    for ours in (name for name in source.columns if name in partners):
        names = chain((entry_name(ours), ours), (f"{entry_name(ours)}_{n}" for n in count(2)))
        name = next(name for name in names if all(entry.name != name for entry in found))
        fit, types = (
            _fit(source, target, ours, partners[ours], pairs),
            (source.columns[ours], target.columns[partners[ours]]),
        )
        found.append(ProposedColumn(name, ours, partners[ours], dict(fit.options), [], fit.share, types))
        found[-1].reasons += _reasons(found[-1], fit, why.get(ours), len(pairs))
    return found


def _reasons(entry: ProposedColumn, fit: _Fit, sign: str | None, sampled: int) -> Iterator[str]:
    """Say what is a guess in the entry, for the person who confirms it."""
    if loosely(entry.source) != loosely(entry.target):
        agree = f"{fit.share:.0%} of {sampled:,} sampled rows agree"
        yield (
            f"renamed, because {agree}"
            if fit.share >= RENAMED_FROM_SHARE or not sign
            else f"renamed, because {sign}, but {agree}"
        )
    if any(option.endswith("_factor") for option in fit.options):
        yield "its name or its type suggests another unit"
    if ways := [
        way for option, way in (("trim", "outer spaces"), ("ignore_case", "letter case")) if option in fit.options
    ]:
        differing = sum(ours != theirs for ours, theirs in fit.agreeing)
        yield f"{differing:,} of {len(fit.values):,} sampled values differ only in {' or '.join(ways)}"
        yield "remove the option if that is a fault"
    if "as" in fit.options:
        yield f"{entry.types[0].name} against {entry.types[1].name}"


def _sign_of_a_rename(
    source: Schema, target: Schema, ours: str, theirs: str, pairs: Sequence[tuple[Row, Row]]
) -> tuple[tuple[float, ...], str] | None:
    """Return how strong the sign is that `theirs` is `ours` under another name, and the sign in words."""
    fit = _fit(source, target, ours, theirs, pairs)
    families = {source.columns[ours].family, target.columns[theirs].family}
    fewer, more = sorted((_words(ours), _words(theirs)), key=len)
    are_measures = families <= NUMERIC and not (fewer | more) & _REFERENCES
    together = _correlation(fit.values) if are_measures else 0.0
    signs = {
        # A column with one value throughout would agree with any other that has that value.
        "most values agree": fit.share >= RENAMED_FROM_SHARE and len({row[ours] for row, _ in pairs}) > 1,
        "the names are alike": _have_alike_names(source, target, ours, theirs),
        "some values agree": fit.share >= _PARTLY and len(set(fit.agreeing)) >= _FEWEST_VALUES,
        "the values rise and fall together": together >= _CORRELATED,
        "both names speak of money": are_measures and all(re.search(MONEY_WORDS, loosely(n)) for n in (ours, theirs)),
    }
    strongest = next((at for at, holds in enumerate(signs.values()) if holds), None)
    if strongest is None:
        return None
    return (-strongest, fit.share, together, -len(more - fewer)), list(signs)[strongest]


def _words(name: str) -> set[str]:
    return set(loosely(name).split("_")) - {""}


def _have_alike_names(source: Schema, target: Schema, ours: str, theirs: str) -> bool:
    """Tell whether one name has all the words of the other, apart from its unit, and their types are alike.

    `amount_usd` is like `amount` and like `amount_cents`. `store_id` is neither like `store` nor like `id`.
    """
    fewer, more = sorted((_words(name) - _UNITS.keys() or _words(name) for name in (ours, theirs)), key=len)
    families = {source.columns[ours].family, target.columns[theirs].family}
    is_a_reference = (more - fewer) & _REFERENCES or fewer <= _REFERENCES
    return fewer <= more and not is_a_reference and (len(families) == 1 or families <= NUMERIC or families <= MOMENTS)


def _factors(names: tuple[str, str], families: tuple[Family, Family]) -> list[dict[str, str]]:
    """List the ways in which two numbers may be scaled. The names and types decide that, and never the values.

    Otherwise an amount that is 100 times too high would be explained away. `amount_cents` against `amount_usd` must
    be divided by 100. An integer `amount` against a decimal one may be in cents, or may not.
    """
    units = [next((_UNITS[word] for word in _words(name) if word in _UNITS), None) for name in names]
    if units[0] != units[1] and not all(units):
        at = 0 if units[0] else 1
        scaled = {f"{ROLES[at]}_factor": str(units[at])}
        may_have_that_unit = families[1 - at] is Family.INTEGER and not _words(names[1 - at]) & _WHOLE_UNITS
        return [{}, scaled] if may_have_that_unit else [scaled]
    whole = [role for role, family in zip(ROLES, families, strict=True) if family is Family.INTEGER]
    is_money = any(re.search(MONEY_WORDS, loosely(name)) for name in names)
    return [{}, {f"{whole[0]}_factor": "0.01"}] if is_money and len(whole) == 1 and not any(units) else [{}]


def _correlation(values: Sequence[tuple[str, str]]) -> float:
    """Return a number from 0 to 1. A flipped sign counts as much as a wrong factor."""
    numbers = {(float(a), float(b)) for x, y in values if (a := number(x)) is not None and (b := number(y)) is not None}
    with suppress(StatisticsError):  # one of them is constant
        if len(numbers) >= _FEWEST_VALUES:
            return abs(correlation([a for a, _ in numbers], [b for _, b in numbers]))
    return 0.0


def _fit(source: Schema, target: Schema, ours: str, theirs: str, pairs: Sequence[tuple[Row, Row]]) -> _Fit:
    families = source.columns[ours].family, target.columns[theirs].family
    values = [(left, right) for a, b in pairs if (left := a[ours]) is not None and (right := b[theirs]) is not None]
    fits = [
        _Fit(options, values, [pair for pair in values if _agrees(*pair, options, bool(set(families) & NUMERIC))])
        for options in _readings(*families, (ours, theirs))
    ]
    # Looser options than most rows need would hide the few rows that differ.
    return next((fit for fit in fits if fit.share >= RENAMED_FROM_SHARE), fits[0])


def _readings(source: Family, target: Family, names: tuple[str, str]) -> Iterator[dict[str, str]]:
    """Yield the options under which two columns could be compared, the plainest first."""
    families = {source, target}
    kinds = {NATURAL_KIND.get(family) for family in families}
    if families <= NUMERIC:
        base = {"as": "decimal"} if Family.FLOAT in families and len(families) > 1 else {}
        yield from (base | factor for factor in _factors(names, (source, target)))
    elif families == {Family.TEXT}:
        yield from ({}, {"trim": "true"}, {"ignore_case": "true"}, {"trim": "true", "ignore_case": "true"})
    elif (len(kinds) == 1 and None not in kinds) or kinds == {Kind.UUID, Kind.TEXT}:
        yield {}
    elif families <= MOMENTS:
        yield {"as": "date"}
    else:
        natural = NATURAL_KIND.get(target if source is Family.TEXT or target is Family.BOOLEAN else source)
        kind = Kind.DECIMAL if natural is Kind.INTEGER else natural
        offered = (
            kind is not None and kind not in (Kind.TIME, Kind.BINARY, Kind.INTERVAL) and families <= CONVERTS_FROM[kind]
        )
        yield {"as": str(kind) if offered else "text"}


def _agrees(ours: str, theirs: str, options: Mapping[str, str], numeric: bool) -> bool:
    if options.get("as") == "date":
        return ours[:10] == theirs[:10]
    if "trim" in options:
        ours, theirs = ours.strip(" "), theirs.strip(" ")
    if "ignore_case" in options:
        ours, theirs = ours.lower(), theirs.lower()
    left, right = number(ours), number(theirs)
    if not numeric or left is None or right is None:
        return ours == theirs
    # Within a cent, so that the very drift which is sought does not hide the correspondence.
    gap = left * Decimal(options.get("source_factor", 1)) - right * Decimal(options.get("target_factor", 1))
    return abs(gap) < Decimal("0.01")
