"""Items: discrepancies together with what has become of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, partial
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.changing import WaiverState, WaiverUse
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.follow_up import Acceptance
from tieout.evidence.records.matching import Remainder
from tieout.evidence.records.run import VerdictManifest
from tieout.history.coverage import PastRun
from tieout.history.history import History
from tieout.history.item_tables import STATE_COLUMNS
from tieout.model.discrepancy import Cause, Class, Discrepancy, ItemState
from tieout.model.period import Period, day_of
from tieout.model.plan import Role
from tieout.model.record import JsonObject, Money, Stamp
from tieout.tables.acceptances import difference_digest
from tieout.tables.waivers import waived_by

_BATCH_ROWS = 8192  # that become Python objects at once
_Acceptances = dict[tuple[str | None, str | None], Entry[Acceptance]]  # by key and day


LIVE = frozenset({ItemState.OPEN, ItemState.ACCEPTED, ItemState.WAIVED})


class Item(Discrepancy):
    run_id: str
    control_id: str
    state: ItemState
    first_seen: Stamp
    age_days: int | None
    closed_by: str | None
    accepted_by: str | None
    accepted_until: date | None
    accepted_because: str | None
    waived_by: str | None = None
    # Under `matching`: the other side's unmatched rows with its reference, and what is open of them all together.
    partners: tuple[str, ...] | None = None
    remainder: Money | None = None


_SHOWN = (name.removesuffix("_") for name, field in Item.model_fields.items() if not field.exclude)
EXPORTED_COLUMNS = tuple(dict.fromkeys(["run_id", "control_id", *_SHOWN]))


@dataclass(frozen=True)
class Selection:
    """Which items are wanted. Without a `run_id`, each is shown as the latest run that found it has it."""

    run_id: str | None = None
    states: frozenset[ItemState] = frozenset(ItemState)
    class_: Class | None = None
    cause: Cause | None = None
    segment: str | None = None
    key: str | None = None
    column: str | None = None  # one that differs
    period: Period | None = None

    def rows_of(self, table: pa.Table) -> pa.Table:
        """Drops the rows that need not become items to be ruled out."""
        if self.run_id is None:
            table = table.filter(pc.fill_null(pc.not_equal(table["closed_as"], ItemState.LISTED_AGAIN), True))
        if ItemState.LOGGED not in self.states:
            table = table.filter(table["is_item"])
        if not self.states & {*LIVE, ItemState.LOGGED}:
            table = table.filter(pc.is_in(table["closed_as"], pa.array(self.states, pa.string())))
        equal = {"class": self.class_, "cause": self.cause, "segment": self.segment, "key": self.key}
        for name, value in equal.items():
            table = table if value is None else table.filter(pc.equal(table[name], value))
        return table

    def holds(self, item: Item) -> bool:
        in_period = self.period is None or str(self.period.first) <= (item.day or "") <= str(self.period.last)
        return item.state in self.states and in_period and self.column in (None, *item.differing_columns)


def items(
    history: History,
    moment: datetime,
    wanted: Selection,
    arrange: Callable[[Iterator[pa.Table]], Iterator[pa.Table]] = iter,
) -> Iterator[Item]:
    """Yield the wanted items as of `moment`, as they are stored unless `arrange` sorts them."""
    accepted = _acceptances(history, moment.date())
    today, remainders = (
        moment.astimezone(ZoneInfo(history.calendar.zone)).date(),
        cache(partial(remainders_of, history)),
    )
    control_id = next((entry.control_id for entry in history.entries), "")
    for table in arrange(_candidates(history, wanted, moment)):
        for batch in table.to_batches(_BATCH_ROWS):
            found = filter(wanted.holds, (_item(row, control_id, accepted, moment) for row in batch.to_pylist()))
            yield from (
                _under_matching(item, today, remainders(item.run_id))
                if history.by_id[item.run_id].run.windows
                else item
                for item in found
            )


def remainders_of(history: History, run_id: str) -> dict[tuple[Role, str], Remainder]:
    """Return the run's remainders, by the side and the key of each of their rows."""
    manifest = history.contents.manifest(run_id)
    found = manifest.matching.remainders if isinstance(manifest, VerdictManifest) and manifest.matching else ()
    return {name: each for each in found for name in each.names}


def _under_matching(item: Item, today: date, remainders: Mapping[tuple[Role, str], Remainder]) -> Item:
    """A cheque is as old as its own date, whenever a run first met it."""
    update: dict[str, object] = {}
    if item.state in LIVE and (day := day_of(item.day)):
        update["age_days"] = max((today - day).days, item.age_days or 0)
    if own := remainders.get(("source" if item.source_count else "target", str(item.key))):
        update |= {"partners": own.target_keys if item.source_count else own.source_keys, "remainder": own.remainder}
    return item.model_copy(update=update)


def unclosed_tables(history: History) -> dict[PastRun, pa.Table]:
    """Return the table of each run that has unclosed items. A key that is open on two days is shown once, as the
    later run lists it: its row has moved."""
    tables, newer = {}, defaultdict[str, list[pa.Array]](list)
    for past in reversed(list(history.item_tables.unsettled())):
        found = history.item_tables.of(past)
        table, unclosed = found.table, found.unclosed
        if not pc.any(unclosed).as_py():
            continue
        if past.version and not past.version.settings.keys() & {"matching", "repeats"}:
            keys = newer[past.version.digest]  # so of the same tables, or the very same files
            has_key = pc.not_equal(table["class"], Class.NULL_KEY.value)
            again = pc.and_(pc.and_(unclosed, has_key), pc.is_in(table["key"], pa.chunked_array(keys, pa.string())))
            keys += table["key"].filter(pc.and_(unclosed, has_key)).chunks
            state = pc.if_else(again, ItemState.LISTED_AGAIN.value, table["closed_as"])
            table = table.set_column(table.column_names.index("closed_as"), "closed_as", state)
        tables[past] = table
    return dict(reversed(tables.items()))


def is_unclosed(table: pa.Table) -> pa.ChunkedArray:
    return pc.and_(table["is_item"], pc.is_null(table["closed_as"]))


def _candidates(history: History, wanted: Selection, moment: datetime) -> Iterator[pa.Table]:
    unclosed, tables, only_live = unclosed_tables(history), history.item_tables, wanted.states <= LIVE
    runs = unclosed if only_live else [past for past in tables.runs if past.run.discrepancies]
    if ItemState.LOGGED not in wanted.states:  # so that millions of rows in transit are not read for nothing
        runs = [past for past in runs if past.run.item_count or tables.has_rows_in_transit_followed(past)]
    for past in (past for past in runs if wanted.run_id in (None, past.run.run_id)):
        states, offset = unclosed[past] if past in unclosed else tables.of(past).table, 0
        for table in history.contents.discrepancies(past.run.run_id):
            for name in STATE_COLUMNS:
                table = table.append_column(name, states[name][offset : offset + table.num_rows])
            offset += table.num_rows
            table = wanted.rows_of(table.filter(is_unclosed(table)) if only_live else table)
            table = table.append_column("waived_by", waivers_of(history, past, table, moment))
            yield table.append_column("run_id", pa.repeat(past.run.run_id, table.num_rows))


def waivers_in_force(history: History, moment: datetime) -> dict[str, WaiverUse]:
    """Return the waivers of the control as last approved that have not ended, by name."""
    written = history.versions.standard.settings.get("waivers") if history.versions.standard else None
    today = moment.astimezone(ZoneInfo(history.calendar.zone)).date()
    rules = [rule for rule in written if isinstance(rule, dict)] if isinstance(written, list) else []
    waivers = (WaiverUse.model_validate(rule | {"state": "applied", "rows": 0}) for rule in rules)
    return {waiver.name: waiver for waiver in waivers if waiver.until >= today}


def waivers_of(history: History, past: PastRun, table: pa.Table, moment: datetime) -> pa.Array:
    """Name the waiver that covers each of these discrepancies of the run, both as it was then and as it is now.

    An hour cannot show that its day is within the caps.
    """
    whole = past.run.waivers and past.counts and not (past.period and past.period.hour is not None)
    current = waivers_in_force(history, moment) if whole else {}
    applied = (use for use in past.run.waivers or () if use.state is WaiverState.APPLIED and use.name in current)
    return waived_by(table, [(use, current[use.name]) for use in applied])


def accepted_among(history: History, past: PastRun, table: pa.Table, moment: datetime) -> pa.Array:
    """Tell which rows of the run's `ItemTable` are accepted."""
    accepted, positions, offset = _acceptances(history, moment.date()), [], 0
    keys = pa.array({key for key, _ in accepted}, pa.string())
    if pc.any(pc.is_in(table["key"], keys)).as_py():
        for stored in history.contents.discrepancies(past.run.run_id):
            places = pc.indices_nonzero(pc.is_in(stored["key"], keys).combine_chunks())
            for place, row in zip(places.to_pylist(), stored.take(places).to_pylist(), strict=True):
                positions += [offset + place] if _acceptance_of(Discrepancy.model_validate(row), accepted) else []
            offset += stored.num_rows
    return pc.is_in(table["position"], pa.array(positions, pa.int64()))


def _acceptances(history: History, today: date) -> _Acceptances:
    signed = history.versions.signoffs(Acceptance)
    latest: _Acceptances = {(entry.body.key, day): entry for entry in signed for day in entry.body.days}
    return {place: entry for place, entry in latest.items() if entry.body.until >= today}


def _acceptance_of(discrepancy: Discrepancy, accepted: _Acceptances) -> Entry[Acceptance] | None:
    entry = accepted.get((discrepancy.key, discrepancy.day))
    return entry if entry and difference_digest(discrepancy) in entry.body.differences else None


def _item(row: JsonObject, control_id: str, accepted: _Acceptances, moment: datetime) -> Item:
    unclosed = ItemState.WAIVED if row["waived_by"] else ItemState.OPEN
    state = row["closed_as"] or unclosed if row.pop("is_item") else ItemState.LOGGED
    age = (moment - datetime.fromisoformat(str(row["first_seen"]))).days if state is ItemState.OPEN else None
    del row["closed_as"]
    unaccepted = dict.fromkeys(("accepted_by", "accepted_until", "accepted_because"))
    item = Item.model_validate(row | unaccepted | {"control_id": control_id, "state": state, "age_days": age})
    if item.state is not ItemState.OPEN or (entry := _acceptance_of(item, accepted)) is None:
        return item
    signed = {"accepted_by": entry.signed_by, "accepted_until": entry.body.until, "accepted_because": entry.body.reason}
    return item.model_copy(update=signed | {"state": ItemState.ACCEPTED})
