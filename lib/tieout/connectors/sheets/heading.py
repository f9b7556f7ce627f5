"""Finds a sheet's heading among its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tieout.connectors.connector import OpenChoiceError
from tieout.connectors.files import folders
from tieout.connectors.sheets.settings import SheetOptions
from tieout.errors import ControlError
from tieout.model import cells
from tieout.sql.schema import loosely

LOOKED_AT_ROWS = 200
NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Heading:
    line: int  # 0 if the file has none
    cells: list[str]  # as the file has them
    names: list[str]  # "" where a column has none
    named: int  # how many of the expected names it has
    fit: int  # how well the rows agree with it, to tell one delimiter from another
    above: list[NumberedRow]

    @property
    def repeated(self) -> list[str]:
        return [name for name, times in Counter(self.names).items() if name and times > 1]

    @property
    def has_values(self) -> bool:
        """Whether some cell is a number or a date, as in a row of data."""
        dates = (cells.moment(name, order) for name in self.names for order in cells.DATE_ORDERS)
        return any(map(cells.usual_marks, self.names)) or any(dates)

    @property
    def columns(self) -> list[str]:
        """List the column names, with each repeated name numbered."""
        repeated, names = self.repeated, self.names
        return [
            f"{name} ({names[: at + 1].count(name)})" if name in repeated else name for at, name in enumerate(names)
        ]


def heading_in(rows: Sequence[NumberedRow], settings: SheetOptions, expected: Collection[str]) -> Heading:
    """The first row that names most of the expected columns; failing that, the first as full as the data rows.

    `rows` are not empty, and start at any `header_line`."""
    wanted = {loosely(name).removesuffix("_(1)").removesuffix("_(2)") for name in expected}

    def filled(row: NumberedRow) -> int:
        return sum(bool(cell.strip()) for cell in row[1])

    def named(row: NumberedRow) -> int:
        return len(wanted & {loosely(_name(cell)) for cell in row[1]})

    def fit(width: int) -> int:
        return sum(len(own) == width for _, own in rows) * (width - 1)

    if given := list(settings.headings or ()):
        own = rows[0][1] if rows[0][0] == settings.header_line else given
        return Heading(settings.header_line or 0, own, given, len(given), fit(len(given)) + filled(rows[0]), [])
    usual = max(Counter(map(filled, rows)).items(), key=lambda item: (item[1], item[0]))[0]
    best = rows[0] if settings.header_line else max(rows, key=lambda row: (named(row), _is_full(row, usual)))
    names = [_name(cell) for cell in best[1]]
    while not names[-1]:
        names.pop()
    return Heading(best[0], best[1], names, named(best), fit(len(best[1])), [row for row in rows if row[0] < best[0]])


def _name(cell: str) -> str:
    return re.sub(r'^="(.+)"$', r"\1", cell.strip())


def _is_full(row: NumberedRow, usual: int) -> bool:
    return sum(bool(cell.strip()) for cell in row[1]) >= usual


def require_a_heading(heading: Heading, name: str, settings: SheetOptions, *, withholds: bool) -> None:
    """Raises if the line is likely a row of data. With `withholds`, no later message may list its cells."""
    if heading.named:
        return
    if heading.has_values and not settings.header_line:
        raise OpenChoiceError(
            f"{name} seems to have no heading: name its {len(heading.cells)} columns in `headings`; "
            f"or if line {heading.line} is one, give `header_line`",
            [{"headings": [f"column_{at}" for at, _ in enumerate(heading.cells, 1)]}],
        )
    if withholds and not (settings.header_line or folders.values_in(name)):
        raise ControlError(
            f"{name} has no heading that names a column of the control: give `headings` or `header_line`"
        )
