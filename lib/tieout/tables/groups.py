"""Under `matching`: the unmatched rows that share a reference, each with what is open of its whole group."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa

from tieout.model.plan import Role
from tieout.tables.reading import batches
from tieout.tables.waivers import among

GROUPS = "groups"
GROUP_SCHEMA = pa.schema(
    [*((name, pa.string()) for name in ("side", "key", "group_id")), ("remainder", pa.decimal128(38, 18))]
)
RowName = tuple[Role, str]


@dataclass(frozen=True)
class OpenGroup:
    rows: frozenset[RowName]
    remainder: Decimal

    def has_grown_since(self, earlier: "OpenGroup | None") -> bool:
        """Tell whether more of its money is open because it has lost a row. With no earlier record, it may be.

        Whoever accepted a line of 10,000 against payouts of 1,001 and 9,000 accepted 1.00, and not 8,999.00.
        """
        return earlier is None or (abs(self.remainder) > abs(earlier.remainder) and not earlier.rows <= self.rows)


def groups_of(keys: Collection[str], files: Callable[[], Iterable[IO[bytes]]]) -> dict[RowName, OpenGroup]:
    """Return the groups that have one of the keys, by each of their rows."""

    def rows(column: str, values: Collection[str]) -> list[dict[str, Any]]:
        tables = (table.filter(among(table[column], values)) for table in batches(files(), GROUP_SCHEMA.names))
        return [row for table in tables for row in table.to_pylist()]

    members = defaultdict[tuple[str, Decimal], set[RowName]](set)
    for row in rows("group_id", {row["group_id"] for row in rows("key", keys)}):
        members[row["group_id"], row["remainder"]].add((row["side"], row["key"]))
    groups = (OpenGroup(frozenset(names), remainder) for (_, remainder), names in members.items())
    return {name: group for group in groups for name in group.rows}
