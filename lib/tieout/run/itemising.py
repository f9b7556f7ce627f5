"""Adds a run's stored discrepancies up: for each of its amounts, and by the waiver that covers them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.values import cap_in
from tieout.control.waivers import Waiver
from tieout.evidence.records.changing import WaiverState, WaiverUse
from tieout.history.waivers import first_covering, waived_by
from tieout.model.bridge import Bridge
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, grouped, plus
from tieout.model.period import Period
from tieout.model.plan import Plan
from tieout.runtime.location import Location
from tieout.tables.reading import STORED_COLUMNS, batches, bridge_of, bridge_of_tables

_MONEY = pa.decimal128(37, 18)  # with a digit spare for the difference
_SUMMABLE = r"^-?[0-9]{1,19}(\.[0-9]{1,18})?$"


def itemised(
    files: Sequence[Location], plan: Plan, period: Period | None, waivers: Sequence[Waiver], today: date
) -> tuple[Bridge, tuple[WaiverUse, ...]]:
    """The bridge of the first amount, which holds those of the others, and what became of each waiver."""
    if not (waivers or plan.further_amounts):
        return bridge_of(file.open() for file in files), ()
    wanted = [name for name in STORED_COLUMNS if plan.further_amounts or not name.endswith("_row")]

    def tables(amount: str | None) -> Iterator[pa.Table]:
        for table in batches((file.open() for file in files), wanted):
            source, target = _rows_in_the_totals(table, period)
            table = table.append_column("net_rows", pc.subtract(target, source))
            at = table.column_names.index("amount_delta")
            yield table.set_column(at, "amount_delta", _delta(table, amount, source, target)) if amount else table

    uses = tuple(
        _use(waiver, WaiverState.EXPIRED if waiver.until < today else WaiverState.APPLIED) for waiver in waivers
    )
    for amount in (None, *plan.further_amounts) if waivers else ():
        uses = _within_caps(uses, waivers, tables(amount), dated=plan.period is not None)

    def bridge(amount: str | None) -> Bridge:
        return bridge_of_tables(each.append_column("waiver", waived_by(each, uses)) for each in tables(amount))

    return replace(bridge(None), further={name: bridge(name) for name in plan.further_amounts}), uses


def _use(waiver: Waiver, state: WaiverState) -> WaiverUse:
    rule = waiver.model_dump(by_alias=True, exclude={"max_rows", "max_amount"})
    why = f"it ended on {waiver.until}" if state is WaiverState.EXPIRED else None
    return WaiverUse.model_validate(rule | {"state": state, "rows": 0, "why": why})


def _within_caps(
    uses: Sequence[WaiverUse], waivers: Sequence[Waiver], tables: Iterator[pa.Table], *, dated: bool
) -> tuple[WaiverUse, ...]:
    rows: dict[str, Counter[str | None]] = defaultdict(Counter)
    money: dict[str, dict[tuple[str | None, str | None], Decimal]] = defaultdict(dict)
    current = [each for each in uses if each.state is not WaiverState.EXPIRED]
    for table in tables:
        # A repeated key counts with each of its surplus rows.
        sizes = {"gross": pc.abs(table["amount_delta"]), "rows": pc.max_element_wise(pc.abs(table["net_rows"]), 1)}
        named = pa.table(
            {"waiver": first_covering(table, current), "day": table["day"], "currency": table["currency"]} | sizes
        )
        for row in (
            named.group_by(["waiver", "day", "currency"]).aggregate([("rows", "sum"), ("gross", "sum")]).to_pylist()
        ):
            name, group = row["waiver"], (row["day"], row["currency"])
            rows[name][row["day"]] += row["rows_sum"]
            money[name][group] = plus(money[name].get(group, ZERO), row["gross_sum"] or ZERO)

    def judged(use: WaiverUse, waiver: Waiver) -> WaiverUse:
        over = [(day, f"{count:,} rows") for day, count in rows[use.name].items() if count > waiver.max_rows]
        over += [
            (day, grouped(gross, currency))
            for (day, currency), gross in money[use.name].items()
            if gross > (cap_in(waiver.max_amount, currency) or ZERO)
        ]
        why = next((f"{what}{f' on {day}' * dated} is past its cap" for day, what in sorted(over, key=str)), None)
        lapsed = {"state": WaiverState.OVER_CAP, "why": why} if why else {}
        return use.model_copy(update={"rows": rows[use.name].total(), **lapsed})

    return tuple(map(judged, uses, waivers))


def _rows_in_the_totals(table: pa.Table, period: Period | None) -> tuple[pa.Array, pa.Array]:
    """How many rows each key adds to the source's count, and to the target's. A shifted key's `day` is the source's."""
    day, kind = table["day"], table["class"]
    ours = (
        pc.and_(pc.greater_equal(day, str(period.first)), pc.less_equal(day, str(period.last)))
        if period
        else pc.is_valid(day)
    )
    shifted, ours = pc.equal(kind, Class.PERIOD_SHIFT), pc.fill_null(ours, False)
    counted = pc.is_in(kind, pa.array([Class.DUPLICATE_KEY, Class.NULL_KEY, Class.IN_FLIGHT], pa.string()))
    found = []
    for role, here in (("source", ours), ("target", pc.invert(ours))):
        absent = pc.or_(pc.equal(kind, f"missing_in_{role}"), pc.and_not(shifted, here))
        late = pc.is_in(table["late_in"], pa.array([role, "both"]))
        found.append(pc.if_else(pc.or_(absent, late), 0, pc.if_else(counted, table[f"{role}_count"], 1)))
    return found[0], found[1]


def _delta(table: pa.Table, amount: str, source: pa.Array, target: pa.Array) -> pa.Array:
    """Null for a repeated key, of whose rows only the first is stored."""
    values = []
    for role, rows in (("source", source), ("target", target)):
        text = pc.map_lookup(table[f"{role}_row"], amount, "first")
        usable = pc.fill_null(pc.and_(pc.greater(rows, 0), pc.match_substring_regex(text, _SUMMABLE)), False)
        values.append(pc.if_else(usable, text, "0").cast(_MONEY))
    single = pc.and_(pc.less_equal(source, 1), pc.less_equal(target, 1))
    return pc.if_else(single, pc.subtract(values[1], values[0]), None)
