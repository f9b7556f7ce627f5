"""Who may claim or approve a change. The rule is the same for a control and for a project."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from tieout.model.people import person


class Signable(Protocol):
    author: str
    claimed: bool

    @property
    def change_id(self) -> str: ...

    @property
    def approval(self) -> object: ...


def no_such_change(change_id: str) -> str:
    return f"there is no change {change_id!r} that can be signed: `tieout changes` lists them"


def why_not_claimed(change: Signable) -> str | None:
    if change.claimed:
        return f"{change.author} has claimed {change.change_id} already"
    return f"{change.change_id} is approved, so its author stands" if change.approval else None


def why_not_approved(changes: Iterable[Signable], signer: str, approvers: Collection[Sequence[str]]) -> str | None:
    """`approvers` has the list of each control concerned that names any. The signer must be in all of them."""
    for each in changes:
        if person(each.author) == person(signer):
            return f"{each.author} is the author of {each.change_id}, so someone else must approve it"
        if approvers and not each.claimed:
            return f"the control names `approvers`, so its author must first give --claim {each.change_id}"
    for allowed in approvers:
        if person(signer) not in map(person, allowed):
            return f"{signer} is not among the control's `approvers`: {', '.join(allowed)}"
    return None
