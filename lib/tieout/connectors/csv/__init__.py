"""CSV files."""

from typing import TYPE_CHECKING

from tieout.connectors.connector import Address, Connector, Opening, Proposal
from tieout.connectors.csv.settings import CsvConfig

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class CsvConnector(Connector[CsvConfig]):
    name = "csv"
    settings = CsvConfig

    def open(self, settings: CsvConfig, opening: Opening) -> "Side":
        from tieout.connectors.csv.snapshot import CsvSnapshot

        return CsvSnapshot(settings, opening).side(f"csv:{settings.path}")

    def propose(self, address: Address) -> Proposal | None:
        named_so = address.text.lower().endswith((".csv", ".tsv", ".txt"))
        return Proposal({"type": self.name, "path": address.path}) if named_so and address.path else None
