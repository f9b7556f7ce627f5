"""Follows up the items that earlier runs left open on this run's days, and says what became of each.

An item closes only on what this run read of its key. A key that is no longer on its day is looked up on every other:
if 42 was wrong on the 10th, and its date is now NULL on both sides, it is compared there and stays open.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Control
from tieout.diff import days
from tieout.diff.comparison import Comparison
from tieout.diff.layout import Layout
from tieout.diff.staged import key_columns, key_texts, staged_tables
from tieout.evidence.records.coverage import ControlVersion, System
from tieout.evidence.records.days import ItemCounts
from tieout.model.discrepancy import Class, ItemState
from tieout.model.numbers import grouped
from tieout.model.period import day_label
from tieout.model.plan import ROLES, Role
from tieout.model.scope import MAX_KEYS, Equals, Key, KeyIn, Scope, key_batches, key_text, parsed_keys
from tieout.model.verdict import Strategy
from tieout.model.words import counted
from tieout.run.listing import LISTING, has_no_unique_key, listed_at
from tieout.run.nameless_items import WrongRows, have_left, lookups
from tieout.runtime.location import Location
from tieout.sql import statements
from tieout.tables.items import MOVED, OUTCOME_SCHEMA
from tieout.tables.reading import batches
from tieout.tables.waivers import among, is_wrong
from tieout.tables.work_area import JoinFindings

_NAMED = 5
_CLOSING = pa.array([ItemState.RESOLVED, ItemState.REMOVED], pa.string())


def follow_up(
    comparison: Comparison, items: pa.Table, only: Scope, staged: Sequence[JoinFindings], folder: Location
) -> tuple[pa.Table, set[str]]:
    """Look everywhere for the items that the join has not listed again.

    Return the items with the columns `gone` and `moved`, and the days on which the moved ones now differ.
    """
    if (mask := comparison.control.key_mask) is None:
        return _follow_up(comparison, items, only, staged, folder)
    items, moved_to = _follow_up(comparison, _respelt(items, mask.unmasked), only, staged, folder)
    return _respelt(items, mask.masked), moved_to


def _respelt(items: pa.Table, spell: Callable[[str], str]) -> pa.Table:
    keys = pa.array([key if key is None else spell(key) for key in items["key"].to_pylist()], pa.string())
    return items.set_column(items.column_names.index("key"), "key", keys)


def _follow_up(
    comparison: Comparison, items: pa.Table, only: Scope, staged: Sequence[JoinFindings], folder: Location
) -> tuple[pa.Table, set[str]]:
    items, layout = _within(items, only), comparison.layout
    scope, anywhere = (*comparison.scope, *only), comparison.of(None, Strategy.ROWS, lateness=False)
    is_nameless = has_no_unique_key(items, comparison.control)
    named, nameless = items.filter(pc.invert(is_nameless)), items.filter(is_nameless)
    unlisted = named.filter(pc.invert(_listed(comparison, named, staged)))
    absent = list(_absent(comparison, scope, pc.unique(pc.drop_null(unlisted["key"]))))
    # A duplicate's other row may lie outside the scope, even if the source has the key inside it.
    repeated = unlisted.filter(pc.equal(unlisted["class"], Class.DUPLICATE_KEY.value))["key"].to_pylist()
    inside = WrongRows(nameless, staged, layout)
    strayed = pc.or_(inside.lack(nameless), bool(comparison.control.lag))  # a row like it may yet prove to be in flight
    conditions = [
        *key_batches([*{*absent, *parsed_keys(repeated, len(layout.plan.key))}]),
        *lookups(nameless.filter(strayed), comparison),
    ]
    found, moved_to = list[JoinFindings](), set[str]()
    for number, condition in enumerate(conditions):
        found.append(anywhere.compare((condition,), folder / str(number)).staged)
        if layout.plan.period:
            moved_to |= days.differences(anywhere, (condition,), found[-1:], digests=False).touched
    gone = [
        key_text(key) for batch in key_batches(absent) for key in {*batch.keys} - _in_the_source(anywhere, (batch,))
    ]
    named = marked(named, among(named["key"], gone), _listed(comparison, named, found))
    moved = pc.and_(strayed, WrongRows(nameless, found, layout).have_more_than(inside, nameless))
    items = pa.concat_tables([named, marked(nameless, have_left(nameless, comparison, scope), moved)])
    return _without_lapsed_allowances(items, found, layout), moved_to


def _without_lapsed_allowances(items: pa.Table, found: Sequence[JoinFindings], layout: Layout) -> pa.Table:
    """A waiver or a threshold follows a row to another day only while the row differs just as it did."""
    if not pc.any(pc.and_(items["moved"], items["allowed"])).as_py():
        return items
    flags = {layout.name("d", column): column.name for column in layout.plan.values}
    schema = pa.schema(map(layout.staged_schema.field, [*key_columns(layout), "amount_delta", *flags]))
    now = {
        (key, row["class"], row["amount_delta"], frozenset(name for flag, name in flags.items() if row[flag]))
        for table in (table for chunk in found for table in staged_tables(chunk, schema))
        for key, row in zip(key_texts(table, layout).to_pylist(), table.to_pylist(), strict=True)
    }
    is_same = [
        not row["moved"] or (row["key"], row["class"], row["amount_delta"], frozenset(row["differing_columns"])) in now
        for row in items.to_pylist()
    ]
    allowed = pc.and_(items["allowed"], pa.array(is_same, pa.bool_()))
    return items.set_column(items.column_names.index("allowed"), "allowed", allowed)


def marked(items: pa.Table, gone: pa.Array, moved: pa.Array) -> pa.Table:
    return items.append_column("gone", gone).append_column("moved", moved)


def with_gone(items: pa.Table, keys: Collection[Key]) -> pa.Table:
    """Note that the source has lost these keys since the items were followed up."""
    gone = pc.or_(items["gone"], among(items["key"], list(map(key_text, keys))))
    return items.set_column(items.column_names.index("gone"), "gone", gone)


def outcomes_of(items: pa.Table, files: Sequence[Location], control: Control) -> pa.Table:
    """Add each item's `outcome`, and where the run's stored discrepancies list it again."""
    listing = [*batches((file.open() for file in files), LISTING)] if items.num_rows else []
    listed = pa.concat_tables(listing) if listing else items.select(LISTING).schema.empty_table()
    at = listed_at(items, listed, control)
    # A key that the source had twice can only have become right by losing a row there.
    was_repeated = pc.and_(pc.equal(items["class"], Class.DUPLICATE_KEY.value), pc.greater(items["source_count"], 1))
    is_removed = pc.or_(pc.and_(items["gone"], items["had_row"]), was_repeated)
    outcome = pc.if_else(is_removed, ItemState.REMOVED.value, ItemState.RESOLVED.value)
    outcome = pc.if_else(pc.is_valid(at), ItemState.LISTED_AGAIN.value, pc.if_else(items["moved"], MOVED, outcome))
    columns = {"outcome": outcome, "listed_at": at} | {f"listed_{name}": listed[name].take(at) for name in LISTING}
    return pa.table({name: items[name] for name in items.column_names} | columns)


def hidden_by_views(
    outcomes: pa.Table, then: Mapping[str, Mapping[Role, System]], now: ControlVersion
) -> tuple[pa.Table, dict[Role, int]]:
    """Exclude the items that a redefined view no longer shows, and count them by side. A second person must agree.

    Any change of the source's view may hide a wrong row. The target's view is what people read, so it may fix one;
    it hides only the rows that it drops.
    """
    closed, counts = pc.is_in(outcomes["outcome"], _CLOSING), {}
    dropped = pc.and_(closed, pc.greater(outcomes["target_count"], outcomes["source_count"]))
    if "matching" in now.settings:
        dropped = pc.and_(dropped, outcomes["gone"])
    for role, unseen in zip(ROLES, (pc.or_(closed, _differ_otherwise(outcomes)), dropped), strict=True):
        ours = now.systems[role].definitions
        redefined = [
            run_id for run_id, systems in then.items() if role in systems and systems[role].definitions != ours
        ]
        hidden = pc.and_(unseen, among(outcomes["found_by"], redefined))
        if count := pc.sum(hidden).as_py():
            counts[role] = count
            excluded = pc.if_else(hidden, ItemState.EXCLUDED.value, outcomes["outcome"])
            outcomes = outcomes.set_column(outcomes.column_names.index("outcome"), "outcome", excluded)
    return outcomes, counts


def _differ_otherwise(outcomes: pa.Table) -> pa.ChunkedArray:
    """Tell which items are listed again with a source's row more or less, other money, or other columns."""
    had, has = (pc.greater(outcomes[name], 0) for name in ("source_count", "listed_source_count"))
    columns = (pc.binary_join(outcomes[name], "\0") for name in ("differing_columns", "listed_differing_columns"))
    other = pc.or_kleene(
        pc.not_equal(outcomes["amount_delta"], outcomes["listed_amount_delta"]), pc.not_equal(*columns)
    )
    return pc.fill_null(pc.or_kleene(pc.not_equal(had, has), pc.and_kleene(had, other)), False)


def counts_by_run(outcomes: pa.Table) -> dict[str, ItemCounts]:
    wrong = is_wrong(outcomes["class"])
    closed = pc.and_(wrong, pc.not_equal(outcomes["outcome"], MOVED))
    counted = pa.table({"run": outcomes["found_by"], "closed": closed, "other": pc.invert(wrong)})
    rows = counted.group_by("run").aggregate([("closed", "sum"), ("other", "sum")]).to_pylist()
    return {row["run"]: ItemCounts(closed=row["closed_sum"], in_transit=row["other_sum"]) for row in rows}


def removals(outcomes: pa.Table) -> list[str]:
    """Make a note of the items whose rows are gone, since nothing else in the run shows them."""
    removed = outcomes.filter(pc.equal(outcomes["outcome"], ItemState.REMOVED.value))
    named = [
        f"{row['key']}" + (f" ({grouped(row['amount_delta'], row['currency'])})" if row["amount_delta"] else "")
        for row in removed[:_NAMED].to_pylist()
    ]
    more = ", …" if len(removed) > _NAMED else ""
    items = counted(len(removed), "earlier item is", "earlier items are")
    words = f"{items} now `removed`, since the source no longer has the row: {', '.join(named)}{more}"
    return [words] if named else []


def days_of(items: pa.Table) -> set[str]:
    return set(map(day_label, pc.unique(items["day"]).to_pylist()))


def as_sealed(outcomes: pa.Table) -> pa.Table:
    return outcomes.select(OUTCOME_SCHEMA.names).cast(OUTCOME_SCHEMA)


def _within(items: pa.Table, only: Scope) -> pa.Table:
    for condition in only:
        if isinstance(condition, KeyIn):
            items = items.filter(among(items["key"], list(map(key_text, condition.keys))))
    if values := [condition.value for condition in only if isinstance(condition, Equals)]:
        items = items.filter(among(items["segment"], [" / ".join(values)]))
    return items


def _listed(comparison: Comparison, items: pa.Table, staged: Sequence[JoinFindings]) -> pa.ChunkedArray:
    return pc.is_in(items["key"], _staged_keys(comparison, staged if items.num_rows else ()))


def _absent(comparison: Comparison, scope: Scope, texts: pa.Array) -> Iterator[Key]:
    """Yield the keys that the source does not have in the scope."""
    for start in range(0, len(texts), MAX_KEYS):
        for batch in key_batches(
            parsed_keys(texts[start : start + MAX_KEYS].to_pylist(), len(comparison.pair.plan.key))
        ):
            yield from set(batch.keys) - _in_the_source(comparison, (*scope, batch))


def _in_the_source(comparison: Comparison, scope: Scope) -> set[Key]:
    side, reading = comparison.sides[0]
    return set(side.snapshot.execute(statements.keys(reading, scope)))


def _staged_keys(comparison: Comparison, staged: Sequence[JoinFindings]) -> pa.Array:
    layout = comparison.layout
    schema = pa.schema(map(layout.staged_schema.field, key_columns(layout)))
    texts = [key_texts(table, layout) for chunk in staged for table in staged_tables(chunk, schema)]
    return pa.chunked_array(texts, pa.string()).combine_chunks()
