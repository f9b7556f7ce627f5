"""Tables and queries in Spark's catalog, such as Unity Catalog's or Glue's."""

from typing import TYPE_CHECKING

from tieout.connectors.catalog.settings import CatalogConfig
from tieout.connectors.connector import Address, Connector, Opening, Proposal

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class CatalogConnector(Connector[CatalogConfig]):
    name = "table"
    settings = CatalogConfig
    address_form = "catalog:"

    def open(self, settings: CatalogConfig, opening: Opening) -> "Side":
        from tieout.connectors.catalog.snapshot import CatalogSnapshot

        return CatalogSnapshot(settings, opening).side(f"table:{settings.table or '(query)'}")

    def propose(self, address: Address) -> Proposal | None:
        return Proposal({"type": self.name, "table": address.table}) if address.scheme == "catalog" else None
