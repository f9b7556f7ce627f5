"""The page of one run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from tieout.evidence.records.check import RowMode
from tieout.evidence.records.follow_up import Incident
from tieout.evidence.records.run import Manifest, VerdictManifest
from tieout.model.bridge import Bridge
from tieout.model.plan import ROLES
from tieout.model.words import in_plain_words
from tieout.report import charts, settlement, wording
from tieout.report.listing import WithCells, class_in_words, listing
from tieout.report.next_steps import next_steps
from tieout.report.pages import render
from tieout.report.result import RunResult


class Link(NamedTuple):
    text: str
    address: str


class RelatedRun(NamedTuple):
    run_id: str
    relation: str  # to the page's own run, such as "A re-run of this run"
    verdict: str
    sealed_at: datetime
    address: str | None


@dataclass(frozen=True)
class PageContext:
    """What the page shows beside the run itself. It can change after the run is sealed."""

    origin: str | None  # how a command names the control; None if the reader has no such file
    owner: str | None = None
    back: Link | None = None
    incident: Incident | None = None  # with all that has followed it
    related: Sequence[RelatedRun] = field(default_factory=tuple)


def run_page(
    result: RunResult,
    manifest: Manifest,
    discrepancies: Iterable[pa.Table],
    with_cells: WithCells,
    context: PageContext,
) -> str:
    shared = {
        "run": result,
        "manifest": manifest,
        "context": context,
        "verdict": wording.verdict(result.status, result.unapproved_change),
        "headline": wording.headline(result),
        "steps": next_steps(result, context.origin) if context.origin else [],
    }
    if not isinstance(manifest, VerdictManifest):
        return render("run.html", **shared, qualifiers=[], sql={}, places={})
    return render(
        "run.html",
        **shared,
        sql=manifest.sql,
        places={role: version.place(role) for role in ROLES} if (version := manifest.version) else {},
        qualifiers=wording.qualifiers(result),
        checks=[wording.check_row(check) for check in result.checks],
        warnings=wording.warnings(result.checks),
        waterfalls=_waterfalls(result, manifest),
        bank_bridges=[(b.currency, settlement.steps(b, result.names)) for b in result.matching.bridges]
        if result.matching
        else [],
        rates=settlement.rates(result),
        trends=[charts.trend(plot) for check in result.checks for plot in check.plots or ()],
        breakdowns={name: charts.bars(counts) for name, counts in _breakdowns(result, manifest).items() if counts},
        to_fix=Bridge(result.bridge).wrong_rows,
        listing=listing(result, discrepancies, with_cells),
        class_in_words=lambda class_: class_in_words(result, class_),
    )


def _waterfalls(result: RunResult, manifest: VerdictManifest) -> list[tuple[str | None, list[charts.WaterfallStep]]]:
    complete, tolerated = manifest.books.row_check.mode is RowMode.ALL, manifest.tolerated.amount_delta
    first = [
        (amounts.currency, charts.waterfall(amounts, result.bridge, tolerated, complete=complete))
        for amounts in (() if result.matching else result.amounts)
    ]
    return first + [
        (" ".join(filter(None, (name, each.currency))), charts.waterfall(each, further.bridge, None, complete=complete))
        for name, further in (result.further_amounts or {}).items()
        for each in further.amounts
    ]


def _breakdowns(result: RunResult, manifest: VerdictManifest) -> dict[str, Mapping[str, int]]:
    by_cause: Counter[str] = Counter()
    by_segment: Counter[str] = Counter()
    for line in manifest.bridge.lines:
        by_cause[in_plain_words(line.cause)] += line.rows
        if line.segment is not None:
            by_segment[line.segment] += line.rows
    return {
        "class": {class_in_words(result, class_): count for class_, count in manifest.discrepancies.items()},
        "cause": by_cause,
        "column": manifest.bridge.by_column,
        "segment": by_segment,
        "day": manifest.bridge.by_day,
    }
