"""A MySQL table or query: what its indexes say, and how it is cut for parallel reads."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from tieout.connectors.connector import Opening
from tieout.connectors.mysql import MySqlConfig
from tieout.connectors.mysql.snapshot import MySqlConnection, MySqlSnapshot
from tieout.connectors.relation import Index, Relation
from tieout.connectors.side import Side
from tieout.errors import RunError
from tieout.model.cached import cached_property
from tieout.model.plan import Column, Plan
from tieout.model.scope import KeyRange, Scope
from tieout.sql import blocks
from tieout.sql.blocks import Blocks, Packing
from tieout.sql.reading import Reading

_PACKED_AT_ONCE = 250_000  # rows, which the server sorts for one statement

_KEEP_KEYS = ("InnoDB", "MyISAM", "Aria", "MEMORY")
_ALL_IN_UNICODE = "^(utf|ucs2|latin1$|binary$)"


def mysql_side(settings: MySqlConfig, opening: Opening) -> Side:
    connection = MySqlConnection(settings, opening.sizes.sessions.get(opening.role))
    snapshot = MySqlSnapshot(connection, opening)
    relation = MySqlRelation(connection, snapshot, opening.sizes.rows_per_reader)
    return Side(f"{settings.address.url}/{settings.table or '(query)'}", connection, snapshot, relation)


class MySqlRelation(Relation):
    snapshot: MySqlSnapshot

    def __init__(self, connection: MySqlConnection, snapshot: MySqlSnapshot, rows_per_reader: int) -> None:
        super().__init__(connection.config, connection.dialect, snapshot)
        self._connection, self._rows_per_reader = connection, rows_per_reader

    @cached_property
    def _named_indexes(self) -> dict[str, Index]:
        if not self.snapshot.named.is_table:
            return {}
        order = "ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index"
        rows = self.snapshot.about_the_table("index_name, non_unique, COALESCE(column_name, '')", "statistics", order)
        # An engine that reads from elsewhere, such as FEDERATED, enforces no key.
        is_one = all(engine in _KEEP_KEYS for (engine,) in self.snapshot.about_the_table("engine", "tables"))
        indexes = groupby(rows, lambda row: row[:2])
        return {name: Index(is_one and not repeats, [row[2] for row in parts]) for (name, repeats), parts in indexes}

    @property
    def indexes(self) -> Sequence[Index]:
        return list(self._named_indexes.values())

    def admit(self, plan: Plan) -> None:
        """MySQL reads a byte that has no letter in its character set as ?, and does not warn."""
        super().admit(plan)
        older = f"AND character_set_name NOT REGEXP '{_ALL_IN_UNICODE}'"
        names = self.snapshot.about_the_table("column_name", "columns", older) if self.snapshot.named.is_table else []
        for name in {name for (name,) in names} & {each.operand(self.role).stored_as for each in plan.columns}:
            own = self.dialect.column(name)
            lengths = (f"CHAR_LENGTH(REPLACE({text}, '?', ''))" for text in (own, f"CONVERT({own} USING utf8mb4)"))
            where = f"{self.snapshot.named.where or 'TRUE'} AND {' <> '.join(lengths)}"
            if self.snapshot.execute(f"SELECT 1 FROM {self.sql} WHERE {where} LIMIT 1"):
                raise RunError(
                    f"the {self.role}'s {name} has a byte that is not a letter in its character set: fix that row, or "
                    f"compare HEX({name}) in `{self.role}_sql`"
                )

    def is_in_order(self, column: Column) -> bool:
        primary = self._named_indexes.get("PRIMARY")
        return bool(column.whole and primary and primary.columns[0] == column.operand(self.role).stored_as)

    def can_seek(self, reading: Reading) -> bool:
        return self.is_in_order(reading.plan.key[0]) and reading.relation == self.sql

    def table_rows(self) -> int | None:
        rows = self.snapshot.about_the_table("table_rows", "tables") if self.snapshot.named.is_table else []
        return rows[0][0] if rows else None

    def partitions(self, reading: Reading, scope: Scope, rows: int) -> list[Scope]:
        parts, first = min(self._connection.readers, rows // self._rows_per_reader), reading.plan.key[0]
        if parts < 2 or not self.is_in_order(first):
            return [scope]
        starts, _ = self.tiles(reading, scope, reading.ordered(first), parts, rows)
        cuts = sorted(set(map(int, starts[1:])))
        return [(*scope, KeyRange(first.name, low, high)) for low, high in pairwise([None, *cuts, None])]

    def blocks(self, reading: Reading, packing: Packing) -> Blocks | None:
        if not (packing.keys and self.can_seek(reading)):
            return None
        assert self._connection.hashing
        parts = max(
            min(self._connection.readers, packing.rows // self._rows_per_reader), 1 + packing.rows // _PACKED_AT_ONCE
        )
        return blocks.by_key(self._connection.hashing, reading, packing, parts, seek=True)
