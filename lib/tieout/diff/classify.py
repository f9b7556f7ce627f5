"""Decides, for keys that do not plainly agree, which columns differ and what class the key is in."""

from collections.abc import Callable

from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from tieout.diff.layout import SIDES, Layout, any_of, exact, micros
from tieout.model.numbers import plain, times
from tieout.model.plan import NUMBERS, Column, Kind

TOLERATED = "tolerated"


def with_differences(pairs: DataFrame, layout: Layout) -> DataFrame:
    """Adds `d_c1` and so on, true where the column differs beyond its options, and `within` where one differs
    inside its tolerance."""
    plan = layout.plan
    for column in plan.values:
        if column.kind is Kind.JSON:
            # Python sees only the texts that differ.
            s, t = (layout.name(side, column) for side in SIDES)
            texts = (f.expr(f"IF({s} <=> {t}, NULL, {name})") for name in (s, t))
            pairs = pairs.withColumn(f"j_{plan.slot(column)}", _same_json()(*texts))
    both = "s_n > 0 AND t_n > 0"
    flags = [
        f"{both} AND NOT {_equal(column, layout)} AND NOT {_tolerated(column, layout)} AS {layout.name('d', column)}"
        for column in plan.values
    ]
    within = any_of(
        f"NOT {_equal(column, layout)} AND {_tolerated(column, layout)}"
        for column in plan.values
        if column.tolerance is not None
    )
    flagged = pairs.selectExpr("*", *flags, f"{within} AS within")
    return flagged.drop(*(name for name in pairs.columns if name.startswith("j_")))


def any_difference(layout: Layout) -> str:
    return any_of(layout.name("d", column) for column in layout.plan.values)


def classified(pairs: DataFrame, layout: Layout) -> DataFrame:
    """Adds `class`: NULL for a key that agrees after all."""
    null_key = any_of(f"COALESCE({layout.name('s', c)}, {layout.name('t', c)}) IS NULL" for c in layout.plan.key)
    late = any_of(f"{layout.extra(side, 'late')} = 1" for side in SIDES)
    verdict = (
        f"CASE WHEN {null_key} THEN 'null_key' WHEN s_n > 1 OR t_n > 1 THEN 'duplicate_key' "
        "WHEN t_n = 0 THEN 'missing_in_target' WHEN s_n = 0 THEN 'missing_in_source' "
        f"WHEN {any_difference(layout)} THEN 'value_mismatch' WHEN {late} THEN 'late_arrival' "
        f"WHEN within THEN '{TOLERATED}' END"
    )
    return with_differences(pairs, layout).selectExpr("*", f"{verdict} AS class").drop("within")


def _equal(column: Column, layout: Layout) -> str:
    s, t = (layout.name(side, column) for side in SIDES)
    if column.kind is Kind.JSON:
        return f"({s} <=> {t} OR j_{layout.plan.slot(column)})"
    # A database in the C locale lowers only ASCII.
    return f"(LOWER({s}) <=> LOWER({t}))" if column.ignore_case else f"({s} <=> {t})"


def _tolerated(column: Column, layout: Layout) -> str:
    if column.tolerance is None:
        return "FALSE"
    s, t = (layout.name(side, column) for side in SIDES)
    if column.kind in NUMBERS:
        near = f"ABS({exact(t, column)} - {exact(s, column)}) <= {_floor(column)}BD"
    elif column.kind is Kind.FLOAT:
        near = f"ABS({t} - {s}) <= {plain(column.tolerance)}D"
    else:
        # Spark drops the nanoseconds that Snowflake keeps, so they are added back from the text.
        nanos = [f"{micros(x)} * 1000BD + COALESCE(TRY_CAST(RPAD(SUBSTR({x}, 27), 3, '0') AS INT), 0)" for x in (s, t)]
        near = f"ABS(({nanos[1]}) - ({nanos[0]})) <= {int(times(column.tolerance, 10**9))}BD"
    return f"COALESCE({near}, FALSE)"


def _floor(column: Column) -> str:
    """The tolerance at the column's scale. Differences have no finer digits, and Spark then rounds neither."""
    whole, _, fraction = plain(column.tolerance or 0).partition(".")
    return f"{whole}.{fraction[: column.scale]}".rstrip(".")


def _same_json() -> Callable[..., SparkColumn]:
    # Nested, so that it is sent by value and executors need no tieout.
    def same(left: str | None, right: str | None) -> bool:
        import json
        from decimal import Decimal

        def number(text: str) -> tuple[str, Decimal]:
            return "number", Decimal(text)  # tagged, or Python would take true for 1

        def members(pairs: list[tuple[str, object]]) -> tuple[str, object]:
            return "object", sorted(pairs, key=lambda pair: pair[0])

        def parsed(text: str) -> object:
            return json.loads(
                text, parse_int=number, parse_float=number, parse_constant=str.encode, object_pairs_hook=members
            )

        try:
            return left is not None and right is not None and bool(parsed(left) == parsed(right))
        except (ValueError, ArithmeticError, RecursionError):
            return False

    return f.udf(same, "boolean", useArrow=False)
