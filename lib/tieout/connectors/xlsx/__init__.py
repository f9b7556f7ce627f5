"""Excel workbooks."""

from typing import TYPE_CHECKING

from tieout.connectors.connector import Opening
from tieout.connectors.files.connector import FileConnector
from tieout.connectors.xlsx.settings import XlsxConfig

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class XlsxConnector(FileConnector[XlsxConfig]):
    name = "xlsx"
    settings = XlsxConfig

    def open(self, settings: XlsxConfig, opening: Opening) -> "Side":
        from tieout.connectors.xlsx.snapshot import XlsxSnapshot

        return XlsxSnapshot(settings, opening).side(f"xlsx:{settings.path}")
