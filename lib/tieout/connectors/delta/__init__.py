"""Delta tables, by their path."""

from pathlib import Path
from typing import TYPE_CHECKING

from tieout.connectors.connector import Address, Connector, Opening, Proposal
from tieout.connectors.delta.settings import DeltaConfig
from tieout.model.record import JsonObject

if TYPE_CHECKING:
    from tieout.connectors.side import Side
    from tieout.sql.repair import RepairTarget


class DeltaConnector(Connector[DeltaConfig]):
    name = "delta"
    settings = DeltaConfig

    def open(self, settings: DeltaConfig, opening: Opening) -> "Side":
        from tieout.connectors.delta.snapshot import DeltaSnapshot

        return DeltaSnapshot(settings, opening).side(f"delta:{settings.path}")

    def repair_target(self, settings: JsonObject) -> "RepairTarget | None":
        from tieout.runtime.location import Location
        from tieout.sql.engines.spark import Spark
        from tieout.sql.repair import RepairTarget

        return RepairTarget(
            Spark(), f"delta.{Spark().quote(Location(str(settings['path'])).for_spark)}", ["SET TIME ZONE 'UTC'"]
        )

    def propose(self, address: Address) -> Proposal | None:
        if address.path and (address.on_s3 or Path(address.text, "_delta_log").is_dir()):
            return Proposal({"type": self.name, "path": address.path}, sure=False)
        return None
