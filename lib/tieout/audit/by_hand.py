"""Matches by hand: making, approving and undoing one. Each is sealed, and only a later run applies it."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Policy
from tieout.delivery.history import history_of
from tieout.errors import ControlError
from tieout.evidence.records.matching import HandMatch, HandMatchApproval, HandMatchStatus, HandMatchUndoing, Row
from tieout.evidence.writer import EvidenceWriter
from tieout.history import hand_matches
from tieout.history.history import History
from tieout.history.second_person import Signatory
from tieout.model.discrepancy import Class
from tieout.model.numbers import minus, money, plain, times, total
from tieout.model.plan import ROLES, Role
from tieout.tables.sealed import SealedContents

MAX_ROWS = 10_000
_COLUMNS = ["key", "class", "day", "currency", "amount_delta", "source_count", "source_row", "target_row"]


def match(
    policy: Policy, evidence: EvidenceWriter, keys: Mapping[Role, Sequence[str]], reason: str, difference: str | None
) -> HandMatchStatus:
    """Seals the rows as the last run to judge each saw them. Any difference between the sides must be stated."""
    history, wanted = history_of(policy, evidence), {(role, key) for role in ROLES for key in keys[role]}
    if len(wanted) > MAX_ROWS:
        raise ControlError(f"a match by hand takes at most {MAX_ROWS:,} rows: give a batch a rule of its own")
    rows = sorted(_unmatched(history, SealedContents(evidence), wanted), key=lambda row: (row.side, row.key or ""))
    if len({row.currency for row in rows}) > 1:
        raise ControlError("the rows are in different currencies, which no match can hold: give those of one")
    if refusal := hand_matches.why_not_matched(history.hand_matches, rows):
        raise ControlError(refusal)
    gap = minus(*(total(row.amount for row in rows if row.side == role and row.amount) for role in ROLES))
    if (difference or "0") not in (money(gap), plain(gap)):
        fix = f"if that is right, give --difference={money(gap)}"
        raise ControlError(f"the source's rows less the target's come to {money(gap)}: {fix}")
    entry = evidence.append(HandMatch(rows=tuple(rows), reason=reason))
    return history_of(policy, evidence).hand_matches[hand_matches.match_id_of(entry.sequence)]


def approve(policy: Policy, evidence: EvidenceWriter, match_id: str) -> HandMatchStatus:
    history = history_of(policy, evidence)
    signer = Signatory.of_signer(evidence.signer)
    if refusal := hand_matches.approval_refusal(history.hand_matches, match_id, signer, history.versions.approvers):
        raise ControlError(refusal)
    rows = history.hand_matches[match_id].rows
    if set(_unmatched(history, SealedContents(evidence), {(row.side, str(row.key)) for row in rows})) != set(rows):
        raise ControlError(f"a row of {match_id} has changed since it was made: undo it, and make it again")
    evidence.append(HandMatchApproval(match_id=match_id))
    return history_of(policy, evidence).hand_matches[match_id]


def undo(policy: Policy, evidence: EvidenceWriter, match_id: str, reason: str) -> HandMatchStatus:
    """Undo a match by hand. That needs no second person, since it cannot make a day pass."""
    if refusal := hand_matches.undoing_refusal(history_of(policy, evidence).hand_matches, match_id):
        raise ControlError(refusal)
    evidence.append(HandMatchUndoing(match_id=match_id, reason=reason))
    return history_of(policy, evidence).hand_matches[match_id]


def _unmatched(history: History, contents: SealedContents, wanted: Collection[tuple[Role, str]]) -> Iterator[Row]:
    accounts = set()
    left, keys = set(wanted), pa.array({key for _, key in wanted}, pa.string())
    for run in (past.run for past in reversed(history.runs) if past.run.windows and past.counts):
        for table in contents.matches(run.run_id):
            for each in table.filter(pc.is_in(table["key"], keys)).to_pylist():
                if (each["side"], each["key"]) in left:
                    raise ControlError(
                        f"{run.run_id} has matched the {each['side']}'s row {each['key']!r} in {each['match_id']}: "
                        "give only rows that are left over"
                    )
        for table in contents.discrepancies(run.run_id, _COLUMNS):
            for each in table.filter(pc.is_in(table["key"], keys)).to_pylist():
                side: Role = "source" if each["source_count"] else "target"
                if (side, each["key"]) not in left:
                    continue
                if each["class"] in (Class.DUPLICATE_KEY, Class.NULL_KEY) or not each["day"]:
                    raise ControlError(f"the {side}'s row {each['key']!r} has no key or day of its own: fix it first")
                left.remove((side, each["key"]))
                version = history.by_id[run.run_id].version
                accounts |= set(map(dict(each[f"{side}_row"]).get, version.uses.get("account", ()) if version else ()))
                if len(accounts) > 1:
                    raise ControlError("the rows are in different accounts, which no match crosses: book the transfer")
                amount = times(each["amount_delta"], -1 if side == "source" else 1)
                yield Row(side=side, key=each["key"], day=each["day"], amount=amount, currency=each["currency"])
        if not left:
            return
    side, key = min(left)
    raise ControlError(f"no run has left a row {key!r} of the {side} unmatched: `tieout discrepancies` lists them")
