"""A quarter as the auditor sees it."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

from tieout.evidence.records.run import Amounts, RunSummary
from tieout.history import signoffs, status, stream
from tieout.history.changes import Change, SettingChange, changes
from tieout.history.coverage import Seen
from tieout.history.history import History
from tieout.history.incidents import IncidentStatus, incidents, with_repairs
from tieout.history.items import LIVE, Item, Selection, items
from tieout.history.journal import JournalEntry, journal
from tieout.history.period_status import PeriodStatus, State
from tieout.history.tie_out import TieOut, added_to, tie_out
from tieout.history.to_do import to_do
from tieout.history.transit import with_windows
from tieout.history.versions import ChangeState
from tieout.model.calendar import Streaming
from tieout.model.discrepancy import ItemState
from tieout.model.numbers import ZERO
from tieout.model.period import Period
from tieout.model.plan import ROLES, Role
from tieout.model.record import JsonObject, Record, Stamp
from tieout.model.verdict import Status

_LISTED_OPEN_ITEMS = 200
_AGES = ((1, "today"), (7, "1 to 6 days"), (30, "7 to 29 days"), (90, "30 to 89 days"), (10**6, "90 days or more"))


class Day(PeriodStatus):
    amounts: tuple[Amounts, ...]  # of the run whose totals stand
    run_at: Stamp | None = None  # when its latest verdict was sealed


class QuarterVerdicts(Record):
    """The part of a summary that every format has."""

    days: tuple[Day, ...]
    longer_runs: tuple[PeriodStatus, ...]
    stream: tuple[stream.IntervalCount, ...]
    stream_status: PeriodStatus | None
    journal: tuple[JournalEntry, ...]
    incidents: tuple[IncidentStatus, ...]
    tie_out: TieOut
    drills: tuple[signoffs.SignedDrill, ...]
    threshold_decisions: tuple[signoffs.SignedDecision, ...]

    @property
    def day_counts(self) -> dict[State, int]:
        return {state: sum(day.status is state for day in self.days) for state in State}


class AgeBand(Record):
    age: str
    open: int
    accepted: int


class OpenItems(Record):
    total: int
    by_age: tuple[AgeBand, ...]
    oldest: tuple[Item, ...]


class QuarterSummary(QuarterVerdicts):
    """The content of an audit pack's summary.json."""

    control_id: str
    description: str | None
    quarter: str
    streaming: Streaming
    dated: bool
    has_ended: bool
    sides: dict[Role, tuple[str, ...]]  # each system and table that the quarter's runs read
    thresholds: JsonObject
    open_items: OpenItems
    control_changes: tuple[SettingChange, ...]
    changes: tuple[Change, ...]
    runs: dict[Status, int]
    to_do: tuple[str, ...]

    @property
    def quarterly(self) -> PeriodStatus | None:
        return next((line for line in self.longer_runs if line.period == self.quarter), None)

    @property
    def other_lines(self) -> list[PeriodStatus]:
        """The lines of `tieout status` that are not days."""
        return [*self.longer_runs, *filter(None, [self.stream_status])]

    @property
    def has_failures(self) -> bool:
        return any(line.status is State.FAILED for line in (*self.days, *self.other_lines))

    @property
    def badge(self) -> str:
        return "Needs attention" if self.to_do else "Complete"


def touches(label: str, quarter: Period) -> bool:
    """Whether the period of that label overlaps the quarter. The whole table overlaps every quarter."""
    period = Period.parse(label, quarter.zone)
    return period is None or period.overlaps(quarter)


def belongs(run: RunSummary, quarter: Period) -> bool:
    """Whether the run's period touches the quarter, or it has carried a day of it."""
    carried = (day for days in run.windows.carried.values() for day in days) if run.windows else ()
    return touches(run.period, quarter) or any(quarter.first <= day <= quarter.last for day in carried)


def runs_in(history: History, quarter: Period) -> list[Seen]:
    return [seen for seen in history.runs if belongs(seen.run, quarter)]


def items_in(history: History, quarter: Period, moment: datetime, wanted: Selection) -> Iterator[Item]:
    """As the quarter's runs leave them. A run that only carried a day of it gives only the rows of that day."""
    for item in items(history, moment, wanted, runs_in(history, quarter)):
        if touches(item.period, quarter) or str(quarter.first) <= (item.day or "") <= str(quarter.last):
            yield item


def quarter_verdicts(history: History, quarter: Period, moment: datetime) -> QuarterVerdicts:
    entries, due = history.entries, status.due_days(history, moment, quarter.first, quarter.last)
    books = {day.isoformat(): history.books_of(day.isoformat()) for day in due}
    sealed_at = {run.run_id: run.timestamp for run in entries.runs}
    adjustments = tuple(entry for entry in journal(entries) if touches(entry.period, quarter))
    adjusted = {entry.period for entry in adjustments}
    added = [added_to(books.get(day), [entry for entry in adjustments if entry.period == day]) for day in adjusted]

    def day(line: PeriodStatus) -> Day:
        run = books[line.period]
        amounts = run.books.amounts if run and run.books else ()
        return Day.of(line, amounts=amounts, run_at=sealed_at.get(line.latest_run or ""))

    failing = {
        seen.run.run_id for seen in history.runs if any(touches(day, quarter) for day in _carried_failures(seen))
    }
    raised = [each for each in incidents(history) if touches(each.period, quarter) or each.run_id in failing]
    longer = with_windows(history, status.longer_periods(history, quarter.days(), quarter.first, quarter.last), moment)
    return QuarterVerdicts(
        days=tuple(map(day, with_windows(history, status.each_day(history, due), moment))),
        longer_runs=tuple(status.unless_stale(history, longer, moment, quarter.first, quarter.last)),
        stream=tuple(stream.interval_counts(entries, quarter)),
        stream_status=stream.status_up_to(history, moment, quarter.last),
        journal=adjustments,
        incidents=tuple(with_repairs(history, raised)),
        tie_out=tie_out(history.books_of(quarter.label), list(books.values()), added),
        drills=signoffs.drills(entries),
        threshold_decisions=signoffs.threshold_decisions(entries),
    )


def quarter_summary(
    history: History, quarter: Period, moment: datetime, description: str | None, thresholds: JsonObject
) -> QuarterSummary:
    """All but the description and the thresholds follows from the evidence."""
    runs, calendar = runs_in(history, quarter), history.calendar
    ours = {seen.run.run_id for seen in runs}
    used = {seen.stretch.change_id for seen in runs if seen.stretch}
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
        has_ended=calendar.last_closed_day(moment).first >= quarter.last,
        sides={role: _sides(history, runs, role) for role in ROLES},
        thresholds=thresholds,
        open_items=_open_items(items_in(history, quarter, moment, Selection(states=LIVE))),
        control_changes=tuple(
            SettingChange.of(each, run_id=change.run_id, timestamp=change.timestamp)
            for change in relevant
            for each in change.changed
        ),
        changes=relevant,
        runs=Counter(seen.run.status for seen in runs),
        to_do=(),
    )
    return summary.model_copy(update={"to_do": tuple(to_do(summary))})


def _carried_failures(seen: Seen) -> set[str]:
    return {str(day) for _, day in seen.carried if str(day) in seen.coverage.wrong_days}


def _sides(history: History, runs: list[Seen], role: Role) -> tuple[str, ...]:
    versions = [seen.version for seen in runs if seen.version] or list(filter(None, [history.versions.standard]))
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
