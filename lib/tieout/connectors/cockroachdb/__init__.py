"""CockroachDB."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from tieout.connectors.connector import Address, Connector, Opening, Proposal
from tieout.connectors.server import ServerOptions, propose_server
from tieout.control.server_url import UrlForm
from tieout.control.values import Names
from tieout.runtime.jars import POSTGRESQL_JDBC

if TYPE_CHECKING:
    from tieout.connectors.side import Side

_SCHEMES = ("cockroachdb", "postgresql", "postgres")


class CockroachConfig(ServerOptions):
    url_form = UrlForm(_SCHEMES, 26257)

    type: Literal["cockroachdb"]
    exempt_from_policies: Names | None = None
    """Tables whose row-level security shows this user every row. tieout cannot check that."""


class CockroachConnector(Connector[CockroachConfig]):
    name = "cockroachdb"
    settings = CockroachConfig
    address_form = "cockroachdb://…"
    hints = {  # noqa: RUF012
        "must be after replica GC threshold": "the run outlasted the table's history: raise its gc.ttlseconds"
    }

    def open(self, settings: CockroachConfig, opening: Opening) -> "Side":
        from tieout.connectors.cockroachdb.driver import CockroachDriver
        from tieout.connectors.copied.relation import copied_side

        return copied_side(settings, opening, CockroachDriver(settings, opening))

    def jar_names(self, settings: Mapping[str, object]) -> set[str]:
        return {POSTGRESQL_JDBC}

    def propose(self, address: Address) -> Proposal | None:
        return propose_server(self.name, CockroachConfig.url_form._replace(schemes=_SCHEMES[:1]), address)
