"""What history needs of a run beyond its entry in the chain. The caller supplies it, so that history does no I/O."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from tieout.evidence.records.inventory import Inputs
from tieout.evidence.records.run import Manifest
from tieout.model.scope import Key

if TYPE_CHECKING:
    import pyarrow as pa


class RunContents(Protocol):
    def discrepancies(self, run_id: str, columns: list[str] | None = None) -> "Iterator[pa.Table]":
        """The run's sealed discrepancies, in batches, and always in the same order."""

    def outcomes(self, run_id: str) -> "pa.Table":
        """What the run made of earlier runs' items."""

    def keys(self, run_id: str) -> tuple[Key, ...]:
        """The keys to which a partial run was limited."""

    def inputs(self, run_id: str) -> Inputs:
        """The files that the run read."""

    def manifest(self, run_id: str) -> Manifest:
        """Asked only for what no entry holds: the coverage of a run of format 1, and bank statements' balances."""
