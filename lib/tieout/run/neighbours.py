"""Reads a period's rows and its neighbours', and goes on outwards until no unread day can change what it reports.

So a run gives what one over the whole table would, whichever runs came before it.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk, Counted
from tieout.diff.engine import require_all
from tieout.diff.expressions import any_of
from tieout.diff.layout import SIDES
from tieout.diff.workbench import Workbench
from tieout.errors import RunError
from tieout.evidence import canonical
from tieout.history.hand_matches import HandMatchStatus
from tieout.history.outdated import NO_ROWS
from tieout.matching import cascade, windows
from tieout.matching.cascade import Decided
from tieout.matching.terms import SPAN, Terms
from tieout.model.period import ONE_DAY, Period
from tieout.model.plan import ROLES, Role
from tieout.model.scope import During

log = logging.getLogger(__name__)
MAX_FURTHER_ROWS = 30_000_000  # beyond those that it reads at first


@dataclass(frozen=True)
class Reach:
    """The days on which the fates of one side's reported rows of one day depend."""

    side: Role
    day: date
    since: date
    until: date


class Neighbours:
    def __init__(self, comparison: Comparison, bench: Workbench, closed: date) -> None:
        self._comparison, self._bench = comparison, bench
        self._tables: list[str] = []
        self._days: dict[date, list[str]] = {}  # each with what each side has on it
        self._closed = closed
        self.read = comparison.period  # the days that have been read; None for all
        self.rows = 0

    @property
    def terms(self) -> Terms:
        return Terms(self._comparison.pair.plan, self._bench.dialect, self._days, self._closed, self.read)

    def decide(
        self, own: Counted, carried: Collection[tuple[Role, date]], by_hand: Sequence[HandMatchStatus]
    ) -> tuple[Decided, list[Reach]]:
        period, rules = self._comparison.period, self._comparison.control.matching or ()
        self._load(own)
        if period:
            ends = (period.first, period.last, *(day for _, day in carried))
            spans = [window(rules[0], day) for window in (windows.of_source, windows.of_target) for day in ends]
            days = [day for span in spans for day in span]
            self._widen(min(days), max(days))
        most, reported = self.rows + MAX_FURTHER_ROWS, _reported(period, carried)
        while True:
            decided = cascade.decide(self._bench, self.terms, self._tables, reported, rules, by_hand)
            reaches = self._reaches(decided)
            if not (period and self.read and reaches):
                return decided, reaches
            since, until = min(each.since for each in reaches), max(each.until for each in reaches)
            if self.read.first <= since and until <= self.read.last:
                return decided, reaches
            if self.rows > most:
                raise RunError(
                    f"rows that the rules cannot tell apart link {period.label} to days beyond {self.read.label}: "
                    "give the rules a `same` column, or fewer `days`"
                )
            before, after = period.first - self.read.first, self.read.last - period.last
            first = min(since, self.read.first - before) if since < self.read.first else self.read.first
            last = max(until, self.read.last + after) if until > self.read.last else self.read.last
            self._widen(first, last)
            self._bench.drop_all_but(self._tables)

    def digests(self) -> dict[date, str]:
        """Of each closed day that was read."""
        empty = dict.fromkeys(self.read.days() if self.read else (), NO_ROWS)
        filled = {day: canonical.sha256(repr(sorted(own)).encode())[:16] for day, own in self._days.items()}
        return {day: digest for day, digest in (empty | filled).items() if day <= self._closed}

    def _widen(self, first: date, last: date) -> None:
        """Reads what it has not yet of those days."""
        assert self.read
        read = self.read
        spans = ((first, read.first - ONE_DAY), (read.last + ONE_DAY, last))
        if periods := tuple(Period.between(*span, read.zone) for span in spans if span[0] <= span[1]):
            log.info("reading the neighbouring days %s", " and ".join(each.label for each in periods))
            with self._comparison.unchanged(chunk := Chunk((During(periods),))):
                counted = self._comparison.measure(chunk)
                if any(counted.rows):
                    self._load(counted)
        self.read = Period.between(min(first, read.first), max(last, read.last), read.zone)

    def _load(self, counted: Counted) -> None:
        comparison, bench = self._comparison, self._bench
        layout, mask_key = comparison.layout, comparison.control.output.mask_bytes
        loaded = [
            (role, bench.load(layout, read, mask_key) if read.rows else bench.put(schema.empty_table()))
            for role, side, read in zip(ROLES, SIDES, comparison.all_rows(counted), strict=True)
            for schema in [layout.row_schema(side, masked=True)]
        ]
        self._tables.append(table := bench.keep(cascade.typed(self.terms, loaded)))
        bench.drop(*(name for _, name in loaded))
        figures = f"COUNT(*) AS n, SUM({self.terms.row_hash(comparison.control.matching or ())}) AS hashed"
        census = bench.fetch(f"SELECT side, day, {figures} FROM {table} GROUP BY side, day").to_pylist()
        for role, rows in zip(ROLES, counted.rows, strict=True):
            require_all(role, sum(each["n"] for each in census if each["side"] == role), rows)
        for each in (each for each in census if each["day"]):
            self._days.setdefault(each["day"], []).append(f"{each['side']} {each['n']} {int(each['hashed'])}")
        self.rows += sum(counted.rows)

    def _reaches(self, decided: Decided) -> list[Reach]:
        both = (
            f"SELECT side, day, since, until FROM {rows} WHERE reported" for rows in (decided.matched, decided.left)
        )
        query = f"SELECT side, day, {SPAN} FROM ({' UNION ALL '.join(both)}) WHERE day IS NOT NULL GROUP BY side, day"
        return [Reach(**row) for row in self._bench.fetch(query).to_pylist()]


def _reported(period: Period | None, carried: Collection[tuple[Role, date]]) -> str:
    own = f"day BETWEEN DATE '{period.first}' AND DATE '{period.last}'" if period else "TRUE"
    return any_of([own, *(f"side = '{role}' AND day = DATE '{day}'" for role, day in carried)])
