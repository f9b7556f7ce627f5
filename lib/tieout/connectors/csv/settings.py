"""The settings of a CSV side."""

from typing import Annotated, Literal

from pydantic import Field

from tieout.connectors.sheets.settings import SheetOptions
from tieout.control.values import Text


class CsvConfig(SheetOptions):
    """Each setting is detected from the file; give it where the file leaves it open."""

    type: Literal["csv"]
    encoding: Text | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1, pattern=r'[^"\r\n]')] | None = None
    short_rows: bool | None = None
    """Missing last cells are empty."""
    quoted_empty: Literal["text"] | None = None
    """`""` is empty text, and only a bare empty cell is NULL, as COPY writes them."""

    @property
    def keeps_empty_text(self) -> bool:
        return self.quoted_empty is not None

    @property
    def pads_rows(self) -> bool:
        return bool(self.short_rows)
