"""Makes an audit pack, and checks one with nothing but a key."""

import json
import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from tieout.audit.reports import require_valid, run_page_of
from tieout.audit.verify import parse_checkpoint
from tieout.control.control import Policy
from tieout.errors import ControlError, EvidenceError
from tieout.evidence.pack import Pack, write_pack
from tieout.evidence.signing import AnonymousKeyring, EcdsaKey, HmacKey, Key, Keyring
from tieout.evidence.vault import Library, Vault
from tieout.evidence.verify import Verification, verify
from tieout.history import quarter as quarters
from tieout.model.formats import Document
from tieout.model.period import Period, now, parse_day, stamp
from tieout.report.pages import pack_readme, quarter_page

log = logging.getLogger(__name__)
_SUMMARY = "summary.json"
_MAX_KEY_BYTES = 16_384


def make_pack(policy: Policy, vault: Vault, quarter: Period, out: Path) -> Document:
    """It holds the whole chain, so that an omission shows, and the quarter's runs in full."""
    moment, entries = now(), vault.chain.pointers
    require_valid(vault, quarter)
    if not policy.signing.algorithm.startswith("ECDSA"):
        log.warning(
            "with HMAC, whoever can verify this pack can also forge one: sign with ECDSA-P256 for an outside auditor"
        )
    summary = quarters.summary(policy, vault, quarter, moment)
    ours = {run["run_id"] for run in vault.runs() if quarters.touches(run["period"], quarter)}
    chained = {pointer["path"] for pointer in entries}
    paths = {
        path: listed for path, listed in vault.store.listing().items() if path in chained or path.split("/")[1] in ours
    }
    checkpoint = f"{len(entries)}:{vault.chain.head}"
    pages = {
        _SUMMARY: json.dumps(summary, indent=1, ensure_ascii=False),
        "report.html": quarter_page(summary, checkpoint, moment),
        "README.txt": pack_readme(summary, checkpoint),
    }
    if quarterly := summary["tie_out"]["quarterly_run"]:
        pages["quarterly-run.html"] = run_page_of(vault, quarterly)
    about: Document = {
        "control_id": policy.control_id,
        "quarter": quarter.label,
        "checkpoint": checkpoint,
        "as_of": stamp(moment),
    }
    about |= {"timezone": policy.timezone, "close_out_seconds": int(policy.close_out.total_seconds())}
    about |= {"starts_on": policy.starts_on and policy.starts_on.isoformat(), "streaming": policy.streaming}
    write_pack(out, vault.store, paths, {name: page.encode() for name, page in pages.items()}, vault.signer, about)
    states = [day["status"] for day in summary["days"]]
    days = {name: states.count(name) for name in ("passed", "failed", "missing")}
    return {"file": str(out), "checkpoint": checkpoint, "runs": len(ours), "days": days, "tie_out": summary["tie_out"]}


def _key(file: Path) -> Key:
    with file.open("rb") as stream:
        content = stream.read(_MAX_KEY_BYTES).rstrip(b"\r\n")
    if not content:
        raise ControlError(f"--key: {file} is empty")
    # Never both: anyone could make an HMAC with a public key for its secret.
    return EcdsaKey(str(file), content) if b"-----BEGIN" in content else HmacKey(str(file), content)


def verify_pack(file: Path, key_files: Sequence[Path], checkpoint: str | None) -> Verification:
    keyring, kept = AnonymousKeyring(map(_key, key_files)), parse_checkpoint(checkpoint)
    try:
        pack = Pack(file)
        index = pack.index(keyring)
    except EvidenceError as error:
        result = Verification(file.name)
        result.add("invalid", str(file), str(error))
        return result
    quarter = Period.quarter(index["quarter"], index["timezone"])
    result = verify(
        pack, keyring, index["control_id"], kept, lambda entry: quarters.touches(entry["body"]["period"], quarter)
    )
    if result.checkpoint != index["checkpoint"]:
        result.add("invalid", "evidence/chain", "the chain does not end where the pack's index says")
    for path in pack.listing("runs/") if result.status == "valid" else ():
        if path.split("/")[1] not in result.manifests:
            result.add("invalid", path, "it belongs to no run of this quarter, so nothing here vouches for it")
    if result.status == "valid":
        result.attempt(_SUMMARY, lambda: _check_summary(pack, index, keyring, quarter))
    return result


def _check_summary(pack: Pack, index: Document, keyring: Keyring, quarter: Period) -> None:
    """A signature shows who wrote the summary. This shows that it follows from the evidence."""
    calendar = Policy.model_construct(
        timezone=index["timezone"],
        close_out=timedelta(seconds=index["close_out_seconds"]),
        starts_on=index["starts_on"] and parse_day(index["starts_on"]),
    ).streamed(index.get("streaming"))
    library = Library(pack, keyring, index["control_id"])
    worked_out = quarters.verdicts(calendar, library, quarter, datetime.fromisoformat(index["as_of"]))
    with pack.member(_SUMMARY) as file:
        stated = json.load(file)
    if wrong := [name for name, value in worked_out.items() if stated.get(name) != value]:
        raise EvidenceError(f"its {', '.join(wrong)} do not follow from the evidence")
