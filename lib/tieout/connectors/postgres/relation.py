"""A PostgreSQL or Aurora table or query as a side."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING

from tieout.connectors.postgres.connection import tls_of
from tieout.connectors.postgres.dialect import Postgres, column_type
from tieout.connectors.postgres.snapshot import Snapshot
from tieout.connectors.side import SAMPLE_ROWS, Row, Side, described, relation_of
from tieout.control.postgres_url import TLS_FILES
from tieout.control.sides import PostgresConfig
from tieout.errors import RunError
from tieout.model.plan import Column, ColumnType, Kind, Plan, Role
from tieout.model.scope import KeyRange, NullKey, Scope, Sql
from tieout.runtime.spark import Engine
from tieout.sql import statements
from tieout.sql.reading import Reading
from tieout.sql.user_sql import for_jdbc

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ROWS_PER_READER = 20_000
_SAMPLE_PAGES_BELOW = 0.05
_SCANS_PAGE_RANGES = 14

_TABLE = """
SELECT c.relkind = 'r' AND NOT c.relhassubclass OR c.relkind = 'm', c.relkind = 'p',
       GREATEST(c.reltuples, (SELECT sum(GREATEST(p.reltuples, 0)) FROM pg_partition_tree(c.oid) t
                              JOIN pg_class p ON p.oid = t.relid WHERE t.isleaf))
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
_TYPES = """
SELECT t.typname::text, t.typcategory::text, format_type(t.oid, NULLIF(c.modifier, -1)),
       a.attnotnull IS TRUE AND NOT EXISTS (  -- from version 18, old rows may break a NOT NULL that is NOT VALID
           SELECT FROM pg_constraint k WHERE k.conrelid = c.owner AND k.contype = 'n' AND NOT k.convalidated)
FROM unnest(%s::oid[], %s::int[], %s::oid[], %s::int[]) WITH ORDINALITY AS c(type, modifier, owner, number, position)
JOIN pg_type t ON t.oid = c.type LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.owner, c.number)
ORDER BY c.position"""
_MODIFIERS = """
SELECT NULLIF(a.atttypmod, -1) FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY AS c(owner, number, position)
LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.owner, c.number) ORDER BY c.position"""
_NUMERIC = 1700
_UNLIMITED = 65_535


@dataclass(frozen=True)
class _Table:
    heap: bool = False  # one physical table
    rows: int | None = None
    indexes: tuple[tuple[bool, list[str]], ...] = ()
    in_order: frozenset[str] = frozenset()  # the columns whose order the pages follow


class PostgresSide(Side):
    dialect = Postgres()
    fingerprints = True

    def __init__(self, role: Role, config: PostgresConfig, engine: Engine) -> None:
        super().__init__(role, config, engine, f"{config.address.url}/{config.table or '(query)'}")
        self._config = config
        self._snapshot = Snapshot(config, role)
        self._table = _Table()
        self._handed_out_login = False
        self.readers = config.max_connections - 1
        self.relation = relation_of(config.table, config.query, self.dialect, role)

    def prepare(self, cutoff: datetime | None) -> None:
        position = self._snapshot.position(cutoff)
        self.read_point["position"] = position.document()
        if position.refusal:
            raise RunError(f"the {self.role} {position.refusal}")

    def pin(self) -> None:
        selects = [f"SELECT FROM {self.relation}" + (f" WHERE {self.where}" if self.where else "")]
        selects += [f"SELECT FROM {table}" for table in filter(None, [self.event_log_table()])]
        self.read_point |= self._snapshot.take(selects)
        # A physical replica has its primary's system identifier, and is no more independent than an alias.
        cluster = "pg_postmaster_start_time()::text"
        with suppress(RunError):
            cluster = f"'{self._execute('SELECT system_identifier FROM pg_control_system()')[0][0]}'"
        self.identity = "PostgreSQL database {}/{}".format(*self._execute(f"SELECT {cluster}, current_database()")[0])
        if self._config.table:
            with self._snapshot.cursor() as cursor:
                cursor.execute(_TABLE, (self.relation,))
                heap, partitioned, rows = cursor.fetchall()[0]
                cursor.execute(_INDEXES, (self.relation,))
                # An index of an inheritance parent says nothing of its children.
                indexes = tuple(cursor.fetchall()) if heap or partitioned else ()
                cursor.execute(_IN_ORDER, (self.relation,))
                self._table = _Table(heap, int(rows), indexes, frozenset(name for (name,) in cursor.fetchall()))
        if self.role == "source" and "position" in self.read_point and self._snapshot.is_subscriber():
            basis = "it is a logical replica, which cannot tell what its publisher has"
            self.read_point["position"] |= {"complete_to": None, "known": False, "basis": basis}

    def confirm(self) -> None:
        self._snapshot.confirm()

    def interruption(self, cause: str) -> str | None:
        # Its own logins work, so the token that was refused is the one that Spark's tasks were given.
        if self._config.iam_auth and self._handed_out_login and "authentication failed" in cause:
            return "outlasted its IAM token before a task had logged in (a lower `chunk_rows` shortens each read)"
        if self.read_point.get("replica") and "conflict with recovery" in cause:
            return "was cancelled by the standby's replay (hot_standby_feedback prevents most of that)"
        return self._snapshot.interruption()

    def try_sessions(self) -> int:
        self._snapshot.open_all()
        return self.readers + 1

    def release(self) -> None:
        self._snapshot.release()

    def describe(self, sql: str) -> dict[str, ColumnType]:
        with self._snapshot.cursor(wrong_sql=True) as cursor:
            cursor.execute(f"{sql} LIMIT 0")
            fields = list(cursor.description or ())
            modifiers = [
                _modifier(field.type_code, field.internal_size, field.precision, field.scale) for field in fields
            ]
            origins = [[field.table_oid or 0 for field in fields], [field.table_column or 0 for field in fields]]
            cursor.execute(_MODIFIERS, origins)
            modifiers = [
                row[0] if row[0] is not None else own for row, own in zip(cursor.fetchall(), modifiers, strict=True)
            ]
            cursor.execute(_TYPES, ([field.type_code for field in fields], modifiers, *origins))
            types = cursor.fetchall()
        self.read_point |= self._snapshot.also_lock(sql)  # a column's own SQL may name further tables
        # An outer join in a query or a view can make a NOT NULL column null.
        return described(
            self.role,
            [
                (field.name, column_type(name, category, modifier, declared, not (not_null and self._table.heap)))
                for field, modifier, (name, category, declared, not_null) in zip(fields, modifiers, types, strict=True)
            ],
        )

    def _execute(self, sql: str) -> list[Row]:
        with self._snapshot.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def _load(self, selects: Sequence[str]) -> "DataFrame":
        # Spark sends one relation with a predicate per partition; PostgreSQL drops the other branches unplanned.
        readers = min(self.readers, len(selects))
        branches = (f"SELECT {n % readers} AS tieout_part, * FROM ({select}) AS t" for n, select in enumerate(selects))
        tls = tls_of(self._config.address)
        options = self._snapshot.jdbc_options(
            tls | {n: self.engine.on_executors(tls[n]) for n in TLS_FILES if n in tls}
        )
        self._handed_out_login = True
        frame = self.engine.spark.read.jdbc(
            options.pop("url"),
            for_jdbc(f"({' UNION ALL '.join(branches)}) AS parts"),
            predicates=[f"tieout_part = {n}" for n in range(readers)],
            properties=options,
        )
        return frame.drop("tieout_part")

    def estimate(self, reading: Reading, scope: Scope) -> int:
        explained = self._execute(f"EXPLAIN (FORMAT JSON) {reading.select('1', scope)}")
        return int(explained[0][0][0]["Plan"]["Plan Rows"])

    def _tiles_sql(self, reading: Reading, scope: Scope, value: str, parts: int, share: float, rows: int) -> str:
        # Pages are drawn from the whole table, of which the scope may be a sliver.
        cheaper = share < _SAMPLE_PAGES_BELOW and share * (self._table.rows or 0) < rows
        if cheaper and self._table.indexes and reading.relation == self.relation:
            return statements.tiles(reading, scope, value, parts, 1, f" TABLESAMPLE SYSTEM ({share * 100:.10f})")
        return super()._tiles_sql(reading, scope, value, parts, share, rows)

    def partitions(self, reading: Reading, scope: Scope, rows: int) -> list[Scope]:
        """A table in the order of its key is cut along it, so that a chunk reads only its own pages. Any other
        table is cut by its pages, which balances any key and needs no index. The rest is cut at quantiles of
        the key, in the database's own order."""
        parts = min(self.readers, rows // _ROWS_PER_READER)
        if parts < 2:
            return [scope]
        if self.is_in_order(first := reading.plan.key[0]):
            starts, _ = self.tiles(reading, scope, reading.ordered(first), parts, rows)
            if len(set(starts)) == parts:
                cuts = [int(start) if first.whole else str(start) for start in starts[1:]]
                return [(*scope, KeyRange(first.name, low, high)) for low, high in pairwise([None, *cuts, None])]
        if self._table.heap and int(self.read_point["version"].split(".")[0][:2]) >= _SCANS_PAGE_RANGES:
            starts, _ = self.tiles(reading, scope, "ctid", parts, rows)
            return _between(scope, "ctid", [f"'{start}'::tid" for start in dict.fromkeys(starts[1:])])
        key = [column.operand(self.role).sql for column in reading.plan.key]
        texts = ", ".join(self.dialect.cast_text(part) for part in key)
        chance = Sql(f"random() < {min(1.0, SAMPLE_ROWS / 50 / rows):.12f}")
        keyed = (*scope, NullKey(wanted=False))
        order = ", ".join(f"ROW({part})" for part in key)  # a bare name would mean the text of that name
        sample = self.query(f"{reading.select(texts, (*keyed, chance))} ORDER BY {order}")
        picked = dict.fromkeys(sample[len(sample) * n // parts] for n in range(1, parts) if sample)
        bounds = [f"({', '.join(self.dialect.string(part) for part in row)})" for row in picked]
        return [*_between(keyed, f"({', '.join(key)})", bounds), (*scope, NullKey())]

    def is_unique(self, plan: Plan) -> bool:
        intact = {c.operand(self.role).stored_as for c in plan.key if c.is_stored_as_compared(self.role)}
        return any(unique and set(columns) <= intact for unique, columns in self._table.indexes)

    def declared_key(self) -> list[str]:
        return next((columns for unique, columns in self._table.indexes if unique and all(columns)), [])

    def is_indexed(self, plan: Plan) -> bool:
        return self._leads_an_index(plan.key[0])

    def is_in_order(self, column: Column) -> bool:
        bare = column.whole or (column.kind is Kind.UUID and column.is_stored_as_compared(self.role))
        return bare and self._leads_an_index(column) and column.operand(self.role).stored_as in self._table.in_order

    def _leads_an_index(self, column: Column) -> bool:
        return any(columns[0] == column.operand(self.role).stored_as for _, columns in self._table.indexes)

    def table_rows(self) -> int | None:
        return self._table.rows


def _between(scope: Scope, value: str, bounds: list[str]) -> list[Scope]:
    return [
        (*scope, *(Sql(f"{value} {test} {bound}") for test, bound in ((">=", low), ("<", high)) if bound))
        for low, high in pairwise([None, *bounds, None])
    ]


def _modifier(type_code: int, size: int | None, precision: int | None, scale: int | None) -> int:
    """The type modifier of an expression, put together again from what psycopg2 made of it."""
    if type_code == _NUMERIC and precision is not None and scale is not None and precision != _UNLIMITED:
        return (precision << 16 | scale) + 4
    return -1
