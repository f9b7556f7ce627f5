"""Says on which days the two sides differ, and gives each day a digest that another read of it can be held against.

The digest does not depend on the engine, the strategy, or the other days that were read: it covers each differing
row where it lies, and the day's totals. So a day that passed with waived or tolerated differences needs no new run
for as long as they stay the same.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from tieout.diff import measures, repeats
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk
from tieout.diff.layout import SIDES, Layout
from tieout.diff.staged import has_row, staged_tables
from tieout.evidence.records.days import NOTHING, UNKNOWN
from tieout.model.discrepancy import Class
from tieout.model.numbers import plain
from tieout.model.period import UNDATED, day_label
from tieout.model.plan import Kind, Plan
from tieout.model.scope import Scope
from tieout.model.totals import Totals
from tieout.tables.day_salt import DaySalts
from tieout.tables.waivers import is_wrong
from tieout.tables.work_area import JoinFindings

SidesTotals = dict[str | None, tuple[Totals, Totals]]  # by amount; None is the first
_MINUTE = len("2026-08-10 23:59")


@dataclass(frozen=True)
class Differences:
    """Where a read found the sides to differ. Days are named by `day_label`."""

    days: Counter[str] = field(default_factory=Counter)  # each with the sum of its differing rows' hashes
    shared: set[str] = field(default_factory=set)  # the days of the keys that lie on several
    repeated: Counter[str] = field(default_factory=Counter)  # each day's rows of keys that a side has more than once
    totals: dict[str, SidesTotals] | None = None  # None if no digests were asked for
    salts: DaySalts | None = None  # likewise

    @property
    def touched(self) -> set[str]:
        return self.days.keys() | self.repeated.keys()

    def digest(self, day: str) -> str:
        """The digest of a day that was read whole."""
        if self.totals is None or self.salts is None:
            return UNKNOWN if day in self.touched else NOTHING
        figures = [[_figures(side) for side in sides] for sides in self.totals.get(day, {}).values()]
        if day not in self.touched and all(source == target for source, target in figures):
            return NOTHING
        facts = repr((self.days[day], self.repeated[day], figures)).encode()
        return hashlib.sha256(self.salts.of(day) + facts).hexdigest()[:32]

    def of_rows(self, staged: Sequence[JoinFindings], layout: Layout) -> "Differences":
        """Go by these classified keys instead, as after some have turned out to be in flight."""
        found = replace(self, days=Counter(), shared=set(self.repeated), repeated=self.repeated.copy())
        for table in _wrong_rows(staged, layout, whole=self.totals is not None):
            found._add(table, layout)
        return found

    def _add(self, table: pa.Table, layout: Layout) -> None:
        source, target = days = [_days(table, layout, side) for side in SIDES]
        repeated, apart = pc.equal(table["class"], Class.DUPLICATE_KEY), pc.not_equal(source, target)
        for side, own in zip(SIDES, days, strict=True):
            self.days.update(dict.fromkeys(_distinct(own), 0))
            self.shared.update(_distinct(own.filter(apart)))
            self.repeated.update(dict.fromkeys(_distinct(own.filter(repeated)), 0))
            if self.totals is not None:  # which of a repeated key's rows is staged depends on the days that were read
                cells = table.select([layout.name(side, column) for column in layout.plan.columns])
                rows = cells.append_column("day", own).filter(pc.and_not(pc.is_valid(own), repeated))
                for *row, day in zip(*(column.to_pylist() for column in rows.columns), strict=True):
                    self.days[day] += int.from_bytes(hashlib.sha256(repr((side, row)).encode()).digest())


def differences(comparison: Comparison, scope: Scope, staged: Sequence[JoinFindings], *, digests: bool) -> Differences:
    """Place the classified keys of a scope on their days. With `digests`, ask the sides for each day's totals too."""
    with comparison.unchanged(Chunk(scope)):
        found = Differences(totals=_totals(comparison, scope), salts=comparison.day_salts) if digests else Differences()
        found = found.of_rows(staged, comparison.layout)
        for side, reading in comparison.sides if found.repeated else ():
            found.repeated.update(repeats.repeats_by_day(side, reading, scope))
    found.shared.update(found.repeated)
    return found


def rows_by_day(comparison: Comparison, scope: Scope, roles: Collection[str]) -> list[Counter[str]]:
    """Count the rows of each of those sides on each day."""
    return [measures.rows_by_day(side, reading, scope) for side, reading in comparison.sides if side.role in roles]


def _totals(comparison: Comparison, scope: Scope) -> dict[str, SidesTotals]:
    found: dict[str, SidesTotals] = defaultdict(dict)
    plan = comparison.pair.plan
    for amount in (None, *plan.further_amounts):
        source, target = (
            measures.totals_by_day(
                side, side.relation.reading(plan.with_amount(amount) if amount else plan, None), scope
            )
            for side in comparison.pair.sides
        )
        for day in source.keys() | target.keys():
            found[day][amount] = source.get(day, Totals()), target.get(day, Totals())
    return dict(found)


def _figures(totals: Totals) -> list[str]:
    return sorted(repr((g.currency, g.segment, g.rows, plain(g.amount), g.unsummable)) for g in totals.groups)


def _wrong_rows(staged: Sequence[JoinFindings], layout: Layout, *, whole: bool) -> Iterator[pa.Table]:
    assert layout.plan.period
    columns = layout.plan.columns if whole else [layout.plan.period]
    names = [*(layout.name(side, column) for side in SIDES for column in columns), "s_n", "t_n", "class"]
    for chunk in staged:
        for table in staged_tables(chunk, pa.schema(map(layout.staged_schema.field, names))):
            yield table.filter(is_wrong(table["class"]))


def _days(table: pa.Table, layout: Layout, side: str) -> pa.ChunkedArray:
    """The day of each key's row on that side; null where the side has no row."""
    assert layout.plan.period
    texts = table[layout.name(side, layout.plan.period)]
    if layout.plan.period.kind is Kind.TIMESTAMP:
        texts = pc.utf8_slice_codeunits(texts, 0, _MINUTE)
    distinct = pc.unique(texts)
    labels = pa.array([day_of_cell(text, layout.plan) for text in distinct.to_pylist()], pa.string())
    return pc.if_else(has_row(table, side), labels.take(pc.index_in(texts, distinct)), None)


def day_of_cell(text: str | None, plan: Plan) -> str:
    period = plan.period
    assert period
    if period.kind is Kind.DATE:
        return day_label(text)
    try:
        moment = datetime.fromisoformat(text or "")
        zone = ZoneInfo(period.source.zone if period.same_wall_clock else "UTC")
        return day_label(str(moment.replace(tzinfo=zone).astimezone(ZoneInfo(plan.zone)).date()))
    except (ValueError, OverflowError):
        return UNDATED


def _distinct(days: pa.ChunkedArray) -> list[str]:
    return [day for day in pc.unique(days).to_pylist() if day]
