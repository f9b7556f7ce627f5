"""Digests of what a run has decided on each side's day. They tell a later run of a change, and prove nothing."""

from collections.abc import Sequence

from tieout.control.matching import BY_HAND, Rule
from tieout.diff.expressions import any_of
from tieout.diff.workbench import Workbench
from tieout.evidence.records.matching import Link, SideDay
from tieout.history.hand_matches import HandMatchStatus
from tieout.matching.terms import Terms
from tieout.model.discrepancy import Class


def links(
    bench: Workbench, terms: Terms, matched: str, rules: Sequence[Rule], by_hand: Sequence[HandMatchStatus]
) -> list[Link]:
    """Of each match that has a reported row. Which rule made it is no part of the digest."""
    text = terms.dialect.string
    off_the_bank = [f"rule = {text(rule.name)}" for rule in rules if rule.reversal == "target"]
    off_the_bank += [f"match_id = '{m.match_id}'" for m in by_hand if all(row.side == "target" for row in m.rows)]
    anchor_side = f"IF({any_of(off_the_bank)}, 'target', 'source')"
    anchor = f"IF(rule = '{BY_HAND}', match_id, SUBSTR(match_id, LENGTH(rule) + 2)) AS anchor"
    rows = f"SELECT side, day, {anchor_side} AS anchor_side, settled_on AS anchor_day, key, {anchor} FROM {matched}"
    keys = "side, day, anchor_side, anchor_day"
    query = f"SELECT {keys}, {_digest(terms, 'key', 'anchor')} FROM ({rows} WHERE shown) GROUP BY {keys}"
    return sorted(map(Link.model_validate, bench.fetch(query).to_pylist()), key=lambda link: link.ends)


def wrong(bench: Workbench, terms: Terms, left: str) -> dict[SideDay, str]:
    """Of the reported rows that are failures."""
    digest = _digest(terms, "key", "class", "currency", terms.amount_text)
    rows = bench.fetch(
        f"SELECT side, day, {digest} FROM {left} WHERE reported AND day IS NOT NULL "
        f"AND class != '{Class.IN_TRANSIT}' GROUP BY side, day"
    )
    return {(row["side"], row["day"]): row["digest"] for row in rows.to_pylist()}


def _digest(terms: Terms, *parts: str) -> str:
    return f"CAST(COUNT(*) AS STRING) || ':' || CAST(SUM({terms.hash_of(parts)}) AS STRING) AS digest"
