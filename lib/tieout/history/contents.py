"""What history needs of a run beyond its entry in the chain. The caller supplies it, so that history does no I/O."""

from collections.abc import Iterator
from typing import Protocol

import pyarrow as pa

from tieout.model.record import JsonObject
from tieout.model.scope import Key


class RunContents(Protocol):
    def discrepancies(self, run_id: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The run's sealed discrepancies, in batches, and always in the same order."""

    def keys(self, run_id: str) -> tuple[Key, ...]:
        """The keys to which a partial run was limited."""

    def settings(self, run_id: str) -> JsonObject:
        """The control as the run had it."""
