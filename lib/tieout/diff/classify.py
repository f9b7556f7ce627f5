"""Decides which columns of a key differ, and what class the key is in."""

from collections.abc import Iterable
from typing import TypeVar

from tieout.diff.expressions import all_of, any_of, exact, micros, money_type, same
from tieout.diff.json_values import how_to_compare, same_json
from tieout.diff.layout import SIDES, Layout
from tieout.diff.rows import Rows
from tieout.model.numbers import plain, times
from tieout.model.plan import NUMBERS, Column, Family, Kind
from tieout.sql.engines.dialect import EngineDialect

TOLERATED = "tolerated"
_R = TypeVar("_R", bound=Rows)


def plainly_equal(layout: Layout, columns: Iterable[Column] | None = None) -> str:
    """Whether a joined key needs no further look. The join drops those. Give `columns` if the others are equal."""
    columns = layout.plan.values if columns is None else columns
    values = (same(*(layout.name(side, column) for side in SIDES)) for column in columns)
    on_time = (f"{layout.extra(side, 'late')} = 0" for side in SIDES)
    return all_of(["s_n = 1", "t_n = 1", *values, *on_time])


def with_differences(pairs: _R, layout: Layout) -> _R:
    """Adds `d_c1` and so on, true where the column differs beyond its options, and `is_near` where one differs
    inside its tolerance."""
    plan, dialect, own = layout.plan, pairs.dialect, pairs.columns
    differing = {}  # Python sees only those that differ
    for column in (column for column in plan.values if column.kind is Kind.JSON):
        both = [layout.name(side, column) for side in SIDES]
        texts = (f"IF({same(*both)}, NULL, {each})" for each in both)
        differing[f"j_{plan.slot(column)}"] = [*texts, dialect.string(how_to_compare(column))]
    if differing:
        pairs = pairs.calling(same_json(), "boolean", differing)
    unequal = {column: f"NOT {_equal(dialect, column, layout)}" for column in plan.values}
    flags = [
        f"s_n > 0 AND t_n > 0 AND {unequal[c]} AND NOT {_tolerated(dialect, c, layout)} AS {layout.name('d', c)}"
        for c in plan.values
    ]
    near = any_of(f"{unequal[c]} AND {_tolerated(dialect, c, layout)}" for c in plan.values if c.tolerance is not None)
    return pairs.select(*own, *flags, f"{near} AS is_near")


def any_difference(layout: Layout) -> str:
    return any_of(layout.name("d", column) for column in layout.plan.values)


def classified(pairs: _R, layout: Layout) -> _R:
    """Adds `class`: NULL for a key that agrees after all."""
    null_key = any_of(f"COALESCE({layout.name('s', c)}, {layout.name('t', c)}) IS NULL" for c in layout.plan.key)
    null_key = "FALSE" if layout.plan.repeats else null_key
    late = any_of(f"{layout.extra(side, 'late')} = 1" for side in SIDES)
    verdict = (
        f"CASE WHEN {null_key} THEN 'null_key' WHEN s_n > 1 OR t_n > 1 THEN 'duplicate_key' "
        "WHEN t_n = 0 THEN 'missing_in_target' WHEN s_n = 0 THEN 'missing_in_source' "
        f"WHEN {any_difference(layout)} THEN 'value_mismatch' WHEN {late} THEN 'late_arrival' "
        f"WHEN is_near THEN '{TOLERATED}' END"
    )
    return with_differences(pairs, layout).select("*", f"{verdict} AS class")


def _equal(dialect: EngineDialect, column: Column, layout: Layout) -> str:
    s, t = (layout.name(side, column) for side in SIDES)
    if column.kind is Kind.JSON:
        return f"({same(s, t)} OR j_{layout.plan.slot(column)})"
    if column.kind is not Kind.FLOAT and all(o.type.family is Family.FLOAT and not o.factor for o in column.operands):
        # Systems choose different last digits for some doubles past 2 ** 53.
        return f"({same(s, t)} OR COALESCE(TRY_CAST({s} AS DOUBLE) = TRY_CAST({t} AS DOUBLE), FALSE))"
    # A database with no ICU may lower only ASCII.
    return same(dialect.lower(s), dialect.lower(t)) if column.ignore_case else same(s, t)


def _tolerated(dialect: EngineDialect, column: Column, layout: Layout) -> str:
    if column.tolerance is None:
        return "FALSE"
    s, t = (layout.name(side, column) for side in SIDES)
    if column.kind in NUMBERS:
        limit = f"CAST('{_floor(column)}' AS {money_type(column, 1)})"
        near = f"ABS({exact(dialect, t, column)} - {exact(dialect, s, column)}) <= {limit}"
    elif column.kind is Kind.FLOAT:
        near = f"ABS({t} - {s}) <= CAST('{plain(column.tolerance)}' AS DOUBLE)"
    else:
        near = f"ABS({_nanos(dialect, t)} - {_nanos(dialect, s)}) <= {int(times(column.tolerance, 10**9))}"
    return f"COALESCE({near}, FALSE)"


def _nanos(dialect: EngineDialect, text: str) -> str:
    """The engines drop the nanoseconds that Snowflake keeps, so those are added back from the text."""
    beyond = f"COALESCE(TRY_CAST(RPAD(SUBSTR({text}, 27), 3, '0') AS INT), 0)"
    return f"(CAST({micros(dialect, text)} AS DECIMAL(22, 0)) * 1000 + {beyond})"


def _floor(column: Column) -> str:
    """The tolerance at the column's scale. Differences have no finer digits, and an engine then rounds neither."""
    whole, _, fraction = plain(column.tolerance or 0).partition(".")
    return f"{whole}.{fraction[: column.scale]}".rstrip(".")
