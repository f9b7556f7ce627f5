"""What is still open of a reference that both sides have: an invoice paid in part, or two rows 7.83 apart."""

from collections import defaultdict
from collections.abc import Sequence

from tieout.control.matching import Rule
from tieout.diff.expressions import any_of
from tieout.diff.workbench import Workbench
from tieout.evidence.records.matching import Remainder
from tieout.matching.terms import Terms, equal
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, minus
from tieout.model.plan import ROLES
from tieout.runtime.location import Location
from tieout.tables.groups import GROUP_SCHEMA, GROUPS

_LARGEST, _KEYS = 100, 50


def remainders(
    bench: Workbench, terms: Terms, rules: Sequence[Rule], listed: str, left: str, folder: Location
) -> tuple[Remainder, ...]:
    """Group the `left` rows by reference, where one of them is `listed`. A row counts under the first rule that can.

    A rule with no reference groups only its ambiguous rows, by their amount. All the groups are written to the
    folder, and the largest are returned.
    """
    kinds = f"class IN ('{Class.VALUE_MISMATCH}', '{Class.IN_TRANSIT}', '{Class.AMBIGUOUS}')"
    two_sided = (rule for rule in reversed(rules) if rule.is_two_sided)
    named = {(*terms.identity(rule), *([] if rule.same else ["amount"])): rule for rule in two_sided}
    if not named or not bench.fetch(f"SELECT key FROM {left} WHERE side = 'source' AND {kinds} LIMIT 1").num_rows:
        return ()
    rows, parts = f"(SELECT * FROM {left} WHERE {kinds})", []
    for at, (identity, rule) in enumerate(reversed(named.items())):
        keys, takes = ", ".join(identity), any_of(terms.takes(rule, role) for role in ROLES)
        takes = takes if rule.same else f"{takes} AND class = '{Class.AMBIGUOUS}'"
        both = bench.keep(f"SELECT {keys} FROM {rows} WHERE {takes} GROUP BY {keys} HAVING MIN(side) != MAX(side)")
        name = terms.dialect.json_array([f"'{at}'", *(f"CAST({each} AS STRING)" for each in identity)])
        on = equal(identity, "p", "b")
        parts.append(
            f"SELECT {name} AS name, side, key, day, since, until, amount, currency, class "
            f"FROM {rows} p SEMI JOIN {both} b ON {on}"
        )
        rows = f"(SELECT * FROM {rows} p ANTI JOIN {both} b ON {on})"
    grouped = bench.keep(
        f"SELECT p.*, l.key IS NOT NULL AS is_listed FROM ({' UNION ALL '.join(parts)}) p "
        f"LEFT JOIN {listed} l ON {equal(['side', 'key'], 'p', 'l')}"
    )
    sums = ", ".join(f"{terms.money(f'SUM(IF(side = {role!r}, amount, 0))')} AS {role}" for role in ROLES)
    gross = terms.money(f"SUM(IF(is_listed AND class = '{Class.VALUE_MISMATCH}', ABS(amount), 0))")
    groups = bench.keep(
        f"SELECT name, MIN(side || ':' || key) AS group_id, MIN(currency) AS currency, COUNT(*) AS n, {sums}, "
        f"{gross} AS gross FROM {grouped} GROUP BY name HAVING MAX(IF(is_listed, 1, 0)) = 1"
    )
    delta = "CAST(COALESCE(IF(side = 'source', -amount, amount), 0) AS DECIMAL(38, 18)) AS amount_delta"
    members = f"side, key, group_id, {delta}, day, since, until"
    bench.write(f"SELECT {members} FROM {grouped} JOIN {groups} USING (name)", GROUP_SCHEMA, folder / GROUPS)
    largest = bench.keep(f"SELECT * FROM {groups} ORDER BY ABS(target - source) DESC, name LIMIT {_LARGEST}")
    ranked = f"SELECT p.*, ROW_NUMBER() OVER (PARTITION BY name, side ORDER BY day, key) AS nth FROM {grouped} p"
    first = bench.fetch(f"SELECT * FROM ({ranked} WHERE name IN (SELECT name FROM {largest})) WHERE nth <= {_KEYS}")
    keys_of = defaultdict(list)
    for row in sorted(first.to_pylist(), key=lambda row: row["nth"]):
        keys_of[row["name"], row["side"]].append(row["key"])
    found = (
        Remainder(
            source_keys=tuple(keys_of[each["name"], "source"]),
            target_keys=tuple(keys_of[each["name"], "target"]),
            rows=each["n"],
            currency=each["currency"],
            source=each["source"],
            target=each["target"],
            remainder=minus(each["target"], each["source"]),
            listed_gross=each["gross"] or ZERO,
        )
        for each in bench.fetch(f"SELECT * FROM {largest}").to_pylist()
    )
    return tuple(sorted(found, key=lambda each: (-abs(each.remainder), each.source_keys)))
