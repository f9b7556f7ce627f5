"""Seals runs, and adds entries to the chain.

A run claims its id, stores its files and checks, then its manifest, and takes its place in the chain.
The manifest decides: without one the run did not happen, and one that is not yet chained is adopted
by the next writer.
"""

import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import IO, ClassVar

from pydantic import JsonValue

from tieout.errors import EvidenceError
from tieout.evidence import canonical
from tieout.evidence.reader import RUN_FILE, EvidenceReader, run_files
from tieout.evidence.records.body import Body
from tieout.evidence.records.check import Check
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.run import Claim, Context, Header, Manifest, Outcome, RunSummary, SealedCheck, SealedRun
from tieout.evidence.records.signed import Pointer, Signed
from tieout.evidence.signing import Keyring, S, Signer
from tieout.evidence.store import Store
from tieout.model.environment import Clock
from tieout.model.period import now, stamp
from tieout.model.record import Record


class _KeyTrial(Signed):
    record_type: ClassVar[str] = "preflight"


class EvidenceWriter(EvidenceReader):
    store: Store

    def __init__(
        self, store: Store, keyring: Keyring, control_id: str, signer: Callable[[], Signer], clock: Clock = now
    ) -> None:
        """`signer` is called at the first signature, since a reader may have no right to sign."""
        super().__init__(store, keyring, control_id)
        self._signer, self.clock = signer, clock
        self.has_appended = False

    @cached_property
    def signer(self) -> Signer:
        return self._signer()

    def preflight(self) -> None:
        """Raise unless the store can keep evidence, the key can sign it, and the clock can date it. Write nothing."""
        self.store.preflight()
        self.try_key()
        self.require_clock(self.clock())

    def try_key(self) -> None:
        self.keyring.open(self.signer.sign(_KeyTrial).content, _KeyTrial)

    def append(self, body: Body, once: str | None = None) -> Entry[Body]:
        """Adds an entry to the chain, unless one with the same `once` is there."""
        self.require_clock(self.clock())
        self.has_appended = True
        return self.chain.append(self.signer, body, once, self.clock)

    def still_to_claim(self, run_ids: Iterable[str]) -> list[str]:
        """Return those of the ids that later runs of today would be given."""
        prefix, last = self._last_today()
        return [each for each in run_ids if each.startswith(prefix) and int(each.removeprefix(prefix)) > last]

    def claim(self, attempt: str | None) -> str:
        """Reserves a run id that no other run has or will have."""
        prefix, number = self._last_today()
        while True:
            number += 1
            run_id = f"{prefix}{number:03}"
            # The nonce tells this claim from a rival's that is otherwise the same.
            claim = self._sign(Claim, run_id=run_id, attempt=attempt, nonce=uuid.uuid4().hex)
            if self.store.create(f"runs/{run_id}/claim.json", claim.content):
                return run_id

    def attach(self, run_id: str, name: str, content: bytes | IO[bytes]) -> Pointer:
        """Stores one of a run's files."""
        return self.store.put(f"runs/{run_id}/{name}", content)

    def seal(
        self, run_id: str, context: Context, checks: Sequence[Check], header: Header, outcome: Outcome | None
    ) -> SealedRun:
        """Signs and stores each check, then the manifest, and chains that. A run that erred has no `outcome`."""
        sealed = tuple(self._sign(SealedCheck, context, check, reconciliation_run_id=run_id) for check in checks)
        pointers = [
            self.attach(run_id, f"{number:02}-{check.metric_type}.json", check.content)
            for number, check in enumerate(sealed, 1)
        ]
        manifest = self._sign(
            Manifest,
            context,
            header,
            *([outcome] if outcome else []),
            run_id=run_id,
            records=[pointer.document() for pointer in pointers],
            write_once=self.store.retention_years is not None,
            retention_years=self.store.retention_years,
            key=self.signer.key.details(),
        )
        self._link(manifest, self.attach(run_id, "manifest.json", manifest.content))
        return SealedRun(manifest, sealed)

    def recover(self) -> dict[str, str | None]:
        """Chains the runs that were stopped just after their manifest. Returns the attempt token of each run
        that has claimed an id and has no manifest: it was stopped earlier, or is still going."""
        listing = self.store.listing("runs/")
        manifests = run_files(listing, "manifest")
        self.chain.refresh()
        for run_id in sorted(manifests.keys() - {run.run_id for run in self.entries.runs}):
            path = manifests[run_id]
            version = listing[path].version_id
            content = self.store.read(path, version)
            manifest = self.keyring.open(content, Manifest)
            if (manifest.control_id, manifest.run_id) != (self.control_id, run_id):
                raise EvidenceError(f"{path} belongs to another run: see `tieout verify`")
            digest = canonical.sha256(content)
            self._link(manifest, Pointer(path=path, sha256=digest, bytes=len(content), version_id=version))
        return {
            run_id: self.keyring.open(self.store.read(path, listing[path].version_id), Claim).attempt
            for run_id, path in run_files(listing, "claim").items()
            if run_id not in manifests
        }

    def _last_today(self) -> tuple[str, int]:
        """How today's run ids start, and the highest number that is claimed."""
        prefix = f"RECON-{self.clock():%Y%m%d}-"
        taken = (RUN_FILE.fullmatch(path) for path in self.store.listing(f"runs/{prefix}"))
        return prefix, max((int(match[2]) for match in taken if match), default=0)

    def _link(self, manifest: Manifest, pointer: Pointer) -> None:
        self.append(RunSummary.of_manifest(manifest, pointer, self.entries.versions), once=f"run:{manifest.run_id}")

    def _sign(self, record: type[S], /, *parts: Record, **fields: JsonValue) -> S:
        return self.signer.sign(record, *parts, **fields, control_id=self.control_id, timestamp=stamp(self.clock()))
