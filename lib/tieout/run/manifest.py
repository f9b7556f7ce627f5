"""What a run's manifest and records say, beside its checks."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from tieout.control.control import Control
from tieout.diff import causes
from tieout.evidence import canonical
from tieout.evidence.records.check import Check
from tieout.evidence.records.coverage import ControlVersion, Coverage, read_spans, side_names
from tieout.evidence.records.days import NOTHING, DayResult
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.follow_up import Sweep
from tieout.evidence.records.read_point import ReadPoints, unknown_positions
from tieout.evidence.records.run import Context, Header, Only, Outcome, incident_id_of
from tieout.evidence.records.signed import Pointer
from tieout.model import headline as headlines
from tieout.model.bridge import Bridge
from tieout.model.formats import CODE_VERSION
from tieout.model.numbers import minus, plus
from tieout.model.scope import During, Equals, KeyIn, Scope
from tieout.model.verdict import Status
from tieout.run.baseline import Baseline
from tieout.run.checks.totals import Figures, books_of
from tieout.run.coverage import ReadStart
from tieout.run.findings import Findings, MatchingFindings
from tieout.run.items import counts_by_run, removals
from tieout.run.outputs import Outputs
from tieout.run.request import Request
from tieout.run.store import StoredRun
from tieout.runtime.code import code_digest
from tieout.tables.run_table import file_digest

_SHOWN_STATEMENTS = 12
_SHOWN_CHARACTERS = 6000


def settings_digest(control: Control) -> str:
    return canonical.digest(control.without_secrets())


def context(
    outputs: Outputs,
    request: Request,
    started_at: datetime,
    *,
    late_rows: int | None = None,
    sweep: Entry[Sweep] | None = None,
    error: str | None = None,
) -> Context:
    cutoff = request.period.cutoff(outputs.control.close_out) if request.period else None
    adjustments = [adjustment.adjustment_id for adjustment in sweep.body.adjustments] if sweep else []
    return Context(
        period=request.label,
        source_system=outputs.source_system,
        target_system=outputs.target_system,
        cutoff=cutoff,
        provisional=bool(cutoff and started_at < cutoff),
        partial=bool(request.only),
        independence_waiver=outputs.control.independence_waiver,
        late_events_count=late_rows,
        adjustment_journal_ref=", ".join(adjustments) or None,
        error=error,
    )


def header(
    outputs: Outputs,
    request: Request,
    started_at: datetime,
    status: Status,
    read_points: Sequence[ReadPoints],
    files: Sequence[Pointer],
    covered: Coverage,
) -> Header:
    return Header(
        kind=request.kind,
        status=status,
        started_at=started_at,
        attempt=request.attempt,
        rerun_of=request.rerun_of,
        reason=request.reason,
        only=_only(request.only) if request.only else None,
        code_version=CODE_VERSION,
        code_sha256=code_digest(),
        engine=outputs.engine.name,
        control=outputs.control.without_secrets(),
        control_sha256=settings_digest(outputs.control),
        read_points=tuple(read_points),
        files=tuple(files),
        coverage=covered,
    )


def coverage(
    outputs: Outputs,
    request: Request,
    begun: ReadStart,
    version: ControlVersion | None = None,
    read_points: Sequence[ReadPoints] = (),
) -> Coverage:
    return Coverage(
        version=version.digest if version else None,
        systems=version.systems if version else {},
        stand_in=outputs.stand_in,
        asked=request.digest,
        loaded_after=outputs.evidence.chain.length_when_opened,
        begun_after=begun.after,
        begun_at=begun.at,
        read=read_spans(read_points),
    )


def outcome(
    outputs: Outputs,
    findings: Findings,
    stored: StoredRun,
    checks: Sequence[Check],
    days: dict[str, DayResult],
    baseline: Baseline,
    rows: Sequence[Pointer],
) -> Outcome:
    """`rows` point to the sealed discrepancy files."""
    plan, chunks, bridge = findings.layout.plan, findings.chunks, stored.bridge
    figures = Figures.of(outputs.control.thresholds, findings, bridge)
    strategies = {chunk.strategy for chunk in chunks}
    tallies = sum((Counter(chunk.staged.tallies) for chunk in chunks), Counter[str]())
    failed, own = [check for check in checks if check.failed], incident_id_of(stored.run_id)
    incidents, before = [check.incident_id for check in failed], findings.days.before_start
    if findings.settled:
        headline = headlines.unmatched_headline(
            bridge, _open_money(bridge, findings.settled), side_names(outputs.control.without_secrets())
        )
    else:
        headline = headlines.headline(bridge, plan.amount_name, causes.precision(tallies), plan.segment_names)
    # A day with no difference needs a digest only if the last one was another.
    observed = {
        day: digest
        for day, digest in findings.digests.items()
        if digest != NOTHING or findings.settled or baseline.digests.get(day, NOTHING) != NOTHING
    }
    return Outcome(
        incident_id=own if own in incidents else next(iter(incidents), None),
        days=days,
        observed=observed,
        items=counts_by_run(stored.outcomes) if stored.outcomes else None,
        before_start=Figures(figures[0].thresholds, findings.request, plan, before, Bridge()).books(findings.row_check)
        if before
        else None,
        books=books_of(figures, findings.row_check, with_amounts=not stored.drift),  # a stream judges no sum
        further_bridges={name: own.with_money().stored() for name, own in bridge.further.items()} or None,
        waivers=stored.waivers or None,
        matching=stored.matching,
        balances=findings.settled.balances if findings.settled else None,
        windows=findings.settled.windows if findings.settled else None,
        waived=sum(line.rows for line in bridge.lines if line.waiver) or None,
        discrepancies=bridge.by_class,
        discrepancies_sha256=canonical.sha256("".join(f"{pointer.sha256}\n" for pointer in rows).encode()),
        table_files=tuple(map(file_digest, stored.files)) or None,
        tolerated=findings.tolerated,
        bridge=bridge.stored(),
        headline=headline or next((f"{check.warnings[0]}." for check in failed if check.warnings), None),
        longest_latency=bridge.longest_latency,
        worst_segment=bridge.worst_segment(),
        strategy="mixed" if len(strategies) > 1 else next(iter(strategies), "none"),
        strategy_reason=next((chunk.reason for chunk in chunks if chunk.reason), None),
        rows_fetched=sum(chunk.staged.rows_fetched for chunk in chunks),
        resumed_chunks=findings.resumed_chunks,
        resume_key=findings.resume_key,
        layout=findings.layout.stored(),
        sql={role: _abridged(statements) for role, statements in findings.statements.items()},
        notes=(*_notes(findings, baseline.earlier.sweep), *(removals(stored.outcomes) if stored.outcomes else ())),
        spark_version=outputs.engine.spark_version,
        stream=stored.drift,
    )


def _open_money(bridge: Bridge, settled: MatchingFindings) -> dict[str | None, Decimal]:
    """Add up the open money. Where rows share a reference, only their difference is open, and not both amounts."""
    money = dict(bridge.gross_by_currency)
    for each in () if any(line.waiver for line in bridge.lines) else settled.remainders:
        if each.listed_gross:
            money[each.currency] = plus(minus(money[each.currency], each.listed_gross), each.remainder.copy_abs())
    return money


def _only(scope: Scope) -> Only:
    values = [condition.value for condition in scope if isinstance(condition, Equals)]
    return Only(
        keys=next((len(condition.keys) for condition in scope if isinstance(condition, KeyIn)), None),
        days=next((tuple(day.label for day in each.periods) for each in scope if isinstance(each, During)), None),
        segment=" / ".join(values) if values else None,
    )


def _notes(findings: Findings, swept: Entry[Sweep] | None) -> tuple[str, ...]:
    notes = list(findings.notes)
    if swept and (sweep := swept.body).wrong:
        notes.append(f"{sweep.wrong:,} rows that arrived late for earlier days are wrong: see {', '.join(sweep.runs)}")
    notes += [note for chunk in findings.chunks for note in chunk.staged.notes]
    notes += [note for inventory in findings.inputs.values() for note in inventory.notes]
    notes += unknown_positions(findings.read_points)
    if findings.resumed_chunks:
        notes.append(
            f"resumed after {findings.resumed_chunks} of {len(findings.chunks)} chunks, so it spans several snapshots"
        )
    return tuple(dict.fromkeys(notes))


def _abridged(statements: list[str]) -> tuple[str, ...]:
    """One statement of each form. `statements.sql` has them all, whole."""
    forms = {sql[:120].translate(dict.fromkeys(b"0123456789")): sql for sql in reversed(statements)}
    shown = list(forms.values())[::-1][:_SHOWN_STATEMENTS]
    return tuple(sql if len(sql) <= _SHOWN_CHARACTERS else f"{sql[:_SHOWN_CHARACTERS]} …" for sql in shown)
