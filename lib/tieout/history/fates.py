"""Follows each run's discrepancies through the runs that read after it.

A discrepancy is closed only by a run that covers the one which found it, compared its key, and did not list it.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.run import Only
from tieout.history.contents import RunContents
from tieout.history.coverage import Seen, covers, read_after, same_files, weakened
from tieout.history.waivers import is_wrong
from tieout.history.weakening import Reach, Weakening
from tieout.model.discrepancy import SPREAD_OVER_DAYS, ItemState
from tieout.model.period import Period, stamp
from tieout.model.plan import ROLES, Role
from tieout.model.scope import key_text

FATE_COLUMNS = ("first_seen", "closed_by", "closed_as")
_TRACKED = ["key", "class", "day", "segment", "differing_columns", "source_count"]
_SPREAD = pa.array(SPREAD_OVER_DAYS, pa.string())


@dataclass(eq=False)
class Fates:
    """One run's discrepancies, in their stored order, and what became of each."""

    seen: Seen
    table: pa.Table  # the tracked columns and FATE_COLUMNS

    @property
    def wrong(self) -> pa.Array:
        return is_wrong(self.table["class"])

    @property
    def live(self) -> pa.Array:
        """Which of them are failures that no later run has spoken on."""
        return pc.and_(pc.is_null(self.table["closed_by"]), self.wrong)

    def put(self, name: str, where: pa.Array, value: object) -> None:
        column = pc.if_else(where, value, self.table[name])
        self.table = self.table.set_column(self.table.column_names.index(name), name, column)


@dataclass
class _Pending:
    """The fates that are still undecided, by day, so that a daily run looks only at those that it can decide."""

    by_day: dict[date | None, list[Fates]] = field(default_factory=dict)  # None for longer runs

    def keep(self, fates: Fates) -> None:
        """Holds them for as long as any is live."""
        period = fates.seen.reach
        held = self.by_day.setdefault(period.first if period and period.first == period.last else None, [])
        held[:] = [each for each in held if each is not fates] + ([fates] if pc.any(fates.live).as_py() else [])

    def overlapping(self, period: Period | None) -> list[Fates]:
        days = list(self.by_day) if period is None else [None, *period.days()]
        found = (fates for day in days for fates in self.by_day.get(day, ()))
        return [each for each in found if not (period and each.seen.reach) or period.overlaps(each.seen.reach)]


def follow(runs: Sequence[Seen], contents: RunContents, *, wrong_only: bool = False) -> list[Fates]:
    """The fates of each run that has discrepancies, oldest first. With `wrong_only`, of those that have failures:
    the others may have millions of rows in transit."""
    every: dict[Seen, Fates] = {}
    pending = _Pending()
    for at, seen in enumerate(runs):
        if seen.run.books is None:
            continue
        wrong = seen.run.found_wrong_rows or seen.run.waived
        current = _load(seen, contents) if (wrong if wrong_only else seen.run.discrepancies) else None
        for earlier in pending.overlapping(seen.reach):
            if _decide(earlier, seen, current, contents):
                pending.keep(earlier)
        if current:
            every[seen] = current
            for rival in _sealed_meanwhile(runs, at) if wrong else ():
                _decide(current, rival, every.get(rival), contents)
            pending.keep(current)
    return list(every.values())


def _sealed_meanwhile(runs: Sequence[Seen], at: int) -> Iterator[Seen]:
    """The runs that ended while this one was reading. They may have read later than it did."""
    start = bisect_right(runs, runs[at].coverage.begun_after, hi=at, key=lambda seen: seen.run.sequence)
    return (seen for seen in runs[start:at] if seen.run.books)


def _load(seen: Seen, contents: RunContents) -> Fates:
    table = pa.concat_tables(contents.discrepancies(seen.run.run_id, _TRACKED))
    for name, value in zip(FATE_COLUMNS, (stamp(seen.run.timestamp), None, None), strict=True):
        table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
    return Fates(seen, table)


def _decide(earlier: Fates, later: Seen, listing: Fates | None, contents: RunContents) -> bool:
    """Marks what the later run lists again, which keeps its age, and closes the rest of what it covers."""
    looked_at = _looked_at(earlier, later, contents)
    if not (pc.any(looked_at).as_py() and read_after(later, earlier.seen)):
        return False
    hidden = _out_of_reach(earlier.table, weakened(earlier.seen, later))
    if listing:
        listed = listing.table.filter(listing.wrong)["key"].combine_chunks()
        again = pc.and_(looked_at, pc.is_in(earlier.table["key"], listed))
        carried = earlier.table.filter(again)
        since = carried["first_seen"].take(pc.index_in(listing.table["key"], carried["key"].combine_chunks()))
        listing.put("first_seen", pc.fill_null(pc.less(since, listing.table["first_seen"]), False), since)
        # What a run lists of other data, or of less of it, cannot stand for the earlier difference.
        again = pc.and_not(again, hidden)
        if same_files(later, earlier.seen) and later.coverage.stand_in <= earlier.seen.coverage.stand_in:
            earlier.put("closed_as", again, ItemState.LISTED_AGAIN.value)
            earlier.put("closed_by", again, later.run.run_id)
        looked_at = pc.and_not(looked_at, again)
    if covers(later, earlier.seen, sums=False):
        earlier.put("closed_as", looked_at, pc.if_else(hidden, ItemState.EXCLUDED.value, ItemState.RESOLVED.value))
        earlier.put("closed_by", looked_at, later.run.run_id)
    return True


def _out_of_reach(table: pa.Table, lost: list[Weakening]) -> pa.Array:
    """Which of the discrepancies a run with these weakenings could have missed. No filter tells which rows it hid."""
    columns = [each.column for each in lost if each.reach is Reach.COLUMN]
    if not columns or any(each.reach is Reach.ANY for each in lost):
        return pa.repeat(any(each.reach is Reach.ANY for each in lost), table.num_rows)
    differing = table["differing_columns"].combine_chunks()
    rows = pc.list_parent_indices(differing).filter(pc.is_in(pc.list_flatten(differing), pa.array(columns)))
    return pc.is_in(pa.array(range(table.num_rows), rows.type), rows)


def _looked_at(earlier: Fates, later: Seen, contents: RunContents) -> pa.Array:
    """Which of the earlier discrepancies the run has compared. One day or segment cannot show that a key whose
    rows are spread over several was mended."""
    table, only, period = earlier.table, later.run.only or Only(), later.period
    nothing = pa.repeat(False, table.num_rows)
    if not later.run.compared_every_row:
        return nothing
    whole = later.holds(earlier.seen.period)
    seen, days, spread = earlier.live, only.days, pc.is_in(table["class"], _SPREAD)
    if period and not later.run.partial and (later.carried or earlier.seen.carried):
        seen = pc.and_(seen, _judged(table, period, later.carried_after(earlier.seen)))
        return seen if whole else pc.and_not(seen, spread)
    whole = whole and (period is None or not earlier.seen.carried)
    if not whole:
        if period is None or period.hour is not None:
            return nothing
        days = days or tuple(day.isoformat() for day in period.days())
    if days:
        on_the_day = pc.is_in(table["day"], pa.array(days))
        one_day = whole and earlier.seen.period and earlier.seen.period.is_day
        seen = pc.and_(seen, on_the_day if one_day else pc.and_not(on_the_day, spread))
    if only.segment is not None:
        seen = pc.and_(seen, pc.and_not(pc.is_in(table["segment"], pa.array([only.segment])), spread))
    if only.keys is not None and pc.any(seen).as_py():
        keys = pa.array([key_text(key) for key in contents.keys(later.run.run_id)], pa.string())
        seen = pc.and_(seen, pc.is_in(table["key"], keys))
    return seen


def _judged(table: pa.Table, period: Period, carried: set[tuple[Role, date]]) -> pa.Array:
    """Which of the unmatched rows lie in the period, or on a day that was carried for their side."""
    sides = pc.if_else(pc.greater(table["source_count"], 0), "source", "target")
    days = carried | {(role, day) for role in ROLES for day in period.days() if period.hour is None}
    wanted = pa.array([f"{role}{day}" for role, day in days], pa.string())
    return pc.is_in(pc.binary_join_element_wise(sides, table["day"], ""), wanted)
