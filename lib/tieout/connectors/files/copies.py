"""Private copies of a side's files, unpacked, so that each digest is of exactly the bytes that are compared."""

import gzip
import hashlib
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tieout.connectors.files.formats import ARCHIVES, format_of
from tieout.connectors.files.listing import Listing, why_left_out
from tieout.errors import ControlError
from tieout.evidence.records.inventory import InputFile, LeftOut

MAX_FILES = 10_000
MAX_FILE_BYTES, MAX_SIDE_BYTES = 2 * 2**30, 16 * 2**30
MAX_NESTING = 2
MAX_RATIO, _ANY_RATIO_UP_TO = 200, 64 * 2**20
_BLOCK = 2**20
_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


@dataclass(frozen=True)
class Copy:
    name: str
    path: Path
    format: str
    record: InputFile


class Copies:
    """Refuses what is past a limit as soon as that shows: from the listing, or from an archive's own index."""

    def __init__(self, setting: str) -> None:
        self._setting = setting
        self._folder = tempfile.TemporaryDirectory(prefix="tieout-", ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)
        self.files: list[Copy] = []
        self.archives: list[InputFile] = []
        self.left_out: list[LeftOut] = []
        self._bytes = self._count = 0

    def take(self, listing: Listing) -> None:
        self.left_out += listing.left_out
        self._require_room([(file.name, file.size) for file in listing.files])
        for file in listing.files:
            with file.location.open() as original:
                self._add(file.name, original, max(_ANY_RATIO_UP_TO, MAX_RATIO * file.size), 0)
        if not self.files:
            raise ControlError(f"{self._setting}: {self.archives[0].name} holds no file to read")

    def close(self) -> None:
        self._folder.cleanup()

    def _require_room(self, sizes: list[tuple[str, int]]) -> None:
        if large := [name for name, size in sizes if size > MAX_FILE_BYTES]:
            raise ControlError(f"{self._setting}: {large[0]} is over 2 GiB: split it, or convert it to Parquet")
        if self._count + len(sizes) > MAX_FILES or self._bytes + sum(size for _, size in sizes) > MAX_SIDE_BYTES:
            raise ControlError(
                f"{self._setting} has over {MAX_FILES:,} files or 16 GiB: give a pattern that matches fewer"
            )

    def _add(self, name: str, content: IO[bytes], room: int, depth: int) -> int:
        """Returns how many bytes it came to, of which there is `room` for so many."""
        path, digest, size = self.folder / str(self._count), hashlib.sha256(), 0
        with path.open("wb") as copy:
            while block := content.read(_BLOCK):
                size += copy.write(block)
                digest.update(block)
                require_ratio(name, size, room)
                self._require_room([(name, size)])
        self._count, self._bytes = self._count + 1, self._bytes + size
        record, found = InputFile(name=name, bytes=size, sha256=digest.hexdigest()), format_of(path)
        if found not in ARCHIVES:
            self.files.append(Copy(name, path, found, record))
            return size
        if depth == MAX_NESTING:
            raise ControlError(f"{name} is an archive inside {MAX_NESTING} others: unpack it")
        self.archives.append(record)
        try:
            return (
                self._unpack(name, path, room, depth + 1)
                if found == "zip"
                else self._gunzip(name, path, room, depth + 1)
            )
        except _DAMAGED as error:
            raise ControlError(f"{name} is a damaged or cut-off {found} file ({error}): get it again") from None
        finally:
            path.unlink()

    def _gunzip(self, name: str, path: Path, room: int, depth: int) -> int:
        with gzip.open(path) as content:
            return self._add(f"{name}/{Path(name).stem}", content, room, depth)  # type: ignore[arg-type]

    def _unpack(self, name: str, path: Path, room: int, depth: int) -> int:
        """A member's name is only ever a label, and never a path to write to."""
        with zipfile.ZipFile(path) as archive:
            members, size = [member for member in archive.infolist() if not member.is_dir()], 0
            self._require_room([(f"{name}/{member.filename}", member.file_size) for member in members])
            require_ratio(name, sum(member.file_size for member in members), room)
            for member in members:
                inner = member.filename.replace("\\", "/").removeprefix("./")
                if why := why_left_out(inner, member.file_size):
                    self.left_out.append(LeftOut(name=f"{name}/{inner}", why=why))
                elif member.flag_bits & 1:
                    raise ControlError(f"{name} needs a password: unpack it")
                else:
                    with archive.open(member) as content:
                        size += self._add(f"{name}/{inner}", content, room - size, depth)
            return size


def require_ratio(name: str, size: int, room: int) -> None:
    if size > room:
        raise ControlError(f"{name} unpacks to over {MAX_RATIO} times its size: if that is right, unpack it yourself")
