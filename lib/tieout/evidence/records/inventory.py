"""What became of each file of a side, and of each of its lines. A run seals it as `inputs.json`."""

from datetime import date

from tieout.model.plan import Role
from tieout.model.record import Record

INPUTS_FILE = "inputs.json"


class Omission(Record):
    """Lines that are in no row."""

    first_line: int
    last_line: int
    why: str


class InputFile(Record):
    """A file that was read. One in an archive is named `archive.zip/file.csv`, with the digest of its content."""

    name: str
    bytes: int
    sha256: str | None = None
    footer_sha256: str | None = None  # in its place, where a side of Parquet files is too large to read twice
    sheet: str | None = None
    encoding: str | None = None
    rows: int | None = None  # None for an archive
    lines: int | None = None
    omitted_lines: dict[str, int] | None = None  # by their reason
    omitted: tuple[Omission, ...] | None = None


class LeftOut(Record):
    name: str
    why: str


class Gap(Record):
    """Two statements of an account, of which the second does not go on from the first."""

    first_day: date
    last_day: date
    fails: bool  # if not, only their numbers skip
    finding: str


class Inventory(Record):
    files: tuple[InputFile, ...]
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...]  # what a reader of the result should know of them
    gaps: tuple[Gap, ...] | None = None  # of bank statements


class Inputs(Record):
    sides: dict[Role, Inventory]
