"""The versions of the control that runs have used, and which of them count.

The *standard* is the latest version that counts. One that checks less than the standard counts only once a second
person has approved it, and nothing that counts ever stops counting. A first version that names `approvers` needs
that approval too, or one person could start the history again.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from tieout.evidence.records.balances import MonthClose, MonthReview
from tieout.evidence.records.body import Body
from tieout.evidence.records.coverage import ControlVersion, Coverage
from tieout.evidence.records.drift import StreamSummary
from tieout.evidence.records.entry import B, Entries, Entry
from tieout.evidence.records.follow_up import Acceptance, Approval, ChangeApproval, ChangeClaim
from tieout.evidence.records.matching import HandMatchApproval
from tieout.evidence.records.run import RunSummary
from tieout.history.contents import RunContents
from tieout.history.second_person import (
    Approver,
    Approvers,
    Signatory,
    no_such_change,
    why_not_among,
    why_not_approved,
    why_not_claimed,
)
from tieout.history.weakening import Weakening, approvers, hidden_rows, weakenings
from tieout.model.people import person
from tieout.model.period import WHOLE_TABLE, Period
from tieout.model.verdict import RunKind, Status


class ChangeState(StrEnum):
    NEUTRAL = "neutral"
    APPROVED = "approved"
    UNAPPROVED = "unapproved"
    WAITING = "waiting"  # it weakens nothing itself, and keeps an unapproved weakening
    WITHDRAWN = "withdrawn"  # never approved, and no longer in use
    BEFORE_THE_RULE = "before_the_rule"


@dataclass(eq=False)
class Stretch:
    """The runs that used one version, with no other version in between."""

    first: Entry[Body]
    version: ControlVersion
    previous: ControlVersion | None  # None for the control's first version
    author: str
    weakenings: list[Weakening] = field(default_factory=list)  # against the standard before it
    hidden: list[Weakening] = field(default_factory=list)  # wrong rows that a redefined view no longer shows
    claimed: bool = False
    counts: bool = False
    approval: Entry[ChangeApproval] | None = None
    waits_for: "Stretch | None" = None

    @property
    def change_id(self) -> str:
        return change_id_of(self.first.sequence)

    @property
    def is_change(self) -> bool:
        """A first version is one only if it needs approval."""
        return self.previous is not None or bool(self.weakenings)


def change_id_of(sequence: int) -> str:
    return f"CHG-{sequence}"


class Versions:
    """Format 1 recorded no coverage. Its runs all count, and the last of them is the first standard."""

    def __init__(self, entries: Entries, contents: RunContents) -> None:
        self.stretches: list[Stretch] = []
        self._entries, self._contents = entries, contents
        self._by_sequence: dict[int, Stretch] = {}
        self._by_id: dict[str, Stretch] = {}
        self._format_1: list[RunSummary] = []
        self._standard: ControlVersion | None = None
        self._void: set[int] = set()  # the sign-offs that lack an approver's name or key
        self.first_day: date | None = None
        self.signed_by: dict[int, Approver] = {}  # of each sign-off that counts, with the key that signed it, if any
        for entry in entries:
            match entry.body:
                case RunSummary() as run:
                    self._ran(entry, run)
                case StreamSummary(version=str(digest), loaded_after=loaded):
                    self._used(entry, digest, entry.sequence if loaded is None else loaded)
                case MonthClose(month=month):  # a start may not pass it unseen, even if it had no daily run
                    day = Period.month(month, "UTC").last
                    self.first_day = min(day, self.first_day or day)
                case ChangeClaim(change_id=name) if not self.claim_refusal(name):
                    self._by_id[name].author, self._by_id[name].claimed = entry.signed_by, True
                case ChangeApproval(change_id=name) if not self.approval_refusal(name, Signatory.of_entry(entry)):
                    self._note_signature(entry)
                    self._approve(self._by_id[name], entry)  # type: ignore[arg-type]
                case Approval() | HandMatchApproval() | Acceptance() | MonthReview():
                    if self.signoff_refusal(Signatory.of_entry(entry)):
                        self._void.add(entry.sequence)
                    else:
                        self._note_signature(entry)

    @property
    def approvers(self) -> Approvers:
        """Return the approvers of the last approved version; or, until there is one, of the first version. Format 1 had
        none."""
        return approvers(self._standard or (self.stretches[0].version if self.stretches else None))

    def signoff_refusal(self, signer: Signatory) -> str | None:
        """Why this signer cannot sign a journal entry, a match by hand or an acceptance now. Once any approver has a
        key, those are for the approvers alone."""
        return why_not_among(signer, self.approvers) if any(each.public_key for each in self.approvers) else None

    def awaited_by(self, sequence: int) -> str | None:
        """Name the unapproved change that keeps the run at that place in the chain from counting."""
        stretch = self.stretch_at(sequence)
        return (stretch.waits_for or stretch).change_id if stretch and not stretch.counts else None

    def signoffs(self, body: type[B]) -> list[Entry[B]]:
        """Return the entries of that kind that someone signed who had the right to."""
        return [entry for entry in self._entries.of(body) if entry.sequence not in self._void]

    def _note_signature(self, signoff: Entry[Body]) -> None:
        listed = (each for each in self.approvers if person(each.name) == person(signoff.signed_by))
        self.signed_by[signoff.sequence] = next(listed, Approver(signoff.signed_by))

    @property
    def standard(self) -> ControlVersion | None:
        while self._standard is None and self._format_1:
            self._standard = self._contents.manifest(self._format_1.pop().run_id).version
        return self._standard

    @property
    def unapproved(self) -> list[Stretch]:
        """The weakenings that are in use and wait for a second person."""
        return [stretch for stretch in self._pending() if self.state(stretch) is ChangeState.UNAPPROVED]

    def stretch_at(self, sequence: int) -> Stretch | None:
        """The stretch of the run or the stream's summary that is this entry."""
        return self._by_sequence.get(sequence)

    def counts(self, coverage: Coverage) -> bool:
        """Tell whether a look back used a version that counts."""
        return (stretch := self.stretch_of_look(coverage)) is not None and stretch.counts

    def stretch_of_look(self, coverage: Coverage) -> Stretch | None:
        """The run that follows a look back brings its version into the chain."""
        return self._stretch_of(coverage.version, coverage.loaded_after)

    def would_count(self, version: ControlVersion) -> bool:
        """Whether a run of this version would count if it were sealed now."""
        if self.standard is None:
            return not (self.stretches or approvers(version))
        return not weakenings(self.standard, version, self.first_day)

    def state(self, stretch: Stretch) -> ChangeState:
        if stretch.counts:
            return ChangeState.APPROVED if stretch.approval else ChangeState.NEUTRAL
        if stretch not in self._pending():
            return ChangeState.WITHDRAWN
        return ChangeState.WAITING if stretch.waits_for else ChangeState.UNAPPROVED

    def claim_refusal(self, change_id: str) -> str | None:
        stretch = self._by_id.get(change_id)
        if stretch is None or not stretch.is_change:
            return no_such_change(change_id)
        return why_not_claimed(stretch)

    def approval_refusal(self, change_id: str, signer: Signatory) -> str | None:
        """Why this signer cannot approve the change now, or None."""
        stretch = self._by_id.get(change_id)
        if stretch is None or not stretch.is_change:
            return no_such_change(change_id)
        if stretch.counts:
            return f"{change_id} is approved already" if stretch.approval else f"{change_id} weakens nothing"
        if stretch.waits_for:
            return f"{change_id} weakens nothing itself: approve {stretch.waits_for.change_id}"
        return why_not_approved(self._kept_by(stretch), signer, [self.approvers] if self.approvers else [])

    def _pending(self) -> list[Stretch]:
        """The stretches since the standard's."""
        start = len(self.stretches)
        while start and not self.stretches[start - 1].counts:
            start -= 1
        return self.stretches[start:]

    def _kept_by(self, stretch: Stretch) -> list[Stretch]:
        """The change, and the unapproved ones just before it that weakened a setting which it leaves weakened."""
        kept, settings = [stretch], {each.setting for each in stretch.weakenings}
        for earlier in reversed(self.stretches[: self.stretches.index(stretch)]):
            if earlier.counts:
                break
            if not earlier.waits_for and settings & {each.setting for each in earlier.weakenings}:
                kept.append(earlier)
        return kept

    def _ran(self, entry: Entry[Body], run: RunSummary) -> None:
        if run.coverage is None:
            self._format_1 += [run] if run.books else []
        elif run.coverage.version:
            self._used(entry, run.coverage.version, run.coverage.loaded_after, hidden_rows(run.coverage.hidden or {}))
        if run.kind is RunKind.DAILY and run.status is not Status.ERROR and run.period != WHOLE_TABLE:
            day = date.fromisoformat(run.period[:10])
            self.first_day = min(day, self.first_day or day)

    def _stretch_of(self, digest: str | None, loaded_after: int) -> Stretch | None:
        """A long run that ends after a change is no change back: it belongs where the control stood as it began."""
        then = bisect_right(self.stretches, loaded_after, key=lambda stretch: stretch.first.sequence)
        candidates = reversed(self.stretches[max(then - 1, 0) :])
        return next((stretch for stretch in candidates if stretch.version.digest == digest), None)

    def _used(self, entry: Entry[Body], digest: str, loaded_after: int, hidden: Sequence[Weakening] = ()) -> None:
        """A redefined view is neutral until a run misses a wrong row under it. That run then starts a change."""
        stretch = self._stretch_of(digest, loaded_after)
        if stretch is None or (hidden and stretch.counts and not stretch.hidden):
            before = self.stretches[-1] if self.stretches else None
            previous = before.version if before else self.standard
            stretch = Stretch(entry, self._entries.versions[digest], previous, entry.signed_by, hidden=list(hidden))
            self._judge(stretch, self.standard, before)
            self.stretches.append(stretch)
            self._by_id[stretch.change_id] = stretch
            self._standard = stretch.version if stretch.counts else self._standard
        elif hidden and not stretch.counts:
            stretch.hidden += hidden
            self._judge(stretch, self.standard, None)
        self._by_sequence[entry.sequence] = stretch

    def _judge(self, stretch: Stretch, standard: ControlVersion | None, before: Stretch | None) -> None:
        stretch.weakenings = [
            *(weakenings(standard, stretch.version, self.first_day) if standard else self._as_a_new_control(stretch)),
            *stretch.hidden,
        ]
        stretch.counts, stretch.waits_for = not stretch.weakenings, None
        pending = before and not before.counts and not stretch.hidden
        if stretch.weakenings and before and pending and self._equal(before.version, stretch.version):
            stretch.waits_for = before.waits_for or before

    def _as_a_new_control(self, stretch: Stretch) -> list[Weakening]:
        """Before format 4, a first version counted at once."""
        first = self.stretches[0] if self.stretches else stretch
        if first.first.format < 4 or not approvers(first.version):
            return []
        return [Weakening("the control", "is new"), *weakenings(first.version, stretch.version, self.first_day)]

    def _equal(self, one: ControlVersion, other: ControlVersion) -> bool:
        return not (weakenings(one, other, self.first_day) or weakenings(other, one, self.first_day))

    def _approve(self, approved: Stretch, approval: Entry[ChangeApproval]) -> None:
        """Earlier versions that checked no less count with it, and later ones are judged against it."""
        at = self.stretches.index(approved)
        for earlier in self.stretches[: at + 1]:
            unseen = earlier.hidden and earlier is not approved
            if not (earlier.counts or unseen or weakenings(approved.version, earlier.version, self.first_day)):
                earlier.counts, earlier.approval = True, None if earlier.waits_for else approval
        standard = approved.version
        for before, later in zip(self.stretches[at:], self.stretches[at + 1 :], strict=False):
            if not later.counts:
                self._judge(later, standard, before)
            standard = later.version if later.counts else standard
        self._standard = standard
