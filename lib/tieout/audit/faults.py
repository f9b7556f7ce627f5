"""The faults of a drill, planted in a copy of rows that have been read. A database is never touched."""

import heapq
from collections.abc import Callable, Iterator
from decimal import Decimal, InvalidOperation
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from tieout.model.numbers import ZERO, plain, plus
from tieout.model.plan import Kind, Plan
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.tables.reading import batches

Fault = Callable[[pa.Table], pa.Table]
Key = tuple[object, ...]


def two_keys(folder: Location, plan: Plan) -> list[Key]:
    """The lowest two, or as many as there are."""
    slots = [plan.slot(column) for column in plan.key]
    tables = (table.select(slots).drop_null() for table in _tables(folder, plan))
    return heapq.nsmallest(2, (key for table in tables for key in zip(*table.to_pydict().values(), strict=True)))


def faults_for(plan: Plan, one: Key, other: Key) -> Iterator[tuple[str, Fault]]:
    """Each fault's name, and what it does to some of the rows."""

    def has(rows: pa.Table, key: Key) -> list[bool]:
        columns = (rows[plan.slot(column)].to_pylist() for column in plan.key)
        return [each == key for each in zip(*columns, strict=True)]

    def changed(rows: pa.Table, slot: str, values: Iterator[str | None]) -> pa.Table:
        return rows.set_column(rows.column_names.index(slot), slot, pa.array(values, pa.string()))

    def starred(rows: pa.Table) -> pa.Table:
        slot = plan.slot(texts[0])
        each = zip(rows[slot].to_pylist(), has(rows, one), strict=True)
        return changed(rows, slot, (f"{text or ''}*" if chosen else text for text, chosen in each))

    def moved(first: str, second: str, others: str) -> Fault:
        def fault(rows: pa.Table) -> pa.Table:
            assert plan.amount
            slot = plan.slot(plan.amount)
            each = zip(rows[slot].cast(pa.string()).to_pylist(), has(rows, one), has(rows, other), strict=True)
            return changed(rows, slot, (_plus(text, first if a else second if b else others) for text, a, b in each))

        return fault

    yield "a lost row", lambda rows: rows.filter(pc.invert(pa.array(has(rows, one))))
    yield "a row loaded twice", lambda rows: pa.concat_tables([rows, rows.filter(has(rows, one))])
    if texts := [
        each for each in plan.values if each.kind is Kind.TEXT and each not in (*plan.segments, plan.currency)
    ]:
        yield f"another {texts[0].name} in one row", starred
    if plan.amount:
        yield "a cent moved from one row to another", moved("0.01", "-0.01", "")
        yield "half a cent off every row", moved("-0.005", "-0.005", "-0.005")


def plant(fault: Fault, original: Location, plan: Plan, folder: Location) -> None:
    """Leaves in the folder a copy of the rows with that fault."""
    tables = map(fault, _tables(original, plan))
    first = next(tables)
    write_parquet(folder / "rows.parquet", first.schema, chain([first], tables))


def _tables(folder: Location, plan: Plan) -> Iterator[pa.Table]:
    return batches((file.open() for file in folder.parquet_files()), list(map(plan.slot, plan.columns)))


def _plus(text: str | None, by: str) -> str | None:
    """An amount that is not a number counts as 0."""
    if not by:
        return text
    try:
        amount = Decimal(text or 0)
    except InvalidOperation:
        amount = ZERO
    return plain(plus(amount if amount.is_finite() else ZERO, Decimal(by)))
