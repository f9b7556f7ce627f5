"""Reads the days around a period, and goes on outwards until no unread day can change what the run reports.

So a run gives what one over the whole table would, whichever runs came before it.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from tieout.diff.counted import Chunk
from tieout.errors import RunError
from tieout.evidence.records.matching import HandMatchStatus
from tieout.matching import cascade
from tieout.matching.cascade import MatchingOutcome
from tieout.matching.terms import SPAN
from tieout.model.period import ONE_DAY, Period
from tieout.model.plan import Role
from tieout.model.scope import During
from tieout.run.attempt import Attempt
from tieout.run.pool import Pool

log = logging.getLogger(__name__)
MAX_FURTHER_ROWS = 30_000_000  # beyond those that it reads at first


@dataclass(frozen=True)
class NeighbourDays:
    """The days on which the fates of one side's reported rows of one day depend."""

    side: Role
    day: date
    since: date
    until: date
    due: date | None  # the end of their own windows, if all of them are matched
    first_due: date | None = None  # the earliest end of a window in which one of them still waits


def decide(
    attempt: Attempt, pool: Pool, reported: str, by_hand: Sequence[HandMatchStatus]
) -> tuple[MatchingOutcome, list[NeighbourDays]]:
    """Take the pool through the rules, and widen it until the fate of each `reported` row is sure."""
    period, rules, most = pool.comparison.period, attempt.control.matching or (), pool.rows + MAX_FURTHER_ROWS
    while True:
        decided = cascade.decide(pool.bench, pool.terms, pool.tables, pool.repeated, reported, rules, by_hand)
        reaches, read = _reaches(pool, decided), pool.read
        if not (period and read and reaches):
            return decided, reaches
        since, until = min(reach.since for reach in reaches), max(reach.until for reach in reaches)
        if read.first <= since and until <= read.last:
            return decided, reaches
        if pool.rows > most:
            raise RunError(
                f"rows that the rules cannot tell apart link {period.label} to days beyond {read.label}: "
                "give the rules a `same` column, or fewer `days`"
            )
        before, after = period.first - read.first, read.last - period.last
        first = min(since, read.first - before) if since < read.first else read.first
        last = max(until, read.last + after) if until > read.last else read.last
        widen(attempt, pool, first, last)
        pool.bench.drop_all_but([*pool.tables, *pool.repeated])


def widen(attempt: Attempt, pool: Pool, first: date, last: date) -> None:
    """Read the days from `first` to `last` that the pool lacks."""
    read, comparison = pool.read, pool.comparison
    assert read
    spans = ((first, read.first - ONE_DAY), (read.last + ONE_DAY, last))
    if periods := tuple(Period.between(*span, read.zone) for span in spans if span[0] <= span[1]):
        log.info("reading the neighbouring days %s", " and ".join(period.label for period in periods))
        attempt.announce(period.label for period in periods)
        with comparison.unchanged(chunk := Chunk((During(periods),))):
            counted = comparison.measure(chunk)
            if any(counted.rows):
                pool.load(counted)
    pool.read = Period.between(min(first, read.first), max(last, read.last), read.zone)


def _reaches(pool: Pool, decided: MatchingOutcome) -> list[NeighbourDays]:
    both = (
        f"SELECT side, day, since, until, {due} AS own_end FROM {rows} WHERE reported AND day IS NOT NULL"
        for rows, due in ((decided.matched, "COALESCE(due, day)"), (decided.left, "CAST(NULL AS DATE)"))
    )
    waits = f"IF(own_end IS NULL AND until > DATE '{pool.terms.closed}', until, NULL)"
    due = "IF(COUNT(own_end) = COUNT(*), MAX(own_end), NULL) AS due, MIN(waits) AS first_due"
    rows = f"SELECT *, {waits} AS waits FROM ({' UNION ALL '.join(both)})"
    query = f"SELECT side, day, {SPAN}, {due} FROM ({rows}) GROUP BY side, day"
    return [NeighbourDays(**row) for row in pool.bench.fetch(query).to_pylist()]
