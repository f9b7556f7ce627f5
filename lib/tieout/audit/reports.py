"""Gathers what a report shows. Evidence that does not verify gets no report."""

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Policy
from tieout.errors import EvidenceError, RunError
from tieout.evidence.vault import Library
from tieout.evidence.verify import verify
from tieout.history import quarter as quarters
from tieout.history.items import sealed_rows
from tieout.model.bridge import LATE
from tieout.model.formats import Document
from tieout.model.period import Period, now
from tieout.report.pages import quarter_page, run_page
from tieout.report.result import result_of
from tieout.tables.reading import batches

LARGEST, LATEST = 200, 25


def require_valid(library: Library, quarter: Period) -> None:
    result = verify(
        library.archive,
        library.keyring,
        library.control_id,
        None,
        lambda entry: quarters.touches(entry["body"]["period"], quarter),
    )
    if result.status != "valid":
        first = (
            result.findings[0]
            if result.status == "invalid"
            else next(f for f in result.findings if f.level == "unchecked")
        )
        raise (EvidenceError if result.status == "invalid" else RunError)(
            f"{first.path}: {first.problem}: see `tieout verify`"
        )


def run_page_of(library: Library, run_id: str) -> str:
    run = library.run(run_id)
    largest, late = _extremes(library, run.manifest)
    return run_page(result_of(run, library), run.manifest, largest, late)


def quarter_page_of(policy: Policy, library: Library, quarter: Period) -> str:
    require_valid(library, quarter)
    moment = now()
    return quarter_page(
        quarters.summary(policy, library, quarter, moment), f"{len(library.chain.entries)}:{library.chain.head}", moment
    )


def _extremes(library: Library, manifest: Document) -> tuple[list[Document], list[Document]]:
    """The discrepancies with the most money, and the late rows with the longest latency."""
    kept: tuple[list[pa.Table], list[pa.Table]] = ([], [])
    for table in batches(sealed_rows(library, manifest), rows=65_536):
        is_late = pc.equal(table["class"], LATE)
        size = pc.if_else(
            is_late, table["latency_seconds"].cast(pa.float64()), pc.abs(table["amount_delta"].cast(pa.float64()))
        )
        table = table.append_column("size", pc.fill_null(size, 0.0))
        for best, wanted, count in zip(kept, (pc.invert(is_late), is_late), (LARGEST, LATEST), strict=True):
            both = pa.concat_tables([*best, table.filter(wanted)])
            best[:] = (
                [both.take(pc.select_k_unstable(both, count, [("size", "descending"), ("key", "ascending")]))]
                if both.num_rows
                else []
            )
    rows: list[list[Document]] = [best[0].to_pylist() if best else [] for best in kept]
    return rows[0], rows[1]
