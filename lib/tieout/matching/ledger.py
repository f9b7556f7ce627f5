"""Adds matched days up to the bank reconciliation statement: from the bank's own balance to the books'."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from tieout.diff.workbench import Workbench
from tieout.evidence.records.balances import Balance, ClearedDay, DayMovement, Fees, OpenRow, Reason, Subtotal
from tieout.matching.terms import Terms
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, minus, plus, total
from tieout.model.stated_balances import AccountBalances

Account = tuple[str | None, str | None]  # its name and its currency, where the control has those
MOST_LISTED = 1000
_AGES = ((7, "0 to 7 days"), (30, "8 to 30 days"), (90, "31 to 90 days"), (10**6, "over 90 days"))


@dataclass
class Ledger:
    """The days from the start to `as_of`. Each has either just been matched, or was cleared by an earlier run."""

    as_of: date
    notes: Mapping[tuple[str | None, date], str]  # of the reconciling items, by key and day
    unreported: set[date] = field(default_factory=set)  # the days whose unmatched rows are news, and so explain nothing
    _groups: list[dict[str, Any]] = field(default_factory=list)  # see `add_matched`
    _rows: list[dict[str, Any]] = field(default_factory=list)
    _moved: list[tuple[date, DayMovement]] = field(default_factory=list)
    _fees: list[Fees] = field(default_factory=list)

    def add_cleared(self, day: date, cleared: ClearedDay) -> None:
        self._moved += [(day, each) for each in cleared.moved]
        self._fees += cleared.fees

    def add_matched(
        self, bench: Workbench, terms: Terms, matched: str, left: str, days: Collection[date]
    ) -> dict[date, ClearedDay]:
        """Take in the rows of those days. Return the ones that have no row left over."""
        account = terms.plan.slot(terms.plan.account) if terms.plan.account else "NULL"
        shared = f"side, key, day, amount, currency, CAST({account} AS STRING) AS account, reported"
        rows = bench.keep(
            f"SELECT * FROM (SELECT {shared}, rule, CAST(NULL AS STRING) AS class, {terms.money('gap - fee')} AS more, "
            f"MAX(day) OVER (PARTITION BY match_id, settled_on) AS done FROM {matched} WHERE shown UNION ALL "
            f"SELECT {shared}, NULL, class, NULL, NULL FROM {left}) WHERE reported AND day <= DATE '{self.as_of}'"
        )
        keys = "account, currency, side, day, rule, class, done"
        sums = "COUNT(*) AS n, SUM(amount) AS amount, COUNT(IF(more != 0, 1, NULL)) AS with_more, SUM(more) AS more"
        groups = bench.fetch(f"SELECT {keys}, {sums} FROM {rows} GROUP BY {keys}").to_pylist()
        groups = [each | {"amount": each["amount"] or ZERO} for each in groups if each["day"] in days]
        order = f"COALESCE(class, '{Class.IN_TRANSIT}') = '{Class.IN_TRANSIT}', day, side, key"
        ranked = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY account, currency ORDER BY {order}) AS nth FROM {rows}"
        listed = f"SELECT * FROM ({ranked} WHERE done IS NULL OR done > DATE '{self.as_of}') WHERE nth <= {MOST_LISTED}"
        self._rows += [row for row in bench.fetch(listed).to_pylist() if row["day"] in days]
        self._groups += groups
        self._fees += _fees(each for each in groups if not self._is_open(each))
        by_day, cleared = defaultdict(list), {}
        for group in groups:
            by_day[group["day"]].append(group)
        for day, own in by_day.items():
            moved = tuple(_moved(own))
            self._moved += [(day, each) for each in moved]
            if all(each["done"] for each in own):
                cleared[day] = ClearedDay(by=max(each["done"] for each in own), moved=moved, fees=_fees(own))
        return cleared

    @property
    def accounts(self) -> set[Account]:
        return {(each.account, each.currency) for _, each in self._moved}

    def gap_on(self, day: date, account: Account, start: date, opening: Decimal, bank: Decimal) -> Decimal:
        """Return how far the balances are apart at the end of a day, beyond what the rows of both sides make up."""
        own = [(on, each) for on, each in self._moved if on <= day and (each.account, each.currency) == account]
        at_the_bank = total(each.source for _, each in own)
        brought = total(each.target for on, each in own if on < start)
        return plus(minus(opening, brought), minus(at_the_bank, bank))

    def news_in(self, account: Account) -> list[date]:
        """List the days on which the account has unmatched rows that no run has reported."""
        return sorted({each["day"] for each in self._open(account) if self._reason(each) is Reason.UNEXPLAINED})

    def statement(self, account: Account, start: date, opening: Decimal, bank: AccountBalances | None) -> Balance:
        moved = (each for day, each in self._moved if day >= start and (each.account, each.currency) == account)
        books, stated = plus(opening, total(each.target for each in moved)), bank.on(self.as_of) if bank else ZERO
        groups = self._open(account)
        # A line that is lost leaves a gap, and also its partner unmatched. Those two must not cancel out.
        has_gap = self.gap_on(self.as_of, account, start, opening, stated)
        explaining = [each for each in groups if has_gap or self._reason(each) is not Reason.UNEXPLAINED]
        ours, theirs = ([each for each in explaining if each["side"] == side] for side in ("target", "source"))
        not_at_bank, not_in_books = (total(each["amount"] for each in side) for side in (ours, theirs))
        fees = _subtotals((f.name, f.rows, f.amount) for f in self._fees if (f.account, f.currency) == account)
        outstanding = minus(not_at_bank, total([not_in_books, *(each.amount for each in fees)]))
        items = [self._item(row) for row in self._rows if (row["account"], row["currency"]) == account]
        items.sort(
            key=lambda row: (row.reason in (Reason.IN_TRANSIT, Reason.SETTLED_SINCE), row.day, row.side, str(row.key))
        )
        overdue = sum(each["n"] for each in groups if self._reason(each) in (Reason.UNMATCHED, Reason.UNEXPLAINED))
        ours.sort(key=lambda each: each["day"], reverse=True)
        return Balance(
            account=account[0] or (bank.account if bank else None),
            currency=account[1] or (bank.currency if bank else None),
            as_of=self.as_of,
            bank=stated,
            books=books,
            outstanding=outstanding,
            unexplained=minus(books, plus(stated, outstanding)),
            not_at_bank=not_at_bank,
            not_in_books=not_in_books,
            fees=tuple(sorted((each for each in fees if each.amount), key=lambda each: each.name)),
            by_age=_subtotals((self._band(each["day"]), each["n"], each["amount"]) for each in ours),
            open_rows=sum(each["n"] for each in groups),
            unmatched_rows=overdue - sum(each.reason is Reason.RECONCILING for each in items),
            items=tuple(items[:MOST_LISTED]),
            bank_until=bank.until if bank else None,
            problems=(),
            may_have_stopped=(bank and bank.may_stop_before(self.as_of)) or None,
        )

    def _is_open(self, group: Mapping[str, Any]) -> bool:
        return group["done"] is None or group["done"] > self.as_of

    def _open(self, account: Account) -> list[dict[str, Any]]:
        return [each for each in self._groups if (each["account"], each["currency"]) == account and self._is_open(each)]

    def _reason(self, group: Mapping[str, Any]) -> Reason:
        if group["class"] in (None, Class.IN_TRANSIT):
            return Reason.IN_TRANSIT if group["class"] else Reason.SETTLED_SINCE
        return Reason.UNEXPLAINED if group["day"] in self.unreported else Reason.UNMATCHED

    def _item(self, row: Mapping[str, Any]) -> OpenRow:
        reason = self._reason(row)
        note = self.notes.get((row["key"], row["day"])) if reason is Reason.UNMATCHED else None
        return OpenRow(
            **{name: row[name] for name in ("side", "key", "day", "currency")},
            amount=row["amount"] or ZERO,
            age_days=(self.as_of - row["day"]).days,
            reason=Reason.RECONCILING if note else reason,
            note=note or (f"settled on {row['done']}" if row["done"] else None),
        )

    def _band(self, day: date) -> str:
        return next(name for most, name in _AGES if (self.as_of - day).days <= most)


def _moved(groups: Collection[Mapping[str, Any]]) -> Iterable[DayMovement]:
    for account, currency in sorted({(each["account"], each["currency"]) for each in groups}, key=str):
        figures: dict[str, object] = {"account": account, "currency": currency}
        for side in ("source", "target"):
            own = [g for g in groups if (g["account"], g["currency"], g["side"]) == (account, currency, side)]
            figures |= {f"{side}_rows": sum(each["n"] for each in own), side: total(each["amount"] for each in own)}
        yield DayMovement.model_validate(figures)


def _fees(groups: Iterable[Mapping[str, Any]]) -> tuple[Fees, ...]:
    """An entry that books a charge takes it off the list again."""
    found = (
        Fees(
            account=each["account"],
            currency=each["currency"],
            name=each["rule"],
            rows=each["with_more"] * (1 if each["side"] == "source" else -1),
            amount=each["more"],
        )
        for each in groups
        if each["with_more"]
    )
    return tuple(sorted(found, key=str))


def _subtotals(parts: Iterable[tuple[str, int, Decimal]]) -> tuple[Subtotal, ...]:
    sums: dict[str, tuple[int, Decimal]] = {}
    for name, rows, amount in parts:
        before = sums.get(name, (0, ZERO))
        sums[name] = before[0] + rows, plus(before[1], amount)
    return tuple(Subtotal(name=name, rows=max(rows, 0), amount=amount) for name, (rows, amount) in sums.items())
