"""The decided rows as a run stores them: its matches, its discrepancies, and what it withdraws."""

from tieout.diff.layout import SIDES, Layout
from tieout.matching.terms import Terms, equal
from tieout.model.discrepancy import Cause, Class
from tieout.model.plan import ROLES
from tieout.tables.matches import MATCH_SCHEMA

_STORED = "DECIMAL(38, 18)"


def matches(terms: Terms, matched: str) -> str:
    """Each match that has a reported row, whole."""
    return (
        f"SELECT match_id, rule, side, key, CAST(amount AS {_STORED}) AS amount, CAST(fee AS {_STORED}) AS fee, "
        f"CAST(gap AS {_STORED}) AS difference, currency, CAST(day AS STRING) AS day, settled_on, "
        f"until > DATE '{terms.closed}' AS provisional FROM {matched} WHERE shown"
    )


def withdrawn(earlier: str, matched: str) -> str:
    """Select the earlier matches that have lost a row."""
    lost = f"SELECT e.match_id FROM {earlier} e ANTI JOIN {matched} m ON {equal(['side', 'key', 'match_id'], 'e', 'm')}"
    return f"SELECT {', '.join(MATCH_SCHEMA.names)} FROM {earlier} WHERE match_id IN ({lost})"


def staged(layout: Layout, left: str) -> str:
    """Each row as a classified key that only its own side has."""
    plan, items = layout.plan, []
    for side, role in zip(SIDES, ROLES, strict=True):
        items += [f"IF(side = '{role}', {plan.slot(c)}, NULL) AS {layout.name(side, c)}" for c in plan.columns]
        items.append(f"CAST(IF(side = '{role}', 1, 0) AS BIGINT) AS {side}_n")
    differs = f"class = '{Class.VALUE_MISMATCH}'"
    items += [f"{differs if c == plan.amount else 'FALSE'} AS {layout.name('d', c)}" for c in plan.values]
    money = layout.staged_schema.field("amount_delta").type
    delta = f"CAST(COALESCE(IF(side = 'source', -amount, amount), 0) AS DECIMAL({money.precision}, {money.scale}))"
    return f"SELECT {', '.join(items)}, {delta} AS amount_delta, class, '{Cause.UNKNOWN}' AS cause FROM {left}"
