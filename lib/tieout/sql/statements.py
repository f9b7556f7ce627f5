"""The statements that count, sum and read a side. Each is the same on every system but for its expressions."""

from collections.abc import Sequence
from dataclasses import replace

from tieout.model.plan import MONEY_SCALE, Column, Kind
from tieout.model.scope import NullKey, Scope, Sql
from tieout.model.totals import MAX_GROUPS
from tieout.sql.reading import Reading

PERCENTILES = (50, 95)
WIDTH_SAMPLE = 2000


def row_columns(reading: Reading) -> dict[str, str]:
    """What an engine reads: each compared column, then the times that explain a difference."""
    plan = reading.plan
    columns = {plan.slot(column): reading.wire(column) for column in plan.columns}
    if reading.arrived:
        columns["arrived"] = reading.utc_text(reading.arrived)
    if reading.late:
        columns["late"] = f"CASE WHEN {reading.late} THEN 1 ELSE 0 END"
    if reading.updated:
        columns["updated"] = reading.utc_text(reading.updated)
    return columns


def rows(reading: Reading, scope: Scope, extra: dict[str, str]) -> str:
    items = row_columns(reading) | extra
    return reading.select(", ".join(f"{sql} AS tieout_{name}" for name, sql in items.items()), scope)


def summable(reading: Reading, amount: Column, *, hopeful: bool = False) -> str:
    """The amount without its factor, which is applied once to the sum instead of to each row."""
    operand = replace(amount.operand(reading.role), factor=None)
    bare = replace(amount, source=operand, target=operand)
    value = reading.value(bare)
    if amount.is_rounded_in_sums and (operand.scale is None or operand.scale > MONEY_SCALE):
        value = f"ROUND({value}, {MONEY_SCALE})"
    return value if hopeful else reading.dialect.finite(value, operand)


def sums_as_stored(reading: Reading) -> bool:
    """Whether the amount, if there is one, is a number in every row that has one."""
    amount = reading.plan.amount
    return amount is None or summable(reading, amount, hopeful=True) == amount.operand(reading.role).sql


def sum_of(reading: Reading, number: str, amount: Column) -> str:
    return reading.dialect.cast_text(f"SUM({reading.dialect.addend(number, amount.operand(reading.role))})")


def _groups(reading: Reading, *, segmented: bool = True) -> list[str]:
    plan = reading.plan
    columns = [*([plan.currency] if plan.currency else []), *(plan.segments if segmented else ())]
    return [reading.dialect.in_byte_order(reading.text(column)) for column in columns]


def totals(
    reading: Reading,
    scope: Scope,
    *,
    segmented: bool = True,
    hopeful: bool = False,
    span: bool = True,
    by_day: bool = False,
) -> str:
    """Write the query for a side's totals. For each currency and segment: rows, NULL keys, the sum, unsummable amounts,
    late rows and their sum, and with `span` the lowest and highest key. With `by_day`, each group starts with its day.

    `hopeful` does not look for NaN and infinity, which halves the cost; one of them then shows as the sum.
    """
    plan, amount, late = reading.plan, reading.plan.amount, reading.late
    groups = [*([day(reading)] if by_day else []), *_groups(reading, segmented=segmented)]
    nothing = reading.dialect.cast_text("NULL")
    nullable = any(column.operand(reading.role).type.nullable for column in plan.key)
    items = [*groups, "COUNT(*)", f"COUNT(CASE WHEN {reading.condition(NullKey())} THEN 1 END)" if nullable else "0"]
    sums = [nothing, "0", nothing]
    if amount:
        operand = amount.operand(reading.role)
        number = summable(reading, amount, hopeful=hopeful)
        sums[0] = sum_of(reading, number, amount)
        sums[1] = "0" if number == operand.sql else f"COUNT({operand.sql}) - COUNT({number})"
        sums[2] = sum_of(reading, f"CASE WHEN {late} THEN {number} END", amount) if late else nothing
    items += [*sums[:2], f"COUNT(CASE WHEN {late} THEN 1 END)" if late else "0", sums[2]]
    spanned = span and len(plan.key) == 1 and plan.key[0].whole
    items += [f"{end}({reading.value(plan.key[0])})" if spanned else nothing for end in ("MIN", "MAX")]
    return reading.select(_numbered(items), scope) + _grouped(len(groups), limited=not by_day)


def key_span(reading: Reading, scope: Scope) -> str:
    """The lowest and the highest whole-number key, which an index gives without a scan."""
    key = reading.value(reading.plan.key[0])
    return reading.select(f"MIN({key}) AS tieout_0, MAX({key}) AS tieout_1", scope)


def count(reading: Reading, scope: Scope) -> str:
    return reading.select("COUNT(*)", scope)


def widths(reading: Reading, scope: Scope, columns: Sequence[Column], sampling: str) -> str:
    """The mean and the greatest number of bytes that the columns have together, in some of the rows."""
    total = " + ".join(f"COALESCE({reading.dialect.bytes_in(reading.text(column))}, 0)" for column in columns)
    some = f"{reading.select(f'{total} AS w', scope, sampling)} LIMIT {WIDTH_SAMPLE * (2 if sampling else 1)}"
    return f"SELECT AVG(w), MAX(w) FROM ({some}) AS sampled"


def order_statistics(reading: Reading, scope: Scope) -> str:
    """Write the query for each group's amounts at the ranks from which its percentiles follow exactly.

    The databases' own percentile functions interpolate in floats, or round to the column's scale.
    """
    assert reading.plan.amount
    groups = _groups(reading)
    names = [f"tieout_{position}" for position in range(len(groups))]
    on_time = (Sql(f"NOT COALESCE({reading.late}, FALSE)"),) if reading.late else ()
    values = reading.select(_numbered([*groups, summable(reading, reading.plan.amount)]), (*scope, *on_time))
    value = f"tieout_{len(groups)}"
    listed = "".join(f"{name}, " for name in names)
    partition = f"PARTITION BY {', '.join(names)}" if names else ""
    near = " OR ".join(
        f"(100 * (upto - n) <= {p} * (total - 1) + 100 AND 100 * upto > {p} * (total - 1))" for p in PERCENTILES
    )
    return (
        f"SELECT {listed}{reading.dialect.cast_text(value)} AS amount, n, upto, total FROM ("
        f"SELECT {listed}{value}, n, SUM(n) OVER ({partition} ORDER BY {value} ROWS BETWEEN UNBOUNDED PRECEDING AND "
        "CURRENT ROW) AS upto, "
        f"SUM(n) OVER ({partition}) AS total FROM ("
        f"SELECT {listed}{value}, COUNT(*) AS n FROM ({values}) AS v WHERE {value} IS NOT NULL "
        f"GROUP BY {listed}{value}) AS counted) AS ranked WHERE {near}"
    )


def tiles(reading: Reading, scope: Scope, value: str, parts: int, share: float, sampling: str = "") -> str:
    """The lowest `value` and the row count of each of `parts` equal parts of a random `share` of the rows."""
    chance = (Sql(f"{reading.dialect.random()} < {share:.12f}"),) if share < 1 else ()
    sample = reading.select(f"{value} AS v", (*scope, *chance), sampling)
    return (
        f"SELECT MIN(v), COUNT(*) FROM (SELECT v, NTILE({parts}) OVER (ORDER BY v) AS tile "
        f"FROM ({sample}) AS sampled WHERE v IS NOT NULL) AS tiled GROUP BY tile ORDER BY tile"
    )


def days(reading: Reading, scope: Scope) -> str:
    """Each business day on which the scope has rows, and how many it has."""
    dialect = reading.dialect
    dates = reading.select(f"{dialect.value(reading.period_operand, Kind.DATE, reading.plan.zone)} AS d", scope)
    return f"SELECT {dialect.render('d', Kind.DATE)}, COUNT(*) FROM ({dates}) AS days GROUP BY d"


def day(reading: Reading) -> str:
    dialect = reading.dialect
    return dialect.render(dialect.value(reading.period_operand, Kind.DATE, reading.plan.zone), Kind.DATE)


def keys(reading: Reading, scope: Scope, limit: int | None = None, *, with_days: bool = False) -> str:
    """The distinct keys of the scope's rows, as text; `with_days`, each followed by a day on which it has a row."""
    texts = [reading.dialect.in_byte_order(reading.text(column)) for column in reading.plan.key]
    select = reading.select(f"DISTINCT {_numbered([*texts, day(reading)] if with_days else texts)}", scope)
    return f"{select} LIMIT {limit}" if limit else select


def with_arrivals(relation: str, key: list[str], log: str, log_key: list[str], logged_at: str, cutoff: str) -> str:
    """The relation with one more column, `tieout_logged`: when the log first had the row's key, if that was after
    the cut-off. Only those keys are joined, so that the log's size does not matter."""
    names = [f"tieout_key{n}" for n in range(len(key))]
    listed = ", ".join(map(" AS ".join, zip(log_key, names, strict=True)))
    entries = f"(SELECT {listed}, {logged_at} AS tieout_at FROM {log})"
    same = " AND ".join(f"earlier.{name} = logged.{name}" for name in names)
    arrivals = (
        f"SELECT {', '.join(names)}, MIN(tieout_at) AS tieout_logged FROM {entries} AS logged WHERE "
        f"tieout_at > {cutoff} "
        f"AND NOT EXISTS (SELECT 1 FROM {entries} AS earlier WHERE {same} AND earlier.tieout_at <= {cutoff}) "
        f"GROUP BY {', '.join(names)}"
    )
    on = " AND ".join(map(" = ".join, zip(names, key, strict=True)))
    return f"{relation} LEFT JOIN ({arrivals}) AS tieout_log ON {on}"


def _numbered(items: list[str]) -> str:
    return ", ".join(f"{item} AS tieout_{position}" for position, item in enumerate(items))


def _grouped(columns: int, *, limited: bool) -> str:
    if not columns:
        return ""
    limit = f" LIMIT {MAX_GROUPS + 1}" if limited else ""
    return f" GROUP BY {', '.join(str(position + 1) for position in range(columns))}{limit}"
