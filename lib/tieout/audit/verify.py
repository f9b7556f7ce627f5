"""`tieout verify` on a control: the evidence, and the Delta table against it."""

import re
from functools import partial

import pyarrow as pa

from tieout.control.control import Policy
from tieout.errors import ControlError, EvidenceError, RunError
from tieout.evidence.chain import Head
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.run import Manifest, VerdictManifest
from tieout.evidence.store import digest_of
from tieout.evidence.verify import Level, Verification, verify
from tieout.runtime.evidence import open_evidence
from tieout.runtime.location import Location
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.matches import MatchTable, WithdrawnTable
from tieout.tables.reading import content_digest
from tieout.tables.run_table import RunTable, stored_schema


def parse_head(text: str | None) -> Head | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,8}):([0-9a-f]{64})", text.strip())
    if not match:
        raise ControlError("--checkpoint: give it as an earlier `tieout verify` printed it, NUMBER:SHA256")
    return Head(int(match[1]), match[2])


def verify_control(policy: Policy, kept_head: str | None, *, delta: bool) -> Verification:
    kept, place = parse_head(kept_head), policy.output.evidence
    try:
        evidence = open_evidence(policy)
        result = verify(evidence.store, evidence.keyring, policy.control_id, kept)
    except (RunError, OSError) as error:
        result = Verification(policy.control_id)
        result.add(Level.UNCHECKED, place, str(error))
        return result
    if not place.startswith("s3://"):
        result.add(Level.NOTICE, place, "a folder is not write-once: keep the checkpoint to notice a cut-off tail")
    if delta and result.manifests:
        matched = any(isinstance(each, VerdictManifest) and each.matching for each in result.manifests.values())
        for kind in (DiscrepancyTable, *((MatchTable, WithdrawnTable) if matched else ())):
            table = kind(Location(policy.output.delta), policy.control_id)
            result.attempt(table.location.uri, partial(_verify_table, table, evidence, result))
    return result


def _verify_table(table: RunTable, evidence: EvidenceReader, result: Verification) -> None:
    files = table.files()
    if table.hides_rows():
        raise EvidenceError("rows have been deleted from the table through deletion vectors")
    for run_id, manifest in result.manifests.items():
        result.attempt(
            f"{table.location.uri} ({run_id})", partial(_same_rows, table, files.pop(run_id, []), evidence, manifest)
        )
    strangers = files.keys() - result.unsealed - result.unread
    if strangers:  # they may belong to runs that began after the evidence was listed
        strangers -= {path.split("/")[1] for path in evidence.store.listing("runs/")}
    for run_id in sorted(strangers, key=str):
        result.add(
            Level.INVALID, f"{table.location.uri} ({run_id})", "the table has rows of a run that the evidence lacks"
        )


def _same_rows(table: RunTable, files: list[Location], evidence: EvidenceReader, manifest: Manifest) -> None:
    pointers, columns = manifest.files_in(table.name), stored_schema(table.schema).names
    sealed = sorted(pointer.sha256 for pointer in pointers)
    try:
        held = []
        for file in files:
            with file.open() as content:
                held.append(digest_of(content)[0])
        # After an OPTIMIZE the files are others, and the rows must be the same.
        same = sorted(held) == sealed or content_digest((file.open() for file in files), columns) == content_digest(
            map(evidence.file, pointers), columns
        )
    except (FileNotFoundError, KeyError, pa.ArrowException):
        same = False
    if not same:
        raise EvidenceError("the table's rows are not those that were sealed")
