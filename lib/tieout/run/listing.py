"""Finds earlier runs' items among the rows that this run lists."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Control
from tieout.model.discrepancy import Class
from tieout.tables.waivers import is_wrong

LISTING = ["key", "class", "day", "source_count", "amount_delta", "differing_columns"]


def listed_at(items: pa.Table, listed: pa.Table, control: Control) -> pa.Array:
    """Return the position at which each item is listed again, or null.

    A row with no unique key stands for only one item of each earlier run. It goes first to an item with its day and
    its money. Of the items whose own rows have not `moved` elsewhere, it then goes to one with its money, or its day.
    """
    ours, theirs = (_names(table, control) for table in (items, listed))
    if not control.matching:  # a row that was late or in flight has been seen to agree
        theirs = pc.if_else(is_wrong(listed["class"]), theirs, None)
    is_nameless = has_no_unique_key(items, control)
    at = pc.index_in(pc.if_else(is_nameless, None, ours), theirs, skip_nulls=True).combine_chunks()
    if not pc.any(is_nameless).as_py():
        return at
    positions = pa.array(np.arange(len(listed), dtype=np.int32))
    for run_id in pc.unique(items["found_by"].filter(is_nameless)):
        is_of_run = pc.and_(is_nameless, pc.equal(items["found_by"], run_id)).combine_chunks()
        for columns in (["day", "amount_delta"], ["amount_delta"], ["day"]):
            is_wanted = pc.and_(is_of_run, pc.is_null(at))
            if len(columns) == 1:
                is_wanted = pc.and_not(is_wanted, items["moved"])
            is_taken = pc.is_in(positions, at.filter(is_of_run))
            wanted = _numbered(pc.if_else(is_wanted, ours, None), items.select(columns))
            free = _numbered(pc.if_else(is_taken, None, theirs), listed.select(columns))
            at = pc.coalesce(at, pc.index_in(wanted, free, skip_nulls=True))
    return at


def has_no_unique_key(table: pa.Table, control: Control) -> pa.ChunkedArray:
    return pc.or_(pc.equal(table["class"], Class.NULL_KEY.value), bool(control.repeats))


def _names(table: pa.Table, control: Control) -> pa.ChunkedArray:
    """Name each row so that its listing by a later run has the same name. Under `matching` each side has its keys."""
    is_of_source = pc.and_(pc.greater(table["source_count"], 0), bool(control.matching))
    kinds = (flag.cast(pa.string()) for flag in (is_of_source, has_no_unique_key(table, control)))
    return pc.binary_join_element_wise(*kinds, pc.fill_null(table["key"], ""), "\0")


def _numbered(names: pa.ChunkedArray, cells: pa.Table) -> pa.Array:
    """Add the cells to each name, and then its place among those that are equal to it. A null stays null."""
    texts = (pc.fill_null(column.cast(pa.string()), "") for column in cells.columns)
    whole = pc.binary_join_element_wise(names, *texts, "\0").combine_chunks()
    place = pc.subtract(pc.rank(whole, tiebreaker="first"), pc.rank(whole, tiebreaker="min"))
    return pc.binary_join_element_wise(whole, place.cast(pa.string()), "\0")
