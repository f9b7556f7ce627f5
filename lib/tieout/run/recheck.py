"""A daily run's look at the days that have passed: at their rows that have changed since, and at a few of them whole.

The look itself seals nothing. Each day on which anything differs then gets a run of its own, with all the daily checks.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime

from tieout.connectors.side import Side
from tieout.diff.comparison import Comparison
from tieout.diff.staged import staged_keys
from tieout.evidence.records.changing import Recheck
from tieout.evidence.records.run import Manifest, SealedRun
from tieout.history.rechecks import Due, due_again
from tieout.history.weakening import may_be_one_of_a_series
from tieout.model.period import ONE_DAY, Period
from tieout.model.plan import ROLES
from tieout.model.scope import Before, Key, Outside, Scope, Sql, key_batches
from tieout.model.verdict import RunKind, Strategy
from tieout.run.attempt import Attempt
from tieout.run.coverage import day_of
from tieout.run.findings import Findings
from tieout.run.request import Request
from tieout.sql import statements
from tieout.sql.reading import Reading

log = logging.getLogger(__name__)
MAX_CHANGED_KEYS = 100_000


@dataclass(frozen=True)
class Looked:
    record: Recheck
    differing: tuple[date, ...]


def look_back(attempt: Attempt, today: Comparison) -> Looked | None:
    """Only the daily run of a closed day does. Files may hold just one day, so they have no history to look at."""
    control, period = attempt.control, today.period
    if attempt.request.kind is not RunKind.DAILY or not (period and period.is_day) or attempt.outputs.stand_in:
        return None
    in_files = any(may_be_one_of_a_series(control.without_secrets()[role]) for role in ROLES)
    if in_files or attempt.started_at < period.cutoff(control.close_out):
        return None
    due = due_again(attempt.outputs.history, period.first, attempt.started_at, control.recheck_every)
    stamped = control.source.updated_at or control.target.updated_at or isinstance(control.source.arrived_at, str)
    if due is None or not (stamped or due.rolling):
        return None
    keys, whole = _changed(today, period, due)
    whole |= set(due.rolling)
    log.info("looking again at %s changed rows and %d whole days", f"{len(keys):,}", len(whole))
    differing = {day for day in sorted(whole) if _differs(attempt, today, Period.day(day, period.zone))}
    anywhere = today.of(None, Strategy.ROWS, lateness=False)
    for batch in key_batches(list(keys)):
        staged = anywhere.compare((batch,), attempt.work.new_folder()).staged
        wrong = key_batches([each.key for each in staged_keys(staged, anywhere.layout) if each.key])
        for side, reading in zip(anywhere.pair.sides, anywhere.readings, strict=True):
            for own in wrong:
                differing |= due.passed & set(_days(side, reading, (own,)))
    record = Recheck(
        changed_since=due.changed_since if stamped else None,
        changed_rows=len(keys),
        days=tuple(map(str, sorted(whole))),
        runs=(),
    )
    return Looked(record, tuple(sorted(differing)))


def run_again(
    attempt: Attempt, looked: Looked | None, today: Findings, run: Callable[[Attempt], SealedRun]
) -> Findings:
    """Seals a run of each day that differed. Returns today's findings with those."""
    if looked is None:
        return today
    run_ids = tuple(run_day(attempt, day, run).run_id for day in looked.differing)
    return replace(today, recheck=looked.record.model_copy(update={"runs": run_ids}))


def run_day(attempt: Attempt, day: date, run: Callable[[Attempt], SealedRun]) -> Manifest:
    again = attempt.of(Request(RunKind.RECHECK, Period.day(day, attempt.control.timezone), may_be_empty=True))
    try:
        return run(again).manifest
    finally:
        again.work.clear(again.work.own)


def _differs(attempt: Attempt, today: Comparison, day: Period) -> bool:
    earlier = today.of(day, Strategy.AUTO, lateness=False)
    tallies = earlier.compare(earlier.scope, attempt.work.new_folder()).staged.tallies
    return bool(tallies.get("kept") or tallies.get("tolerated"))


def _changed(today: Comparison, period: Period, due: Due) -> tuple[set[Key], set[date]]:
    """The changed keys; and the days that must be read whole, as their keys are too many or NULL. A change may take a
    row out of the side's `where`, or to before the first day, so neither bounds the search."""
    keys: set[Key] = set()
    whole: set[date | None] = set()
    for side in today.pair.sides:
        reading = replace(side.relation.reading(today.pair.plan, None), where=None)
        if not (changed := " OR ".join(_changed_since(reading, due.changed_since))):
            continue
        scope: Scope = (
            Before(Period.day(max(due.passed) + ONE_DAY, period.zone)),
            Outside(period),
            Sql(f"({changed})"),
        )
        rows = side.snapshot.execute(statements.keys_and_days(reading, scope, MAX_CHANGED_KEYS + 1))
        if len(rows) > MAX_CHANGED_KEYS:
            whole.update(_days(side, reading, scope))
        else:
            keys |= {tuple(key) for *key, _ in rows if None not in key}
            whole |= {day_of(day) for *key, day in rows if None in key}
    return keys, {day for day in due.passed if day in whole}


def _days(side: Side, reading: Reading, scope: Scope) -> Iterator[date | None]:
    return (day_of(text) for (text,) in side.snapshot.execute(statements.days(reading, scope)))


def _changed_since(reading: Reading, moment: datetime) -> Iterator[str]:
    """What reaches the target late is the matter of `late_arrivals`."""
    for operand in filter(None, (reading.updated, reading.arrived if reading.role == "source" else None)):
        yield f"{operand.sql} > {reading.dialect.moment(moment, operand)}"
