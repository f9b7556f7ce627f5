"""The likely cause of a discrepancy, from its own two rows and nothing else but the run's tallies.

A cause is named only if it turns one side's value into the other's. 10.0012 stored as 10.00 may be rounded or
truncated. Such rows are `cent_rounded_down` at first, and take the name of whichever the run's other rows prove.
"""

import json
from collections.abc import Mapping
from typing import TypeVar

from tieout.diff.expressions import micros, timestamp
from tieout.diff.layout import SIDES, Layout
from tieout.diff.rows import Rows
from tieout.model.plan import NUMBERS, ROLES, Column, Kind
from tieout.sql.dialect import may_not_convert
from tieout.sql.engines.dialect import EngineDialect

UNKNOWN = "unknown"
_STEPS, _WAYS = ("cent", "fine", "whole"), ("truncation", "rounding", "rounded_down")
TALLIED = tuple(f"{step}_{way}" for step in _STEPS for way in _WAYS)
_UNAVAILABLE = b"__debezium_unavailable_value"
PLACEHOLDERS = f"('{_UNAVAILABLE.decode()}', '{_UNAVAILABLE.hex()}')"
_QUARTER_HOUR = 900_000_000
_WIDEST_OFFSET = 14 * 4 * _QUARTER_HOUR
_NUMBER = "-?[0-9]+([.][0-9]+)?([eE][+-]?[0-9]{1,2})?"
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


def _rows_at(step: str, tallies: Mapping[str, int]) -> int:
    """How many rows are named as rounded or truncated to that step.

    One hot-fix in a hundred ends in .00 by chance, so whole units count only as the main pattern of several rows."""
    rows = sum(tallies[f"{step}_{way}"] for way in _WAYS)
    return rows if step != "whole" or (rows > 1 and 2 * rows > tallies["value_mismatch"]) else 0


def settled(tallies: Mapping[str, int]) -> str:
    """`cause` with the provisional names replaced."""
    whens = []
    for step in _STEPS:
        either = "truncation" if tallies[f"{step}_truncation"] > tallies[f"{step}_rounding"] else "rounding"
        names = zip(_WAYS, ("truncation", "rounding", either), strict=True)
        whens += [f"WHEN '{step}_{way}' THEN '{name if _rows_at(step, tallies) else UNKNOWN}'" for way, name in names]
    return f"CASE cause {' '.join(whens)} ELSE cause END"


def precision(tallies: Mapping[str, int]) -> str:
    """Say, for a headline, to what precision the numbers were rounded or truncated, if it was the same for all."""
    steps = [step for step in _STEPS if _rows_at(step, tallies)]
    return {"cent": " to cents", "whole": " to whole units"}.get("".join(steps), "")


def zone_offset(dialect: EngineDialect, left: str, right: str) -> str:
    gap = f"ABS({micros(dialect, left)} - {micros(dialect, right)})"
    same_nanos = f"SUBSTR({left}, 27) = SUBSTR({right}, 27)"
    return f"({gap} BETWEEN 1 AND {_WIDEST_OFFSET} AND {gap} % {_QUARTER_HOUR} = 0 AND {same_nanos})"


def _column_cause(dialect: EngineDialect, column: Column, layout: Layout) -> str:
    s, t = (layout.name(side, column) for side in SIDES)
    if column.mask:
        return "NULL"
    if column.kind in NUMBERS:
        return _number_cause(layout, column)
    if column.kind is Kind.TIMESTAMP:
        return (
            f"CASE WHEN {zone_offset(dialect, s, t)} THEN 'timezone_offset' "
            f"WHEN {timestamp(dialect, s)} IS NOT NULL AND LENGTH({t}) >= 19 AND {dialect.starts_with(s, t)} "
            "THEN 'truncation' END"
        )
    if column.kind in (Kind.TEXT, Kind.JSON, Kind.BINARY):
        return (
            f"CASE WHEN {_is_a_placeholder(dialect, t, column)} THEN 'cdc_placeholder' "
            f"WHEN COALESCE({s}, '') = COALESCE({t}, '') THEN 'null_vs_empty' "
            f"WHEN {dialect.lower(dialect.trim(s))} = {dialect.lower(dialect.trim(t))} THEN 'whitespace_or_case' "
            f"WHEN {t} != '' AND {dialect.starts_with(s, t)} THEN 'text_cut_off' END"
        )
    return "NULL"


def _is_a_placeholder(dialect: EngineDialect, text: str, column: Column) -> str:
    """Write the SQL that recognises Debezium's placeholder for a large value. In JSON it is a string, an array's one
    item or a map's one entry. In an array of numbers, it is its bytes."""
    if column.kind is not Kind.JSON:
        return f"{text} IN {PLACEHOLDERS}"
    word = _UNAVAILABLE.decode()
    forms = (word, [word], {word: word}, [f"\\x{_UNAVAILABLE.hex()}"], list(_UNAVAILABLE))
    texts = (word, f"{{{word}}}", *(json.dumps(each, separators=(",", ":")) for each in forms))
    return f"REPLACE({text}, ' ', '') IN ({', '.join(map(dialect.string, texts))})"


def _measured(pairs: _R, layout: Layout) -> _R:
    """Adds, for each number that differs, both values as doubles (`a`, `b`) and their decimal places (`p`, `q`).

    No verdict or money rests on those doubles. They are columns of their own so that each text is parsed once.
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
                number = f"TRY_CAST({layout.name(side, column)} AS DOUBLE)"
                extra.append(f"IF({wanted} AND ABS({number}) < 1e300, {number}, NULL) AS {value}_{slot}")
                if column.kind is Kind.DECIMAL:
                    point = f"INSTR({text}, '.')"
                    extra.append(f"IF({point} > 0, {pairs.dialect.bytes_in(text)} - {point}, 0) AS {places}_{slot}")
    return pairs.select("*", *extra)


def _number_cause(layout: Layout, column: Column) -> str:
    """Doubles tell which rule may hold, and the digits whether it does."""
    a, b, p, q = (f"{name}_{layout.plan.slot(column)}" for name in "abpq")
    digits = [f"REPLACE(REPLACE({layout.text(side, column)}, '.', ''), '-', '')" for side in SIDES]
    same = " = ".join(f"TRIM(BOTH '0' FROM {each})" for each in digits)
    scaled = f"ABS({a} * 100 - {b}) <= ABS({b}) * 1e-15 OR ABS({b} * 100 - {a}) <= ABS({a}) * 1e-15"
    rules = f"WHEN {a} = {b} THEN NULL WHEN {a} = -{b} THEN IF({same}, 'sign', NULL) "
    rules += f"WHEN {scaled} THEN IF({same}, 'unit', NULL)"
    if column.kind is Kind.INTEGER:
        return f"CASE {rules} END"
    # How far the side with more decimals lies beyond the other, away from zero, and what doubles may add to that.
    beyond, noise = f"(ABS({b}) - ABS({a})) * IF({q} > {p}, 1, -1)", f"ABS({a}) * 1e-15"
    # A tie counts as rounding only where doubles can tell it from the next number.
    slack = f"IF({noise} * 4 < POWER(0.1e0, GREATEST({p}, {q})), {noise}, -{noise})"

    def verdict(step: str, prefix: str) -> str:
        return (
            f"CASE WHEN {beyond} >= {step} - {noise} THEN NULL "
            f"WHEN {beyond} > {step} * 0.5e0 + {slack} THEN IF({beyond} > {noise}, '{prefix}_truncation', NULL) "
            f"WHEN {beyond} > {noise} THEN '{prefix}_rounded_down' "
            f"WHEN {beyond} >= {step} * -0.5e0 - {slack} THEN '{prefix}_rounding' END"
        )

    places = f"LEAST({p}, {q})"
    # 10.5 may be 10.50, and 10 may be 10.00.
    fine = f"IF({places} > 2, {verdict(f'POWER(0.1e0, {places})', 'fine')}, {verdict('0.01e0', 'cent')})"
    whole = f"IF({places} = 0, {verdict('1e0', 'whole')}, NULL)"
    rounded = f"COALESCE(IF(GREATEST({p}, {q}) > 2, {fine}, NULL), {whole})"
    return f"CASE {rules} WHEN {p} = {q} OR {a} * {b} < 0 THEN NULL ELSE {rounded} END"
