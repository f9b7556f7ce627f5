"""The tables at one of the two addresses of a project: in a database, or in a folder of Delta tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tieout.connectors.connector import Address, Opening
from tieout.connectors.registry import open_side, propose
from tieout.connectors.snapshot import Table
from tieout.control.references import escaped
from tieout.control.sides import TableOrQuery
from tieout.errors import ControlError
from tieout.model.plan import Role
from tieout.onboarding.addresses import Addresses
from tieout.onboarding.pairing import in_schema
from tieout.onboarding.profile import draft_of
from tieout.runtime.location import Location
from tieout.sql.user_sql import written_name


@dataclass(frozen=True)
class Place:
    role: Role
    names: Mapping[Table, str]  # as a control writes them: a table's name, or its path
    settings: Mapping[str, object]  # of any one of its tables
    is_a_folder: bool

    @classmethod
    def of(cls, role: Role, text: str, addresses: Addresses) -> Self:
        if tables := _delta_tables(text):
            paths = {
                Table("", each.name): str(propose(Address(role, each.uri, None, addresses.folder)).settings["path"])
                for each in tables
            }
            return cls(role, paths, addresses.settings[role], is_a_folder=True)
        settings = draft_of(addresses.settings, addresses.folder).side(role)
        if not isinstance(settings, TableOrQuery):
            raise ControlError(f"--{role}: a project needs a database, `catalog:` or a folder of Delta tables")
        side = open_side(settings, Opening(role, addresses.spark))
        try:
            names = {table: written_name(table, side.connection.dialect) for table in side.snapshot.tables()}
        finally:
            side.snapshot.release()
        return cls(role, names, addresses.settings[role], is_a_folder=False)

    def tables_in(self, schema: str | None) -> list[Table]:
        return in_schema(list(self.names), schema, self.role) if schema and not self.is_a_folder else list(self.names)

    def own_settings(self, table: Table, up: str = "") -> dict[str, object]:
        """Return what a control says of this side, beside the project's connection. `up` leads from the control's
        folder to the project's."""
        name = escaped(self.names[table])
        if not self.is_a_folder:
            return {"table": name}
        return {"type": self.settings["type"], "path": name if name.startswith("s3://") else up + name}

    def side(self, table: Table) -> dict[str, object]:
        return {**self.settings, **self.own_settings(table)}


def first_delta_table(text: str) -> str | None:
    """Return the path of one of its tables if the address is a folder of Delta tables."""
    return next((table.uri for table in _delta_tables(text)), None)


def _delta_tables(text: str) -> list[Location]:
    if not (text.startswith("s3://") or ("://" not in text and Path(text).is_dir())):
        return []
    folder = Location(text.rstrip("/") if text.startswith("s3://") else str(Path(text).resolve()))
    inside = [place for place, info in folder.entries() if not info.is_file]
    is_one_table = any(place.name == "_delta_log" for place in inside)
    return [] if is_one_table else [place for place in inside if (place / "_delta_log").entries()]
