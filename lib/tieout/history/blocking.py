"""The open items that no threshold, waiver or acceptance allows. `tieout status` passes nothing that has one."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

import pyarrow.compute as pc

from tieout.history.coverage import PastRun
from tieout.history.history import History
from tieout.history.items import accepted_among, waivers_in_force, waivers_of
from tieout.history.weakening import weakenings
from tieout.model.period import day_label
from tieout.model.verdict import RunKind, Status

_LIMITS = {f"thresholds.{name}" for name in ("rows", "count", "sum", "sum_cap")}


class BlockingItems:
    """Opens a run's files only when it is asked about one of that run's days."""

    def __init__(self, history: History, moment: datetime) -> None:
        self._history, self._moment = history, moment
        self._counts: dict[PastRun, Counter[str]] = {}

    def on(self, day: str) -> Iterator[tuple[PastRun, int]]:
        """Yield each run that has such items on the day, and how many."""
        for past in self._suspects:
            if may_have_items_on(past, day) and (count := self._by_day(past)[day]):
                yield past, count

    def everywhere(self) -> Iterator[tuple[PastRun, str, int]]:
        return ((past, day, count) for past in self._suspects for day, count in self._by_day(past).items())

    @cached_property
    def _suspects(self) -> list[PastRun]:
        """A stream's items are left to the stream's own line."""
        runs = (past for past in self._history.item_tables.unsettled() if past.run.kind is not RunKind.STREAM)
        return [past for past in runs if not self._allows_its_items(past)]

    def _allows_its_items(self, past: PastRun) -> bool:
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

    def _by_day(self, past: PastRun) -> Counter[str]:
        if past not in self._counts:
            found = self._history.item_tables.of(past)
            table = found.table.filter(found.unclosed)
            table = table.filter(pc.is_null(waivers_of(self._history, past, table, self._moment)))
            table = table.filter(pc.invert(accepted_among(self._history, past, table, self._moment)))
            self._counts[past] = Counter()
            for counted in pc.value_counts(table["day"]).to_pylist():
                self._counts[past][day_label(counted["values"])] += counted["counts"]
        return self._counts[past]


def may_have_items_on(past: PastRun, day: str) -> bool:
    """A longer run of an older format does not say on which days its items lie."""
    if past.run.days is not None:
        return day in past.run.days or past.has(day)
    return past.has(day) or not past.day or past.run.windows is not None
