"""Gives each row that no rule has matched its class."""

from collections.abc import Sequence

from tieout.control.matching import Rule
from tieout.diff.expressions import any_of
from tieout.diff.workbench import Workbench
from tieout.matching.terms import SPAN, WAITING, Terms, among, equal
from tieout.model.discrepancy import Class
from tieout.model.plan import ROLES


def classified(bench: Workbench, terms: Terms, rules: Sequence[Rule], unclaimed: str, held: str) -> str:
    """`held` are the rows that already have a `state`. One that no rule looks at has the first rule's window."""
    two_sided = [rule for rule in rules if rule.is_two_sided]
    usual = terms.window(two_sided[0], 1, "side = 'source'") if two_sided else "day"
    due = f"COALESCE(due, IF(amount IS NULL, NULL, {usual}))"
    rows = f"(SELECT {', '.join(terms.fixed)}, since, GREATEST(until, {due}) AS until, {due} AS due FROM {unclaimed})"
    joins, names = [], list[str]()
    for rule in (rule for rule in two_sided if rule.same):
        names.append(name := f"n{len(names)}")
        takes = any_of(terms.takes(rule, role, "p.") for role in ROLES)
        on = equal([*terms.reference(rule), "side", "day"], "p", name)
        joins.append(f"LEFT JOIN {bench.keep(_namesakes(bench, terms, rule, rows))} {name} ON {on} AND {takes}")

    def extreme(function: str, column: str) -> str:
        return f"{function}({', '.join(f'{name}.{column}' for name in ('p', *names))}, NULL)"

    closed = f"DATE '{terms.closed}'"
    differs = any_of(f"{name}.due IS NOT NULL" for name in names)
    verdict = (
        f"CASE WHEN {differs} AND {extreme('LEAST', 'due')} <= {closed} THEN '{Class.VALUE_MISMATCH}' "
        f"WHEN p.due > {closed} THEN '{Class.IN_TRANSIT}' WHEN p.side = 'source' THEN '{Class.MISSING_IN_TARGET}' "
        f"ELSE '{Class.MISSING_IN_SOURCE}' END"
    )
    return (
        f"SELECT {terms.own()}, {extreme('LEAST', 'since')} AS since, {extreme('GREATEST', 'until')} AS until, "
        f"{verdict} AS class FROM {rows} p {' '.join(joins)} UNION ALL "
        f"SELECT {terms.own()}, since, until, IF(state = '{WAITING}', '{Class.IN_TRANSIT}', state) FROM {held} p"
    )


def _namesakes(bench: Workbench, terms: Terms, rule: Rule, rows: str) -> str:
    """Find, for each reference, side and day, the first `due` among the other side's rows with that reference in the
    window."""
    same = terms.reference(rule)
    keys = ", ".join([*same, "side", "day"])
    taken = {role: f"(SELECT * FROM {rows} WHERE {terms.takes(rule, role)})" for role in ROLES}
    if few := terms.far_smaller:
        taken[few] = bench.keep(f"SELECT * FROM {taken[few]}")
        taken |= {role: among(taken[role], taken[few], same) for role in ROLES if role != few}
    shared = " UNION ALL ".join(
        f"SELECT p.* FROM {taken[own]} p SEMI JOIN {taken[other]} o ON {equal(same, 'p', 'o')}"
        for own, other in (ROLES, ROLES[::-1])
    )
    opens, closes = (terms.window(rule, end, "side = 'source'") for end in (0, 1))
    return (
        f"WITH days AS (SELECT *, {opens} AS opens, {closes} AS closes "
        f"FROM (SELECT {keys}, MIN(due) AS due, {SPAN} FROM ({shared}) GROUP BY {keys})) "
        f"SELECT {', '.join(f'a.{name}' for name in (*same, 'side', 'day'))}, MIN(b.due) AS due, "
        f"MIN(b.since) AS since, MAX(b.until) AS until FROM days a JOIN days b ON {equal(same, 'a', 'b')} "
        "AND a.side != b.side AND b.day BETWEEN a.opens AND a.closes "
        f"GROUP BY {', '.join(f'a.{name}' for name in (*same, 'side', 'day'))}"
    )
