"""The reading steps of a run whose control has `matching`: measure, read the neighbours, match, and stage."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.matching import BY_HAND, Rule
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk
from tieout.diff.expressions import any_of
from tieout.diff.pair import read_points
from tieout.diff.workbench import Workbench
from tieout.errors import ControlError
from tieout.evidence.records.days import NOTHING, DayResult, has_rows
from tieout.evidence.records.matching import MATCHES, WITHDRAWN, HandMatchStatus, Unmatched, Windows
from tieout.matching import digests, files, near_misses
from tieout.matching.remainders import remainders
from tieout.matching.terms import Terms
from tieout.matching.windows import around, is_holiday
from tieout.model.discrepancy import Class
from tieout.model.period import UNDATED, Period, day_of
from tieout.model.plan import ROLES
from tieout.model.totals import Group, Totals
from tieout.model.verdict import Status, Strategy
from tieout.run import balances, neighbours
from tieout.run.attempt import Attempt
from tieout.run.coverage import require_rows
from tieout.run.days import days_to_judge
from tieout.run.findings import DaysRead, Findings, MatchingFindings
from tieout.run.neighbours import NeighbourDays
from tieout.run.opening import opening_days
from tieout.run.pool import Pool
from tieout.run.redated import find_redated
from tieout.runtime.location import Location
from tieout.tables.matches import MATCH_SCHEMA
from tieout.tables.sealed import SealedContents
from tieout.tables.work_area import FinishedChunk, JoinFindings, KeyFolder, rows_in


def settle(attempt: Attempt, comparison: Comparison) -> Findings:
    """Match the period's rows, and those of the earlier days that were still provisional."""
    request, period, folder = attempt.request, comparison.period, attempt.work.new_folder()
    rules = attempt.control.matching or ()
    # The opening items lie before the first day, so the first run to meet them answers for them.
    opening = (day for day in opening_days(comparison).values() if str(day) not in attempt.baseline.days)
    carried = sorted({*attempt.baseline.carried, *(day for day in opening if period and day < period.first)})
    if not request.reads_whole_days:
        raise ControlError("`matching` compares whole days: give no --hour, --key, --keys or --segment")
    near = _near(rules[:1], [*carried, period.first, period.last]) if period else None
    attempt.announce([near.label, *request.days_read[1:]] if near else request.days_read)
    with comparison.unchanged(chunk := Chunk(comparison.scope)):
        own = comparison.measure(chunk, segmented=request.is_daily)
        if not (period and all(is_holiday(rules, day) for day in period.days())):
            require_rows(attempt.control, request, own.totals)
        comparison.engine.start(4 * sum(own.rows))
        with closing(comparison.engine.workbench(folder / "tables")) as bench:
            pool = Pool(comparison, bench, attempt.closed)
            pool.load(own)
            if near:
                neighbours.widen(attempt, pool, near.first, near.last)
            settled, days, items, notes = _match(attempt, pool, carried, folder)
    keys = folder / "keys"
    staged = JoinFindings((KeyFolder(keys.uri),), {"kept": rows_in(keys)}, rows_fetched=pool.rows)
    finished = FinishedChunk(folder.uri, own.totals, Strategy.ROWS, None, staged, read_points(comparison.pair.sides))
    found = Findings.of(comparison, request, attempt.begun, [finished])
    return replace(found, settled=settled, days=days, items=items, notes=notes)


def _near(rules: Sequence[Rule], days: Sequence[date]) -> Period:
    ends = [end for day in days for end in around(rules, day)]
    return Period.between(min(ends), max(ends), "UTC")


def _match(
    attempt: Attempt, pool: Pool, earlier_days: Sequence[date], folder: Location
) -> tuple[MatchingFindings, DaysRead, pa.Table, tuple[str, ...]]:
    """Leave the discrepancies, the matches and the withdrawn matches in the folder."""
    request, baseline, bench, layout = attempt.request, attempt.baseline, pool.bench, pool.comparison.layout
    rules, period = attempt.control.matching or (), request.period
    carried = [day for day in earlier_days if not _has_lost_its_files(attempt, pool, str(day))]
    skipped = {str(day) for day in earlier_days if day not in carried}
    own_days = map(str, period.days() if period else ())
    redated = find_redated(pool, baseline.items.filter(~_on(skipped)), {*own_days, *map(str, carried)})
    if redated.strays:
        neighbours.widen(attempt, pool, min(redated.strays.values()), max(redated.strays.values()))
    own = f"day BETWEEN DATE '{period.first}' AND DATE '{period.last}'" if period else "TRUE"
    reported = any_of([own, *(f"day = DATE '{day}'" for day in carried), *redated.reported(pool)])
    decided, reaches = neighbours.decide(attempt, pool, reported, baseline.hand_matches)
    overdue, first_windows = redated.windows(pool)
    terms, left = pool.terms, redated.classified(pool, decided.left, overdue)
    reaches = sorted([*reaches, *first_windows], key=lambda reach: _end(rules, reach))

    ends = {(reach.side, reach.day): end for reach in reaches if (end := _end(rules, reach)) > attempt.closed}
    failures, links = digests.failures(bench, terms, left), digests.links(bench, terms, decided.matched)
    days = _days(attempt, pool, [*days_to_judge(attempt), *map(str, carried)], reaches, failures, links)
    # One alarm is enough: a carried day's failures are not listed again for as long as they stay the same.
    known = [day for day in days.unchanged if not request.holds(day)]
    omitted = any_of(f"day = DATE '{day}'" for day in known)
    listed = f"(SELECT * FROM {left} WHERE reported AND (class = '{Class.IN_TRANSIT}' OR NOT {omitted}))"
    bench.write(files.staged(layout, listed), layout.staged_schema, folder / "keys")
    bench.write(files.matches(terms, decided.matched), MATCH_SCHEMA, folder / MATCHES)
    if earlier := _matches_at_stake(attempt, days.whole):
        bench.write(files.withdrawn(bench.put(earlier), decided.matched), MATCH_SCHEMA, folder / WITHDRAWN)

    unmatched, oldest = _unmatched(bench, terms, listed, segmented=request.is_daily), tuple[Unmatched, ...]()
    sure = f"(SELECT * FROM {left} WHERE {terms.is_sure})"
    if any(side.rows for side in unmatched):
        oldest = near_misses.oldest(bench, terms, rules, listed, sure)
    used, lapsed = _hand_matches_used(bench, decided.matched, baseline.hand_matches, reaches)
    windows = Windows(
        carried=dict.fromkeys(ROLES, tuple(carried)),
        open={role: {day: end for (side, day), end in sorted(ends.items()) if side == role} for role in ROLES},
        closed=attempt.closed,
        by_hand=used,
        balanced_on=balances.statement_day(attempt, pool),
    )
    items = redated.items.filter(~_on(known) | (pc.field("class") == Class.IN_TRANSIT.value))
    days = replace(days, met=frozenset(map(str, redated.strays.values())))
    notes = tuple(f"{name} no longer holds: one of its rows has changed, so undo it" for name in lapsed)
    settled = MatchingFindings(
        folder, unmatched, windows, oldest, pool.read, remainders(bench, terms, rules, listed, sure, folder)
    )
    if windows.balanced_on:
        reported_days = {*carried, *(period.days() if period else filter(None, map(day_of, pool.days())))}
        tied = balances.tie(attempt, pool, decided.matched, left, reported_days, windows.balanced_on)
        earlier_rows = {
            "brought": tied.brought,
            "opening": tied.opening,
            "brought_has_changed": tied.has_changed or None,
        }
        windows = windows.model_copy(update=earlier_rows)
        settled, days = replace(settled, balances=tied.balances, windows=windows), tied.added_to(days)
    return settled, days, items, notes


def _on(days: Collection[str]) -> pc.Expression:
    return pc.field("day").isin(pa.array(days, pa.string()))


def _has_lost_its_files(attempt: Attempt, pool: Pool, day: str) -> bool:
    """A day whose statement has been put away is not judged again, or it would pass for having no rows."""
    known = attempt.baseline.days[day].digest if day in attempt.baseline.days else NOTHING
    return any(has_rows(known, role) and not pool.rows_on(day, role) for role in attempt.control.file_sides)


def _end(rules: Sequence[Rule], reach: NeighbourDays) -> date:
    """The last day that keeps these rows provisional.

    An amount that recurs links each day to the next, without end. So rows that all have partners are final once
    their own windows and their partners' have closed. If a later run pairs them differently, their day goes stale.
    """
    return min(reach.until, around(rules, reach.due)[1]) if reach.due else reach.until


def _days(
    attempt: Attempt,
    pool: Pool,
    judged: Sequence[str],
    reaches: Sequence[NeighbourDays],
    failures: Mapping[str, str],
    links: Mapping[str, dict[str, str]],
) -> DaysRead:
    rules, closed, whole, unchanged = attempt.control.matching or (), attempt.closed, {}, set()
    by_day, accepted = defaultdict(list), {day for entry in attempt.baseline.reconciling for day in entry.body.days}
    for reach in reaches:
        by_day[str(reach.day)].append(reach)
    for day in judged:
        own, known = by_day[day], attempt.baseline.days.get(day)
        ends = [end for reach in own if (end := _end(rules, reach)) > closed]
        ends += [reach.first_due for reach in own if reach.first_due]
        same_rows = known is not None and known.digest == pool.digest(day)
        whole[day] = DayResult(
            rows=max(pool.rows_on(day, role) for role in ROLES),
            inputs=(min(r.since for r in own), min(closed, max(r.until for r in own))) if own else None,
            open=(min(ends), max(ends)) if ends else None,
            failures=failures.get(day),
            links=links.get(day, {}),
            books=pool.books(day) if known and (known.result.verdict is Status.FAIL or not same_rows) else None,
        )
        same_failures = known and day in failures and known.result.failures == failures[day]
        # An accepted row is judged again each time, since its group may have lost a row on another day.
        if known and same_failures and ((same_rows and day not in accepted) or known.result.verdict is Status.FAIL):
            unchanged.add(day)
    read = (day for day in {*pool.days(), *judged} if day <= str(closed) or day == UNDATED)
    return DaysRead(whole, observed={day: pool.digest(day) for day in sorted(read)}, unchanged=frozenset(unchanged))


def _matches_at_stake(attempt: Attempt, days: Mapping[str, DayResult]) -> pa.Table:
    """Return, whole and as last sealed, the matches with a row on a day whose links this run has not found again."""
    by_run, contents = defaultdict(list), SealedContents(attempt.evidence)
    for day, result in days.items():
        known = attempt.baseline.days.get(day)
        if known and (known.result.links is None or not known.result.links.items() <= (result.links or {}).items()):
            by_run[known.run_id].append(day)
    found = MATCH_SCHEMA.empty_table()
    for run_id in (run.run_id for run in reversed(attempt.baseline.runs) if run.run_id in by_run):
        named = [pc.unique(table.filter(_on(by_run[run_id]))["match_id"]) for table in contents.matches(run_id)]
        names = pc.unique(pa.chunked_array(named, pa.string()))
        names = names.filter(pc.invert(pc.is_in(names, pc.unique(found["match_id"]))))
        rows = (table.filter(pc.is_in(table["match_id"], names)) for table in contents.matches(run_id))
        found = pa.concat_tables([found, *(table.cast(MATCH_SCHEMA) for table in rows)])
    return found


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
    bench: Workbench, matched: str, by_hand: Sequence[HandMatchStatus], reaches: Sequence[NeighbourDays]
) -> tuple[tuple[str, ...], list[str]]:
    """Sort the matches by hand that touch the reported rows' days into those that apply, and the others."""
    near = [
        match.match_id
        for match in by_hand
        if any(each.since <= row.day <= each.until for row in match.rows if row.day for each in reaches)
    ]
    if not near:
        return (), []
    held = bench.fetch(f"SELECT DISTINCT match_id FROM {matched} WHERE rule = '{BY_HAND}'")["match_id"].to_pylist()
    return tuple(name for name in near if name in held), [name for name in near if name not in held]
