"""Under `matching`: the unmatched rows that share a reference, of which only the difference is open."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import IO, NamedTuple

import pyarrow as pa

from tieout.model.numbers import total
from tieout.model.plan import Role
from tieout.tables.reading import batches
from tieout.tables.waivers import among

GROUPS = "groups"
GROUP_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("side", "key", "group_id")),
        ("amount_delta", pa.decimal128(38, 18)),
        *((name, pa.date32()) for name in ("day", "since", "until")),
    ]
)
RowName = tuple[Role, str]


class Member(NamedTuple):
    side: Role
    key: str
    group_id: str
    amount_delta: Decimal
    day: date
    since: date  # the first and the last day on which a partner of it may lie
    until: date


Groups = Mapping[RowName, Mapping[RowName, Member]]  # for each row, all of its group


def groups_of(keys: Collection[str], files: Callable[[], Iterable[IO[bytes]]]) -> Groups:
    """Return the groups that have one of the keys."""

    def members(column: str, values: Collection[str]) -> list[Member]:
        tables = (table.filter(among(table[column], values)) for table in batches(files(), GROUP_SCHEMA.names))
        return [Member(**row) for table in tables for row in table.to_pylist()]

    groups = defaultdict[str, dict[RowName, Member]](dict)
    for each in members("group_id", {each.group_id for each in members("key", keys)}):
        groups[each.group_id][each.side, each.key] = each
    return {name: group for group in groups.values() for name in group}


def has_grown(name: RowName, then: Groups, now: Groups) -> bool:
    """Tell whether more of the money of the row's group is open, because that has lost a row.

    Whoever accepted a line of 10,000 against payouts of 1,001 and 9,000 accepted 1.00, and not 8,999.00. Only the days
    that could hold the row's partners count, since one run reads more days than another.
    """
    if name not in now or name not in then:
        return name in now
    row = now[name][name]
    old, new = (
        {other: each.amount_delta for other, each in groups[name].items() if row.since <= each.day <= row.until}
        for groups in (then, now)
    )
    return abs(total(new.values())) > abs(total(old.values())) and not old.keys() <= new.keys()
