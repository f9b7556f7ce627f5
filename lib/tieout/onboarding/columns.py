"""Pairs the columns of two tables, from their names and a sample of paired rows.

A column that disagrees is the one that matters most. So any sign that two columns belong together pairs them, and the
run then fails on the values. Only a column with no such sign is left out.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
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
_CURRENCIES = "usd eur gbp chf cad aud nzd jpy cny inr brl mxn sek nok dkk pln sgd hkd zar dollars euros"
_WHOLE_UNITS = {*_CURRENCIES.split(), "major"}
_CURRENCY_WORDS = {*_WHOLE_UNITS, "local"}
_TIME_WORDS = {"at", "on", "ts", "timestamp", "time", "datetime", "date", "dt", "utc"}
_WIDEST_ZONE = timedelta(hours=14)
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


class _Sign(NamedTuple):
    rank: tuple[float, ...]  # the higher, the stronger
    in_words: str
    loses_the_time: bool  # one is a timestamp, and the other only a date
    agrees: bool  # in each sampled row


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
    for ours, (theirs, reason) in _renamed(source, target, left, free, pairs).items():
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


def _renamed(
    source: Schema, target: Schema, left: Sequence[str], free: Sequence[str], pairs: Sequence[tuple[Row, Row]]
) -> dict[str, tuple[str, str]]:
    """Give columns of the source their partners under other names, each with the sign that they belong together.

    Values alone could explain a fault away. If `order_amount` was filled from `list_price` by mistake, they would pair
    those two and leave `amount` out. So a column that is left over takes its namesake from one less like it.
    """
    apart = {names: n for names in product(left, free) if (n := _words_apart(source, target, *names)) is not None}
    # If `fee` has the values of `order_tax`, and `tax` those of `order_fee`, the columns were swapped. That is a fault.
    crossed = {(ours, theirs) for ours, _ in apart for _, theirs in apart} - apart.keys()
    # Many times of a row share their day, so a date that has a namesake goes to no other column.
    dates = {theirs for _, theirs in apart if target.columns[theirs].family is Family.DATE}
    crossed |= set(product(left, dates)) - apart.keys()
    signs = {
        names: sign
        for names in product(left, free)
        if names not in crossed and (sign := _sign_of_a_rename(source, target, *names, pairs))
    }
    in_own_currency = [(ours, theirs) for ours, theirs in signs if _currencies(ours) & _currencies(theirs)]
    with_own_time = [(ours, theirs) for (ours, theirs), sign in signs.items() if not sign.loses_the_time]

    def is_second_best(ours: str, theirs: str) -> bool:
        """So is a column in another currency, if either has a partner in its own. And so is a date that is derived
        from a timestamp, if the timestamp has a copy: one with its name, or any if the date is right."""
        if signs[ours, theirs].loses_the_time:
            return any(own[0] == ours and (own in apart or signs[ours, theirs].agrees) for own in with_own_time)
        is_converted = _currencies(ours) and _currencies(theirs) and (ours, theirs) not in in_own_currency
        return bool(is_converted) and any(own[0] == ours or own[1] == theirs for own in in_own_currency)

    ranks = {names: (not is_second_best(*names), sign.rank) for names, sign in signs.items()}
    by_name: list[tuple[str, str]] = []
    while True:
        owners: dict[str, str] = {}
        for ours, theirs in (*by_name, *sorted(ranks, key=ranks.__getitem__, reverse=True)):
            if theirs not in owners and ours not in owners.values():
                owners[theirs] = ours
        claims = [
            (ours, theirs)
            for (ours, theirs), words in apart.items()
            if ours not in owners.values()
            and (ours, theirs) not in by_name
            and words < apart.get((owners[theirs], theirs), words + 1)
        ]
        if not claims:
            return {ours: (theirs, signs[ours, theirs].in_words) for theirs, ours in owners.items()}
        by_name.insert(0, min(claims, key=apart.__getitem__))


def _reasons(entry: ProposedColumn, fit: _Fit, sign: str | None, sampled: int) -> Iterator[str]:
    """Say what is a guess in the entry, for the person who confirms it."""
    if loosely(entry.source) != loosely(entry.target):
        agree = f"{fit.share:.0%} of {sampled:,} sampled rows agree"
        yield (
            f"renamed, because {agree}"
            if fit.share >= RENAMED_FROM_SHARE or not sign
            else f"renamed, because {sign}; but only {agree}"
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
) -> _Sign | None:
    """Return the strongest sign that `theirs` is `ours` under another name."""
    fit = _fit(source, target, ours, theirs, pairs)
    families = {source.columns[ours].family, target.columns[theirs].family}
    fewer, more = sorted((_words(ours), _words(theirs)), key=len)
    are_measures = families <= NUMERIC and not (fewer | more) & _REFERENCES
    together = _correlation(fit.values) if are_measures else 0.0
    apart = _words_apart(source, target, ours, theirs)
    signs = {
        "the names nearly match": apart is not None and apart < 1,
        # A column with one value throughout would agree with any other that has that value.
        "most values agree": fit.share >= RENAMED_FROM_SHARE and len({row[ours] for row, _ in pairs}) > 1,
        "the names are alike": apart is not None,
        "some values agree": fit.share >= _PARTLY and len(set(fit.agreeing)) >= _FEWEST_VALUES,
        "the values rise and fall together": together >= _CORRELATED,
        "the times are a time zone apart": families <= MOMENTS and _are_a_zone_apart(fit.values),
        "both names speak of money": are_measures and all(re.search(MONEY_WORDS, loosely(n)) for n in (ours, theirs)),
        "both names have the same currency": are_measures and bool(_currencies(ours) & _currencies(theirs)),
    }
    strongest = next((at for at, holds in enumerate(signs.values()) if holds), None)
    if strongest is None:
        return None
    rank = -strongest, -(apart or 0) * (strongest == 0), fit.share, together, -len(more - fewer)
    return _Sign(rank, list(signs)[strongest], loses_the_time=fit.options.get("as") == "date", agrees=fit.share == 1)


def _words(name: str) -> set[str]:
    return set(loosely(name).split("_")) - {""}


def _currencies(name: str) -> set[str]:
    return _words(name) & _CURRENCY_WORDS


def are_namesakes(ours: str, theirs: str) -> bool:
    """Tell whether two amounts have the same name, apart from their units and currencies."""
    return _words(ours) ^ _words(theirs) <= _CURRENCY_WORDS | _UNITS.keys()


def _words_apart(source: Schema, target: Schema, ours: str, theirs: str) -> float | None:
    """If one name has all the words of the other, count its further words. A unit is none, and a currency is half.

    From `amount_cents`, `amount` is 0, `amount_usd` is 0.5 and `order_amount` is 1. From `amount_usd`, `amount_eur` is
    1 and `order_amount` is 1.5. `created_ts` is 0 from `created_at`. `store_id` is like neither `store` nor `id`, and
    a text `status_name` is not like a number `status`.
    """
    families = {source.columns[ours].family, target.columns[theirs].family}
    names = _words(ours), _words(theirs)
    currencies = _CURRENCY_WORDS if families & NUMERIC else set()
    bare = [name - (_TIME_WORDS if families <= MOMENTS else _UNITS.keys() | currencies) for name in names]
    fewer, more = sorted(bare if all(bare) else names, key=len)
    if not fewer <= more or (more - fewer) & _REFERENCES or fewer <= _REFERENCES:
        return None
    apart = len(more - fewer - currencies) + len((names[0] ^ names[1]) & currencies) / 2
    return apart if apart < 1 or len(families) == 1 or families <= NUMERIC or families <= MOMENTS else None


def _are_a_zone_apart(values: Sequence[tuple[str, str]]) -> bool:
    """Tell whether most times differ by the same gap. Daylight saving time may change it for the rest."""
    gaps = Counter[timedelta]()
    for ours, theirs in set(values):
        with suppress(ValueError):
            gaps[datetime.fromisoformat(ours[:19]) - datetime.fromisoformat(theirs[:19])] += 1
    return any(abs(gap) <= _WIDEST_ZONE and n >= max(_FEWEST_VALUES, gaps.total() / 2) for gap, n in gaps.items())


def _factors(names: tuple[str, str], families: tuple[Family, Family]) -> list[dict[str, str]]:
    """List the ways in which two numbers may be scaled. The names and types decide that, and never the values.

    Otherwise an amount that is 100 times too high would be explained away. `amount_cents` against `amount_usd` must
    be divided by 100. An integer `amount` against a decimal one may be in cents, or may not.
    """
    units = [next((_UNITS[word] for word in _words(name) if word in _UNITS), None) for name in names]
    if units[0] != units[1] and all(units):
        return [{f"{role}_factor": str(unit) for role, unit in zip(ROLES, units, strict=True)}]
    if units[0] != units[1]:
        at = 0 if units[0] else 1
        scaled = {f"{ROLES[at]}_factor": str(units[at])}
        may_have_that_unit = families[1 - at] is Family.INTEGER and not _words(names[1 - at]) & _WHOLE_UNITS
        return [{}, scaled] if may_have_that_unit else [scaled]
    whole = [at for at, family in enumerate(families) if family is Family.INTEGER]
    is_money = any(re.search(MONEY_WORDS, loosely(name)) for name in names)
    may_be_cents = is_money and len(whole) == 1 and not any(units) and not _words(names[whole[0]]) & _WHOLE_UNITS
    return [{}, {f"{ROLES[whole[0]]}_factor": "0.01"}] if may_be_cents else [{}]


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
