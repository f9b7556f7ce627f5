"""Guesses the kinds of a sheet's columns from its first rows, for `tieout init`."""

import re
from collections.abc import Sequence

from tieout.connectors.sheets.sheet import Sheet
from tieout.model import cells
from tieout.model.plan import Kind

_ROWS = 500
_OF_DATES = re.compile(r"(?i)da[ty]|tag$|book|_on$|_at$")


def likely_kinds(sheet: Sheet) -> dict[str, Kind]:
    block = next(sheet.blocks({}), sheet.block([]))[:_ROWS]
    kinds, marks = {}, {}
    for at, name in enumerate(sheet.heading.columns):
        written = (cell.strip() for cell in block[at].to_pylist() if cell is not None)
        texts = [text for text in written if text not in ("", *sheet.settings.null_values)]
        # A last cell that is unlike the others may be a total's, and reading it will say so.
        if name and (kind := _kind(sheet, name, texts) or (_kind(sheet, name, texts[:-1]) if len(texts) > 2 else None)):
            kinds[name] = kind
            marks[name] = {mark for mark in cells.DECIMAL_MARKS if all(cells.amount(text, mark) for text in texts)}
    # A reference such as 1875.6094 is not a number in a file whose amounts have commas.
    usual = max(cells.DECIMAL_MARKS[::-1], key=lambda mark: sum(mark in own for own in marks.values()))
    return {name: kind for name, kind in kinds.items() if kind is not Kind.DECIMAL or usual in (marks[name] or usual)}


def _kind(sheet: Sheet, name: str, texts: Sequence[str]) -> Kind | None:
    """Figures with a leading zero, or with letters and no fraction, are a code."""
    if not texts:
        return None
    dated = any(all(sheet.settings.moment(text, order) for text in texts) for order in cells.DATE_ORDERS)
    if dated and (_OF_DATES.search(name) or not all(text.isdigit() for text in texts)):
        return Kind.TIMESTAMP
    coded = any(re.fullmatch(r"0[0-9].*|[^\W\d]+-?[0-9]+|[0-9]+[^\W\d]+", text) for text in texts)
    return Kind.DECIMAL if not coded and all(map(cells.usual_marks, texts)) else None
