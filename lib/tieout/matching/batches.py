"""A rule that matches one row with a sum: of all the other side's rows that are alike and within its window.

No subset is ever tried. Where two rows fit sums that share a row, all of them are ambiguous. They wait while the
window of one of those two is open, as an earlier rule may yet take it.
"""

from tieout.control.matching import Rule
from tieout.diff.workbench import Workbench
from tieout.matching.terms import MATCHED, OUTCOME, SPAN, WAITING, Terms, equal
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO


def apply(bench: Workbench, terms: Terms, rule: Rule, pool: str) -> str:
    """The pool's rows with their outcome."""
    rows, identity = terms.placed(rule, pool), terms.identity(rule)
    one, many = "st" if rule.many == "target" else "ts"
    offers = bench.keep(_offers(terms, rule, rows, one, many))
    verdict = (
        "MAX(verdict) AS verdict, MIN(IF(fits, anchor, NULL)) AS anchor, MIN(IF(fits, all_fees, NULL)) AS all_fees, "
        f"MIN(IF(fits, net, NULL)) AS net, MAX(IF(fits AND any_reported, 1, 0)) = 1 AS any_reported, {SPAN}"
    )
    heap = ", ".join([*identity, "day"])

    def decided(whose: str, keys: str, on: str) -> str:
        return (
            f"SELECT {terms.own()}, LEAST(p.since, m.since) AS since, GREATEST(p.until, m.until) AS until, p.due, "
            f"{terms.outcome(rule, 'm.verdict')} FROM (SELECT * FROM {rows} WHERE {whose}) p "
            f"LEFT JOIN (SELECT {keys}, {verdict} FROM {offers} GROUP BY {keys}) m ON p.part IS NOT NULL AND {on}"
        )

    ones = decided(f"part = '{one}'", "claimant", "p.key = m.claimant")
    others = decided(f"part IS DISTINCT FROM '{one}'", heap, equal([*identity, "day"], "p", "m"))
    step = bench.keep(f"SELECT * FROM ({ones} UNION ALL {others}) WHERE {terms.is_needed}")
    return f"(SELECT {terms.pool}, {OUTCOME} FROM {step})"


def _offers(terms: Terms, rule: Rule, rows: str, one: str, many: str) -> str:
    """A row for each `claimant` and each day's *heap* of the rows that it would add up."""
    identity = terms.identity(rule)
    heap = ", ".join([*identity, "day"])
    heaps = (
        f"SELECT {heap}, {terms.money('SUM(amount)')} AS amount, MIN(mark) AS mark, "
        f"MAX(IF(reported, 1, 0)) AS reported, {SPAN} FROM {rows} WHERE part = '{many}' GROUP BY {heap}"
    )
    claim, share = "OVER (PARTITION BY claimant)", f"OVER (PARTITION BY {heap})"
    joined = (
        f"SELECT {''.join(f'h.{name}, ' for name in identity)}h.day, o.key AS claimant, o.due, o.amount AS single, "
        f"h.amount, {'' if terms.plan.currency else 'o.currency, '}COALESCE(o.mark, h.mark) AS mark, "
        "GREATEST(IF(o.reported, 1, 0), h.reported) AS reported, "
        "LEAST(o.since, h.since) AS since, GREATEST(o.until, h.until) AS until "
        f"FROM (SELECT * FROM {rows} WHERE part = '{one}') o JOIN ({heaps}) h "
        f"ON {equal(identity, 'o', 'h')} AND h.day BETWEEN o.opens AND o.closes"
    )
    source, target = ("single", "summed") if one == "s" else ("summed", "single")
    summed = (
        f"SELECT *, {terms.money(f'SUM(amount) {claim}')} AS summed, MIN(mark) {claim} AS anchor, "
        f"MAX(reported) {claim} = 1 AS any_reported, MIN(since) {claim} AS since_1, MAX(until) {claim} AS until_1 "
        f"FROM ({joined})"
    )
    priced = f"SELECT *, {terms.money(f'{source} - {target}')} AS net, {terms.fee(rule, target)} AS all_fees"
    fitted = f"SELECT *, ABS(net + all_fees) <= {terms.money(rule.tolerance or ZERO)} AS fits"
    shared = (
        f"SELECT *, COUNT(IF(fits, 1, NULL)) {share} AS claims, MAX(IF(fits, due, NULL)) {share} AS last_due, "
        f"MIN(since_1) {share} AS since_2, MAX(until_1) {share} AS until_2 "
        f"FROM ({fitted} FROM ({priced} FROM ({summed})))"
    )
    contested = f"IF(MAX(last_due) {claim} > DATE '{terms.closed}', '{WAITING}', '{Class.AMBIGUOUS}')"
    return (
        f"SELECT {heap}, claimant, fits, anchor, all_fees, net, any_reported, "
        f"IF(fits, IF(MAX(claims) {claim} = 1, '{MATCHED}', {contested}), NULL) AS verdict, "
        f"MIN(since_2) {claim} AS since, MAX(until_2) {claim} AS until FROM ({shared})"
    )
