"""A quarter as the auditor sees it."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

from tieout.control.control import Policy
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.run import Amounts
from tieout.history import signoffs, status, stream
from tieout.history.changes import SettingChange, setting_changes
from tieout.history.contents import RunContents
from tieout.history.incidents import IncidentStatus, incidents
from tieout.history.items import LIVE, Item, Selection, items
from tieout.history.journal import JournalEntry, journal
from tieout.history.period_status import PeriodStatus, State
from tieout.history.tie_out import TieOut, tie_out
from tieout.model.calendar import Calendar, Streaming
from tieout.model.discrepancy import ItemState
from tieout.model.numbers import ZERO
from tieout.model.period import Period
from tieout.model.record import JsonObject, Record
from tieout.model.verdict import Status

_LISTED_OPEN_ITEMS = 200
_AGES = ((1, "today"), (7, "1 to 6 days"), (30, "7 to 29 days"), (90, "30 to 89 days"), (10**6, "90 days or more"))


class Day(PeriodStatus):
    amounts: tuple[Amounts, ...]  # of its latest complete run


class QuarterVerdicts(Record):
    """What follows from the chain alone, and so can be worked out again from a pack."""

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
    thresholds: JsonObject
    open_items: OpenItems
    control_changes: tuple[SettingChange, ...]
    runs: dict[Status, int]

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
    def is_complete(self) -> bool:
        """Whether everything that is due has passed, and the quarterly run ties to the days."""
        tied = self.quarterly is not None and not any(line.remainder for line in self.tie_out.lines)
        passed = all(line.status is State.PASSED for line in (*self.days, *self.other_lines))
        return bool(self.days) and passed and (tied or self.streaming == "only")


def touches(label: str, quarter: Period) -> bool:
    """Whether the period of that label overlaps the quarter. The whole table overlaps every quarter."""
    period = Period.parse(label, quarter.zone)
    return period is None or (period.first <= quarter.last and period.last >= quarter.first)


def quarter_verdicts(calendar: Calendar, entries: Entries, quarter: Period, moment: datetime) -> QuarterVerdicts:
    due = status.due_days(calendar, entries.runs, moment, quarter.first, quarter.last)
    latest = {run.period: run for run in entries.runs if run.is_final}
    amounts = {label: run.books.amounts for label, run in latest.items() if run.books}
    adjustments = tuple(entry for entry in journal(entries) if touches(entry.period, quarter))
    return QuarterVerdicts(
        days=tuple(Day.of(day, amounts=amounts.get(day.period, ())) for day in status.each_day(calendar, entries, due)),
        longer_runs=tuple(status.longer_periods(calendar, entries.runs, quarter.days())),
        stream=tuple(stream.interval_counts(entries, quarter)),
        stream_status=stream.status_up_to(calendar, entries, moment, quarter.last),
        journal=adjustments,
        incidents=tuple(incident for incident in incidents(entries) if touches(incident.period, quarter)),
        tie_out=tie_out(latest.get(quarter.label), [latest.get(day.isoformat()) for day in due], adjustments),
        drills=signoffs.drills(entries),
        threshold_decisions=signoffs.threshold_decisions(entries),
    )


def quarter_summary(
    policy: Policy, entries: Entries, contents: RunContents, quarter: Period, moment: datetime
) -> QuarterSummary:
    runs = [run for run in entries.runs if touches(run.period, quarter)]
    return QuarterSummary.of(
        quarter_verdicts(policy.calendar, entries, quarter, moment),
        control_id=policy.control_id,
        description=policy.description,
        quarter=quarter.label,
        streaming=policy.calendar.streaming,
        thresholds=policy.thresholds.model_dump(mode="json", exclude_none=True),
        open_items=_open_items(items(policy.calendar, entries, contents, moment, Selection(states=LIVE), runs)),
        control_changes=tuple(setting_changes(entries.runs, contents, {run.run_id for run in runs})),
        runs=Counter(run.status for run in runs),
    )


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
