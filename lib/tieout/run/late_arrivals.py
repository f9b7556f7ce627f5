"""Finds what arrived for earlier days since the last cut-off, checks its values, and journals it.

Each daily run sweeps one window of arrival times, and the chain records the windows. A row has one
arrival time, so it is journalled once however often runs are repeated.
"""

import logging
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.errors import RunError
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.follow_up import Adjustment, Measure, Sweep
from tieout.history.journal import journal as journal_so_far
from tieout.model.numbers import ZERO, minus, money, plus, total
from tieout.model.period import ONE_DAY, Period, stamp
from tieout.model.scope import MAX_KEYS, Arrived, Before, Key, key_batches
from tieout.model.totals import Totals
from tieout.model.verdict import RunKind, Strategy
from tieout.run.attempt import Attempt
from tieout.run.findings import Findings
from tieout.run.judge import judge
from tieout.run.outputs import Outputs
from tieout.run.request import Request
from tieout.run.seal import seal
from tieout.run.store import Stored, store
from tieout.sql import statements

log = logging.getLogger(__name__)
MAX_SWEPT_KEYS = 100 * MAX_KEYS
_MAX_SWEPT_DAYS = 400


@dataclass(frozen=True)
class _Day:
    period: Period
    target: Totals  # of the whole day, at its cut-off and since
    findings: list[Findings]  # of its late keys, one statement's worth at a time


@dataclass(frozen=True)
class LateArrivals:
    until: datetime
    after: datetime | None = None  # None: an earlier run has swept this window
    days: tuple[_Day, ...] = ()


def find_late_arrivals(attempt: Attempt, today: Comparison) -> LateArrivals | None:
    """Compares the rows that reached the target for earlier days. Only the daily run of a closed day does."""
    period, until, control = today.period, today.cutoff, today.control
    if attempt.request.kind is not RunKind.DAILY or not (period and period.is_day and until):
        return None
    if attempt.started_at < until or not today.readings[1].late:
        return None
    day_before = Period.day(period.first - ONE_DAY, period.zone).cutoff(control.close_out)
    after = _window_start(attempt.evidence.entries, until, day_before)
    if after is None:
        return LateArrivals(until)
    target = today.pair.sides[1]
    sql = statements.days(target.relation.reading(today.pair.plan, after), (Arrived(after, until), Before(period)))
    days = (_day(text) for (text,) in target.snapshot.query(sql))
    found = sorted(day for day in days if day and day >= (control.starts_on or day))
    if len(found) > _MAX_SWEPT_DAYS:
        raise RunError(
            f"rows of more than {_MAX_SWEPT_DAYS} earlier days arrived at once: if the target was rebuilt, "
            "give `starts_on`"
        )
    compared = (_compare(attempt, today, Period.day(day, period.zone), after, until) for day in found)
    return LateArrivals(until, after, tuple(filter(None, compared)))


def journal(outputs: Outputs, late: LateArrivals | None, today: Findings) -> Findings:
    """Seals the late rows' runs and their adjustments. Returns today's findings with that sweep."""
    if late is None:
        return today
    evidence = outputs.evidence
    if late.after:
        runs: list[Stored] = []
        adjustments: list[Adjustment] = []
        for day in late.days:
            own = [_conclude(outputs, findings, today.request.attempt) for findings in day.findings]
            runs += own
            adjustments += _adjustments(day, own, late.until, evidence.entries)
        # One entry holds the window and its adjustments, so neither can exist without the other.
        sweep = Sweep(
            after=late.after,
            until=late.until,
            adjustments=tuple(adjustments),
            runs=tuple(run.run_id for run in runs),
            wrong=sum(run.bridge.wrong_rows for run in runs),
        )
        evidence.append(sweep, once=f"sweep:{stamp(late.after)}")
    return replace(
        today, sweep=next((each for each in evidence.entries.of(Sweep) if each.body.until == late.until), None)
    )


def _day(text: str) -> date | None:
    """The date; or None for -infinity and the like, which are in no period."""
    try:
        return date.fromisoformat(text) if text >= "1900" else None
    except ValueError:
        return None


def _window_start(entries: Entries, until: datetime, day_before: datetime) -> datetime | None:
    """Where the last sweep before `until` ended. None if one has covered `until` already."""
    sweeps = [entry.body for entry in entries.of(Sweep)]
    if any(sweep.after < until <= sweep.until for sweep in sweeps):
        return None
    return max((sweep.until for sweep in sweeps if sweep.until < until), default=day_before)


def _compare(attempt: Attempt, today: Comparison, day: Period, after: datetime, until: datetime) -> _Day | None:
    earlier = today.of(day, Strategy.ROWS)
    keys = _late_keys(earlier, day, Arrived(max(after, day.cutoff(today.control.close_out)), until))
    if not keys:
        return None
    log.info("%s rows arrived late for %s", f"{len(keys):,}", day.label)
    findings = []
    for batch in key_batches(keys):
        chunk = earlier.compare((*earlier.scope, batch), attempt.work.new_folder())
        if (read := chunk.totals[1].rows) < len(set(batch.keys)):
            raise RunError(
                f"{len(batch.keys):,} rows arrived late for {day.label}, but their keys find only {read:,}: "
                "the target changed while it was read, so run again"
            )
        request = Request(RunKind.LATE_SWEEP, day, Strategy.ROWS, (batch,))
        findings.append(Findings.of(earlier, request, attempt.started_at, [chunk]))
    return _Day(day, measures.totals(earlier.pair.sides[1], earlier.readings[1], earlier.scope), findings)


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
        raise RunError(f"a row with no key arrived late for {day.label}: mend or remove it")
    return [tuple(row) for row in rows]


def _conclude(outputs: Outputs, findings: Findings, attempt: str | None) -> Stored:
    stored = store(outputs, outputs.evidence.claim(attempt), findings)
    seal(
        outputs, findings, stored, judge(outputs.control.thresholds, findings, stored.bridge, outputs.evidence.entries)
    )
    return stored


def _adjustments(day: _Day, runs: list[Stored], until: datetime, entries: Entries) -> list[Adjustment]:
    """One for each currency, of the rows that are equal on both sides."""
    label, by_amount = day.period.label, day.findings[0].layout.plan.amount is not None
    lines = [line for run in runs for line in run.bridge.late]
    earlier = [entry for entry in journal_so_far(entries) if entry.period == label]
    made: list[Adjustment] = []
    for currency in sorted({line.currency for line in lines}, key=str):
        own = [line for line in lines if line.currency == currency]
        count = sum(line.rows for line in own)
        previous = [entry.adjusted_value for entry in earlier if entry.currency == currency]
        original = previous[-1] if previous else _signed_off(day, currency, by_amount, entries)
        adjusted = plus(original, minus(ZERO, total(line.net for line in own)) if by_amount else Decimal(count))
        made.append(
            Adjustment(
                adjustment_id=f"ADJ-{label}-{len(earlier) + len(made) + 1:03}",
                period=label,
                currency=currency,
                measure=Measure.AMOUNT if by_amount else Measure.ROWS,
                original_value=Decimal(money(original)) if by_amount else original,
                adjusted_value=Decimal(money(adjusted)) if by_amount else adjusted,
                late_event_count=count,
                reason=f"{count:,} row(s) equal to the source's arrived after the cut-off, by {stamp(until)}",
                runs=tuple(run.run_id for run in runs),
            )
        )
    return made


def _signed_off(day: _Day, currency: str | None, by_amount: bool, entries: Entries) -> Decimal:
    """The target's total as last sealed, or as of the cut-off if the day was never run."""
    for run in reversed(entries.runs):
        if run.period == day.period.label and run.is_final and run.books:
            amounts = run.books.in_currency(currency)
            return total(each.target for each in amounts) if by_amount else Decimal(run.books.target_rows)
    group = day.target.by_currency()[currency]
    return group.amount_at_cutoff if by_amount else Decimal(group.rows_at_cutoff)
