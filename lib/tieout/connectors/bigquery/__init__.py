"""BigQuery."""

import os
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field

from tieout.connectors.connector import Address, Connector, Opening, Proposal, require_driver
from tieout.control.sides import Capabilities, TableOrQuery
from tieout.control.values import Count, Secret, Text
from tieout.errors import ControlError

if TYPE_CHECKING:
    from tieout.connectors.side import Side


class BigQueryConfig(TableOrQuery):
    capabilities = Capabilities(neutral=("credentials", "token", "maximum_bytes_billed"))

    type: Literal["bigquery"]
    project: Text
    dataset: Text | None = None
    """For the tables whose names have none."""
    location: Text | None = None
    credentials: Secret | None = None
    """The JSON text of a service account's key. By default, Google's application default credentials."""
    token: Secret | None = None
    """An OAuth access token, in place of `credentials`."""
    maximum_bytes_billed: Count | None = None
    """BigQuery refuses any one query that would cost more."""
    exempt_from_policies: bool | None = None
    """Its row access policies and masks show this login every row and value. tieout cannot check that."""
    url: Annotated[str, Field(pattern=r"^https?://[\w.-]+(:\d+)?/?$")] | None = None
    """For a private endpoint."""


class BigQueryConnector(Connector[BigQueryConfig]):
    name = "bigquery"
    settings = BigQueryConfig
    address_form = "bigquery://PROJECT/DATASET"
    hints = {"exceeded limit for bytes billed": "raise `maximum_bytes_billed`, or partition the table by its period"}  # noqa: RUF012

    def open(self, settings: BigQueryConfig, opening: Opening) -> "Side":
        require_driver("google.cloud.bigquery", self.name)
        from tieout.connectors.bigquery.driver import BigQueryDriver
        from tieout.connectors.copied.relation import copied_side

        return copied_side(settings, opening, BigQueryDriver(settings, opening.role))

    def propose(self, address: Address) -> Proposal | None:
        if address.scheme != self.name or address.text.startswith("jdbc:"):
            return None
        parts = urlsplit(address.text)
        options = dict(parse_qsl(parts.query)) | ({"dataset": name} if (name := parts.path.strip("/")) else {})
        if not parts.netloc or options.keys() - {"dataset", "location", "url"}:
            raise ControlError(f"--{address.role}: write bigquery://PROJECT/DATASET?location=…")
        options |= {"token": "${BIGQUERY_TOKEN}"} if os.environ.get("BIGQUERY_TOKEN") else {}
        return Proposal({"type": self.name, "project": parts.netloc, **options, "table": address.table})
