"""The audit pack: a zip file of evidence and of pages made from it, under one signed list of digests."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from tieout.errors import EvidenceError
from tieout.evidence import canonical
from tieout.evidence.records.pack_index import PackIndex, PackScope
from tieout.evidence.signing import Keyring, Signer
from tieout.evidence.store import ReadableStore, StoredObject, digest_of
from tieout.model.period import stamp
from tieout.model.record import JsonObject

INDEX, EVIDENCE = "pack.json", "evidence/"
MAX_MEMBERS = 500_000
_MAX_EXPANSION = 200  # times the pack's own size, and some to spare for small ones
_SPARE_BYTES = 64 << 20
# zipfile raises each of these for some damage or other.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
    OSError,
    OverflowError,
)


def write_pack(
    out: Path,
    store: ReadableStore,
    paths: Mapping[str, StoredObject],
    pages: Mapping[str, bytes | Path],
    signer: Signer,
    scope: PackScope,
) -> None:
    """Writes the evidence at `paths`, the pages and their signed index. The file appears whole or not at all."""
    draft = out.with_name(f".{out.name}.partial")
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as pack:
            for path, listed in sorted(paths.items()):
                with (
                    store.open(path, listed.version_id) as original,
                    pack.open(EVIDENCE + path, "w", force_zip64=True) as copy,
                ):
                    shutil.copyfileobj(original, copy)
            digests: JsonObject = {}
            for name, content in pages.items():
                pack.write(content, name) if isinstance(content, Path) else pack.writestr(name, content)
                with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as page:
                    digests[name] = digest_of(page)[0]
            pack.writestr(INDEX, signer.sign(PackIndex, scope, timestamp=stamp(scope.as_of), pages=digests).content)
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


class Pack(ReadableStore):
    """Reads the evidence inside a pack, and extracts nothing to disk."""

    def __init__(self, file: Path) -> None:
        self.location = str(file)
        with readable():
            self._zip = zipfile.ZipFile(file)
        members = [member for member in self._zip.infolist() if not member.filename.endswith("/")]
        self._names = {member.filename for member in members}
        if (
            len(members) > MAX_MEMBERS
            or sum(m.file_size for m in members) > _MAX_EXPANSION * file.stat().st_size + _SPARE_BYTES
        ):
            raise EvidenceError("it has more files, or unpacks to more bytes, than an audit pack can")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise EvidenceError("it uses a compression that tieout does not write")
        if len(self._names) != len(members):
            raise EvidenceError("it has two files of one name, so a viewer might show another than was checked")

    def listing(self, prefix: str = "") -> dict[str, StoredObject]:
        return {
            name.removeprefix(EVIDENCE): StoredObject() for name in self._names if name.startswith(EVIDENCE + prefix)
        }

    def open(self, path: str, version_id: str | None = None) -> IO[bytes]:
        return self.member(EVIDENCE + path)

    def member(self, name: str) -> IO[bytes]:
        if name not in self._names:
            raise EvidenceError(f"{name} is missing")
        with readable():  # read through once, so that damage shows here and not in a caller
            with self._zip.open(name) as trial:
                digest_of(trial)
            return self._zip.open(name)

    def index(self, keyring: Keyring) -> PackIndex:
        """The signed index, once every page has been checked against it."""
        with self.member(INDEX) as file:
            index = keyring.open(file.read(canonical.MAX_DOCUMENT_BYTES + 1), PackIndex)
        for name, sha256 in index.pages.items():
            with self.member(name) as file:
                if digest_of(file)[0] != sha256:
                    raise EvidenceError(f"{name} is not what was packed")
        if strangers := {name for name in self._names if not name.startswith(EVIDENCE)} - {INDEX, *index.pages}:
            raise EvidenceError(f"{min(strangers)[:200]} was added after the pack was signed")
        return index


@contextmanager
def readable() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise EvidenceError(f"it is not a sound zip file ({type(error).__name__})") from None
