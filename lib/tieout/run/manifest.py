"""What a run's manifest and records say, beside its verdicts."""

from datetime import datetime

from pydantic import TypeAdapter

from tieout.control.control import Control
from tieout.diff.layout import Layout
from tieout.evidence import canonical
from tieout.evidence.vault import Vault
from tieout.model import scope
from tieout.model.bridge import Summary
from tieout.model.formats import CODE_VERSION, Document
from tieout.model.judge import Check
from tieout.model.numbers import money, total
from tieout.model.period import label_of, stamp
from tieout.run.request import Findings, Request

_SHOWN_STATEMENTS = 12
_SHOWN_CHARACTERS = 6000
KEYS_FILE = "keys.json"
_CENTS = 2


def incident_id(run_id: str) -> str:
    """It shares its run's number, and so is as unique."""
    _, day, number = run_id.split("-")
    return f"INC-{day[:4]}-{day[4:6]}-{day[6:]}-{number}"


def record_fields(request: Request, systems: dict[str, str], started_at: datetime, control: Control) -> Document:
    """What the manifest and every record of a run have in common."""
    cutoff = request.period.cutoff(control.close_out) if request.period else None
    return {
        "period": label_of(request.period),
        "source_system": systems["source"],
        "target_system": systems["target"],
        "cutoff": cutoff and stamp(cutoff),
        "provisional": bool(cutoff and started_at < cutoff),
        "partial": bool(request.only),
        "independence_waiver": control.independence_waiver,
    }


def settings_digest(control: Control) -> str:
    return canonical.sha256(canonical.encode(control.without_secrets()))


def header(control: Control, request: Request, started_at: datetime) -> Document:
    """What is known of a run before it reads anything."""
    return {
        "kind": request.kind,
        "started_at": stamp(started_at),
        "attempt": request.attempt,
        "rerun_of": request.rerun_of,
        "reason": request.reason,
        "only": _only(request),
        "code_version": CODE_VERSION,
        "control": control.without_secrets(),
        "control_sha256": settings_digest(control),
    }


def _only(request: Request) -> Document | None:
    only: Document = {}
    for condition in request.only:
        if isinstance(condition, scope.KeyIn):
            only["keys"] = len(condition.keys)
        elif isinstance(condition, scope.During):
            only["days"] = [period.label for period in condition.periods]
        elif isinstance(condition, scope.Equals):
            only["segment"] = " / ".join((only["segment"], condition.value)) if "segment" in only else condition.value
    return only or None


def tolerated(findings: Findings) -> Document:
    staged = [chunk.staged for chunk in findings.chunks]
    mixed = len({group.currency for side in findings.totals for group in side.groups}) > 1
    amount = (
        None if mixed or not findings.layout.plan.amount else money(total(each.tolerated_amount for each in staged))
    )
    return {"rows": sum(each.tallies.get("tolerated", 0) for each in staged), "amount_delta": amount}


def describe(
    control: Control, findings: Findings, summary: Summary, checks: list[Check], rows: list[Document]
) -> Document:
    source, target = (side.all for side in findings.totals)
    amounts = [
        {
            "currency": check.details.get("currency"),
            "source": check.source_value,
            "target": check.target_value,
            "delta": check.details["raw_delta"],
            "unexplained": check.details["unexplained_delta"],
            "late": money(
                total(g.late_amount for g in findings.totals[1].groups if g.currency == check.details.get("currency"))
            ),
        }
        for check in checks
        if check.metric_type == "sum_match"
    ]
    amount = findings.layout.plan.amount
    strategies = {chunk.strategy for chunk in findings.chunks}
    notes = [*findings.notes, *(note for chunk in findings.chunks for note in chunk.staged.notes)]
    notes += unknown_positions(findings.read_points)
    if findings.resumed_chunks:
        notes.append(
            f"resumed after {findings.resumed_chunks} of {len(findings.chunks)} chunks, so it spans several snapshots"
        )
    layout = TypeAdapter(Layout).dump_python(findings.layout, mode="json")
    return header(control, findings.request, findings.started_at) | {
        "books": {
            "source_rows": source.rows_at_cutoff,
            "target_rows": target.rows_at_cutoff,
            "late_rows": target.late_rows,
            "amounts": amounts,
            "row_check": findings.row_check,
        },
        "discrepancies": summary.by_class,
        "discrepancies_sha256": canonical.sha256("".join(f"{pointer['sha256']}\n" for pointer in rows).encode()),
        "tolerated": tolerated(findings),
        "bridge": summary.document(),
        "headline": summary.headline(to_cents=amount is not None and _CENTS in (o.scale for o in amount.operands)),
        "longest_latency": summary.longest_latency,
        "worst_segment": summary.worst_segment(),
        "strategy": "mixed" if len(strategies) > 1 else next(iter(strategies), "none"),
        "strategy_reason": next((chunk.reason for chunk in findings.chunks if chunk.reason), None),
        "rows_fetched": sum(chunk.staged.rows_fetched for chunk in findings.chunks),
        "read_points": findings.read_points,
        "resumed_chunks": findings.resumed_chunks,
        "resume_key": findings.resume_key,
        "layout": layout,
        "sql": {role: _abridged(statements) for role, statements in findings.statements.items()},
        "notes": list(dict.fromkeys(notes)),
    }


def unknown_positions(read_points: list[Document]) -> list[str]:
    positions = ((role, point.get("position")) for points in read_points for role, point in points.items())
    return [
        f"the {role}'s position is not known for certain: {position['basis']}"
        for role, position in positions
        if position and not position["known"]
    ]


def _abridged(statements: list[str]) -> list[str]:
    """One of each form. `statements.sql` has them all, whole."""
    forms = {sql[:120].translate(dict.fromkeys(b"0123456789")): sql for sql in reversed(statements)}
    shown = list(forms.values())[::-1][:_SHOWN_STATEMENTS]
    return [sql if len(sql) <= _SHOWN_CHARACTERS else f"{sql[:_SHOWN_CHARACTERS]} …" for sql in shown]


def attach_texts(vault: Vault, run_id: str, findings: Findings) -> list[Document]:
    script = "".join(f"-- {role}\n{sql};\n\n" for role, statements in findings.statements.items() for sql in statements)
    pointers = [vault.attach(run_id, "statements.sql", script.encode())]
    for condition in findings.request.only:
        if isinstance(condition, scope.KeyIn):
            pointers.append(vault.attach(run_id, KEYS_FILE, canonical.encode({"keys": condition.keys})))
    return pointers
