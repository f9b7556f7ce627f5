"""Converts the runs of evidence formats 1 and 2, which sealed no verdict for each day and no outcome for each item."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.coverage import Coverage, read_spans
from tieout.evidence.records.days import DayResult, LookBack
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.run import Manifest, Only, Run, VerdictManifest
from tieout.history.contents import RunContents
from tieout.history.coverage import PastRun, Verdict
from tieout.model.calendar import Calendar
from tieout.model.discrepancy import SPREAD_OVER_DAYS, Class
from tieout.model.period import WHOLE_TABLE
from tieout.model.plan import ROLES, Role
from tieout.model.record import Record
from tieout.model.scope import key_text
from tieout.model.verdict import RunKind, Status


class _Windows(Record):
    """The fields of a run's `windows` that only format 2 has."""

    digests: dict[date, str] | None = None
    again: tuple[date, ...] | None = None
    wrong: dict[Role, dict[date, str]] | None = None


def is_older(run: Run) -> bool:
    return run.books is not None and run.days is None


def coverage_of(run: Run, manifest: Manifest, entries: Entries) -> Coverage:
    """Work out as much of a format 1 run's coverage as its manifest shows. That never says which days were empty."""
    begun_at, wrong_days = manifest.started_at, tuple[str, ...]()
    if isinstance(manifest, VerdictManifest):
        pins = (point.taken_at for points in manifest.read_points for point in points.values())
        begun_at = min([begun_at, *filter(None, pins)]) if manifest.resumed_chunks else begun_at
        plain = run.kind is not RunKind.STREAM and Class.LATE_ARRIVAL not in manifest.discrepancies
        wrong_days = tuple(manifest.bridge.by_day) if plain else ()
    begun_after = run.sequence - 1
    while begun_after and entries[begun_after].timestamp > begun_at:
        begun_after -= 1
    return Coverage(
        version=None,
        systems={},
        stand_in=False,
        asked="",
        loaded_after=begun_after,
        begun_after=begun_after,
        begun_at=begun_at,
        read=read_spans(manifest.read_points),
        wrong_days=wrong_days,
    )


def day_results(past: PastRun, calendar: Calendar, so_far: Mapping[str, Sequence[Verdict]]) -> dict[str, DayResult]:
    """`so_far` are the verdicts of the runs before it."""
    books, period = past.run.books, past.period
    rows = max(books.source_rows, books.target_rows) // len(period.days()) if books and period else 0
    verdicts = dict(_own_days(past, calendar, so_far)) | dict(_carried_days(past, so_far))
    windows = past.run.windows
    read = sorted(_Windows.of(windows).digests or ()) if windows else []
    results = {}
    for day, verdict in verdicts.items():
        ends = [end for days in windows.open.values() for at, end in days.items() if str(at) == day] if windows else []
        inputs, still_open = (read[0], read[-1]) if read else None, (min(ends), max(ends)) if ends else None
        results[day] = DayResult(verdict=verdict, rows=rows, inputs=inputs, open=still_open)
    return results


def _own_days(
    past: PastRun, calendar: Calendar, so_far: Mapping[str, Sequence[Verdict]]
) -> Iterator[tuple[str, Status | None]]:
    """A longer run that failed, failed each closed day with a wrong row. One with no wrong row passed each day that
    had rows; over the whole table, or into open days, only a day that had failed."""
    run, period = past.run, past.period
    if past.day:
        yield past.day, past.verdict
    elif run.failed:
        closed = calendar.last_closed_day(past.coverage.begun_at).label
        yield from ((day, Status.FAIL) for day in past.among(past.wrong_days) if day <= closed)
    elif run.status is Status.PASS and not (run.partial or run.found_wrong_rows):
        may_be_empty = bool(past.version and past.version.settings.get("allow_empty"))
        if period and not run.provisional:
            for day in map(str, period.days()):
                yield day, Status.PASS if may_be_empty or past.found_rows_on(day) else None
        elif run.coverage:
            closed = calendar.last_closed_day(run.coverage.begun_at).label
            troubled = (day for day, said in so_far.items() if {v.status for v in said} & {Status.FAIL, Status.ERROR})
            passed = (
                day for day in past.among(troubled) if day <= closed and (may_be_empty or past.found_rows_on(day))
            )
            yield from ((day, Status.PASS) for day in passed)


def _carried_days(past: PastRun, so_far: Mapping[str, Sequence[Verdict]]) -> Iterator[tuple[str, Status]]:
    """A carrying run left out the failures that were known, so it ends only a failure that carrying had found."""
    wrong = (_Windows.of(past.run.windows).wrong if past.run.windows else None) or {}
    for day in {day for _, day in _carried(past)}:
        last = next((said for said in reversed(so_far.get(str(day), ())) if said.status), None)
        if past.run.failed and str(day) in past.wrong_days:
            yield str(day), Status.FAIL
        elif last and past.run.status is not Status.ERROR:
            fixed = not last.by.has(str(day)) and not any(day in days for days in wrong.values())
            if last.status is Status.PASS or fixed:
                yield str(day), Status.PASS


def owed_days(past: PastRun, contents: RunContents, judged: Collection[str]) -> list[str]:
    """List the days that the run found to need a new run, and did not run itself. A longer run did not say on which
    day the other row of a redated or repeated key lay, so that is each of its days among the `judged`."""
    run = past.run
    days = list(map(str, (_Windows.of(run.windows).again if run.windows else None) or ()))
    if run.failed and not past.day and (own := past.among(judged)) and _found_a_key_on_two_days(past, contents):
        days += own
    return [day for day in days if not (run.recheck and day in run.recheck.days)]


def _found_a_key_on_two_days(past: PastRun, contents: RunContents) -> bool:
    classes, period = set(past.run.discrepancies or ()), past.version.uses["period"] if past.version else ()
    if classes & {Class.PERIOD_SHIFT, Class.DUPLICATE_KEY}:
        return True
    tables = contents.discrepancies(past.run.run_id, ["differing_columns"]) if Class.VALUE_MISMATCH in classes else ()
    return any({*period} & {*pc.unique(pc.list_flatten(table[0])).to_pylist()} for table in tables)


def look_back(run: Run) -> LookBack | None:
    if not (run.recheck and run.coverage) or run.windows:
        return None
    recheck = run.recheck
    return LookBack(
        coverage=run.coverage,
        days=recheck.days,
        observed={},
        searched=(WHOLE_TABLE,) if recheck.changed_since else (),
        changed_since=recheck.changed_since,
        changed_rows=recheck.changed_rows,
    )


def may_have_compared(later: PastRun, earlier: PastRun) -> bool:
    """Tell whether the two runs judged any day in common."""
    if not (later.period and earlier.period):
        return True
    firsts = [min([past.period.first, *(day for _, day in _carried(past))]) for past in (later, earlier) if past.period]
    return firsts[0] <= earlier.period.last and firsts[1] <= later.period.last


def compared(items: pa.Table, earlier: PastRun, later: PastRun, contents: RunContents) -> pa.Array:
    """Tell which of the earlier run's discrepancies the later one has compared, going by its scope. One day or
    segment cannot show that a key whose rows are spread over several was fixed."""
    only, period, whole = later.run.only or Only(), later.period, later.holds(earlier)
    seen = pa.repeat(later.run.compared_every_row, len(items))
    spread = pc.is_in(items["class"], pa.array(SPREAD_OVER_DAYS, pa.string()))
    if period and not later.run.partial and (_carried(later) or _carried(earlier)):
        seen = pc.and_(seen, _judged(items, earlier, later))
        return seen if whole else pc.and_not(seen, spread)
    whole, days = whole and (period is None or not _carried(earlier)), only.days
    if not whole:
        if period is None or period.hour is not None:
            return pa.repeat(False, len(items))
        days = days or tuple(map(str, period.days()))
    if days:
        on_the_day = pc.is_in(items["day"], pa.array(days))
        one_day = whole and earlier.period and earlier.period.is_day
        seen = pc.and_(seen, on_the_day if one_day else pc.and_not(on_the_day, spread))
    if only.segment is not None:
        seen = pc.and_(seen, pc.and_not(pc.is_in(items["segment"], pa.array([only.segment])), spread))
    if only.keys is not None and pc.any(seen).as_py():
        keys = pa.array([key_text(key) for key in contents.keys(later.run.run_id)], pa.string())
        seen = pc.and_(seen, pc.is_in(items["key"], keys))
    return seen


def _judged(items: pa.Table, earlier: PastRun, later: PastRun) -> pa.Array:
    """Tell which unmatched rows lie in the later run's period, or on a day that it carried for their side."""
    assert later.period
    known = earlier.period and earlier.period.last < later.period.first  # so it did not list them again
    days = {(role, day) for role in ROLES for day in later.period.days()} | (set() if known else _carried(later))
    sides = pc.if_else(pc.greater(items["source_count"], 0), "source", "target")
    wanted = pa.array([f"{role}{day}" for role, day in days], pa.string())
    return pc.is_in(pc.binary_join_element_wise(sides, items["day"], ""), wanted)


def _carried(past: PastRun) -> set[tuple[Role, date]]:
    windows = past.run.windows
    return {(role, day) for role, days in windows.carried.items() for day in days} if windows else set()
