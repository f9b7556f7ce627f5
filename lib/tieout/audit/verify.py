"""`tieout verify` on a control: the evidence, and the Delta table against it."""

import re
from collections.abc import Iterable
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Policy
from tieout.errors import ControlError, EvidenceError, RunError
from tieout.evidence.chain import Head
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.follow_up import Erasure
from tieout.evidence.records.run import Manifest, VerdictManifest
from tieout.evidence.verify import Level, Verification, verify
from tieout.history.assurance import assurance
from tieout.history.history import History
from tieout.model.erased import ErasedRows
from tieout.model.verdict import Validity
from tieout.runtime.evidence import authority_of, open_evidence
from tieout.runtime.location import Location
from tieout.tables.cells import as_sealed, has_cells, is_erased, without_cells
from tieout.tables.discrepancies import SHARED_COLUMNS, DiscrepancyTable
from tieout.tables.erasing import holds_cells
from tieout.tables.matches import MatchTable, WithdrawnTable
from tieout.tables.reading import batches, content_digest, working_rows
from tieout.tables.run_table import RunTable, file_digest, stored_schema
from tieout.tables.sealed import SealedContents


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
        evidence, authority = open_evidence(policy), authority_of(policy)
        result = verify(evidence.store, evidence.keyring, policy.control_id, kept, authority=authority)
    except (RunError, OSError) as error:
        result = Verification(policy.control_id)
        result.add(Level.UNCHECKED, place, str(error))
        return result
    if not place.startswith("s3://"):
        result.add(Level.NOTICE, place, "a folder is not write-once: keep the checkpoint to notice a cut-off tail")
    if result.status is Validity.VALID:
        history = History(policy.calendar, Entries(result.chain), SealedContents(evidence))
        result.assurance, result.proves = assurance(history, authority.name if authority else None)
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
    erased = Entries(entry for entry in result.chain if isinstance(entry.body, Erasure)).erased
    for run_id, manifest in result.manifests.items():
        place, own = f"{table.location.uri} ({run_id})", files.pop(run_id, [])
        result.attempt(place, partial(_same_rows, table, own, evidence, manifest, erased))
        if (erased.keys or run_id in erased.runs) and isinstance(table, DiscrepancyTable):
            result.attempt(place, partial(_note_unerased, result, place, own, manifest, erased))
    strangers = files.keys() - result.unsealed - result.unread
    if strangers:  # they may belong to runs that began after the evidence was listed
        strangers -= {path.split("/")[1] for path in evidence.store.listing("runs/")}
    for run_id in sorted(strangers, key=str):
        result.add(
            Level.INVALID, f"{table.location.uri} ({run_id})", "the table has rows of a run that the evidence lacks"
        )


def _same_rows(
    table: RunTable, files: list[Location], evidence: EvidenceReader, manifest: Manifest, erased: ErasedRows
) -> None:
    pointers = manifest.files_in(table.name)
    written = (
        manifest.table_files if isinstance(manifest, VerdictManifest) and isinstance(table, DiscrepancyTable) else None
    )
    try:
        if sorted(map(file_digest, files)) == sorted(written or (pointer.sha256 for pointer in pointers)):
            return
        # After an OPTIMIZE or an erasure the files are others, and the rows must be the same.
        held, sealed = (file.open() for file in files), map(evidence.file, pointers)
        if isinstance(table, DiscrepancyTable) and isinstance(manifest, VerdictManifest):
            digests = _discrepancy_digests(held, sealed, manifest, erased)
        else:
            columns = stored_schema(table.schema).names
            digests = {content_digest(batches(each, columns), columns) for each in (held, sealed)}
    except (FileNotFoundError, KeyError, pa.ArrowException):
        digests = set()
    if len(digests) != 1:
        raise EvidenceError("the table's rows are not those that were sealed")


def _discrepancy_digests(
    held: Iterable[IO[bytes]], sealed: Iterable[IO[bytes]], manifest: VerdictManifest, erased: ErasedRows
) -> set[str]:
    """Digest the table's rows and the evidence's, both as the evidence would have them had the erasures come first."""
    clear, columns = manifest.plan.clear_names, [*SHARED_COLUMNS, *(["cells_sha256"] if manifest.table_files else [])]
    working = working_rows(held)

    def as_in_the_evidence(table: pa.Table) -> pa.Table:
        if has_cells(table.filter(pc.is_null(table["salt"])), clear):
            raise EvidenceError("a row of the table has cells that were never sealed")
        return as_sealed(table, clear)

    sides = map(as_in_the_evidence, working) if manifest.table_files else working, batches(sealed, columns)

    def shorter(table: pa.Table) -> pa.Table:
        return without_cells(table, clear, is_erased(table, manifest.run_id, erased))

    return {content_digest(map(shorter, side), columns) for side in sides}


def _note_unerased(
    result: Verification, place: str, files: list[Location], manifest: Manifest, erased: ErasedRows
) -> None:
    clear = manifest.plan.clear_names if isinstance(manifest, VerdictManifest) else ()
    if any(holds_cells(file, manifest.run_id, erased, clear) for file in files):
        result.add(Level.NOTICE, place, "it still has cells of a key that was erased: run `tieout erase` again")
