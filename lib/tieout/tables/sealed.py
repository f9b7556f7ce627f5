"""Reads the files of sealed runs from the evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence import canonical
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.inventory import INPUTS_FILE, Inputs
from tieout.evidence.records.matching import MATCHES, MatchedRow
from tieout.evidence.records.run import KEYS_FILE, Keys, Manifest
from tieout.model.scope import Key
from tieout.tables.discrepancies import SEALED_SCHEMA
from tieout.tables.items import ITEMS, OUTCOME_SCHEMA
from tieout.tables.matches import MATCH_SCHEMA
from tieout.tables.reading import batches

_MATCH_ROWS = 2**20  # each batch may be looked up in a million match ids, whose hash table is built anew


@dataclass(frozen=True)
class SealedContents:
    """History's `RunContents`, as the evidence has them."""

    evidence: EvidenceReader
    consulted: set[str] = field(default_factory=set)  # the runs whose manifests history has asked for

    def discrepancy_files(self, manifest: Manifest) -> Iterator[IO[bytes]]:
        return (self.evidence.file(pointer) for pointer in manifest.files_in("discrepancies"))

    def files(self, run_id: str, folder: str) -> Iterator[IO[bytes]]:
        return map(self.evidence.file, self.evidence.manifest(run_id).files_in(folder))

    def discrepancies(self, run_id: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
        return batches(self.discrepancy_files(self.evidence.manifest(run_id)), columns or SEALED_SCHEMA.names)

    def outcomes(self, run_id: str) -> pa.Table:
        tables = batches(self.files(run_id, ITEMS), OUTCOME_SCHEMA.names)
        return pa.concat_tables([OUTCOME_SCHEMA.empty_table(), *tables])

    def matches(self, run_id: str, folder: str = MATCHES) -> Iterator[pa.Table]:
        return batches(self.files(run_id, folder), MATCH_SCHEMA.names, _MATCH_ROWS)

    def matched_rows(self, run_id: str, folder: str, key: str | None) -> Iterator[MatchedRow]:
        """Yield a run's matched rows; with `key`, only of the matches that have it on either side."""
        own = (t.filter(pc.equal(t["key"], key))["match_id"] for t in (self.matches(run_id, folder) if key else ()))
        wanted = pa.array([name for names in own for name in names.to_pylist()], pa.string())
        for table in self.matches(run_id, folder):
            rows = table.filter(pc.is_in(table["match_id"], wanted)) if key else table
            yield from map(MatchedRow.model_validate, rows.to_pylist())

    def keys(self, run_id: str) -> tuple[Key, ...]:
        document = self._document(run_id, KEYS_FILE)
        return Keys.model_validate(document).keys if document else ()

    def inputs(self, run_id: str) -> Inputs:
        return Inputs.model_validate(self._document(run_id, INPUTS_FILE) or {"sides": {}})

    def _document(self, run_id: str, name: str) -> object:
        for pointer in self.evidence.manifest(run_id).files:
            if pointer.path.endswith(f"/{name}"):
                with self.evidence.file(pointer) as file:
                    return canonical.decode(file.read())
        return None

    def manifest(self, run_id: str) -> Manifest:
        self.consulted.add(run_id)
        return self.evidence.manifest(run_id)
