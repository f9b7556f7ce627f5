"""CSV that is safe to open in a spreadsheet."""

import csv
import json
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from tieout.model.discrepancy import Discrepancy
from tieout.model.plan import ROLES

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def safe_cell(value: object) -> str:
    """The value as text, with a leading apostrophe if a spreadsheet would run it as a formula."""
    text = (
        "" if value is None else json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
    )
    risky = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> int:
    # Every cell is quoted, or a spreadsheet that splits on semicolons would start a new cell inside one.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(map(safe_cell, columns))
    count = 0
    for count, row in enumerate(rows, 1):  # noqa: B007
        writer.writerow([safe_cell(row.get(name)) for name in columns])
    return count


def write_discrepancies(file: TextIO, columns: Sequence[str], found: Iterable[Discrepancy]) -> int:
    """After `columns` come each compared column's two cells. Their names are known only after the last row, so the
    rows wait in a temporary file."""
    names: dict[str, None] = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as waiting:
        for each in found:
            sides = zip(ROLES, (each.source_row or {}, each.target_row or {}), strict=True)
            cells = {f"{role}.{name}": value for role, row in sides for name, value in row.items()}
            names |= dict.fromkeys(each.source_row or each.target_row or ())
            print(json.dumps(each.document() | cells), file=waiting)
        waiting.seek(0)
        paired = (f"{role}.{name}" for name in names for role in ROLES)
        return write_csv(file, [*columns, *paired], map(json.loads, waiting))
