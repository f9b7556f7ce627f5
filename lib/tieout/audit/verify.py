"""`tieout verify` on a control: the evidence, and the Delta table against it."""

import re
from functools import partial

import pyarrow as pa

from tieout.control.control import Policy
from tieout.errors import ControlError, EvidenceError, RunError
from tieout.evidence.store import digest_of
from tieout.evidence.vault import Library
from tieout.evidence.verify import Verification, verify
from tieout.history.items import sealed_rows
from tieout.model.formats import Document
from tieout.run.loading import open_vault
from tieout.runtime.location import Location
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.reading import content_digest


def parse_checkpoint(text: str | None) -> tuple[int, str] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,8}):([0-9a-f]{64})", text.strip())
    if not match:
        raise ControlError("--checkpoint: give it as an earlier `tieout verify` printed it, NUMBER:SHA256")
    return int(match[1]), match[2]


def verify_control(policy: Policy, checkpoint: str | None, *, delta: bool) -> Verification:
    kept = parse_checkpoint(checkpoint)
    try:
        vault = open_vault(policy)
        result = verify(vault.store, vault.keyring, policy.control_id, kept)
    except (RunError, OSError) as error:
        result = Verification(policy.control_id)
        result.add("unchecked", policy.output.evidence, str(error))
        return result
    if not policy.output.evidence.startswith("s3://"):
        result.add(
            "notice", policy.output.evidence, "a folder is not write-once: keep the checkpoint to notice a cut-off tail"
        )
    if delta and result.manifests:
        table = DiscrepancyTable(Location(policy.output.delta), policy.control_id)
        result.attempt(table.location.uri, partial(_verify_table, table, vault, result))
    return result


def _verify_table(table: DiscrepancyTable, library: Library, result: Verification) -> None:
    files = table.files()
    if table.hides_rows():
        raise EvidenceError("rows have been deleted from the table through deletion vectors")
    for run_id, manifest in result.manifests.items():
        result.attempt(
            f"{table.location.uri} ({run_id})", partial(_same_rows, files.pop(run_id, []), library, manifest)
        )
    strangers = files.keys() - result.unsealed - result.unread
    if strangers:  # they may belong to runs that began after the evidence was listed
        strangers -= {path.split("/")[1] for path in library.archive.listing("runs/")}
    for run_id in sorted(strangers, key=str):
        result.add("invalid", f"{table.location.uri} ({run_id})", "the table has rows of a run that the evidence lacks")


def _same_rows(files: list[Location], library: Library, manifest: Document) -> None:
    sealed = sorted(pointer["sha256"] for pointer in manifest["files"] if "/discrepancies/" in pointer["path"])
    try:
        held = []
        for file in files:
            with file.open() as content:
                held.append(digest_of(content)[0])
        # After an OPTIMIZE the files are others, and the rows must be the same.
        same = sorted(held) == sealed or content_digest(file.open() for file in files) == content_digest(
            sealed_rows(library, manifest)
        )
    except (FileNotFoundError, KeyError, pa.ArrowException):
        same = False
    if not same:
        raise EvidenceError("the table's rows are not those that were sealed")
