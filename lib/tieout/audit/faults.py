"""The faults of a drill, planted in rows that have been read. A database is never touched."""

from collections.abc import Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from tieout.diff.layout import all_of, literal
from tieout.model.plan import Kind, Plan
from tieout.model.scope import Key


def planted(rows: DataFrame, plan: Plan, one: Key, other: Key) -> Iterator[tuple[str, DataFrame]]:
    """Each fault's name, and the rows with only that fault. `one` and `other` are two of their keys."""
    first, second = (
        all_of(
            f"CAST({plan.slot(column)} AS STRING) = {literal(part)}" for column, part in zip(plan.key, key, strict=True)
        )
        for key in (one, other)
    )
    yield "a lost row", rows.where(f"NOT {first}")
    yield "a row loaded twice", rows.union(rows.where(first))
    texts = [
        column for column in plan.values if column.kind is Kind.TEXT and column not in (*plan.segments, plan.currency)
    ]
    for column in texts[:1]:
        slot = plan.slot(column)
        yield (
            f"another {column.name} in one row",
            rows.withColumn(slot, f.expr(f"IF({first}, COALESCE({slot}, '') || '*', {slot})")),
        )
    if plan.amount:
        slot = plan.slot(plan.amount)

        def moved(by: str) -> DataFrame:
            changed = f"CAST(COALESCE(TRY_CAST({slot} AS DECIMAL(37, 18)), 0) + ({by}) AS STRING)"
            return rows.withColumn(slot, f.expr(f"IF(({by}) = 0, CAST({slot} AS STRING), {changed})"))

        yield (
            "a cent moved from one row to another",
            moved(f"CASE WHEN {first} THEN 0.01 WHEN {second} THEN -0.01 ELSE 0 END"),
        )
        yield "half a cent off every row", moved("-0.005")
