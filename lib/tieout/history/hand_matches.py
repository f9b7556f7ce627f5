"""The matches that people have made. One holds from a second person's approval until anyone undoes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tieout.evidence.records.entry import Entries
from tieout.evidence.records.matching import (
    HandMatch,
    HandMatchApproval,
    HandMatchStatus,
    HandMatchUndoing,
    HandState,
    Row,
)
from tieout.history.second_person import Approvers, Signatory, why_not_approved
from tieout.history.versions import Versions
from tieout.model.numbers import ZERO, minus, total
from tieout.model.plan import ROLES


@dataclass
class _Proposal:
    """A match as the second person's rule sees it. Its signer is its author, so it needs no claim."""

    change_id: str
    author: str
    claimed: bool = True
    approval: object = None


def match_id_of(sequence: int) -> str:
    return f"HAND-{sequence}"


def hand_matches(entries: Entries, versions: Versions) -> dict[str, HandMatchStatus]:
    """Return the matches by hand, by id. If two were made at once and share a row, the second never applies. Of two
    that were made at once and share a row, the second never holds."""
    found: dict[str, HandMatchStatus] = {}
    own = [*entries.of(HandMatch), *versions.signoffs(HandMatchApproval), *entries.of(HandMatchUndoing)]
    for entry in sorted(own, key=lambda entry: entry.sequence):
        match entry.body:
            case HandMatch(rows=rows) as body:
                name, rival = match_id_of(entry.sequence), why_not_matched(found, rows)
                source, target = (total(row.amount or ZERO for row in rows if row.side == role) for role in ROLES)
                found[name] = HandMatchStatus.of(
                    body,
                    match_id=name,
                    state=HandState.UNDONE if rival else HandState.UNAPPROVED,
                    difference=minus(source, target),
                    made_by=entry.signed_by,
                    made_at=entry.timestamp,
                    approved_by=None,
                    undone_by=None,
                    undone_because=rival,
                )
            case HandMatchApproval(match_id=name) if not approval_refusal(found, name, Signatory.of_entry(entry), ()):
                found[name] = HandMatchStatus.of(found[name], state=HandState.APPROVED, approved_by=entry.signed_by)
            case HandMatchUndoing(match_id=name, reason=why) if not undoing_refusal(found, name):
                undone = {"state": HandState.UNDONE, "undone_by": entry.signed_by, "undone_because": why}
                found[name] = HandMatchStatus.of(found[name], **undone)
    return found


def why_not_matched(matches: dict[str, HandMatchStatus], rows: Sequence[Row]) -> str | None:
    wanted = {(row.side, row.key) for row in rows}
    for match in (match for match in matches.values() if match.state is not HandState.UNDONE):
        for row in (row for row in match.rows if (row.side, row.key) in wanted):
            return f"the {row.side}'s row {row.key!r} is in {match.match_id}: undo that first"
    return None


def undoing_refusal(matches: dict[str, HandMatchStatus], match_id: str) -> str | None:
    if match_id not in matches:
        return f"there is no match by hand {match_id!r}: `tieout matches` lists them"
    return f"{match_id} is undone" if matches[match_id].state is HandState.UNDONE else None


def approval_refusal(
    matches: dict[str, HandMatchStatus], match_id: str, signer: Signatory, approvers: Approvers
) -> str | None:
    if refusal := undoing_refusal(matches, match_id):
        return refusal
    if matches[match_id].state is HandState.APPROVED:
        return f"{match_id} is approved already"
    return why_not_approved([_Proposal(match_id, matches[match_id].made_by)], signer, [approvers] if approvers else [])
