"""The days whose files have been archived. They cannot be compared again, but the other side can still be watched."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date

from tieout.diff.comparison import Comparison
from tieout.diff.day_totals import new_totals
from tieout.diff.days import rows_by_day
from tieout.evidence.records.days import NOTHING, DayTotals, has_rows, side_digest
from tieout.model.period import ONE_DAY, Period, day_of
from tieout.model.plan import ROLES, Role
from tieout.model.scope import Before, During
from tieout.run.attempt import Attempt
from tieout.run.baseline import Baseline
from tieout.run.observe import observe


def days_put_away(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> set[date]:
    """Return the days on which a side of files had rows, and now has none: as when each file holds one day."""
    outside = outside_the_files(attempt, comparison, days)
    return {day for role, own in outside.items() for day in own if _had_rows(attempt.baseline, str(day), role)}


def outside_the_files(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> dict[Role, set[date]]:
    """Return, for each side of files, those of the days that it lacks and may have archived.

    If the files still have both an older day and a newer one, the day between has lost its rows. A file that was
    archived once and has been put back does not count as such a neighbour.
    """
    roles, archived, found = attempt.control.file_sides, attempt.baseline.archived, dict[Role, set[date]]()
    if not (roles and days):
        return found
    first = min(filter(None, [*days, attempt.baseline.first_day]))
    scope = (During((Period.between(first, max(*days, attempt.closed), attempt.control.timezone),)),)
    for role, counts in zip(roles, rows_by_day(comparison, scope, roles), strict=True):
        kept = sorted(set(filter(None, map(day_of, counts))) - archived)
        lacking = (day for day in days if not counts[str(day)])
        found[role] = {day for day in lacking if day in archived or not (kept and kept[0] < day < kept[-1])}
    return found


def changed_since_archived(
    attempt: Attempt, comparison: Comparison, days: Collection[date], totals: Mapping[date, DayTotals]
) -> Iterator[str]:
    """Yield those of these archived days on which the side that is no file has changed since it was last compared."""
    control, baseline, role = attempt.control, attempt.baseline, attempt.control.totalled_side
    if role in control.file_sides:
        return
    side, reading = comparison.sides[ROLES.index(role)]
    changed = []
    if control.matching:
        digested = [day for day in days if (known := baseline.days.get(str(day))) and known.result.links is not None]
        for label, digest in observe(attempt, comparison, digested).items() if digested else ():
            if side_digest(digest, role) != side_digest(baseline.days[label].digest, role):
                changed.append(label)
    else:
        changed += new_totals(comparison, totals, days)
    for label in changed:  # a day with no row left, and none before it, was purged
        next_day = Period.day(date.fromisoformat(label) + ONE_DAY, control.timezone)
        if side.snapshot.query(f"{reading.select('1 AS tieout_0', (Before(next_day),))} LIMIT 1"):
            yield label


def _had_rows(baseline: Baseline, day: str, role: Role) -> bool:
    known = baseline.days.get(day)
    if known and known.result.links is None:  # it sealed no digest of each side
        return known.result.rows != 0
    return has_rows(known.digest if known else baseline.digests.get(day, NOTHING), role)
