"""The likely cause of a discrepancy, from its own two rows and nothing else but the run's tallies.

10.0012 stored as 10.00 may be rounded or truncated. Such rows are `rounded_down` at first, and take the
name of whichever the run's other rows prove.
"""

from collections.abc import Mapping
from typing import TypeVar

from tieout.diff.expressions import micros
from tieout.diff.layout import SIDES, Layout
from tieout.diff.rows import Rows
from tieout.model.plan import NUMBERS, ROLES, Column, Kind
from tieout.sql.dialect import may_not_convert
from tieout.sql.engines.dialect import EngineDialect

UNKNOWN = "unknown"
TALLIED = ("truncation", "rounding", "whole_truncation", "whole_rounding", "whole_rounded_down")
PLACEHOLDERS = "('__debezium_unavailable_value', '5f5f646562657a69756d5f756e617661696c61626c655f76616c7565')"
_QUARTER_HOUR = 900_000_000
_WIDEST_OFFSET = 14 * 4 * _QUARTER_HOUR
_NUMBER = "-?[0-9]+([.][0-9]+)?([eE][+-]?[0-9]{1,2})?|NaN|-?Infinity"
_R = TypeVar("_R", bound=Rows)


def with_cause(pairs: _R, layout: Layout) -> _R:
    each = [
        f"IF({layout.name('d', column)}, COALESCE({_column_cause(pairs.dialect, column, layout)}, '{UNKNOWN}'), NULL)"
        for column in layout.plan.values
    ] or ["CAST(NULL AS STRING)"]
    hints = [f"hint{position}" for position in range(len(each))]
    hinted = _measured(pairs, layout).select("*", *(f"{sql} AS {hint}" for sql, hint in zip(each, hints, strict=True)))
    # Columns that point to different causes have no one cause.
    lowest, highest = (f"{end}({', '.join(hints)}, NULL)" for end in ("LEAST", "GREATEST"))
    agreed = f"IF({lowest} = {highest} AND {lowest} != '{UNKNOWN}', {lowest}, NULL)"
    updated = layout.extra("s", "updated")
    changed = f"{updated} > '{layout.cutoff}'" if layout.cutoff else "FALSE"
    copied = f"COALESCE({layout.extra('t', 'updated')}, {layout.extra('t', 'arrived')})"
    cause = (
        f"CASE WHEN class IN ('value_mismatch', 'missing_in_target') AND {changed} THEN 'changed_after_cutoff' "
        f"WHEN class = 'late_arrival' THEN 'arrived_after_cutoff' WHEN class != 'value_mismatch' THEN '{UNKNOWN}' "
        f"ELSE COALESCE({agreed}, IF({updated} > {copied}, 'stale_target', '{UNKNOWN}')) END"
    )
    return hinted.select(*pairs.columns, f"{cause} AS cause")


def settled(tallies: Mapping[str, int]) -> str:
    """`cause` with the provisional names replaced."""
    # One hot-fix in a hundred ends in .00 by chance, so whole units count only as the run's main pattern.
    whole = sum(tallies[name] for name in TALLIED if name.startswith("whole_"))
    pattern = 2 * whole > tallies["value_mismatch"]
    names = {}
    for prefix in ("", "whole_"):
        truncates = tallies[f"{prefix}truncation"] > tallies[f"{prefix}rounding"]
        names[f"{prefix}rounded_down"] = "truncation" if truncates else "rounding"
    names |= {"whole_truncation": "truncation", "whole_rounding": "rounding"}
    whens = (
        f"WHEN '{name}' THEN '{final if pattern or not name.startswith('whole_') else UNKNOWN}'"
        for name, final in names.items()
    )
    return f"CASE cause {' '.join(whens)} ELSE cause END"


def zone_offset(dialect: EngineDialect, left: str, right: str) -> str:
    gap = f"ABS({micros(dialect, left)} - {micros(dialect, right)})"
    return f"({gap} BETWEEN 1 AND {_WIDEST_OFFSET} AND {gap} % {_QUARTER_HOUR} = 0)"


def _column_cause(dialect: EngineDialect, column: Column, layout: Layout) -> str:
    s, t = (layout.name(side, column) for side in SIDES)
    if column.mask:
        return "NULL"
    if column.kind in NUMBERS:
        return _number_cause(layout.plan.slot(column), column)
    if column.kind is Kind.TIMESTAMP:
        return (
            f"CASE WHEN {zone_offset(dialect, s, t)} THEN 'timezone_offset' "
            f"WHEN LENGTH({t}) >= 19 AND {dialect.starts_with(s, t)} THEN 'truncation' END"
        )
    if column.kind in (Kind.TEXT, Kind.JSON, Kind.BINARY):
        return (
            f"CASE WHEN {t} IN {PLACEHOLDERS} THEN 'cdc_placeholder' "
            f"WHEN COALESCE({s}, '') = COALESCE({t}, '') THEN 'null_vs_empty' "
            f"WHEN {dialect.lower(dialect.trim(s))} = {dialect.lower(dialect.trim(t))} THEN 'whitespace_or_case' "
            f"WHEN {t} != '' AND {dialect.starts_with(s, t)} THEN 'text_cut_off' END"
        )
    return "NULL"


def _measured(pairs: _R, layout: Layout) -> _R:
    """Adds, for each number that differs, both values as doubles (`a`, `b`) and their decimal places (`p`, `q`).

    Doubles are exact enough to name a cause, and no verdict or money rests on them. They are columns of their
    own so that each text is parsed once.
    """
    extra = []
    for column in layout.plan.values:
        if column.kind in NUMBERS and not column.mask:
            slot, differs = layout.plan.slot(column), layout.name("d", column)
            for side, role, value, places in zip(SIDES, ROLES, "ab", "pq", strict=True):
                text = layout.text(side, column)
                # Each engine takes some other texts for numbers: 1_000, or 1d.
                wanted = (
                    f"{differs} AND {pairs.dialect.matches(text, _NUMBER)}"
                    if may_not_convert(column, role)
                    else differs
                )
                extra.append(f"IF({wanted}, TRY_CAST({layout.name(side, column)} AS DOUBLE), NULL) AS {value}_{slot}")
                if column.kind is Kind.DECIMAL:
                    point = f"INSTR({text}, '.')"
                    extra.append(f"IF({point} > 0, {pairs.dialect.bytes_in(text)} - {point}, 0) AS {places}_{slot}")
    return pairs.select("*", *extra)


def _number_cause(slot: str, column: Column) -> str:
    a, b, p, q = (f"{name}_{slot}" for name in "abpq")
    scaled = f"ABS({a} * 100 - {b}) <= ABS({b}) * 1e-15 OR ABS({b} * 100 - {a}) <= ABS({a}) * 1e-15"
    rules = f"WHEN {a} = {b} THEN NULL WHEN {a} = -{b} THEN 'sign' WHEN {scaled} THEN 'unit'"
    if column.kind is Kind.INTEGER:
        return f"CASE {rules} END"
    # How far the side with more decimals lies beyond the other, away from zero, and what doubles may add to that.
    beyond, noise = f"(ABS({b}) - ABS({a})) * IF({q} > {p}, 1, -1)", f"ABS({a}) * 1e-15"

    def verdict(step: str, prefix: str) -> str:
        return (
            f"CASE WHEN {beyond} >= {step} - {noise} THEN NULL "
            f"WHEN {beyond} > {step} * 0.5e0 + {noise} THEN '{prefix}truncation' "
            f"WHEN {beyond} > 0 THEN '{prefix}rounded_down' "
            f"WHEN {beyond} >= {step} * -0.5e0 - {noise} THEN '{prefix}rounding' END"
        )

    places = f"GREATEST(LEAST({p}, {q}), 2)"  # 10.5 may be 10.50
    fine = f"IF(GREATEST({p}, {q}) > {places}, {verdict(f'POWER(0.1e0, {places})', '')}, NULL)"
    whole = f"IF(LEAST({p}, {q}) = 0, {verdict('1e0', 'whole_')}, NULL)"
    return f"CASE {rules} WHEN {p} = {q} OR {a} * {b} < 0 THEN NULL ELSE COALESCE({fine}, {whole}) END"
