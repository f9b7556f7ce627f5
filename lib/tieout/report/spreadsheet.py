"""CSV that is safe to open in a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from tieout.model.record import Record

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def safe_cell(value: object) -> str:
    """The value as text, with a leading apostrophe if a spreadsheet would run it as a formula."""
    text = (
        "" if value is None else json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
    )
    risky = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Record]) -> int:
    # Every cell is quoted, or a spreadsheet that splits on semicolons would start a new cell inside one.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    count = 0
    for count, row in enumerate(map(Record.document, rows), 1):  # noqa: B007
        writer.writerow([safe_cell(row.get(name)) for name in columns])
    return count
