"""Makes an audit pack, and checks one with nothing but a key."""

import json
import logging
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from tieout.audit.reports import quarter_page, run_page_of, verified_summary
from tieout.audit.verify import parse_head
from tieout.control.control import Policy
from tieout.errors import ControlError, EvidenceError
from tieout.evidence.pack import Pack, write_pack
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.pack_index import PackIndex, PackScope
from tieout.evidence.signing import AnonymousKeyring, EcdsaKey, HmacKey, Key
from tieout.evidence.verify import Level, Validity, Verification, verify
from tieout.evidence.writer import EvidenceWriter
from tieout.history.period_status import State
from tieout.history.quarter import quarter_verdicts, touches
from tieout.history.tie_out import TieOut
from tieout.model.period import Period
from tieout.model.record import Record
from tieout.report.pages import render

log = logging.getLogger(__name__)
_SUMMARY = "summary.json"
_MAX_KEY_BYTES = 16_384


class MadePack(Record):
    file: str
    checkpoint: str
    runs: int
    days: dict[State, int]
    tie_out: TieOut


def make_pack(policy: Policy, evidence: EvidenceWriter, quarter: Period, out: Path, moment: datetime) -> MadePack:
    """Packs the whole chain, so that an omission shows, and the quarter's runs in full."""
    head = evidence.chain.head
    summary = verified_summary(policy, evidence, quarter, moment)
    if not policy.signing.algorithm.startswith("ECDSA"):
        log.warning(
            "with HMAC, whoever can verify this pack can also forge one: sign with ECDSA-P256 for an outside auditor"
        )
    ours = {run.run_id for run in evidence.entries.runs if touches(run.period, quarter)}
    chained, listing = {pointer.path for pointer in evidence.chain.pointers}, evidence.store.listing()
    paths = {path: listed for path, listed in listing.items() if path in chained or path.split("/")[1] in ours}
    pages = {
        _SUMMARY: json.dumps(summary.document(), indent=1, ensure_ascii=False),
        "report.html": quarter_page(policy, summary, head, moment),
        "README.txt": render("README.txt", q=summary, head=str(head)),
    }
    if quarterly := summary.tie_out.quarterly_run:
        pages["quarterly-run.html"] = run_page_of(evidence, quarterly)
    scope = PackScope(
        control_id=policy.control_id,
        quarter=quarter.label,
        checkpoint=str(head),
        as_of=moment,
        timezone=policy.timezone,
        close_out_seconds=int(policy.close_out.total_seconds()),
        starts_on=policy.starts_on,
        streaming=policy.calendar.streaming,
    )
    write_pack(
        out, evidence.store, paths, {name: page.encode() for name, page in pages.items()}, evidence.signer, scope
    )
    return MadePack(
        file=str(out), checkpoint=str(head), runs=len(ours), days=summary.day_counts, tie_out=summary.tie_out
    )


def verify_pack(file: Path, key_files: Sequence[Path], kept_head: str | None) -> Verification:
    keyring, kept = AnonymousKeyring(map(_key, key_files)), parse_head(kept_head)
    try:
        pack = Pack(file)
        index = pack.index(keyring)
    except EvidenceError as error:
        result = Verification(file.name)
        result.add(Level.INVALID, str(file), str(error))
        return result
    quarter = Period.quarter(index.quarter, index.timezone)
    result = verify(pack, keyring, index.control_id, kept, lambda run: touches(run.period, quarter))
    if str(result.head) != index.checkpoint:
        result.add(Level.INVALID, "evidence/chain", "the chain does not end where the pack's index says")
    for path in pack.listing("runs/") if result.status is Validity.VALID else ():
        if path.split("/")[1] not in result.manifests:
            result.add(Level.INVALID, path, "it belongs to no run of this quarter, so nothing here vouches for it")
    if result.status is Validity.VALID:
        reader = EvidenceReader(pack, keyring, index.control_id)
        result.attempt(_SUMMARY, lambda: _check_summary(pack, index, reader.entries, quarter))
    return result


def _key(file: Path) -> Key:
    with file.open("rb") as stream:
        content = stream.read(_MAX_KEY_BYTES).rstrip(b"\r\n")
    if not content:
        raise ControlError(f"--key: {file} is empty")
    # Never both: anyone could make an HMAC with a public key for its secret.
    return EcdsaKey(str(file), content) if b"-----BEGIN" in content else HmacKey(str(file), content)


def _check_summary(pack: Pack, index: PackIndex, entries: Entries, quarter: Period) -> None:
    """Raises unless the summary follows from the evidence. Its signature shows only who wrote it."""
    worked_out = quarter_verdicts(index.calendar, entries, quarter, index.as_of).document()
    with pack.member(_SUMMARY) as file:
        stated = json.load(file)
    if wrong := [name for name, value in worked_out.items() if stated.get(name) != value]:
        raise EvidenceError(f"its {', '.join(wrong)} do not follow from the evidence")
