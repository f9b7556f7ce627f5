"""Finds the files that a `path` names: one file, all under a folder, or all that match a pattern."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pyarrow import fs

from tieout.errors import RunError
from tieout.evidence.records.inventory import LeftOut
from tieout.runtime.location import Location

MARKER = "it is a writer's marker or checksum"
_PATTERN = re.compile(r"[*?\[]")
_REASONS = {
    r"(^|/)(_SUCCESS|_metadata|_common_metadata|\.DS_Store|Thumbs\.db|_(started|committed)_\w+)$"
    r"|(^|/)(__MACOSX|_spark_metadata)/|(\.(crc|md5|sha1|sha256|sig)|_\$folder\$)$": MARKER,
    r"(^|/)(\.|~\$|_[^/=]*(/|$))": "its name marks it as hidden",
    r"\.(_COPYING_|tmp|filepart|crdownload)$": "its name marks it as unfinished",
    r"(?i)(^|/)(readme|license)(\.txt|\.rst)?$|\.(pdf|md|docx?|png|jpe?g|log)$": "it is a document, and no table",
}
_Entry = tuple[Location, fs.FileInfo]


@dataclass(frozen=True)
class File:
    name: str  # below the path's folder
    location: Location
    size: int


@dataclass(frozen=True)
class Listing:
    root: Location
    files: list[File]
    left_out: list[LeftOut]
    digest: str  # of every name, size and time

    @property
    def is_one_file(self) -> bool:
        return [file.location.path for file in self.files] == [self.root.path]


def is_pattern(path: str) -> bool:
    return bool(_PATTERN.search(path))


def why_left_out(name: str, size: int) -> str | None:
    """Say why a file that was found in a folder is not read. Return None if it is read."""
    why = next((why for pattern, why in _REASONS.items() if re.search(pattern, name)), None)
    return why or (None if size else "it is empty")


def listing_of(path: str, setting: str) -> Listing:
    """Raises RunError if there is no file to read, since it may yet come."""
    root = Location(path.rstrip("/"))
    found = root.entries(recursive=True)
    if not found and is_pattern(path):
        parts = root.uri.split("/")
        fixed = next(at for at, part in enumerate(parts) if is_pattern(part))
        root = Location("/".join(parts[:fixed]))
        found = sorted(dict(_matching(root, parts[fixed:])).items(), key=lambda entry: entry[0].path)
    found = [(place, info) for place, info in found if info.type != fs.FileType.Directory]
    files, left_out = [], []
    for place, info in found:
        name = place.path.removeprefix(root.path).lstrip("/")
        if not info.is_file:
            left_out.append(LeftOut(name=name, why="it is a broken link, or no ordinary file"))
        elif name and (why := why_left_out(name, info.size)):
            left_out.append(LeftOut(name=name, why=why))
        else:
            files.append(File(name or place.name, place, info.size))
    if not files:
        but = f", but for {left_out[0].name}, and {left_out[0].why}" if left_out else ""
        raise RunError(f"{setting}: there is no file at {path}{but}")
    facts = [(info.path, info.size, info.mtime_ns) for _, info in found]
    return Listing(root, files, left_out, hashlib.sha256(repr(facts).encode()).hexdigest())


def _matching(folder: Location, parts: Sequence[str]) -> Iterator[_Entry]:
    """`**` stands for any number of folders. All that is in a matching folder matches."""
    first, *rest = parts
    if first == "**":
        yield from _matching(folder, rest or ["*"])
    for place, info in folder.entries():
        if first == "**":
            yield from _matching(place, parts) if info.type == fs.FileType.Directory else ()
        elif fnmatchcase(place.name, first):
            if not rest:
                yield from place.entries(recursive=True) if info.type == fs.FileType.Directory else [(place, info)]
            elif info.type == fs.FileType.Directory:
                yield from _matching(place, rest)


def notes_on(left_out: Sequence[LeftOut], role: str) -> list[str]:
    """Names the files that someone might have expected to be read."""
    return some([f"the {role}'s file {each.name} was left out: {each.why}" for each in left_out if each.why != MARKER])


def some(notes: Sequence[str], most: int = 5) -> list[str]:
    more = [f"{len(notes) - most:,} more like these are in the evidence's inputs.json"] if len(notes) > most else []
    return [*notes[:most], *more]
