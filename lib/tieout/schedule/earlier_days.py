"""What comes before the daily run of a closed day: late rows, the look back, and the rechecks that those call for."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from functools import partial

from tieout.evidence.records.changing import Recheck
from tieout.evidence.records.days import LookBack
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.follow_up import Sweep
from tieout.model.period import days_in
from tieout.model.verdict import RunKind
from tieout.run.attempt import Attempt
from tieout.run.baseline import EarlierDays
from tieout.run.request import Request
from tieout.schedule.baseline import carried_days, standing_verdicts
from tieout.schedule.executor import Executor
from tieout.schedule.late_arrivals import find_late_arrivals, journal
from tieout.schedule.look_back import has_stamps, look_back
from tieout.schedule.loop import Loop, fails_anew, failure_in_words
from tieout.schedule.plan import LookBackPlan, plan_look_back

_NOTHING_TO_READ = LookBackPlan(frozenset(), frozenset(), None)


def check_earlier_days(loop: Loop, request: Request, just_run: Collection[date] | None) -> EarlierDays:
    """`just_run` are the days that a backfill has run so far; None if its last day, which looks back, is to come."""
    executor, control, period = loop.executor, loop.executor.outputs.control, request.period
    assert period
    moment = executor.environment.clock()
    plan = (
        _NOTHING_TO_READ
        if just_run is None
        else plan_look_back(executor.history, control, moment, {*just_run, period.first})
    )
    looked, sweep = None, None
    watches_every_day = has_stamps(control) or ("target" in control.file_sides and control.recheck_every)
    if plan.whole or (plan.passed and watches_every_day) or control.target.arrived_at:
        looked, sweep = executor.read(replace(request, kind=RunKind.LOOK_BACK), partial(_read, executor, plan))
    if just_run is None:
        return EarlierDays(sweep=sweep)
    carried = carried_days(executor.history, request, standing_verdicts(executor.history))
    skipped = set(map(str, [period.first, *carried]))
    loop.run_stale_days(skipped)
    failed = [manifest for manifest in loop.runs if fails_anew(manifest)]
    labels = looked.days if looked else ()
    recheck = Recheck(
        changed_since=looked.changed_since if looked else None,
        changed_rows=looked.changed_rows if looked else 0,
        days=tuple(map(str, days_in(labels))),
        runs=tuple(manifest.run_id for manifest in loop.runs),
        known=tuple(m.run_id for m in loop.runs if m.incident_id and not fails_anew(m)) or None,
    )
    pending = len(loop.pending(skipped))
    return EarlierDays(
        recheck if labels or recheck.changed_since or loop.runs or pending else None,
        tuple(map(failure_in_words, failed)),
        failed[0].incident_id if failed else None,
        pending,
        sweep,
    )


def _read(executor: Executor, plan: LookBackPlan, attempt: Attempt) -> tuple[LookBack, Entry[Sweep] | None]:
    """Read both under one pin. The look back is sealed last, so that a kill before it leaves all these days missing."""
    with attempt.pin() as comparison:
        late = find_late_arrivals(executor, attempt, comparison)
        looked = look_back(attempt, comparison, plan)
    sweep = journal(executor, late, attempt.request.attempt) if late else None
    of_files = looked.archived, looked.restored, looked.lost, looked.watched
    if looked.coverage.starts or looked.searched or looked.observed or any(of_files):
        attempt.evidence.append(looked)
    return looked, sweep
