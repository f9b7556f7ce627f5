"""The discrepancies that a run's page carries, and lets its reader search and filter."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import JsonValue

from tieout.evidence.records.changing import WaiverState
from tieout.model.discrepancy import NO_FAILURES, UNMATCHED, Class, Discrepancy
from tieout.model.numbers import signed
from tieout.model.plan import ROLES
from tieout.model.words import counted, in_plain_words
from tieout.report.cells import side_by_side
from tieout.report.result import RunResult
from tieout.tables.reading import discrepancies_in
from tieout.tables.waivers import is_wrong, waived_by

MOST_ROWS = 50_000
_MOST_CHARACTERS = 30_000_000  # of all the cells, so that a browser can open a page of very wide rows
_EXAMPLES = 50  # of each class and cause, however little money they have
_CELL_CHARACTERS, _CELLS_OF_A_WHOLE_ROW, _BATCH_ROWS = 120, 12, 2048
_TO_FIX_FIRST = [("to_fix", "descending"), ("size", "descending"), ("key", "ascending")]
_EXAMPLES_FIRST = [("is_example", "descending"), *_TO_FIX_FIRST]

WithCells = Callable[[Iterable[Discrepancy]], Iterable[Discrepancy]]


@dataclass(frozen=True)
class RowListing:
    rows: list[list[JsonValue]]  # in the order of FIELDS in rows.js
    total: int  # of the run's discrepancies


def listing(result: RunResult, tables: Iterable[pa.Table], with_cells: WithCells) -> RowListing:
    """List the rows to fix first, by their money. Past MOST_ROWS, keep the largest and some of each kind."""
    total, rows, characters = sum(result.discrepancies.values()), [], 0
    chosen = _chosen(result, tables, only_wrong_rows=total > MOST_ROWS)
    if chosen is None:
        return RowListing([], total)
    batches = (discrepancies_in([pa.table(batch)]) for batch in chosen.to_batches(_BATCH_ROWS))
    for row, waiver in zip(with_cells(chain.from_iterable(batches)), chosen["waiver"].to_pylist(), strict=True):
        cells = list(_cells(row)) if characters < _MOST_CHARACTERS else _names_only(row)
        characters += sum(len(text or "") for cell in cells for text in cell)
        rows.append(_listed(result, row, waiver, cells))
    return RowListing(rows, total)


def class_in_words(result: RunResult, class_: Class) -> str:
    """Name a class: "Missing in target", or under `matching`, "Only in the bank"."""
    if result.matching and class_ in (Class.MISSING_IN_SOURCE, Class.MISSING_IN_TARGET):
        phrase = UNMATCHED[class_].format(source=result.names["source"], target=result.names["target"])
        return phrase[0].upper() + phrase[1:]
    return in_plain_words(class_)


def _chosen(result: RunResult, tables: Iterable[pa.Table], *, only_wrong_rows: bool) -> pa.Table | None:
    waivers = [(use,) for use in result.waivers or () if use.state is WaiverState.APPLIED]
    best, examples = None, Counter[str]()
    for table in tables:
        table = table.filter(is_wrong(table["class"])) if only_wrong_rows else table
        if not table.num_rows:
            continue
        waiver = waived_by(table, waivers)
        table = table.append_column("waiver", waiver).append_column("is_example", _examples(table, examples))
        table = table.append_column("to_fix", pc.and_(is_wrong(table["class"]), pc.is_null(waiver)))
        table = table.append_column("size", pc.fill_null(pc.abs(table["amount_delta"].cast(pa.float64())), 0.0))
        best = table if best is None else pa.concat_tables([best, table])
        if best.num_rows > MOST_ROWS:
            best = best.take(pc.select_k_unstable(best, MOST_ROWS, _EXAMPLES_FIRST))
    return None if best is None else best.sort_by(_TO_FIX_FIRST)


def _examples(table: pa.Table, so_far: Counter[str]) -> pa.Array:
    """Mark the first rows of each class and cause, and count them in `so_far`."""
    kinds = pc.binary_join_element_wise(table["class"], table["cause"], " ").combine_chunks()
    marked = np.zeros(len(table), bool)
    for kind in pc.unique(kinds).to_pylist():
        places = pc.indices_nonzero(pc.equal(kinds, kind))[: _EXAMPLES - so_far[kind]]
        marked[places.to_numpy()] = True
        so_far[kind] += len(places)
    return pa.array(marked)


def _cells(row: Discrepancy) -> Iterator[list[str | None]]:
    """Yield a name and both values for each cell that differs; or, for a row on one side only, a name and its value."""
    if row.source_row and row.target_row and row.differing_columns:
        for name in row.differing_columns:
            if name in row.source_row:
                yield [name, *side_by_side(row.source_row[name], row.target_row[name], _CELL_CHARACTERS)]
            else:
                yield [name, None, None]
    else:
        cells = list((row.source_row or row.target_row or {}).items())
        for name, text in cells[:_CELLS_OF_A_WHOLE_ROW]:
            yield [name, side_by_side(text, None, _CELL_CHARACTERS)[0]]
        if rest := cells[_CELLS_OF_A_WHOLE_ROW:]:
            yield ["Not in this page", f"{counted(len(rest), 'more column')}; the export has them"]


def _names_only(row: Discrepancy) -> list[list[str | None]]:
    return [[name, None, None] for name in row.differing_columns[:_CELLS_OF_A_WHOLE_ROW]]


def _listed(result: RunResult, row: Discrepancy, waiver: str | None, cells: list[list[str | None]]) -> list[JsonValue]:
    state = f"Waived by {waiver}" if waiver else "No failure" if row.class_ in NO_FAILURES else "To fix"
    notes = [
        f"{count:,} rows in {result.names[role]}"
        for role, count in zip(ROLES, (row.source_count, row.target_count), strict=True)
        if count > 1
    ]
    if row.class_ is Class.LATE_ARRIVAL and row.latency_seconds is not None:
        notes.append(f"{row.latency_seconds / 3600:.1f} hours after the event")
    if result.matching and row.class_ not in (Class.MISSING_IN_SOURCE, Class.MISSING_IN_TARGET):
        notes.append(f"in {result.names['source' if row.source_count else 'target']}")
    return [
        row.key,
        state,
        class_in_words(result, row.class_),
        in_plain_words(row.cause),
        row.segment,
        row.day,
        "" if row.amount_delta is None else signed(row.amount_delta, row.currency),
        "; ".join(notes),
        [list(cell) for cell in cells],
    ]
