"""Pairs the rows of keys that may repeat, under `repeats: count`.

Equal rows pair off first. What is left of a key in one day, segment and currency pairs off in order, as value
mismatches, and the surplus is missing on the other side.
NULL is a value like any other here, in the key too.
"""

from typing import TypeVar

from tieout.diff.expressions import business_day
from tieout.diff.layout import SIDES, Layout
from tieout.diff.rows import Rows
from tieout.model.plan import NUMBERS

_R = TypeVar("_R", bound=Rows)


def stackable(rows: _R, layout: Layout, side: str) -> _R:
    """One side's rows, with the same columns as the other's."""
    extras = (f"{_extra(layout, side, name)} AS {name}" for name in _extras(layout))
    return rows.select(f"'{side}' AS side", *map(layout.plan.slot, layout.plan.columns), *extras)


def paired(stacked: _R, layout: Layout) -> _R:
    """Pair the `stackable` rows of both sides, as a full outer join pairs unique keys. `s_alike` and `t_alike` say how
    many rows like this one each side has."""
    plan = layout.plan
    slots = [plan.slot(column) for column in plan.columns]
    # A discrepancy has one day and one segment, and a later run of just those may close it.
    day = business_day(stacked.dialect, plan, plan.slot(plan.period)) if plan.period else "0"
    stacked = stacked.select("*", f"{day} AS its_day")
    together = dict.fromkeys(map(plan.slot, filter(None, (*plan.key, *plan.segments, plan.currency))))
    key, whole = ", ".join([*together, "its_day"]), ", ".join(slots)
    # Columns with a tolerance come last, and by their size, so that near rows meet.
    loose = [column for column in plan.values if column.tolerance is not None]
    order = [plan.slot(column) for column in plan.values if column not in loose]
    order += [f"TRY_CAST({plan.slot(c)} AS DOUBLE)" if c.kind in NUMBERS else plan.slot(c) for c in loose]
    ordered = ", ".join(f"{each} NULLS FIRST" for each in (*order, *map(plan.slot, loose), "copy_number"))
    on_time_first = ", ".join(
        f"{name} NULLS FIRST" for name in sorted(_extras(layout), key=lambda name: name != "late")
    )
    counted = stacked.select(
        "*",
        f"ROW_NUMBER() OVER (PARTITION BY {whole}, side ORDER BY {on_time_first or 'side'}) AS copy_number",
        *(f"COUNT(IF(side = '{side}', 1, NULL)) OVER (PARTITION BY {whole}) AS {side}_alike" for side in SIDES),
    ).select("*", "copy_number <= LEAST(s_alike, t_alike) AS has_twin")
    placed = counted.select("*", f"ROW_NUMBER() OVER (PARTITION BY {key}, has_twin, side ORDER BY {ordered}) AS place")
    pair = f"OVER (PARTITION BY {key}, has_twin, place ORDER BY side)"
    items = [f"IF(side = 's', {name}, NULL) AS s_{name}" for name in (*slots, *sorted(layout.source_extras))]
    items += [
        f"IF(side = 't', {name}, LEAD({name}) {pair}) AS t_{name}" for name in (*slots, *sorted(layout.target_extras))
    ]
    items += [
        "CAST(side = 's' AS BIGINT) AS s_n",
        f"CAST(side = 't' OR LEAD(side) {pair} IS NOT NULL AS BIGINT) AS t_n",
        *(f"{side}_alike" for side in SIDES),
    ]
    return placed.select(*items, f"ROW_NUMBER() {pair} AS in_pair").where("in_pair = 1").without("in_pair")


def _extras(layout: Layout) -> list[str]:
    return sorted(layout.source_extras | layout.target_extras)


def _extra(layout: Layout, side: str, name: str) -> str:
    return name if name in layout.extras(side) else layout.extra(side, name)
