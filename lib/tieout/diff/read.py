"""What an engine is asked to read of one side."""

from collections.abc import Sequence
from dataclasses import dataclass

from tieout.connectors.relation import Relation
from tieout.model.scope import Scope
from tieout.sql.reading import Reading


@dataclass(frozen=True)
class Read:
    relation: Relation
    reading: Reading
    scopes: Sequence[Scope]  # disjoint, and to be read in parallel
    rows: int  # as the side itself counts them
    extra: dict[str, str]  # further expressions, by name

    @property
    def unique(self) -> bool:
        return self.relation.is_unique(self.reading.plan)
