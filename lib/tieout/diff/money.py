"""What each key adds to the difference of the two totals."""

from typing import TypeVar

from tieout.diff.expressions import exact, money_type
from tieout.diff.layout import SIDES, Layout
from tieout.diff.rows import Rows
from tieout.sql.engines.dialect import EngineDialect

_R = TypeVar("_R", bound=Rows)


def own_amount(dialect: EngineDialect, side: str, layout: Layout) -> str:
    """What a row adds to its side's total at the cut-off."""
    column = layout.plan.amount
    assert column
    amount = exact(dialect, layout.name(side, column), column, rounded=column.is_rounded_in_sums)
    return f"IF({side}_late = 1, NULL, {amount})" if "late" in layout.extras(side) else amount


def with_amount_delta(pairs: _R, layout: Layout) -> _R:
    """A side whose repeated keys were grouped brings the sum of their `own_amount` along, as `s_amount`."""
    amount = layout.plan.amount
    if not amount:
        return pairs.select("*", "CAST(NULL AS DECIMAL(38, 18)) AS amount_delta")
    own = (f"{s}_amount" if f"{s}_amount" in pairs.columns else own_amount(pairs.dialect, s, layout) for s in SIDES)
    source, target = (f"COALESCE(TRY_CAST({each} AS {money_type(amount)}), 0)" for each in own)
    return pairs.select("*", f"CAST({target} - {source} AS {money_type(amount, 1)}) AS amount_delta")
