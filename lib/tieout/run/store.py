"""Stores a run's discrepancies in the Delta table, reads them back, and ties them to the sides' totals."""

import logging
from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Control
from tieout.control.matching import BY_HAND
from tieout.diff.discrepancies import KeptCells
from tieout.errors import RunError
from tieout.evidence.records.changing import WaiverUse
from tieout.evidence.records.coverage import ComparedColumn
from tieout.evidence.records.drift import Drift
from tieout.evidence.records.matching import MATCHES, WITHDRAWN, Matching
from tieout.matching.bank_bridge import BankBooks
from tieout.model.bridge import Bridge, Line
from tieout.model.numbers import minus, money, plain, plus, total
from tieout.model.period import day_label
from tieout.model.plan import MONEY_DIGITS, MONEY_SCALE, Plan, Role
from tieout.model.scope import key_text, parsed_keys
from tieout.model.verdict import RunKind
from tieout.run import items
from tieout.run.accepted import reconciling_items
from tieout.run.baseline import Baseline
from tieout.run.findings import Findings, MatchingFindings, StreamFindings, compared_totals
from tieout.run.itemising import itemised, late_on_both_sides
from tieout.run.outputs import Outputs
from tieout.runtime.location import Location
from tieout.tables.groups import GROUPS
from tieout.tables.items import MOVED
from tieout.tables.reading import batches
from tieout.tables.work_area import rows_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredRun:
    run_id: str
    files: list[Location]  # the run's files in the Delta table
    bridge: Bridge  # of what was read back from them
    waivers: tuple[WaiverUse, ...]
    match_files: dict[str, list[Location]] = field(default_factory=dict)  # in each of the other tables
    group_files: list[Location] = field(default_factory=list)  # in the work folder: see `tables/groups.py`
    matching: Matching | None = None
    drift: Drift | None = None  # of a stream
    outcomes: pa.Table | None = None  # what has become of earlier runs' items
    moved: pa.Table | None = None  # those of its own days that are now wrong on another, and are not allowed
    hidden: dict[Role, int] = field(default_factory=dict)  # see `Coverage`
    late_on_both_sides: tuple[Line, ...] = ()  # of a sweep


def store(outputs: Outputs, run_id: str, findings: Findings, baseline: Baseline) -> StoredRun:
    control, request, table, files = outputs.control, findings.request, outputs.table, []
    table.ensure()
    staged = [chunk.staged for chunk in findings.chunks if chunk.staged.tallies.get("kept")]
    found = sum(each.tallies["kept"] for each in staged)
    if found:
        log.info("storing %s discrepancies", f"{found:,}")
        erased = _erased_keys(outputs, findings.layout.plan)
        keeping = KeptCells(control.output.rows == "whole", erased, control.key_mask)
        files = outputs.engine.append(table, findings.layout, staged, run_id, request.label, keeping)
    # A re-run of some rows cannot tell whether all of the day's are within a cap.
    unwaived = isinstance(findings, StreamFindings) or (request.kind is RunKind.RERUN and request.only)
    today = findings.started_at.astimezone(ZoneInfo(control.timezone)).date()
    settled = findings.settled
    groups = (settled.folder / GROUPS).parquet_files() if settled else []
    accepted = list(reconciling_items(outputs, files, baseline.reconciling, groups)) if settled else []
    bridge, waivers = itemised(
        files, findings.layout.plan, request.period, () if unwaived else control.waivers or (), today, accepted
    )
    if bridge.rows != found:
        raise RunError(
            f"found {found:,} discrepancies, but the Delta table holds {bridge.rows:,}: keep to one writer per table"
        )
    drift = findings.episodes(run_id, files) if isinstance(findings, StreamFindings) else None
    amount, may_be_late_on_both = findings.layout.plan.amount, bridge.late and "late" in findings.layout.source_extras
    is_sweep = request.kind is RunKind.LATE_SWEEP
    late = late_on_both_sides(files, amount) if amount and is_sweep and may_be_late_on_both else ()
    stored = StoredRun(run_id, files, bridge, waivers, drift=drift, late_on_both_sides=late)
    stored = _with_outcomes(stored, control, findings, baseline)
    if settled:
        return _with_matches(outputs, replace(stored, group_files=groups), findings, settled)
    _require_all_the_money(findings, bridge)
    return stored


def _erased_keys(outputs: Outputs, plan: Plan) -> set[str]:
    """Spell each erased key as this run would too. It may have gained a mask, `trim` or `ignore_case` since."""
    erased, mask = outputs.evidence.entries.erased.keys, outputs.control.key_mask
    columns = list(map(ComparedColumn.of_column, plan.key))
    clear = set(map(mask.unmasked, erased) if mask else erased)
    keys = (map(ComparedColumn.as_compared, columns, key) for key in parsed_keys(clear, len(columns)))
    clear |= {key_text(tuple(key)) for key in keys}
    return {*erased, *(map(mask.masked, clear) if mask else clear)}


def _with_outcomes(stored: StoredRun, control: Control, findings: Findings, baseline: Baseline) -> StoredRun:
    if not findings.items:
        return stored
    outcomes, hidden = items.outcomes_of(findings.items, stored.files, control), dict[Role, int]()
    if findings.version:
        outcomes, hidden = items.hidden_by_views(outcomes, baseline.systems, findings.version)
    moved = outcomes.filter(pc.and_not(pc.equal(outcomes["outcome"], MOVED), outcomes["allowed"]))
    days = moved["day"].to_pylist()
    own = [findings.request.holds(day) or day in findings.days.whole for day in map(day_label, days)]
    return replace(stored, outcomes=outcomes, moved=moved.filter(pa.array(own, pa.bool_())), hidden=hidden)


def _with_matches(outputs: Outputs, stored: StoredRun, findings: Findings, settled: MatchingFindings) -> StoredRun:
    """Stores the matches too. The bank's bridge then ties both tables to the sides' totals."""
    run_id, held = stored.run_id, {}
    for table in outputs.tables[1:]:
        table.ensure()
        table.refuse_rows_of(run_id)
        if rows_in(settled.folder / table.name):
            outputs.engine.add_files(table, settled.folder / table.name, run_id)
        held[table.name] = table.files().get(run_id, [])
    books = BankBooks(
        findings.request.period, *((file.open() for file in own) for own in (held[MATCHES], stored.files))
    )
    withdrawn = batches((file.open() for file in held[WITHDRAWN]), ["match_id"])
    rules = [*([BY_HAND] if settled.windows.by_hand else []), *(rule.name for rule in outputs.control.matching or ())]
    matching = Matching(
        bridges=books.bridges(findings.totals),
        rules=books.tallies(rules),
        oldest=settled.oldest,
        remainders=settled.remainders,
        in_transit=books.in_transit,
        in_transit_rows=books.in_transit_rows,
        settled_since=books.settled_since,
        withdrawn=len({name for table in withdrawn for name in table["match_id"].to_pylist()}),
        read=settled.read.label if settled.read else None,
    )
    return replace(stored, match_files=held, matching=matching)


def _require_all_the_money(findings: Findings, bridge: Bridge) -> None:
    """Raises unless the rows explain exactly the difference between the sums that the sides made themselves."""
    source, target = (side.all for side in compared_totals(findings.chunks))
    difference = minus(target.amount_at_cutoff, source.amount_at_cutoff)
    explained = plus(bridge.net, total(chunk.staged.tolerated_amount for chunk in findings.chunks))
    if explained != difference:
        raise RunError(
            f"the sides' totals differ by {plain(difference)}, but their rows by {money(explained)}. Either a side "
            f"changed while it was read, or a differing amount has more than {MONEY_DIGITS} digits or {MONEY_SCALE} "
            "decimals: then round it in the column's `source_sql` and `target_sql`"
        )
