"""Stores a run's discrepancies in the Delta table, reads them back, and ties them to the sides' totals."""

import logging
from dataclasses import dataclass

from tieout.errors import RunError
from tieout.model.bridge import Bridge
from tieout.model.numbers import minus, money, plain, plus, total
from tieout.model.period import label_of
from tieout.model.plan import MONEY_DIGITS, MONEY_SCALE
from tieout.run.findings import Findings, compared_totals
from tieout.run.outputs import Outputs
from tieout.runtime.location import Location
from tieout.tables.reading import bridge_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    run_id: str
    files: list[Location]  # the run's files in the Delta table
    bridge: Bridge  # of what was read back from them


def store(outputs: Outputs, run_id: str, findings: Findings) -> Stored:
    table, files = outputs.table, []
    table.ensure()
    staged = [chunk.staged for chunk in findings.chunks if chunk.staged.tallies.get("kept")]
    found = sum(each.tallies["kept"] for each in staged)
    if found:
        log.info("storing %s discrepancies", f"{found:,}")
        files = outputs.engine.append(table, findings.layout, staged, run_id, label_of(findings.request.period))
    bridge = bridge_of(file.open() for file in files)
    if bridge.rows != found:
        raise RunError(
            f"found {found:,} discrepancies, but the Delta table holds {bridge.rows:,}: keep to one writer per table"
        )
    _require_all_the_money(findings, bridge)
    return Stored(run_id, files, bridge)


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
