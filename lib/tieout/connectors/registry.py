"""The kinds of side. To add one, give it a folder beside this file and a line in CONNECTORS."""

import operator
from collections.abc import Mapping
from functools import cache, reduce
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, create_model

from tieout.connectors import (
    bigquery,
    catalog,
    cockroachdb,
    csv,
    databricks,
    delta,
    iceberg,
    mysql,
    parquet,
    postgres,
    snowflake,
    sql,
    statements,
    xlsx,
)
from tieout.connectors.connector import Address, Connector, Opening, Proposal
from tieout.control.control import Control
from tieout.control.sides import Capabilities, SideOptions
from tieout.errors import ControlError
from tieout.model.plan import ROLES
from tieout.model.record import JsonObject

if TYPE_CHECKING:
    from tieout.connectors.side import Side
    from tieout.connectors.viewed import Given
    from tieout.sql.repair import RepairTarget

CONNECTORS: tuple[Connector[Any], ...] = (
    postgres.PostgresConnector(),
    mysql.MySqlConnector(),
    snowflake.SnowflakeConnector(),
    cockroachdb.CockroachConnector(),
    bigquery.BigQueryConnector(),
    databricks.DatabricksConnector(),
    iceberg.IcebergConnector(),
    delta.DeltaConnector(),
    parquet.ParquetConnector(),
    catalog.CatalogConnector(),
    csv.CsvConnector(),
    xlsx.XlsxConnector(),
    statements.Camt053Connector(),
    statements.Mt940Connector(),
    sql.SqlConnector(),
)


@cache
def control_model() -> type[Control]:
    """Control, with sides that are each of one of these kinds."""
    kinds = reduce(operator.or_, (connector.settings for connector in CONNECTORS))
    sides: dict[str, Any] = dict.fromkeys(ROLES, Annotated[kinds, Field(discriminator="type")])
    return create_model("Control", __base__=Control, __doc__=Control.__doc__, **sides)


def open_side(settings: SideOptions, opening: Opening) -> "Side":
    return next(each for each in CONNECTORS if isinstance(settings, each.settings)).open(settings, opening)


def open_given(settings: SideOptions, opening: Opening, given: "Given") -> "Side":
    """Open a caller's table in place of the side that the control names."""
    import pyarrow as pa

    from tieout.connectors.parquet.given import GivenTableSnapshot
    from tieout.connectors.viewed import GivenSnapshot

    kind = GivenTableSnapshot if isinstance(given, pa.Table) else GivenSnapshot
    return kind(settings, opening, given).side(f"DataFrame ({opening.role})")


def connector_of(side: Mapping[str, object]) -> Connector[Any] | None:
    """Find the connector for a side's settings, as written or as sealed."""
    return next((each for each in CONNECTORS if each.name == side.get("type")), None)


def capabilities_of(side: JsonObject) -> Capabilities:
    return connector.settings.capabilities if (connector := connector_of(side)) else Capabilities()


def repair_target_of(target: JsonObject) -> "RepairTarget":
    if (connector := connector_of(target)) and (repair_target := connector.repair_target(target)):
        return repair_target
    raise ControlError(
        f"`repair` cannot write for a target with `type: {target['type']}`. Export the rows with `tieout "
        "discrepancies --out FILE.csv`"
    )


def propose(address: Address) -> Proposal:
    *special, general = CONNECTORS
    proposals = [proposal for connector in special if (proposal := connector.propose(address))]
    proposals = proposals or list(filter(None, [general.propose(address)]))
    if not proposals:
        *forms, last = sorted(dict.fromkeys(each.address_form for each in CONNECTORS), key=lambda form: " " in form)
        raise ControlError(
            f"--{address.role} is neither a database address nor a file that exists. Give {', '.join(forms)}, or {last}"
        )
    return max(proposals, key=lambda proposal: proposal.sure)
