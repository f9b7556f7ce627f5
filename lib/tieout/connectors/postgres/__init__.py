"""PostgreSQL and Aurora."""

from typing import TYPE_CHECKING

from tieout.connectors.connector import Address, Connector, Opening, Proposal
from tieout.connectors.postgres.hints import HINTS
from tieout.connectors.postgres.settings import PostgresConfig
from tieout.connectors.server import propose_server
from tieout.model.record import JsonObject
from tieout.runtime.jars import POSTGRESQL_JDBC, SparkInstall

if TYPE_CHECKING:
    from tieout.connectors.side import Side
    from tieout.sql.repair import RepairTarget


class PostgresConnector(Connector[PostgresConfig]):
    name = "postgres"
    settings = PostgresConfig
    hints = HINTS
    address_form = "postgresql://…"

    def open(self, settings: PostgresConfig, opening: Opening) -> "Side":
        from tieout.connectors.postgres.relation import postgres_side

        return postgres_side(settings, opening)

    def jars(self, spark: SparkInstall) -> list[str]:
        return [POSTGRESQL_JDBC]

    def repair_target(self, settings: JsonObject) -> "RepairTarget | None":
        from tieout.connectors.postgres.dialect import SESSION, Postgres
        from tieout.sql.repair import RepairTarget, table_of

        session = (f"SET LOCAL {name} = '{value}'" for name, value in SESSION.items())
        opening = ["SET client_encoding = 'UTF8'", "BEGIN", *session]
        return RepairTarget(
            Postgres(), table_of(settings, Postgres()), opening, ["COMMIT"], takes_json_as_text=True, has_far_dates=True
        )

    def propose(self, address: Address) -> Proposal | None:
        return propose_server(self.name, PostgresConfig.url_form, address)
