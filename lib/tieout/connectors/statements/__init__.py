"""Bank statements in camt.053 and MT940."""

from typing import TYPE_CHECKING

from tieout.connectors.connector import Opening
from tieout.connectors.files.connector import FileConnector
from tieout.connectors.statements.settings import Camt053Config, Mt940Config

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class Camt053Connector(FileConnector[Camt053Config]):
    name = "camt053"
    settings = Camt053Config

    def open(self, settings: Camt053Config, opening: Opening) -> "Side":
        from tieout.connectors.statements.camt053 import Camt053Snapshot

        return Camt053Snapshot(settings, opening).side(f"camt053:{settings.path}")


class Mt940Connector(FileConnector[Mt940Config]):
    name = "mt940"
    settings = Mt940Config

    def open(self, settings: Mt940Config, opening: Opening) -> "Side":
        from tieout.connectors.statements.mt940 import Mt940Snapshot

        return Mt940Snapshot(settings, opening).side(f"mt940:{settings.path}")
