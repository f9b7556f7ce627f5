"""Under `matching`: the rows of the days that have been read into the engine, and what each day holds."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa

from tieout.diff import repeats
from tieout.diff.comparison import Comparison
from tieout.diff.counted import LazyTotals
from tieout.diff.engine import in_blocks_or_rows, require_all
from tieout.diff.layout import SIDES
from tieout.diff.read import Read
from tieout.diff.workbench import Workbench
from tieout.evidence.records.books import Amounts, Books
from tieout.evidence.records.check import RowCheck, RowMode
from tieout.evidence.records.days import NOTHING
from tieout.matching import cascade, digests
from tieout.matching.terms import Terms
from tieout.model.numbers import ZERO, minus, total
from tieout.model.period import UNDATED, Period, day_label
from tieout.model.plan import ROLES, Role
from tieout.model.scope import key_text

_FAR_SMALLER = 3  # times, from which it pays to look up the smaller side's rows before grouping


class Pool:
    def __init__(self, comparison: Comparison, bench: Workbench, closed: date) -> None:
        self.comparison, self.bench, self._closed = comparison, bench, closed
        self.tables: list[str] = []
        self.repeated: list[str] = []  # tables of the keys that are also on days outside one of those
        self.read: Period | None = comparison.period  # the days that have been read; None for all
        self.rows = 0
        self._census = defaultdict[str, list[dict[str, Any]]](list)  # by day: a row for each side and currency

    @property
    def terms(self) -> Terms:
        days = [date.fromisoformat(day) for day in self._census if day != UNDATED]
        plan, rows = self.comparison.pair.plan, {r: sum(self.rows_on(day, r) for day in self._census) for r in ROLES}
        unique = [side.role for side in self.comparison.pair.sides if side.relation.is_unique(plan)]
        smaller = next((role for role in ROLES if _FAR_SMALLER * rows[role] < max(rows.values())), None)
        return Terms(plan, self.bench.dialect, days, self._closed, self.read, unique, smaller)

    def load(self, counted: LazyTotals) -> None:
        """Read a chunk's rows, and raise unless each side gives as many as it counts."""
        table, census = in_blocks_or_rows(partial(self._loaded, counted), self.comparison.all_rows(counted))
        self.tables.append(table)
        for group in census:
            self._census[day_label(str(group["day"]))].append(group)
        self.rows += sum(counted.rows)

    def _loaded(self, counted: LazyTotals, reads: Sequence[Read]) -> tuple[str, list[dict[str, Any]]]:
        """Return the table that now holds the rows, and their census."""
        bench, layout, mask_key = self.bench, self.comparison.layout, self.comparison.control.output.mask_bytes
        loaded = [
            (role, bench.load(layout, read, mask_key) if read.rows else bench.put(schema.empty_table()))
            for role, side, read in zip(ROLES, SIDES, reads, strict=True)
            for schema in [layout.row_schema(side, masked=True)]
        ]
        table = bench.keep(cascade.typed(self.terms, loaded))
        bench.drop(*(name for _, name in loaded))
        twice = bench.keep(cascade.repeated_keys(self.terms, table, self._keys_on_other_days(counted)))
        rows = f"(SELECT p.*, r.key AS twice FROM {table} p LEFT JOIN {twice} r ON p.side = r.side AND p.key = r.key)"
        parts = [*map(layout.plan.slot, layout.plan.columns), "twice"]
        query = digests.summed(self.terms, rows, "side, day, currency", parts, ", SUM(amount) AS amount")
        census = bench.fetch(query).to_pylist()
        for role, count in zip(ROLES, counted.rows, strict=True):
            require_all(role, sum(group["n"] for group in census if group["side"] == role), count)
        return table, census

    def days(self) -> list[str]:
        """List the days that have been read."""
        return list(map(str, self.read.days())) if self.read else list(self._census)

    def rows_on(self, day: str, role: Role) -> int:
        return sum(group["n"] for group in self._groups(day, role))

    def digest(self, day: str) -> str:
        salt = self.comparison.day_salts.of
        sides = [digests.digest_of(groups, salt(day)) if (groups := self._groups(day, role)) else "" for role in ROLES]
        return ":".join(sides) if any(sides) else NOTHING

    def books(self, day: str) -> Books:
        """The totals of a day whose rows are all matched, in transit or waived."""
        amounts = []
        for currency in sorted({group["currency"] for group in self._census.get(day, ())}, key=str):
            source, target = (
                total(group["amount"] or ZERO for group in self._groups(day, role) if group["currency"] == currency)
                for role in ROLES
            )
            figures = {"source": source, "target": target, "delta": minus(target, source)}
            amounts.append(Amounts.model_validate(figures | {"currency": currency, "unexplained": 0, "late": 0}))
        source_rows, target_rows = (self.rows_on(day, role) for role in ROLES)
        every_row = RowCheck(mode=RowMode.ALL)
        return Books(
            source_rows=source_rows, target_rows=target_rows, late_rows=0, amounts=tuple(amounts), row_check=every_row
        )

    def _groups(self, day: str, role: Role) -> list[dict[str, Any]]:
        return [group for group in self._census.get(day, ()) if group["side"] == role]

    def _keys_on_other_days(self, counted: LazyTotals) -> list[str]:
        found = [
            {"side": side.role, "key": key_text(key)}
            for (side, reading), totals in zip(self.comparison.sides, counted.totals, strict=True)
            for key in repeats.keys_on_other_days(side, reading, counted.chunk.scope, totals)
        ]
        tables = [self.bench.put(pa.Table.from_pylist(found))] if found else []
        self.repeated += tables
        return tables
