"""The bank's own charges, which need no partner; and the entries by which the books catch up with them later."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from tieout.control.matching import Rule
from tieout.diff.expressions import any_of
from tieout.diff.workbench import Workbench
from tieout.matching.terms import MARK, MATCHED, OUTCOME, SPAN, Terms, among, equal
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO
from tieout.model.plan import Kind, Role

# The whole text, apart from a date or a number. A payout may be a "Delivery fee", or a "Refund of account fee".
_NAMES_A_BANK_CHARGE = (
    "[^a-z]*(monthly )?((bank|account)[ _-]?(service )?(fees?|charges?)|frais bancaires"
    "|(bank|konto)[a-zü-]*(entgelte?|gebühr(en)?))[^a-z]*"
)
_BOOKED = pa.schema(
    [
        *((name, pa.string()) for name in ("entry", "rule", "match_id")),
        *((name, pa.date32()) for name in ("since", "until")),
    ]
)


def apply(bench: Workbench, terms: Terms, rule: Rule, pool: str) -> str:
    """Each charge is a match of its own, and all fee. If an account's charges of a day pass the cap, none is one."""
    group, takes = [*terms.identity(rule), "day"], _takes(terms, rule, "source")
    days = bench.keep(
        f"SELECT {', '.join(group)}, SUM(ABS(amount)) <= {terms.money(rule.most_charges)} AS is_within, {SPAN} "
        f"FROM {pool} p WHERE {takes} GROUP BY {', '.join(group)}"
    )
    alone = f"{MARK} AS mark, {MARK} AS anchor, -amount AS all_fees, amount AS net, reported AS any_reported"
    outcome = terms.outcome(rule, f"IF(d.is_within, '{MATCHED}', NULL)", "p")
    return (
        f"(SELECT {terms.own()}, LEAST(p.since, d.since) AS since, GREATEST(p.until, d.until) AS until, p.due, "
        f"{outcome} FROM (SELECT *, {alone} FROM {pool}) p LEFT JOIN {days} d ON {takes} AND {equal(group, 'p', 'd')})"
    )


def with_entries(
    bench: Workbench, terms: Terms, every_rule: Sequence[Rule], charges: str, matched: str, left: str
) -> tuple[str, str]:
    """Return the matched and the left rows, once each overdue row of the books has taken a charge of its amount.

    An entry takes the latest charge that no earlier one has. That depends only on the days between the two, so a
    charge that recurs links no days together. The charge's own day needs no new run: the entry settles on its own.
    """
    rules = [rule for rule in every_rule if rule.is_charge]
    may_book = [_may_book(terms, rule, every_rule) for rule in rules]
    is_entry = f"p.class = '{Class.MISSING_IN_SOURCE}' AND {any_of(may_book)}"
    if not bench.fetch(f"SELECT key FROM {left} p WHERE reported AND {is_entry} LIMIT 1").num_rows:
        return matched, left
    alike, charges = [*terms.identity(rules[0]), "amount"], bench.keep(charges)
    kin = terms.dialect.json_array([f"CAST({name} AS STRING)" for name in alike])
    shared = f"{kin} AS kin, key, day, since, until"
    flags = "".join(f", {condition} AS r{at}" for at, condition in enumerate(may_book))
    # A row that is still in transit may yet turn out to be an entry, so its charge is kept for it.
    waiting = bench.keep(
        f"SELECT * FROM {left} WHERE side = 'target' AND class IN ('{Class.MISSING_IN_SOURCE}', '{Class.IN_TRANSIT}')"
    )
    entries = bench.fetch(f"SELECT {shared}, class{flags} FROM {among(waiting, charges, alike)} p").to_pylist()
    lines = bench.fetch(f"SELECT {shared}, rule, match_id FROM {among(charges, waiting, alike)} p")
    booked = bench.put(pa.Table.from_pylist(list(_booked(rules, lines.to_pylist(), entries)), _BOOKED))

    reach = f"IF({is_entry}, p.day - {max(rule.days_to_book for rule in rules)}, NULL)"
    rows = bench.keep(
        f"SELECT {terms.own()}, LEAST(p.since, b.since, {reach}) AS since, GREATEST(p.until, b.until) AS until, "
        f"p.class, b.rule, b.match_id FROM {left} p LEFT JOIN {booked} b ON {is_entry} AND p.key = b.entry"
    )
    shown = OUTCOME.replace("shown", "shown OR taken IS NOT NULL AS shown")
    return (
        f"(SELECT {terms.pool}, {shown} FROM {matched} m LEFT JOIN (SELECT match_id AS taken FROM {rows} "
        "WHERE reported AND match_id IS NOT NULL) t ON m.match_id = t.taken UNION ALL "
        f"SELECT {terms.own()}, since, until, day, '{MATCHED}', rule, match_id, CAST(day AS STRING), amount, "
        f"{terms.money(ZERO)}, reported FROM {rows} p WHERE match_id IS NOT NULL)",
        f"(SELECT {terms.own()}, since, until, class FROM {rows} p WHERE match_id IS NULL)",
    )


def _takes(terms: Terms, rule: Rule, role: Role) -> str:
    return f"({terms.takes(rule, role, 'p.')} AND ABS(p.amount) <= {terms.money(rule.charges_up_to or ZERO)})"


def _may_book(terms: Terms, rule: Rule, every_rule: Sequence[Rule]) -> str:
    """Write the SQL for whether a row of the books can be the entry for one of the rule's charges.

    An equal amount is not enough, or a payout of 9.50 that never reached the bank would hide behind a fee of 9.50.
    So without `target_like`, a row that another rule looks for by its reference must say that it is the bank's.
    """
    takes, plan, account = _takes(terms, rule, "target"), terms.plan, set(terms.identity(rule))
    by_reference = (each for each in every_rule if each.is_two_sided and set(terms.same(each)) - account)
    if rule.target_like or not (is_expected := [terms.takes(each, "target", "p.") for each in by_reference]):
        return takes
    apart = (plan.account, plan.currency)
    texts = [f"p.{plan.slot(c)}" for c in plan.columns if c.kind is Kind.TEXT and not c.mask and c not in apart]
    says_so = (terms.dialect.matches(terms.dialect.lower(text), _NAMES_A_BANK_CHARGE) for text in texts)
    return f"({takes} AND {any_of([f'NOT COALESCE({any_of(is_expected)}, FALSE)', *says_so])})"


def _booked(
    rules: Sequence[Rule], charges: list[dict[str, Any]], entries: list[dict[str, Any]]
) -> Iterator[dict[str, object]]:
    """Yield each entry with the charge that it takes, if any, and with the days on which that choice depends."""
    places, longest = {rule.name: at for at, rule in enumerate(rules)}, max(rule.days_to_book for rule in rules)
    free, spans = defaultdict[str, list[dict[str, Any]]](list), defaultdict[str, dict[Any, set[Any]]](dict)
    for row in (*charges, *entries):
        spans[row["kin"]].setdefault(row["day"], set()).update((row["since"], row["until"]))
    for row in sorted([*charges, *entries], key=lambda row: (row["day"], "class" in row, row["key"])):
        own = free[row["kin"]]
        if "class" not in row:
            own.append(row)
            continue
        at = next((at for at in reversed(range(len(own))) if row[f"r{places[own[at]['rule']]}"]), None)
        charge = {} if at is None else own.pop(at)
        if charge and (row["day"] - charge["day"]).days > rules[places[charge["rule"]]].days_to_book:
            charge = {}
        ends = [end for day, on in spans[row["kin"]].items() if 0 <= (row["day"] - day).days <= longest for end in on]
        yield {"entry": row["key"], "since": min(ends), "until": max(ends)} | {
            name: charge.get(name) for name in ("rule", "match_id")
        }
