"""Turns classified keys into the rows of the discrepancy table."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from tieout.diff import causes
from tieout.diff.expressions import any_of, business_day, micros, same, timestamp
from tieout.diff.layout import SIDES, Layout
from tieout.diff.rows import Rows
from tieout.model.key_mask import KeyMask
from tieout.model.plan import ROLES, Kind
from tieout.sql.engines.dialect import EngineDialect

_R = TypeVar("_R", bound=Rows)
_NOTHING = "CAST(NULL AS STRING)"


@dataclass(frozen=True)
class KeptCells:
    """Which cells the table keeps. By default, of a key that both sides have: the clear ones, and those that differ."""

    whole_rows: bool = False
    erased: Collection[str] = ()  # the keys of which it keeps only the clear cells
    key_mask: KeyMask | None = None


def table_rows(
    keys: _R, layout: Layout, tallies: Mapping[str, int], labels: Mapping[str, str], keeping: KeptCells, salt: str
) -> _R:
    """The classified keys as the table holds them. `labels` are the run id, the control id and the period.

    `salt` is the SQL of 32 secret random hex digits for each row. An engine's own random numbers can be foretold.
    """
    plan, dialect = layout.plan, keys.dialect
    floats = [layout.name(side, column) for column in plan.columns if column.kind is Kind.FLOAT for side in SIDES]
    if floats and tallies.get("far_floats"):
        keys = keys.calling(_float_text(), "string", {name: [name] for name in floats})
    if mask := keeping.key_mask:
        masked = (column for column, is_masked in zip(plan.key, mask.parts, strict=True) if is_masked)
        texts = {layout.name(side, column): [layout.text(side, column)] for column in masked for side in SIDES}
        keys = keys.calling(mask.masker(), "string", texts)
    key = dialect.key_text([layout.either(column) for column in plan.key])
    whole = "TRUE" if keeping.whole_rows else "class != 'value_mismatch' OR s_n = 0 OR t_n = 0"
    keys = keys.select(
        "*", f"{key} AS key", f"{whole} AS whole", f"NOT {dialect.is_among(key, keeping.erased)} AS kept"
    )
    others = {
        c.name: f"kept AND (whole OR {layout.name('d', c)})" for c in plan.values if c.name not in plan.clear_names
    }
    source_row, target_row = (
        f"IF({side}_n > 0, {dialect.text_map({c.name: layout.text(side, c) for c in plan.columns}, others)}, NULL)"
        for side in SIDES
    )
    late = [f"{layout.extra(side, 'late')} = 1" for side in SIDES]
    segments = ", ".join(f"COALESCE({layout.either(column)}, '(null)')" for column in plan.segments)
    return keys.select(
        *(f"{dialect.string(value)} AS {name}" for name, value in labels.items()),
        "key",
        "class",
        f"{causes.settled(tallies)} AS cause",
        f"{dialect.names_where({c.name: layout.name('d', c) for c in plan.values})} AS differing_columns",
        f"{source_row} AS source_row",
        f"{target_row} AS target_row",
        "CAST(amount_delta AS DECIMAL(38, 18)) AS amount_delta",
        f"""{f"CONCAT_WS(' / ', {segments})" if segments else _NOTHING} AS segment""",
        f"{layout.either(plan.currency) if plan.currency else _NOTHING} AS currency",
        f"{_day(dialect, layout)} AS day",
        *(f"{s}_{'alike' if plan.repeats else 'n'} AS {role}_count" for s, role in zip(SIDES, ROLES, strict=True)),
        f"{_latency(dialect, layout)} AS latency_seconds",
        f"CASE WHEN {' AND '.join(late)} THEN 'both' WHEN {late[0]} THEN 'source' WHEN {late[1]} THEN 'target' "
        "END AS late_in",
        f"IF(whole OR {_needs_a_digest(layout)}, {salt}, NULL) AS salt",
    )


def _needs_a_digest(layout: Layout) -> str:
    """Write the SQL for whether a mismatch's clear cells leave something open: another cell differs, or one of them
    differs but is tolerated. Otherwise the evidence holds all of the row, and those cells name its difference."""
    tests = []
    for column in layout.plan.values:
        differs, cells = layout.name("d", column), (layout.name(side, column) for side in SIDES)
        tests.append(f"NOT {differs} AND NOT {same(*cells)}" if column.name in layout.plan.clear_names else differs)
    return any_of(tests)


def _float_text() -> Callable[[float | None], str | None]:
    """The engines, and even versions of Java, print a double alike only between 0.001 and 10,000,000."""

    def text(value: float | None) -> str | None:
        from decimal import Decimal

        if value is None or value == 0 or 1e-3 <= abs(value) < 1e7:
            return None if value is None else repr(value)
        number = Decimal(repr(value)).normalize()
        if not number.is_finite():
            return str(number)
        first, *others = number.as_tuple().digits
        return f"{'-' * (value < 0)}{first}.{''.join(map(str, others)) or 0}E{number.adjusted()}"

    return text


def _day(dialect: EngineDialect, layout: Layout) -> str:
    """The business day, where the key has one."""
    period = layout.plan.period
    return business_day(dialect, layout.plan, layout.either(period)) if period else _NOTHING


def _latency(dialect: EngineDialect, layout: Layout) -> str:
    """Write the SQL for the time from a late row's event to its arrival. An event known only by its day is taken at
    that day's end."""
    late = [side for side in SIDES if "late" in layout.extras(side)]
    if not late:
        return "CAST(NULL AS BIGINT)"
    midnight = timestamp(dialect, f"({_day(dialect, layout)} || ' 00:00:00')")
    day_end = dialect.micros(dialect.shift(f"({midnight} + INTERVAL 1 DAY)", layout.plan.zone, "UTC"))
    events = [micros(dialect, f"{side}_event") for side in SIDES if "event" in layout.extras(side)]
    arrivals = (f"IF({side}_late = 1, {micros(dialect, f'{side}_arrived')}, NULL)" for side in late)
    seconds = f"(GREATEST({', '.join(arrivals)}, NULL) - COALESCE({', '.join([*events, day_end])})) / 1000000"
    return f"IF({' OR '.join(f'{side}_late = 1' for side in late)}, CAST(CEIL({seconds}) AS BIGINT), NULL)"
