"""Works out from history what a run needs to know of the runs before it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.balances import ClearedDay
from tieout.evidence.records.books import Books
from tieout.evidence.records.coverage import ControlVersion
from tieout.evidence.records.days import LookBack
from tieout.evidence.records.matching import HandState
from tieout.evidence.records.read_point import ReadPoints
from tieout.evidence.records.run import Run
from tieout.history.blocking import BlockingItems, may_have_items_on
from tieout.history.coverage import PastRun, Verdict
from tieout.history.days import Remedy, day_states, first_day
from tieout.history.history import History
from tieout.history.items import waivers_of
from tieout.history.older_formats import is_older
from tieout.history.standing import standing
from tieout.model.discrepancy import Class
from tieout.model.period import UNDATED, Period, day_label, days_in
from tieout.model.plan import Role
from tieout.model.verdict import Status
from tieout.run.baseline import Baseline, DayInMonth, KnownDay
from tieout.run.checks.history_match import WINDOW_DAYS
from tieout.run.request import Request
from tieout.tables.items import ITEM_SCHEMA
from tieout.tables.waivers import among


def baseline_for(history: History, request: Request, moment: datetime, *, stand_in: bool = False) -> Baseline:
    """`stand_in` says that a side is a caller's DataFrame."""
    verdicts = standing_verdicts(history)
    carried = carried_days(history, request, verdicts)
    tables = list(_items(history, request, list(map(str, carried)), moment))
    day = request.period.first if request.period and request.period.is_day else None

    def read_points(run_id: str) -> ReadPoints:
        return next(iter(history.contents.manifest(run_id).read_points), {})

    def files_read(run_id: str, role: Role) -> set[str]:
        inventory = history.contents.inputs(run_id).sides.get(role)
        return {file.name for file in inventory.files} if inventory else set()

    return Baseline(
        runs=tuple(history.entries.runs),
        read_points=read_points,
        files_read=files_read,
        first_day=first_day(history),
        days={label: _known(label, verdict, request, history) for label, verdict in verdicts.items()},
        digests=history.inputs.digests,
        books=dict(_books(history, day)) if day else {},
        month=_month(history, request.period, verdicts, stand_in),
        archived=_archived(history),
        items=pa.concat_tables([ITEM_SCHEMA.empty_table(), *(table for _, table in tables)]),
        systems={past.run.run_id: version.systems for past, _ in tables if (version := _views_of(history, past))},
        carried=carried,
        hand_matches=[match for match in history.hand_matches.values() if match.state is HandState.APPROVED],
        reconciling=history.reconciling(moment.date()),
        cleared=dict(_cleared(history, verdicts, moment)),
    )


def _archived(history: History) -> frozenset[date]:
    days = set[date]()
    for look in history.entries.of(LookBack):
        days.update(days_in(look.body.archived or ()))
        days.difference_update(days_in(look.body.restored or ()))
    return frozenset(days)


def _cleared(history: History, verdicts: Mapping[str, Verdict], moment: datetime) -> Iterator[tuple[date, ClearedDay]]:
    days = [day for day, verdict in verdicts.items() if verdict.result.cleared and verdict.by.counts]
    for state in day_states(history, days, moment) if days else ():
        if state.need is not Remedy.RUN and state.verdict and (cleared := state.verdict.result.cleared):
            yield date.fromisoformat(state.line.period), cleared


def standing_verdicts(history: History) -> dict[str, Verdict]:
    stands = ((day, standing(day, verdicts).verdict) for day, verdicts in history.verdicts.items())
    return {day: verdict for day, verdict in stands if verdict}


def carried_days(history: History, request: Request, verdicts: Mapping[str, Verdict]) -> tuple[date, ...]:
    """Under `matching`: list the earlier days whose windows were open, and those that the period's last run carried,
    so that a re-run answers for the same rows."""
    if request.period is None or request.is_recheck:
        return ()
    days = {day for day, verdict in verdicts.items() if verdict.result.open and day != UNDATED}
    own = [run.windows for run in history.entries.runs if run.period == request.label and run.windows]
    days |= {str(day) for windows in own[-1:] for carried in windows.carried.values() for day in carried}
    return tuple(sorted(date.fromisoformat(day) for day in days & verdicts.keys() if day < str(request.period.first)))


def _views_of(history: History, past: PastRun) -> ControlVersion | None:
    """The older formats did not record the definitions of views. The first run that did stands in for them."""
    later = (each for each in history.runs if each.run.days is not None and each.version)
    first = next(later, None) if is_older(past.run) else past
    return first.version if first else None


def _known(day: str, verdict: Verdict, request: Request, history: History) -> KnownDay:
    run = verdict.by.run
    result = verdict.result.model_copy(update={"verdict": verdict.status})
    books, version = run.books if verdict.by.day == day else result.books, verdict.by.version
    is_tolerated = bool(run.tolerated and run.tolerated.rows)
    reads = []
    for each in (each for each in reversed(history.verdicts[day]) if each.status in (Status.PASS, Status.FAIL)):
        reads.append((each.result, each.digest(day)))
        if each.status is Status.PASS and each.by.counts and each.by.sequence <= verdict.by.sequence:
            break
    columns, path = (version.columns, version.section("target").get("path")) if version else ({}, None)
    known = KnownDay(run.run_id, result, verdict.digest(day), is_tolerated, reads, books, columns, path)
    if run.failed and run.period == request.label and not request.is_recheck:
        # A re-run must find its own failures again.
        return replace(known, result=known.result.model_copy(update={"failures": None}))
    if verdict.status is Status.FAIL:  # a run that only carried the failure along has no incident
        run = history.by_id[str(standing(day, history.verdicts[day]).line.latest_run)].run
    return replace(known, incident_id=run.incident_id) if run.failed else known


def _books(history: History, day: date) -> Iterator[tuple[date, Books]]:
    for back in range(WINDOW_DAYS + 1):
        if (run := history.books_of(str(then := day - timedelta(days=back)))) and run.books:
            yield then, run.books


def _month(
    history: History, period: Period | None, verdicts: Mapping[str, Verdict], stand_in: bool
) -> list[DayInMonth]:
    """List the days of the period's months, but for a day that is run itself.

    Later days count only if the month has drift: when an old day is run again, it may be the last to drift.
    """
    first, last = (str(period.first), str(period.last)) if period else (str(date.min), str(date.max))
    ours = (past for past in history.runs if past.day and past.run.period == past.day and past.run.is_final)
    like_this = {past.run.period: past.run for past in ours if (past.version is None) == stand_in}
    labels = (day for day in {*like_this, *verdicts} if first[:7] <= day[:7] <= last[:7] and not first == day == last)
    days = list(
        filter(None, (_in_month(history, day, verdicts.get(day), like_this.get(day)) for day in sorted(labels)))
    )
    has_drift = any(each.passed and each.books.has_drift for each in days)
    return [each for each in days if each.day < first or (has_drift and each.passed)]


def _in_month(history: History, day: str, verdict: Verdict | None, like_this: Run | None) -> DayInMonth | None:
    """Use the totals that stand for the day, or else those of a run like this one, which may come to count."""
    by_a_longer_run = verdict and verdict.status is Status.PASS and not (verdict.by.day or is_older(verdict.by.run))
    if verdict and by_a_longer_run and verdict.result.weighed:
        return DayInMonth(day, verdict.result.weighed, passed=True)
    run = history.books_of(day) or like_this
    if not (run and run.books):
        return None
    passed = run.status is Status.PASS and not (verdict and verdict.status is Status.FAIL and history.books_of(day))
    return DayInMonth(day, run.books, passed, is_fixed=bool(passed and by_a_longer_run))


def _items(
    history: History, request: Request, carried: Collection[str], moment: datetime
) -> Iterator[tuple[PastRun, pa.Table]]:
    """Yield the unclosed items that lie on the run's days, or that a run of those days found. Under `matching`, also
    the rows that were in transit there."""
    period = request.period
    days = [*(map(str, period.days()) if period else [UNDATED] if request.undated else history.verdicts), *carried]
    if period and period.hour is not None:
        days = []
    in_transit, blocking = _rows_in_transit(history, days), BlockingItems(history, moment)
    for past in dict.fromkeys([*history.item_tables.unsettled(), *in_transit]):
        all_of_them = _holds(request, past)
        if not (all_of_them or any(may_have_items_on(past, day) for day in days)):
            continue
        found = history.item_tables.of(past)
        table = found.table
        ours = pc.or_(_lying_on(table, days, past), all_of_them)
        waiting = pc.and_(pc.equal(table["class"], Class.IN_TRANSIT.value), pc.is_null(table["closed_by"]))
        waiting = pc.and_(waiting, _lying_on(table, in_transit.get(past, []), past))
        table = table.filter(pc.or_(pc.and_(found.unclosed, ours), waiting))
        allowed = blocking.allows_items_of(past)
        table = table.append_column("allowed", pc.or_(pc.is_valid(waivers_of(history, past, table, moment)), allowed))
        table = table.append_column("amount_of", pa.repeat(_first_amount(past.version), table.num_rows))
        if table.num_rows:
            yield past, table.select(ITEM_SCHEMA.names).cast(ITEM_SCHEMA)


def _first_amount(version: ControlVersion | None) -> str:
    names = version.uses.get("amount") if version else None
    return version.columns[names[0]].source if version and names else ""


def _lying_on(table: pa.Table, days: Collection[str], found_by: PastRun) -> pa.ChunkedArray:
    """Under `matching`, a row that was redated still belongs to its first day too."""

    def on_those_days(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return among(column, [day for day in pc.unique(column).to_pylist() if day_label(day) in days])

    return pc.or_(on_those_days(table["day"]), on_those_days(table["first_day" if found_by.run.windows else "day"]))


def _holds(request: Request, past: PastRun) -> bool:
    """Tell whether the request reads all that the run did. Under `matching`, each item has just one day."""
    if request.period is None:
        return not request.undated or past.run.period == UNDATED
    period = request.period
    inside = past.period and period.start <= past.period.start and past.period.end <= period.end
    return bool(inside and not past.run.windows)


def _rows_in_transit(history: History, days: Collection[str]) -> dict[PastRun, list[str]]:
    """Return the runs that last listed each day's rows in transit, with those days."""
    found: dict[PastRun, list[str]] = {}
    for day in days:
        for verdict in reversed(history.verdicts.get(day, ())):
            if Class.IN_TRANSIT in (verdict.by.run.discrepancies or ()):
                found.setdefault(verdict.by, []).append(day)
            if verdict.by.counts and verdict.status in (Status.PASS, Status.FAIL) and verdict.result.rows is not None:
                break
    return found
