"""The days whose files have been archived. They cannot be compared again, but the other side can still be watched."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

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
from tieout.tables.waivers import among


def days_put_away(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> set[date]:
    """Return the days on which a side of files had rows, and now has none: as when each file holds one day."""
    outside = outside_the_files(attempt, comparison, days)
    return {day for role, own in outside.items() for day in own if _had_rows(attempt.baseline, str(day), role)}


def outside_the_files(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> dict[Role, set[date]]:
    """Return, for each side of files, those of the days that it lacks and may have archived.

    If the files still have both an older day and a newer one, the day between has lost its rows. A file that was
    archived once and has been put back does not count as such a neighbour.
    """
    archived, found = attempt.baseline.archived, dict[Role, set[date]]()
    for role, held in _days_in_the_files(attempt, comparison, days).items():
        kept = sorted(held - archived)
        found[role] = {day for day in set(days) - held if day in archived or not (kept and kept[0] < day < kept[-1])}
    return found


def changed_since_archived(
    attempt: Attempt, comparison: Comparison, days: Collection[date], totals: Mapping[date, DayTotals]
) -> Iterator[str]:
    """Yield those of these archived days that have changed on a side that has kept them."""
    lacking = outside_the_files(attempt, comparison, days)
    for role in ROLES:
        if kept := set(days) - lacking.get(role, set()):
            yield from _changed_on(role, attempt, comparison, kept, totals)


def without_archived_items(attempt: Attempt, comparison: Comparison, items: pa.Table | None) -> pa.Table | None:
    """Leave out the items whose rows are gone only because their file is. They stay open until it is put back."""
    if items is None or not (attempt.control.file_sides and pc.any(items["gone"]).as_py()):
        return items
    days = set(filter(None, map(day_of, pc.unique(items.filter(items["gone"])["day"]).to_pylist())))
    for role, held in _days_in_the_files(attempt, comparison, days).items():
        earlier = among(items["day"], [str(day) for day in days if held and day < min(held)])
        had_row = pc.and_(items["is_item"], pc.greater(items[f"{role}_count"], 0))
        items = items.filter(pc.invert(pc.and_(pc.and_(items["gone"], earlier), had_row)))
    return items


def _days_in_the_files(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> dict[Role, set[date]]:
    """Return the days on which each side of files has rows, from the control's start or the first of `days`."""
    if not (days and (roles := attempt.control.file_sides)):
        return {}
    first = min(filter(None, [*days, attempt.baseline.first_day]))
    scope = (During((Period.between(first, max(*days, attempt.closed), attempt.control.timezone),)),)
    counts = zip(roles, rows_by_day(comparison, scope, roles), strict=True)
    return {role: set(filter(None, map(day_of, own))) for role, own in counts}


def _changed_on(
    role: Role, attempt: Attempt, comparison: Comparison, days: Collection[date], totals: Mapping[date, DayTotals]
) -> Iterator[str]:
    control, baseline, (side, reading) = attempt.control, attempt.baseline, comparison.sides[ROLES.index(role)]
    changed = []
    if control.matching:
        digested = [day for day in days if (known := baseline.days.get(str(day))) and known.result.links is not None]
        for label, digest in observe(attempt, comparison, digested).items() if digested else ():
            if side_digest(digest, role) != side_digest(baseline.days[label].digest, role):
                changed.append(label)
    else:
        own = {day: (each.target or each) if role == "target" else each for day, each in totals.items()}
        changed += new_totals(comparison, role, own, days)
    for label in changed:  # a day with no row left, and none before it, was purged
        next_day = Period.day(date.fromisoformat(label) + ONE_DAY, control.timezone)
        if side.snapshot.query(f"{reading.select('1 AS tieout_0', (Before(next_day),))} LIMIT 1"):
            yield label


def _had_rows(baseline: Baseline, day: str, role: Role) -> bool:
    known = baseline.days.get(day)
    if known and known.result.links is None:  # it sealed no digest of each side
        return known.result.rows != 0
    return has_rows(known.digest if known else baseline.digests.get(day, NOTHING), role)
