"""With `balances`: where each account of the books stood at the start."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from tieout.control.balances import Balances
from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.errors import ControlError
from tieout.evidence import canonical
from tieout.evidence.records.balances import BroughtForward, DayMovement
from tieout.matching.ledger import Account
from tieout.model.formats import Document
from tieout.model.numbers import ZERO, minus, total
from tieout.model.period import day_of
from tieout.model.plan import Plan
from tieout.model.scope import Before, KeyIn, Scope, Sql, key_text
from tieout.model.stated_balances import AccountBalances
from tieout.run.attempt import Attempt
from tieout.sql import statements


@dataclass(frozen=True)
class EarlierRows:
    """The books' rows before the start."""

    now: BroughtForward
    at_first: BroughtForward | None  # None until a run has tied the balances

    @property
    def accounts(self) -> set[Account]:
        names = {(each.account, each.currency) for own in (self.now, self.at_first or self.now) for each in own.moved}
        return set(filter(self.change_in, names))

    def change_in(self, name: Account) -> Decimal:
        now, then = (
            total(each.target for each in own.moved if (each.account, each.currency) == name)
            for own in (self.now, self.at_first or self.now)
        )
        return minus(now, then)


def by_account(plan: Plan) -> Plan:
    """The plan under which totals are grouped by account."""
    return replace(plan, segment_names=(plan.account_name,) if plan.account_name else ())


def earlier_rows(attempt: Attempt, comparison: Comparison) -> EarlierRows:
    pair, side, settings = comparison.pair, comparison.pair.sides[1], attempt.control.without_secrets()
    assert pair.start
    reading = side.relation.reading(by_account(pair.plan), None)
    scope: Scope = (Before(pair.start),)
    if pair.opening_items:
        scope = (*scope, Sql(f"NOT COALESCE({reading.condition(KeyIn(pair.opening_items))}, FALSE)"))
    with side.snapshot.unchanged(reading, scope):
        groups = measures.totals(side, reading, scope, segmented=True, span=False).groups
    moved = (
        DayMovement(
            account=next(iter(g.segment), None),
            currency=g.currency,
            source_rows=0,
            source=ZERO,
            target_rows=g.rows,
            target=g.amount,
        )
        for g in sorted(groups, key=str)
    )
    # Only a new statement of the opening starts afresh. An edit of `where` or of a column must hide no change.
    described: Document = {name: settings[name] for name in ("balances", "starts_on")}
    now = BroughtForward(settings=canonical.digest(described), moved=tuple(moved))
    runs = (run for run in attempt.baseline.runs if not (run.coverage and run.coverage.stand_in))
    tied = [run.windows for run in runs if run.windows and run.windows.balanced_on]
    at_first = next((each.brought for each in tied if each.brought and each.brought.settings == now.settings), None)
    # A file may be exported again without the days before the start. That does not show that a change was undone.
    had_changed = next((each.brought_has_changed for each in reversed(tied) if each.opening == now.settings), False)
    is_cut = attempt.control.target.capabilities.files and not groups and not had_changed
    return EarlierRows(at_first if at_first and is_cut else now, at_first)


def opening_days(comparison: Comparison) -> dict[str, date]:
    """Return the day of each opening item that the books have before the start."""
    pair, (side, reading) = comparison.pair, comparison.sides[1]
    if not (pair.start and pair.opening_items):
        return {}
    rows = side.snapshot.execute(statements.keys(reading, (KeyIn(pair.opening_items),), with_days=True))
    return {key_text(tuple(key)): day for *key, text in rows if (day := day_of(text)) and day < pair.start.first}


def openings(
    settings: Balances, bank: Mapping[Account, AccountBalances], moved: Collection[Account]
) -> dict[Account, tuple[str | None, Decimal]]:
    """Give each account the name and the figure that `opening` has for it. One that only a row names has neither."""
    found: dict[Account, tuple[str | None, Decimal]] = dict.fromkeys(moved, (None, ZERO))
    known = list(bank) or sorted(moved, key=str)[:1] or [(None, None)]
    for name in {*known, *(moved if isinstance(settings.opening, dict) else ())}:
        stated = (bank[name].account, bank[name].currency) if name in bank else name
        given = settings.opening_of(name[0] or stated[0], name[1] or stated[1])
        found[name] = (given[0] or "opening", given[1]) if given else (None, ZERO)
    used = [label for name, (label, _) in found.items() if label and name in bank]
    for label in (label for label in used if used.count(label) > 1):
        names = [" ".join(filter(None, name)) for name in bank if found[name][0] == label]
        raise ControlError(f"balances.opening: give a figure for each of {', '.join(map(repr, sorted(names)))}")
    # A stray currency or account in the books gets no second share of a figure.
    found |= {name: (None, ZERO) for name, (label, _) in found.items() if label in used and name not in bank}
    unused = (
        settings.opening.keys() - {label for label, _ in found.values()} if isinstance(settings.opening, dict) else ()
    )
    return found | {(label, None): (label, (settings.opening_of(label, None) or ("", ZERO))[1]) for label in unused}
