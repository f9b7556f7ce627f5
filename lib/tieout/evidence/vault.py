"""Seals runs and opens them again.

A run claims its id, stores its files and records, then its manifest, and takes its place in the chain.
The manifest decides: without one the run did not happen, and one that is not yet chained is adopted
by the next writer.
"""

import re
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from tieout.errors import ControlError, EvidenceError
from tieout.evidence import canonical
from tieout.evidence.chain import Chain
from tieout.evidence.signing import Keyring, Signer
from tieout.evidence.store import Archive, Store
from tieout.model.formats import EVIDENCE_FORMAT, Document
from tieout.model.period import now, stamp

_RUN_FILE = re.compile(r"runs/(RECON-\d{8}-(\d+))/(claim|manifest)\.json")
# What the chain repeats of a manifest, so that history can be read without opening every run.
_IN_CHAIN = (
    "run_id", "kind", "period", "status", "partial", "provisional", "attempt", "rerun_of", "incident_id",
    "control_sha256", "resume_key", "books", "discrepancies", "late_events_count", "longest_latency", "only",
    "tolerated", "stream",
)  # fmt: skip


def manifest_path(run_id: str) -> str:
    return f"runs/{run_id}/manifest.json"


def run_files(listing: dict[str, object], name: str) -> dict[str, str]:
    """The path of each run's claim or manifest, by run id."""
    matches = (_RUN_FILE.fullmatch(path) for path in listing)
    return {match[1]: match[0] for match in matches if match and match[3] == name}


@dataclass(frozen=True)
class SealedRun:
    manifest: Document
    records: tuple[Document, ...]


class Library:
    """Sealed runs, for reading. Whatever it returns has been verified."""

    def __init__(self, archive: Archive, keyring: Keyring, control_id: str) -> None:
        self.archive, self.keyring, self.control_id = archive, keyring, control_id

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.archive, self.keyring, self.control_id)

    def runs(self) -> list[Document]:
        """What the chain says of each run, oldest first, with the entry's place and time."""
        return [
            entry["body"] | {"sequence": entry["sequence"], "timestamp": entry["timestamp"]}
            for entry in self.chain.of_kind("run")
        ]

    def manifest(self, run_id: str) -> Document:
        entry = self.chain.find(f"run:{run_id}")
        if entry is None:
            recent = ", ".join(run["run_id"] for run in self.runs()[-3:]) or "none"
            raise ControlError(f"{self.control_id} has no run {run_id!r}; its latest are: {recent}")
        return self._document(entry["body"]["manifest"], "manifest")

    def run(self, run_id: str) -> SealedRun:
        manifest = self.manifest(run_id)
        return SealedRun(manifest, tuple(self._document(pointer, "check") for pointer in manifest["records"]))

    def _document(self, pointer: Document, expected_type: str) -> Document:
        try:
            content = self.archive.read(pointer["path"], pointer["version_id"])
            if canonical.sha256(content) != pointer["sha256"]:
                raise EvidenceError("it is not what was sealed")
            return self.keyring.open(content, expected_type)
        except EvidenceError as error:
            raise EvidenceError(f"{pointer['path']}: {error}: see `tieout verify`") from None


class Vault(Library):
    def __init__(self, store: Store, keyring: Keyring, control_id: str, signer: Callable[[], Signer]) -> None:
        super().__init__(store, keyring, control_id)
        self.store = store
        self._signer = signer

    @cached_property
    def signer(self) -> Signer:
        return self._signer()

    def preflight(self) -> None:
        self.store.preflight()
        self.try_key()

    def try_key(self) -> None:
        self.keyring.open(self.signer.sign({"type": "preflight"}), "preflight")

    def note(self, kind: str, body: Document, once: str | None = None) -> Document:
        return self.chain.append(self.signer, kind, body, once)

    def _last_today(self) -> tuple[str, int]:
        """How today's run ids start, and the highest number that is claimed."""
        prefix = f"RECON-{now():%Y%m%d}-"
        taken = (_RUN_FILE.fullmatch(path) for path in self.store.listing(f"runs/{prefix}"))
        return prefix, max((int(match[2]) for match in taken if match), default=0)

    def still_to_claim(self, run_ids: Iterable[str]) -> list[str]:
        """Those of the ids that later runs of today would be given."""
        prefix, last = self._last_today()
        return [each for each in run_ids if each.startswith(prefix) and int(each.removeprefix(prefix)) > last]

    def claim(self, attempt: str | None) -> str:
        """A run id that no other run has or will have."""
        prefix, number = self._last_today()
        while True:
            number += 1
            run_id = f"{prefix}{number:03}"
            # The nonce tells this claim from a rival's that is otherwise the same.
            claim = {"type": "claim", "attempt": attempt, "nonce": uuid.uuid4().hex}
            if self.store.create(f"runs/{run_id}/claim.json", self._signed(run_id, claim)):
                return run_id

    def attach(self, run_id: str, name: str, content: bytes | IO[bytes]) -> Document:
        return self.store.put(f"runs/{run_id}/{name}", content)

    def seal(self, run_id: str, records: list[Document], manifest: Document) -> SealedRun:
        pointers, sealed = [], []
        for number, record in enumerate(records, 1):
            content = self._signed(run_id, record | {"type": "check"}, "reconciliation_run_id")
            pointers.append(self.attach(run_id, f"{number:02}-{record['metric_type']}.json", content))
            sealed.append(canonical.decode(content))
        content = self._signed(
            run_id,
            manifest
            | {
                "type": "manifest",
                "records": pointers,
                "write_once": self.store.retention_years is not None,
                "retention_years": self.store.retention_years,
                "key": self.signer.key.details(),
            },
        )
        document = canonical.decode(content)
        self._link(document, self.store.put(manifest_path(run_id), content))
        return SealedRun(document, tuple(sealed))

    def recover(self) -> dict[str, str | None]:
        """Chains the runs that were stopped just after their manifest. Returns the attempt token of each run
        that has claimed an id and has no manifest: it was stopped earlier, or is still going."""
        listing = self.store.listing("runs/")
        manifests = run_files(dict(listing), "manifest")
        self.chain.refresh()
        chained = {run["run_id"] for run in self.runs()}
        for run_id in sorted(manifests.keys() - chained):
            path = manifests[run_id]
            version = listing[path].version_id
            content = self.store.read(path, version)
            manifest = self.keyring.open(content, "manifest")
            if (manifest["control_id"], manifest["run_id"]) != (self.control_id, run_id):
                raise EvidenceError(f"{path} belongs to another run: see `tieout verify`")
            pointer = {"path": path, "sha256": canonical.sha256(content), "bytes": len(content)}
            self._link(manifest, pointer | {"version_id": version})
        return {
            run_id: self.keyring.open(self.store.read(path, listing[path].version_id), "claim")["attempt"]
            for run_id, path in run_files(dict(listing), "claim").items()
            if run_id not in manifests
        }

    def _link(self, manifest: Document, pointer: Document) -> None:
        body = {name: manifest.get(name) for name in _IN_CHAIN} | {"manifest": pointer}
        self.note("run", body, once=f"run:{manifest['run_id']}")

    def _signed(self, run_id: str, document: Document, id_field: str = "run_id") -> bytes:
        common = {"format": EVIDENCE_FORMAT, "control_id": self.control_id, "timestamp": stamp(now())}
        return self.signer.sign(document | common | {id_field: run_id})
