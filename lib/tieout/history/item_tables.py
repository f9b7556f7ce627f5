"""Each run's discrepancies, and what later runs have made of them.

A run seals an outcome for each earlier item whose key it compared. Nothing else closes an item, and that outcome
does so only if the run covers the one that found it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.days import ItemCounts
from tieout.history import older_formats
from tieout.history.contents import RunContents
from tieout.history.coverage import PastRun, covers, read_after, same_files, weakened
from tieout.history.weakening import Weakening, WeakeningScope
from tieout.model.discrepancy import ItemState
from tieout.model.period import stamp
from tieout.tables.items import MOVED, OUTCOME_SCHEMA
from tieout.tables.waivers import RULED_BY, is_wrong

STATE_COLUMNS = ("first_seen", "closed_by", "closed_as", "is_item")
_READ = ["day", "source_count", "target_count", "currency", "amount_delta", *RULED_BY]


@dataclass(eq=False)
class ItemTable:
    """One run's discrepancies in their stored order, with STATE_COLUMNS and what `tables/items.py` inherits."""

    found_by: PastRun
    table: pa.Table

    @property
    def unclosed(self) -> pa.Array:
        """Which of them are wrong rows that no later run has closed or listed again."""
        return pc.and_(pc.is_null(self.table["closed_by"]), self.table["is_item"])

    def inherit(self, outcomes: pa.Table) -> None:
        """Take over the age of the earlier items that this run has listed again."""
        listed = outcomes.filter(pc.is_valid(outcomes["listed_at"])).sort_by("first_seen")
        earlier = listed.take(pc.index_in(self.table["position"], listed["listed_at"].combine_chunks()))
        older = pc.fill_null(pc.less_equal(earlier["first_seen"], self.table["first_seen"]), False)
        for name in ("first_seen", "first_day"):
            self._put(name, older, earlier[name])
        self._put("had_row", pc.fill_null(earlier["had_row"], False), True)

    def apply(self, later: PastRun, outcomes: pa.Table) -> None:
        found_by, table = self.found_by, self.table
        if not read_after(later, found_by):
            return
        outcome = outcomes["outcome"].take(pc.index_in(table["position"], outcomes["position"].combine_chunks()))
        outcome = pc.if_else(pc.is_null(table["closed_by"]), outcome, None)
        # What a run says of other data, or of less of it, cannot stand for the earlier difference.
        hidden = _out_of_reach(table, weakened(found_by, later))
        again, moved = (
            pc.and_not(pc.fill_null(pc.equal(outcome, name), False), hidden)
            for name in (ItemState.LISTED_AGAIN.value, MOVED)
        )
        # A row in transit becomes an item when it vanishes, or moves to where no run follows it.
        vanished = pc.is_in(outcome, pa.array([ItemState.REMOVED, ItemState.EXCLUDED], pa.string()))
        self._put("is_item", pc.or_(moved, vanished), True)
        if same_files(later, found_by) and later.coverage.stand_in <= found_by.coverage.stand_in:
            self._close(again, later, ItemState.LISTED_AGAIN.value)
        if covers(later, found_by, sums=False):
            closed = pc.and_not(pc.is_valid(outcome), pc.or_(again, moved))
            self._close(closed, later, pc.if_else(hidden, ItemState.EXCLUDED.value, outcome))

    def _close(self, where: pa.Array, by: PastRun, state: object) -> None:
        self._put("closed_as", where, state)
        self._put("closed_by", where, by.run.run_id)

    def _put(self, name: str, where: pa.Array, value: object) -> None:
        column = pc.if_else(where, value, self.table[name])
        self.table = self.table.set_column(self.table.column_names.index(name), name, column)


class ItemTables:
    """Loads a run's table when it is first asked for."""

    def __init__(self, runs: Sequence[PastRun], contents: RunContents) -> None:
        self.runs, self._contents = runs, contents
        self._older = [past for past in runs if older_formats.is_older(past.run)]
        self._tables: dict[PastRun, ItemTable] = {}
        self._inherited = defaultdict[PastRun, list[pa.Table]](list)  # by runs of the older formats
        self._followed_by = defaultdict[str, list[tuple[PastRun, ItemCounts]]](list)
        for past in runs:
            for run_id, counts in (past.run.items or {}).items():
                self._followed_by[run_id].append((past, counts))

    def unsettled(self) -> Iterator[PastRun]:
        """Yield the runs that may have unclosed items, as far as the chain alone can tell."""
        for past in self.runs:
            closing = (later for later, counts in self._followers(past) if counts.closed == past.run.item_count)
            has_items = past.run.item_count and not any(covers(later, past, sums=False) for later in closing)
            if has_items or self.has_rows_in_transit_followed(past):
                yield past

    def are_closed(self, past: PastRun) -> bool:
        """Tell whether all of the run's items are closed, following those that later runs have listed again."""
        by_id = {each.run.run_id: each for each in self.runs}  # of an audit pack, only its own quarter's
        pending: list[tuple[str, pa.Array | None]] = [(past.run.run_id, None)] if past.run.item_count else []
        while pending:
            run_id, keys = pending.pop()
            if run_id not in by_id:
                return False
            table = self.of(by_id[run_id]).table
            table = table.filter(pc.and_(table["is_item"], True if keys is None else pc.is_in(table["key"], keys)))
            if table["closed_by"].null_count:
                return False
            again = table.filter(pc.equal(table["closed_as"], ItemState.LISTED_AGAIN.value))
            for later in pc.unique(again["closed_by"]).to_pylist():
                pending.append((later, pc.unique(again.filter(pc.equal(again["closed_by"], later))["key"])))
        return True

    def has_rows_in_transit_followed(self, past: PastRun) -> bool:
        return any(counts.in_transit for _, counts in self._followers(past))

    def _followers(self, past: PastRun) -> list[tuple[PastRun, ItemCounts]]:
        return self._followed_by.get(past.run.run_id, [])

    def of(self, past: PastRun) -> ItemTable:
        if past not in self._tables:
            if older_formats.is_older(past.run):  # its items' ages come from those of the runs before it
                for earlier in self._older[: self._older.index(past)]:
                    overlaps = earlier.run.item_count and older_formats.may_have_compared(past, earlier)
                    if overlaps and earlier not in self._tables:
                        self._tables[earlier] = self._follow(earlier)
            self._tables[past] = self._follow(past)
        return self._tables[past]

    def _follow(self, past: PastRun) -> ItemTable:
        items = self._load(past)
        for outcomes in [self._contents.outcomes(past.run.run_id)] if past.run.items else self._inherited[past]:
            items.inherit(outcomes)
        for later in self._older if older_formats.is_older(past.run) else ():
            rivals = later is not past and later.sequence > past.coverage.begun_after
            if rivals and older_formats.may_have_compared(later, past) and pc.any(items.unclosed).as_py():
                outcomes = self._converted_outcomes(items, later)
                items.apply(later, outcomes)
                self._inherited[later].append(outcomes)
        for later, _ in self._followers(past):
            outcomes = self._contents.outcomes(later.run.run_id)
            items.apply(later, outcomes.filter(pc.equal(outcomes["found_by"], past.run.run_id)))
        return items

    def _load(self, past: PastRun) -> ItemTable:
        run = past.run
        table = pa.concat_tables(self._contents.discrepancies(run.run_id, _READ))
        empty = pa.nulls(len(table), pa.string())
        added = {
            "found_by": pa.repeat(run.run_id, len(table)),
            "position": pa.array(np.arange(len(table), dtype=np.int64)),
            "first_seen": pa.repeat(stamp(run.timestamp), len(table)),
            "first_day": table["day"],
            "had_row": pc.or_(pc.greater(table["source_count"], 0), run.windows is not None),
            "is_item": is_wrong(table["class"]),
        }
        columns = {name: table[name] for name in _READ} | added | {"closed_by": empty, "closed_as": empty}
        return ItemTable(past, pa.table(columns))

    def _converted_outcomes(self, items: ItemTable, later: PastRun) -> pa.Table:
        looked_at = older_formats.compared(items.table, items.found_by, later, self._contents)
        table, at = items.table.filter(pc.and_(items.unclosed, looked_at)), None
        if len(table) and later.run.item_count:
            listed = pa.concat_tables(self._contents.discrepancies(later.run.run_id, ["key", "class"]))
            keys = pc.if_else(is_wrong(listed["class"]), pc.fill_null(listed["key"], ""), None).combine_chunks()
            at = pc.index_in(pc.fill_null(table["key"], ""), keys)
        at = pa.nulls(len(table), pa.int64()) if at is None else at
        outcome = pc.if_else(pc.is_valid(at), ItemState.LISTED_AGAIN.value, ItemState.RESOLVED.value)
        table = table.append_column("outcome", outcome).append_column("listed_at", at)
        return table.select(OUTCOME_SCHEMA.names).cast(OUTCOME_SCHEMA)


def _out_of_reach(table: pa.Table, lost: list[Weakening]) -> pa.Array:
    """Tell which discrepancies a run with these weakenings could have missed. A filter could have hidden any."""
    columns = [each.column for each in lost if each.reach is WeakeningScope.COLUMN]
    if not columns or any(each.reach is WeakeningScope.ANY for each in lost):
        return pa.repeat(any(each.reach is WeakeningScope.ANY for each in lost), table.num_rows)
    differing = table["differing_columns"].combine_chunks()
    rows = pc.list_parent_indices(differing).filter(pc.is_in(pc.list_flatten(differing), pa.array(columns)))
    return pc.is_in(table["position"], rows.cast(pa.int64()))
