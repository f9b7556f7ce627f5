"""Turns classified keys into the rows of the discrepancy table."""

from collections.abc import Mapping

from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as f

from tieout.diff import causes
from tieout.diff.classify import TOLERATED, with_differences
from tieout.diff.layout import SIDES, Layout, all_of, literal, micros
from tieout.model.plan import Kind

MISSING = {"s": "missing_in_source", "t": "missing_in_target"}


def tallied(keys: DataFrame, observation: Observation) -> DataFrame:
    """Counts what passes through, and drops the keys that are no discrepancy."""
    counts = {
        "kept": f"class != '{TOLERATED}'",
        **{name: f"class = '{name}'" for name in (TOLERATED, "value_mismatch", *MISSING.values())},
        **{name: f"cause = '{name}'" for name in causes.TALLIED},
    }
    totals = [f"COUNT_IF({condition}) AS {name}" for name, condition in counts.items()]
    totals.append(f"CAST(SUM(IF(class = '{TOLERATED}', amount_delta, NULL)) AS STRING) AS tolerated_amount")
    return keys.observe(observation, *(f.expr(total) for total in totals)).where(counts["kept"])


def shifted(keys: DataFrame, elsewhere: DataFrame, layout: Layout, side: str) -> DataFrame:
    """The keys that `side` lacks in the period: `period_shift`, with that row, where it has them in another."""
    plan, other = layout.plan, "t" if side == "s" else "s"
    key = [plan.slot(column) for column in plan.key]
    rest = [name for name in elsewhere.columns if name not in key]
    found = elsewhere.groupBy(*key).agg(f.expr(f"MIN(STRUCT({', '.join(rest) or 'TRUE'})) AS first"))
    flags = [layout.name("d", column) for column in plan.values]
    lacking = keys.where(f"class = '{MISSING[side]}'").drop(*flags, *(f"{side}_{name}" for name in elsewhere.columns))
    pairs = lacking.join(found, f.expr(all_of(f"{other}_{name} = {name}" for name in key)), "left_outer")
    moved = "first IS NOT NULL"
    filled = pairs.selectExpr(
        *(name for name in lacking.columns if name not in ("class", "cause", f"{side}_n")),
        *(f"{name} AS {side}_{name}" for name in key),
        *(f"first.{name} AS {side}_{name}" for name in rest),
        f"IF({moved}, 1L, 0L) AS {side}_n",
        f"IF({moved}, 'period_shift', class) AS class",
        "cause",
    )
    offset = causes.zone_offset(*(layout.extra(each, "event") for each in SIDES))
    if plan.period and plan.period.kind is Kind.TIMESTAMP:
        offset = causes.zone_offset(*(layout.name(each, plan.period) for each in SIDES))
    cause = f"IF(class = 'period_shift' AND {offset}, 'timezone_offset', cause)"
    return with_differences(filled, layout).withColumn("cause", f.expr(cause)).select(*keys.columns)


def table_rows(keys: DataFrame, layout: Layout, tallies: Mapping[str, int], labels: Mapping[str, str]) -> DataFrame:
    """The classified keys as the table holds them. `labels` are the run id, the control id and the period."""
    plan = layout.plan
    parts = [layout.either(column) for column in plan.key]
    none = "CAST(ARRAY() AS ARRAY<STRING>)"
    names = [f"IF({layout.name('d', column)}, ARRAY({literal(column.name)}), {none})" for column in plan.values]
    # Not ARRAY_COMPACT, whose lambda takes the whole projection out of generated code.
    differing = f"CONCAT({', '.join(names) or none})"
    entries = (", ".join(f"{literal(c.name)}, {layout.text(side, c)}" for c in plan.columns) for side in SIDES)
    source_row, target_row = (f"IF({side}_n > 0, MAP({row}), NULL)" for side, row in zip(SIDES, entries, strict=True))
    late = [f"{layout.extra(side, 'late')} = 1" for side in SIDES]
    nothing = "CAST(NULL AS STRING)"
    segments = ", ".join(f"COALESCE({layout.either(column)}, '(null)')" for column in plan.segments)
    return keys.selectExpr(
        *(f"{literal(value)} AS {name}" for name, value in labels.items()),
        f"{parts[0] if len(parts) == 1 else 'TO_JSON(ARRAY(' + ', '.join(parts) + '))'} AS key",
        "class",
        f"{causes.settled(tallies)} AS cause",
        f"{differing} AS differing_columns",
        f"{source_row} AS source_row",
        f"{target_row} AS target_row",
        "CAST(amount_delta AS DECIMAL(38, 18)) AS amount_delta",
        f"""{f"CONCAT_WS(' / ', {segments})" if segments else nothing} AS segment""",
        f"{layout.either(plan.currency) if plan.currency else nothing} AS currency",
        f"{_day(layout)} AS day",
        "s_n AS source_count",
        "t_n AS target_count",
        f"{_latency(layout)} AS latency_seconds",
        f"CASE WHEN {' AND '.join(late)} THEN 'both' WHEN {late[0]} THEN 'source' WHEN {late[1]} THEN 'target' "
        "END AS late_in",
    )


def _day(layout: Layout) -> str:
    """The business day, where the key has one."""
    period = layout.plan.period
    if period is None:
        return "CAST(NULL AS STRING)"
    value = layout.either(period)
    if period.kind is Kind.DATE:
        return value
    zone = period.source.zone if period.same_wall_clock else "UTC"
    if zone != layout.plan.zone:
        local = f"CONVERT_TIMEZONE({literal(zone)}, {literal(layout.plan.zone)}, TRY_CAST({value} AS TIMESTAMP_NTZ))"
        value = f"CAST({local} AS STRING)"
    return f"LEFT({value}, 10)"


def _latency(layout: Layout) -> str:
    """From the event to its arrival, for late rows. An event known only by its day is taken at that day's end."""
    if not any("late" in layout.extras(side) for side in SIDES):
        return "CAST(NULL AS BIGINT)"
    day_end = (
        f"TO_UTC_TIMESTAMP(CAST(TRY_CAST({_day(layout)} AS DATE) + 1 AS TIMESTAMP_LTZ), {literal(layout.plan.zone)})"
    )
    event = f"COALESCE({', '.join(micros(layout.extra(side, 'event')) for side in SIDES)}, UNIX_MICROS({day_end}))"
    arrivals = (
        f"IF({layout.extra(side, 'late')} = 1, {micros(layout.extra(side, 'arrived'))}, NULL)" for side in SIDES
    )
    return f"CAST(CEIL((GREATEST({', '.join(arrivals)}) - {event}) / 1000000) AS BIGINT)"
