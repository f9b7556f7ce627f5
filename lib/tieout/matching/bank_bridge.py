"""The bridge from the books to the bank. It is added up from the stored files, and must meet the sides' own totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from tieout.errors import RunError
from tieout.evidence.records.balances import OpenRow, Reason
from tieout.evidence.records.matching import BankBridge, RuleTally
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, minus, money, plus, total
from tieout.model.period import Period
from tieout.model.plan import ROLES, Role
from tieout.model.totals import Group, Totals, currencies
from tieout.tables.reading import batches

_STEPS = ("in_transit", "brought_forward", "fees", "differences", "only_in_books", "only_at_bank")
_LISTED = 200
_MATCHED = ["rule", "side", "key", "currency", "day", "settled_on", "amount", "fee", "difference"]
_LEFT = ["class", "source_count", "currency", "day", "amount_delta", "key"]


class BankBooks:
    """A period's rows, by what has become of them."""

    def __init__(self, period: Period | None, matches: Iterable[IO[bytes]], discrepancies: Iterable[IO[bytes]]) -> None:
        self._period = period
        self._money: dict[tuple[str | None, str], Decimal] = defaultdict(Decimal)
        self._rows: Counter[tuple[str | None, str]] = Counter()  # by rule and side
        self.in_transit: tuple[OpenRow, ...] = ()  # the largest rows of that step
        self.in_transit_rows = self.settled_since = 0
        for table in batches(matches, _MATCHED):
            self._add_matched(table)
        for table in batches(discrepancies, _LEFT):
            self._add_left(table)

    def tallies(self, rules: Sequence[str]) -> tuple[RuleTally, ...]:
        return tuple(
            RuleTally(rule=rule, source_rows=self._rows[rule, "source"], target_rows=self._rows[rule, "target"])
            for rule in rules
        )

    def bridges(self, totals: tuple[Totals, Totals]) -> tuple[BankBridge, ...]:
        """Raises unless each row that the sides count is stored once, and the money ties in each currency."""
        for role, side in zip(ROLES, totals, strict=True):
            if (stored := sum(count for (_, own), count in self._rows.items() if own == role)) != side.rows:
                raise RunError(f"the {role} counts {side.rows:,} rows, but {stored:,} were stored: run again")
        found = []
        for currency in sorted({*currencies(totals), *(name for name, _ in self._money)}, key=str):
            bank, books = (side.by_currency().get(currency, Group()).amount for side in totals)
            steps = {name: self._money[currency, name] for name in _STEPS}
            if (reached := total([books, *steps.values()])) != bank:
                raise RunError(
                    f"the rows lead from the target's total to {money(reached)}, but the source's is {money(bank)}. "
                    "Either a side changed while it was read, or an amount has more than 18 digits or 18 decimals"
                )
            found.append(BankBridge(currency=currency, books=books, bank=bank, **steps))
        return tuple(found)

    def _add_matched(self, table: pa.Table) -> None:
        table = table.append_column("own", self._holds(table["day"]))
        table = table.append_column("settled", self._holds(table["settled_on"]))
        self._list(later := table.filter(pc.and_not(table["own"], table["settled"])), "amount")
        self.settled_since += later.num_rows
        sums: list[tuple[object, str]] = [
            ([], "count_all"),
            *((name, "sum") for name in ("amount", "fee", "difference")),
        ]
        for row in table.group_by(["rule", "side", "currency", "own", "settled"]).aggregate(sums).to_pylist():
            booked = row["amount_sum"] if row["side"] == "target" else minus(ZERO, row["amount_sum"])
            self._rows[row["rule"], row["side"]] += row["count_all"] * row["own"]
            if row["settled"]:
                self._add(row["currency"], "fees", minus(ZERO, row["fee_sum"]))
                self._add(row["currency"], "differences", row["difference_sum"])
                self._add(row["currency"], "brought_forward", ZERO if row["own"] else booked)
            elif row["own"]:
                self._add(row["currency"], "in_transit", minus(ZERO, booked))

    def _add_left(self, table: pa.Table) -> None:
        own = table.filter(self._holds(table["day"]))
        self._list(own.filter(pc.equal(own["class"], Class.IN_TRANSIT.value)), "amount_delta")
        for row in own.group_by(_LEFT[:3]).aggregate([([], "count_all"), ("amount_delta", "sum")]).to_pylist():
            self._rows[None, "source" if row["source_count"] else "target"] += row["count_all"]
            unmatched = "only_at_bank" if row["source_count"] else "only_in_books"
            step = "in_transit" if row["class"] == Class.IN_TRANSIT else unmatched
            self._add(row["currency"], step, minus(ZERO, row["amount_delta_sum"]))

    def _list(self, table: pa.Table, amount: str) -> None:
        if not table.num_rows:
            return
        self.in_transit_rows += table.num_rows
        table = table.append_column("size", pc.abs(table[amount]))
        largest = table.take(pc.select_k_unstable(table, _LISTED, [("size", "descending"), ("key", "ascending")]))
        rows = [*self.in_transit, *map(self._open_row, largest.to_pylist())]
        self.in_transit = tuple(sorted(rows, key=lambda row: (-abs(row.amount), str(row.key), row.side))[:_LISTED])

    def _open_row(self, row: dict[str, Any]) -> OpenRow:
        day, settled = date.fromisoformat(row["day"]), row.get("settled_on")
        side: Role = row.get("side") or ("source" if row["source_count"] else "target")
        delta = row.get("amount_delta") or ZERO
        return OpenRow(
            side=side,
            key=row["key"],
            day=day,
            amount=row["amount"] if settled else minus(ZERO, delta) if side == "source" else delta,
            currency=row["currency"],
            age_days=(self._period.last - day).days if self._period else 0,
            reason=Reason.SETTLED_SINCE if settled else Reason.IN_TRANSIT,
            note=f"settled on {settled}" if settled else None,
        )

    def _add(self, currency: str | None, step: str, amount: Decimal) -> None:
        if amount:
            self._money[currency, step] = plus(self._money[currency, step], amount)

    def _holds(self, days: pa.ChunkedArray) -> pa.Array:
        if self._period is None:
            return pa.repeat(True, len(days))
        return pc.and_(pc.greater_equal(days, str(self._period.first)), pc.less_equal(days, str(self._period.last)))
