"""The work area beside the Delta tables: classified keys on their way to the table, and a long run's saved chunks."""

import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import BaseFileLock, FileLock, Timeout

from tieout.errors import TieoutError
from tieout.evidence.records.read_point import ReadPoints
from tieout.model.numbers import ZERO
from tieout.model.period import now
from tieout.model.scope import Key
from tieout.model.totals import Totals
from tieout.runtime.location import Location
from tieout.tables.reading import batches

log = logging.getLogger(__name__)
_ABANDONED_AFTER = timedelta(days=3)


@dataclass(frozen=True)
class KeyFolder:
    """A folder of classified keys, less the classes that another folder has looked into."""

    folder: str
    without: tuple[str, ...] = ()


@dataclass(frozen=True)
class JoinFindings:
    """What a join found."""

    parts: tuple[KeyFolder, ...] = ()
    tallies: dict[str, int] = field(default_factory=dict)
    tolerated_amount: Decimal = ZERO
    rows_fetched: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class FinishedChunk:
    """One chunk's totals and discrepancies: all that must be saved for a later attempt to use it."""

    folder: str
    totals: tuple[Totals, Totals]
    strategy: str
    reason: str | None
    staged: JoinFindings
    read_points: ReadPoints
    statements: dict[str, list[str]] = field(default_factory=dict)
    further: dict[str, tuple[Totals, Totals]] = field(default_factory=dict)  # of each amount but the first


class WorkArea:
    """A control's work in progress. `own` is the folder of one attempt."""

    def __init__(self, output: Location, control_id: str) -> None:
        self._root = output / "_work" / control_id
        self.own = self._root / f"{now():%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"
        self.saved_chunks = 0  # chunks in `own` that a later attempt may want
        self.is_alone = True  # no other live attempt can be using the chunks that this one has
        self._locks: dict[str, BaseFileLock] = {}

    def new_folder(self) -> Location:
        return self.own / uuid.uuid4().hex[:8]

    def resume_folder(self, key: str) -> Location:
        """Where the attempts that have this resume key save their chunks."""
        return self._root / f"resume-{key[:32]}"

    def hold(self, key: str) -> bool:
        """Takes the saved chunks of this resume key, unless a live attempt has them. Where there are no locks, as on
        S3, attempts share them, and leave their folders to be removed days later."""
        if key not in self._locks:
            try:
                if self._root.on_s3:
                    raise NotImplementedError
                self._locks[key] = FileLock(f"{self.resume_folder(key).uri}.lock").acquire(timeout=0).lock
            except Timeout:
                return False
            except (NotImplementedError, OSError):
                self.is_alone = False
        return True

    def let_go(self) -> None:
        while self._locks:
            _, lock = self._locks.popitem()
            Path(lock.lock_file).unlink(missing_ok=True)
            lock.release()

    def erase(self, is_affected: Callable[[Location], bool]) -> None:
        """Remove those of the attempts' folders that are affected. Saved chunks may point into them, so all of those
        go first. A run that is using such a folder ends in an error."""
        folders = [place for place, found in self._root.entries() if not found.is_file]
        if affected := list(filter(is_affected, folders)):
            for folder in (*(folder for folder in folders if folder.name.startswith("resume-")), *affected):
                folder.remove()

    def clear(self, *folders: Location) -> None:
        """Removes the folders, and what killed runs left days ago. A failure here changes no verdict."""
        try:
            stale = f"{now() - _ABANDONED_AFTER:%Y%m%dT%H%M%S}"
            old = [place for place, _ in self._root.entries() if place.name[0].isdigit() and place.name < stale]
            for folder in (*folders, *old):
                folder.remove()
        except (OSError, TieoutError) as error:
            log.warning("could not clear %s: %s", self._root.uri, error)


@contextmanager
def scratch_in(output: Location, control_id: str) -> Iterator[Location]:
    """A work folder like a run's. The folders above it that had to be made are removed with it."""
    own = WorkArea(output, control_id).own
    made = [] if own.on_s3 else [folder for folder in Path(own.uri).parents if not folder.exists()]
    try:
        yield own
    finally:
        with suppress(OSError, TieoutError):
            own.remove()
            for folder in made:
                folder.rmdir()


def keys_of_class(folder: Location, kind: str, columns: list[str]) -> Iterator[Key]:
    for table in batches((file.open() for file in folder.parquet_files()), ["class", *columns]):
        wanted = table.filter(pc.equal(table["class"], kind))
        yield from (tuple(map(str, key)) for key in zip(*(wanted[name].to_pylist() for name in columns), strict=True))


def rows_in(folder: Location) -> int:
    total = 0
    with suppress(FileNotFoundError):
        for place in folder.parquet_files():
            with place.open() as file:
                total += pq.read_metadata(file).num_rows
    return total
