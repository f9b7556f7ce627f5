"""The reading steps of a run whose control has `matching`: measure, read the neighbours, match, and stage."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date

from tieout.control.matching import BY_HAND
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk, Counted
from tieout.diff.pair import read_points
from tieout.diff.workbench import Workbench
from tieout.errors import ControlError
from tieout.evidence.records.matching import MATCHES, WITHDRAWN, Unmatched, Windows
from tieout.history.hand_matches import HandMatchStatus, HandState
from tieout.history.history import History
from tieout.history.transit import NO_ROWS, changed_days, was_run
from tieout.matching import files, near_misses
from tieout.matching.terms import Terms
from tieout.model.business_days import business_days
from tieout.model.discrepancy import Class
from tieout.model.plan import ROLES, Role
from tieout.model.totals import Group, Totals
from tieout.model.verdict import Strategy
from tieout.run.attempt import Attempt
from tieout.run.carrying import Carrying
from tieout.run.coverage import ranges_of, require_rows, undated_rows
from tieout.run.findings import Findings, Settled
from tieout.run.neighbours import Neighbours, Reach
from tieout.runtime.location import Location
from tieout.tables.matches import MATCH_SCHEMA
from tieout.tables.reading import batches
from tieout.tables.work_area import FinishedChunk, KeyFolder, Staged, rows_in


def settle(attempt: Attempt, comparison: Comparison) -> Findings:
    """The run answers for its period's rows, and for those of earlier days that were still provisional."""
    request, period, folder = attempt.request, comparison.period, attempt.work.new_folder()
    if request.only or (period and period.hour is not None):
        raise ControlError("`matching` compares whole days: give no --hour, --key, --keys or --segment")
    with comparison.unchanged(chunk := Chunk(comparison.scope)):
        own = comparison.measure(chunk, segmented=request.is_daily)
        if not (period and all(_is_holiday(attempt, day) for day in period.days())):
            require_rows(attempt.control, request, own.totals)
        comparison.engine.start(4 * sum(own.rows))
        with closing(comparison.engine.workbench(folder / "tables")) as bench:
            closed = attempt.control.calendar.last_closed_day(attempt.started_at).first
            neighbours = Neighbours(comparison, bench, closed)
            settled, notes = _match(attempt, comparison, bench, neighbours, own, folder)
    keys = folder / "keys"
    staged = Staged((KeyFolder(keys.uri),), {"kept": rows_in(keys)}, rows_fetched=neighbours.rows)
    finished = FinishedChunk(folder.uri, own.totals, Strategy.ROWS, None, staged, read_points(comparison.pair.sides))
    holidays = (day for day in (period.days() if period else ()) if _is_holiday(attempt, day))
    filled = (day for day, digest in settled.windows.digests.items() if digest != NO_ROWS)
    return replace(
        Findings.of(comparison, request, attempt.begun, [finished]),
        settled=settled,
        notes=(*notes, *([] if request.is_daily else undated_rows(comparison))),
        filled=None if request.is_daily else ranges_of(sorted({*holidays, *filled})),
    )


def _match(
    attempt: Attempt, comparison: Comparison, bench: Workbench, neighbours: Neighbours, own: Counted, folder: Location
) -> tuple[Settled, list[str]]:
    """Leaves the discrepancies, the matches and what is withdrawn in the folder. Also returns notes."""
    control, carrying, terms = attempt.control, Carrying(attempt), neighbours.terms
    history = attempt.outputs.history
    by_hand = [match for match in history.hand_matches.values() if match.state is HandState.APPROVED]
    decided, reaches = neighbours.decide(own, carrying.days, by_hand)
    listed, digests = carrying.listed(bench, terms, decided.left), neighbours.digests()
    bench.write(files.staged(comparison.layout, listed), comparison.layout.staged_schema, folder / "keys")
    bench.write(files.matches(terms, decided.matched), MATCH_SCHEMA, folder / MATCHES)
    changed = changed_days(history, digests)
    if (earlier := carrying.matches_at_stake(changed)).num_rows:
        bench.write(files.withdrawn(bench.put(earlier), decided.matched), MATCH_SCHEMA, folder / WITHDRAWN)
    again = {*changed, *(day for role, day in _withdrawn_days(folder) if (role, day) not in carrying.days)}
    # A row that is new or altered may have taken another's partner, or be the one that it lacked.
    again |= {day for r in reaches if r.day in changed for day in digests if r.since <= day <= r.until}
    again = {day for day in again if not carrying.is_own(day)}
    unmatched, oldest = _unmatched(bench, terms, listed, segmented=attempt.request.is_daily), tuple[Unmatched, ...]()
    if any(side.rows for side in unmatched):
        read = neighbours.read
        sure = f"since >= DATE '{read.first}' AND until <= DATE '{read.last}'" if read else "TRUE"
        others = f"(SELECT * FROM {decided.left} WHERE {sure})"
        oldest = near_misses.oldest(bench, terms, control.matching or (), listed, others)
        if control.waivers or control.thresholds.rows:  # a day's own limits must judge its rows
            wrong = f"SELECT DISTINCT day FROM {listed} WHERE class != '{Class.IN_TRANSIT}'"
            again.update(filter(carrying.settles, bench.fetch(wrong)["day"].to_pylist()))
    used, lapsed = _hand_matches_used(bench, decided.matched, by_hand, reaches)
    windows = Windows(
        carried={role: tuple(day for side, day in carrying.days if side == role) for role in ROLES},
        open={role: {r.day: r.until for r in reaches if r.side == role and r.until > terms.closed} for role in ROLES},
        closed=terms.closed,
        digests=digests,
        again=tuple(sorted(day for day in again if _can_run_again(attempt, history, day, digests))),
        by_hand=used,
    )
    notes = [f"{name} no longer holds: one of its rows has changed, so undo it" for name in lapsed]
    if changed:
        days = ranges_of(changed)
        notes.append(f"the rows of {', '.join(days[:10])}{', …' * (len(days) > 10)} have changed since a run read them")
    return Settled(folder, unmatched, windows, oldest, neighbours.read), notes


def _can_run_again(attempt: Attempt, history: History, day: date, digests: Mapping[date, str]) -> bool:
    """A day that has lost all its rows keeps its verdict, unless it may be empty: its statement may just be gone."""
    filled = digests.get(day) != NO_ROWS or attempt.control.allow_empty or _is_holiday(attempt, day)
    return filled and was_run(history, day)


def _withdrawn_days(folder: Location) -> set[tuple[Role, date]]:
    tables = batches((file.open() for file in (folder / WITHDRAWN).parquet_files()), ["side", "day"])
    rows = (row for table in tables for row in table.group_by(["side", "day"]).aggregate([]).to_pylist())
    return {(row["side"], date.fromisoformat(row["day"])) for row in rows}


def _is_holiday(attempt: Attempt, day: date) -> bool:
    """On such a day neither side need have a row."""
    return any(not business_days(rule.calendar)(day) for rule in attempt.control.matching or () if rule.calendar)


def _unmatched(bench: Workbench, terms: Terms, listed: str, *, segmented: bool) -> tuple[Totals, Totals]:
    slots = list(dict.fromkeys(map(terms.plan.slot, terms.plan.segments if segmented else ())))
    texts = "".join(f", CAST({slot} AS STRING) AS {slot}" for slot in slots)
    rows = bench.fetch(
        f"SELECT side, currency{texts}, COUNT(*) AS n, SUM(amount) AS amount FROM {listed} "
        f"WHERE class != '{Class.IN_TRANSIT}' GROUP BY {', '.join(['side', 'currency', *slots])}"
    ).to_pylist()
    source, target = (
        Totals(
            tuple(
                Group(row["currency"], tuple(row[slot] for slot in slots), row["n"], row["amount"] or Group().amount)
                for row in rows
                if row["side"] == role
            )
        )
        for role in ROLES
    )
    return source, target


def _hand_matches_used(
    bench: Workbench, matched: str, by_hand: Sequence[HandMatchStatus], reaches: Sequence[Reach]
) -> tuple[tuple[str, ...], list[str]]:
    """Of those with a row on a day that bears on the reported rows: the ones that hold, and the others."""
    near = [
        match.match_id
        for match in by_hand
        if any(each.since <= row.day <= each.until for row in match.rows if row.day for each in reaches)
    ]
    if not near:
        return (), []
    held = bench.fetch(f"SELECT DISTINCT match_id FROM {matched} WHERE rule = '{BY_HAND}'")["match_id"].to_pylist()
    return tuple(name for name in near if name in held), [name for name in near if name not in held]
