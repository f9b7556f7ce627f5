"""Tells a file's format from its first bytes, so that the wrong `type` gets a message which names the right one."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from tieout.errors import ControlError

ARCHIVES = ("gzip", "zip")
START_BYTES = 8192
_NAMES = {"parquet": "Parquet", "xlsx": "a workbook", "camt053": "camt.053", "mt940": "MT940", "csv": "delimited text"}
_OTHER_ARCHIVES = rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]"
_SIGNATURES = {
    rb"PAR1": "parquet",
    rb"\x1f\x8b": "gzip",
    rb"PK(\x03\x04|\x05\x06)": "zip",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel file: save it as xlsx, with no password, or save it as CSV",
    rb"%PDF": "a PDF: get the statement as CSV, xlsx, camt.053 or MT940",
    _OTHER_ARCHIVES: "an archive, but no gzip or zip: unpack it",
}
_TEXTS = {
    rb"\W*<.*(camt\.053|BkToCstmrStmt)": "camt053",
    rb"\W*<(\?xml|!doctype|html)": "XML or HTML, but no camt.053 statement: get it as CSV, xlsx, camt.053 or MT940",
    rb"(.*[\r\n{:])?\W*:25P?:.*[\r\n]:60[FM]?:": "mt940",
}


def format_of_start(start: bytes) -> str:
    """A side's `type`, an archive's, or else words on a format that no side reads."""
    known = (name for pattern, name in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL))
    letters = start.replace(b"\0", b"")
    texts = (name for pattern, name in _TEXTS.items() if re.match(pattern, letters, re.DOTALL | re.IGNORECASE))
    return next(known, None) or next(texts, "csv")


def format_of(file: Path) -> str:
    with file.open("rb") as stream:
        found = format_of_start(stream.read(START_BYTES))
    if found == "zip":
        names = []
        with suppress(zipfile.BadZipFile, NotImplementedError), zipfile.ZipFile(file) as archive:  # unpacking says so
            names = archive.namelist()
        if "[Content_Types].xml" in names or "mimetype" in names:
            is_xlsx = any(re.fullmatch(r"xl/workbook\w*\.xml", name) for name in names)
            return "xlsx" if is_xlsx else "an office document, but no xlsx: save it as xlsx, or save it as CSV"
    return found


def require_format(found: str, wanted: str, name: str) -> None:
    if found != wanted:
        fix = f"give `type: {found}`, or a `path` that leaves it out"
        raise ControlError(f"{name} is {_NAMES[found]}: {fix}" if found in _NAMES else f"{name} is {found}")
