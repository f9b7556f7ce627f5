"""A Databricks SQL warehouse."""

from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field

from tieout.connectors.connector import Address, Connector, Opening, Proposal, require_driver
from tieout.control.sides import Capabilities, TableOrQuery
from tieout.control.values import Names, Secret, Text
from tieout.errors import ControlError

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class DatabricksConfig(TableOrQuery):
    capabilities = Capabilities(neutral=("token", "http_path", "sslrootcert"))

    type: Literal["databricks"]
    host: Annotated[str, Field(pattern=r"^(https://)?[\w.-]+(:\d+)?/?$")]
    """The workspace, such as dbc-1234.cloud.databricks.com."""
    http_path: Text
    """The warehouse's, such as /sql/1.0/warehouses/abc123."""
    token: Secret
    """A personal or an OAuth access token."""
    catalog: Text | None = None
    schema_: Text | None = Field(default=None, alias="schema")
    sslrootcert: Text | None = None
    exempt_from_policies: Names | None = None
    """Tables whose row filters and column masks show this login every row and value. tieout cannot check that."""


class DatabricksConnector(Connector[DatabricksConfig]):
    name = "databricks"
    settings = DatabricksConfig
    address_form = "databricks://HOST/HTTP_PATH"

    def open(self, settings: DatabricksConfig, opening: Opening) -> "Side":
        require_driver("databricks.sql", self.name)
        from tieout.connectors.copied.relation import copied_side
        from tieout.connectors.databricks.driver import DatabricksDriver

        return copied_side(settings, opening, DatabricksDriver(settings))

    def propose(self, address: Address) -> Proposal | None:
        if address.scheme != self.name or address.text.startswith("jdbc:"):
            return None
        parts = urlsplit(address.text)
        options = dict(parse_qsl(parts.query))
        if "@" in parts.netloc or not parts.path.strip("/") or options.keys() - {"catalog", "schema", "sslrootcert"}:
            form = "databricks://HOST/sql/1.0/warehouses/ID?catalog=…&schema=…"
            raise ControlError(f"--{address.role}: write {form}, and export the token as DATABRICKS_TOKEN")
        login = {"host": parts.netloc, "http_path": parts.path, "token": "${DATABRICKS_TOKEN}"}
        return Proposal({"type": self.name, **login, **options, "table": address.table})
