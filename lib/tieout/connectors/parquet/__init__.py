"""Parquet files, and folders of them."""

from typing import TYPE_CHECKING

from tieout.connectors.connector import Opening
from tieout.connectors.files.connector import FileConnector
from tieout.connectors.parquet.settings import ParquetConfig

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class ParquetConnector(FileConnector[ParquetConfig]):
    name = "parquet"
    settings = ParquetConfig

    def open(self, settings: ParquetConfig, opening: Opening) -> "Side":
        from tieout.connectors.parquet.snapshot import ParquetSnapshot

        return ParquetSnapshot(settings, opening).side(f"parquet:{settings.path}")
