"""The evidence index: a table of pointers, version ids and digests, for finding records with SQL."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Protocol

import psycopg2

from tieout.connectors.postgres import connection as postgres_login
from tieout.connectors.postgres.dialect import Postgres
from tieout.connectors.snowflake import connection as snowflake_login
from tieout.connectors.snowflake.dialect import Snowflake
from tieout.control.outputs import DeltaIndex, IndexConfig, PostgresIndex, SnowflakeIndex
from tieout.errors import RunError
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.run import RunSummary
from tieout.model.record import Record, Stamp
from tieout.runtime.location import Location
from tieout.sql.user_sql import table_name
from tieout.tables.copies import replace_rows
from tieout.tables.work_area import scratch_in


class _Cursor(Protocol):
    """What the index uses of a database driver's cursor."""

    def execute(self, sql: str, parameters: Sequence[object] = ..., /) -> object: ...

    def executemany(self, sql: str, rows: Sequence[Sequence[object]], /) -> object: ...

    def fetchall(self) -> Sequence[Sequence[object]]: ...


class IndexRow(Record):
    control_id: str
    entry_number: int
    kind: str
    run_id: str | None
    period: str | None
    sealed_at: Stamp
    location: str
    version_id: str | None
    sha256: str


COLUMNS: dict[str, type] = {name: int if name == "entry_number" else str for name in IndexRow.model_fields}


_ONE_WRITER = threading.Lock()  # a project's controls share one index


def rows(evidence: EvidenceReader) -> Iterator[IndexRow]:
    """A row for each entry of the chain, and one for each run's manifest."""
    for entry, own in zip(evidence.entries, evidence.chain.pointers, strict=True):
        body = entry.body
        for kind, pointer in [
            (entry.kind, own),
            *([("manifest", body.manifest)] if isinstance(body, RunSummary) else ()),
        ]:
            yield IndexRow(
                control_id=evidence.control_id,
                entry_number=entry.sequence,
                kind=kind,
                run_id=getattr(body, "run_id", None),
                period=getattr(body, "period", None),
                sealed_at=entry.timestamp,
                location=f"{evidence.store.location}/{pointer.path}",
                version_id=pointer.version_id,
                sha256=pointer.sha256,
            )


def update(config: IndexConfig, evidence: EvidenceReader, *, rebuild: bool) -> None:
    wanted = list(rows(evidence))
    if isinstance(config, DeltaIndex):
        with _ONE_WRITER:
            replace_rows(Location(config.path), evidence.control_id, COLUMNS, wanted)
        return
    with _transaction(config) as (cursor, table):
        _bring_up_to_date(cursor, table, evidence.control_id, wanted, rebuild)
        cursor.execute("COMMIT")


def try_write(config: IndexConfig, control_id: str) -> str:
    row = IndexRow.of(**{name: kind() for name, kind in COLUMNS.items()} | {"control_id": control_id, "sealed_at": 0})
    if isinstance(config, DeltaIndex):
        with scratch_in(Location(config.path), control_id) as scratch:
            replace_rows(scratch, control_id, COLUMNS, [row])
        return f"a Delta table was written under {config.path} and removed"
    with _transaction(config, trial=True) as (cursor, table):
        _bring_up_to_date(cursor, table, control_id, [row], rebuild=False)
        cursor.execute("ROLLBACK")
    return f"a row was added to {config.table} and rolled back"


def _transaction(
    config: PostgresIndex | SnowflakeIndex, *, trial: bool = False
) -> AbstractContextManager[tuple[_Cursor, str]]:
    """A cursor in an open transaction, and the table, which is made if it is not there."""
    return _in_postgres(config) if isinstance(config, PostgresIndex) else _in_snowflake(config, trial)


@contextmanager
def _in_postgres(config: PostgresIndex) -> Iterator[tuple[_Cursor, str]]:
    table = table_name(config.table, Postgres(), "output.index.table")
    try:
        with closing(postgres_login.connect(config.address, "tieout-index")) as connection:
            cursor = connection.cursor()
            cursor.execute("BEGIN; SET LOCAL statement_timeout = '60s'")
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", (table,))
            cursor.execute("SELECT to_regclass(%s)", (table,))
            if cursor.fetchall() == [(None,)]:
                cursor.execute(_definition(table))
            yield cursor, table
    except psycopg2.Error as error:
        raise RunError(f"could not update the index: {postgres_login.message_of(error)}") from None


@contextmanager
def _in_snowflake(config: SnowflakeIndex, trial: bool) -> Iterator[tuple[_Cursor, str]]:
    table = table_name(config.table, Snowflake(), "output.index.table")
    with closing(snowflake_login.connect(config, {"QUERY_TAG": "tieout-index"})) as connection, ExitStack() as stack:
        from snowflake.connector import ProgrammingError

        cursor = connection.cursor()
        try:
            cursor.execute(f"SELECT 1 FROM {table} LIMIT 0")
        except ProgrammingError:
            if trial:  # Snowflake cannot roll a CREATE back
                table = f'{table[:-1]}_TRIAL_{uuid.uuid4().hex}"'
                stack.callback(cursor.execute, f"DROP TABLE IF EXISTS {table}")
            cursor.execute(_definition(table))
        cursor.execute("BEGIN")
        yield cursor, table


def _definition(table: str) -> str:
    columns = ", ".join(f"{name} {'BIGINT' if kind is int else 'TEXT'}" for name, kind in COLUMNS.items())
    return f"CREATE TABLE IF NOT EXISTS {table} ({columns})"


def _bring_up_to_date(cursor: _Cursor, table: str, control_id: str, wanted: list[IndexRow], rebuild: bool) -> None:
    table = table.replace("%", "%%")
    if rebuild:
        cursor.execute(f"DELETE FROM {table} WHERE control_id = %s", (control_id,))
    cursor.execute(f"SELECT sha256 FROM {table} WHERE control_id = %s", (control_id,))
    held = {digest for (digest,) in cursor.fetchall()}
    if missing := [tuple(row.document().values()) for row in wanted if row.sha256 not in held]:
        cursor.executemany(
            f"INSERT INTO {table} ({', '.join(COLUMNS)}) VALUES ({', '.join(['%s'] * len(COLUMNS))})", missing
        )
