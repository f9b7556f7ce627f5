"""The content of an audit pack's summary.json."""

from tieout.evidence.records.assurance import Assurance
from tieout.evidence.records.books import Amounts
from tieout.evidence.records.matching import HandMatchStatus
from tieout.history import signoffs, stream
from tieout.history.changes import Change, SettingChange
from tieout.history.closes import Close
from tieout.history.incidents import IncidentStatus
from tieout.history.items import Item
from tieout.history.journal import JournalEntry
from tieout.history.period_status import PeriodStatus, State
from tieout.history.tie_out import TieOut
from tieout.model.calendar import Streaming
from tieout.model.period import Period
from tieout.model.plan import Role
from tieout.model.record import JsonObject, Record, Stamp
from tieout.model.verdict import Status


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


class RemovedItems(Record):
    """Wrong rows that were not fixed, but deleted."""

    total: int = 0
    largest: tuple[Item, ...] = ()


class QuarterSummary(QuarterVerdicts):
    """The content of an audit pack's summary.json."""

    control_id: str
    description: str | None
    quarter: str
    streaming: Streaming
    dated: bool
    first_run_at: Stamp | None = None  # of the control, in whatever quarter
    has_ended: bool
    sides: dict[Role, tuple[str, ...]]  # each system and table that the quarter's runs read
    thresholds: JsonObject
    open_items: OpenItems
    removed_items: RemovedItems = RemovedItems()  # a pack of format 2 has none
    control_changes: tuple[SettingChange, ...]
    changes: tuple[Change, ...]
    runs: dict[Status, int]
    to_do: tuple[str, ...]
    assurance: Assurance = Assurance()  # a pack under older rules does not say
    proves: tuple[str, ...] = ()
    closes: tuple[Close, ...] = ()
    hand_matches: tuple[HandMatchStatus, ...] = ()
    proves_only_movements: bool = False  # it has `matching`, and no `balances`

    @property
    def unit(self) -> str:
        """The field `quarter` may also name a month."""
        return "month" if Period.audited(self.quarter, "UTC").is_month else "quarter"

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
        if not (self.dated or self.has_ended) and len(self.to_do) == 1:  # only its end is still to come
            return "Not yet"
        return "Needs attention" if self.to_do else "Complete"
