"""A month of payouts and the bank's lines for them, with the fate that each row is made for. Easter falls in it."""

import random
from dataclasses import dataclass, field
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from itertools import count

from tieout.demo.servers import Postgres
from tieout.model.business_days import business_days, days_after
from tieout.model.discrepancy import Class
from tieout.model.period import Period
from tieout.model.plan import Role

MONTH = Period.between(date(2026, 4, 1), date(2026, 4, 30), "UTC")
SETTINGS = """\
control_id: CTL-BANK
description: Payouts against the bank's statements
source: {type: csv, path: statements/, name: the bank}
target: {name: the books, type: postgres, url: "${SOURCE_URL}", table: bank_payouts}
columns:
  id:
  day: {source: booked_on, target: paid_at, as: date}
  amount: {target: cents, target_factor: "-0.01"}
  currency:
  reference:
  batch: {source: reference}
key: [id]
period: day
amount: amount
currency: currency
matching:
  - {name: single, same: [reference], days: [0, 2], calendar: ECB}
  - {name: batch, same: [batch], many: target, days: [0, 2], calendar: ECB, fee: {percent: 0.4%, fixed: "0.25"}}
  - {name: returned, same: [reference], reversal: source, days: [1, 2], calendar: ECB}
  - {name: charges, source_like: {text: "*charge*"}, charges_up_to: "50"}
  - {name: bare, same: [], days: [0, 2], calendar: ECB}
output: {delta: delta, evidence: evidence}
"""


@dataclass(eq=False)
class Entry:
    """A line at the bank, or a payout. Money that leaves is negative."""

    side: Role
    day: date
    amount: Decimal
    reference: str | None = None
    batch: str | None = None
    key: str = ""


@dataclass
class Month:
    matches: list[tuple[str, list[Entry]]] = field(default_factory=list)  # each with its rule
    faults: dict[Entry, Class] = field(default_factory=dict)

    def entries(self, side: Role) -> list[Entry]:
        every = [*(entry for _, own in self.matches for entry in own), *self.faults]
        return sorted((entry for entry in every if entry.side == side), key=lambda entry: entry.day)

    def book(self, server: Postgres, database: str, table: str) -> None:
        rows = (
            f"({each.key}, '{each.day} 14:00+00', {-100 * each.amount:.0f}, 'EUR', "
            f"NULLIF('{each.reference or ''}', ''), NULLIF('{each.batch or ''}', ''))"
            for each in self.entries("target")
        )
        columns = "id bigint PRIMARY KEY, paid_at timestamptz, cents bigint, currency text, reference text, batch text"
        server.sql(database, f"CREATE TABLE {table} ({columns}); INSERT INTO {table} VALUES {', '.join(rows)}")


class _Maker:
    def __init__(self, seed: int) -> None:
        self.chance, self.month, self._numbers = random.Random(seed), Month(), count(1)
        self._cents = iter(self.chance.sample(range(6_000, 900_000, 7), 100_000))  # so no two are equal by chance

    def payout(self, day: date, *, named: bool = True, batch: str | None = None) -> Entry:
        number = next(self._numbers)
        return Entry("target", day, Decimal(-next(self._cents)).scaleb(-2), f"PO{number}" if named else None, batch)

    def line(self, payout: Entry, after: int | None = None) -> Entry:
        day = days_after(payout.day, self.chance.randint(0, 2) if after is None else after, "ECB")
        day = day if business_days("ECB")(day) else days_after(day, 1, "ECB")
        return Entry("source", day, payout.amount, payout.reference)

    def batch(self, day: date, size: int) -> list[Entry]:
        name = f"BATCH{next(self._numbers)}"
        payouts = [self.payout(day, batch=name) for _ in range(size)]
        total = sum((each.amount for each in payouts), Decimal(0))
        fee = (-total * Decimal("0.004") + Decimal("0.25")).quantize(Decimal("0.01"), ROUND_HALF_UP)
        return [self.line(Entry("target", day, total - fee, name)), *payouts]

    def usual_day(self, day: date, size: int) -> None:
        matches = self.month.matches
        matches += [("single", [own := self.payout(day), self.line(own)]) for _ in range(size)]
        matches += [("batch", self.batch(day, 4 * size)) for _ in range(2)]
        bare = self.payout(day, named=False)
        twins = [bare, Entry("target", day, bare.amount)][: 1 + day.day % 2]
        matches.append(("bare", [*twins, *map(self.line, twins)]))
        if day.weekday() == 0:
            charge = self.line(Entry("target", day, Decimal("-12.50"), f"CHARGE{day.day}"), 0)
            debit = self.line(self.payout(day), 0)  # the books have dropped it
            credit = self.line(Entry("target", debit.day, -debit.amount, debit.reference), 2)
            matches += [("charges", [charge]), ("returned", [debit, credit])]

    def faults(self) -> None:
        days, faults = iter(self.chance.sample(MONTH.days()[:20], 6)), self.month.faults
        faults[self.payout(next(days))] = Class.MISSING_IN_SOURCE
        faults[self.line(self.payout(next(days)))] = Class.MISSING_IN_TARGET
        twice = self.payout(next(days))
        faults |= dict.fromkeys([twice, self.line(twice, 0), self.line(twice, 2)], Class.AMBIGUOUS)
        single = self.payout(next(days))
        for line, *payouts in ([self.line(single), single], self.batch(next(days), 3)):
            line.amount -= Decimal("0.01")
            faults |= dict.fromkeys([line, *payouts], Class.VALUE_MISMATCH)
        slow = self.payout(next(days))
        faults |= {slow: Class.MISSING_IN_SOURCE, self.line(slow, 3): Class.MISSING_IN_TARGET}


def generated(size: int, seed: int = 1) -> Month:
    """A day has `size` single payouts, and eight times as many in batches. The last ones reach the bank in May."""
    maker = _Maker(seed)
    for day in MONTH.days():
        maker.usual_day(day, size)
    maker.faults()
    for side in ("source", "target"):
        for number, entry in enumerate(maker.month.entries(side), 1):
            entry.key = str(number)
    return maker.month


def statement_of(lines: list[Entry]) -> str:
    rows = (f"{e.key},{e.day},{e.amount},EUR,{e.reference or ''},For {e.reference or 'a payout'}\n" for e in lines)
    return "id,booked_on,amount,currency,reference,text\n" + "".join(rows)
