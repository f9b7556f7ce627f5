"""What reading the sides has shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

import pyarrow as pa

from tieout.diff.comparison import Comparison
from tieout.diff.days import Differences, SidesTotals
from tieout.diff.layout import Layout
from tieout.diff.pair import read_points
from tieout.evidence.records.balances import Balance
from tieout.evidence.records.check import RowCheck, RowMode
from tieout.evidence.records.coverage import ControlVersion
from tieout.evidence.records.days import UNKNOWN, DayResult, DayTotals
from tieout.evidence.records.drift import Drift
from tieout.evidence.records.inventory import Inventory
from tieout.evidence.records.matching import Remainder, Unmatched, Windows
from tieout.evidence.records.read_point import ReadPoints
from tieout.evidence.records.run import Tolerated
from tieout.model.distribution import Shape
from tieout.model.numbers import total
from tieout.model.period import Period
from tieout.model.plan import Role
from tieout.model.totals import GroupName, Totals, currencies, merged
from tieout.run.coverage import ReadStart, version_of
from tieout.run.request import Request
from tieout.runtime.location import Location
from tieout.tables.work_area import FinishedChunk

Shapes = tuple[dict[GroupName, Shape], dict[GroupName, Shape]]


@dataclass(frozen=True)
class MatchingFindings:
    """What a run with `matching` has found, beside its discrepancies."""

    folder: Location  # with its matches, and any that it withdraws
    unmatched: tuple[Totals, Totals]  # of its failures, those of carried days included
    windows: Windows
    oldest: tuple[Unmatched, ...]
    read: Period | None
    remainders: tuple[Remainder, ...]
    balances: tuple[Balance, ...] | None = None


@dataclass(frozen=True)
class DaysRead:
    """What a read says of single days, each named by its `day_label`."""

    whole: dict[str, DayResult] = field(default_factory=dict)  # the days that it may pass, with no verdict yet
    differences: Differences | None = None  # where the sides share a key
    totals: dict[str, DayTotals] = field(default_factory=dict)  # of a day of which it compared only some rows
    observed: dict[str, str] = field(default_factory=dict)  # the digests that do not follow from `differences`
    unchanged: frozenset[str] = frozenset()  # days whose unmatched rows are just those that their last verdict had
    met: frozenset[str] = frozenset()  # other days on which it lists a row in transit
    untied: frozenset[str] = frozenset()  # those of `whole` at whose end a balance is unexplained
    before_start: tuple[Totals, Totals] | None = None  # of the days of a quarter that lie before `starts_on`


@dataclass(frozen=True)
class Findings:
    request: Request
    started_at: datetime
    begun: ReadStart
    version: ControlVersion | None
    layout: Layout
    columns: tuple[int, int]  # how many each side has
    measures_lateness: bool
    chunks: list[FinishedChunk]  # what was compared row by row
    totals: tuple[Totals, Totals]  # of all the run's rows, compared one by one or not
    row_check: RowCheck
    read_points: list[ReadPoints]
    statements: dict[str, list[str]]
    inputs: dict[Role, Inventory] = field(default_factory=dict)  # of the sides that are files
    further: dict[str, tuple[Totals, Totals]] = field(default_factory=dict)  # `totals` of each amount but the first
    in_flight: dict[str | None, tuple[Totals, Totals]] = field(default_factory=dict)  # among those; None is the first
    settled: MatchingFindings | None = None
    shapes: Shapes | None = None
    days: DaysRead = field(default_factory=DaysRead)
    items: pa.Table | None = None  # the earlier items that it followed up: see `run/items.py`
    starts: tuple[int, ...] = ()  # see `Coverage`
    notes: tuple[str, ...] = ()
    resumed_chunks: int = 0
    resume_key: str | None = None
    error: str | None = None  # what stopped the run after it had found these
    unfinished: bool = False  # some chunks were not read

    @classmethod
    def of(cls, comparison: Comparison, request: Request, begun: ReadStart, chunks: list[FinishedChunk]) -> Self:
        """The findings of a run in which every row was compared. It takes the sides' statements."""
        source, target = (len(side.relation.schema.columns) for side in comparison.pair.sides)
        return cls(
            request,
            begun.at,
            begun,
            version_of(comparison.control, comparison.pair),
            comparison.layout,
            (source, target),
            comparison.measures_lateness,
            chunks,
            compared_totals(chunks),
            RowCheck(mode=RowMode.ALL),
            [read_points(comparison.pair.sides)],
            {
                role: [*(sql for chunk in chunks for sql in chunk.statements.get(role, ())), *since]
                for role, since in comparison.pair.take_statements().items()
            },
            {side.role: side.snapshot.inventory for side in comparison.pair.sides if side.snapshot.inventory},
            {
                name: (
                    merged(chunk.further[name][0] for chunk in chunks),
                    merged(chunk.further[name][1] for chunk in chunks),
                )
                for name in comparison.pair.plan.further_amounts
                if all(name in chunk.further for chunk in chunks)
            },
        )

    @property
    def all_totals(self) -> SidesTotals:
        return {None: self.totals} | dict(self.further.items())

    @property
    def digests(self) -> dict[str, str]:
        """The digest of each day that it has read whole, or has seen a difference on."""
        read, found = self.days, self.days.differences
        if found is None:
            return read.observed
        whole = read.whole if self.row_check.mode is RowMode.ALL else {}
        return dict.fromkeys(found.touched, UNKNOWN) | {day: found.digest(day) for day in whole} | read.observed

    @property
    def tolerated(self) -> Tolerated:
        """The rows inside a tolerance. Their money is left out where there are several currencies."""
        staged = [chunk.staged for chunk in self.chunks]
        summable = self.layout.plan.amount and len(currencies(self.totals)) == 1
        return Tolerated(
            rows=sum(each.tallies.get("tolerated", 0) for each in staged),
            amount_delta=total(each.tolerated_amount for each in staged) if summable else None,
        )


@dataclass(frozen=True, kw_only=True)
class StreamFindings(Findings):
    """The keys that one trigger of a stream has seen drift or heal."""

    episodes: Callable[[str, Sequence[Location]], Drift]  # given the run's id and its stored discrepancies
    healed_keys: int


def compared_totals(chunks: list[FinishedChunk]) -> tuple[Totals, Totals]:
    return merged(chunk.totals[0] for chunk in chunks), merged(chunk.totals[1] for chunk in chunks)
