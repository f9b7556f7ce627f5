"""The settings of a CSV side."""

from typing import Annotated, Literal

from pydantic import Field

from tieout.control.sides import SideOptions
from tieout.control.values import Text


class CsvConfig(SideOptions):
    """Each setting is detected from the file; give it where the file leaves it open."""

    type: Literal["csv"]
    path: Text
    encoding: Text | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    header_line: int | None = Field(default=None, ge=1)
    footer_rows: int | None = Field(default=None, ge=0, le=1000)
    """Rows at the end, such as totals, that are not data."""
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["DMY", "MDY", "YMD"] | None = None
    null_values: tuple[str, ...] = ("",)
    """The cells that stand for NULL."""
