"""A sealed run as the result that commands print and the API returns."""

from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import Field, field_serializer

from tieout.evidence.records.balances import Balance
from tieout.evidence.records.books import Amounts
from tieout.evidence.records.changing import WaiverUse
from tieout.evidence.records.check import RowCheck
from tieout.evidence.records.coverage import side_names
from tieout.evidence.records.follow_up import References
from tieout.evidence.records.matching import Matching, Windows
from tieout.evidence.records.run import Only, SealedCheck, SealedRun, Tolerated, VerdictManifest
from tieout.model.bridge import Line
from tieout.model.discrepancy import Class
from tieout.model.plan import Role
from tieout.model.record import JsonObject, Money, Record, Stamp
from tieout.model.verdict import RunKind, Status


class FurtherAmount(Record):
    """The totals and the bridge of an amount that is not the first."""

    amounts: tuple[Amounts, ...]
    bridge: tuple[Line, ...]


class RunResult(References):
    """docs/reference/commands.md describes the fields. Those that only a verdict has are empty after an error."""

    run_id: str
    control_id: str
    period: str
    status: Status
    kind: RunKind
    engine: str
    provisional: bool
    partial: bool
    only: Only | None
    cutoff: Stamp | None
    headline: str | None
    tolerated: Tolerated | None
    strategy: str | None
    strategy_reason: str | None
    rows_fetched: int | None
    late_events_count: int | None
    adjustment_journal_ref: str | None
    incident_id: str | None
    rerun_of: str | None
    reason: str | None
    resumed_chunks: int | None
    write_once: bool
    stand_in: bool  # a side was a caller's DataFrame
    error: str | None
    source_rows: int | None
    target_rows: int | None
    amount_delta: Money | None  # with several currencies there is no one difference
    amounts: tuple[Amounts, ...]
    row_check: RowCheck | None
    discrepancies: dict[Class, int]
    bridge: tuple[Line, ...]
    notes: tuple[str, ...]
    checks: tuple[SealedCheck, ...]
    evidence: str
    undelivered: tuple[str, ...]
    further_amounts: dict[str, FurtherAmount] | None = None
    waivers: tuple[WaiverUse, ...] | None = None
    matching: Matching | None = None
    windows: Windows | None = None
    balances: tuple[Balance, ...] | None = None
    # Of a re-run: how many of the keys that were wrong are fixed and remain, and how many others are wrong now.
    fixed: int | None = None
    remaining: int | None = None
    new: int | None = None
    rechecks: tuple[str, ...] | None = None  # of a run that has just ended: the runs of other days that it called for
    unapproved_change: str | None = None  # what keeps it from counting
    unapproved_project_change: str | None = None  # such as a control that was dropped from its project

    names: dict[Role, str] = Field(exclude=True)  # of the sides
    has_balances: bool = Field(exclude=True)
    failed_runs: tuple[str, ...] = Field(default=(), exclude=True)  # of a command: its failed rechecks, and its own run
    follow_ups: dict[str | None, References] = Field(exclude=True)  # of the incidents that the checks name

    @field_serializer("checks")
    def _as_signed(self, checks: tuple[SealedCheck, ...]) -> list[JsonObject]:
        """Each check as it was read, with the ticket, page and outcome that its incident has had since."""
        return [check.as_read() | self.follow_ups[check.incident_id].document() for check in checks]

    @classmethod
    def of_run(
        cls, run: SealedRun, store: str, references: Mapping[str | None, References], undelivered: Sequence[str] = ()
    ) -> Self:
        """`store` is where the evidence is kept."""
        manifest = run.manifest
        outcome = manifest if isinstance(manifest, VerdictManifest) else None
        amounts = outcome.books.amounts if outcome else ()
        incident = references[outcome.incident_id if outcome else None]
        return cls(
            run_id=manifest.run_id,
            control_id=manifest.control_id,
            period=manifest.period,
            status=manifest.status,
            kind=manifest.kind,
            engine=manifest.engine,
            provisional=manifest.provisional,
            partial=manifest.partial,
            only=manifest.only,
            cutoff=manifest.cutoff,
            late_events_count=manifest.late_events_count,
            adjustment_journal_ref=manifest.adjustment_journal_ref,
            rerun_of=manifest.rerun_of,
            reason=manifest.reason,
            write_once=manifest.write_once,
            stand_in=bool(manifest.coverage and manifest.coverage.stand_in),
            error=manifest.error,
            headline=outcome.headline if outcome else None,
            tolerated=outcome.tolerated if outcome else None,
            strategy=outcome.strategy if outcome else None,
            strategy_reason=outcome.strategy_reason if outcome else None,
            rows_fetched=outcome.rows_fetched if outcome else None,
            incident_id=outcome.incident_id if outcome else None,
            resumed_chunks=outcome.resumed_chunks if outcome else None,
            source_rows=outcome.books.source_rows if outcome else None,
            target_rows=outcome.books.target_rows if outcome else None,
            row_check=outcome.books.row_check if outcome else None,
            discrepancies=outcome.discrepancies if outcome else {},
            bridge=outcome.bridge.lines if outcome else (),
            notes=outcome.notes if outcome else (),
            amount_delta=amounts[0].delta if len(amounts) == 1 else None,
            amounts=amounts,
            further_amounts=_further(outcome) if outcome else None,
            waivers=outcome.waivers if outcome else None,
            matching=outcome.matching if outcome else None,
            windows=outcome.windows if outcome else None,
            balances=outcome.balances if outcome else None,
            names=side_names(manifest.control),
            has_balances="balances" in manifest.control,
            checks=run.checks,
            evidence=f"{store}/runs/{manifest.run_id}",
            undelivered=tuple(undelivered),
            servicenow_ticket=incident.servicenow_ticket,
            pagerduty_incident=incident.pagerduty_incident,
            investigation_outcome_ref=incident.investigation_outcome_ref,
            follow_ups={check.incident_id: references[check.incident_id] for check in run.checks},
        )


def _further(outcome: VerdictManifest) -> dict[str, FurtherAmount] | None:
    bridges = outcome.further_bridges or {}
    return {
        name: FurtherAmount(amounts=amounts, bridge=bridges[name].lines if name in bridges else ())
        for name, amounts in (outcome.books.further or {}).items()
    } or None
