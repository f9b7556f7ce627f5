"""Keeps a project's own chain: seals what its file has changed, and the signatures of those changes."""

import logging
import os
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tieout.control.control import Policy
from tieout.delivery.history import history_of
from tieout.delivery.notices import PendingMessages, mail_of_warnings
from tieout.delivery.timestamps import stamp_if_possible
from tieout.errors import ControlError, TieoutError
from tieout.evidence.records.follow_up import ChangeApproval, ChangeClaim
from tieout.evidence.records.roster import Enrolment, Listing, RosterChange
from tieout.evidence.tail import require_whole_tail
from tieout.evidence.writer import EvidenceWriter
from tieout.history.changes import Change
from tieout.history.roster import ListedControl, Roster, weakened_by
from tieout.history.second_person import Signatory, approvers_in, lets_others_approve
from tieout.model.environment import Clock
from tieout.model.period import now
from tieout.project.members import Member, Project
from tieout.project.stopped import StoppedControl, for_each
from tieout.runtime.evidence import open_evidence

log = logging.getLogger(__name__)
_KEPT_SETTINGS = ("description", "owner", "tags", "timezone", "close_out", "starts_on", "thresholds")


class RosterKeeper:
    """Open it before any control's chain: a control is enrolled before it is listed, so the two then never disagree."""

    def __init__(
        self, project: Project, by: str | None = None, clock: Clock = now, personal_key: Path | None = None
    ) -> None:
        self._project, self._clock = project, clock
        self.policy = project.own_policy()
        self.evidence = open_evidence(self.policy, by, clock, personal_key)
        require_whole_tail(self.evidence, clock())
        self.roster = Roster(self.evidence.entries)

    def present(self, policy: Policy, evidence: EvidenceWriter) -> ListedControl:
        """Describe a control as its chain shows it. Its `approvers` are as last approved, or as stated if that is no
        weaker."""
        agreed = history_of(policy, evidence).versions.approvers
        stated = approvers_in(policy.model_dump(mode="json", include={"approvers"})["approvers"])
        approvers = agreed if lets_others_approve(agreed, stated) else stated
        place, own = policy.output.evidence, self.policy.output.evidence
        listing = Listing(
            control_id=policy.control_id,
            evidence=None if place == own else place if "://" in place + own else os.path.relpath(place, own),
            approvers=tuple(each.name for each in approvers),
            keys={each.name: each.public_key for each in approvers if each.public_key} or None,
            starts_on=policy.calendar.starts_on,
        )
        return ListedControl(
            listing, {entry.body.project: entry.body.chain for entry in evidence.entries.of(Enrolment)}
        )

    def unsealed(self, present: Sequence[ListedControl]) -> list[RosterChange]:
        members = self._project.members
        written = {member.name for member in members} if all(member.control_id for member in members) else None
        return list(self.roster.differences(written, present))

    def seal(self) -> None:
        """Brings the chain up to date with the file, for the selected controls and for any that is new."""
        if self.roster.identity is None:
            self.evidence.preflight()
            self._append(RosterChange(nonce=uuid.uuid4().hex), once="founded")
        roster, selected = self.roster, {member.name for member in self._project.selected}
        settled = roster.listings.keys() - roster.dropped.keys() - selected
        members = {member.name: member for member in self._project.members if member.name not in settled}
        found = for_each(members.values(), lambda member: self.present(*self._opened(member)))
        present = {each.listing.control_id: each for each in found if isinstance(each, ListedControl)}
        changes = self.unsealed(list(present.values()))
        for change in filter(weakened_by, changes):
            behind = self._left_behind([present[name] for name in change.adopted])
            self._append(change.model_copy(update={"left_behind": behind}))
        strangers = [members[name] for name, each in present.items() if roster.identity not in each.enrolled_in]
        # One whose evidence cannot be written says so in its own run, and is listed when it can.
        failed = {each.control_id for each in for_each(strangers, self._enrol) if isinstance(each, StoppedControl)}
        for change in changes:
            if not weakened_by(change) and (
                listed := [each for each in change.listed if each.control_id not in failed]
            ):
                self._append(RosterChange(listed=tuple(listed)))
        for each in self.roster.unapproved:
            log.warning(
                "%s weakens the project and is unapproved: tieout changes %s", each.change_id, self._project.in_commands
            )

    def claim(self, change_id: str) -> Change:
        if refusal := self.roster.claim_refusal(change_id):
            raise ControlError(refusal)
        self._append(ChangeClaim(change_id=change_id), once=f"claim:{change_id}")
        return self.roster.changes[change_id].as_change()

    def approve(self, change_id: str, reason: str) -> Change:
        if refusal := self.roster.approval_refusal(change_id, Signatory.of_signer(self.evidence.signer)):
            raise ControlError(refusal)
        self._append(ChangeApproval(change_id=change_id, reason=reason))
        return self.roster.changes[change_id].as_change()

    def former(self) -> list[str]:
        """The controls that it has had, and that its file no longer has."""
        return sorted(self.roster.listings.keys() - {member.name for member in self._project.members})

    def policy_of_former(self, control_id: str) -> Policy:
        """Return the policy of a dropped control: the project's keys, and the settings of its last run that counted."""
        place = self.roster.listings[control_id].evidence or self.policy.output.evidence
        place = place if "://" in place else os.path.normpath(Path(self.policy.output.evidence, place))
        output = self.policy.output.model_copy(update={"evidence": place})
        policy = self.policy.model_copy(update={"control_id": control_id, "output": output})
        with suppress(Exception):  # whoever opens its evidence next will say what is wrong with that
            if standard := history_of(policy, open_evidence(policy)).versions.standard:
                kept = {name: standard.settings[name] for name in _KEPT_SETTINGS if name in standard.settings}
                own = {"control_id": control_id, "output": output, "signing": policy.signing}
                return Policy.model_validate(own | kept).named(self._project.in_commands)
        return policy

    def _left_behind(self, adopted: Sequence[ListedControl]) -> tuple[Listing, ...]:
        """The other controls of the projects that these come from, as far as those keep their chains here too."""
        written, found = {member.name for member in self._project.members}, dict[str, Listing]()
        for identity, chain in {pair for each in adopted for pair in each.enrolled_in.items()}:
            with suppress(TieoutError):
                other = Roster(open_evidence(self.policy.model_copy(update={"control_id": chain})).entries)
                retired = {name for name, change in other.dropped.items() if change.approval}
                if other.identity == identity:
                    found |= {name: each for name, each in other.listings.items() if name not in written | retired}
        return tuple(found[name] for name in sorted(found))

    def mail(self) -> PendingMessages:
        """A message for each weakening that waits for a second person."""
        look = f"It needs a second person. Next: tieout changes {self._project.in_commands}"
        texts = {
            each.change_id: f"{each.change_id} weakens the project: {_named(each.in_force)}. {look}"
            for each in self.roster.unapproved
        }
        return mail_of_warnings(self._project.own_policy(delivers=True), self.evidence, texts)

    def _opened(self, member: Member) -> tuple[Policy, EvidenceWriter]:
        policy = member.policy()
        return policy, open_evidence(policy, clock=self._clock)

    def _enrol(self, member: Member) -> None:
        _, evidence = self._opened(member)
        evidence.preflight()
        evidence.append(
            Enrolment(project=str(self.roster.identity), chain=self.policy.control_id),
            once=f"enrolment:{self.roster.identity}",
        )

    def _append(self, body: RosterChange | ChangeClaim | ChangeApproval, once: str | None = None) -> None:
        self.evidence.append(body, once)
        stamp_if_possible(self.policy, self.evidence)
        self.roster = Roster(self.evidence.entries)


def _named(weakened: Mapping[str, str]) -> str:
    name, what = next(iter(weakened.items()))
    return f"{name} {what}" + (f" (and {len(weakened) - 1:,} more)" if len(weakened) > 1 else "")
