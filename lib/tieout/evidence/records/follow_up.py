"""The entries that follow runs: the journal, incidents, and what people sign."""

from datetime import date
from enum import IntEnum, StrEnum
from typing import ClassVar

from tieout.evidence.records.body import Body, EntryKind
from tieout.model.record import Exact, JsonObject, OpenEnum, Record, Stamp
from tieout.model.verdict import Metric


class Measure(StrEnum):
    AMOUNT = "amount"
    ROWS = "rows"


class Adjustment(Record):
    """A journal entry: what late rows have added to a day's total in one currency."""

    adjustment_id: str
    period: str
    currency: str | None
    measure: Measure
    original_value: Exact
    adjusted_value: Exact
    late_event_count: int
    reason: str
    runs: tuple[str, ...]


class Sweep(Body):
    """A window of arrival times that was searched for late rows, and the adjustments that came of it."""

    entry_kind: ClassVar[EntryKind] = EntryKind.SWEEP

    after: Stamp
    until: Stamp
    adjustments: tuple[Adjustment, ...]
    runs: tuple[str, ...]
    wrong: int  # late rows that differ from the source's
    corrected: tuple[str, ...] | None = None  # the days that owed an entry, and whose journal now ends at their totals


class Approval(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.APPROVAL

    adjustment_id: str
    reason: str | None = None


class ChangeClaim(Body):
    """Records that its signer is the author of a change of the control."""

    entry_kind: ClassVar[EntryKind] = EntryKind.CHANGE_CLAIM

    change_id: str


class ChangeApproval(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.CHANGE_APPROVAL

    change_id: str
    reason: str


class Severity(IntEnum):
    FAILURE = 2
    WARNING = 3


class Channel(OpenEnum):
    PAGERDUTY = "pagerduty"
    SERVICENOW = "servicenow"
    NOTIFY = "notify"


class Incident(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.INCIDENT

    incident_id: str
    control_id: str
    period: str
    severity: Severity
    summary: str
    runbook: str
    run_id: str | None
    channels: tuple[Channel, ...]  # fixed when it opens, so that turning one on later pages for no old failure

    @property
    def correlation_id(self) -> str:
        """An id for other systems, since incident ids are unique only within a control."""
        return f"{self.incident_id}:{self.control_id}"


class References(Record):
    """Where an incident is found in other systems, and which outcome is its latest."""

    servicenow_ticket: str | None = None
    pagerduty_incident: str | None = None
    investigation_outcome_ref: str | None = None


class FollowUp(References, Body):
    """One later fact about an incident: its page, its ticket, its healing or its outcome."""

    entry_kind: ClassVar[EntryKind] = EntryKind.FOLLOW_UP

    incident_id: str
    run_id: str | None
    healed_by: str | None = None
    cause: str | None = None
    remediation: str | None = None
    review: str | None = None


class Investigation(FollowUp):
    """The follow-up that closes an incident. It always writes these fields."""

    cause: str
    remediation: str
    review: str | None


class Notice(Body):
    """A message, a checkpoint or a lineage event that has been delivered."""

    entry_kind: ClassVar[EntryKind] = EntryKind.NOTICE

    subjects: tuple[str, ...]  # incidents, runs that could not finish, and the recovery from either
    address: str | None  # a digest of the one that took it, while others are still owed it


class Acceptance(Body):
    """A key's differences are known, and are borne until a date."""

    entry_kind: ClassVar[EntryKind] = EntryKind.ACCEPTANCE

    key: str
    reason: str
    until: date
    days: tuple[str | None, ...]
    differences: tuple[str, ...]  # a digest of each, so that another difference of that key is not accepted


class Headroom(Record):
    """How near the latest runs came to one threshold."""

    threshold: str
    limit: str
    worst_passing: str | None
    headroom: str | None
    breaches: int
    suggested: str | None


class ThresholdDecision(Headroom, Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.THRESHOLD_DECISION

    decision: str
    reason: str


class FaultOutcome(StrEnum):
    CAUGHT = "caught"
    MISSED = "missed"


class PlantedFault(Record):
    fault: str
    outcome: FaultOutcome
    caught_by: tuple[Metric, ...]


class Drill(Body):
    entry_kind: ClassVar[EntryKind] = EntryKind.DRILL

    period: str
    faults: tuple[PlantedFault, ...]
    thresholds: JsonObject


class Erasure(Body):
    """A key's other cells are removed from all that is not locked, and no later run stores any."""

    entry_kind: ClassVar[EntryKind] = EntryKind.ERASURE

    keys: tuple[str, ...]  # the key, as the control spells it now and as earlier runs did
    key_form: str  # of the first of those
    runs: tuple[str, ...]  # that lose the cells of all their rows
    reason: str
