"""What people sign into the chain: an acceptance, an approval, or an incident's outcome. None changes a verdict."""

import logging
from collections.abc import Iterator
from datetime import date

from tieout.control.control import Policy
from tieout.delivery.journal import copy_journal
from tieout.errors import ControlError, RunError
from tieout.evidence.records.follow_up import Acceptance, Approval, FollowUp, Investigation
from tieout.evidence.writer import EvidenceWriter
from tieout.history.incidents import IncidentStatus, find_incident
from tieout.history.items import LIVE, Item, Selection, difference_digest, items
from tieout.history.journal import JournalEntry, journal
from tieout.model.discrepancy import ItemState
from tieout.tables.sealed import SealedContents

log = logging.getLogger(__name__)


def items_of(policy: Policy, evidence: EvidenceWriter, wanted: Selection) -> Iterator[Item]:
    """The items as of now. Raises if `wanted` names a run that there is not."""
    if wanted.run_id:
        evidence.manifest(wanted.run_id)
    return items(policy.calendar, evidence.entries, SealedContents(evidence), evidence.clock(), wanted)


def accept(policy: Policy, evidence: EvidenceWriter, key: str, reason: str, until: date) -> Iterator[Item]:
    """Records that a key's open differences are known and borne, and returns them."""
    if until < evidence.clock().date():
        raise ControlError(f"--until {until} is in the past: an acceptance needs a date on which it expires")
    found = list(items_of(policy, evidence, Selection(states=LIVE, key=key)))
    if not found:
        raise ControlError(f"no open discrepancy has the key {key!r}: `tieout discrepancies` lists them")
    days, differences = sorted({item.day for item in found}, key=str), sorted(set(map(difference_digest, found)))
    evidence.append(Acceptance(key=key, reason=reason, until=until, days=tuple(days), differences=tuple(differences)))
    return items_of(policy, evidence, Selection(states=frozenset({ItemState.ACCEPTED}), key=key))


def approve(policy: Policy, evidence: EvidenceWriter, adjustment_id: str) -> JournalEntry:
    """Signs a journal entry as the second person."""

    def entry() -> JournalEntry:
        for each in journal(evidence.entries):
            if each.adjustment_id == adjustment_id:
                return each
        raise ControlError(f"there is no adjustment {adjustment_id!r}: `tieout adjustments` lists them")

    if entry().signed_by.casefold() == evidence.signer.identity.casefold():
        raise ControlError(f"{evidence.signer.identity} prepared {adjustment_id}, so someone else must approve it")
    evidence.append(Approval(adjustment_id=adjustment_id), once=f"approval:{adjustment_id}")
    try:
        copy_journal(policy, evidence.entries)
    except RunError as error:
        log.warning("the approval is sealed, but %s; the next run tries again", error)
    return entry()


def record_outcome(
    evidence: EvidenceWriter, name: str, cause: str | None, remediation: str | None, review: str | None
) -> IncidentStatus:
    """Closes an incident. A later record, such as the review, adds to an earlier one and leaves it in the chain."""
    known = find_incident(evidence.entries, name)
    cause, remediation = cause or known.cause, remediation or known.remediation
    if not (cause and remediation):
        raise ControlError("an outcome needs both --cause and --remediation")
    earlier = [entry for entry in evidence.entries.of(FollowUp) if entry.body.incident_id == name and entry.body.cause]
    evidence.append(
        Investigation(
            incident_id=name,
            run_id=known.run_id,
            investigation_outcome_ref=f"{name}/outcome-{len(earlier) + 1}",
            cause=cause,
            remediation=remediation,
            review=review or known.review,
        )
    )
    return find_incident(evidence.entries, name)
