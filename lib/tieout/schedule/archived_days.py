"""The days whose files have been archived. They cannot be compared again, but the other side can still be watched."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date

from tieout.diff.comparison import Comparison
from tieout.diff.day_totals import totals_of_days
from tieout.diff.days import rows_by_day
from tieout.evidence.records.days import NOTHING, DayTotals, has_rows
from tieout.model.period import Period, day_of, stretches
from tieout.model.plan import ROLES, Role
from tieout.model.scope import During
from tieout.run.attempt import Attempt
from tieout.run.baseline import Baseline
from tieout.run.observe import observe


def days_put_away(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> set[date]:
    """Return the days on which a side of files had rows, and now has none: as when each file holds one day.

    If the files still have both an earlier day and a later one, the day between was not archived. It has lost its rows.
    """
    roles, gone = attempt.control.file_sides, set[date]()
    if not (roles and days):
        return gone
    first = min(filter(None, [*days, attempt.baseline.first_day]))
    scope = (During((Period.between(first, max(*days, attempt.closed), attempt.control.timezone),)),)
    for role, counts in zip(roles, rows_by_day(comparison, scope, roles), strict=True):
        kept = sorted(filter(None, map(day_of, counts)))
        outside = (day for day in days if not (kept and kept[0] <= day <= kept[-1]))
        gone |= {day for day in outside if _had_rows(attempt.baseline, str(day), role)}
    return gone


def changed_since_archived(
    attempt: Attempt, comparison: Comparison, days: Collection[date], totals: Mapping[date, DayTotals]
) -> Iterator[str]:
    """Yield those of these archived days on which the side that is no file has changed since the day's run."""
    control, baseline = attempt.control, attempt.baseline
    judged = [day for day in days if str(day) in baseline.days]
    for at in (at for at, role in enumerate(ROLES) if judged and role not in control.file_sides):
        if control.matching:
            digested = [day for day in judged if baseline.days[str(day)].result.links is not None]
            for label, digest in observe(attempt, comparison, digested).items() if digested else ():
                if digest.partition(":")[2 * at] != baseline.days[label].digest.partition(":")[2 * at]:
                    yield label
        # The sealed totals are the source's. They are the target's too if the day had no difference.
        elif known := [d for d in judged if d in totals and (at == 0 or baseline.days[str(d)].digest == NOTHING)]:
            pair, scope = comparison.pair, (During(tuple(stretches(known, control.timezone))),)
            now = totals_of_days(pair.sides[at], pair.plan, scope, list(map(str, known)))
            yield from (str(day) for day in known if not now[str(day)].agree_with(totals[day]))


def _had_rows(baseline: Baseline, day: str, role: Role) -> bool:
    known = baseline.days.get(day)
    if known and known.result.links is None:  # it sealed no digest of each side
        return known.result.rows != 0
    return has_rows(known.digest if known else baseline.digests.get(day, NOTHING), role)
