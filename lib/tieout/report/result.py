"""A sealed run as the result that commands print and the API returns."""

from tieout.evidence.vault import Library, SealedRun
from tieout.model.formats import Document

FOLLOW_UP_FIELDS = ("servicenow_ticket", "pagerduty_incident", "investigation_outcome_ref")
_AS_SEALED = (
    "run_id", "control_id", "period", "status", "kind", "provisional", "partial", "only", "cutoff", "headline",
    "tolerated", "strategy", "strategy_reason", "rows_fetched", "late_events_count", "adjustment_journal_ref",
    "incident_id", "rerun_of", "reason", "resumed_chunks", "write_once", "error",
)  # fmt: skip


def follow_ups(library: Library, incident_id: str | None) -> Document:
    merged: Document = {}
    for entry in library.chain.of_kind("follow_up"):
        if entry["body"]["incident_id"] == incident_id:
            merged |= {name: entry["body"][name] for name in FOLLOW_UP_FIELDS if name in entry["body"]}
    return merged


def result_of(run: SealedRun, library: Library) -> Document:
    manifest = run.manifest
    books = manifest.get("books") or {}
    amounts = books.get("amounts", [])
    later = follow_ups(library, manifest.get("incident_id"))
    return {name: manifest.get(name) for name in _AS_SEALED} | later | {
        "source_rows": books.get("source_rows"),
        "target_rows": books.get("target_rows"),
        # With several currencies there is no one difference.
        "amount_delta": amounts[0]["delta"] if len(amounts) == 1 else None,
        "amounts": amounts,
        "row_check": books.get("row_check"),
        "discrepancies": manifest.get("discrepancies") or {},
        "bridge": manifest.get("bridge", {}).get("lines", []),
        "notes": manifest.get("notes", []),
        "checks": [record | follow_ups(library, record.get("incident_id")) for record in run.records],
        "evidence": f"{library.archive.location}/runs/{manifest['run_id']}",
    }  # fmt: skip
