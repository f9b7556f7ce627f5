"""Where one control's evidence lives. Nothing is ever replaced."""

import glob
import hashlib
import io
import os
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

from tieout.errors import EvidenceError, RunError
from tieout.evidence.canonical import MAX_DOCUMENT_BYTES
from tieout.evidence.records.signed import Pointer

_BLOCK = 1 << 20


@dataclass(frozen=True)
class StoredObject:
    """An object as it was first written, and whatever has been laid over it since."""

    version_id: str | None = None
    hidden_by: str | None = None


@dataclass(frozen=True)
class Lock:
    mode: str | None
    until: datetime | None


def digest_of(stream: IO[bytes]) -> tuple[str, int]:
    """Reads a stream from its start to its end, and returns its SHA-256 and its size."""
    digest = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
    return digest, stream.seek(0, os.SEEK_END)


class ReadableStore(ABC):
    """A place from which evidence can be read: a store, or an audit pack."""

    location: str
    readers = 1  # how many objects are worth fetching at once

    @abstractmethod
    def listing(self, prefix: str = "") -> dict[str, StoredObject]: ...

    @abstractmethod
    def open(self, path: str, version_id: str | None = None) -> IO[bytes]:
        """Raises EvidenceError if there is no such object."""

    def lock(self, path: str, version_id: str | None) -> Lock | None:
        """None where this kind of store has no locks."""
        return None

    def read(self, path: str, version_id: str | None = None) -> bytes:
        """Reads a record. It stops just past the size of the largest that can be valid."""
        with self.open(path, version_id) as stream:
            return stream.read(MAX_DOCUMENT_BYTES + 1)


class Store(ReadableStore):
    """A place to which evidence can also be added."""

    retention_years: int | None = None  # None: not write-once

    @abstractmethod
    def preflight(self) -> None:
        """Refuses a place that could not keep evidence, and writes nothing."""

    @abstractmethod
    def try_write(self) -> str:
        """Goes as far towards storing an object as it can without leaving one, and says how far that was."""

    @abstractmethod
    def _create(self, path: str, body: IO[bytes], sha256: str, size: int) -> StoredObject | None:
        """None if the path is taken."""

    def create(self, path: str, content: bytes | IO[bytes]) -> Pointer | None:
        """Writes, reads back, and returns a pointer to the object; None if the path is taken."""
        body = io.BytesIO(content) if isinstance(content, bytes) else content
        sha256, size = digest_of(body)
        body.seek(0)
        written = self._create(path, body, sha256, size)
        if written is None:
            return None
        with self.open(path, written.version_id) as stored:
            if digest_of(stored) != (sha256, size):
                raise RunError(f"{self.location}/{path} does not read back as it was written")
        return Pointer(path=path, sha256=sha256, bytes=size, version_id=written.version_id)

    def put(self, path: str, content: bytes | IO[bytes]) -> Pointer:
        pointer = self.create(path, content)
        if pointer is None:
            raise RunError(f"{self.location}/{path} exists already, and evidence is never replaced")
        return pointer


def require_hard_links(folder: Path, setting: str) -> None:
    """The folder store and delta-rs both put a file in its place by a hard link, so that two writers cannot."""
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".") as draft:
        try:
            os.link(draft.name, linked := f"{draft.name}.linked")
        except OSError as error:
            raise RunError(
                f"{setting}: {folder} takes no hard link ({error.strerror}). A Databricks Volume and a mounted bucket "
                "take none: give s3://…, or a folder on a disk"
            ) from None
        Path(linked).unlink()


class FolderStore(Store):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.location = str(folder)

    def preflight(self) -> None:
        nearest = self._nearest()
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise RunError(f"cannot write evidence under {nearest}: make it a folder that this user may write to")
        require_hard_links(nearest, "output.evidence")

    def _nearest(self, inner: str = "") -> Path:
        folder = self._folder / inner
        return next(path for path in (folder, *folder.parents) if path.exists())

    def try_write(self) -> str:
        for folder in {self._nearest(inner) for inner in ("chain", "runs")}:
            require_hard_links(folder, "output.evidence")
        return "a file was written there and removed (a folder is not write-once)"

    def listing(self, prefix: str = "") -> dict[str, StoredObject]:
        """Work with texts: making a Path for each file of a long chain is slow."""
        root, paths = f"{self._folder}/", list[str]()
        for top in glob.iglob(f"{glob.escape(root + prefix)}*", include_hidden=True):  # noqa: PTH207
            below = (f"{folder}/{file}" for folder, _, files in os.walk(top) for file in files)
            paths += below if os.path.isdir(top) else [top]  # noqa: PTH112
        shown = (path.removeprefix(root) for path in paths if not path.rpartition("/")[2].startswith("."))
        return dict.fromkeys(shown, StoredObject())

    def open(self, path: str, version_id: str | None = None) -> IO[bytes]:
        try:
            return (self._folder / path).open("rb")
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise EvidenceError("it is missing") from None

    def _create(self, path: str, body: IO[bytes], sha256: str, size: int) -> StoredObject | None:
        final = self._folder / path
        final.parent.mkdir(parents=True, exist_ok=True)
        # A hard link appears whole or not at all, and fails if the name is taken.
        draft = final.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("xb") as file:
                shutil.copyfileobj(body, file, _BLOCK)
                file.flush()
                os.fsync(file.fileno())
            os.link(draft, final)
        except FileExistsError:
            return None
        finally:
            draft.unlink(missing_ok=True)
        folder = os.open(final.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return StoredObject()
