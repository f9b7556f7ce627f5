"""The settings of a side of workbooks."""

from typing import Literal

from tieout.connectors.sheets.settings import SheetOptions
from tieout.control.values import Names


class XlsxConfig(SheetOptions):
    type: Literal["xlsx"]
    sheet: Names | None = None
    """The sheet or sheets to read. By default, the only one whose heading has the control's columns."""
