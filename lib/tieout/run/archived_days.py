"""The days whose files have been archived. They cannot be compared again, but the other side can still be watched."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date

import pyarrow.compute as pc

from tieout.control.control import Control
from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.diff.day_totals import new_totals
from tieout.diff.days import rows_by_day
from tieout.errors import RunError
from tieout.evidence.records.days import NOTHING, DayResult, DayTotals, has_rows, side_digest
from tieout.model.period import ONE_DAY, Period, day_of, stretches
from tieout.model.plan import ROLES, Role
from tieout.model.scope import Before, During
from tieout.model.totals import Totals
from tieout.run.attempt import Attempt
from tieout.run.coverage import require_rows, version_of
from tieout.run.findings import Findings
from tieout.run.observe import observe
from tieout.tables.waivers import among


def days_put_away(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> set[date]:
    """Return the days on which a side of files had rows, and now has none: as when each file holds one day."""
    outside = _outside_the_files(attempt, comparison, days)
    return {day for role, own in outside.items() for day in own if _had_rows(attempt, day, role)}


def _outside_the_files(attempt: Attempt, comparison: Comparison, days: Collection[date]) -> dict[Role, set[date]]:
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
    lacking = _outside_the_files(attempt, comparison, days)
    for role in ROLES:
        if kept := set(days) - lacking.get(role, set()):
            yield from _changed_on(role, attempt, comparison, kept, totals)


def without_archived_days(attempt: Attempt, comparison: Comparison, findings: Findings) -> Findings:
    """Pass no day, and close no item, whose rows may be gone only because their file is.

    A day that was rightly emptied looks just the same, so someone has to say that with `--emptied`.
    """
    request, read, items, start = attempt.request, findings.days, findings.items, attempt.control.starts_on
    empty = {day for day, result in read.whole.items() if not result.rows}
    lost = set(pc.unique(items.filter(items["gone"])["day"]).to_pylist()) if items else set()
    days = {day for day in map(day_of, empty | lost) if day and day >= (start or day)}
    away = set(map(str, days_put_away(attempt, comparison, days)))
    if request.is_emptied and request.day in away:
        away.remove(request.day)
        note = f"the files no longer have any row of {request.day}, and --emptied says that this is right"
        findings = replace(findings, notes=(*findings.notes, note))
    elif request.is_emptied and request.day in empty:
        require_rows(attempt.control, replace(request, may_be_empty=False), findings.totals)
    if not away:
        return findings
    if items:
        is_lost = pc.and_(pc.and_(items["gone"], items["is_item"]), among(items["day"], away))
        held = map(_put_it_back, sorted(pc.unique(items.filter(is_lost)["day"]).to_pylist())[:1])
        findings = replace(findings, items=items.filter(pc.invert(is_lost)), notes=(*findings.notes, *held))
    unjudged = away & empty
    if request.day and request.day in unjudged:
        raise RunError(_put_it_back(request.day))
    whole = {day: result for day, result in read.whole.items() if day not in unjudged}
    observed = {day: digest for day, digest in read.observed.items() if day not in unjudged}
    return replace(findings, days=replace(read, whole=whole, observed=observed))


def _put_it_back(day: str) -> str:
    return (
        f"the files no longer have any row of {day}: put its file back. If those rows were rightly deleted, "
        f"run `tieout daily --date {day} --emptied`"
    )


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
    control, (side, reading) = attempt.control, comparison.sides[ROLES.index(role)]
    if control.matching:
        changed = list(_changed_under_matching(role, attempt, comparison, days))
    else:
        own = {day: _of_side(role, attempt.control, each) for day, each in totals.items()}
        changed = list(new_totals(comparison, role, own, days))
    for label in changed:  # a day with no row left, and none before it, was purged
        next_day = Period.day(date.fromisoformat(label) + ONE_DAY, control.timezone)
        if side.snapshot.query(f"{reading.select('1 AS tieout_0', (Before(next_day),))} LIMIT 1"):
            yield label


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


def _of_side(role: Role, control: Control, totals: DayTotals) -> DayTotals:
    return totals if role == control.totalled_side else totals.other_side or totals


def _had_rows(attempt: Attempt, day: date, role: Role) -> bool:
    """Any read since the day last passed counts, since the latest may have been made without the file."""

    def shows_rows(result: DayResult, digest: str) -> bool:
        if result.totals:
            return bool(_of_side(role, attempt.control, result.totals).rows)
        return result.rows != 0 if result.links is None else has_rows(digest, role)  # only `matching` has links

    if known := attempt.baseline.days.get(str(day)):
        return any(shows_rows(*read) for read in known.reads)
    return has_rows(attempt.baseline.digests.get(str(day), NOTHING), role)
