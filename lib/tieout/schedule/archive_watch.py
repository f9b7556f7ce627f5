"""Watches the other side of a day whose file has been archived, since that day cannot be compared again."""

import logging
from collections.abc import Collection, Iterator, Mapping
from datetime import date, timedelta

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.diff.day_totals import new_totals
from tieout.evidence.records.days import DayTotals, side_digest
from tieout.model.period import ONE_DAY, Period, range_labels, stretches
from tieout.model.plan import ROLES, Role
from tieout.model.scope import Before, During
from tieout.model.totals import Totals
from tieout.run.archived_days import days_outside_the_files, totals_of_side
from tieout.run.attempt import Attempt
from tieout.run.coverage import version_of
from tieout.run.observe import observe

log = logging.getLogger(__name__)
_PURGED_AFTER = timedelta(days=31)  # a target that loses a younger day has been truncated or overwritten


def changed_since_archived(
    attempt: Attempt, comparison: Comparison, days: Collection[date], totals: Mapping[date, DayTotals]
) -> Iterator[str]:
    """Yield those of these archived days that have changed on a side that has kept them."""
    lacking = days_outside_the_files(attempt, comparison, days)
    for role in ROLES:
        if kept := set(days) - lacking.get(role, set()):
            yield from _changed_on(role, attempt, comparison, kept, totals)


def lost_by_the_target(attempt: Attempt, comparison: Comparison, archived: Collection[date]) -> list[date]:
    """Return the recent days that only the target's files lack, as when a job overwrites a mart with one day's rows."""
    control, known = attempt.control, attempt.baseline.days
    if "target" not in control.file_sides or not control.recheck_every:
        return []
    path = getattr(control.target, "path", None)  # a file under another name is of other days
    days = [day for day in archived if not _may_be_purged(attempt, day) and known[str(day)].target_path == path]
    lacking = days_outside_the_files(attempt, comparison, days)
    if lost := sorted(lacking.get("target", set()) - lacking.get("source", set())):
        log.warning(
            "the target's files no longer have any row of %s: put those rows back. If the target is meant to hold "
            "only its latest days, set `recheck_days: 0`",
            ", ".join(range_labels(lost)),
        )
    return lost


def _may_be_purged(attempt: Attempt, day: date) -> bool:
    return attempt.closed - day > _PURGED_AFTER


def _changed_on(
    role: Role, attempt: Attempt, comparison: Comparison, days: Collection[date], totals: Mapping[date, DayTotals]
) -> Iterator[str]:
    control, (side, reading) = attempt.control, comparison.sides[ROLES.index(role)]
    if control.matching:
        changed = list(_changed_under_matching(role, attempt, comparison, days))
    else:
        own = {day: totals_of_side(role, attempt.control, each) for day, each in totals.items()}
        changed = list(new_totals(comparison, role, own, days))
    for day in map(date.fromisoformat, changed):  # a day with no row left, and none before it, was purged
        left = reading.select("1 AS tieout_0", (Before(Period.day(day + ONE_DAY, control.timezone)),))
        if (role == "target" and not _may_be_purged(attempt, day)) or side.snapshot.query(f"{left} LIMIT 1"):
            yield str(day)


def _changed_under_matching(
    role: Role, attempt: Attempt, comparison: Comparison, days: Collection[date]
) -> Iterator[str]:
    """A digest covers every compared column. Once the control has others, only the totals can be compared."""
    known = {day: own for day in days if (own := attempt.baseline.days.get(str(day))) and own.result.links is not None}
    version = version_of(comparison.control, comparison.pair)
    books = {
        str(day): own.books for day, own in known.items() if own.books and version and own.columns != version.columns
    }
    digested = [day for day in known if str(day) not in books]
    for label, digest in observe(attempt, comparison, digested).items() if digested else ():
        if side_digest(digest, role) != side_digest(attempt.baseline.days[label].digest, role):
            yield label
    if books:
        side, reading = comparison.sides[ROLES.index(role)]
        scope = (During(tuple(stretches(map(date.fromisoformat, books), attempt.control.timezone))),)
        now = measures.totals_by_day(side, reading, scope, segmented=False)
        yield from (day for day, then in books.items() if not then.has(role, now.get(day, Totals())))
