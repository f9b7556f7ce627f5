"""The steps of a run with `balances`: account for every day since the start, and tie the books' balance to the bank's.

Each side adds up its rows of each day. A day whose totals are still those that an earlier run cleared is taken from
that run, and any other is matched again. So a day's run does not match the whole of history, and still notices a row
that was lost from it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk
from tieout.diff.expressions import any_of
from tieout.evidence.records.balances import Balance, BroughtForward, ClearedDay, DayMovement
from tieout.matching import digests
from tieout.matching.ledger import Account, Ledger
from tieout.model.numbers import ZERO, grouped, plus
from tieout.model.period import ONE_DAY, Period, day_of
from tieout.model.plan import ROLES
from tieout.model.scope import During
from tieout.model.stated_balances import AccountBalances
from tieout.model.verdict import Strategy
from tieout.run import neighbours
from tieout.run.attempt import Attempt
from tieout.run.bank_accounts import stated_balances
from tieout.run.findings import DaysRead
from tieout.run.opening import by_account, earlier_rows, opening_days, openings
from tieout.run.pool import Pool

_ROWS_BETWEEN = 200_000  # two days that must be matched again are read as one, if no more than these lie between
_NAMED = 3
_Days = dict[date, dict[Account, DayMovement]]


@dataclass(frozen=True)
class TiedBalances:
    balances: tuple[Balance, ...]
    cleared: dict[date, ClearedDay]  # of the run's own days
    untied: set[date]  # those of them at whose end something is unexplained
    observed: dict[str, str]  # the digests of the further days that it read
    brought: BroughtForward | None  # if this is the first run whose balances tie
    has_changed: bool  # whether those rows have, since
    opening: str  # a digest of the settings that say which rows those are

    def added_to(self, days: DaysRead) -> DaysRead:
        cleared = {str(day): each for day, each in self.cleared.items()}
        whole = {day: result.model_copy(update={"cleared": cleared.get(day)}) for day, result in days.whole.items()}
        untied = frozenset(map(str, self.untied))
        return replace(days, whole=whole, observed=self.observed | days.observed, untied=untied)


def statement_day(attempt: Attempt, pool: Pool) -> date | None:
    """Return the day at whose end the balances are tied: the period's last that has closed. Over the whole table, it
    is the last of which the bank speaks."""
    request, start, stated = attempt.request, pool.comparison.pair.start, pool.comparison.pair.sides[0].snapshot.stated
    if start is None or request.undated:
        return None
    if request.period:
        first, last = request.period.first, request.period.last
    else:
        lines = [day for day in map(day_of, pool.days()) if day and pool.rows_on(str(day), "source")]
        ends = [each.until for each in stated.accounts] if stated else []
        first, last = start.first, max([start.first, *lines, *ends])
    last = min(last, attempt.closed)
    return last if last >= max(first, start.first) else None


def tie(attempt: Attempt, pool: Pool, matched: str, left: str, own: Collection[date], as_of: date) -> TiedBalances:
    """`own` are the days whose rows the run reports, and `matched` and `left` hold those."""
    comparison, settings, start = pool.comparison, attempt.control.balances, attempt.control.starts_on
    assert settings
    assert start
    opening, judged = opening_days(comparison), sorted(day for day in own if start <= day <= as_of)
    first = min([start, *opening.values()])
    totals = _totals_by_day(comparison, first, as_of)
    moved = defaultdict[Account, dict[date, Decimal]](dict)
    for day, name, each in ((day, *each) for day, accounts in totals.items() for each in accounts.items()):
        moved[name] |= {day: each.source} if each.source_rows else {}
    bank, broken = stated_balances(comparison, moved, min([as_of, *judged]), as_of)

    ledger = Ledger(as_of, attempt.baseline.reconciling_notes)
    cleared = ledger.add_matched(pool.bench, pool.terms, matched, left, own)
    taken = {day: each for day, each in _still_cleared(attempt, totals, first, as_of).items() if day not in own}
    for day, sealed in taken.items():
        ledger.add_cleared(day, sealed)
    observed: dict[str, str] = {}
    had_rows = (day_of(label) for label, known in attempt.baseline.days.items() if known.result.rows)
    emptied = sorted({day for day in had_rows if day and start <= day <= as_of} - {*totals, *own, *taken})
    for days in _stretches({*totals, *emptied} - {*own, *taken}, totals):
        observed |= _match_again(attempt, comparison, ledger, days)

    before, balances, untied = earlier_rows(attempt, comparison), [], set()
    lost = [f"the books have no row {key!r} before {start}" for key in settings.opening_items if key not in opening]
    for name, (label, figure) in sorted(openings(settings, bank, ledger.accounts | before.accounts).items(), key=str):
        stated, change = bank.get(name), before.change_in(name)
        amount = plus(figure, change)
        gaps = {day: ledger.gap_on(day, name, start, amount, stated.on(day) if stated else ZERO) for day in judged}
        found, wrong = ledger.statement(name, start, amount, stated), [day for day, gap in gaps.items() if gap]
        contradicted = sorted(broken.get(name, set()) & {*judged, as_of})
        problems = [
            f"its balance column is empty, or does not follow from its lines, on {day}" for day in contradicted[:_NAMED]
        ]
        if label and not stated:
            problems, wrong = ["the bank gives no balance for it"], judged
        elif ledger.gap_on(as_of, name, start, amount, found.bank):
            problems += lost[:_NAMED] if label else ["`balances.opening` has no figure for it"]
            problems.append(_cause(ledger, name, start, figure, change, stated))
        elif wrong:
            problems.append(f"{grouped(gaps[wrong[0]])} is unexplained at the end of {wrong[0]}")
        if emptied:
            problems.append(
                f"all rows of {emptied[0]} are gone since its last run: restore them, or run that day again"
            )
            wrong = [*wrong, *(day for day in judged if day >= emptied[0])]
        if news := ledger.news_in(name):
            named = ", ".join(map(str, news[:_NAMED]))
            problems.append(f"rows of {named} are unmatched, and no run of their own day has reported that")
            wrong = [*wrong, *(day for day in judged if day >= news[0])]
        untied |= {*wrong, *contradicted, *([as_of] if found.unexplained else [])}
        balances.append(found.model_copy(update={"problems": tuple(problems)}))
    return TiedBalances(
        tuple(balances),
        cleared,
        untied,
        observed,
        None if untied or before.at_first else before.now,
        bool(before.accounts),
        before.now.settings,
    )


def _cause(
    ledger: Ledger, name: Account, start: date, opening: Decimal, change: Decimal, bank: AccountBalances | None
) -> str:
    at_first = bank.on(start - ONE_DAY) if bank else ZERO
    if change:
        return (
            f"the books' rows before {start} have changed by {grouped(change)}: restore them, or give a new `opening`. "
            "If it is still right, as after a purge, set `balances.confirmed_on` to today"
        )
    if ledger.gap_on(start - ONE_DAY, name, start, opening, at_first):
        return (
            f"the opening balances do not tie: the books had {grouped(opening)} and the bank {grouped(at_first)}. "
            "List what was outstanding then in `opening_items`, or add any statement or line that is missing"
        )
    return "the bank's balance has moved by more or less than its lines: a statement or a line is missing"


def _totals_by_day(comparison: Comparison, first: date, last: date) -> _Days:
    plan = comparison.pair.plan
    scope = (During((Period.between(first, last, plan.zone),)),)
    source, target = (replace(reading, plan=by_account(plan)) for reading in comparison.readings)
    with comparison.unchanged(Chunk(scope)):
        sides = comparison.pair.on_both((source, target), lambda side, own: measures.totals_by_day(side, own, scope))
    figures = defaultdict[tuple[date, Account], dict[str, object]](dict)
    for role, days in zip(ROLES, sides, strict=True):
        for day, group in ((date.fromisoformat(day), group) for day, own in days.items() for group in own.groups):
            name = next(iter(group.segment), None), group.currency
            figures[day, name] |= {f"{role}_rows": group.rows, role: group.amount}
    found: _Days = defaultdict(dict)
    nothing = {name: 0 for role in ROLES for name in (role, f"{role}_rows")}
    for (day, name), own in figures.items():
        found[day][name] = DayMovement.model_validate({"account": name[0], "currency": name[1], **nothing, **own})
    return dict(found)


def _still_cleared(attempt: Attempt, totals: _Days, first: date, as_of: date) -> dict[date, ClearedDay]:
    """Return the cleared days whose totals are unchanged, as are those of the days on which their matches rest.

    The bank's rows of the first days may be gone, once their statements have been put away.
    """
    sealed = {day: own for day, own in attempt.baseline.cleared.items() if first <= day <= as_of}
    lines = [day for day, accounts in totals.items() if any(each.source_rows for each in accounts.values())]
    first_line = min(lines, default=date.max) if attempt.control.source.capabilities.files else date.min

    def figures(day: date, moved: Collection[DayMovement]) -> set[tuple[object, ...]]:
        sides = ROLES[day < first_line :]
        own = ((m, role, getattr(m, f"{role}_rows")) for m in moved for role in sides)
        return {(m.account, m.currency, role, rows, getattr(m, role)) for m, role, rows in own if rows}

    changed = [d for d, own in sealed.items() if figures(d, own.moved) != figures(d, totals.get(d, {}).values())]
    inputs = {day: attempt.baseline.days[str(day)].result.inputs or (day, day) for day in sealed}
    return {
        day: own
        for day, own in sealed.items()
        if own.by <= as_of and not any(inputs[day][0] <= other <= inputs[day][1] for other in changed)
    }


def _stretches(days: Collection[date], totals: _Days) -> list[list[date]]:
    found: list[list[date]] = []
    for day in sorted(days):
        between = (m for d, own in totals.items() if found and found[-1][-1] < d < day for m in own.values())
        if found and sum(each.source_rows + each.target_rows for each in between) <= _ROWS_BETWEEN:
            found[-1].append(day)
        else:
            found.append([day])
    return found


def _match_again(attempt: Attempt, pinned: Comparison, ledger: Ledger, days: Sequence[date]) -> dict[str, str]:
    """Add the days to the ledger. Return the digest of each day that was read, so that a changed one is run again."""
    period, known = Period.between(days[0], days[-1], attempt.control.timezone), attempt.baseline.days
    comparison = pinned.of(period, Strategy.ROWS, lateness=False)
    attempt.announce([period.label])
    with closing(comparison.engine.workbench(attempt.work.new_folder())) as bench:
        pool = Pool(comparison, bench, attempt.closed)
        with comparison.unchanged(chunk := Chunk(comparison.scope)):
            pool.load(comparison.measure(chunk))
        reported = any_of(f"day = DATE '{day}'" for day in days)
        decided, _ = neighbours.decide(attempt, pool, reported, attempt.baseline.hand_matches)
        ledger.add_matched(bench, pool.terms, decided.matched, decided.left, days)
        for day, digest in digests.failures(bench, pool.terms, decided.left).items():
            # A day with open windows is carried by the next daily run, which reports it.
            if not (day in known and (known[day].result.failures == digest or known[day].result.open)):
                ledger.unreported.add(date.fromisoformat(day))
    return {day: pool.digest(day) for day in pool.days() if day <= str(attempt.closed)}
