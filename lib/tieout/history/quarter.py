"""A quarter as the auditor sees it."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from functools import partial

from tieout.evidence.records.run import RunSummary
from tieout.history import signoffs, status, stream
from tieout.history.assurance import assurance
from tieout.history.changes import SettingChange, changes
from tieout.history.closes import closes_in
from tieout.history.coverage import PastRun
from tieout.history.day_totals import TotalsHistory
from tieout.history.days import due_days
from tieout.history.history import History
from tieout.history.incidents import incidents, with_repairs
from tieout.history.items import LIVE, Item, Selection, items
from tieout.history.journal import journal
from tieout.history.journal_totals import added_to, days_that_owe_an_entry
from tieout.history.openings import back_dating_since, last_statement
from tieout.history.period_status import PeriodStatus, State
from tieout.history.quarter_summary import AgeBand, Day, OpenItems, QuarterSummary, QuarterVerdicts, RemovedItems
from tieout.history.tie_out import tie_out
from tieout.history.to_do import to_do
from tieout.history.versions import ChangeState
from tieout.model.discrepancy import ItemState
from tieout.model.numbers import ZERO
from tieout.model.period import UNDATED, Period, day_label
from tieout.model.plan import ROLES, Role
from tieout.model.record import JsonObject
from tieout.model.verdict import Status

_LISTED_OPEN_ITEMS = 200
_AGES = ((1, "today"), (7, "1 to 6 days"), (30, "7 to 29 days"), (90, "30 to 89 days"), (10**6, "90 days or more"))


def touches(label: str, quarter: Period) -> bool:
    """Whether the period of that label overlaps the quarter. The whole table overlaps every quarter."""
    period = Period.parse(label, quarter.zone)
    return period is None or period.overlaps(quarter)


def belongs(run: RunSummary, quarter: Period) -> bool:
    """Tell whether the run's period touches the quarter, or it has met a row or an item of one of its days."""
    carried = (str(day) for days in run.windows.carried.values() for day in days) if run.windows else ()
    days = (*carried, *(run.days or ()))
    return touches(run.period, quarter) or any(str(quarter.first) <= day <= str(quarter.last) for day in days)


def runs_in(history: History, quarter: Period) -> list[PastRun]:
    return [past for past in history.runs if belongs(past.run, quarter)]


def as_packed(history: History, quarter: Period) -> History:
    """The history with only the items of the quarter's runs, as its audit pack has them."""
    return history.opening_only(partial(belongs, quarter=quarter))


def items_in(history: History, quarter: Period, moment: datetime, wanted: Selection) -> Iterator[Item]:
    """A run of another period gives only its rows of the quarter's days. A run that reaches beyond the quarter gives
    all but the rows of its other days, since the runs that close those are not in the quarter's pack."""
    packed = as_packed(history, quarter)
    for item in items(packed, moment, wanted):
        day = day_label(item.day)
        elsewhere = day != UNDATED and packed.by_id[item.run_id].has(day)
        if str(quarter.first) <= day <= str(quarter.last) or (touches(item.period, quarter) and not elsewhere):
            yield item


def quarter_verdicts(history: History, quarter: Period, moment: datetime) -> QuarterVerdicts:
    history = as_packed(history, quarter)
    entries, due = history.entries, due_days(history, moment, quarter.first, quarter.last)
    books = {day.isoformat(): history.books_of(day.isoformat()) for day in due}
    sealed_at = {run.run_id: run.timestamp for run in entries.runs}
    adjustments = tuple(entry for entry in journal(history) if touches(entry.period, quarter))
    start = str(history.calendar.starts_on or "")  # the tie-out leaves out the days before it, even those that failed
    adjusted = {entry.period for entry in adjustments if entry.period >= start}
    added = [added_to(books.get(day), [entry for entry in adjustments if entry.period == day]) for day in adjusted]

    def day(line: PeriodStatus) -> Day:
        run = books[line.period]
        amounts = run.books.amounts if run and run.books else ()
        return Day.of(line, amounts=amounts, run_at=sealed_at.get(line.latest_run or ""))

    said = (verdict for day in quarter.days() for verdict in history.verdicts.get(str(day), ()))
    failing = {verdict.by.run.run_id for verdict in said if verdict.status is Status.FAIL}
    raised = [each for each in incidents(history) if touches(each.period, quarter) or each.run_id in failing]
    others = status.other_periods(history, quarter.days(), moment, quarter.first, quarter.last)
    if all(line.status is State.PASSED for line in others):
        others += status.unfinished_undated(history)
    return QuarterVerdicts(
        days=tuple(map(day, status.each_day(history, due, moment))),
        longer_runs=tuple(others),
        stream=tuple(stream.interval_counts(entries, quarter)),
        stream_status=stream.status_up_to(history, moment, quarter.last),
        journal=adjustments,
        incidents=tuple(with_repairs(history, raised)),
        tie_out=tie_out(history.books_of(quarter.label), [run for day, run in books.items() if day >= start], added),
        drills=signoffs.drills(entries),
        threshold_decisions=signoffs.threshold_decisions(entries),
    )


def quarter_summary(
    history: History,
    quarter: Period,
    moment: datetime,
    description: str | None,
    thresholds: JsonObject,
    authority: str | None = None,
) -> QuarterSummary:
    """All but the description and the thresholds follows from the evidence. See `assurance` for `authority`."""
    assured, proves = assurance(history, authority, quarter.start)
    runs, calendar = runs_in(history, quarter), history.calendar
    ours = {past.run.run_id for past in runs}
    used = {past.stretch.change_id for past in runs if past.stretch}
    relevant = tuple(
        change
        for change in changes(history)
        if change.run_id in ours
        or change.change_id in used
        or change.state is ChangeState.UNAPPROVED
        or quarter.holds(change.timestamp)
    )
    summary = QuarterSummary.of(
        quarter_verdicts(history, quarter, moment),
        control_id=history.entries[1].control_id,
        description=description,
        quarter=quarter.label,
        streaming=calendar.streaming,
        dated=calendar.dated,
        first_run_at=history.runs[0].run.timestamp if history.runs else None,
        has_ended=calendar.last_closed_day(moment).first >= quarter.last,
        sides={role: _sides(history, runs, role) for role in ROLES},
        thresholds=thresholds,
        open_items=_open_items(items_in(history, quarter, moment, Selection(states=LIVE))),
        removed_items=_removed_items(
            items_in(history, quarter, moment, Selection(states=frozenset({ItemState.REMOVED})))
        ),
        control_changes=tuple(
            SettingChange.of(each, run_id=change.run_id, timestamp=change.timestamp)
            for change in relevant
            for each in change.changed
        ),
        changes=relevant,
        runs=Counter(past.run.status for past in runs),
        to_do=(),
        assurance=assured,
        proves=proves,
        closes=closes_in(as_packed(history, quarter), quarter, moment),
        hand_matches=tuple(
            each
            for each in history.hand_matches.values()
            if each.span[0] <= quarter.last and quarter.first <= each.span[1]
        ),
        proves_only_movements=any(
            past.version.settings.keys() & {"matching", "balances"} == {"matching"} for past in runs if past.version
        ),
    )
    owing = [day for day, _ in days_that_owe_an_entry(history) if touches(day, quarter)]
    left = to_do(summary, list(_with_outdated_totals(history, summary)), owing)
    return summary.model_copy(update={"to_do": (*left, *_back_dated(history, quarter))})


def _back_dated(history: History, quarter: Period) -> Iterator[str]:
    """An entry that is back-dated before the start changes every balance, although each day stays passed."""
    statement = last_statement(history, quarter.last)
    if statement and (found := back_dating_since(history, statement.sequence, history.versions.standard)):
        yield (
            f"{found.run.run_id} found that the books' rows before the start have changed. "
            f"Once that is settled, run {quarter.last} again."
        )


def _with_outdated_totals(history: History, summary: QuarterSummary) -> Iterator[str]:
    totals = TotalsHistory(history)
    for day in (date.fromisoformat(each.period) for each in summary.days if each.status is State.PASSED):
        if totals.have_changed(day) or (totals.standing(day) and totals.are_in_doubt(day)):
            yield str(day)


def _sides(history: History, runs: list[PastRun], role: Role) -> tuple[str, ...]:
    versions = [past.version for past in runs if past.version] or list(filter(None, [history.versions.standard]))
    return tuple(dict.fromkeys(version.place(role) for version in versions))


def _open_items(live: Iterable[Item]) -> OpenItems:
    counts: Counter[tuple[str, ItemState]] = Counter()

    def counted() -> Iterator[Item]:
        for item in live:
            counts[next(name for below, name in _AGES if (item.age_days or 0) < below), item.state] += 1
            yield item

    oldest = heapq.nlargest(
        _LISTED_OPEN_ITEMS, counted(), key=lambda item: (item.age_days or 0, (item.amount_delta or ZERO).copy_abs())
    )
    bands = (
        AgeBand(age=name, open=counts[name, ItemState.OPEN], accepted=counts[name, ItemState.ACCEPTED])
        for _, name in _AGES
    )
    return OpenItems(total=counts.total(), by_age=tuple(bands), oldest=tuple(oldest))


def _removed_items(removed: Iterable[Item]) -> RemovedItems:
    counter = itertools.count()
    counted = (item for item, _ in zip(removed, counter, strict=False))
    largest = heapq.nlargest(_LISTED_OPEN_ITEMS, counted, key=lambda item: (item.amount_delta or ZERO).copy_abs())
    return RemovedItems(total=next(counter), largest=tuple(largest))
