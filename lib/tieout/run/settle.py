"""The reading steps of a run whose control has `matching`: measure, read the neighbours, match, and stage."""

from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.matching import BY_HAND
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk
from tieout.diff.pair import read_points
from tieout.diff.workbench import Workbench
from tieout.errors import ControlError
from tieout.evidence.records.matching import MATCHES, WITHDRAWN, Windows
from tieout.history.hand_matches import HandMatchStatus, HandState
from tieout.history.history import History
from tieout.history.transit import OpenDay, listed_already, open_days
from tieout.matching import files, near_misses
from tieout.matching.terms import Terms, equal
from tieout.model.business_days import business_days
from tieout.model.discrepancy import Class
from tieout.model.period import Period
from tieout.model.plan import ROLES, Role
from tieout.model.totals import Group, Totals
from tieout.model.verdict import Strategy
from tieout.run.attempt import Attempt
from tieout.run.coverage import ranges_of, require_rows, undated_rows
from tieout.run.findings import Findings, Settled
from tieout.run.neighbours import Neighbours, Reach
from tieout.tables.matches import MATCH_SCHEMA
from tieout.tables.sealed import SealedContents
from tieout.tables.work_area import FinishedChunk, KeyFolder, Staged, rows_in


def settle(attempt: Attempt, comparison: Comparison) -> Findings:
    """The run answers for its period's rows, and for those of earlier days that were still provisional."""
    period, history, folder = comparison.period, attempt.outputs.history, attempt.work.new_folder()
    if attempt.request.only or (period and period.hour is not None):
        raise ControlError("`matching` compares whole days: give no --hour, --key, --keys or --segment")
    provisional = {
        (role, day): each
        for (role, day), each in open_days(history, period).items()
        if period is None or day <= period.last
    }
    carried = sorted(each for each in provisional if period and each[1] < period.first)
    by_hand = [match for match in history.hand_matches.values() if match.state is HandState.APPROVED]
    closed = attempt.control.calendar.last_closed_day(attempt.started_at).first
    with comparison.unchanged(chunk := Chunk(comparison.scope)):
        own = comparison.measure(chunk, segmented=attempt.request.is_daily)
        if not (period and all(_is_holiday(attempt, day) for day in period.days())):
            require_rows(attempt.control, attempt.request, own.totals)
        comparison.engine.start(4 * sum(own.rows))
        with closing(comparison.engine.workbench(folder / "tables")) as bench:
            neighbours = Neighbours(comparison, bench, closed)
            decided, reaches = neighbours.decide(own, carried, by_hand)
            terms, read = neighbours.terms, neighbours.read
            listed = _listed(bench, decided.left, history, period, carried)
            bench.write(files.staged(comparison.layout, listed), comparison.layout.staged_schema, folder / "keys")
            bench.write(files.matches(terms, decided.matched), MATCH_SCHEMA, folder / MATCHES)
            if (earlier := _provisional_matches(attempt, provisional)).num_rows:
                bench.write(files.withdrawn(bench.put(earlier), decided.matched), MATCH_SCHEMA, folder / WITHDRAWN)
            unmatched = _unmatched(bench, terms, listed, segmented=attempt.request.is_daily)
            sure = f"since >= DATE '{read.first}' AND until <= DATE '{read.last}'" if read else "TRUE"
            others, rules = f"(SELECT * FROM {decided.left} WHERE {sure})", attempt.control.matching or ()
            oldest = near_misses.oldest(bench, terms, rules, listed, others) if any(s.rows for s in unmatched) else ()
            used, lapsed = _hand_matches_used(bench, decided.matched, by_hand, reaches)
    staged = Staged(
        (KeyFolder((folder / "keys").uri),), {"kept": rows_in(folder / "keys")}, rows_fetched=neighbours.rows
    )
    finished = FinishedChunk(folder.uri, own.totals, Strategy.ROWS, None, staged, read_points(comparison.pair.sides))
    windows = Windows(
        carried={role: tuple(day for side, day in carried if side == role) for role in ROLES},
        open={role: {r.day: r.until for r in reaches if r.side == role and r.until > closed} for role in ROLES},
        by_hand=used,
    )
    notes = [f"{name} no longer holds: one of its rows has changed, so undo it" for name in lapsed]
    return replace(
        Findings.of(comparison, attempt.request, attempt.begun, [finished]),
        settled=Settled(folder, unmatched, windows, oldest, read),
        notes=(*notes, *([] if attempt.request.is_daily else undated_rows(comparison))),
        filled=None if attempt.request.is_daily else _filled(attempt, period, reaches),
    )


def _is_holiday(attempt: Attempt, day: date) -> bool:
    """On such a day neither side need have a row."""
    return any(not business_days(rule.calendar)(day) for rule in attempt.control.matching or () if rule.calendar)


def _filled(attempt: Attempt, period: Period | None, reaches: Sequence[Reach]) -> tuple[str, ...]:
    holidays = (day for day in (period.days() if period else ()) if _is_holiday(attempt, day))
    return ranges_of(sorted({*holidays, *(each.day for each in reaches)}))


def _listed(
    bench: Workbench, left: str, history: History, period: Period | None, carried: Collection[tuple[Role, date]]
) -> str:
    """The unmatched rows that are this run's discrepancies."""
    since = min((day for _, day in carried), default=None)
    known = [table for table in listed_already(history, period, since) if table.num_rows] if period and since else []
    if not (known and period):
        return f"(SELECT * FROM {left} WHERE reported)"
    same = f"{equal(['key', 'class'], 'p', 'k')} AND CAST(p.day AS STRING) = k.day AND p.day < DATE '{period.first}'"
    return f"(SELECT p.* FROM {left} p ANTI JOIN {bench.put(pa.concat_tables(known))} k ON {same} WHERE p.reported)"


def _provisional_matches(attempt: Attempt, days: dict[tuple[Role, date], OpenDay]) -> pa.Table:
    """The rows on those days of the provisional matches, as the last run to judge each day sealed them."""
    tables = [MATCH_SCHEMA.empty_table()]
    for run_id in sorted({each.run_id for each in days.values()}):
        wanted = pa.array([f"{role}{day}" for (role, day), each in days.items() if each.run_id == run_id])
        for table in SealedContents(attempt.evidence).matches(run_id):
            own = pc.is_in(pc.binary_join_element_wise(table["side"], table["day"], ""), wanted)
            tables.append(table.filter(pc.and_(own, table["provisional"])).cast(MATCH_SCHEMA))
    return pa.concat_tables(tables)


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
