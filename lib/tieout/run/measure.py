"""Reads the pinned sides for one request. Nothing is judged for good, or stored, here."""

import logging
from datetime import datetime

from tieout.control.control import Sample
from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.errors import RunError
from tieout.evidence.vault import Vault
from tieout.model import judge
from tieout.model.bridge import Summary
from tieout.model.formats import Document
from tieout.model.period import label_of
from tieout.model.progress import Progress
from tieout.model.scope import NoPeriod, Sampled, Scope
from tieout.model.totals import Totals, merged
from tieout.run.chunks import Chunked, compare_in_chunks
from tieout.run.judge import aggregate_checks
from tieout.run.request import Findings, Request
from tieout.sql import statements
from tieout.tables.work_area import Chunk, WorkArea

log = logging.getLogger(__name__)


def examine(
    comparison: Comparison, request: Request, vault: Vault, work: WorkArea, progress: Progress, started_at: datetime
) -> Findings:
    pair = comparison.pair
    row_check: Document = {"mode": "all"}
    source, target = (len(side.schema.columns) for side in pair.sides)
    checks = [judge.schema_check(source, target, pair.plan.warnings)]
    if not (request.is_daily or request.only):
        chunked = compare_in_chunks(comparison, vault, work, progress, fresh=request.fresh)
        totals = merged(c.totals[0] for c in chunked.chunks), merged(c.totals[1] for c in chunked.chunks)
        _refuse_empty(comparison, request, totals)
    else:
        scope = (*comparison.scope, *request.only)
        with comparison.unchanged(scope):
            totals = comparison.measure(scope, segmented=request.is_daily)
            _refuse_empty(comparison, request, totals)
            if request.is_daily:
                row_check = _row_check(comparison, request, totals, vault)
                checks += _distribution(comparison, scope, totals)
            chunked = Chunked(_rows(comparison, request, scope, totals, row_check, work, progress))

    notes = [] if request.only else _undated_rows(comparison)
    ran: dict[str, list[str]] = {
        side.role: [sql for chunk in chunked.chunks for sql in chunk.statements.get(side.role, ())]
        + side.take_statements()
        for side in pair.sides
    }
    by_chunk = [chunk.read_points for chunk in chunked.chunks] if chunked.resume_key else [comparison.read_points()]
    return Findings(
        request, started_at, comparison.layout, totals, chunked.chunks, row_check, comparison.measures_lateness,
        by_chunk, ran, checks, notes, chunked.resumed, chunked.resume_key,
    )  # fmt: skip


def _refuse_empty(comparison: Comparison, request: Request, totals: tuple[Totals, Totals]) -> None:
    if not (totals[0].rows or totals[1].rows or comparison.control.allow_empty or request.may_be_empty):
        raise RunError(
            f"no rows compared: both sides are empty for {label_of(request.period)}. "
            "If that can be right, give `allow_empty: true`"
        )


def _row_check(comparison: Comparison, request: Request, totals: tuple[Totals, Totals], vault: Vault) -> Document:
    wanted = comparison.control.row_check
    if wanted == "all" or request.kind != "daily":
        return {"mode": "all"}
    if any(side.all.late_rows for side in totals):
        return {"mode": "all", "because": "late rows are set aside only once they are shown to be equal"}
    checks = aggregate_checks(comparison.control, comparison.pair.plan, request, totals, Summary(), vault)
    if failed := [check.metric_type for check in checks if check.status == "fail"]:
        return {"mode": "all", "because": f"{' and '.join(dict.fromkeys(failed))} failed"}
    if isinstance(wanted, Sample):
        return {"mode": "sample", "one_in": wanted.sample, "seed": wanted.seed or label_of(request.period)}
    return {"mode": "none"}


def _rows(
    comparison: Comparison,
    request: Request,
    scope: Scope,
    totals: tuple[Totals, Totals],
    row_check: Document,
    work: WorkArea,
    progress: Progress,
) -> list[Chunk]:
    if row_check["mode"] == "none":
        return []
    if row_check["mode"] == "sample":
        scope = (*scope, Sampled(row_check["one_in"], row_check["seed"]))
        totals = comparison.measure(scope)
    label, done = label_of(request.period), 0

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        progress.reach(done)

    progress.start(label, totals[0].rows)
    try:
        chunk = comparison.compare(scope, totals, work.new_folder(), advance=advance)
        progress.reach(totals[0].rows)
    finally:
        progress.finish()
    return [chunk]


def _distribution(comparison: Comparison, scope: Scope, totals: tuple[Totals, Totals]) -> list[judge.Check]:
    if comparison.pair.plan.amount is None:
        return []
    source, target = comparison.pair.on_both(
        comparison.readings, lambda side, reading: measures.shapes(side, reading, scope, totals[side.role == "target"])
    )
    limits = comparison.control.thresholds
    return [judge.distribution_check(source, target, limits.distribution, limits.min_group_size)]


def _undated_rows(comparison: Comparison) -> list[str]:
    """Rows with no period are in no day and no quarter, which must not go unsaid."""
    notes = []
    for side, reading in zip(comparison.pair.sides, comparison.readings, strict=True):
        possible = comparison.period and reading.period_operand.type.nullable
        if possible and (count := int(side.query(statements.count(reading, (NoPeriod(),)))[0][0])):
            notes.append(
                f"{count:,} rows of the {side.role} have no period, so only a run over the whole table reads them"
            )
    return notes
