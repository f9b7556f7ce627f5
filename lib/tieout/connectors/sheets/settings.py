"""The settings of a side of CSV files or workbooks."""

from typing import Literal

from pydantic import Field

from tieout.connectors.files.settings import FileOptions
from tieout.control.values import Names


class SheetOptions(FileOptions):
    header_line: int | None = Field(default=None, ge=1)
    headings: Names | None = None
    """The columns of a file that has no heading. With `header_line`, they take the place of that line."""
    footer_rows: int | None = Field(default=None, ge=0, le=1000)
    """Rows at the end, such as totals, that are not data."""
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["DMY", "MDY", "YMD"] | None = None
    null_values: tuple[str, ...] = ("",)
    """The cells that stand for NULL."""

    @property
    def keeps_empty_text(self) -> bool:
        return False

    @property
    def pads_rows(self) -> bool:
        return False
