"""The records of one run: its claim, its checks, its manifest, and what the chain repeats of that."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Self, cast

from pydantic import TypeAdapter, model_validator

from tieout.evidence.records.balances import Balance
from tieout.evidence.records.body import Body, EntryKind
from tieout.evidence.records.books import Books
from tieout.evidence.records.changing import Recheck, WaiverUse
from tieout.evidence.records.check import Check, RowMode
from tieout.evidence.records.coverage import ControlVersion, Coverage
from tieout.evidence.records.days import DayResult, ItemCounts
from tieout.evidence.records.drift import Drift
from tieout.evidence.records.matching import Matching, Windows
from tieout.evidence.records.read_point import ReadPoints
from tieout.evidence.records.signed import Pointer, Signed
from tieout.model.bridge import StoredBridge
from tieout.model.discrepancy import NO_FAILURES, Class
from tieout.model.plan import ROLES, Plan
from tieout.model.record import JsonObject, Money, Record, Stamp
from tieout.model.verdict import EngineName, RunKind, Status

_PLAN = TypeAdapter(Plan)
KEYS_FILE = "keys.json"
STAND_IN = {"type": "table", "table": "dataframe"}  # the settings of a side that is a caller's DataFrame


class Tolerated(Record):
    """The rows that differ only inside a column's tolerance."""

    rows: int
    amount_delta: Money | None


class Only(Record):
    """What a partial run was limited to."""

    keys: int | None = None  # how many; KEYS_FILE lists them
    days: tuple[str, ...] | None = None
    segment: str | None = None


class Keys(Record):
    """The content of KEYS_FILE."""

    keys: tuple[tuple[str, ...], ...]


class Claim(Signed):
    """Reserves a run id."""

    record_type: ClassVar[str] = "claim"

    control_id: str
    run_id: str
    attempt: str | None


class Context(Record):
    """What a run's manifest and each of its check records repeat."""

    period: str
    source_system: str
    target_system: str
    cutoff: Stamp | None
    provisional: bool
    partial: bool
    independence_waiver: str | None
    late_events_count: int | None
    adjustment_journal_ref: str | None
    error: str | None = None


class SealedCheck(Check, Context, Signed):
    record_type: ClassVar[str] = "check"


class Header(Record):
    """What a manifest says of any run, with or without a verdict."""

    kind: RunKind
    status: Status
    started_at: Stamp
    attempt: str | None
    rerun_of: str | None
    reason: str | None
    only: Only | None
    code_version: str
    code_sha256: str | None = None  # from format 4 on
    engine: str = EngineName.SPARK  # format 1 had no other
    control: JsonObject  # its settings, without the secrets
    control_sha256: str
    read_points: tuple[ReadPoints, ...]  # one for each chunk
    files: tuple[Pointer, ...]
    coverage: Coverage | None = None  # format 1 has none


class Outcome(Record):
    """What a manifest says of a run that has findings: one with a verdict, or one that erred after finding some."""

    incident_id: str | None
    books: Books
    discrepancies: dict[Class, int]
    discrepancies_sha256: str
    tolerated: Tolerated
    bridge: StoredBridge
    headline: str | None
    longest_latency: int | None  # seconds
    worst_segment: str | None
    strategy: str
    strategy_reason: str | None
    rows_fetched: int
    resumed_chunks: int
    resume_key: str | None
    layout: JsonObject  # as `diff/layout.py` stores it
    sql: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]
    spark_version: str | None
    stream: Drift | None = None
    further_bridges: dict[str, StoredBridge] | None = None
    waivers: tuple[WaiverUse, ...] | None = None
    waived: int | None = None  # how many of the discrepancies
    matching: Matching | None = None
    balances: tuple[Balance, ...] | None = None
    windows: Windows | None = None
    days: dict[str, DayResult] | None = None  # by `day_label`. Formats 1 and 2 have none of the fields from here on
    observed: dict[str, str] | None = None  # the digest of each day that it read
    items: dict[str, ItemCounts] | None = None  # by the earlier run that found them
    before_start: Books | None = None  # the part of `books` that lies before `starts_on`
    table_files: tuple[str, ...] | None = None  # from format 4 on: the SHA-256 of each of its files in the Delta table


class Manifest(Header, Context, Signed):
    """The record that makes a run exist, and that holds the digest of each of its files."""

    record_type: ClassVar[str] = "manifest"

    control_id: str
    run_id: str
    timestamp: Stamp
    records: tuple[Pointer, ...]
    write_once: bool
    retention_years: int | None

    @classmethod
    def class_for(cls, fields: JsonObject) -> type[Self]:
        return (
            cls
            if fields.get("status") == Status.ERROR and "books" not in fields
            else cast("type[Self]", VerdictManifest)
        )

    @property
    def version(self) -> ControlVersion | None:
        """The control as the run applied it. None if it has no findings, or read a stand-in."""
        return None

    def files_in(self, folder: str) -> list[Pointer]:
        return [pointer for pointer in self.files if f"/{folder}/" in pointer.path]


class VerdictManifest(Manifest, Outcome):
    """The manifest of a run that has findings."""

    @property
    def plan(self) -> Plan:
        return _PLAN.validate_python(self.layout["plan"])

    @property
    def version(self) -> ControlVersion | None:
        sides = (self.control[role] for role in ROLES)
        stand_in = any(isinstance(side, dict) and STAND_IN.items() <= side.items() for side in sides)
        if self.coverage.stand_in if self.coverage else stand_in:
            return None
        return ControlVersion.applied(self.control, self.plan, self.coverage.systems if self.coverage else {})


@dataclass(frozen=True)
class SealedRun:
    manifest: Manifest
    checks: tuple[SealedCheck, ...]


class RunSummary(Body):
    """What the chain repeats of a manifest, so that history can be read without opening every run."""

    entry_kind: ClassVar[EntryKind] = EntryKind.RUN

    run_id: str
    kind: RunKind
    period: str
    status: Status
    partial: bool
    provisional: bool
    attempt: str | None
    rerun_of: str | None
    only: Only | None
    control_sha256: str
    manifest: Pointer
    # These are None for a run that ended in an error with no findings.
    books: Books | None
    discrepancies: dict[Class, int] | None
    tolerated: Tolerated | None
    incident_id: str | None
    resume_key: str | None
    late_events_count: int | None
    longest_latency: int | None
    stream: Drift | None
    coverage: Coverage | None = None
    waivers: tuple[WaiverUse, ...] | None = None
    waived: int | None = None
    recheck: Recheck | None = None  # only format 2 has it
    windows: Windows | None = None
    days: dict[str, DayResult] | None = None
    observed: dict[str, str] | None = None
    items: dict[str, ItemCounts] | None = None
    before_start: Books | None = None
    control: ControlVersion | None = None  # in the first entry to use that version

    @classmethod
    def of_manifest(cls, manifest: Manifest, pointer: Pointer, known: Collection[str]) -> Self:
        """`known` are the digests of the versions that the chain has."""
        fields, digest = manifest.as_read(), manifest.coverage.version if manifest.coverage else None
        own = {"manifest": pointer, "control": manifest.version if digest and digest not in known else None}
        return cls.model_validate({name: fields.get(name) for name in cls.model_fields} | own)

    @model_validator(mode="after")
    def _a_verdict_has_its_figures(self) -> Self:
        if self.status is not Status.ERROR and None in (self.books, self.discrepancies, self.tolerated):
            raise ValueError("a run with a verdict has books")
        return self

    @property
    def is_final(self) -> bool:
        """Whether the run has a verdict on its whole, closed period."""
        return self.status is not Status.ERROR and not (self.partial or self.provisional)

    @property
    def failed(self) -> bool:
        """Whether a check failed, be it in a run that could not finish."""
        return self.status is Status.FAIL or (self.status is Status.ERROR and self.incident_id is not None)

    @property
    def compared_every_row(self) -> bool:
        return self.books is not None and self.books.row_check.mode is RowMode.ALL

    @property
    def item_count(self) -> int:
        """How many of its discrepancies are wrong rows, waived or not."""
        return sum(count for found, count in (self.discrepancies or {}).items() if found not in NO_FAILURES)

    @property
    def found_wrong_rows(self) -> bool:
        return self.item_count > (self.waived or 0)


class Run(RunSummary):
    """A run as history sees it: its summary, with its entry's place and time."""

    sequence: int
    timestamp: Stamp
    signed_by: str


def incident_id_of(run_id: str) -> str:
    """The id of the incident that a failed run opens. It shares the run's number, and so is as unique."""
    _, day, number = run_id.split("-")
    return f"INC-{day[:4]}-{day[4:6]}-{day[6:]}-{number}"
