"""What the bank itself says of each account: its balances, and how far its statements reach."""

import calendar
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

from tieout.connectors.side import Side
from tieout.control.balances import BALANCE
from tieout.diff.comparison import Comparison
from tieout.diff.keyless import ACCOUNT
from tieout.errors import ControlError
from tieout.matching.ledger import Account
from tieout.matching.windows import is_holiday
from tieout.model.numbers import total
from tieout.model.period import ONE_DAY, Period
from tieout.model.plan import Plan
from tieout.model.scope import During
from tieout.model.stated_balances import AccountBalances
from tieout.model.verdict import Status
from tieout.run.attempt import Attempt
from tieout.run.balance_column import from_the_column

_LATER_LINES = timedelta(days=31)  # which show that an account was idle, and that its feed had not stopped
_DAYS_BETWEEN = 2  # for a single account with no `balances`. Meanwhile its rows wait in their windows


def stopped_statements(attempt: Attempt, comparison: Comparison, last: date) -> str | None:
    """Say which account's statements do not reach that day. Nothing is known of such a day, so it cannot pass."""
    rules, said = attempt.control.matching or (), []
    for side in comparison.pair.sides:
        if not (stated := side.snapshot.stated):
            continue
        ends = _last_seen(attempt, side) | {each.account: date.min for each in stated.accounts}
        kept = [each for each, _ in _as_compared(side, comparison.pair.plan)]
        ends = {name: day for name, day in ends.items() if day > date.min or any(e.account == name for e in kept)}
        usual = 0 if attempt.control.balances or len(ends) > 1 else _DAYS_BETWEEN
        for name, seen in sorted(ends.items(), key=str):
            until = max([seen, *(each.until for each in kept if each.account == name)])
            since = until + timedelta(days=stated.days_outside + 1)
            days = Period.between(since, last, "UTC").days() if since <= last else []
            due = [day for day in days if day.weekday() < calendar.SATURDAY and not is_holiday(rules, day)]
            if len(due) > (usual if stated.days_between is None else stated.days_between) and name not in stated.closed:
                said.append(f"the {side.role}'s account {name} is missing from {until + ONE_DAY} on")
    fix = (
        "add its statements, and run again. If the bank sends one only when money moves, give the side "
        "`days_between`; if the account is closed, list it in `closed_accounts`"
    )
    return f"{'; '.join(said)}: {fix}" if said else None


def _last_seen(attempt: Attempt, side: Side) -> dict[str | None, date]:
    """The accounts that the last run to pass has read, so that one is missed even if all of its files are gone."""
    baseline = attempt.baseline
    passed = next((run for run in reversed(baseline.runs) if run.status is Status.PASS and run.books), None)
    if passed is None or attempt.request.is_recheck or side.snapshot.named.where:
        return {}
    point = baseline.read_points(passed.run_id).get(side.role)
    return {each.name.rpartition(" ")[0]: each.closings[-1].day for each in (point.accounts if point else None) or ()}


def _as_compared(side: Side, plan: Plan) -> Iterator[tuple[AccountBalances, Account]]:
    """Yield each account of the statements that the side's `where` keeps, with the name that the control gives it."""
    assert side.snapshot.stated
    reading, schema = side.relation.reading(plan, None), side.relation.schema
    stored = [schema.column(name, side.role).sql for name in (ACCOUNT, "currency")]
    named = [reading.text(column) if column else "CAST(NULL AS STRING)" for column in (plan.account, plan.currency)]
    items = ", ".join([*stored, *named, f"CASE WHEN {reading.where or 'TRUE'} THEN 1 ELSE 0 END"])
    rows = side.snapshot.execute(replace(reading, where=None).select(f"DISTINCT {items}", ()))
    for each in side.snapshot.stated.accounts:
        own = [row[2:] for row in rows if tuple(row[:2]) == (each.account, each.currency)]
        if not own:  # it has no line yet, so the control is asked about one that has nothing else
            given = {ACCOUNT: each.account, "currency": each.currency}
            cells = (
                f"{reading.dialect.string(str(given[n])) if n in given else reading.dialect.column(n)} "
                f"AS {reading.dialect.column(n)}"
                for n in schema.columns
            )
            made_up = f"SELECT {', '.join(cells)} FROM (SELECT 1 AS one) o LEFT JOIN {reading.relation} ON FALSE"
            kept = f"CASE WHEN NOT ({reading.where or 'TRUE'}) THEN 0 ELSE 1 END"
            own = side.snapshot.execute(f"SELECT {', '.join([*named, kept])} FROM ({made_up}) made_up")
        for name in sorted({(a, c) for a, c, is_kept in own if is_kept}, key=str)[:1]:
            yield each, name


def stated_balances(
    comparison: Comparison, moved: Mapping[Account, Mapping[date, Decimal]], first: date, last: date
) -> tuple[dict[Account, AccountBalances], dict[Account, set[date]]]:
    """Return the bank's balances from `first` to `last`, and the days on which they do not follow from its lines.

    `moved` is the sum of each account's lines on each day.
    """
    side, plan = comparison.pair.sides[0], comparison.pair.plan
    if side.snapshot.stated:
        grouped = defaultdict(list)
        for each, name in _as_compared(side, plan):
            grouped[name].append(each)
        return {name: _pooled(own) for name, own in grouped.items()}, {}
    if BALANCE not in (column.name for column in plan.columns):
        raise ControlError(
            "balances: the source gives no balance. Read statements (camt053 or mt940), or map its column of the "
            "balance after each line under `columns`, as `balance: {source: Saldo}`"
        )
    earlier = [max((d for d, net in days.items() if d <= first and net), default=None) for days in moved.values()]
    since = min(filter(None, earlier)) if earlier and all(earlier) else None
    scope = (During((Period.between(since, last + _LATER_LINES, plan.zone),)),) if since else ()
    return from_the_column(side, plan, scope, last)


def _pooled(accounts: Sequence[AccountBalances]) -> AccountBalances:
    """Accounts that the control does not tell apart are added up."""
    if len({each.currency for each in accounts}) > 1:
        raise ControlError("balances: the statements are in several currencies: give the control a `currency`")
    days = {day for each in accounts for day in each.closings}
    return AccountBalances(
        " + ".join(str(each.account) for each in accounts),
        accounts[0].currency,
        total(each.opening for each in accounts),
        {day: total(each.on(day) for each in accounts) for day in days} if accounts[1:] else accounts[0].closings,
        min(each.until for each in accounts),
    )
