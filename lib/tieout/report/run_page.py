"""The page of one run."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.check import RowMode
from tieout.evidence.records.run import Manifest, VerdictManifest
from tieout.model.discrepancy import NO_FAILURES, Class, Discrepancy
from tieout.model.plan import ROLES
from tieout.report import charts, settlement, wording
from tieout.report.pages import render
from tieout.report.result import RunResult
from tieout.tables.reading import discrepancies_in

_LARGEST, _LATEST = 200, 25
_ROW_COLUMNS = 14


def run_page(
    result: RunResult,
    manifest: Manifest,
    discrepancies: Iterable[pa.Table],
    with_cells: Callable[[list[Discrepancy]], list[Discrepancy]],
    quarter_at: str | None = None,
) -> str:
    if not isinstance(manifest, VerdictManifest):
        return render(
            "run.html", run=result, manifest=manifest, qualifiers=[], sql={}, places={}, quarter_at=quarter_at
        )
    largest, late = _extremes(discrepancies)
    largest = with_cells(largest)
    present = {name for row in largest for name in (*(row.source_row or row.target_row or ()), *row.differing_columns)}
    names = [column.name for column in manifest.plan.columns if column.name in present]
    # In a wide table, the columns that differ matter more than the first ones.
    shown = sorted(names, key=lambda name: name not in manifest.bridge.by_column)[:_ROW_COLUMNS]
    complete, tolerated = manifest.books.row_check.mode is RowMode.ALL, manifest.tolerated.amount_delta
    return render(
        "run.html",
        run=result,
        manifest=manifest,
        sql=manifest.sql,
        quarter_at=quarter_at,
        places={role: version.place(role) for role in ROLES} if (version := manifest.version) else {},
        qualifiers=wording.qualifiers(result),
        checks=[wording.check_row(check) for check in result.checks],
        warnings=wording.warnings(result.checks),
        waterfalls=[
            (amounts.currency, charts.waterfall(amounts, result.bridge, tolerated, complete=complete))
            for amounts in (() if result.matching else result.amounts)
        ]
        + [
            (
                " ".join(filter(None, (name, each.currency))),
                charts.waterfall(each, further.bridge, None, complete=complete),
            )
            for name, further in (result.further_amounts or {}).items()
            for each in further.amounts
        ],
        bank_bridges=[(b.currency, settlement.steps(b, result.names)) for b in result.matching.bridges]
        if result.matching
        else [],
        rates=settlement.rates(result),
        trends=[charts.trend(plot) for check in result.checks for plot in check.plots or ()],
        breakdowns={name: charts.bars(counts) for name, counts in _breakdowns(manifest).items() if counts},
        failures=sum(count for class_, count in result.discrepancies.items() if class_ not in NO_FAILURES),
        largest=largest,
        columns=[name for name in names if name in shown],
        hidden_columns=len(names) - len(shown),
        late=late,
    )


def _breakdowns(manifest: VerdictManifest) -> dict[str, Mapping[str, int]]:
    by_cause: Counter[str] = Counter()
    by_segment: Counter[str] = Counter()
    for line in manifest.bridge.lines:
        by_cause[line.cause] += line.rows
        if line.segment is not None:
            by_segment[line.segment] += line.rows
    return {
        "class": {str(class_): count for class_, count in manifest.discrepancies.items()},
        "cause": by_cause,
        "column": manifest.bridge.by_column,
        "segment": by_segment,
        "day": manifest.bridge.by_day,
    }


def _extremes(tables: Iterable[pa.Table]) -> tuple[list[Discrepancy], list[Discrepancy]]:
    """The discrepancies with the most money, and the late rows with the longest latency."""
    kept: tuple[list[pa.Table], list[pa.Table]] = ([], [])
    for table in tables:
        table = table.filter(pc.invert(pc.is_in(table["class"], pa.array([Class.IN_FLIGHT, Class.IN_TRANSIT]))))
        is_late = pc.equal(table["class"], Class.LATE_ARRIVAL)
        latency, amount = (table[name].cast(pa.float64()) for name in ("latency_seconds", "amount_delta"))
        table = table.append_column("size", pc.fill_null(pc.if_else(is_late, latency, pc.abs(amount)), 0.0))
        for best, wanted, count in zip(kept, (pc.invert(is_late), is_late), (_LARGEST, _LATEST), strict=True):
            both = pa.concat_tables([*best, table.filter(wanted)])
            if both.num_rows:
                best[:] = [both.take(pc.select_k_unstable(both, count, [("size", "descending"), ("key", "ascending")]))]
    return discrepancies_in(kept[0]), discrepancies_in(kept[1])
