"""Makes an audit pack."""

import io
import json
import logging
import tempfile
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from tieout.audit.reports import quarter_page, verified_summary
from tieout.audit.run_pages import RunPages, values_of
from tieout.audit.sheets import sheets
from tieout.control.control import Policy
from tieout.delivery.timestamps import stamp_if_possible
from tieout.evidence.pack import write_pack
from tieout.evidence.records.assurance import Assurance
from tieout.evidence.records.pack_index import PackScope
from tieout.evidence.writer import EvidenceWriter
from tieout.history.history import History
from tieout.history.period_status import State
from tieout.history.quarter import runs_in
from tieout.history.tie_out import TieOut
from tieout.model.formats import RULES_VERSION
from tieout.model.period import Period
from tieout.model.record import Record
from tieout.model.verdict import RunKind
from tieout.report.pages import render
from tieout.report.run_page import Link
from tieout.report.workbook import write_workbook
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.tables.sealed import SealedContents
from tieout.tables.values import SCHEMA as VALUES_SCHEMA
from tieout.tables.values import Values

log = logging.getLogger(__name__)
SUMMARY, REPORT, WORKBOOK = "summary.json", "report.html", "workbook.xlsx"


class MadePack(Record):
    file: str
    checkpoint: str
    runs: int
    days: dict[State, int]
    tie_out: TieOut
    to_do: tuple[str, ...]
    assurance: Assurance


def values_path(run_id: str) -> str:
    return f"values/{run_id}.parquet"


def make_pack(
    policy: Policy, evidence: EvidenceWriter, quarter: Period, out: Path, moment: datetime, *, with_values: bool = False
) -> MadePack:
    """Packs the whole chain, so that an omission shows, and the quarter's runs in full. Of other runs it packs only
    the manifests that the summary rests on. `with_values` adds the working rows, whose cells may be personal."""
    stamp_if_possible(policy, evidence)
    head, contents = evidence.chain.head, SealedContents(evidence)
    history = History(policy.calendar, evidence.entries, contents)
    summary = verified_summary(policy, evidence, history, quarter, moment)
    if not policy.signing.algorithm.startswith("ECDSA"):
        log.warning(
            "with HMAC, whoever can verify this pack can also forge one: sign with ECDSA-P256 for an outside auditor"
        )
    if older := sum(
        bool(p.run.discrepancies) and history.entries[p.sequence].format < 4 for p in runs_in(history, quarter)
    ):
        log.warning("the pack has whole rows, since runs before format 4 sealed them (%d in this quarter)", older)
    values = values_of(policy, evidence) if with_values else Values(evidence, lambda run_id: ())
    runs = [past.run for past in runs_in(history, quarter)]
    paged = {run.run_id: f"runs/{run.run_id}.html" for run in runs if run.kind is not RunKind.STREAM}
    texts = {
        SUMMARY: json.dumps(summary.document(), indent=1, ensure_ascii=False),
        REPORT: quarter_page(policy, summary, runs, head, moment, paged),
        "README.txt": render("README.txt", q=summary, head=str(head)),
    } | _run_pages(RunPages(policy, evidence, history, values, commands=False), paged, summary.tie_out.quarterly_run)
    if timestamp := policy.signing.timestamp:
        texts["timestamp-root.pem"] = f"{timestamp.root}\n"
    workbook = io.BytesIO()
    write_workbook(workbook, sheets(evidence, history, summary, quarter, moment, values))
    pages: dict[str, bytes | Path] = {name: text.encode() for name, text in texts.items()}
    pages[WORKBOOK] = workbook.getvalue()

    ours, listing = {run.run_id for run in runs}, evidence.store.listing()
    named = {pointer.path for pointer in evidence.chain.pointers}
    named |= {run.manifest.path for run in evidence.entries.runs if run.run_id in contents.consulted}
    paths = {path: listed for path, listed in listing.items() if path in named or path.split("/")[1] in ours}
    stated = policy.calendar
    scope = PackScope(
        control_id=policy.control_id,
        quarter=quarter.label,
        checkpoint=str(head),
        as_of=moment,
        timezone=stated.zone,
        close_out_seconds=int(stated.close_out.total_seconds()),
        starts_on=stated.starts_on,
        streaming=stated.streaming,
        dated=stated.dated,
        rules=RULES_VERSION,
        timestamp_root=timestamp.root if timestamp else None,
        with_values=with_values or None,
    )
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".tieout-") as scratch:
        for run_id in sorted(run.run_id for run in runs if run.discrepancies and with_values):
            pages[values_path(run_id)] = file = Path(scratch, run_id)
            write_parquet(Location(str(file)), VALUES_SCHEMA, values.tables(run_id))
        write_pack(out, evidence.store, paths, pages, evidence.signer, scope)
    return MadePack(
        file=str(out),
        checkpoint=str(head),
        runs=len(ours),
        days=summary.day_counts,
        tie_out=summary.tie_out,
        to_do=summary.to_do,
        assurance=summary.assurance,
    )


def _run_pages(pages: RunPages, paths: Mapping[str, str], quarterly: str | None) -> dict[str, str]:
    beside, back = {run_id: f"../{path}" for run_id, path in paths.items()}, Link("The whole period", f"../{REPORT}")
    texts = {path: pages.page(run_id, pages.context(run_id, beside, back)) for run_id, path in paths.items()}
    if quarterly:
        texts["quarterly-run.html"] = pages.page(quarterly, pages.context(quarterly, paths, Link(back.text, REPORT)))
    return texts
