"""The adjustment journal: each entry with who prepared it and who approved it."""

from tieout.evidence.records.follow_up import Adjustment, Approval, Sweep
from tieout.history.history import History
from tieout.model.record import Stamp


class JournalEntry(Adjustment):
    control_id: str
    signed_by: str
    signed_at: Stamp
    approved_by: str | None
    approved_at: Stamp | None
    approved_because: str | None = None


def journal(history: History) -> list[JournalEntry]:
    approvals = {entry.body.adjustment_id: entry for entry in history.versions.signoffs(Approval)}
    listed = []
    for sweep in history.entries.of(Sweep):
        for adjustment in sweep.body.adjustments:
            approval = approvals.get(adjustment.adjustment_id)
            listed.append(
                JournalEntry.of(
                    adjustment,
                    control_id=sweep.control_id,
                    signed_by=sweep.signed_by,
                    signed_at=sweep.timestamp,
                    approved_by=approval.signed_by if approval else None,
                    approved_at=approval.timestamp if approval else None,
                    approved_because=approval.body.reason if approval else None,
                )
            )
    return listed
