"""`alerts.notify`: one message for all that is owed to an address, through Apprise.

A line is made of ids, counts and totals. A headline, a segment or an error's text could quote a row, and is never sent.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tieout.connectors.failure import cause_of
from tieout.control.control import Policy
from tieout.delivery import checkpoints
from tieout.delivery.history import history_of
from tieout.errors import ControlError, RunError
from tieout.evidence import canonical
from tieout.evidence.chain import Head
from tieout.evidence.records.follow_up import Notice
from tieout.evidence.writer import EvidenceWriter
from tieout.history.news import MessageKind, Notification, news
from tieout.model.numbers import in_words
from tieout.model.period import WHOLE_TABLE
from tieout.model.verdict import Metric, RunKind

if TYPE_CHECKING:
    from apprise import Apprise

_LINES = 20
_KEEP_IT = "Keep this. With it, `tieout verify` shows that nothing up to now has been removed or rewritten."
_CURRENCY = re.compile(r"[A-Za-z]{3}|\W")
_COUNTED = {
    MessageKind.FAILED: "failed",
    MessageKind.ERROR: "could not finish",
    MessageKind.WARNING: "warned",
    MessageKind.RECOVERED: "recovered",
}


@dataclass(frozen=True)
class _Line:
    subject: str | None  # None if nothing could be sealed, so that it cannot be owed
    tone: MessageKind
    text: str
    taken_by: frozenset[str] = frozenset()


@dataclass(frozen=True)
class PendingMessages:
    """What one control has to tell."""

    policy: Policy
    lines: Sequence[_Line]
    checkpoint: Head | None = None  # for `alerts.checkpoint`


def mail_of(policy: Policy, evidence: EvidenceWriter) -> PendingMessages:
    checkpoint = checkpoints.owed_checkpoint(policy, evidence)
    if not policy.alerts.notify:
        return PendingMessages(policy, [], checkpoint)
    told, taken = _so_far(evidence)
    owed = news(history_of(policy, evidence), told, evidence.clock())
    lines = [_Line(each.subject, each.tone, _text(policy, each), taken[each.subject]) for each in owed]
    lines += [
        _Line(name, MessageKind.WARNING, text, taken[name])
        for name, text in _new_columns(policy, evidence)
        if name not in told
    ]
    return PendingMessages(policy, lines, checkpoint)


def _new_columns(policy: Policy, evidence: EvidenceWriter) -> Iterator[tuple[str, str]]:
    """Yield a subject and a text for each warning about columns that the first run of these settings did not have."""
    runs = [run for run in evidence.entries.runs if run.kind in (RunKind.DAILY, RunKind.FULL) and run.books]
    first = next((run for run in runs if run.control_sha256 == runs[-1].control_sha256), None)
    if first is None or first is runs[-1]:
        return
    then, now = (
        [
            text
            for check in evidence.run(run.run_id).checks
            if check.metric_type is Metric.SCHEMA and not check.failed
            for text in check.warnings or ()
        ]
        for run in (first, runs[-1])
    )
    for warning in (warning for warning in now if warning not in then):
        text = f"{policy.control_id}: {warning}.{_owner(policy)} Next: tieout check {policy.origin}"
        yield f"schema:{canonical.sha256(warning.encode())[:16]}", text


def mail_of_warnings(policy: Policy, evidence: EvidenceWriter, texts: Mapping[str, str]) -> PendingMessages:
    """`texts` are by subject."""
    told, taken = _so_far(evidence)
    lines = [_Line(name, MessageKind.WARNING, text, taken[name]) for name, text in texts.items() if name not in told]
    return PendingMessages(policy, lines, checkpoints.owed_checkpoint(policy, evidence))


def _so_far(evidence: EvidenceWriter) -> tuple[set[str], dict[str, frozenset[str]]]:
    """The subjects that every address has taken; and, of the others, which addresses have."""
    told, taken = set[str](), defaultdict[str, frozenset[str]](frozenset)
    for notice in (entry.body for entry in evidence.entries.of(Notice)):
        for subject in notice.subjects:
            if notice.address:
                taken[subject] |= {notice.address}
            else:
                told.add(subject)
    return told, taken


def mail_after_error(policy: Policy, evidence: EvidenceWriter | None) -> PendingMessages:
    """Say that the control could not finish, even if the evidence store or the key is what is down."""
    lines: Sequence[_Line] = []
    with suppress(Exception):
        lines = mail_of(policy, evidence).lines if evidence else []
    if not any(line.tone is MessageKind.ERROR for line in lines):
        text = f"{policy.control_id} could not be checked.{_owner(policy)} Next: tieout check {policy.origin}"
        lines = [*lines, _Line(None, MessageKind.ERROR, text)]
    return PendingMessages(policy, lines)


def send(
    name: str, mails: Sequence[PendingMessages], evidence_of: Callable[[Policy], EvidenceWriter]
) -> dict[str, list[str]]:
    """Sends each address one message, and seals who took what. Returns, by control, why anything is still owed."""
    problems = _notify(name, [mail for mail in mails if mail.lines and mail.policy.alerts.notify], evidence_of)
    for control_id, problem in _send_checkpoints(name, [mail for mail in mails if mail.checkpoint], evidence_of):
        problems[control_id].append(f"alerts.checkpoint: {problem}")
    return problems


def _send_checkpoints(
    name: str, mails: Sequence[PendingMessages], evidence_of: Callable[[Policy], EvidenceWriter]
) -> Iterator[tuple[str, str]]:
    """Yield each control whose checkpoint is still owed, and why. It is then sent to all of its addresses again."""
    by_address, owed = defaultdict[str, list[PendingMessages]](list), dict[str, str]()
    for mail in mails:
        for address in mail.policy.alerts.checkpoint or ():
            by_address[address.get_secret_value()].append(mail)
    for address_, theirs in by_address.items():
        for some in (theirs[start : start + _LINES] for start in range(0, len(theirs), _LINES)):
            lines = [f"{mail.policy.control_id}: --checkpoint {mail.checkpoint}" for mail in some]
            try:
                _post(_client(address_), f"tieout, {name}: checkpoint", [*lines, _KEEP_IT], "info")
            except Exception as error:
                owed |= {mail.policy.control_id: cause_of(error) for mail in some}
    for mail in mails:
        try:
            if mail.checkpoint and mail.policy.control_id not in owed:
                evidence_of(mail.policy).append(checkpoints.receipt(mail.checkpoint))
        except Exception as error:
            owed[mail.policy.control_id] = f"it was sent, and will be again: {cause_of(error)}"
    yield from owed.items()


def _notify(
    name: str, mails: Sequence[PendingMessages], evidence_of: Callable[[Policy], EvidenceWriter]
) -> dict[str, list[str]]:
    problems: dict[str, list[str]] = defaultdict(list)
    masked: dict[str, str] = {}  # the addresses that have taken theirs
    for address in dict.fromkeys(address for mail in mails for address in _addresses(mail.policy)):
        theirs = [mail for mail in mails if address in _addresses(mail.policy)]
        try:
            masked[address] = _deliver(address, name, theirs)
        except Exception as error:
            for mail in theirs:
                number = _addresses(mail.policy).index(address) + 1
                problems[mail.policy.control_id].append(f"alerts.notify, address {number}: {cause_of(error)}")
    for mail in mails:
        try:
            for notice in _receipts(mail, masked):
                evidence_of(mail.policy).append(notice)
        except Exception as error:
            problems[mail.policy.control_id].append(f"a message was sent, and will be again: {cause_of(error)}")
    return problems


def try_addresses(policy: Policy) -> str:
    addresses = [*_addresses(policy), *(each.get_secret_value() for each in policy.alerts.checkpoint or ())]
    services = [str(each.service_name) for address in addresses for each in _client(address)]
    return f"Apprise knows the addresses ({', '.join(services)}); only a real message shows that they lead somewhere"


def _addresses(policy: Policy) -> list[str]:
    return [secret.get_secret_value() for secret in policy.alerts.notify or ()]


def _client(address: str) -> "Apprise":
    from apprise import Apprise, OverflowMode

    client = Apprise()
    if not client.add(address):
        raise ControlError("it is not an address that Apprise knows: write one such as slack://… or mailtos://…")
    for service in client if "overflow=" not in address else ():
        service.overflow_mode = OverflowMode.SPLIT  # Discord refuses a message of over 2,000 characters, each time
    return client


def _deliver(address: str, name: str, mails: Sequence[PendingMessages]) -> str:
    """Returns the address without its secrets."""
    client = _client(address)
    masked = " ".join(each.url(privacy=True).partition("?")[0] for each in client)  # type: ignore[no-untyped-call]
    owed = [
        (mail.policy.control_id, line)
        for mail in mails
        for line in mail.lines
        if _digest(mail, address, masked) not in line.taken_by
    ]
    if not owed:
        return masked
    counts = {tone: len({control for control, line in owed if line.tone is tone}) for tone in MessageKind}
    title = ", ".join(f"{count:,} {_COUNTED[tone]}" for tone, count in counts.items() if count)
    texts = list(dict.fromkeys(line.text for tone in MessageKind for _, line in owed if line.tone is tone))
    rest = [f"… and {len(texts) - _LINES:,} more: see `tieout status`."] if len(texts) > _LINES else []
    grave = counts[MessageKind.FAILED] or counts[MessageKind.ERROR]
    kind = "failure" if grave else "warning" if counts[MessageKind.WARNING] else "success"
    _post(client, f"tieout, {name}: {title}", texts[:_LINES] + rest, kind)
    return masked


def _post(client: "Apprise", title: str, lines: Sequence[str], kind: str) -> None:
    from apprise import NotifyFormat, NotifyType

    if not client.notify("\n".join(lines), title, NotifyType(kind), NotifyFormat.TEXT):
        raise RunError(f"{', '.join(str(each.service_name) for each in client)} did not take the message")


def _digest(mail: PendingMessages, address: str, masked: str) -> str:
    """Hash the masked address, so that the digest cannot be used to guess its token. Its place in the list tells apart
    two addresses that are masked alike."""
    return canonical.sha256(f"{_addresses(mail.policy).index(address)} {masked}".encode())[:16]


def _receipts(mail: PendingMessages, masked: Mapping[str, str]) -> Iterator[Notice]:
    sealed, addresses = [line for line in mail.lines if line.subject], _addresses(mail.policy)
    took = [_digest(mail, address, masked[address]) for address in addresses if address in masked]
    for digest in [None] if len(took) == len(addresses) else took:
        if subjects := tuple(str(line.subject) for line in sealed if digest not in line.taken_by):
            yield Notice(subjects=subjects, address=digest)


def _text(policy: Policy, item: Notification) -> str:
    name, origin, run = policy.control_id, policy.origin, item.run
    period = "the whole table" if item.period == WHOLE_TABLE else item.period
    if item.tone is MessageKind.RECOVERED:
        return f"{name} has recovered: {period} passes again, as of {run and run.run_id}."
    if item.tone is MessageKind.WARNING:
        look = f"tieout incident {origin} --id {item.subject}"
        return f"{name} warns of {'late rows' if run else 'its stream'} for {period}.{_owner(policy)} Next: {look}"
    assert run
    look = f"{_owner(policy)} Next: tieout report {origin} --run {run.run_id}"
    if item.tone is MessageKind.ERROR:
        return f"{name} could not be checked for {period}.{look}"
    found = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in (run.discrepancies or {}).items())
    amounts = run.books.amounts if run.books else ()
    money = in_words({each.currency: each.unexplained for each in amounts if _CURRENCY.fullmatch(each.currency or " ")})
    gap = f"; target minus source {money}" if money else ""
    return f"{name} failed for {period}: {found or 'no row differs'}{gap}.{look}"


def _owner(policy: Policy) -> str:
    return f" Owner: {policy.owner}." if policy.owner else ""
