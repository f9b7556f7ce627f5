"""Signs a month as prepared, or as reviewed."""

from collections.abc import Collection

from tieout.control.control import Policy
from tieout.delivery.history import history_of
from tieout.errors import ControlError
from tieout.evidence.records.balances import MonthReview
from tieout.evidence.tail import require_whole_tail
from tieout.evidence.writer import EvidenceWriter
from tieout.history.closes import Close, CloseState, Month
from tieout.history.second_person import Signatory, why_not_among
from tieout.model.period import Period


class Closing(Close):
    obstacles: tuple[str, ...]  # if there are any, nothing was signed


def look(policy: Policy, evidence: EvidenceWriter, label: str) -> Closing:
    return _closing(_month(policy, evidence, label))


def prepare(policy: Policy, evidence: EvidenceWriter, label: str, idle: Collection[str] = ()) -> Closing:
    """Sign the month, unless it stands prepared or reviewed. `idle` names accounts that did not move at its end."""
    month = _month(policy, evidence, label)
    found = _closing(month, idle)
    if found.obstacles or found.state in (CloseState.PREPARED, CloseState.REVIEWED):
        return found
    evidence.append(month.to_be_signed(idle))
    return look(policy, evidence, label)


def review(policy: Policy, evidence: EvidenceWriter, label: str) -> Closing:
    month, signer = _month(policy, evidence, label), Signatory.of_signer(evidence.signer)
    found, prepared, approvers = month.close(), month.last_prepared(), month.history.versions.approvers
    if prepared is None or found.state is CloseState.REOPENED:
        why = f"is reopened ({found.note})" if prepared else "has not been prepared"
        raise ControlError(f"{label} {why}: someone must first run `tieout close` without --approve")
    if refusal := month.review_refusal(prepared, signer) or (why_not_among(signer, approvers) if approvers else None):
        raise ControlError(refusal)
    if found.state is CloseState.PREPARED:
        evidence.append(MonthReview(close=prepared.sequence))
    return look(policy, evidence, label)


def _closing(month: Month, idle: Collection[str] = ()) -> Closing:
    close = month.close()
    signed = () if close.state is CloseState.REOPENED else close.idle or ()
    return Closing.of(close, obstacles=tuple(month.obstacles({*idle, *signed})))


def _month(policy: Policy, evidence: EvidenceWriter, label: str) -> Month:
    require_whole_tail(evidence, evidence.clock())
    return Month(history_of(policy, evidence), Period.month(label, policy.timezone), evidence.clock())
