"""Looks for what would hide the chain's newest entries, without verifying all of the evidence."""

from datetime import datetime, timedelta

from tieout.errors import EvidenceError
from tieout.evidence.reader import EvidenceReader, run_files

_RECENT_ENTRIES = 16


def require_whole_tail(evidence: EvidenceReader, moment: datetime) -> None:
    """Raises if a recent entry has been covered over, or a run that was sealed since the head is not in the chain."""
    evidence.require_clock(moment)
    chain, store = evidence.chain, evidence.store
    for pointer in chain.pointers[-_RECENT_ENTRIES:]:
        if (listed := chain.listing.get(pointer.path)) and listed.hidden_by:
            raise EvidenceError(f"{pointer.path} is hidden by {listed.hidden_by}: see `tieout verify`")
    since = evidence.entries[len(evidence.entries)].timestamp - timedelta(days=1) if chain.pointers else None
    days = (since + timedelta(days=n) for n in range((moment - since).days + 2)) if since else ()
    months = {f"runs/RECON-{day:%Y%m}" for day in days} or {"runs/"}
    sealed = {run_id for month in months for run_id in run_files(store.listing(month), "manifest")}
    if any(not evidence.entries.find(f"run:{run_id}") for run_id in sealed):
        chain.refresh()
    if unchained := sorted(run_id for run_id in sealed if not evidence.entries.find(f"run:{run_id}")):
        raise EvidenceError(
            f"{unchained[0]} is sealed but not in the chain: its entry was removed, or never written. "
            "`tieout sync` adds it"
        )
