"""A PostgreSQL table or query: what its indexes and statistics say, and how it is cut for parallel reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tieout.connectors.connector import Opening
from tieout.connectors.postgres.connection import PostgresConnection
from tieout.connectors.postgres.hashing import select_within
from tieout.connectors.postgres.settings import PostgresConfig
from tieout.connectors.postgres.snapshot import PostgresSnapshot
from tieout.connectors.relation import SAMPLE_ROWS, Index, Relation
from tieout.connectors.side import Side
from tieout.connectors.snapshot import SideSql
from tieout.model.cached import cached_property
from tieout.model.plan import Column, ColumnType, Kind
from tieout.model.scope import During, KeyRange, NullKey, Scope, Sql
from tieout.sql import blocks
from tieout.sql.blocks import Blocks, Packing
from tieout.sql.reading import Reading

_SAMPLE_PAGES_BELOW = 0.05
_SCANS_PAGE_RANGES = 14
_ROWS_PER_PAGE = 32  # for the size of a block: a page holds 8 kB, however many rows that is
_ALL_PAGES_FROM_SHARE = 0.6  # of the rows on some pages, from which it pays to read those pages whole
_MOST_TOAST = 2**23  # bytes. A sample can miss long values, and a block of them would strain the server's memory
_SUBQUERY = re.compile(r"\b(select|table)\b", re.IGNORECASE)

_TABLE = """
SELECT c.relkind = 'r' AND NOT c.relhassubclass OR c.relkind = 'm', c.relkind = 'p',
       GREATEST(c.reltuples, (SELECT sum(GREATEST(p.reltuples, 0)) FROM pg_partition_tree(c.oid) t
                              JOIN pg_class p ON p.oid = t.relid WHERE t.isleaf)),
       pg_relation_size(c.oid) / current_setting('block_size')::int, has_table_privilege(c.oid, 'SELECT'),
       COALESCE(pg_relation_size(NULLIF(c.reltoastrelid, 0)), 0)
FROM pg_class c WHERE c.oid = %s::regclass"""
_INDEXES = """
SELECT i.indisunique, ARRAY(
    SELECT COALESCE(a.attname::text, '') FROM unnest(i.indkey) WITH ORDINALITY AS k(number, position)
    LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, k.number)
    WHERE k.position <= i.indnkeyatts ORDER BY k.position)
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
WHERE i.indrelid = %s::regclass AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL AND m.amname = 'btree'
ORDER BY i.indisprimary DESC, i.indexrelid"""
_IN_ORDER = """
SELECT s.attname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_stats s ON (s.schemaname, s.tablename) = (n.nspname, c.relname)
WHERE c.oid = %s::regclass AND abs(s.correlation) >= 0.9"""


@dataclass(frozen=True)
class _Table:
    heap: bool = False  # one physical table
    rows: int | None = None
    indexes: tuple[Index, ...] = ()
    in_order: frozenset[str] = frozenset()  # the columns whose order the pages follow
    pages: int | None = None  # if it can be read a range of pages at a time
    toast: int = 0  # the bytes of its long values


def postgres_side(settings: PostgresConfig, opening: Opening) -> Side:
    connection = PostgresConnection(opening.role, settings, opening.sizes.sessions.get(opening.role))
    snapshot = PostgresSnapshot(connection, SideSql.of(opening.role, settings, connection.dialect))
    relation = PostgresRelation(connection, snapshot, opening.sizes.rows_per_reader)
    return Side(f"{settings.address.url}/{settings.table or '(query)'}", connection, snapshot, relation)


class PostgresRelation(Relation):
    snapshot: PostgresSnapshot

    def __init__(self, connection: PostgresConnection, snapshot: PostgresSnapshot, rows_per_reader: int) -> None:
        super().__init__(connection.config, connection.dialect, snapshot)
        self._readers, self._rows_per_reader = connection.readers, rows_per_reader
        self._hashing = connection.hashing

    @cached_property
    def _table(self) -> _Table:
        if not self.snapshot.named.is_table:
            return _Table()
        with self.snapshot.sessions.cursor() as cursor:
            cursor.execute(_TABLE, (self.sql,))
            heap, partitioned, rows, pages, may_read_ctid, toast = cursor.fetchall()[0]
            cursor.execute(_INDEXES, (self.sql,))
            # An index of an inheritance parent says nothing of its children.
            indexes = tuple(Index(*row) for row in cursor.fetchall()) if heap or partitioned else ()
            cursor.execute(_IN_ORDER, (self.sql,))
            in_order = frozenset(name for (name,) in cursor.fetchall())
        version = int(str(self.snapshot.read_point.version).split(".")[0][:2])
        by_pages = heap and may_read_ctid and version >= _SCANS_PAGE_RANGES
        return _Table(heap, int(rows), indexes, in_order, pages if by_pages else None, toast)

    def describe(self, sql: str) -> dict[str, ColumnType]:
        columns = super().describe(sql)
        # An outer join in a query or a view can make a NOT NULL column null.
        return columns if self._table.heap else {name: replace(own, nullable=True) for name, own in columns.items()}

    def estimate(self, reading: Reading, scope: Scope) -> int:
        explained = self.snapshot.execute(f"EXPLAIN (FORMAT JSON) {reading.select('1', scope)}")
        return int(explained[0][0][0]["Plan"]["Plan Rows"])

    def _page_sample(self, reading: Reading, share: float, rows: int) -> str:
        # Pages are drawn from the whole table, of which the scope may be a sliver.
        cheaper = share < _SAMPLE_PAGES_BELOW and share * (self._table.rows or 0) < rows
        stored = (self._table.heap or self._table.indexes) and reading.relation == self.sql
        return f" TABLESAMPLE SYSTEM ({share * 100:.10f})" if cheaper and stored and self._table.rows else ""

    def partitions(self, reading: Reading, scope: Scope, rows: int) -> list[Scope]:
        """A table in the order of its key is cut along it, so that a chunk reads only its own pages. Any other
        table is cut by its pages, which balances any key and needs no index. The rest is cut at quantiles of
        the key, in the database's own order."""
        parts = min(self._readers, rows // self._rows_per_reader)
        if parts < 2:
            return [scope]
        if self.is_in_order(first := reading.plan.key[0]):
            starts, _ = self.tiles(reading, scope, reading.ordered(first), parts, rows)
            if len(set(starts)) == parts:
                cuts = [int(start) if first.whole else str(start) for start in starts[1:]]
                return [(*scope, KeyRange(first.name, low, high)) for low, high in pairwise([None, *cuts, None])]
        if self._table.pages:
            starts, _ = self.tiles(reading, scope, "ctid", parts, rows)
            return _between(scope, "ctid", [f"'{start}'::tid" for start in dict.fromkeys(starts[1:])])
        key = [column.operand(self.role).sql for column in reading.plan.key]
        texts = ", ".join(self.dialect.cast_text(part) for part in key)
        chance = Sql(f"random() < {min(1.0, SAMPLE_ROWS / 50 / rows):.12f}")
        keyed = (*scope, NullKey(wanted=False))
        order = ", ".join(f"ROW({part})" for part in key)  # a bare name would mean the text of that name
        sample = self.snapshot.query(f"{reading.select(texts, (*keyed, chance))} ORDER BY {order}")
        picked = dict.fromkeys(sample[len(sample) * n // parts] for n in range(1, parts) if sample)
        bounds = [f"({', '.join(self.dialect.string(part) for part in row)})" for row in picked]
        return [*_between(keyed, f"({', '.join(key)})", bounds), (*scope, NullKey())]

    def blocks(self, reading: Reading, packing: Packing) -> Blocks | None:
        """Pack ranges of the key if the pages follow it, or else ranges of pages. Either is small, so the server
        never sorts or holds more than one block."""
        table, readers = self._table, max(1, min(self._readers, packing.rows // self._rows_per_reader))
        if not self._reads_small_ranges(reading) or table.toast > _MOST_TOAST:
            return None
        assert self._hashing
        if packing.keys and self.is_in_order(reading.plan.key[0]):
            return blocks.by_key(self._hashing, reading, packing, readers, seek=True)
        if not (pages := self._pages_worth_reading(reading, packing)):
            return None
        size = max(1, packing.block_rows // _ROWS_PER_PAGE)
        items, summary = blocks.packed(self._hashing, reading, packing.extra, "")
        low, high = (f"CAST('(' || ({page}) || ',0)' AS tid)" for page in ("tieout_page", f"tieout_page + {size}"))
        rows = select_within(reading, packing.scope, items, f"ctid >= {low} AND ctid < {high}")
        step = size * (len(pages) // (size * readers) + 1)
        selects = [
            f"SELECT tieout_page, packed.* FROM generate_series({first}::bigint, {first + step - 1}, {size}) "
            f"AS tieout_page, LATERAL (SELECT {summary} FROM ({rows}) AS block) AS packed WHERE n > 0"
            for first in pages[::step]
        ]
        return Blocks(selects)

    def _pages_worth_reading(self, reading: Reading, packing: Packing) -> range | None:
        """Return a range of pages that holds all the wanted rows, and not too many others.

        It is the whole table or, where the pages follow the period, the part between the first and the last such row.
        """
        table, period = self._table, reading.plan.period
        if not (table.pages and packing.rows):
            return None
        most_pages = packing.rows / max(1, _ALL_PAGES_FROM_SHARE * (table.rows or 0) / table.pages)
        pages = range(table.pages)
        by_period = any(isinstance(each, During) for each in packing.scope)
        if len(pages) > most_pages and by_period and period and period.operand(self.role).stored_as in table.in_order:
            ends = ", ".join(f"CAST((CAST(CAST({end}(ctid) AS text) AS point))[0] AS bigint)" for end in ("MIN", "MAX"))
            ((first, last),) = self.snapshot.query(reading.select(ends, packing.scope))
            pages = range(0) if first is None else range(int(first), int(last) + 1)
        return pages if len(pages) <= most_pages else None

    @property
    def indexes(self) -> Sequence[Index]:
        return self._table.indexes

    def is_in_order(self, column: Column) -> bool:
        bare = column.whole or (column.kind is Kind.UUID and column.is_stored_as_compared(self.role))
        return bare and self.leads_an_index(column) and column.operand(self.role).stored_as in self._table.in_order

    def can_seek(self, reading: Reading) -> bool:
        return reading.indexed and self._reads_small_ranges(reading)

    def _reads_small_ranges(self, reading: Reading) -> bool:
        """A join, or a filter's subquery, might be worked out again for each range."""
        return self._table.heap and reading.relation == self.sql and not _SUBQUERY.search(reading.where or "")

    def table_rows(self) -> int | None:
        return self._table.rows


def _between(scope: Scope, value: str, bounds: list[str]) -> list[Scope]:
    return [
        (*scope, *(Sql(f"{value} {test} {bound}") for test, bound in ((">=", low), ("<", high)) if bound))
        for low, high in pairwise([None, *bounds, None])
    ]
