"""The reading steps of a run whose control has `matching`: measure, read the neighbours, match, and stage."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from tieout.control.matching import BY_HAND
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk, Counted
from tieout.diff.pair import read_points
from tieout.diff.workbench import Workbench
from tieout.errors import ControlError
from tieout.evidence.records.matching import MATCHES, WITHDRAWN, Unmatched, Windows
from tieout.history.hand_matches import HandMatchStatus, HandState
from tieout.history.outdated import NO_ROWS, LastWords
from tieout.matching import digests, files, near_misses
from tieout.matching.terms import Terms
from tieout.matching.windows import is_holiday
from tieout.model.discrepancy import Class
from tieout.model.plan import ROLES
from tieout.model.totals import Group, Totals
from tieout.model.verdict import Strategy
from tieout.run.again import days_to_run_again
from tieout.run.attempt import Attempt
from tieout.run.carrying import Carrying
from tieout.run.coverage import ranges_of, require_rows, undated_rows
from tieout.run.findings import Findings, Settled
from tieout.run.neighbours import Neighbours, Reach
from tieout.runtime.location import Location
from tieout.tables.matches import MATCH_SCHEMA
from tieout.tables.work_area import FinishedChunk, KeyFolder, Staged, rows_in


def settle(attempt: Attempt, comparison: Comparison) -> Findings:
    """The run answers for its period's rows, and for those of earlier days that were still provisional."""
    request, period, folder = attempt.request, comparison.period, attempt.work.new_folder()
    rules = attempt.control.matching or ()
    if request.only or (period and period.hour is not None):
        raise ControlError("`matching` compares whole days: give no --hour, --key, --keys or --segment")
    with comparison.unchanged(chunk := Chunk(comparison.scope)):
        own = comparison.measure(chunk, segmented=request.is_daily)
        if not (period and all(is_holiday(rules, day) for day in period.days())):
            require_rows(attempt.control, request, own.totals)
        comparison.engine.start(4 * sum(own.rows))
        with closing(comparison.engine.workbench(folder / "tables")) as bench:
            closed = attempt.control.calendar.last_closed_day(attempt.started_at).first
            neighbours = Neighbours(comparison, bench, closed)
            settled, notes = _match(attempt, comparison, bench, neighbours, own, folder)
    keys = folder / "keys"
    staged = Staged((KeyFolder(keys.uri),), {"kept": rows_in(keys)}, rows_fetched=neighbours.rows)
    finished = FinishedChunk(folder.uri, own.totals, Strategy.ROWS, None, staged, read_points(comparison.pair.sides))
    holidays = (day for day in (period.days() if period else ()) if is_holiday(rules, day))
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
    control, carrying, history = attempt.control, Carrying(attempt), attempt.outputs.history
    by_hand = [match for match in history.hand_matches.values() if match.state is HandState.APPROVED]
    decided, reaches = neighbours.decide(own, carrying.days, by_hand)
    terms, rules, words = neighbours.terms, control.matching or (), LastWords(history)
    listed, mended = carrying.listed(bench, terms, decided.left)
    bench.write(files.staged(comparison.layout, listed), comparison.layout.staged_schema, folder / "keys")
    bench.write(files.matches(terms, decided.matched), MATCH_SCHEMA, folder / MATCHES)
    found = digests.links(bench, terms, decided.matched, rules, by_hand)
    links = tuple(link for link in found if any(map(carrying.judges, link.ends)))
    if (earlier := carrying.matches_at_stake(words, {link.ends: link.digest for link in links})).num_rows:
        bench.write(files.withdrawn(bench.put(earlier), decided.matched), MATCH_SCHEMA, folder / WITHDRAWN)
    unmatched, oldest = _unmatched(bench, terms, listed, segmented=attempt.request.is_daily), tuple[Unmatched, ...]()
    if any(side.rows for side in unmatched):
        others = f"(SELECT * FROM {decided.left} WHERE {terms.is_sure})"
        oldest = near_misses.oldest(bench, terms, rules, listed, others)
    used, lapsed = _hand_matches_used(bench, decided.matched, by_hand, reaches)
    wrong = sorted(digests.wrong(bench, terms, decided.left).items())
    windows = Windows(
        carried={role: tuple(day for side, day in carrying.days if side == role) for role in ROLES},
        open={role: {r.day: r.until for r in reaches if r.side == role and r.until > terms.closed} for role in ROLES},
        closed=terms.closed,
        digests=neighbours.digests(),
        again=(),
        by_hand=used,
        digested=tuple(column.name for column in terms.seen_by(rules)),
        links=links,
        wrong={role: {day: digest for (side, day), digest in wrong if side == role} for role in ROLES},
    )
    changed = words.changed_days(windows)
    again = days_to_run_again(attempt, carrying, words, windows, reaches, changed, mended)
    windows = windows.model_copy(update={"again": again})
    notes = [f"{name} no longer holds: one of its rows has changed, so undo it" for name in lapsed]
    if changed:
        days = ranges_of(changed)
        notes.append(f"the rows of {', '.join(days[:10])}{', …' * (len(days) > 10)} have changed since a run read them")
    return Settled(folder, unmatched, windows, oldest, neighbours.read), notes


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
