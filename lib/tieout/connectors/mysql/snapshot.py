"""A MySQL table or query at one moment."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from tieout.connectors.connection import Connection, Row
from tieout.connectors.connector import Opening
from tieout.connectors.definitions import names_in
from tieout.connectors.handover import Handover
from tieout.connectors.mysql import MySqlConfig
from tieout.connectors.mysql.dialect import MySql, MySqlHashing
from tieout.connectors.mysql.position import clock_of, position_of
from tieout.connectors.mysql.session import Session
from tieout.connectors.mysql.sessions import Sessions
from tieout.connectors.snapshot import SideSql, Snapshot, Stream, Table
from tieout.errors import ControlError, RunError
from tieout.evidence.records.coverage import System
from tieout.model.plan import ColumnType, Family
from tieout.model.scope import Scope
from tieout.runtime.spark import LazySpark
from tieout.sql import statements
from tieout.sql.reading import Reading
from tieout.sql.user_sql import name_parts

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SUBQUERY = re.compile(r"\b(select|table)\b", re.IGNORECASE)
_BLOCKS_AT_ONCE = 64
_ARROW = {Family.INTEGER: pa.int64(), Family.FLOAT: pa.float64(), Family.DECIMAL: pa.int64()}
_TABLES = """SELECT table_schema, table_name FROM information_schema.tables
WHERE table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys') ORDER BY 1, 2"""


class MySqlConnection(Connection):
    dialect: MySql
    hashing = MySqlHashing()

    def __init__(self, config: MySqlConfig, share: int | None) -> None:
        self.config, self.dialect, self.readers = config, MySql(), (share or config.max_connections) - 1


class MySqlSnapshot(Snapshot):
    """Only InnoDB has snapshots. The rows of any other storage engine are hashed before and after they are read."""

    def __init__(self, connection: MySqlConnection, opening: Opening) -> None:
        super().__init__(opening.role, SideSql.of(opening.role, connection.config, connection.dialect))
        self._connection, self._opening, self._dialect = connection, opening, connection.dialect
        self._sessions, self._handover = Sessions(opening.role, connection.config), Handover(opening)
        self._unpinned: dict[str, str] = {}  # each table that may change under the snapshot, and why

    def prepare(self, cutoff: datetime | None) -> None:
        position, refusal = position_of(self._sessions.watcher, cutoff, self._connection.config.catch_up)
        self.record(position=position)
        if refusal:
            raise RunError(f"the {self.role} {refusal}")

    def pin(self) -> None:
        named, watcher = self.named, self._sessions.watcher
        self._dialect.collation = watcher.collation
        select = f"SELECT 1 FROM {named.relation} WHERE {named.where or 'TRUE'}"
        select += f" AND EXISTS (SELECT 1 FROM {named.event_log})" if named.event_log else ""
        is_one_table = named.is_table and not named.event_log
        is_one_table = is_one_table and not _SUBQUERY.search(f"{named.where} {self._opening.mentions}")
        taken_at, server = clock_of(watcher), f"{watcher.server[0]}:{watcher.server[1]}"
        watcher.describe(select)
        self._sessions.take(select, named.relation if is_one_table else None, self._connection.readers)
        self._connection.readers = self._sessions.count
        table = self._whole_name(name_parts(named.relation)) if named.is_table else None
        self.identity = f"MySQL database {server}/{table.schema if table else self._connection.config.address.database}"
        self.system = System(table=".".join(table) if table else None)
        self.record(taken_at=taken_at, server=watcher.version, sessions=self._sessions.count)
        self._examine(select)

    def definitions_in(self, sql: str) -> dict[str, str]:
        tables, functions = names_in(sql, "mysql")
        found = dict[str, str]()
        for table in (self._whole_name([part.name for part in parts]) for parts in tables):
            rows = self._catalog("view_definition", "views", table)
            found |= {".".join(table): str(text) for (text,) in rows}
        for name in map(self._dialect.string, functions):
            definition = "CONCAT(routine_schema, '.', routine_name, '()'), COALESCE(routine_definition, last_altered)"
            found |= dict(
                self.execute(f"SELECT {definition} FROM information_schema.routines WHERE routine_name = {name}")
            )
        return found

    def record_definitions(self, expressions: Sequence[str]) -> None:
        super().record_definitions(expressions)
        self._examine(f"SELECT {', '.join(['1', *(f'({sql}{chr(10)})' for sql in expressions)])} FROM {self.origin}")

    def _examine(self, sql: str) -> None:
        """Follow the statement through its views to its tables, and note each that a snapshot does not hold still."""
        tables, created = _tables_in(sql, self._whole_name), []
        if not tables:
            self._unpinned["its SQL"] = "names no table that tieout can find"
        for table in tables:  # which grows
            for engine, created_at in self._catalog("engine, create_time", "tables", table):
                if str(engine).upper() == "MRG_MYISAM":
                    raise ControlError(
                        f"the {self.role}'s {table.name} is a MERGE table, where MySQL finds only one of the rows "
                        "that share a key: join its parts with UNION ALL, in `query`"
                    )
                created.append((table, created_at))
                texts = [str(text) for (text,) in self._catalog("view_definition", "views", table)]
                inner = [each for text in texts for each in _tables_in(text, self._whole_name)]
                tables += [each for each in inner if each not in tables]
                if texts and not inner:
                    self._unpinned[table.name] = "is a view whose tables are not known (grant the user SHOW VIEW)"
                elif not texts and engine != "InnoDB":
                    self._unpinned[table.name] = f"uses the {engine} engine, which has no snapshots"
            if not self._catalog("1", "tables", table) and table not in _tables_in(sql, self._whole_name):
                self._unpinned[table.name] = "is under a view, and the user cannot see which engine it uses"
        digest = hashlib.sha256(repr(sorted(created)).encode()).hexdigest()
        self.record(snapshot=None if self._unpinned else "of InnoDB", relations_sha256=digest)

    def _whole_name(self, parts: Sequence[str]) -> Table:
        return Table(*[self._connection.config.address.database, *parts][-2:])

    def _catalog(self, items: str, view: str, table: Table, then: str = "") -> list[Row]:
        schema, name = map(self._dialect.string, table)
        where = f"table_schema = {schema} AND table_name = {name}"
        with self._sessions.reader() as session:
            return session.ask(f"SELECT {items} FROM information_schema.{view} WHERE {where} {then}")

    def about_the_table(self, items: str, view: str, then: str = "") -> list[Row]:
        """Ask a view of information_schema about the side's own table."""
        return self._catalog(items, view, self._whole_name(name_parts(self.named.relation)), then)

    @contextmanager
    def unchanged(self, reading: Reading, scope: Scope) -> Iterator[None]:
        if not self._unpinned:
            yield
            return
        row = self._dialect.joined("','", [f"QUOTE({sql})" for sql in statements.row_columns(reading).values()])
        witness = reading.select(f"COUNT(*), SUM(CAST(CONV(LEFT(SHA2({row}, 256), 15), 16, 10) AS SIGNED))", scope)
        with self.watched(witness, " ".join(min(self._unpinned.items()))):
            yield

    def interruption(self, cause: str) -> str | None:
        return "found that its table was rebuilt" if "definition has changed" in cause else self._sessions.interruption

    def try_sessions(self) -> int:
        return self._sessions.count + 1

    def warnings(self) -> list[str]:
        alone = self._sessions.why_alone
        notes = [f"one session reads the {self.role}, since it could not lock the table: {alone}"] if alone else []
        return notes + [
            f"the {self.role}'s {name} {why}, so its rows are watched" for name, why in self._unpinned.items()
        ]

    def release(self) -> None:
        self._sessions.release()
        self._handover.clear()

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        with self._sessions.reader() as session:
            return session.describe(sql)

    def execute(self, sql: str) -> list[Row]:
        with self._sessions.reader() as session:
            return _all_rows(session, sql)

    def frame(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        """An executor could not join the snapshot, so the driver's sessions read, and Spark takes it from there."""
        return self._handover.frame(spark, self._schema(selects[0]), self.streams(selects))

    def frame_of_blocks(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        spark.batch(_BLOCKS_AT_ONCE)
        return self.frame(spark, selects)

    def streams(self, selects: Sequence[str]) -> list[Stream]:
        schema, readers = self._schema(selects[0]), min(self._sessions.count, len(selects))
        return [partial(self._read, selects[n::readers], schema) for n in range(readers)]

    def _schema(self, select: str) -> pa.Schema:
        columns = self.describe(f"SELECT * FROM ({select}) AS tieout_rows")
        return pa.schema((f"v{at}", _ARROW.get(own.family, pa.string())) for at, (_, own) in enumerate(columns))

    def _read(self, selects: Sequence[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for select in selects:
            with self._sessions.reader() as session:
                for rows in session.read(select):
                    columns = zip(zip(*rows, strict=True), schema.types, strict=True)
                    yield pa.record_batch([pa.array(cells, own) for cells, own in columns], schema)

    @contextmanager
    def watching(self) -> Iterator[Callable[[str], list[Row]]]:
        with closing(Session(self.role, self._connection.config)) as session:
            yield partial(_all_rows, session)

    def tables(self) -> list[Table]:
        with closing(Session(self.role, self._connection.config)) as session:
            return [Table(*row) for row in session.ask(_TABLES)]


def _all_rows(session: Session, sql: str) -> list[Row]:
    return [row for rows in session.read(sql) for row in rows]


def _tables_in(sql: str, whole_name: Callable[[Sequence[str]], Table]) -> list[Table]:
    return sorted({whole_name([part.name for part in parts]) for parts in names_in(sql, "mysql")[0]})
