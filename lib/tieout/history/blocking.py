"""The open items that no threshold, waiver or acceptance allows. `tieout status` passes nothing that has one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from tieout.history.coverage import PastRun
from tieout.history.history import History
from tieout.history.items import accepted_among, waivers_in_force, waivers_of
from tieout.history.period_status import State
from tieout.history.weakening import lowered_caps, weakenings
from tieout.model.period import day_label
from tieout.model.verdict import RunKind, Status
from tieout.model.words import counted
from tieout.tables.waivers import among

_LIMITS = {f"thresholds.{name}" for name in ("rows", "count", "sum", "sum_cap")}


@dataclass(frozen=True)
class BlockedDay:
    """What one run's items make of one day."""

    state: State
    note: str


class BlockingItems:
    """Opens a run's files only when it is asked about one of that run's days."""

    def __init__(self, history: History, moment: datetime) -> None:
        self._history, self._moment = history, moment
        self._blocked: dict[PastRun, dict[str, BlockedDay]] = {}

    def on(self, day: str) -> BlockedDay | None:
        found = (self._by_day(past).get(day) for past in self._suspects if may_have_items_on(past, day))
        return next(filter(None, found), None)

    def everywhere(self) -> dict[str, BlockedDay]:
        return {day: blocked for past in reversed(self._suspects) for day, blocked in self._by_day(past).items()}

    @cached_property
    def _suspects(self) -> list[PastRun]:
        """Where a control only streams, the stream's own line answers for the stream's items."""
        history = self._history
        left_out = RunKind.STREAM if history.calendar.streaming == "only" else None
        runs = (past for past in history.item_tables.unsettled() if past.run.kind is not left_out)
        return [past for past in runs if not self.allows_items_of(past)]

    def allows_items_of(self, past: PastRun) -> bool:
        """Tell whether the run passed with them, under limits and waivers that still hold."""
        run, standard = past.run, self._history.versions.standard
        if (
            past.verdict is not Status.PASS
            or not past.counts
            or self._history.item_tables.has_rows_in_transit_followed(past)
        ):
            return False
        laxer = {each.setting for each in weakenings(standard, past.version)} if standard and past.version else set()
        used = {use.name for use in run.waivers or () if use.rows}
        waivers_hold = used <= self._waivers and not laxer & {f"waivers.{name}" for name in used}
        return waivers_hold and not (run.found_wrong_rows and laxer & _LIMITS)

    @cached_property
    def _waivers(self) -> set[str]:
        return set(waivers_in_force(self._history, self._moment))

    def _by_day(self, past: PastRun) -> dict[str, BlockedDay]:
        if past not in self._blocked:
            self._blocked[past] = dict(self._blocks(past))
        return self._blocked[past]

    def _blocks(self, past: PastRun) -> Iterator[tuple[str, BlockedDay]]:
        """Rows that lose their waiver are known to be wrong, and an acceptance does not stand in for that waiver. Of
        any other rows, only a new run can tell."""
        history, run_id, found = self._history, past.run.run_id, self._history.item_tables.of(past)
        table, standard = found.table.filter(found.unclosed), history.versions.standard
        waivers = waivers_of(history, past, table, self._moment)
        lowered = lowered_caps(past.version, standard) if past.version and standard else []
        for day in _rows_by_day(table.filter(pc.is_in(waivers, pa.array(lowered, pa.string())))):
            yield day, BlockedDay(State.MISSING, f"a waiver's cap was lowered after {run_id}: run it again")
        table = table.filter(pc.is_null(waivers))
        state, why = State.FAILED, "no waiver covers them now"
        if accepted := [use for use in past.run.waivers or () if use.accepted_by and past.counts]:
            keys = {key for use in accepted if use.until >= self._moment.date() for key in use.keys or ()}
            keys &= {entry.body.key for entry in history.reconciling(self._moment.date())}
            table, why = table.filter(pc.invert(among(table["key"], keys))), "no waiver or acceptance covers them now"
        if not (past.run.waived and past.counts and past.verdict is Status.PASS):
            if not accepted:
                table = table.filter(pc.invert(accepted_among(history, past, table, self._moment)))
            state, why = State.MISSING, "nothing allows them"
        for day, count in _rows_by_day(table).items():
            yield (
                day,
                BlockedDay(state, f"{run_id} has {counted(count, 'open item')}, and {why}: see `tieout discrepancies`"),
            )


def _rows_by_day(table: pa.Table) -> Counter[str]:
    counts = Counter[str]()
    for group in pc.value_counts(table["day"]).to_pylist():
        counts[day_label(group["values"])] += group["counts"]
    return counts


def may_have_items_on(past: PastRun, day: str) -> bool:
    """A longer run of an older format does not say on which days its items lie."""
    if past.run.days is not None:
        return day in past.run.days or past.has(day)
    return past.has(day) or not past.day or past.run.windows is not None
