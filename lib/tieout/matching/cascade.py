"""Takes both sides' rows through the matches by hand and then the rules, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import pyarrow as pa

from tieout.control.matching import BY_HAND, Rule
from tieout.diff.expressions import any_of, business_day, exact
from tieout.diff.workbench import Workbench
from tieout.evidence.records.matching import HandMatchStatus
from tieout.matching import batches, charges, leftovers, singles
from tieout.matching.terms import MATCHED, OUTCOME, Terms, equal
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, plain
from tieout.model.period import Period
from tieout.model.plan import ROLES, Role


@dataclass(frozen=True)
class MatchingOutcome:
    """Each row that was read is in one of these."""

    matched: str
    left: str  # with its `class`


def typed(terms: Terms, loaded: Sequence[tuple[Role, str]]) -> str:
    """The loaded tables as one, with `side`, `key`, `day`, `amount`, `currency` and whether the key `is_whole`."""
    plan, dialect = terms.plan, terms.dialect
    assert plan.period
    assert plan.amount
    slots = ", ".join(map(plan.slot, plan.columns))
    parts = [f"CAST({plan.slot(column)} AS STRING)" for column in plan.key]
    day = business_day(dialect, plan, plan.slot(plan.period))
    amount = exact(dialect, plan.slot(plan.amount), plan.amount, rounded=plan.amount.is_rounded_in_sums)
    both = " UNION ALL ".join(f"SELECT '{role}' AS side, {slots} FROM {table}" for role, table in loaded)
    return (
        f"SELECT side, {parts[0] if len(parts) == 1 else dialect.json_array(parts)} AS key, "
        "IF(LENGTH(dated) = 10 AND dated BETWEEN '1900' AND '3000', TRY_CAST(dated AS DATE), NULL) AS day, "
        f"TRY_CAST({amount} AS {terms.money_type}) AS amount, "
        f"CAST({plan.slot(plan.currency) if plan.currency else 'NULL'} AS STRING) AS currency, {slots}, "
        f"NOT {any_of(f'{part} IS NULL' for part in parts)} AS is_whole "
        f"FROM (SELECT *, {day} AS dated FROM ({both}))"
    )


def repeated_keys(terms: Terms, rows: str, elsewhere: Sequence[str]) -> str:
    """A query for the `side` and `key` of each row that shares its key, here or, by those tables, on another day."""
    may_repeat = any_of(f"side = '{role}'" for role in ROLES if role not in terms.unique)
    here = f"SELECT side, key FROM {rows} WHERE is_whole AND {may_repeat} GROUP BY side, key HAVING COUNT(*) > 1"
    return " UNION ".join([here, *(f"SELECT side, key FROM {table}" for table in elsewhere)])


def stacked(tables: Sequence[str]) -> str:
    return f"({' UNION ALL '.join(f'SELECT * FROM {table}' for table in tables)})"


def decide(
    bench: Workbench,
    terms: Terms,
    tables: Sequence[str],
    elsewhere: Sequence[str],
    reported: str,
    rules: Sequence[Rule],
    by_hand: Sequence[HandMatchStatus],
) -> MatchingOutcome:
    """`tables` are `typed`, and hold all the rows of the days that were read."""
    rows = stacked(tables)
    repeated = bench.keep(repeated_keys(terms, rows, elsewhere))
    named = (
        f"(SELECT p.*, COALESCE({reported}, FALSE) AS reported, day AS since, day AS until, CAST(NULL AS DATE) AS due, "
        f"CASE WHEN NOT is_whole THEN '{Class.NULL_KEY}' WHEN r.twice IS NOT NULL THEN '{Class.DUPLICATE_KEY}' END "
        f"AS state FROM {rows} p LEFT JOIN (SELECT side AS whose, key AS twice FROM {repeated}) r "
        "ON p.side = r.whose AND p.key = r.twice)"
    )
    steps = [named]
    if by_hand:
        steps.append(_doubted(terms, _by_hand(bench, terms, _unclaimed(terms, named), by_hand)))
    in_doubt = any(_is_partly_read(match, terms.read) for match in by_hand)
    charged = []
    for rule in rules:
        pool = _unclaimed(terms, steps[-1])
        if rule.is_charge:
            charged.append(charges.apply(bench, terms, rule, pool))
            steps.append(_doubted(terms, charged[-1]))
        else:
            steps.append(_step(bench, terms, rule, pool, is_exact=rule is rules[0] and not in_doubt))
    matched = (f"SELECT {terms.pool}, {OUTCOME} FROM {step} WHERE state = '{MATCHED}'" for step in steps[1:])
    held = (f"SELECT {terms.pool}, state FROM {step} WHERE state != '{MATCHED}'" for step in steps)
    left = leftovers.classified(bench, terms, rules, _unclaimed(terms, steps[-1]), f"({' UNION ALL '.join(held)})")
    decided = f"({' UNION ALL '.join(matched)})", bench.keep(left)
    if charged:
        lines = f"SELECT * FROM {stacked(charged)} WHERE state = '{MATCHED}'"
        decided = charges.with_entries(bench, terms, rules, lines, *decided)
    return MatchingOutcome(*decided)


def _unclaimed(terms: Terms, step: str) -> str:
    return f"(SELECT {terms.pool} FROM {step} WHERE state IS NULL)"


def _step(bench: Workbench, terms: Terms, rule: Rule, pool: str, *, is_exact: bool) -> str:
    """`is_exact` says that each row is in the pool for certain."""
    if is_exact and not rule.many:  # more rows cannot rob a row of its candidates
        return singles.apply(bench, replace(terms, read=None), rule, pool)
    return _doubted(terms, (batches if rule.many else singles).apply(bench, terms, rule, pool))


def _doubted(terms: Terms, step: str) -> str:
    """A neighbour that may have been taken only for want of unread rows stays in the pool. If it then meets a
    reported row, that takes over its `since` and `until`, and those days are read."""
    outcome = OUTCOME.replace("state", f"IF(reported OR shown OR {terms.is_sure}, state, NULL) AS state")
    return f"(SELECT {terms.pool}, {outcome} FROM {step})"


def _is_partly_read(match: HandMatchStatus, read: Period | None) -> bool:
    return read is not None and len({read.first <= row.day <= read.last for row in match.rows if row.day}) > 1


def _by_hand(bench: Workbench, terms: Terms, pool: str, matches: Sequence[HandMatchStatus]) -> str:
    """One holds while each of its rows is as it was signed for. Those on days that were not read are taken to be:
    `since` and `until` get them read before the match is reported."""
    listed = bench.put(pa.Table.from_pylist([row for match in matches for row in _listed(match, terms.read)], _HAND))
    same = f"{equal(['side', 'key', 'day'], 'p', 'h')} AND p.amount = {terms.money('h.amount')}"
    account = f"COALESCE(CAST(p.{terms.plan.slot(terms.plan.account)} AS STRING), '')" if terms.plan.account else "''"
    found = bench.keep(
        "SELECT * FROM (SELECT h.*, COUNT(*) OVER (PARTITION BY h.match_id) AS present, "
        f"MIN({account}) OVER (PARTITION BY h.match_id) = MAX({account}) OVER (PARTITION BY h.match_id) AS is_one, "
        "MAX(IF(p.reported, 1, 0)) OVER (PARTITION BY h.match_id) = 1 AS shown "
        f"FROM {pool} p JOIN {listed} h ON {same} AND p.currency IS NOT DISTINCT FROM h.currency) "
        "WHERE present = wanted AND is_one"
    )
    return (
        f"(SELECT {terms.own()}, LEAST(p.since, h.since) AS since, GREATEST(p.until, h.until) AS until, p.due, "
        f"IF(h.match_id IS NULL, NULL, '{MATCHED}') AS state, '{BY_HAND}' AS rule, h.match_id, h.settled_on, "
        f"{terms.money(ZERO)} AS fee, {terms.money('h.gap')} AS gap, h.shown "
        f"FROM {pool} p LEFT JOIN {found} h ON {equal(['side', 'key'], 'p', 'h')})"
    )


_HAND = pa.schema(
    [
        *((name, pa.string()) for name in ("match_id", "side", "key", "amount", "currency", "settled_on", "gap")),
        *((name, pa.date32()) for name in ("day", "since", "until")),
        ("wanted", pa.int64()),
    ]
)


def _listed(match: HandMatchStatus, read: Period | None) -> list[Mapping[str, object]]:
    anchor, (since, until) = min(match.rows, key=lambda row: (row.side, row.day, row.key)), match.span
    wanted = sum(read is None or read.first <= (row.day or since) <= read.last for row in match.rows)
    shared = {"match_id": match.match_id, "settled_on": str(anchor.day), "since": since, "until": until}
    return [
        dict(row)
        | shared
        | {"amount": plain(row.amount or ZERO), "gap": plain(match.difference if row is anchor else Decimal(0))}
        | {"wanted": wanted}
        for row in match.rows
    ]
