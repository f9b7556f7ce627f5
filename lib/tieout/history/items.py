"""Items: discrepancies together with what has become of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence import canonical
from tieout.evidence.records.changing import WaiverState, WaiverUse
from tieout.evidence.records.entry import Entries, Entry
from tieout.evidence.records.follow_up import Acceptance
from tieout.history.coverage import Seen
from tieout.history.fates import FATE_COLUMNS, follow
from tieout.history.history import History
from tieout.history.waivers import waived_by
from tieout.model.discrepancy import NO_FAILURES, Cause, Class, Discrepancy, ItemState
from tieout.model.period import Period
from tieout.model.record import JsonObject, Stamp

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


EXPORTED_COLUMNS = tuple(name.removesuffix("_") for name in dict.fromkeys(["run_id", "control_id", *Item.model_fields]))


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
    runs: Sequence[Seen] | None = None,
    arrange: Callable[[Iterator[pa.Table]], Iterator[pa.Table]] = iter,
) -> Iterator[Item]:
    """The wanted items as of `moment`, as they are stored unless `arrange` sorts them. With `runs`, no other run is
    taken into account."""
    accepted = _acceptances(history.entries, moment.date())
    control_id = next((entry.control_id for entry in history.entries), "")
    for table in arrange(_candidates(history, wanted, runs, moment)):
        for batch in table.to_batches(_BATCH_ROWS):
            yield from filter(wanted.holds, (_item(row, control_id, accepted, moment) for row in batch.to_pylist()))


def _candidates(
    history: History, wanted: Selection, runs: Sequence[Seen] | None, moment: datetime
) -> Iterator[pa.Table]:
    contents, only_live = history.contents, wanted.states <= LIVE
    for fates in follow(history.runs if runs is None else runs, contents, wrong_only=only_live):
        run_id, live = fates.seen.run.run_id, fates.live
        if wanted.run_id not in (None, run_id) or (only_live and not pc.any(live).as_py()):
            continue
        offset = 0
        for table in contents.discrepancies(run_id):
            start, offset = offset, offset + table.num_rows
            for name in FATE_COLUMNS:
                table = table.append_column(name, fates.table[name][start:offset])
            table = wanted.rows_of(table.filter(live[start:offset]) if only_live else table)
            table = table.append_column("waived_by", waivers_of(history, fates.seen, table, moment))
            yield table.append_column("run_id", pa.repeat(run_id, table.num_rows))


def waivers_of(history: History, seen: Seen, table: pa.Table, moment: datetime) -> pa.Array:
    """The waiver that covers each of these discrepancies of the run, both as it was then and as it is approved now.
    An hour cannot show that its day is within the caps."""
    whole = seen.run.waivers and seen.counts and not (seen.period and seen.period.hour is not None)
    written = history.versions.standard.settings.get("waivers") if whole and history.versions.standard else None
    if not isinstance(written, list):
        return waived_by(table, [])
    today = moment.astimezone(ZoneInfo(history.calendar.zone)).date()
    current = (
        WaiverUse.model_validate(each | {"state": "applied", "rows": 0}) for each in written if isinstance(each, dict)
    )
    by_name = {each.name: each for each in current if each.until >= today}
    applied = (use for use in seen.run.waivers or () if use.state is WaiverState.APPLIED and use.until >= today)
    return waived_by(table, [(use, by_name[use.name]) for use in applied if use.name in by_name])


def difference_digest(discrepancy: Discrepancy) -> str:
    """Names one difference of a key, since that is what is accepted and not whatever the key may show later."""
    named = {"class_", "source_row", "target_row", "source_count", "target_count"}
    return canonical.sha256(canonical.encode(discrepancy.model_dump(mode="json", by_alias=True, include=named)))


def _acceptances(entries: Entries, today: date) -> _Acceptances:
    in_force = (entry for entry in entries.of(Acceptance) if entry.body.until >= today)
    return {(entry.body.key, day): entry for entry in in_force for day in entry.body.days}


def _item(row: JsonObject, control_id: str, accepted: _Acceptances, moment: datetime) -> Item:
    unclosed = ItemState.WAIVED if row["waived_by"] else ItemState.OPEN
    state = ItemState.LOGGED if row["class"] in NO_FAILURES else row["closed_as"] or unclosed
    age = (moment - datetime.fromisoformat(str(row["first_seen"]))).days if state is ItemState.OPEN else None
    del row["closed_as"]
    unaccepted = dict.fromkeys(("accepted_by", "accepted_until", "accepted_because"))
    item = Item.model_validate(row | unaccepted | {"control_id": control_id, "state": state, "age_days": age})
    entry = accepted.get((item.key, item.day))
    if item.state is not ItemState.OPEN or entry is None or difference_digest(item) not in entry.body.differences:
        return item
    return Item.of(
        item,
        state=ItemState.ACCEPTED,
        accepted_by=entry.signed_by,
        accepted_until=entry.body.until,
        accepted_because=entry.body.reason,
    )
