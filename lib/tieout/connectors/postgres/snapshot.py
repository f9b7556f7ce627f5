"""A PostgreSQL database at one exported snapshot."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from sqlglot import TokenType, tokenize

from tieout.connectors.connection import Row
from tieout.connectors.postgres.columns import columns_of
from tieout.connectors.postgres.connection import PostgresConnection, connect
from tieout.connectors.postgres.sessions import Sessions
from tieout.connectors.server import tls_of
from tieout.connectors.snapshot import SideSql, Snapshot, Stream, Table
from tieout.control.server_url import TLS_FILES
from tieout.errors import RunError
from tieout.evidence.records.coverage import System
from tieout.evidence.records.read_point import Position
from tieout.model.plan import ColumnType
from tieout.runtime.spark import LazySpark

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_FETCH_ROWS, _FETCH_BLOCKS = 2000, 8  # few enough to stay in the CPU's cache
_LINK_BYTES, _LINK_TRIES = 2**21, 3
_WHERE_WE_ARE = """SELECT pg_postmaster_start_time()::text, current_database(),
    (SELECT relnamespace::regnamespace || '.' || quote_ident(relname) FROM pg_class WHERE oid = to_regclass({})),
    current_setting('server_encoding') = 'UTF8', to_regcollation('"und-x-icu"') IS NOT NULL"""

_TABLES = """SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
ORDER BY 1, 2"""


class PostgresSnapshot(Snapshot):
    def __init__(self, connection: PostgresConnection, named: SideSql) -> None:
        super().__init__(connection.role, named)
        self._connection, self.sessions = connection, Sessions(connection)
        self._handed_out_login = False
        self._facts: dict[str, object] = {}

    def prepare(self, cutoff: datetime | None) -> None:
        position, refusal = self.sessions.position(cutoff)
        self.record(position=position)
        if refusal:
            raise RunError(f"the {self.role} {refusal}")

    def pin(self) -> None:
        named = self.named
        selects = [f"SELECT FROM {named.relation}" + (f" WHERE {named.where}" if named.where else "")]
        self._facts = self.sessions.take(selects + ([f"SELECT FROM {named.event_log}"] if named.event_log else []))
        self.record(**self._facts)
        # A physical replica has its primary's system identifier, and is no more independent than an alias.
        cluster = None
        with suppress(RunError):
            cluster = self.execute("SELECT system_identifier FROM pg_control_system()")[0][0]
        dialect = self._connection.dialect
        name = dialect.string(named.relation) if named.is_table else "NULL"
        started, database, table, dialect.is_unicode, dialect.has_icu = self.execute(_WHERE_WE_ARE.format(name))[0]
        self.identity = f"PostgreSQL database {cluster or started}/{database}"
        self.system = System(identity=self.identity if cluster else None, table=table)
        subscriptions = self.sessions.subscriptions() if self.role == "source" else {}
        for subscription, trouble in subscriptions.items():
            if trouble:
                raise RunError(
                    f"the source is a logical replica whose subscription {subscription} {trouble}, so it may lack "
                    "rows: run again when it replicates, or read its publisher"
                )
        if subscriptions and (position := self.read_point.position):
            basis = "it is a logical replica, which cannot tell what its publisher has"
            self.record(position=Position(lsn=position.lsn, complete_to=None, known=False, basis=basis))

    def definitions_in(self, sql: str) -> dict[str, str]:
        return self.sessions.definitions_in(sql)

    def confirm(self) -> None:
        self.sessions.confirm()

    def interruption(self, cause: str) -> str | None:
        # Its own logins work, so the token that was refused is the one that Spark's tasks were given.
        if self._connection.config.iam_auth and self._handed_out_login and "authentication failed" in cause:
            return "outlasted its IAM token before a task had logged in (a lower `chunk_rows` shortens each read)"
        if self._facts.get("replica") and "conflict with recovery" in cause:
            return "was cancelled by the standby's replay (hot_standby_feedback prevents most of that)"
        return self.sessions.interruption()

    def warnings(self) -> list[str]:
        if self._facts.get("hot_standby_feedback") is not False:
            return []
        return [f"the {self.role} is a standby without hot_standby_feedback, so its replay may cancel a long read"]

    def try_sessions(self) -> int:
        self.sessions.open_all()
        return self._connection.readers + 1

    def release(self) -> None:
        self.sessions.release()

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        with self.sessions.cursor(wrong_sql=True) as cursor:
            columns = columns_of(sql, cursor)
        self.record(relations_sha256=self.sessions.also_lock(sql))  # a column's own SQL may name further tables
        return columns

    def execute(self, sql: str) -> list[Row]:
        with self.sessions.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def frame(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        return self._by_jdbc(spark, selects, min(_FETCH_ROWS, spark.batch_rows))

    def frame_of_blocks(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        return self._by_jdbc(spark, selects, _FETCH_BLOCKS)

    def _by_jdbc(self, spark: LazySpark, selects: Sequence[str], fetch_size: int) -> "DataFrame":
        # Spark sends one relation with a predicate per partition; PostgreSQL drops the other branches unplanned.
        readers = min(self._connection.readers, len(selects))
        branches = (f"SELECT {n % readers} AS tieout_part, * FROM ({select}) AS t" for n, select in enumerate(selects))
        tls = tls_of(self._connection.config.address)
        options = self.sessions.jdbc_options(tls | {n: spark.on_executors(tls[n]) for n in TLS_FILES if n in tls})
        options["fetchsize"] = str(fetch_size)
        self._handed_out_login = True
        frame = spark.session.read.jdbc(
            options.pop("url"),
            _for_jdbc(f"({' UNION ALL '.join(branches)}) AS parts"),
            predicates=[f"tieout_part = {n}" for n in range(readers)],
            properties=options,
        )
        return frame.drop("tieout_part")

    def streams(self, selects: Sequence[str]) -> list[Stream]:
        readers = min(self._connection.readers, len(selects))
        unions = (" UNION ALL ".join(f"({select})" for select in selects[n::readers]) for n in range(readers))
        return [partial(self.sessions.read_arrow, f"SELECT * FROM ({union}) AS tieout_part") for union in unions]

    def watching(self) -> AbstractContextManager[Callable[[str], list[Row]]]:  # type: ignore[override]
        return self.sessions.watching()

    def tables(self) -> list[Table]:
        with self._connection.errors(), closing(connect(self._connection.config.address, "tieout")) as session:
            cursor = session.cursor()
            cursor.execute(_TABLES)
            return [Table(*row) for row in cursor.fetchall()]

    def link_speed(self) -> float:
        """The best of a few tries, since a busy machine can only make one look slower."""
        best = 0.0
        with self.sessions.cursor() as cursor:
            for _ in range(_LINK_TRIES):
                started = time.monotonic()
                cursor.execute(f"SELECT repeat('x', 1024) FROM generate_series(1, {_LINK_BYTES // 1024})")
                best = max(best, _LINK_BYTES / (time.monotonic() - started))
        return best


def _for_jdbc(sql: str) -> str:
    """Doubles the `?` of each jsonb operator, which the JDBC driver would otherwise read as a parameter."""
    if "?" not in sql:
        return sql
    quoted = (TokenType.IDENTIFIER, TokenType.STRING, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING)
    for token in reversed(tokenize(sql, "postgres")):
        if "?" in token.text and token.token_type not in quoted:
            sql = sql[: token.start] + token.text.replace("?", "??") + sql[token.end + 1 :]
    return sql
