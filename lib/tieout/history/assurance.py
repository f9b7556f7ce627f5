"""What a control's evidence does and does not prove: where it was kept, whose keys signed it, whose clock dated it."""

from collections.abc import Sequence
from datetime import datetime

from tieout.evidence.records.assurance import STAMPED_WITHIN, Assurance, Timestamp
from tieout.evidence.records.body import Body, EntryKind
from tieout.evidence.records.entry import Entries, Entry
from tieout.evidence.records.roster import RosterChange
from tieout.evidence.signing import EcdsaKey
from tieout.history.history import History
from tieout.history.roster import weakened_by
from tieout.history.weakening import approvers
from tieout.model.people import fingerprint


def assurance(history: History, authority: str | None, since: datetime | None = None) -> tuple[Assurance, list[str]]:
    """Judge the entries from `since` on, and say each finding in a sentence or two.

    `authority` names the roots under which the chain's time stamps have been verified.
    """
    entries = [entry for entry in history.entries if since is None or entry.timestamp >= since]
    if not entries:
        return Assurance(), ["Nothing was sealed in this time."]
    late = _not_stamped_in_time(entries)
    found = Assurance(
        write_once=all(entry.retention_years for entry in entries),
        public_key=all(entry.signature_alg == EcdsaKey.algorithm for entry in entries),
        personal_keys=_has_personal_keys(history, entries),
        trusted_time=authority is not None and not late,
    )
    return found, [_store(found), _key(found, entries), _people(found, history), _clock(authority, late)]


def project_has_trusted_time(entries: Entries, since: datetime, *, has_root: bool) -> bool:
    """Judge a project's own chain. A weakening that is dated earlier counts too, unless it was also stamped earlier:
    a control that is dropped under an old date would leave the quarter's pack."""
    stamps = entries.of(Timestamp) if has_root else []
    settled = max((each.body.entry for each in stamps if each.body.time < since), default=0)
    doubtful = _not_stamped_in_time(list(entries)) if has_root else list(entries)
    weakening = (each for each in doubtful if isinstance(each.body, RosterChange) and weakened_by(each.body))
    return all(each.sequence <= settled for each in weakening)


def _has_personal_keys(history: History, entries: Sequence[Entry[Body]]) -> bool:
    ours, signers = {entry.sequence for entry in entries}, history.versions.signed_by
    if not any(each.public_key for each in signers.values()) or any(
        not each.public_key for place, each in signers.items() if place in ours
    ):
        return False
    if any(run.coverage is None for run in history.entries.runs if run.sequence in ours):
        return False
    stretches = {stretch for stretch in map(history.versions.stretch_at, ours) if stretch and stretch.counts}
    lists = [history.versions.approvers, *(approvers(stretch.version) for stretch in stretches)]
    return all(listed and all(each.public_key for each in listed) for listed in lists)


def _not_stamped_in_time(entries: Sequence[Entry[Body]]) -> list[Entry[Body]]:
    """A receipt for a message decides nothing, and may follow the last stamp."""
    stamps = sorted((entry.body for entry in entries if isinstance(entry.body, Timestamp)), key=lambda s: s.entry)
    earliest, late = None, []
    for entry in reversed(entries):
        while stamps and stamps[-1].entry >= entry.sequence:
            time = stamps.pop().time
            earliest = min(time, earliest or time)
        in_time = earliest is not None and earliest - entry.timestamp <= STAMPED_WITHIN
        if not (in_time or entry.kind in (EntryKind.TIMESTAMP, EntryKind.NOTICE)):
            late.append(entry)
    return late[::-1]


def _store(found: Assurance) -> str:
    if found.write_once:
        return "It was sealed into a write-once store. Only `tieout verify` on that store can check the locks."
    return (
        "It was kept in a folder, which is not write-once. Whoever can write there can remove the latest runs, and "
        "only a checkpoint that was kept elsewhere shows that."
    )


def _key(found: Assurance, entries: Sequence[Entry[Body]]) -> str:
    names = ", ".join(dict.fromkeys(entry.key_id for entry in entries))
    if found.public_key:
        return f"The company signed it with an ECDSA key (id: {names}), so an auditor can check it but cannot forge it."
    return f"The company signed some or all of it with a shared secret ({names}). Whoever can check that can forge it."


def _people(found: Assurance, history: History) -> str:
    """Only a key that has signed is named. Anyone can list another person's public key."""
    if found.personal_keys:
        signers = (each for each in history.versions.signed_by.values() if each.public_key)
        names = ", ".join(dict.fromkeys(f"{each.name} ({fingerprint(str(each.public_key))})" for each in signers))
        return f"These approvers signed with keys of their own: {names}. Ask each whether that key is theirs alone."
    return (
        "Approvals are not protected by personal keys, so whoever holds the company's key could approve under any name."
    )


def _clock(authority: str | None, late: Sequence[Entry[Body]]) -> str:
    hours = int(STAMPED_WITHIN.total_seconds()) // 3600
    if authority is None:
        return "Only the company's own clock dated it, so a run could have been made again under an earlier date."
    if late:
        return (
            f"{len(late):,} entries, from number {late[0].sequence} on, got no time stamp within {hours} hours of "
            "their date. They could have been made again under an earlier date."
        )
    return f"{authority} stamped each entry within {hours} hours of its date. Check that this is an outside authority."
