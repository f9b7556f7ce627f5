"""Checks all of a control's evidence, trusting only the keys and the earlier head that the caller brings."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from functools import partial

from tieout.errors import EvidenceError, RunError
from tieout.evidence import canonical
from tieout.evidence.bundles import places_in, read_bundle
from tieout.evidence.chain import Head, entry_path, in_parallel, open_entry, sequence_of
from tieout.evidence.reader import run_files
from tieout.evidence.records.assurance import STAMPED_WITHIN, Assurance, Timestamp
from tieout.evidence.records.body import Body
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.run import Claim, Manifest, RunSummary, SealedCheck
from tieout.evidence.records.signed import Pointer
from tieout.evidence.retention import years_after
from tieout.evidence.signing import Keyring
from tieout.evidence.store import ReadableStore, digest_of
from tieout.evidence.timestamps import Authority
from tieout.model.period import CLOCK_TOLERANCE, stamp
from tieout.model.record import Record
from tieout.model.verdict import Validity
from tieout.model.words import counted

# A run's files are locked a little before its manifest is dated.
_LOCK_SLACK = timedelta(hours=12)


class Level(StrEnum):
    INVALID = "invalid"
    UNCHECKED = "unchecked"
    NOTICE = "notice"


class Finding(Record):
    level: Level
    path: str
    problem: str


class VerificationResult(Record):
    control_id: str
    status: Validity
    checkpoint: str | None  # the head of the chain, for the auditor to keep
    findings: tuple[Finding, ...]
    entries: int
    runs: int
    objects: int
    assurance: Assurance = Assurance()
    proves: tuple[str, ...] = ()  # what it does and does not, in sentences


@dataclass
class Verification:
    """Gathers what the checks of one control's evidence find."""

    control_id: str
    findings: list[Finding] = field(default_factory=list)
    entries: int = 0
    objects: int = 0
    head: Head | None = None
    manifests: dict[str, Manifest] = field(default_factory=dict)
    unsealed: set[str] = field(default_factory=set)  # runs that claimed an id and are not in the chain
    unread: set[str] = field(default_factory=set)  # runs in the chain whose manifest was not opened
    chain: Sequence[Entry[Body]] = ()  # the entries whose signatures hold
    assurance: Assurance = field(default_factory=Assurance)
    proves: Sequence[str] = ()

    @property
    def status(self) -> Validity:
        levels = {finding.level for finding in self.findings}
        if Level.INVALID in levels:
            return Validity.INVALID
        return Validity.COULD_NOT_CHECK if Level.UNCHECKED in levels else Validity.VALID

    def result(self) -> VerificationResult:
        return VerificationResult(
            control_id=self.control_id,
            status=self.status,
            checkpoint=str(self.head) if self.head else None,
            findings=tuple(self.findings),
            entries=self.entries,
            runs=len(self.manifests),
            objects=self.objects,
            assurance=self.assurance if self.status is Validity.VALID else Assurance(),
            proves=tuple(self.proves if self.status is Validity.VALID else ()),
        )

    def add(self, level: Level, path: str, problem: str) -> None:
        self.findings.append(Finding(level=level, path=path, problem=problem))

    def attempt(self, path: str, check: Callable[[], object]) -> None:
        """Runs a check, and keeps "it is wrong" apart from "I could not look"."""
        try:
            check()
        except EvidenceError as error:
            self.add(Level.INVALID, path, str(error))
        except (RunError, OSError) as error:
            self.add(Level.UNCHECKED, path, str(error))


def verify(
    store: ReadableStore,
    keyring: Keyring,
    control_id: str,
    kept: Head | None = None,
    holds_run: Callable[[RunSummary], bool] = lambda run: True,
    authority: Authority | None = None,
) -> Verification:
    """`kept` is the head that an earlier verification saw. `holds_run` says which runs the store must hold."""
    return _Verifier(store, keyring, control_id, holds_run).run(kept, authority)


class _Verifier:
    def __init__(
        self, store: ReadableStore, keyring: Keyring, control_id: str, holds_run: Callable[[RunSummary], bool]
    ) -> None:
        self._store, self._keyring, self._holds_run = store, keyring, holds_run
        self._result = Verification(control_id)
        # The chain first: a run that is sealed between the two listings is then seen whole.
        self._chain = store.listing("chain/")
        self._listing = {p: listed for p, listed in store.listing().items() if not p.startswith("chain/")}
        self._listing |= self._chain
        self._bound: set[str] = set()
        self._digests: dict[int, str] = {}
        self._entries: dict[int, Entry[Body]] = {}

    def run(self, kept: Head | None, authority: Authority | None) -> Verification:
        result = self._result
        places = sorted(place for path in self._chain if (place := sequence_of(path)))
        in_parallel(self._store, lambda place: result.attempt(entry_path(place), partial(self._entry, place)), places)
        self._links(places)
        self._times()
        result.chain = [entry for _, entry in sorted(self._entries.items())]
        self._stamps(authority)
        bundles = [(path, each) for path in self._chain if (each := places_in(path))]
        in_parallel(self._store, lambda bundle: result.attempt(bundle[0], partial(self._bundle, *bundle)), bundles)
        if kept and self._digests.get(kept.sequence) != kept.sha256:
            fate = "is another one now" if kept.sequence in self._digests else "is gone: the chain's tail was cut off"
            result.add(Level.INVALID, entry_path(kept.sequence), f"the entry of your checkpoint {fate}")
        runs = list(filter(self._holds_run, self._chained_runs()))
        in_parallel(self._store, lambda run: result.attempt(run.manifest.path, partial(self._run, run)), runs)
        self._leftovers()
        for path, listed in self._listing.items():
            if listed.hidden_by:
                result.add(Level.INVALID, path, f"the sealed version is hidden by {listed.hidden_by}")
        result.entries, result.objects = len(places), len(self._bound)
        result.findings.sort(key=lambda finding: (finding.level, finding.path))
        return result

    def _chained_runs(self) -> list[RunSummary]:
        return [entry.body for entry in self._entries.values() if isinstance(entry.body, RunSummary)]

    def _entry(self, place: int) -> None:
        path = entry_path(place)
        self._bound.add(path)
        content = self._store.read(path, self._listing[path].version_id)
        self._digests[place] = canonical.sha256(content)
        entry = self._entries[place] = open_entry(content, self._keyring, self._result.control_id, place)
        self._locked(path, entry)

    def _bundle(self, path: str, places: range) -> None:
        held = read_bundle(self._store, places, self._version(path))
        if [canonical.sha256(line) for line in held.values()] != [self._digests.get(place) for place in places]:
            raise EvidenceError("it is not a copy of the entries that it names")

    def _links(self, places: list[int]) -> None:
        result = self._result
        if not places:
            result.add(Level.INVALID, "chain/", f"there is no evidence at {self._store.location}")
            return
        for before, place in zip([0, *places], places, strict=False):
            entry = self._entries.get(place)
            if place != before + 1:
                result.add(Level.INVALID, entry_path(before + 1), f"the chain jumps from entry {before} to {place}")
            elif entry and (before == 0 or before in self._digests) and entry.previous != self._digests.get(before):
                result.add(Level.INVALID, entry_path(place), "it does not follow the entry before it")
        if places[-1] in self._digests:
            result.head = Head(places[-1], self._digests[places[-1]])

    def _times(self) -> None:
        """Report time that runs backwards. Before format 3 nothing refused such a clock, so it is only a notice."""
        latest = None
        for place, entry in sorted(self._entries.items()):
            if latest and entry.timestamp < latest - CLOCK_TOLERANCE:
                problem = f"time runs backwards: it is dated {stamp(entry.timestamp)}, after one of {stamp(latest)}"
                self._result.add(Level.INVALID if entry.format >= 3 else Level.NOTICE, entry_path(place), problem)
            latest = max(entry.latest_time, latest or entry.timestamp)

    def _stamps(self, authority: Authority | None) -> None:
        stamps = [(entry, entry.body) for entry in self._result.chain if isinstance(entry.body, Timestamp)]
        if stamps and not authority:
            problem = (
                f"{counted(len(stamps), 'time stamp was', 'time stamps were')} not checked: give `signing.timestamp`"
            )
            self._result.add(Level.NOTICE, "chain/", problem)
        elif authority:
            for entry, body in stamps:
                self._result.attempt(entry_path(entry.sequence), partial(self._stamp, entry, body, authority))

    def _stamp(self, entry: Entry[Body], body: Timestamp, authority: Authority) -> None:
        if body.entry >= entry.sequence or body.entry not in self._digests:
            raise EvidenceError(f"it stamps entry {body.entry}, which does not come before it")
        if stamp(authority.time_of(b64decode(body.token), self._digests[body.entry])) != stamp(body.time):
            raise EvidenceError("it states another time than its token has")
        if abs(entry.timestamp - body.time) > STAMPED_WITHIN:
            raise EvidenceError(
                f"the machine's clock said {stamp(entry.timestamp)} when the authority's said {stamp(body.time)}, "
                "so the dates up to here are false"
            )

    def _run(self, run: RunSummary) -> None:
        manifest = self._keyring.open(self._pointed(run.manifest), Manifest)
        self._result.manifests[run.run_id] = manifest
        claim = f"runs/{run.run_id}/claim.json"
        self._result.attempt(claim, partial(self._unbound, claim, Claim, run.run_id))
        for pointer in manifest.records:
            self._result.attempt(pointer.path, partial(self._record, pointer, manifest))
        for pointer in manifest.files:
            self._result.attempt(pointer.path, partial(self._file, pointer, manifest))
        self._locked(run.manifest.path, manifest)

    def _version(self, path: str) -> str | None:
        self._bound.add(path)
        if path not in self._listing:
            raise EvidenceError("it is missing")
        return self._listing[path].version_id

    def _pointed(self, pointer: Pointer) -> bytes:
        content = self._store.read(pointer.path, self._version(pointer.path))
        if canonical.sha256(content) != pointer.sha256:
            raise EvidenceError("its bytes are not those that were sealed")
        return content

    def _record(self, pointer: Pointer, manifest: Manifest) -> None:
        self._keyring.open(self._pointed(pointer), SealedCheck)
        self._locked(pointer.path, manifest)

    def _file(self, pointer: Pointer, manifest: Manifest) -> None:
        with self._store.open(pointer.path, self._version(pointer.path)) as stream:
            if digest_of(stream) != (pointer.sha256, pointer.bytes):
                raise EvidenceError("its bytes are not those that were sealed")
        self._locked(pointer.path, manifest)

    def _unbound(self, path: str, expected: type[Claim] | type[Manifest], run_id: str) -> None:
        """Checks a signed record that no digest points to."""
        record = self._keyring.open(self._store.read(path, self._version(path)), expected)
        if (record.control_id, record.run_id) != (self._result.control_id, run_id):
            raise EvidenceError("it belongs to another run")

    def _locked(self, path: str, sealed: Entry[Body] | Manifest) -> None:
        years = sealed.retention_years
        lock = self._store.lock(path, self._listing[path].version_id) if years else None
        if lock is None or not years:
            return
        due = years_after(sealed.timestamp, years)
        if lock.mode != "COMPLIANCE" or lock.until is None:
            raise EvidenceError(f"it has {f'a {lock.mode}' if lock.mode else 'no'} lock, not a COMPLIANCE lock")
        if lock.until < due - _LOCK_SLACK:
            raise EvidenceError(f"its lock ends on {lock.until:%Y-%m-%d}, short of {due:%Y-%m-%d}")

    def _leftovers(self) -> None:
        """Checks the objects that the chain does not lead to."""
        result, left = self._result, [path for path in self._listing if path not in self._bound]
        chained = {run.run_id for run in self._chained_runs()}
        manifests = run_files(left, "manifest")
        for run_id, path in run_files(left, "claim").items():
            if run_id in chained:
                continue
            result.attempt(path, partial(self._unbound, path, Claim, run_id))
            result.unsealed.add(run_id)
            if run_id in manifests:
                result.attempt(manifests[run_id], partial(self._unbound, manifests[run_id], Manifest, run_id))
                problem = (
                    "this run is not in the chain: its entry was removed, or never written (`tieout sync` adds it)"
                )
                result.add(Level.INVALID, manifests[run_id], problem)
            else:
                result.add(Level.NOTICE, path, "this run was started and never sealed")
        result.unread = chained - result.manifests.keys()
        for path in left:
            if path not in self._bound and "".join(path.split("/")[1:2]) not in result.unsealed | result.unread:
                result.add(Level.INVALID, path, "no signed record accounts for it")
