"""A bank statement, whatever its format, and the rules that hold within one and between several."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from itertools import pairwise

from tieout.errors import ControlError
from tieout.evidence.records.inventory import Gap
from tieout.evidence.records.read_point import Account, DatedBalance
from tieout.model.numbers import minus, money, plain, plus, total
from tieout.model.stated_balances import AccountBalances
from tieout.model.words import counted

DECIMALS = 5  # all that ISO 20022 allows
_KEPT_CLOSINGS = 100
_MONTH, _LONG_WEEKEND = timedelta(days=31), timedelta(days=4)


@dataclass(frozen=True)
class Balance:
    day: date
    amount: Decimal
    currency: str
    interim: bool = False  # between two pages of a statement


@dataclass(frozen=True)
class Line:
    booked_on: date | None  # None if the bank gives none, until `with_booking_days` has chosen one
    valued_on: date | None
    amount: Decimal  # what it adds to the balance
    currency: str
    reference: str | None
    counterparty: str | None
    text: str | None
    creditor_reference: str | None


@dataclass(frozen=True)
class Statement:
    place: str  # for messages
    account: str
    number: int | None
    page: int
    opening: Balance
    closing: Balance
    lines: Sequence[Line]
    follows_page: int = 0  # of a message in several files: the page that must come before it
    ends_page: int = 0  # and the page that it ends, if another must follow
    content: str = ""  # a digest of what it says, without the labels that a bank makes anew for each download

    @property
    def order(self) -> tuple[date, date, int, int]:
        return self.closing.day, self.opening.day, self.number or 0, self.page


def checked(statement: Statement) -> Statement:
    """Return the statement with its `content` filled in. Raises unless its opening balance and its lines add up to its
    closing balance."""
    opening, closing, lines = statement.opening, statement.closing, statement.lines
    currencies = {opening.currency, closing.currency, *(line.currency for line in lines)}
    if len(currencies) > 1:
        raise ControlError(f"{statement.place} mixes {' and '.join(sorted(currencies))}, so it cannot be added up")
    if any(line.amount != round(line.amount, DECIMALS) for line in lines):
        raise ControlError(f"{statement.place} has an amount with over {DECIMALS} decimals: get it from the bank again")
    reached = plus(opening.amount, total(line.amount for line in lines))
    if reached != closing.amount:
        raise ControlError(
            f"{statement.place} does not add up: its opening balance of {money(opening.amount)} and its "
            f"{counted(len(lines), 'line')} come to {money(reached)}, but its closing balance is "
            f"{money(closing.amount)}. "
            "Get it from the bank again"
        )
    facts = [statement.account, opening.currency, *(f"{each.day} {plain(each.amount)}" for each in (opening, closing))]
    facts += sorted(f"{line.booked_on or line.valued_on} {line.valued_on} {plain(line.amount)}" for line in lines)
    if opening.amount == closing.amount:  # only then can another statement have the same figures
        facts += sorted(str(line.reference) for line in lines) or [f"{statement.number}/{statement.page}"]
    return replace(statement, content=hashlib.sha256("\n".join(facts).encode()).hexdigest())


def with_booking_days(statement: Statement, days_outside: int) -> Statement:
    """Give each line that has no booking day its value day, if that lies within the statement, or else the last day.

    A debit that is valued on 20 November, in the statement of 9 to 12 January, was booked by 12 January. On its value
    day it would join a day that has passed, or one that no run reads.
    """
    first, last = statement.opening.day - timedelta(days_outside), _span(statement, days_outside)[1]

    def day_of(line: Line) -> date:
        is_within = line.valued_on and first <= line.valued_on <= last
        return line.booked_on or (line.valued_on if is_within else None) or statement.closing.day

    return replace(statement, lines=[replace(line, booked_on=day_of(line)) for line in statement.lines])


def lines_outside(statement: Statement, days_outside: int) -> Iterator[Gap]:
    """The balance moved on the statement's days, and no run of those would see a line that is dated on another."""
    first, last = _span(statement, days_outside)
    if statement.opening.day >= statement.closing.day:  # a Monday's statement may have the weekend's lines
        first = min(first, last - _LONG_WEEKEND)
    if days := [line.booked_on for line in statement.lines if line.booked_on and not first <= line.booked_on <= last]:
        words = (
            f"closes on {statement.closing.day}, and has {counted(len(days), 'line')} booked outside it, as on "
            f"{days[0]}. If this bank dates its balances so, give `days_outside`"
        )
        yield _gap(statement.account, statement, statement, words)


def _span(statement: Statement, days_outside: int) -> tuple[date, date]:
    """Banks date the balance between two pages as they like, so that bounds nothing."""
    before, after = (
        max(timedelta(days_outside), _MONTH * each.interim) for each in (statement.opening, statement.closing)
    )
    return min(statement.opening.day, statement.closing.day) - before, statement.closing.day + after


def line_ids(statement: Statement) -> list[str]:
    """Give each line an id that is the same in every download, and differs from those of any other statement."""
    start = f"{statement.account}/{statement.closing.day}/{statement.content[:10]}"
    return [f"{start}/{position}" for position, _ in enumerate(statement.lines, 1)]


def by_account(statements: Sequence[Statement]) -> dict[str, list[Statement]]:
    accounts = defaultdict(list)
    for statement in statements:
        accounts[f"{statement.account} {statement.opening.currency}"].append(statement)
    return {name: _in_order(own) for name, own in accounts.items()}


def balances_of(name: str, statements: Sequence[Statement]) -> Account:
    first = statements[0]
    return Account(
        name=name,
        opening=DatedBalance(day=first.opening.day, amount=first.opening.amount),
        first_closed_on=first.closing.day,
        closings=tuple(DatedBalance(day=s.closing.day, amount=s.closing.amount) for s in statements[-_KEPT_CLOSINGS:]),
    )


def movements(statement: Statement) -> dict[date, Decimal]:
    found = defaultdict[date, Decimal](Decimal)
    for line in statement.lines:
        day = line.booked_on or statement.closing.day
        found[day] = plus(found[day], line.amount)
    return found


def daily_balances(statements: Sequence[Statement], moved: Mapping[str, Mapping[date, Decimal]]) -> AccountBalances:
    """Work out one account's balance at the end of each day, from each statement's own opening balance.

    `moved` are each statement's `movements`, by its content. A statement that does not open where the one before it
    closed makes the balance jump by an amount that no line explains.
    """
    first, steps = statements[0], defaultdict[date, Decimal](Decimal)
    reached = first.opening.amount
    for each in statements:
        begins = min([each.closing.day, *moved[each.content]])
        for day, amount in ((begins, minus(each.opening.amount, reached)), *moved[each.content].items()):
            steps[day] = plus(steps[day], amount)
        reached = each.closing.amount
    closings, balance = {}, first.opening.amount
    for day in sorted(steps):
        closings[day] = balance = plus(balance, steps[day])
    last = max(each.closing.day for each in statements)
    return AccountBalances(first.account, first.opening.currency, first.opening.amount, closings, last)


def _gap(name: str, one: Statement, other: Statement, words: str, *, fails: bool = True) -> Gap:
    days = sorted((one.closing.day, other.opening.day, other.closing.day))
    return Gap(first_day=days[0], last_day=days[-1], fails=fails, finding=f"{name}: {one.place} {words}")


def missing_pages(statements: Sequence[Statement]) -> Iterator[Gap]:
    """Find the gaps in messages that come in several files, which may break between accounts."""
    ended, followed = Counter(each.ends_page for each in statements), Counter(each.follows_page for each in statements)
    for each in statements:
        if each.follows_page and followed[each.follows_page] > ended[each.follows_page]:
            yield _gap(each.account, each, each, f"is in a message whose page {each.follows_page} is not there")
        if each.ends_page and ended[each.ends_page] > followed[each.ends_page]:
            yield _gap(each.account, each, each, f"is in a message whose page {each.ends_page + 1} is not there")


def _lack_a_page(before: Statement, after: Statement) -> bool:
    if before.number == after.number and after.page > before.page:
        return after.page > before.page + 1 and (before.closing.interim or after.opening.interim)
    return before.closing.interim != after.opening.interim


def gaps_in(name: str, statements: Sequence[Statement]) -> Iterator[Gap]:
    gap = partial(_gap, name)
    first, last = statements[0], statements[-1]
    if first.opening.interim:
        yield gap(first, first, "goes on from a page that is not there")
    for before, after in pairwise(statements):
        if before.closing.amount != after.opening.amount:
            closed, opened = money(before.closing.amount), money(after.opening.amount)
            yield gap(before, after, f"closes at {closed}, but {after.place} opens at {opened}")
        elif _lack_a_page(before, after):
            yield gap(before, after, f"and {after.place} lack a page between them")
        elif before.number and after.number and after.number > before.number + 1:
            words = f"is number {before.number}, and {after.place} is number {after.number}, at the same balance"
            yield gap(before, after, words, fails=False)
    if last.closing.interim:
        yield gap(last, last, "goes on in a page that is not there")


def _in_order(statements: list[Statement]) -> list[Statement]:
    """Sort the statements by their days and numbers. Where those are equal, each goes on from the balance of the one
    before."""
    left, ordered = sorted(statements, key=lambda each: each.order, reverse=True), list[Statement]()
    while left:
        equals = [each for each in left[-100:] if each.order == left[-1].order]
        reached = {each.closing.amount for each in equals}
        following = (each for each in equals if ordered and each.opening.amount == ordered[-1].closing.amount)
        starting = (each for each in equals if each.opening.amount not in reached)
        still = sorted(following, key=lambda each: each.opening.amount != each.closing.amount)
        ordered.append(chosen := next(iter(still), None) or next(starting, equals[-1]))
        left.pop(next(at for at in range(len(left) - 1, -1, -1) if left[at] is chosen))
    return ordered
