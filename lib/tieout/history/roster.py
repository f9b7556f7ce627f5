"""Which controls a project has, and has had. To drop one, or its history, is a weakening that needs a second person."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from tieout.evidence import canonical
from tieout.evidence.records.body import Body
from tieout.evidence.records.entry import Entries, Entry
from tieout.evidence.records.follow_up import ChangeApproval, ChangeClaim
from tieout.evidence.records.roster import Listing, RosterChange
from tieout.history.changes import Change, ChangedSetting
from tieout.history.second_person import (
    Approver,
    Approvers,
    Signatory,
    no_such_change,
    why_not_approved,
    why_not_claimed,
)
from tieout.history.versions import ChangeState

PREFIX = "PRJ-"
_MEANINGS = {
    "dropped": "is dropped from the project",
    "restarted": "no longer has the evidence with which it was in the project",
    "adopted": "comes from another project, from which others may have been dropped",
}


@dataclass(frozen=True)
class ListedControl:
    """A control of the project's file, as its own chain shows it."""

    listing: Listing
    enrolled_in: Mapping[str, str]  # the name of each project's chain, by its identity


def approvers_of(listing: Listing) -> Approvers:
    return tuple(Approver(name, (listing.keys or {}).get(name)) for name in listing.approvers)


def weakened_by(change: RosterChange) -> dict[str, str]:
    """What the change does to each control, if that checks less."""
    behind = {each.control_id: "was in that other project, and is not in this one" for each in change.left_behind}
    return {name: meaning for kind, meaning in _MEANINGS.items() for name in getattr(change, kind)} | behind


@dataclass(eq=False)
class ProjectWeakening:
    """A sealed change that weakens the project."""

    entry: Entry[Body]
    in_force: dict[str, str]  # by control. One that comes back is taken out
    approvers: set[Approvers]  # of each of those controls that names any
    author: str
    claimed: bool = False
    approval: Entry[Body] | None = None
    controls: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.controls = dict(self.in_force)

    @property
    def change_id(self) -> str:
        return f"{PREFIX}{self.entry.sequence}"

    @property
    def state(self) -> ChangeState:
        if self.approval:
            return ChangeState.APPROVED
        return ChangeState.UNAPPROVED if self.in_force else ChangeState.WITHDRAWN

    def as_change(self) -> Change:
        approval = self.approval
        return Change(
            change_id=self.change_id,
            timestamp=self.entry.timestamp,
            run_id=None,
            changed=tuple(ChangedSetting(setting="controls", before=name, after=None) for name in self.controls),
            author=self.author,
            claimed=self.claimed,
            weakens=True,
            weakenings=tuple(f"{name} {what}" for name, what in self.controls.items()),
            state=self.state,
            approved_by=approval.signed_by if approval else None,
            approved_at=approval.timestamp if approval else None,
            reason=approval.body.reason if approval and isinstance(approval.body, ChangeApproval) else None,
        )


class Roster:
    """A project's own chain, played through."""

    def __init__(self, entries: Entries) -> None:
        self.identity = canonical.sha256(entries[1].content) if len(entries) else None
        self.entries = entries
        self.due_from: dict[str, date] = {}  # the earliest first day with which each was listed, from format 4 on
        self.listings: dict[str, Listing] = {}  # of every control that it has ever had
        self.since: dict[str, datetime] = {}  # when each was first listed
        self.dropped: dict[str, ProjectWeakening] = {}
        self.changes: dict[str, ProjectWeakening] = {}
        for entry in entries:
            match entry.body:
                case RosterChange() as change:
                    self._apply(entry, change)
                case ChangeClaim(change_id=name) if not self.claim_refusal(name):
                    self.changes[name].author, self.changes[name].claimed = entry.signed_by, True
                case ChangeApproval(change_id=name) if not self.approval_refusal(name, Signatory.of_entry(entry)):
                    self.changes[name].approval = entry

    @property
    def unapproved(self) -> list[ProjectWeakening]:
        return [change for change in self.changes.values() if change.state is ChangeState.UNAPPROVED]

    def differences(self, written: Collection[str] | None, present: Sequence[ListedControl]) -> Iterator[RosterChange]:
        """The changes that the chain lacks, the weakenings first. `written` are the ids of all the controls in the
        file; or None if some cannot be read, so that nothing can be said to be dropped."""
        found: dict[tuple[str, Approvers], list[str]] = defaultdict(list)
        for name, listing in self.listings.items():
            if written is not None and name not in written and name not in self.dropped:
                found["dropped", approvers_of(listing)].append(name)
        for each in present:
            name, stranger = each.listing.control_id, self.identity not in each.enrolled_in
            known = self.listings.get(name)
            if known and (stranger or known.evidence != each.listing.evidence):
                found["restarted", approvers_of(known)].append(name)
            elif stranger and each.enrolled_in:
                found["adopted", approvers_of(each.listing)].append(name)
        stated = {each.listing.control_id: each.listing for each in present}
        for (kind, _), names in found.items():
            listed = [stated[name] for name in names if kind == "adopted"]
            yield RosterChange.model_validate({kind: names, "listed": listed})
        if news := [each for name, each in stated.items() if each != self.listings.get(name) or name in self.dropped]:
            yield RosterChange(listed=tuple(news))

    def claim_refusal(self, change_id: str) -> str | None:
        change = self.changes.get(change_id)
        return why_not_claimed(change) if change else no_such_change(change_id)

    def approval_refusal(self, change_id: str, signer: Signatory) -> str | None:
        change = self.changes.get(change_id)
        if change is None:
            return no_such_change(change_id)
        if change.state is not ChangeState.UNAPPROVED:
            return f"{change_id} is {change.state} already"
        return why_not_approved([change], signer, change.approvers)

    def _apply(self, entry: Entry[Body], change: RosterChange) -> None:
        for listing in change.listed:
            self.listings[listing.control_id] = listing
            self.since.setdefault(listing.control_id, entry.timestamp)
            if entry.format >= 4:
                due = listing.starts_on or entry.timestamp.date()
                self.due_from[listing.control_id] = min(due, self.due_from.get(listing.control_id, due))
            if earlier := self.dropped.pop(listing.control_id, None):
                del earlier.in_force[listing.control_id]
        # Two processes may have sealed one drop.
        touched = {
            name: what
            for name, what in weakened_by(change).items()
            if name not in change.dropped or name not in self.dropped
        }
        if touched:
            listings = self.listings | {each.control_id: each for each in change.left_behind}
            approvers = {approvers_of(listings[name]) for name in touched} - {()}
            weakened = ProjectWeakening(entry, touched, approvers, entry.signed_by)
            self.changes[weakened.change_id] = weakened
            self.dropped |= {name: weakened for name in change.dropped if name in touched}
