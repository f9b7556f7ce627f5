"""The seam for engines. An engine reads rows, joins them, applies the rules, and writes the discrepancies to Delta.

Everything else in a run is the same on any engine: pinning, measuring, narrowing, judging and sealing.
"""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import ClassVar, TypeVar, cast

from tieout.diff.discrepancies import KeptCells
from tieout.diff.explain import MISSING
from tieout.diff.layout import SIDES, Layout
from tieout.diff.read import Read
from tieout.diff.workbench import Workbench
from tieout.errors import MiscountError
from tieout.model.numbers import total
from tieout.model.plan import ROLES, Role
from tieout.model.totals import Width
from tieout.model.verdict import EngineName
from tieout.runtime.duck import LazyDuck
from tieout.runtime.location import Location
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.run_table import RunTable
from tieout.tables.work_area import JoinFindings, KeyFolder, rows_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extract:
    """One side's rows in Parquet files, masked already."""

    folder: Location
    rows: int
    unique: ClassVar[bool] = False


Input = Read | Extract
_I = TypeVar("_I", bound=Input)
_T = TypeVar("_T")
Tallies = Mapping[str, int | str | None]  # as `explain.tallies` names them


@dataclass(frozen=True)
class Match:
    """Two sides' rows to join."""

    layout: Layout
    inputs: tuple[Input, Input]
    folder: Location  # for the classified keys, and for the extracts
    mask_key: bytes | None = None
    keep_extracts: bool = False
    # Given a side and the staged keys: the rows that it has for its missing keys in other periods, if any.
    elsewhere: Callable[[Role, Location], Input | None] | None = None
    # The slots whose cells nothing will read in a value mismatch, unless they differ. An engine may stage NULL there.
    spare: Collection[str] = ()


class Engine(ABC):
    name: ClassVar[EngineName]
    worker: ClassVar[str]  # what reads and writes for it, in words
    row_cost: ClassVar[float]  # its microseconds of CPU for reading and joining a row: see `costs.py`
    duck: LazyDuck | None = None  # which queries the sides that are files, if Spark does not

    @abstractmethod
    def start(self, rows: int) -> str:
        """Starts, if it has not, for about so many rows. Returns its name and version."""

    @property
    def spark_version(self) -> str | None:
        """If this run has used Spark."""
        return None

    @abstractmethod
    def fit(self, width: Width) -> None:
        """Sizes its batches and partitions for rows of this width."""

    @abstractmethod
    def try_read(self, layout: Layout, read: Read, limit: int) -> int:
        """Reads at most so many rows as a run would, and says how many there were."""

    @abstractmethod
    def _write(self, layout: Layout, read: Read, mask_key: bytes | None, folder: Location) -> None:
        """Leaves the masked rows in the folder, in one Parquet file at least."""

    @abstractmethod
    def _join(
        self, layout: Layout, inputs: Sequence[Input], mask_key: bytes | None, spare: Collection[str], folder: Location
    ) -> tuple[Sequence[int], list[Tallies]]:
        """Leaves the discrepancies in the folder. Returns how many rows of each side came out of the join, and the
        tallies, in any number of parts."""

    @abstractmethod
    def _shift(
        self, layout: Layout, side: str, keys: Location, rows: Input, mask_key: bytes | None, folder: Location
    ) -> int:
        """Leaves in the folder those of the staged keys that `side` lacks, looked up in its `rows` of other periods.
        Returns how many of those rows it read."""

    @abstractmethod
    def _append(
        self,
        table: DiscrepancyTable,
        layout: Layout,
        parts: Sequence[KeyFolder],
        tallies: Mapping[str, int],
        labels: Mapping[str, str],
        keeping: KeptCells,
    ) -> None:
        """Adds the staged keys to the table in one commit."""

    @abstractmethod
    def workbench(self, folder: Location) -> Workbench:
        """Open a workbench, which may keep its tables in the folder. The caller closes it."""

    @abstractmethod
    def add_files(self, table: RunTable, folder: Location, run_id: str) -> None:
        """Adds the rows of the folder's Parquet files to the table, in one commit."""

    def extract(self, layout: Layout, read: Read, mask_key: bytes | None, folder: Location) -> Extract:
        def write(reads: Sequence[Read]) -> Extract:
            self._write(layout, reads[0], mask_key, folder)
            require_all(read.relation.role, rows_in(folder), read.rows)
            return Extract(folder, read.rows)

        return in_blocks_or_rows(write, [read], folder)

    def match(self, job: Match) -> JoinFindings:
        """Joins the sides, and leaves the classified keys in the job's folder. Raises RunError unless each gives
        exactly as many rows as it counts."""

        def taken(rows: Input, name: str) -> Input:
            """Make the rows an input of the join. With extracts, the rows are written out first, so that the join reads
            the very files that are sealed."""
            wanted = job.keep_extracts and isinstance(rows, Read)
            return self.extract(layout, rows, job.mask_key, job.folder / "extracts" / name) if wanted else rows  # type: ignore[arg-type]

        def join(inputs: Sequence[Input]) -> JoinFindings:
            seen, parts = self._join(layout, inputs, mask_key, job.spare, keys)
            for role, count, rows in zip(ROLES, seen, inputs, strict=True):
                require_all(role, count, rows.rows)
            return _staged(keys, parts, sum(seen))

        layout, keys, mask_key = job.layout, job.folder / "keys", None if job.keep_extracts else job.mask_key
        staged = in_blocks_or_rows(join, [taken(*each) for each in zip(job.inputs, ROLES, strict=True)], keys)
        for role, side in zip(ROLES, SIDES, strict=True):
            if job.elsewhere and staged.tallies.get(MISSING[side]) and (other := job.elsewhere(role, keys)):
                moved = job.folder / f"shifted-{side}"
                seen = self._shift(layout, side, keys, taken(other, f"{role}-elsewhere"), mask_key, moved)
                require_all(role, min(seen, other.rows), other.rows)  # Spark may read a row twice for its join
                first, *rest = staged.parts
                first = replace(first, without=(*first.without, MISSING[side]))
                # Those rows were in no tally.
                tallies = staged.tallies | {"far_floats": 1}
                staged = replace(staged, parts=(first, *rest, KeyFolder(moved.uri)), tallies=tallies)
        return staged

    def append(
        self,
        table: DiscrepancyTable,
        layout: Layout,
        staged: Sequence[JoinFindings],
        run_id: str,
        period: str,
        keeping: KeptCells,
    ) -> list[Location]:
        """Adds the staged keys to the table in one commit, and returns the files that hold them."""
        table.refuse_rows_of(run_id)
        tallies: Counter[str] = Counter()
        for each in staged:
            tallies.update(each.tallies)
        if tallies["kept"]:
            parts = [part for each in staged if each.tallies.get("kept") for part in each.parts]
            labels = {"run_id": run_id, "control_id": table.control_id, "period": period}
            self._append(table, layout, parts, tallies, labels, keeping)
        return table.files().get(run_id, [])


def in_blocks_or_rows(work: Callable[[Sequence[_I]], _T], inputs: Sequence[_I], folder: Location | None = None) -> _T:
    """Do the work. If a block was too full or ambiguous, remove its folder, and do it again row by row."""
    try:
        return work(inputs)
    except MiscountError:
        if not any(isinstance(each, Read) and each.blocks for each in inputs):
            raise
    log.info("the blocks did not hold every row, so the rows are read one by one")
    if folder:
        folder.remove()
    return work([cast(_I, each.row_by_row()) if isinstance(each, Read) else each for each in inputs])


def require_all(role: Role, seen: int, counted: int) -> None:
    if seen != counted:
        raise MiscountError(
            f"read {seen:,} rows of the {role}, which itself counts {counted:,}: it changed, or a read was cut short"
        )


def _staged(keys: Location, parts: Sequence[Tallies], rows: int) -> JoinFindings:
    counts: Counter[str] = Counter(kept=0)
    for part in parts:
        counts.update({name: count for name, count in part.items() if isinstance(count, int)})
    tolerated = total(Decimal(part["tolerated_amount"] or 0) for part in parts)
    return JoinFindings((KeyFolder(keys.uri),), dict(counts), tolerated, rows)
