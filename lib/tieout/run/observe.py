"""Reads days only to learn their digests. Nothing is stored or judged: a day that has changed gets a run of its own."""

from collections.abc import Collection
from contextlib import closing
from datetime import date

from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk
from tieout.diff.days import differences
from tieout.evidence.records.days import NOTHING, UNKNOWN
from tieout.model.period import UNDATED, stretches
from tieout.model.scope import UNDATED_ROWS, During, Outside
from tieout.run.attempt import Attempt
from tieout.run.pool import Pool

_MOST_OTHER_DAYS = 31


def observe(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> dict[str, str]:
    """Return the digest of each of these days, and of any other on which one of their wrong keys has a row."""
    labels = list(map(str, days))
    digests = _digests(attempt, comparison, During(tuple(stretches(days, attempt.control.timezone))), labels)
    return digests | observe_touched(attempt, comparison, digests.keys() - labels)


def observe_touched(attempt: Attempt, comparison: Comparison, days: Collection[str]) -> dict[str, str]:
    """Give a digest to each day on which a difference was met in passing.

    Such a day may have passed with that very difference, under a waiver or a threshold. Only then is it worth
    reading whole. Otherwise two days that share a waived key would call for each other's run for ever.
    """
    digests = dict.fromkeys(days, UNKNOWN)
    known = [day for day in days if day in attempt.baseline.days and day != UNDATED]
    if attempt.control.allows_differences and 0 < len(known) <= _MOST_OTHER_DAYS:
        periods = tuple(stretches(map(date.fromisoformat, known), attempt.control.timezone))
        read = _digests(attempt, comparison, During(periods), known)
        digests |= {day: read[day] for day in known}
    if UNDATED in days and UNDATED in attempt.baseline.days:
        digests[UNDATED] = observe_undated(attempt, comparison)[0][UNDATED]
    return digests


def observe_undated(attempt: Attempt, comparison: Comparison) -> tuple[dict[str, str], int]:
    """Return the digest of the rows that are in no day, and how many the larger side has."""
    rows = max(side.relation.count(reading, (UNDATED_ROWS,)) for side, reading in comparison.sides)
    digest = _digests(attempt, comparison, UNDATED_ROWS, [UNDATED])[UNDATED] if rows else NOTHING
    return {UNDATED: digest}, rows


def _digests(attempt: Attempt, pinned: Comparison, days: During | Outside, labels: Collection[str]) -> dict[str, str]:
    comparison, folder = pinned.over(days), attempt.work.new_folder()
    if attempt.control.matching:
        with comparison.unchanged(chunk := Chunk(comparison.scope)):
            counted = comparison.measure(chunk)
            comparison.engine.start(sum(counted.rows))
            with closing(comparison.engine.workbench(folder)) as bench:
                pool = Pool(comparison, bench, attempt.closed)
                pool.load(counted)
        return {day: pool.digest(day) for day in labels}
    staged = [comparison.compare(comparison.scope, folder).staged]
    found = differences(comparison, comparison.scope, staged, digests=comparison.has_digests)
    return dict.fromkeys(found.touched, UNKNOWN) | {day: found.digest(day) for day in labels}
