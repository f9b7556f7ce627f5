"""Two bank accounts and their cash book in a lab, and the statement that a bookkeeper would work out for them."""

import random
import shutil
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from support import files
from support.banks import morning_after

OPENING = {"A": Decimal("80000.00"), "B": Decimal("500.00")}
REFERENCE = {"name": "reference", "same": ["reference"], "days": [0, 3]}
CHARGES = {"name": "charges", "source_like": {"text": "*FEE*"}, "charges_up_to": "50"}


def september(day):
    return date(2026, 8, 31) + timedelta(days=day)


class Move(NamedTuple):
    """Its days are those of September. One that a side lacks is None."""

    key: str
    booked: int | None
    cleared: int | None
    amount: str
    account: str = "A"
    at_the_bank: str | None = None  # its amount there, if that is another


class Cash:
    def __init__(self, lab, kind="camt053"):
        self.lab, self.kind = lab, kind

    def open(self, *moves, rules=(REFERENCE,), accounts="A", until=30, balances=True, **settings):
        self.accounts, self.until = accounts, until
        columns = {"id": None, "day": {"source": "booked_on", "as": "date"}, "amount": None, "reference": None}
        sides = {"type": self.kind, "path": "in"}, {"type": "csv", "path": "ledger.csv"}
        self.lab.control(*sides, columns=columns, period="day", amount="amount", matching=list(rules))
        opening = {name: str(OPENING[name]) for name in accounts}
        settings |= {"balances": {"opening": opening if accounts[1:] else opening["A"]}} if balances else {}
        self.lab.change(**{"starts_on": september(1), "allow_empty": True} | settings)
        return self.write(*moves).after(until)

    def write(self, *moves, stops=None):
        """Replace both sides. `stops` is each account's last statement, where that is not the usual."""
        self.moves = moves
        rows = (
            f"{m.key},{september(m.booked)},{m.amount},{m.key},{m.account}\n" for m in moves if m.booked is not None
        )
        self.lab.write("ledger.csv", "id,day,amount,reference,account\n" + "".join(rows))
        shutil.rmtree(self.lab.folder / "in", ignore_errors=True)
        listed = ["id,booked_on,amount,reference,text,account,balance"]
        for account in self.accounts:
            balance = OPENING[account]
            for day in range(1, (stops or {}).get(account, self.until) + 1):
                lines = [(m.key, m.at_the_bank or m.amount) for m in moves if (m.cleared, m.account) == (day, account)]
                if self.kind != "csv":
                    text = getattr(files, self.kind)(september(day), balance, lines)
                    self.lab.write(f"in/{account}{day}.txt", text.replace("DE00/1", account).replace("DE00", account))
                for at, (key, amount) in enumerate(lines):
                    balance += Decimal(amount)
                    listed.insert(
                        1, f"{account}{day}-{at},{september(day)},{amount},{key},For {key},{account},{balance}"
                    )
        if self.kind == "csv":  # with the newest line first
            self.lab.write("in/bank.csv", "\n".join(listed) + "\n")
        return self

    def after(self, day):
        self.lab.at(morning_after(september(day)))
        return self

    def daily(self, day, expect=None):
        return self.lab("daily", "--date", september(day), expect=expect)

    def range(self, first, last, expect=None):
        return self.lab("full", "--from", september(first), "--to", september(last), expect=expect)

    def status(self, first, last):
        lines = self.lab("status", "--from", september(first), "--to", september(last)).json
        return [line["status"] for line in lines if len(line["period"]) == 10]

    def page(self, *arguments):
        self.lab("report", *arguments, "--out", self.lab.folder / "page.html", expect=0)
        return (self.lab.folder / "page.html").read_text()


def generated(seed, days=30):
    """A month in which all that is booked reaches the bank within three days, and each account pays a weekly fee."""
    chance, moves = random.Random(seed), []
    for day in range(1, days + 1):
        for account in "AB":
            for _ in range(chance.randint(1, 2)):
                amount = Decimal(chance.randint(6000, 900_000) * chance.choice([1, -1])).scaleb(-2)
                moves.append(Move(f"R{len(moves)}", day, day + chance.randint(0, 3), str(amount), account))
            moves += [Move(f"FEE{len(moves)}", None, day, "-12.50", account)] * (day % 7 == 3)
    return moves


def statement(moves, day, accounts="AB"):
    """For each account: the bank's balance, the books', and the keys that are outstanding."""
    found = {}
    for account in accounts:
        own = [move for move in moves if move.account == account]
        booked = [move for move in own if move.booked is not None and 1 <= move.booked <= day]
        cleared = [move for move in own if move.cleared and move.cleared <= day]
        bank, books = (OPENING[account] + sum(Decimal(move.amount) for move in side) for side in (cleared, booked))
        found[account] = bank, books, sorted(move.key for move in booked if move not in cleared)
    return found


def stated(outcome):
    assert {each["unexplained"] for each in outcome["balances"]} == {"0.00"}
    for each in outcome["balances"]:
        assert Decimal(each["books"]) - Decimal(each["outstanding"]) == Decimal(each["bank"])
    return {
        each["account"]: (Decimal(each["bank"]), Decimal(each["books"]), sorted(item["key"] for item in each["items"]))
        for each in outcome["balances"]
    }
