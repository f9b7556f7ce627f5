"""Matching by brute force: every largest set of pairs is listed, and rows are judged by all of them."""

from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

import holidays


class Row(NamedTuple):
    side: str
    key: str
    day: date
    amount: Decimal
    currency: str = "EUR"
    reference: str | None = None
    batch: str | None = None


def after(day, count, calendar=None):
    if calendar and count:
        return holidays.financial_holidays(calendar).get_nth_working_day(day, count)
    return day + timedelta(days=count)


def settled(rule, total):
    fee = rule.get("fee", {})
    exact = abs(total) * Decimal(fee.get("percent", "0%")[:-1]) / 100 + Decimal(fee.get("fixed", 0))
    return total - exact.quantize(Decimal("0.01"), ROUND_HALF_UP)


def _alike(rule, source, target):
    first, last = (after(target.day, count, rule.get("calendar")) for count in rule["days"])
    same = all(getattr(source, name) and getattr(source, name) == getattr(target, name) for name in rule["same"])
    return same and first <= source.day <= last


def _fit(rule, sources, targets):
    source, target = (sum(row.amount for row in rows) for rows in (sources, targets))
    return abs(source - settled(rule, target)) <= Decimal(rule.get("tolerance", 0))


def _all_matchings(sources, edges):
    if not sources:
        return [frozenset()]
    own, rest = sources[0], _all_matchings(sources[1:], edges)
    return rest + [m | {(s, t)} for s, t in edges if s == own for m in rest if all(t != used for _, used in m)]


def _singles(rule, sources, targets):
    edges = [(s, t) for s in sources for t in targets if _alike(rule, s, t) and _fit(rule, [s], [t])]
    every = _all_matchings(sources, edges)
    most = max(map(len, every))
    largest = [each for each in every if len(each) == most]
    rows = {row for edge in edges for row in edge}
    spare = {row for each in largest for row in rows - {row for pair in each for row in pair}}
    ambiguous = spare | {row for edge in edges if spare & set(edge) for row in edge}
    groups = []
    for pair in {pair for each in largest for pair in each if not ambiguous & set(pair)}:
        joined = set(pair).union(*(group for group in groups if group & set(pair)))
        groups = [group for group in groups if not group & joined] + [joined]
    return groups, ambiguous


def _batches(rule, sources, targets):
    claims = []
    for one in sources if rule["many"] == "target" else targets:
        own = [s for s in sources if s == one or (one in targets and _alike(rule, s, one))]
        theirs = [t for t in targets if t == one or (one in sources and _alike(rule, one, t))]
        if own and theirs and _fit(rule, own, theirs):
            claims.append({*own, *theirs})
    shared = [claim for claim in claims if sum(bool(claim & other) for other in claims) > 1]
    return [claim for claim in claims if claim not in shared], set().union(*shared)


def fates(rules, rows):
    """Once every window has closed: each match as its rule and its rows, and each other row's class."""
    left, matches, classes = list(rows), set(), {}
    for rule in rules:
        groups, ambiguous = [], set()
        for currency in {row.currency for row in left}:
            sides = ([r for r in left if (r.side, r.currency) == (side, currency)] for side in ("source", "target"))
            own, undecided = (_batches if "many" in rule else _singles)(rule, *sides)
            groups, ambiguous = groups + own, ambiguous | undecided
        matches |= {(rule["name"], frozenset((row.side, row.key) for row in group)) for group in groups}
        classes |= {(row.side, row.key): "ambiguous" for row in ambiguous}
        left = [row for row in left if row not in ambiguous and not any(row in group for group in groups)]
    for row in left:
        pairs = ((row, other) if row.side == "source" else (other, row) for other in left if other.side != row.side)
        differs = any(rule["same"] and _alike(rule, *pair) for pair in pairs for rule in rules)
        missing = "missing_in_target" if row.side == "source" else "missing_in_source"
        classes[row.side, row.key] = "value_mismatch" if differs else missing
    return matches, classes
