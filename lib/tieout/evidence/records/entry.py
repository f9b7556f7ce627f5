"""An entry of the chain, and the sequence of them from which history is worked out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import ClassVar, Generic, Self, TypeVar, cast

from tieout.evidence.records.assurance import Timestamp
from tieout.evidence.records.balances import MonthClose, MonthReview
from tieout.evidence.records.body import Body, EntryKind
from tieout.evidence.records.coverage import ControlVersion
from tieout.evidence.records.days import LookBack, Start
from tieout.evidence.records.drift import StreamSummary
from tieout.evidence.records.follow_up import (
    Acceptance,
    Approval,
    ChangeApproval,
    ChangeClaim,
    Drill,
    Erasure,
    FollowUp,
    Incident,
    Notice,
    Sweep,
    ThresholdDecision,
)
from tieout.evidence.records.matching import HandMatch, HandMatchApproval, HandMatchUndoing
from tieout.evidence.records.roster import Enrolment, RosterChange
from tieout.evidence.records.run import Run, RunSummary
from tieout.evidence.records.signed import Signed
from tieout.model.erased import ErasedRows
from tieout.model.record import JsonObject, Stamp

B = TypeVar("B", bound=Body)
B_co = TypeVar("B_co", bound=Body, covariant=True)
_BODIES: dict[str, type[Body]] = {
    body.entry_kind: body
    for body in (
        Start,
        RunSummary,
        LookBack,
        Sweep,
        Approval,
        Incident,
        FollowUp,
        Acceptance,
        ThresholdDecision,
        Drill,
        StreamSummary,
        ChangeClaim,
        ChangeApproval,
        Notice,
        Timestamp,
        Erasure,
        RosterChange,
        Enrolment,
        HandMatch,
        HandMatchApproval,
        HandMatchUndoing,
        MonthClose,
        MonthReview,
    )
}


class Entry(Signed, Generic[B_co]):
    record_type: ClassVar[str] = "entry"

    control_id: str
    sequence: int
    previous: str | None  # the SHA-256 of the entry before
    timestamp: Stamp
    retention_years: int | None
    kind: EntryKind
    once: str | None  # no other entry of the chain has this
    body: B_co
    countersignature: str | None = None  # by the personal key of `signed_by`

    @property
    def latest_time(self) -> datetime:
        """No later entry may be dated before this."""
        return max(self.timestamp, self.body.time) if isinstance(self.body, Timestamp) else self.timestamp

    @classmethod
    def class_for(cls, fields: JsonObject) -> type[Self]:
        return cast("type[Self]", Entry.__class_getitem__(_BODIES.get(str(fields.get("kind")), Body)))


class Entries:
    """A control's verified entries, oldest first."""

    def __init__(self, entries: Iterable[Entry[Body]] = ()) -> None:
        self.runs: list[Run] = []
        self.versions: dict[str, ControlVersion] = {}  # by digest
        self.latest: datetime | None = None  # the latest timestamp
        self._all: list[Entry[Body]] = []
        self._by_kind: dict[EntryKind, list[Entry[Body]]] = defaultdict(list)
        self._by_once: dict[str | None, Entry[Body]] = {}
        for entry in entries:
            self.add(entry)

    def __len__(self) -> int:
        return len(self._all)

    def __iter__(self) -> Iterator[Entry[Body]]:
        return iter(self._all)

    def __getitem__(self, sequence: int) -> Entry[Body]:
        return self._all[sequence - 1]

    def add(self, entry: Entry[Body]) -> None:
        self._all.append(entry)
        self.latest = max(entry.latest_time, self.latest or entry.timestamp)
        self._by_kind[entry.kind].append(entry)
        self._by_once[entry.once] = entry
        if isinstance(entry.body, RunSummary | StreamSummary) and (version := entry.body.control):
            self.versions[version.digest] = version
        if isinstance(entry.body, RunSummary):
            place = {"sequence": entry.sequence, "timestamp": entry.timestamp, "signed_by": entry.signed_by}
            self.runs.append(Run.model_validate(dict(entry.body) | place))

    def of(self, body: type[B]) -> list[Entry[B]]:
        """The entries that have this class of body."""
        return cast("list[Entry[B]]", list(self._by_kind[body.entry_kind]))

    @property
    def erased(self) -> ErasedRows:
        bodies = [entry.body for entry in self.of(Erasure)]
        keys, runs = (key for body in bodies for key in body.keys), (run for body in bodies for run in body.runs)
        return ErasedRows(frozenset(keys), frozenset(runs))

    def find(self, once: str) -> Entry[Body] | None:
        return self._by_once.get(once)
