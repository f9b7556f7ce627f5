"""Iceberg tables, through their catalog."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import parse_qsl

from pydantic import BeforeValidator, Field, ValidationInfo, field_serializer, field_validator

from tieout.connectors.connector import Address, Connector, Opening, Proposal, require_driver
from tieout.connectors.urls import anchored, has_secret, is_secret, without_login
from tieout.control.references import folder_of
from tieout.control.sides import SideOptions
from tieout.control.values import Text
from tieout.errors import ControlError
from tieout.model import secrets
from tieout.runtime.jars import SparkInstall

if TYPE_CHECKING:
    from tieout.connectors.side import Side

_RUNTIMES = {"3.5": "3.5_2.12", "4.0": "4.0_2.13", "4.1": "4.1_2.13"}


def _plain(value: object) -> str:
    """A nested setting, such as `auth`, could hide a secret from the evidence's filter."""
    if isinstance(value, dict | list):
        raise ValueError("give plain values. Keep nested settings in .pyiceberg.yaml, and give that catalog's `name`")
    return str(value)


class IcebergConfig(SideOptions):
    type: Literal["iceberg"]
    catalog: dict[Text, Annotated[str, BeforeValidator(_plain)]] = Field(repr=False)
    """pyiceberg's properties, such as `type`, `uri` and `warehouse`, and the catalog's `name`."""
    table: Text
    """As namespace.table."""
    snapshot: Annotated[str, BeforeValidator(str), Field(pattern=r"^\d{1,19}$")] | None = None
    """The id of the snapshot to read; by default the newest when the run starts."""

    @field_validator("catalog", mode="before")
    @classmethod
    def _anchored(cls, catalog: object, info: ValidationInfo) -> object:
        if not isinstance(catalog, dict):
            return catalog
        folder = (info.context or {}).get("folder", Path())
        return {n: anchored(v, folder_of(v, folder)) if isinstance(v, str) else v for n, v in catalog.items()}

    @field_validator("catalog")
    @classmethod
    def _without_logins(cls, catalog: dict[str, str]) -> dict[str, str]:
        for name, value in catalog.items():
            secrets.remember(value if is_secret(name) else "")
            without_login(value)
        return catalog

    @field_serializer("catalog")
    def _without_secrets(self, catalog: dict[str, str]) -> dict[str, str]:
        return {name: without_login(value) for name, value in catalog.items() if not is_secret(name)}


class IcebergConnector(Connector[IcebergConfig]):
    name = "iceberg"
    settings = IcebergConfig
    address_form = "iceberg:?uri=…"

    def open(self, settings: IcebergConfig, opening: Opening) -> "Side":
        require_driver("pyiceberg", self.name)
        from tieout.connectors.iceberg.snapshot import IcebergSnapshot

        return IcebergSnapshot(settings, opening).side(f"iceberg:{settings.table}")

    def jars(self, spark: SparkInstall) -> list[str]:
        return [f"org.apache.iceberg:iceberg-spark-runtime-{_RUNTIMES[spark.line]}:1.12.0"]

    def jar_names(self, settings: Mapping[str, object]) -> set[str]:
        """Only the catalog knows where the files are. One that names a local warehouse needs no S3."""
        catalog = settings.get("catalog")
        warehouse = str(catalog.get("warehouse")) if isinstance(catalog, dict) else ""
        return {self.name} if warehouse.startswith(("file:", "/")) else {self.name, "s3"}

    def propose(self, address: Address) -> Proposal | None:
        """The address is iceberg:NAME?PROPERTY=VALUE&…, where either part may be left out."""
        if address.scheme != self.name:
            return None
        name, _, query = re.sub("^iceberg:(//)?", "", address.text).partition("?")
        catalog = {key: anchored(value, Path.cwd(), address.folder) for key, value in parse_qsl(query)}
        if any(is_secret(key) or has_secret(value) for key, value in catalog.items()):
            raise ControlError(
                f"--{address.role}: keep the catalog's secrets in .pyiceberg.yaml, and give iceberg:NAME"
            )
        return Proposal({"type": self.name, "catalog": catalog | {"name": name or "default"}, "table": address.table})
