"""Copies a run's files into the evidence, and seals its checks and its manifest."""

import io
from collections.abc import Sequence
from datetime import datetime

import pyarrow.parquet as pq

from tieout.diff.comparison import REPEATED
from tieout.errors import RunError
from tieout.evidence import canonical
from tieout.evidence.records.check import Check
from tieout.evidence.records.days import DayResult
from tieout.evidence.records.inventory import INPUTS_FILE, Inputs
from tieout.evidence.records.read_point import ReadPoints
from tieout.evidence.records.run import KEYS_FILE, Keys, SealedRun
from tieout.evidence.records.signed import Pointer
from tieout.model.discrepancy import Class
from tieout.model.plan import ROLES
from tieout.model.scope import KeyIn
from tieout.model.verdict import Status, verdict
from tieout.run import items, manifest
from tieout.run.baseline import Baseline
from tieout.run.coverage import ReadStart
from tieout.run.findings import Findings
from tieout.run.judge import judge_error
from tieout.run.outputs import Outputs
from tieout.run.request import Request
from tieout.run.sealed_rows import attach_rows
from tieout.run.store import StoredRun
from tieout.runtime.location import Location
from tieout.tables.groups import GROUPS
from tieout.tables.items import ITEMS


def seal(
    outputs: Outputs,
    findings: Findings,
    stored: StoredRun,
    checks: Sequence[Check],
    days: dict[str, DayResult],
    baseline: Baseline,
) -> SealedRun:
    run_id, request = stored.run_id, findings.request
    rows = list(attach_rows(outputs, stored, findings.layout.plan))
    matches = [
        _attach(outputs, run_id, f"{name}/part-{n:05}.parquet", file)
        for name, own in (stored.match_files | {GROUPS: stored.group_files}).items()
        for n, file in enumerate(own)
    ]
    files = [*rows, *matches, *_attach_extracts(outputs, run_id, findings), *_attach_texts(outputs, run_id, findings)]
    if stored.outcomes:
        pq.write_table(items.as_sealed(stored.outcomes), content := io.BytesIO())
        files.append(outputs.evidence.attach(run_id, f"{ITEMS}/part-00000.parquet", content.getvalue()))
    late = stored.bridge.by_class.get(Class.LATE_ARRIVAL, 0) if findings.measures_lateness else None
    status = verdict(check.status for check in checks)
    covered = manifest.coverage(outputs, request, findings.begun, findings.version, findings.read_points)
    covered = covered.model_copy(update={"starts": findings.starts or None, "hidden": stored.hidden or None})
    sweep = baseline.earlier.sweep
    return outputs.evidence.seal(
        run_id,
        manifest.context(outputs, request, findings.started_at, late_rows=late, sweep=sweep, error=findings.error),
        checks,
        manifest.header(outputs, request, findings.started_at, status, findings.read_points, files, covered),
        manifest.outcome(outputs, findings, stored, checks, days, baseline, rows),
    )


def seal_error(outputs: Outputs, request: Request, started_at: datetime, cause: str, points: ReadPoints) -> SealedRun:
    """Seal a run that could not finish, under an id of its own."""
    covered = manifest.coverage(outputs, request, ReadStart(started_at, len(outputs.evidence.entries)))
    return outputs.evidence.seal(
        outputs.evidence.claim(request.attempt),
        manifest.context(outputs, request, started_at, error=cause),
        judge_error(),
        manifest.header(outputs, request, started_at, Status.ERROR, [points], [], covered),
        None,
    )


def _attach(outputs: Outputs, run_id: str, name: str, file: Location) -> Pointer:
    with file.open() as content:
        return outputs.evidence.attach(run_id, name, content)


def _attach_extracts(outputs: Outputs, run_id: str, findings: Findings) -> list[Pointer]:
    pointers = []
    for number, chunk in enumerate(findings.chunks if outputs.control.output.extracts else (), 1):
        extracts, repeated = (Location(chunk.folder) / path for path in ("extracts", f"{REPEATED}/extracts"))
        folders = {name: extracts / name for role in ROLES for name in (role, f"{role}-elsewhere")}
        for name, folder in (folders | {f"{role}-{REPEATED}": repeated / role for role in ROLES}).items():
            files = folder.parquet_files()
            if not files and name in ROLES and chunk.staged.parts:
                raise RunError(f"the {name}'s extract is gone from {chunk.folder}: run again with --fresh")
            for n, file in enumerate(files):
                pointers.append(_attach(outputs, run_id, f"extracts/{number:04}/{name}/part-{n:05}.parquet", file))
    return pointers


def _attach_texts(outputs: Outputs, run_id: str, findings: Findings) -> list[Pointer]:
    """Stores the SQL that was run, the account of any files, and the keys to which a partial run was limited."""
    script = "".join(f"-- {role}\n{sql};\n\n" for role, statements in findings.statements.items() for sql in statements)
    pointers = [outputs.evidence.attach(run_id, "statements.sql", script.encode())]
    if findings.inputs:
        inputs = canonical.encode(Inputs(sides=findings.inputs).document())
        pointers.append(outputs.evidence.attach(run_id, INPUTS_FILE, inputs))
    for condition in findings.request.stored_only:
        if isinstance(condition, KeyIn):
            listed = canonical.encode(Keys(keys=condition.keys).document())
            pointers.append(outputs.evidence.attach(run_id, KEYS_FILE, listed))
    return pointers
