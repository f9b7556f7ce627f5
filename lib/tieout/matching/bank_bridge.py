"""The bridge from the books to the bank. It is added up from the stored files, and must meet the sides' own totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from tieout.errors import RunError
from tieout.evidence.records.matching import BankBridge, RuleTally
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, minus, money, plus, total
from tieout.model.period import Period
from tieout.model.plan import ROLES
from tieout.model.totals import Group, Totals, currencies
from tieout.tables.reading import batches

_STEPS = ("in_transit", "brought_forward", "fees", "differences", "only_in_books", "only_at_bank")
_MATCHED = ["rule", "side", "currency", "day", "settled_on", "amount", "fee", "difference"]
_LEFT = ["class", "source_count", "currency", "day", "amount_delta"]


class BankBooks:
    """A period's rows, by what has become of them."""

    def __init__(self, period: Period | None, matches: Iterable[IO[bytes]], discrepancies: Iterable[IO[bytes]]) -> None:
        self._period = period
        self._money: dict[tuple[str | None, str], Decimal] = defaultdict(Decimal)
        self._rows: Counter[tuple[str | None, str]] = Counter()  # by rule and side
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
        own = table.filter(self._holds(table["day"])).group_by(_LEFT[:3])
        for row in own.aggregate([([], "count_all"), ("amount_delta", "sum")]).to_pylist():
            self._rows[None, "source" if row["source_count"] else "target"] += row["count_all"]
            unmatched = "only_at_bank" if row["source_count"] else "only_in_books"
            step = "in_transit" if row["class"] == Class.IN_TRANSIT else unmatched
            self._add(row["currency"], step, minus(ZERO, row["amount_delta_sum"]))

    def _add(self, currency: str | None, step: str, amount: Decimal) -> None:
        if amount:
            self._money[currency, step] = plus(self._money[currency, step], amount)

    def _holds(self, days: pa.ChunkedArray) -> pa.Array:
        if self._period is None:
            return pa.repeat(True, len(days))
        return pc.and_(pc.greater_equal(days, str(self._period.first)), pc.less_equal(days, str(self._period.last)))
