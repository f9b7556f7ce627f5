"""Adds a run's stored discrepancies up: for each of its amounts, and by the waiver that covers them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.values import cap_in
from tieout.control.waivers import Waiver
from tieout.evidence.records.changing import WaiverState, WaiverUse
from tieout.model.bridge import Bridge, Line
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, grouped, plus
from tieout.model.period import Period
from tieout.model.plan import ROLES, Column, Plan, Role
from tieout.runtime.location import Location
from tieout.tables.discrepancies import SHARED_COLUMNS
from tieout.tables.reading import batches, bridge_of, bridge_of_tables
from tieout.tables.waivers import meets, waived_by

_MONEY = pa.decimal128(37, 18)  # with a digit spare for the difference
_SUMMABLE = r"^-?[0-9]{1,19}(\.[0-9]+)?$"


def itemised(
    files: Sequence[Location],
    plan: Plan,
    period: Period | None,
    waivers: Sequence[Waiver],
    today: date,
    accepted: Sequence[WaiverUse],
) -> tuple[Bridge, tuple[WaiverUse, ...]]:
    """The bridge of the first amount, which holds those of the others, and what became of each waiver."""
    if not (waivers or accepted or plan.further_amounts):
        return _with_tolerated_late(bridge_of(file.open() for file in files), files, plan.amount), ()
    wanted = [name for name in SHARED_COLUMNS if plan.further_amounts or not name.endswith("_row")]

    def tables(amount: str | None) -> Iterator[pa.Table]:
        for table in batches((file.open() for file in files), wanted):
            source, target = _rows_in_the_totals(table, period, not plan.repeats)
            table = table.append_column("net_rows", pc.subtract(target, source))
            at = table.column_names.index("amount_delta")
            yield table.set_column(at, "amount_delta", _delta(table, amount, source, target)) if amount else table

    def weighed(amount: str | None) -> Iterator[pa.Table]:
        column = plan[amount] if amount else plan.amount
        return _with_late_money(tables(amount), files, column, period, plan) if column else tables(amount)

    uses = [_use(waiver, plan, today) for waiver in waivers]
    for amount in (None, *plan.further_amounts):
        uses = [
            _within_caps(use, waiver, weighed(amount), plan) if use.state is WaiverState.APPLIED else use
            for use, waiver in zip(uses, waivers, strict=True)
        ]
    uses += accepted
    applied = [(use,) for use in uses if use.state is WaiverState.APPLIED]

    def bridge(amount: str | None) -> Bridge:
        own = bridge_of_tables(each.append_column("waiver", waived_by(each, applied)) for each in tables(amount))
        return _with_tolerated_late(own, files, plan[amount] if amount else plan.amount)

    return replace(bridge(None), further={name: bridge(name) for name in plan.further_amounts}), tuple(uses)


def _with_tolerated_late(bridge: Bridge, files: Sequence[Location], amount: Column | None) -> Bridge:
    """A late row is set aside only as far as it is equal. If it is 9.00 against 10.00, the sums still lack 1.00."""
    if not (amount and amount.tolerance and bridge.late):
        return bridge
    return replace(bridge, tolerated_late=_of_equal_late_rows(files, amount, ROLES).with_money().lines)


def late_on_both_sides(files: Sequence[Location], amount: Column) -> tuple[Line, ...]:
    """Add up the target's amounts of the equal rows that were late in the source too. Their own lines net to 0."""
    return _of_equal_late_rows(files, amount, ["target"], late_in="both").lines


def _of_equal_late_rows(
    files: Sequence[Location], amount: Column, roles: Collection[Role], late_in: str | None = None
) -> Bridge:
    """Add them up as if they had been on time on the sides in `roles`, and absent from any other."""

    def tables() -> Iterator[pa.Table]:
        for table in batches(file.open() for file in files):
            late = table.filter(pc.equal(table["class"], Class.LATE_ARRIVAL))
            late = late.filter(pc.equal(late["late_in"], late_in)) if late_in else late
            source, target = (pa.repeat(int(role in roles), len(late)) for role in ROLES)
            at = late.column_names.index("amount_delta")
            late = late.set_column(at, "amount_delta", _delta(late, amount.name, source, target))
            yield late.append_column("waiver", pa.nulls(len(late), pa.string()))

    return bridge_of_tables(tables())


def _with_late_money(
    tables: Iterator[pa.Table], files: Sequence[Location], amount: Column, period: Period | None, plan: Plan
) -> Iterator[pa.Table]:
    """A late row adds nothing to the totals at the cut-off, but a waiver's cap must limit its money too."""
    has_late_rows = False
    for table in tables:
        has_late_rows |= table["late_in"].null_count < len(table)
        yield table.filter(pc.is_null(table["late_in"]))
    for table in batches(file.open() for file in files) if has_late_rows else ():
        late, at = table.filter(pc.is_valid(table["late_in"])), table.column_names.index
        on_time = late.set_column(at("late_in"), "late_in", pa.nulls(len(late), pa.string()))
        rows = _rows_in_the_totals(on_time, period, not plan.repeats)
        yield late.set_column(at("amount_delta"), "amount_delta", _delta(late, amount.name, *rows))


def _use(waiver: Waiver, plan: Plan, today: date) -> WaiverUse:
    rule = waiver.model_dump(by_alias=True, exclude={"max_rows", "max_amount"}) | {
        "currency_column": plan.currency_name
    }
    ended = {"state": WaiverState.EXPIRED, "why": f"it ended on {waiver.until}"} if waiver.until < today else {}
    return WaiverUse.model_validate(rule | {"state": WaiverState.APPLIED, "rows": 0, **ended})


def _within_caps(use: WaiverUse, waiver: Waiver, tables: Iterator[pa.Table], plan: Plan) -> WaiverUse:
    """Each waiver counts all the rows that it covers, whatever others do, so that their order decides nothing."""
    rows, money, over = Counter[str | None](), dict[tuple[str | None, str | None], Decimal](), []
    for table in tables:
        own = table.select(["day", "currency", "amount_delta"]).filter(meets(table, use))
        own = own.append_column("gross", pc.abs(own["amount_delta"]))
        sums = [([], "count_all"), ("gross", "count"), ("gross", "sum")]
        for row in own.group_by(["day", "currency"]).aggregate(sums).to_pylist():
            group = row["day"], row["currency"]
            rows[row["day"]] += row["count_all"]
            money[group] = plus(money.get(group, ZERO), row["gross_sum"] or ZERO)
            if plan.amount and row["gross_count"] < row["count_all"]:
                over.append((row["day"], "an amount that cannot be added up"))
    over += [(day, f"{count:,} rows") for day, count in rows.items() if count > waiver.max_rows]
    over += [
        (day, grouped(gross, currency))
        for (day, currency), gross in money.items()
        if gross > (cap_in(waiver.max_amount, currency) or ZERO)
    ]
    why = next((f"{what}{f' on {day}' if day else ''} is past its cap" for day, what in sorted(over, key=str)), None)
    return use.model_copy(update={"rows": rows.total(), **({"state": WaiverState.OVER_CAP, "why": why} if why else {})})


def _rows_in_the_totals(table: pa.Table, period: Period | None, by_count: bool) -> tuple[pa.Array, pa.Array]:
    """How many rows each key adds to the source's count, and to the target's. A shifted key's `day` is the source's.
    With `by_count`, a count of 0 means no row, and not just no equal one."""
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
        absent = pc.or_(absent, pc.and_(by_count, pc.equal(table[f"{role}_count"], 0)))
        late = pc.is_in(table["late_in"], pa.array([role, "both"]))
        found.append(pc.if_else(pc.or_(absent, late), 0, pc.if_else(counted, table[f"{role}_count"], 1)))
    return found[0], found[1]


def _delta(table: pa.Table, amount: str, source: pa.Array, target: pa.Array) -> pa.Array:
    """Null for a repeated key, of whose rows only the first is stored, and for an amount that is not a number that
    fits. Decimals past the eighteenth are cut off."""
    values = []
    for role, rows in (("source", source), ("target", target)):
        text = pc.if_else(
            pc.equal(rows, 0), "0", pc.fill_null(pc.map_lookup(table[f"{role}_row"], amount, "first"), "0")
        )
        usable = pc.and_(pc.less_equal(rows, 1), pc.match_substring_regex(text, _SUMMABLE))
        values.append(
            pc.replace_substring_regex(pc.if_else(usable, text, None), r"(\.[0-9]{18})[0-9]+", r"\1").cast(_MONEY)
        )
    return pc.subtract(values[1], values[0])
