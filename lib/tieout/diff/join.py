"""The full outer join on the key: one row per key, and one per row whose key is NULL."""

from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as f

from tieout.diff.layout import SIDES, Layout, all_of, any_of, exact, money_type

_FILLER = "filler"  # a struct needs a field, and a table may be all key


def joined(
    source: DataFrame, target: DataFrame, layout: Layout, unique: tuple[bool, bool], partitions: int
) -> DataFrame:
    """Joins the sides on the key. `unique` says of each side whether its database guarantees the key. A side
    without that is grouped first, so that a repeated key cannot multiply rows.

    A side's other columns travel as one struct, `s` or `t`, which Spark copies in one piece.
    """
    left, right = (
        _keyed(frame, side, layout, proven, partitions)
        for frame, side, proven in zip((source, target), SIDES, unique, strict=True)
    )
    on = all_of(f"{layout.name('s', column)} = {layout.name('t', column)}" for column in layout.plan.key)
    pairs = left.join(right.hint("shuffle_hash"), f.expr(on), "full_outer")
    counts = [f"{side}_n" for side in SIDES]
    kept = [name for name in pairs.columns if name not in counts]
    return pairs.selectExpr(*kept, *(f"COALESCE({name}, 0L) AS {name}" for name in counts))


def _keyed(frame: DataFrame, side: str, layout: Layout, unique: bool, partitions: int) -> DataFrame:
    plan = layout.plan
    key = [layout.name(side, column) for column in plan.key]
    frame = frame.toDF(*(f"{side}_{name}" for name in frame.columns))
    rest = f"STRUCT({', '.join(name for name in frame.columns if name not in key) or f'TRUE AS {_FILLER}'})"
    if unique:
        packed = frame.selectExpr(*key, f"{rest} AS {side}").repartition(partitions, *key)
        return packed.selectExpr("*", f"1L AS {side}_n")
    frame = frame.repartition(partitions, *key)
    totals = [f"COUNT(*) AS {side}_n", f"MIN({rest}) AS {side}"]
    if plan.amount:
        totals.append(f"TRY_SUM({_own_amount(side, layout)}) AS {side}_amount")
    # Rows with a NULL in their key are not one key: each stays a row of its own.
    apart = f"IF({any_of(f'{name} IS NULL' for name in key)}, MONOTONICALLY_INCREASING_ID(), -1L) AS apart"
    grouped = frame.selectExpr("*", apart).groupBy(*key, "apart").agg(*(f.expr(total) for total in totals))
    return grouped.drop("apart")


def _own_amount(side: str, layout: Layout) -> str:
    """What a row adds to its side's total at the cut-off."""
    assert layout.plan.amount
    amount = exact(layout.name(side, layout.plan.amount), layout.plan.amount)
    return f"IF({side}_late = 1, NULL, {amount})" if "late" in layout.extras(side) else amount


def rows_read(pairs: DataFrame, observation: Observation) -> DataFrame:
    totals = (f.expr(f"SUM({side}_n) AS {side}_rows") for side in SIDES)
    return pairs.observe(observation, *totals)


def unequal(pairs: DataFrame, layout: Layout) -> DataFrame:
    """Drops the keys that plainly agree, and gives the rest their own columns and their `amount_delta`."""
    plan = layout.plan
    same = (f"{layout.name('s', column)} <=> {layout.name('t', column)}" for column in plan.values)
    on_time = (f"{layout.extra(side, 'late')} = 0" for side in SIDES)
    unpacked = pairs.select("*", *(f"{side}.*" for side in SIDES)).drop(*SIDES, _FILLER)
    rest = unpacked.where(f"NOT {all_of(['s_n = 1', 't_n = 1', *same, *on_time])}")
    if not plan.amount:
        return rest.selectExpr("*", "CAST(NULL AS DECIMAL(38, 18)) AS amount_delta")
    sums = [f"{side}_amount" for side in SIDES]
    own = (name if name in rest.columns else _own_amount(side, layout) for side, name in zip(SIDES, sums, strict=True))
    source, target = (f"COALESCE(TRY_CAST({amount} AS {money_type(plan.amount)}), 0BD)" for amount in own)
    return rest.selectExpr("*", f"{target} - {source} AS amount_delta").drop(*sums)
