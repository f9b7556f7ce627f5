"""CSV files."""

from typing import TYPE_CHECKING

from tieout.connectors.connector import Opening
from tieout.connectors.csv.settings import CsvConfig
from tieout.connectors.files.connector import FileConnector

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class CsvConnector(FileConnector[CsvConfig]):
    name = "csv"
    settings = CsvConfig

    def open(self, settings: CsvConfig, opening: Opening) -> "Side":
        from tieout.connectors.csv.snapshot import CsvSnapshot

        return CsvSnapshot(settings, opening).side(f"csv:{settings.path}")
