"""Follows each run's discrepancies through the runs after it.

A discrepancy is resolved only by a later run that compared its key and did not list it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.run import Only, Run
from tieout.history.contents import RunContents
from tieout.model.calendar import Calendar
from tieout.model.discrepancy import SPREAD_OVER_DAYS, Class
from tieout.model.period import Period, stamp
from tieout.model.scope import key_text
from tieout.model.verdict import Status

FATE_COLUMNS = ("first_seen", "closed_by", "closed_as")
_TRACKED = ["key", "class", "day", "segment"]
_SPREAD = pa.array(SPREAD_OVER_DAYS, pa.string())


@dataclass
class Fates:
    """One run's discrepancies, in their stored order, and what became of each."""

    run: Run
    period: Period | None
    table: pa.Table  # the tracked columns and FATE_COLUMNS

    @property
    def live(self) -> pa.Array:
        """Which of them are failures that no later run has spoken on."""
        return pc.and_(pc.is_null(self.table["closed_by"]), pc.not_equal(self.table["class"], Class.LATE_ARRIVAL))

    def put(self, name: str, where: pa.Array, value: object) -> None:
        column = pc.if_else(where, value, self.table[name])
        self.table = self.table.set_column(self.table.column_names.index(name), name, column)


def follow(calendar: Calendar, runs: Sequence[Run], contents: RunContents) -> list[Fates]:
    """The fates of each run that has discrepancies, oldest first."""
    every: list[Fates] = []
    pending: list[Fates] = []
    for run in runs:
        if run.status is Status.ERROR or not (run.discrepancies or pending):
            continue
        period = calendar.period(run.period)
        current = _load(run, period, contents) if run.discrepancies else None
        for earlier in pending:
            _close(earlier, current, _looked_at(earlier, run, period, contents), run)
        every += [current] if current else []
        pending = [each for each in (*pending, current) if each and pc.any(each.live).as_py()]
    return every


def _load(run: Run, period: Period | None, contents: RunContents) -> Fates:
    table = pa.concat_tables(contents.discrepancies(run.run_id, _TRACKED))
    for name, value in zip(FATE_COLUMNS, (stamp(run.timestamp), None, None), strict=True):
        table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
    return Fates(run, period, table)


def _looked_at(earlier: Fates, run: Run, period: Period | None, contents: RunContents) -> pa.Array:
    """Which of the earlier discrepancies the run has compared. One day or segment cannot show that a key whose
    rows are spread over several was mended."""
    table, only = earlier.table, run.only or Only()
    nothing = pa.repeat(False, table.num_rows)
    if not run.compared_every_row:
        return nothing
    whole = period is None or (
        earlier.period and period.start <= earlier.period.start and earlier.period.end <= period.end
    )
    seen, days, spread = earlier.live, only.days, pc.is_in(table["class"], _SPREAD)
    if not whole:
        if period is None or period.hour is not None:
            return nothing
        days = days or tuple(day.isoformat() for day in period.days())
    if days:
        on_the_day = pc.is_in(table["day"], pa.array(days))
        one_day = whole and earlier.period and earlier.period.is_day
        seen = pc.and_(seen, on_the_day if one_day else pc.and_not(on_the_day, spread))
    if only.segment is not None:
        seen = pc.and_(seen, pc.and_not(pc.is_in(table["segment"], pa.array([only.segment])), spread))
    if only.keys is not None and pc.any(seen).as_py():
        keys = pa.array([key_text(key) for key in contents.keys(run.run_id)], pa.string())
        seen = pc.and_(seen, pc.is_in(table["key"], keys))
    return seen


def _close(earlier: Fates, current: Fates | None, seen: pa.Array, run: Run) -> None:
    """Marks what the run has seen as resolved or as listed again. A key that is listed again keeps its age."""
    again = pa.repeat(False, earlier.table.num_rows)
    if current and pc.any(seen).as_py():
        listed = current.table.filter(current.live)["key"].combine_chunks()
        again = pc.and_(seen, pc.is_in(earlier.table["key"], listed))
        carried = earlier.table.filter(again)
        since = carried["first_seen"].take(pc.index_in(current.table["key"], carried["key"].combine_chunks()))
        current.put("first_seen", pc.fill_null(pc.less(since, current.table["first_seen"]), False), since)
    earlier.put("closed_as", seen, pc.if_else(again, "listed_again", "resolved"))
    earlier.put("closed_by", seen, run.run_id)
