"""A side of a comparison."""

from dataclasses import dataclass

from tieout.connectors.connection import Connection
from tieout.connectors.relation import Relation
from tieout.connectors.snapshot import Snapshot
from tieout.model.plan import Role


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
