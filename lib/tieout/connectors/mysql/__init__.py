"""MySQL 8, MariaDB and Aurora MySQL."""

from typing import TYPE_CHECKING, Literal

from tieout.connectors.connector import Address, Connector, Opening, Proposal, require_driver
from tieout.connectors.server import SnapshotOptions, propose_server
from tieout.control.server_url import UrlForm
from tieout.model.record import JsonObject

if TYPE_CHECKING:
    from tieout.connectors.side import Side
    from tieout.sql.repair import RepairTarget


class MySqlConfig(SnapshotOptions):
    url_form = UrlForm(("mysql", "mariadb"), 3306)

    type: Literal["mysql"]


class MySqlConnector(Connector[MySqlConfig]):
    name = "mysql"
    settings = MySqlConfig
    address_form = "mysql://…"
    hints = {  # noqa: RUF012
        "was cut by GROUP_CONCAT|larger than max_allowed_packet": (
            "a value is too long for the server: raise its max_allowed_packet, or give `--strategy rows`"
        ),
        "maximum statement execution time|max_statement_time": (
            "raise the side's `statement_timeout`, or lower `chunk_rows`"
        ),
        "Lock wait timeout": "another session holds or awaits a lock on the table: run again when it is done",
        "Too many connections|max_user_connections": "lower the side's `max_connections`, or raise the user's limit",
        "datetime field overflow": "a time is too near the year 9999 to change its zone: cap it in the column's SQL",
    }

    def open(self, settings: MySqlConfig, opening: Opening) -> "Side":
        require_driver("pymysql", self.name)
        from tieout.connectors.mysql.relation import mysql_side

        return mysql_side(settings, opening)

    def repair_target(self, settings: JsonObject) -> "RepairTarget | None":
        from tieout.connectors.mysql.dialect import SQL_MODE, MySql
        from tieout.sql.repair import RepairTarget, table_of

        dialect, database = MySql(), MySqlConfig(type="mysql", url=settings["url"], table="any").address.database  # type: ignore[arg-type]
        # A strict mode makes an error of a value that its column would cut or replace.
        session = f"SET time_zone = '+00:00', sql_mode = '{SQL_MODE},STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'"
        opening = [f"SET NAMES utf8mb4 COLLATE {dialect.collation}", f"USE {dialect.quote(database)}", session]
        return RepairTarget(
            dialect, table_of(settings, dialect), [*opening, "START TRANSACTION"], ["COMMIT"], takes_json_as_text=True
        )

    def propose(self, address: Address) -> Proposal | None:
        return propose_server(self.name, MySqlConfig.url_form, address)
