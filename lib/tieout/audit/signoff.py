"""What people sign into the chain: acceptances, approvals, claims, and incidents' outcomes. None changes a run."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import date

from tieout.audit.run_pages import values_of
from tieout.control.control import Policy
from tieout.delivery.history import history_of
from tieout.delivery.journal import copy_journal
from tieout.errors import ControlError, RunError
from tieout.evidence.records.follow_up import Acceptance, Approval, ChangeApproval, ChangeClaim, FollowUp, Investigation
from tieout.evidence.writer import EvidenceWriter
from tieout.history.changes import Change, changes
from tieout.history.incidents import IncidentStatus, find_incidents, with_repairs
from tieout.history.items import LIVE, Item, Selection, items
from tieout.history.journal import JournalEntry, journal
from tieout.history.second_person import Signatory
from tieout.model.discrepancy import ItemState
from tieout.model.people import person
from tieout.tables.acceptances import difference_digest
from tieout.tables.ordering import largest_first

log = logging.getLogger(__name__)


def items_of(policy: Policy, evidence: EvidenceWriter, wanted: Selection) -> Iterator[Item]:
    """The items as of now, the largest first, with their cells from the Delta table. Raises if `wanted` names a run
    that there is not."""
    if wanted.run_id:
        evidence.manifest(wanted.run_id)
    found = items(history_of(policy, evidence), evidence.clock(), wanted, arrange=largest_first)
    return values_of(policy, evidence).filled(found, lambda item: item.run_id)


def accept(policy: Policy, evidence: EvidenceWriter, keys: Sequence[str], reason: str, until: date) -> Iterator[Item]:
    """Records that the keys' open differences are known and borne, and returns them. It signs for all or for none."""
    if until < evidence.clock().date():
        raise ControlError(f"--until {until} is in the past: an acceptance needs a date on which it expires")
    _require_an_approver(policy, evidence)
    history, moment = history_of(policy, evidence), evidence.clock()
    found = {key: list(items(history, moment, Selection(states=LIVE, key=key))) for key in keys}
    if unknown := [key for key, own in found.items() if not own]:
        raise ControlError(f"no open discrepancy has the key {unknown[0]!r}: `tieout discrepancies` lists them")
    for key, own in found.items():
        days, digests = sorted({item.day for item in own}, key=str), sorted(set(map(difference_digest, own)))
        evidence.append(Acceptance(key=key, reason=reason, until=until, days=tuple(days), differences=tuple(digests)))
    accepted = frozenset({ItemState.ACCEPTED})
    return (item for key in found for item in items_of(policy, evidence, Selection(states=accepted, key=key)))


def _require_an_approver(policy: Policy, evidence: EvidenceWriter) -> None:
    if refusal := history_of(policy, evidence).versions.signoff_refusal(Signatory.of_signer(evidence.signer)):
        raise ControlError(refusal)


def claim_change(policy: Policy, evidence: EvidenceWriter, change_id: str) -> Change:
    """Signs that a change of the control is the signer's own, whoever first ran it."""
    versions, author = history_of(policy, evidence).versions, evidence.signer.identity
    if refusal := versions.claim_refusal(change_id):
        raise ControlError(refusal)
    if {person(each.name) for each in versions.approvers} == {person(author)}:
        raise ControlError(f"{author} is the only approver, so nobody could approve it: another person must make it")
    evidence.append(ChangeClaim(change_id=change_id), once=f"claim:{change_id}")
    return _change(policy, evidence, change_id)


def approve_change(policy: Policy, evidence: EvidenceWriter, change_id: str, reason: str) -> Change:
    """Signs a weakening as the second person. The passes that were made under it then count."""
    if refusal := history_of(policy, evidence).versions.approval_refusal(
        change_id, Signatory.of_signer(evidence.signer)
    ):
        raise ControlError(refusal)
    evidence.append(ChangeApproval(change_id=change_id, reason=reason))
    return _change(policy, evidence, change_id)


def _change(policy: Policy, evidence: EvidenceWriter, change_id: str) -> Change:
    return next(change for change in changes(history_of(policy, evidence)) if change.change_id == change_id)


def approve(
    policy: Policy, evidence: EvidenceWriter, names: Collection[str] | None, reason: str | None
) -> list[JournalEntry]:
    """Sign those journal entries as the second person, or with None, all that wait. It signs all of them or none."""
    entries = {each.adjustment_id: each for each in journal(history_of(policy, evidence))}
    wanted = [name for name, each in entries.items() if not each.approved_by] if names is None else names
    for name in wanted:
        if name not in entries:
            raise ControlError(f"there is no adjustment {name!r}: `tieout adjustments` lists them")
        if person(entries[name].signed_by) == person(evidence.signer.identity):
            raise ControlError(f"{entries[name].signed_by} prepared {name}, so someone else must approve it")
    if not wanted:
        return []
    _require_an_approver(policy, evidence)
    for name in wanted:
        evidence.append(Approval(adjustment_id=name, reason=reason), once=f"approval:{name}")
    try:
        copy_journal(policy, evidence)
    except RunError as error:
        log.warning("the approval is sealed, but %s; the next run tries again", error)
    return [each for each in journal(history_of(policy, evidence)) if each.adjustment_id in wanted]


def record_outcomes(
    policy: Policy,
    evidence: EvidenceWriter,
    found: Sequence[IncidentStatus],
    cause: str | None,
    remediation: str | None,
    review: str | None,
) -> list[IncidentStatus]:
    """Close the incidents. A later record, such as the review, adds to an earlier one and leaves it in the chain."""
    if not all((cause or each.cause) and (remediation or each.remediation) for each in found):
        raise ControlError("an outcome needs both --cause and --remediation")
    earlier = Counter(entry.body.incident_id for entry in evidence.entries.of(FollowUp) if entry.body.cause)
    for each in found:
        evidence.append(
            Investigation(
                incident_id=each.incident_id,
                run_id=each.run_id,
                investigation_outcome_ref=f"{each.incident_id}/outcome-{earlier[each.incident_id] + 1}",
                cause=str(cause or each.cause),
                remediation=str(remediation or each.remediation),
                review=review or each.review,
            )
        )
    history = history_of(policy, evidence)
    return with_repairs(history, find_incidents(history, [each.incident_id for each in found]))
