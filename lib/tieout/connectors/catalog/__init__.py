"""Tables and queries in Spark's catalog, such as Unity Catalog's or Glue's."""

from typing import TYPE_CHECKING

from tieout.connectors.catalog.settings import CatalogConfig
from tieout.connectors.connector import Address, Connector, Opening, Proposal
from tieout.model.record import JsonObject

if TYPE_CHECKING:
    from tieout.connectors.side import Side
    from tieout.sql.repair import RepairTarget


class CatalogConnector(Connector[CatalogConfig]):
    name = "table"
    settings = CatalogConfig
    address_form = "catalog:"

    def open(self, settings: CatalogConfig, opening: Opening) -> "Side":
        from tieout.connectors.catalog.snapshot import CatalogSnapshot

        return CatalogSnapshot(settings, opening).side(f"table:{settings.table or '(query)'}")

    def repair_target(self, settings: JsonObject) -> "RepairTarget | None":
        from tieout.sql.engines.spark import Spark
        from tieout.sql.repair import RepairTarget, table_of

        return RepairTarget(Spark(), table_of(settings, Spark()), ["SET TIME ZONE 'UTC'"])

    def propose(self, address: Address) -> Proposal | None:
        return Proposal({"type": self.name, "table": address.table}) if address.scheme == "catalog" else None
