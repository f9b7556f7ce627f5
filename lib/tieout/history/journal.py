"""The adjustment journal: listing, approval, and its Delta copy."""

from tieout.control.control import Policy
from tieout.errors import ControlError
from tieout.evidence.vault import Library, Vault
from tieout.model.formats import Document
from tieout.runtime.location import Location
from tieout.tables.copies import replace_rows

COLUMNS = (
    "control_id", "adjustment_id", "period", "currency", "measure", "original_value", "adjusted_value",
    "late_event_count", "reason", "signed_by", "signed_at", "approved_by", "approved_at",
)  # fmt: skip


def adjustments(library: Library) -> list[Document]:
    approvals = {entry["body"]["adjustment_id"]: entry for entry in library.chain.of_kind("approval")}
    listed = []
    for entry in library.chain.of_kind("sweep"):
        for adjustment in entry["body"]["adjustments"]:
            approval = approvals.get(adjustment["adjustment_id"], {})
            listed.append(
                adjustment
                | {"control_id": library.control_id, "signed_by": entry["signed_by"], "signed_at": entry["timestamp"]}
                | {"approved_by": approval.get("signed_by"), "approved_at": approval.get("timestamp")}
            )
    return listed


def approve(vault: Vault, adjustment_id: str) -> Document:
    known = {adjustment["adjustment_id"]: adjustment for adjustment in adjustments(vault)}
    if adjustment_id not in known:
        raise ControlError(f"there is no adjustment {adjustment_id!r}: `tieout adjustments` lists them")
    if vault.signer.identity.casefold() == known[adjustment_id]["signed_by"].casefold():
        raise ControlError(f"{vault.signer.identity} prepared {adjustment_id}, so someone else must approve it")
    vault.note("approval", {"adjustment_id": adjustment_id}, once=f"approval:{adjustment_id}")
    return next(adjustment for adjustment in adjustments(vault) if adjustment["adjustment_id"] == adjustment_id)


def copy_to_delta(policy: Policy, library: Library) -> None:
    if rows := adjustments(library):
        types = {name: int if name == "late_event_count" else str for name in COLUMNS}
        replace_rows(Location(policy.output.delta) / "adjustments", policy.control_id, types, rows)
