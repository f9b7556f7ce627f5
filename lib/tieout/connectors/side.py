"""A side of a comparison."""

import difflib
from dataclasses import dataclass

from tieout.connectors.connection import Connection
from tieout.connectors.relation import Relation
from tieout.connectors.snapshot import Snapshot
from tieout.control.sides import TableOrQuery
from tieout.errors import ControlError
from tieout.model.plan import Role
from tieout.sql.user_sql import name_parts, table_name, written_name


@dataclass(frozen=True)
class Side:
    address: str  # without its login
    connection: Connection  # how its system is reached
    snapshot: Snapshot  # the moment at which that is read
    relation: Relation  # the rows that are compared

    @property
    def role(self) -> Role:
        return self.snapshot.role

    @property
    def system(self) -> str:
        """What the evidence calls it."""
        return self.relation.settings.name or self.address

    def pin(self) -> None:
        """Pins the snapshot. If its table is not there, the error suggests one that is."""
        try:
            self.snapshot.pin()
        except ControlError as error:
            if suggestion := self._nearest_table():
                raise ControlError(f"{error}: {suggestion}") from None
            raise

    def _nearest_table(self) -> str | None:
        settings, dialect = self.relation.settings, self.connection.dialect
        if not (isinstance(settings, TableOrQuery) and settings.table):
            return None
        try:
            tables = self.snapshot.tables()
        except Exception:  # the error that led here matters more
            return None
        *place, name = name_parts(table_name(settings.table, dialect, f"{self.role}.table"))
        schemas = place[-1:] or [each.schema for each in tables]
        if any(each.name == name and each.schema in schemas for each in tables):
            return None
        # By the table's own name, since a long schema's would make every table in it look close.
        near = set(difflib.get_close_matches(name.casefold(), {each.name.casefold() for each in tables}, n=1))
        found = [each for each in tables if each.name.casefold() in near]
        found.sort(key=lambda each: each.schema not in schemas)
        return f"did you mean {written_name(found[0], dialect)!r}?" if found else None
