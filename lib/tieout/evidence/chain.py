"""A control's history: numbered, signed entries, each holding the digest of the one before.

A place is claimed by a conditional put, so racing writers queue up and cannot fork it.
"""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, TypeVar

from tieout.errors import EvidenceError, RunError
from tieout.evidence import canonical
from tieout.evidence.bundles import bundle_path, bundles_of, read_bundle, stored_bundles
from tieout.evidence.records.body import Body
from tieout.evidence.records.entry import Entries, Entry
from tieout.evidence.records.signed import Pointer
from tieout.evidence.signing import Keyring, Signer
from tieout.evidence.store import ReadableStore, Store, StoredObject
from tieout.model.period import stamp
from tieout.model.record import JsonObject

_T = TypeVar("_T")
_R = TypeVar("_R")
_MAX_RACES = 200


class Head(NamedTuple):
    """The last entry of a chain. Whoever keeps it can later show that nothing up to it was removed or rewritten."""

    sequence: int
    sha256: str | None

    def __str__(self) -> str:
        return f"{self.sequence}:{self.sha256}"


def entry_path(sequence: int) -> str:
    return f"chain/{sequence:08}.json"


def sequence_of(path: str) -> int | None:
    match = re.fullmatch(r"chain/(\d{8})\.json", path)
    return int(match[1]) if match else None


def in_parallel(store: ReadableStore, work: Callable[[_T], _R], items: Iterable[_T]) -> list[_R]:
    if store.readers == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(store.readers) as pool:
        return list(pool.map(work, items))


def open_entry(content: bytes, keyring: Keyring, control_id: str, sequence: int) -> Entry[Body]:
    entry: Entry[Body] = keyring.open(content, Entry)
    if (entry.control_id, entry.sequence) != (control_id, sequence):
        raise EvidenceError(f"it is entry {entry.sequence} of {entry.control_id}, out of its place")
    return entry


class Chain:
    """Reads and verifies a control's entries, and adds new ones."""

    def __init__(self, store: ReadableStore, keyring: Keyring, control_id: str) -> None:
        self._store, self._keyring, self._control_id = store, keyring, control_id
        self.entries = Entries()
        self.pointers: list[Pointer] = []
        self.listing: dict[str, StoredObject] = {}  # as of the last refresh
        self.refresh()
        self.length_when_opened = len(self.entries)

    @property
    def head(self) -> Head:
        return Head(len(self.pointers), self.pointers[-1].sha256 if self.pointers else None)

    def refresh(self) -> None:
        """Reads the entries that others have added since."""
        listing = self.listing = self._store.listing("chain/")
        last = max((sequence_of(path) or 0 for path in listing), default=0)
        bundled = self._bundled(last - 1)  # the head is always read from its own place

        def fetch(sequence: int) -> tuple[Entry[Body], Pointer]:
            path = entry_path(sequence)
            # A listing may miss an entry that is written while it runs.
            version = listing[path].version_id if path in listing else None
            try:
                content = (bundled.get(sequence) if path in listing else None) or self._store.read(path, version)
                entry = open_entry(content, self._keyring, self._control_id, sequence)
            except EvidenceError as error:
                raise EvidenceError(
                    f"{self._store.location}/{path}: {error}. After a change of key, list the old one under "
                    "`signing.keyring`; otherwise see `tieout verify`"
                ) from None
            return entry, Pointer(path=path, sha256=canonical.sha256(content), bytes=len(content), version_id=version)

        wanted = range(len(self.entries) + 1, min(last, 2 * len(listing)) + 1)
        for entry, pointer in in_parallel(self._store, fetch, wanted):
            if entry.previous != self.head.sha256:
                raise EvidenceError(f"{pointer.path} does not follow the entry before it: see `tieout verify`")
            self.entries.add(entry)
            self.pointers.append(pointer)

    def append(self, signer: Signer, body: Body, once: str | None, clock: Callable[[], datetime]) -> Entry[Body]:
        """Adds an entry. If one with the same `once` exists, whoever wrote it, that one is returned instead."""
        assert isinstance(self._store, Store)
        for _ in range(_MAX_RACES):
            if once and (existing := self.entries.find(once)):
                return existing
            fields: JsonObject = {
                "control_id": self._control_id,
                "sequence": self.head.sequence + 1,
                "previous": self.head.sha256,
                "timestamp": stamp(clock()),
                "retention_years": self._store.retention_years,
                "kind": body.entry_kind.value,
                "once": once,
                "body": body.document(),
            }
            entry: Entry[Body] = signer.sign(Entry, **fields, **signer.countersignature(fields))
            if pointer := self._store.create(entry_path(entry.sequence), entry.content):
                self.entries.add(entry)
                self.pointers.append(pointer)
                self._bundle(self._store)
                return entry
            self.refresh()
        raise RunError(f"lost {_MAX_RACES} races for a place in the chain: too many runs at once")

    def _bundled(self, length: int) -> dict[int, bytes]:
        """The unread entries up to that place, as far as bundles have them."""
        wanted = [places for places in stored_bundles(length, self.listing) if places[-1] > len(self.entries)]

        def fetch(places: range) -> dict[int, bytes]:
            return read_bundle(self._store, places, self.listing[bundle_path(places)].version_id)

        return {place: line for each in in_parallel(self._store, fetch, wanted) for place, line in each.items()}

    def _bundle(self, store: Store) -> None:
        """Writes the bundles that are due, where requests are dear. One that fails is left to the next writer."""
        for places in bundles_of(len(self.entries)) if store.readers > 1 else ():
            if (path := bundle_path(places)) not in self.listing:
                with suppress(RunError):
                    written = store.create(path, b"\n".join(self.entries[place].content for place in places))
                    self.listing[path] = StoredObject(written.version_id if written else None)
