"""Opens a control's sealed runs."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import IO

from tieout.errors import ClockError, ControlError, EvidenceError
from tieout.evidence import canonical
from tieout.evidence.chain import Chain
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.run import Manifest, RunSummary, SealedCheck, SealedRun
from tieout.evidence.records.signed import Pointer
from tieout.evidence.signing import Keyring, S
from tieout.evidence.store import ReadableStore, digest_of
from tieout.model.cached import cached_property
from tieout.model.period import CLOCK_TOLERANCE, stamp

RUN_FILE = re.compile(r"runs/(RECON-\d{8}-(\d+))/(claim|manifest)\.json")


def run_files(paths: Iterable[str], name: str) -> dict[str, str]:
    """The path of each run's claim or manifest, by run id."""
    matches = (RUN_FILE.fullmatch(path) for path in paths)
    return {match[1]: match[0] for match in matches if match and match[3] == name}


class EvidenceReader:
    """Whatever it returns has been checked against a signature, or against a signed digest."""

    def __init__(self, store: ReadableStore, keyring: Keyring, control_id: str) -> None:
        self.store, self.keyring, self.control_id = store, keyring, control_id

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.store, self.keyring, self.control_id)

    @property
    def entries(self) -> Entries:
        return self.chain.entries

    def require_clock(self, moment: datetime) -> None:
        """Raise if the clock is behind the chain. It would reopen closed days, and revive waivers that have ended."""
        if (latest := self.entries.latest) and moment < latest - CLOCK_TOLERANCE:
            raise ClockError(
                f"this machine's clock says {stamp(moment)}, but the evidence has an entry of {stamp(latest)}: "
                "set the clock right, and run again"
            )

    def manifest(self, run_id: str) -> Manifest:
        entry = self.entries.find(f"run:{run_id}")
        if entry is None or not isinstance(entry.body, RunSummary):
            recent = ", ".join(run.run_id for run in self.entries.runs[-3:]) or "none"
            raise ControlError(f"{self.control_id} has no run {run_id!r}; its latest are: {recent}")
        return self._record(entry.body.manifest, Manifest)

    def run(self, run_id: str) -> SealedRun:
        manifest = self.manifest(run_id)
        return SealedRun(manifest, tuple(self._record(pointer, SealedCheck) for pointer in manifest.records))

    def file(self, pointer: Pointer) -> IO[bytes]:
        """Opens one of a run's files. The caller closes it."""
        file = self.store.open(pointer.path, pointer.version_id)
        if digest_of(file)[0] != pointer.sha256:
            file.close()
            raise EvidenceError(f"{pointer.path} is not what was sealed: see `tieout verify`")
        file.seek(0)
        return file

    def _record(self, pointer: Pointer, expected: type[S]) -> S:
        try:
            content = self.store.read(pointer.path, pointer.version_id)
            if canonical.sha256(content) != pointer.sha256:
                raise EvidenceError("it is not what was sealed")
            return self.keyring.open(content, expected)
        except EvidenceError as error:
            raise EvidenceError(f"{pointer.path}: {error}: see `tieout verify`") from None
