"""Parquet files, and folders of them."""

from typing import TYPE_CHECKING

from tieout.connectors.connector import Address, Connector, Opening, Proposal
from tieout.connectors.parquet.settings import ParquetConfig

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class ParquetConnector(Connector[ParquetConfig]):
    name = "parquet"
    settings = ParquetConfig

    def open(self, settings: ParquetConfig, opening: Opening) -> "Side":
        from tieout.connectors.parquet.snapshot import ParquetSnapshot

        return ParquetSnapshot(settings, opening).side(f"parquet:{settings.path}")

    def propose(self, address: Address) -> Proposal | None:
        named_so = address.text.lower().endswith(".parquet")
        return Proposal({"type": self.name, "path": address.path}, sure=named_so) if address.path else None
