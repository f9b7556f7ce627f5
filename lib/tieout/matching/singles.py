"""A rule that matches one row with one row.

Rows that are equal in all that the rule compares are counted, and never paired off, so many equal amounts cost no
more than many different ones. Where each of them could take any of equally many partners, they are one match. The
rest are *tangled*: the engine joins their counts by day, and `tangles.py` decides.
"""

from tieout.control.matching import Rule
from tieout.diff.workbench import Workbench
from tieout.errors import RunError
from tieout.matching.terms import MARK, MATCHED, OUTCOME, SPAN, TOTALS, Terms, among, equal
from tieout.model.numbers import ZERO

MAX_CANDIDATES = 10_000_000
_NODE = ("node", "n", "due", "since", "until")


def apply(bench: Workbench, terms: Terms, rule: Rule, pool: str) -> str:
    """The pool's rows with their outcome."""
    step, columns = (
        bench.keep(f"SELECT * FROM ({_plain(bench, terms, rule, pool)}) WHERE {terms.is_needed}"),
        f"{terms.pool}, {OUTCOME}",
    )
    candidates = bench.fetch(f"{_candidates(rule, terms, step)} LIMIT {MAX_CANDIDATES + 1}")
    if candidates.num_rows > MAX_CANDIDATES:
        raise RunError(
            f"the rule {rule.name!r} has more than {MAX_CANDIDATES:,} pairs of amounts and days to choose from: "
            "give it a `same` column, fewer `days` or a smaller `tolerance`"
        )
    if not candidates.num_rows:
        return f"(SELECT {columns} FROM {step})"
    from tieout.matching.tangles import untangled

    verdicts = bench.put(untangled(candidates, terms.closed))
    tangled = bench.keep(
        f"WITH p AS (SELECT {terms.own('r')}, r.due, r.mark, r.own_fee, v.verdict, v.knot, "
        "COALESCE(v.since, r.since) AS since, COALESCE(v.until, r.until) AS until "
        f"FROM (SELECT {terms.pool}, node, own_fee, IF(part = 's', {MARK}, NULL) AS mark "
        f"FROM {step} WHERE node IS NOT NULL) r LEFT JOIN {verdicts} v ON r.node = v.node), "
        f"m AS (SELECT knot, {TOTALS} FROM p WHERE verdict = '{MATCHED}' GROUP BY knot) "
        f"SELECT {terms.own()}, p.since, p.until, p.due, {terms.outcome(rule, 'p.verdict')} "
        "FROM p LEFT JOIN m ON p.knot = m.knot"
    )
    return f"(SELECT {columns} FROM {step} WHERE node IS NULL UNION ALL SELECT {columns} FROM {tangled})"


def _plain(bench: Workbench, terms: Terms, rule: Rule, pool: str) -> str:
    """Matches what needs no choice. A tangled row gets a `node`, which it shares with those just like it."""

    def of(part: str, aggregate: str, name: str) -> str:
        return f"{aggregate}(IF(part = '{part}', {name}, NULL))"

    value = "(-amount)" if rule.reversal else "amount"
    identity = terms.identity(rule) + ([] if rule.tolerance else ["want"])
    plain = [
        f"{of('s', 'COUNT', '1')} = {of('t', 'COUNT', '1')}",
        f"{of('s', 'MIN', 'day')} >= {of('t', 'MAX', 'opens')}",
        f"{of('s', 'MAX', 'day')} <= {of('t', 'MIN', 'closes')}",
    ]
    if rule.tolerance:
        near = terms.money(rule.tolerance)
        plain += [f"{of(one, 'MAX', 'want')} - {of(other, 'MIN', 'want')} <= {near}" for one, other in ("st", "ts")]
    keys = ", ".join([*identity, "takes_part"])
    name = terms.dialect.json_array([f"CAST(p.{each} AS STRING)" for each in (*terms.identity(rule), "takes_part")])
    node = f"{name} || p.part || CAST(p.day AS STRING) || CAST(p.want AS STRING)"
    fee = f"IF(part = 't', {terms.fee(rule, 'amount')}, {terms.money(ZERO)})"
    want = terms.money(f"IF(part = 't', {value} - own_fee, amount)")
    # As a subquery, and not by WITH, which DuckDB would copy.
    rows = (
        f"(SELECT *, {want} AS want, IF(part IS NULL, NULL, 1) AS takes_part "
        f"FROM (SELECT *, {fee} AS own_fee FROM {terms.placed(rule, pool)}))"
    )
    parted = f"(SELECT * FROM {rows} WHERE part IS NOT NULL)"
    few = None if rule.reversal else terms.far_smaller
    if few and identity:
        own = bench.keep(f"SELECT DISTINCT {', '.join(identity)} FROM {parted} WHERE side = '{few}'")
        parted = among(parted, own, identity)
    groups = (
        f"SELECT {keys}, {' AND '.join(plain)} AS is_plain, {TOTALS}, {SPAN} FROM {parted} "
        f"GROUP BY {keys} HAVING {of('s', 'COUNT', '1')} > 0 AND {of('t', 'COUNT', '1')} > 0"
    )
    return (
        f"SELECT {terms.own()}, IF(m.is_plain, m.since, p.since) AS since, IF(m.is_plain, m.until, p.until) AS until, "
        f"p.due, {terms.outcome(rule, f'IF(m.is_plain, {MATCHED!r}, NULL)')}, p.part, p.opens, p.closes, p.want, "
        f"p.own_fee, IF(NOT m.is_plain, {name}, NULL) AS kin, IF(NOT m.is_plain, {node}, NULL) AS node "
        f"FROM {rows} p LEFT JOIN {bench.keep(groups) if few else f'({groups})'} m "
        f"ON {equal([*identity, 'takes_part'], 'p', 'm')}"
    )


def _candidates(rule: Rule, terms: Terms, step: str) -> str:
    """Each two nodes whose rows could match."""
    keys, sources, near = "node, kin, part, want, day, opens, closes", "nodes", "s.want = t.want"
    if rule.tolerance:  # neighbouring bands make it an equi-join. The doubles decide nothing
        band = f"FLOOR(CAST({{}}want AS DOUBLE) / CAST('{2 * rule.tolerance:f}' AS DOUBLE))"
        steps = " UNION ALL ".join(f"SELECT {step} AS step" for step in (-1, 0, 1))
        sources = f"(SELECT nodes.*, {band.format('')} + step AS band FROM nodes CROSS JOIN ({steps}))"
        near = f"s.band = {band.format('t.')} AND ABS(s.want - t.want) <= {terms.money(rule.tolerance)}"
    return (
        f"WITH nodes AS (SELECT {keys}, COUNT(*) AS n, MAX(COALESCE(due, day)) AS due, {SPAN} "
        f"FROM {step} WHERE node IS NOT NULL GROUP BY {keys}) "
        f"SELECT {', '.join(f'{part}.{name} AS {part}_{name}' for part in 'st' for name in _NODE)} "
        f"FROM {sources} s JOIN nodes t ON s.kin = t.kin AND {near} AND s.day BETWEEN t.opens AND t.closes "
        "WHERE s.part = 's' AND t.part = 't'"
    )
