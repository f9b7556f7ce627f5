"""Finds what arrived for earlier days since the last cut-off, checks its values, and journals it.

Each daily run sweeps one window of arrival times, and the chain records the windows, so a window is journalled once
however often runs are repeated. A run that does not count yet checks the late rows all the same, since an approval
makes it count, and leaves the journal to the next that does.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, datetime

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.errors import RunError
from tieout.evidence.records.entry import Entries, Entry
from tieout.evidence.records.follow_up import Adjustment, Measure, Sweep
from tieout.history.day_totals import TotalsHistory
from tieout.history.journal_totals import days_that_owe_an_entry
from tieout.model.period import ONE_DAY, Period, day_of, range_labels, stamp
from tieout.model.scope import MAX_KEYS, Arrived, Before, Key, key_batches
from tieout.model.verdict import RunKind, Status, Strategy
from tieout.run.archived_days import days_put_away, without_archived_days
from tieout.run.attempt import Attempt
from tieout.run.baseline import Baseline
from tieout.run.conclude import ConcludedRun, conclude
from tieout.run.coverage import version_of
from tieout.run.days import with_the_rest_of_its_day
from tieout.run.findings import Findings
from tieout.run.reconcile import followed_up
from tieout.run.request import Request
from tieout.run.store import StoredRun
from tieout.schedule.adjustments import BookedTotals, Growth, adjustments
from tieout.schedule.executor import Executor
from tieout.tables.work_area import FinishedChunk

log = logging.getLogger(__name__)
MAX_SWEPT_KEYS = 100 * MAX_KEYS
_MAX_SWEPT_DAYS, _MAX_CORRECTED_DAYS = 400, 31


_Read = tuple[Findings, Baseline]


@dataclass(frozen=True)
class _Day:
    growth: Growth
    keys: list[_Read]  # of its late keys, one statement's worth at a time
    whole: _Read | None  # of all its rows, if its totals have moved by more than the late ones


@dataclass(frozen=True)
class LateArrivals:
    until: datetime
    after: datetime | None = None  # None: an earlier run has swept this window
    days: tuple[_Day, ...] = ()
    counts: bool = True


def find_late_arrivals(executor: Executor, attempt: Attempt, today: Comparison) -> LateArrivals | None:
    """Compare the rows that have reached the target for earlier days, back to the control's first."""
    period, until, control = today.period, today.cutoff, today.control
    version = version_of(control, today.pair)
    if not (period and until and version and control.target.arrived_at):
        return None
    day_before = Period.day(period.first - ONE_DAY, period.zone).cutoff(control.close_out)
    after = _window_start(attempt.evidence.entries, until, day_before)
    if after is None:
        return LateArrivals(until)
    target, first, window = today.pair.sides[1], attempt.baseline.first_day or period.first, Arrived(after, until)
    reading = target.relation.reading(today.pair.plan, after)
    days = map(day_of, measures.rows_by_day(target, reading, (window, Before(period))))
    found = sorted(
        day for day in days if day and (day >= first or (str(day) in attempt.baseline.days and not control.starts_on))
    )
    if len(found) > _MAX_SWEPT_DAYS:
        raise RunError(
            f"rows of more than {_MAX_SWEPT_DAYS} earlier days arrived at once: if the target was rebuilt, "
            "give `starts_on`"
        )
    corrected = _days_to_correct(executor, attempt, today, until, found)
    attempt.announce(range_labels({*found, *corrected}))
    compared = [_compare(executor, attempt, today, Period.day(day, period.zone), window) for day in found]
    compared += [_compare_whole(executor, attempt, today, Period.day(day, period.zone)) for day in corrected]
    return LateArrivals(until, after, tuple(filter(None, compared)), executor.history.versions.would_count(version))


def journal(executor: Executor, late: LateArrivals, token: str | None) -> Entry[Sweep] | None:
    """Seal the late rows' runs and their adjustments, and return the sweep of the window."""
    outputs, evidence = executor.outputs, executor.outputs.evidence

    def conclude_one(read: _Read) -> ConcludedRun:
        return conclude(outputs, evidence.claim(token), *read)

    if late.after:
        runs: list[StoredRun] = []
        made: list[Adjustment] = []
        wrong, corrected = 0, list[str]()
        for day in late.days:
            own, concluded = [conclude_one(read).stored for read in day.keys], day.whole and conclude_one(day.whole)
            whole = [concluded.stored] if concluded else []
            runs += own + whole
            booked = BookedTotals.of(executor.history, day.growth.day)
            # A correction meets no new row. It goes by its run's verdict, for which the control may allow wrong rows.
            passed = bool(day.growth.is_correction and concluded and concluded.run.manifest.status is Status.PASS)
            wrong += 0 if passed else max(sum(run.bridge.wrong_rows for run in each) for each in (own, whole))
            corrected += [day.growth.day] if passed else []
            if passed or not day.growth.is_correction:
                made += adjustments(day.growth, booked, own + whole, late.until)
        if not late.counts:
            return None
        # One entry holds the window and its adjustments, so neither can exist without the other.
        sweep = Sweep(
            after=late.after,
            until=late.until,
            adjustments=tuple(made),
            runs=tuple(run.run_id for run in runs),
            wrong=wrong,
            corrected=tuple(corrected) or None,
        )
        evidence.append(sweep, once=f"sweep:{stamp(late.after)}")
    return next((entry for entry in evidence.entries.of(Sweep) if entry.body.until == late.until), None)


def _days_to_correct(
    executor: Executor, attempt: Attempt, today: Comparison, until: datetime, swept: Collection[date]
) -> list[date]:
    """Return the days that owe an entry which no sweep will bring, since their runs were before `until`.

    A day that is swept now waits for tomorrow, as its late rows may bring the whole total with them.
    """
    owing = (day_of(day) for day, run in days_that_owe_an_entry(executor.history) if run.timestamp <= until)
    totals = TotalsHistory(executor.history)  # a day whose totals have changed again needs a new run first
    days = {day for day in owing if day and day not in swept and not totals.have_changed(day)}
    return sorted(days - days_put_away(attempt, today, days).keys())[-_MAX_CORRECTED_DAYS:]


def _window_start(entries: Entries, until: datetime, day_before: datetime) -> datetime | None:
    """Where the last sweep before `until` ended. None if one has covered `until` already."""
    sweeps = [entry.body for entry in entries.of(Sweep)]
    if any(sweep.after < until <= sweep.until for sweep in sweeps):
        return None
    return max((sweep.until for sweep in sweeps if sweep.until < until), default=day_before)


def _compare(executor: Executor, attempt: Attempt, today: Comparison, day: Period, window: Arrived) -> _Day | None:
    earlier, target = today.of(day, Strategy.ROWS), today.pair.sides[1]
    window = replace(window, after=max(window.after, day.cutoff(today.control.close_out)))
    repeats = today.pair.plan.repeats
    keys = [] if repeats else _late_keys(earlier, day, window)
    if not (target.relation.count(earlier.readings[1], (*earlier.scope, window)) if repeats else keys):
        return None
    readings = (target.relation.reading(today.pair.plan, moment) for moment in (window.after, window.until))
    before, after = (measures.totals(target, reading, earlier.scope) for reading in readings)
    booked = BookedTotals.of(executor.history, day.label)
    measure = Measure.AMOUNT if earlier.pair.plan.amount else Measure.ROWS
    if repeats:  # a key does not tell a late row from its others, so all of the day is checked, and its totals count
        as_it_is = today.of(day, Strategy.AUTO, lateness=False)
        checked = _with_its_day(attempt, as_it_is, _whole_day(executor, attempt, as_it_is, day))
        return _Day(Growth(day.label, measure, before, after, by_totals=True), [], checked)
    if restamped := before.all.rows_at_cutoff < booked.rows:
        # Its stamps no longer tell what the day had at any moment, so it is taken as it is now.
        earlier = today.of(day, Strategy.ROWS, lateness=False)
        after = measures.totals(target, earlier.readings[1], earlier.scope)
    log.info("%s rows %s for %s", f"{len(keys):,}", "were stamped again" if restamped else "arrived late", day.label)
    findings = []
    for batch in key_batches(keys):
        chunk = earlier.compare((*earlier.scope, batch), attempt.work.new_folder())
        if (read := chunk.totals[1].rows) < len(set(batch.keys)):
            raise RunError(
                f"{len(batch.keys):,} rows arrived late for {day.label}, but their keys find only {read:,}: "
                "the target changed while it was read, so run again"
            )
        request = Request(RunKind.LATE_SWEEP, day, Strategy.ROWS, (batch,), key_mask=today.control.key_mask)
        findings.append(_read(executor, attempt, earlier, request, chunk))
    findings[-1] = _with_its_day(attempt, earlier, findings[-1])
    accounted = booked.books is None or any(booked.is_(totals, measure) for totals in (before, after))
    whole = None if accounted else _whole_day(executor, attempt, today.of(day, Strategy.AUTO, lateness=False), day)
    return _Day(Growth(day.label, measure, before, after, restamped), findings, whole)


def _compare_whole(executor: Executor, attempt: Attempt, today: Comparison, day: Period) -> _Day:
    """Check a day whose journal needs a correction, as it is now."""
    earlier, target = today.of(day, Strategy.AUTO, lateness=False), today.pair.sides[1]
    now = measures.totals(target, earlier.readings[1], earlier.scope)
    measure = Measure.AMOUNT if earlier.pair.plan.amount else Measure.ROWS
    checked = _with_its_day(attempt, earlier, _whole_day(executor, attempt, earlier, day))
    return _Day(Growth(day.label, measure, now, now, by_totals=True, is_correction=True), [], checked)


def _whole_day(executor: Executor, attempt: Attempt, earlier: Comparison, day: Period) -> _Read:
    """An adjusted value is the target's whole total, so no part of it may go into the journal unchecked."""
    chunk = earlier.compare(earlier.scope, attempt.work.new_folder())
    return _read(executor, attempt, earlier, Request(RunKind.LATE_SWEEP, day, Strategy.AUTO, earlier.scope), chunk)


def _read(executor: Executor, attempt: Attempt, earlier: Comparison, request: Request, chunk: FinishedChunk) -> _Read:
    own = attempt.asking(request, executor.baseline(request))
    findings = followed_up(own, earlier, Findings.of(earlier, request, attempt.begun, [chunk]))
    return without_archived_days(own, earlier, findings), own.baseline


def _with_its_day(attempt: Attempt, earlier: Comparison, read: _Read) -> _Read:
    findings, baseline = read
    return with_the_rest_of_its_day(attempt.asking(findings.request, baseline), earlier, findings), baseline


def _late_keys(earlier: Comparison, day: Period, arrived: Arrived) -> list[Key]:
    side, reading = earlier.pair.sides[1], earlier.readings[1]
    texts = ", ".join(reading.text(column) for column in reading.plan.key)
    rows = side.snapshot.query(f"{reading.select(texts, (*earlier.scope, arrived))} LIMIT {MAX_SWEPT_KEYS + 1}")
    if len(rows) > MAX_SWEPT_KEYS:
        raise RunError(
            f"more than {MAX_SWEPT_KEYS:,} rows arrived late for {day.label}: that is a reload, not late data. "
            "Check the day with `tieout daily`, and move `starts_on` past it"
        )
    if any(None in row for row in rows):
        raise RunError(f"a row with no key arrived late for {day.label}: fix or remove it")
    return [tuple(row) for row in rows]
