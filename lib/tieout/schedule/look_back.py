"""A daily run's read of earlier days: some of them whole, and the rows of the others that say they have changed.

It seals only what it saw. A day that is not as its verdict had it is then stale, and the loop runs it again.
"""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime

from tieout.control.control import Control
from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.diff.day_totals import new_totals
from tieout.diff.days import differences, rows_by_day
from tieout.diff.pair import read_points
from tieout.evidence.records.days import NOTHING, UNKNOWN, LookBack
from tieout.model.period import ONE_DAY, Period, day_of, range_labels, stretches
from tieout.model.plan import ROLES
from tieout.model.scope import Changed, During, Key, Outside, Scope, Sql, key_batches, opposite
from tieout.model.verdict import Strategy
from tieout.model.words import counted
from tieout.run import manifest
from tieout.run.archived_days import days_put_away
from tieout.run.attempt import Attempt
from tieout.run.baseline import Baseline
from tieout.run.coverage import version_of
from tieout.run.observe import observe, observe_touched
from tieout.schedule.archive_watch import changed_since_archived, lost_by_the_target
from tieout.schedule.plan import LookBackPlan
from tieout.sql import statements

log = logging.getLogger(__name__)
MAX_CHANGED_KEYS = 100_000
_EDITED_DAYS = 3  # the latest days with changed rows, which are totalled even if nobody has closed their month


@dataclass
class _Changed:
    keys: set[Key] = field(default_factory=set)
    days: set[date] = field(default_factory=set)  # of those rows, also of ones that the side's `where` now leaves out
    crowded: set[date] = field(default_factory=set)  # must be read whole, as their keys are too many or NULL


def look_back(attempt: Attempt, comparison: Comparison, plan: LookBackPlan) -> LookBack:
    control = attempt.control
    since = plan.changed_since if has_stamps(control) else None
    judged = set(filter(None, map(day_of, attempt.baseline.days)))
    away = days_put_away(attempt, comparison, judged | plan.whole)
    gone = away.keys() & (plan.whole | plan.passed)
    searched, whole = plan.passed if since else frozenset(), set(plan.whole - gone)
    changed = _changed(attempt, comparison, searched, plan.failed, since) if since and searched else _Changed()
    keys, passed = changed.keys, searched - gone
    whole |= changed.crowded & passed
    holding = _days_of_keys(comparison, keys) & searched
    attempt.announce(range_labels(whole | holding - gone))
    differing = _days_that_differ(attempt, comparison, keys) - gone
    whole |= differing & passed
    if control.allows_unexplained_money:  # a row that is right now may have cancelled another's difference
        whole |= {day for day in (holding | changed.days) & passed if attempt.baseline.differs_on(str(day))}
    # A few changed rows may lie on hundreds of days. Totalling most of those can wait until their month is closed.
    edited = (holding | changed.days) & passed - whole
    totalled = {*whole, *edited & plan.signed, *sorted(edited)[-_EDITED_DAYS:]}
    if control.file_sides:  # once its file is archived, a day is held against the totals of its last whole read
        whole |= totalled
    if whole or keys:
        log.info(
            "looking back at %s",
            " and ".join(counted(len(own), what) for own, what in ((keys, "changed row"), (whole, "other day")) if own),
        )
    observed = {
        day: digest for days in _batches(attempt, whole) for day, digest in observe(attempt, comparison, days).items()
    }
    # Any other day has a run to come. That may be a sample, which must not pass what has been seen to differ.
    others = [str(day) for day in differing - whole if day <= attempt.closed and attempt.baseline.answers_for(str(day))]
    observed = observe_touched(attempt, comparison, others) | observed
    due = gone & (plan.whole | holding | changed.days | changed.crowded)
    for days in _batches(attempt, due):
        observed |= dict.fromkeys(changed_since_archived(attempt, comparison, days, plan.compared), UNKNOWN)
    left_behind = {day for day, has_a_later_day in away.items() if has_a_later_day}
    back = {day for day in attempt.baseline.archived if day > max(away, default=date.min)}
    version, points = version_of(control, comparison.pair), [read_points(comparison.pair.sides)]
    coverage = manifest.coverage(attempt.outputs, attempt.request, attempt.begun, version, points)
    return LookBack(
        coverage=coverage.model_copy(update={"starts": tuple(attempt.starts.values())}),
        days=range_labels(whole),
        observed={day: new for day, new in observed.items() if _is_news(attempt.baseline, day, new)},
        searched=range_labels(searched),
        changed_since=since,
        changed_rows=len(keys),
        archived=range_labels(left_behind - attempt.baseline.archived) or None,
        restored=range_labels(back) or None,
        lost=range_labels(lost_by_the_target(attempt, comparison, gone & judged)) or None,
        watched=range_labels(due) or None,
        new_totals=new_totals(comparison, control.totalled_side, plan.totals, totalled) or None,
        not_totalled=range_labels(edited - totalled) or None,
    )


def has_stamps(control: Control) -> bool:
    """Tell whether a side says which of its rows have changed."""
    return bool(control.source.updated_at or control.target.updated_at or control.source.arrived_at)


def _is_news(baseline: Baseline, day: str, digest: str) -> bool:
    """Leave out of the chain only a digest that both the day's verdict and the last entry have. After overlapping
    runs, those two can differ."""
    judged = baseline.days[day].digest if day in baseline.days else NOTHING
    return digest == UNKNOWN or not digest == judged == baseline.digests.get(day, NOTHING)


def _batches(attempt: Attempt, days: Collection[date]) -> Iterator[list[date]]:
    """Cut the days into reads of about one chunk each."""
    most, batch, rows = attempt.environment.sizes.chunk_rows, list[date](), 0
    for day in sorted(days):
        known = attempt.baseline.days.get(str(day))
        own = (known.result.rows or 0) if known else 0
        if batch and rows + own > most:
            yield batch
            batch, rows = [], 0
        batch, rows = [*batch, day], rows + own
    if batch:
        yield batch


def _changed(
    attempt: Attempt, comparison: Comparison, passed: Collection[date], failed: Collection[date], since: datetime
) -> _Changed:
    """Find the rows that say they have changed since then.

    A change may take a row out of the side's `where`, or to any date or none, so neither bounds the search. It leaves
    out only the rows that a run still to come will read, since that looks for its missing keys on other days. No
    run is due for a day that has failed, so its changed rows are not left out.
    """
    period, zone = attempt.request.period, attempt.control.timezone
    assert period
    tomorrow = max(attempt.started_at.date() + ONE_DAY, max(passed) + ONE_DAY)
    to_come = Outside((period, Period.between(max(passed) + ONE_DAY, tomorrow, zone)))
    failed_since = tuple(stretches({day for day in failed if day > max(passed)}, zone))
    found = _Changed()
    for side in comparison.pair.sides:
        filtered = side.relation.reading(comparison.pair.plan, since if side.relation.role == "source" else None)
        reading = replace(filtered, where=None)
        if not reading.stamps:
            continue
        scopes: list[Scope] = [(to_come, Changed(since))]
        if failed_since:
            scopes.append((During(failed_since), Changed(since)))
        if filtered.where:
            dropped = Sql(f"CASE WHEN ({filtered.where}\n) THEN 0 ELSE 1 END = 1")
            scopes.append((opposite(to_come), Changed(since), dropped))
        for scope in scopes:
            rows = side.snapshot.execute(statements.keys(reading, scope, MAX_CHANGED_KEYS + 1, with_days=True))
            if len(rows) > MAX_CHANGED_KEYS:
                found.crowded.update(filter(None, map(day_of, measures.rows_by_day(side, reading, scope))))
            else:
                found.keys |= {tuple(key) for *key, _ in rows if None not in key}
                found.days.update(filter(None, (day_of(day) for *_, day in rows)))
                found.crowded.update(filter(None, (day_of(day) for *key, day in rows if None in key)))
    return found


def _days_of_keys(comparison: Comparison, keys: Collection[Key]) -> set[date]:
    counts = (side for batch in key_batches(list(keys)) for side in rows_by_day(comparison, (batch,), ROLES))
    return {day for side in counts for day in map(day_of, side) if day}


def _days_that_differ(attempt: Attempt, comparison: Comparison, keys: Collection[Key]) -> set[date]:
    days = set[str]()
    for batch in key_batches(list(keys)):
        anywhere = comparison.of(None, Strategy.ROWS, lateness=False)
        staged = anywhere.compare((batch,), attempt.work.new_folder()).staged
        days |= differences(anywhere, (batch,), [staged], digests=False).touched
        if staged.tallies.get("tolerated"):  # which may break a day's sum
            return _days_of_keys(comparison, keys)
    return set(filter(None, map(day_of, days)))
