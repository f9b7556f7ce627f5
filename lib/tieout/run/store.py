"""Stores a run's discrepancies in the Delta table, reads them back, and ties them to the sides' totals."""

import logging
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from tieout.errors import RunError
from tieout.evidence.records.changing import WaiverUse
from tieout.model.bridge import Bridge
from tieout.model.numbers import minus, money, plain, plus, total
from tieout.model.period import label_of
from tieout.model.plan import MONEY_DIGITS, MONEY_SCALE
from tieout.model.verdict import RunKind
from tieout.run.findings import Findings, compared_totals
from tieout.run.itemising import itemised
from tieout.run.outputs import Outputs
from tieout.runtime.location import Location

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    run_id: str
    files: list[Location]  # the run's files in the Delta table
    bridge: Bridge  # of what was read back from them
    waivers: tuple[WaiverUse, ...]


def store(outputs: Outputs, run_id: str, findings: Findings) -> Stored:
    table, files = outputs.table, []
    table.ensure()
    staged = [chunk.staged for chunk in findings.chunks if chunk.staged.tallies.get("kept")]
    found = sum(each.tallies["kept"] for each in staged)
    if found:
        log.info("storing %s discrepancies", f"{found:,}")
        files = outputs.engine.append(table, findings.layout, staged, run_id, label_of(findings.request.period))
    control, request = outputs.control, findings.request
    # A re-run of some rows cannot tell whether all of the day's are within a cap.
    unwaived = findings.drift or (request.kind is RunKind.RERUN and request.only)
    today = findings.started_at.astimezone(ZoneInfo(control.timezone)).date()
    bridge, waivers = itemised(
        files, findings.layout.plan, request.period, () if unwaived else control.waivers or (), today
    )
    if bridge.rows != found:
        raise RunError(
            f"found {found:,} discrepancies, but the Delta table holds {bridge.rows:,}: keep to one writer per table"
        )
    _require_all_the_money(findings, bridge)
    return Stored(run_id, files, bridge, waivers)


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
