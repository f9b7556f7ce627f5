"""Read-only PostgreSQL sessions that all see one exported snapshot.

Every setting is local to a transaction, so that a pooler hands none of them on to another client.
"""

import math
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import psycopg2
from psycopg2.extensions import cursor as Cursor  # noqa: N812

from tieout.connectors.connection import Row
from tieout.connectors.connector import with_hint
from tieout.connectors.postgres.connection import PostgresConnection, connect, dsn_of, login_password
from tieout.connectors.postgres.definitions import definitions_in
from tieout.connectors.postgres.dialect import SESSION
from tieout.connectors.postgres.hints import HINTS
from tieout.connectors.postgres.holder import END_SESSIONS, LOCK_WAIT, SnapshotHolder
from tieout.connectors.postgres.position import position_of
from tieout.connectors.postgres.readers import Readers
from tieout.errors import RunError
from tieout.evidence.records.read_point import Position

if TYPE_CHECKING:
    from pyarrow import RecordBatch

_OLDEST_VERSION = 13_0000
_NOTICES_A_LOST_CLIENT = 14_0000
_SILENT_HOLDER = timedelta(minutes=5)  # it speaks twice a second, so its driver is frozen or out of reach
_POOLED_NAME = "tieout"  # a pooler's connection keeps its last name, and must not be ended as one of ours
_ALL_OPEN_SECONDS = 10
_EXPORT = """
SELECT pg_export_snapshot(), pg_current_snapshot()::text, current_setting('server_version'),
       to_char(statement_timestamp(), 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), pg_is_in_recovery(),
       current_setting('hot_standby_feedback')::boolean,
       (SELECT COALESCE(string_agg(quote_ident(name), ', '), 'pg_catalog') FROM unnest(current_schemas(false)) name)"""
_SUBSCRIPTIONS = """
SELECT s.subname, CASE WHEN NOT s.subenabled THEN 'is disabled'
    WHEN NOT pg_is_in_recovery() AND NOT EXISTS (
        SELECT FROM pg_stat_subscription w WHERE w.subid = s.oid AND w.relid IS NULL AND w.pid IS NOT NULL)
    THEN 'has no worker' WHEN r.srsubstate NOT IN ('s', 'r') THEN 'is still copying the table' END
FROM pg_subscription_rel r JOIN pg_locks l ON l.relation = r.srrelid
JOIN pg_subscription s ON s.oid = r.srsubid WHERE l.pid = pg_backend_pid()"""


class Sessions:
    """The session that holds a snapshot, and those that join it to read."""

    def __init__(self, connection: PostgresConnection) -> None:
        config = connection.config
        self._connection, self._config, self._role = connection, config, connection.role
        self._address = config.address
        self._name = f"tieout-{uuid.uuid4().hex[:12]}"  # the application_name of every transaction
        self._holder: SnapshotHolder | None = None
        self._releasing = threading.Lock()
        self._settings = SESSION | {
            "application_name": self._name,
            "statement_timeout": _milliseconds(config.statement_timeout),
            "lock_timeout": _milliseconds(config.lock_timeout),
            "idle_in_transaction_session_timeout": _milliseconds(config.snapshot_timeout),
        }
        self._readers = Readers()
        self._pooled = self._lost = False
        self._interruption: str | None = None
        self.id = self._schemas = ""

    def _opened(self) -> SnapshotHolder:
        """The holder, in a transaction that has no lock and no snapshot yet."""
        if self._holder is None:
            connection = connect(self._address, _POOLED_NAME)
            self._holder, self._readers = SnapshotHolder(connection, self._name), Readers()
            version = connection.server_version
            if version < _OLDEST_VERSION:
                raise RunError(f"the {self._role} is PostgreSQL {version // 10_000}: tieout needs 13 or later")
            if version >= _NOTICES_A_LOST_CLIENT and os.name == "posix":
                self._settings["client_connection_check_interval"] = "1000"
            # It may idle for as long as the other side needs, since it holds nothing yet.
            own = {"lock_timeout": _milliseconds(LOCK_WAIT), "idle_in_transaction_session_timeout": "0"}
            opening = f"BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; {_set_all(self._settings | own)}"
            try:
                served_by = self._holder.run(f"{opening}; SELECT pg_backend_pid()")[0][0]
            except psycopg2.Error:
                if connection.closed:  # which is all that is heard of PgBouncer's refusal
                    raise RunError(with_hint(f"the {self._role} hung up as a transaction began", HINTS)) from None
                raise
            self._pooled = served_by != connection.get_backend_pid()  # a pooler makes one up for the login
        return self._holder

    def position(self, cutoff: datetime | None) -> tuple[Position, str | None]:
        """How far the server has got, and why it must not be read, if it must not. It comes before `take`, so
        that nothing is held while a standby catches up."""
        with self._connection.errors():
            return position_of(self._opened(), cutoff, self._config.catch_up)

    def take(self, selects: Sequence[str]) -> dict[str, object]:
        """Locks what the statements name, exports a snapshot, and from then on lets go of both for any DDL.
        Returns the facts of the read point."""
        with self._connection.errors():
            holder = self._opened()
            holder.run(_set_all({"idle_in_transaction_session_timeout": _milliseconds(_SILENT_HOLDER)}))
        with self._connection.errors(wrong_sql=True):
            relations = holder.lock(selects, self._config.lock_timeout)
        with self._connection.errors():
            self.id, visible, server, taken_at, replica, feedback, self._schemas = holder.run(_EXPORT)[0]
            holder.watch(self._config.snapshot_timeout, self._let_go)
        return {
            "snapshot": self.id,
            "transactions": visible,
            "taken_at": taken_at,
            "version": server,
            "replica": replica,
            **({"hot_standby_feedback": feedback} if replica else {}),
            "pooled": self._pooled,
            "relations_sha256": relations,
        }

    def also_lock(self, select: str) -> str:
        """Locks what one more statement names, and returns the new digest of all that is locked."""
        with self._connection.errors():
            return self._held().lock([select], timedelta())

    def subscriptions(self) -> dict[str, str | None]:
        """Name the subscriptions that fill the locked tables, each with why it has stopped, if it has."""
        with self._connection.errors():
            rows = self._held().ask(_SUBSCRIPTIONS)
        return dict(sorted(rows, key=lambda row: row[1] is not None))

    def definitions_in(self, sql: str) -> dict[str, str]:
        with self._connection.errors():
            return definitions_in(self._held(), sql)

    def open_all(self) -> None:
        """Raises unless every reader's session can be open at once. A full pooler would make one wait instead."""
        readers = self._connection.readers
        together, pool = threading.Barrier(readers), ThreadPoolExecutor(readers)

        def join() -> None:
            with self.cursor():
                together.wait()

        done, waiting = wait([pool.submit(join) for _ in range(readers)], _ALL_OPEN_SECONDS, FIRST_EXCEPTION)
        together.abort()
        pool.shutdown(wait=False)
        for session in done:
            session.result()
        if waiting:
            raise RunError(
                f"the {self._role} does not allow {readers + 1} sessions at once: "
                "lower `max_connections`, or make the pooler's pool larger"
            )

    def _held(self) -> SnapshotHolder:
        if (holder := self._holder) is None:
            why = "the server was stopped, or has ended its session" if self._lost else "see `snapshot_timeout`"
            raise RunError(f"the {self._role}'s snapshot {self.id} does not exist any more: {why}")
        return holder

    def _let_go(self, reason: str | None) -> None:
        self._interruption = self._interruption or reason
        self._lost = bool(self._holder and self._holder.is_lost)
        self.release()

    def confirm(self) -> None:
        """Raises unless every query so far has read the tables that were locked."""
        with self._connection.errors():
            self._interruption = self._interruption or self._held().displacement()
        if self._interruption:
            raise RunError(f"the read of the {self._role} {self._interruption}")

    def interruption(self) -> str | None:
        """What happened to the snapshot, if taking another would fix it."""
        if self.id:
            with suppress(RunError):
                self.confirm()
        return self._interruption

    @property
    def _opening(self) -> str:
        """What a session runs first. Without the BEGIN it would read live data, with only a warning."""
        begin = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '{self.id}'"
        # The holder's search path, or a change of the database's would lead new sessions to other tables.
        return f"{begin}; SET LOCAL search_path TO {self._schemas}; {_set_all(self._settings)}"

    @property
    def _login_name(self) -> str:
        return _POOLED_NAME if self._pooled else self._name

    @contextmanager
    def cursor(self, *, wrong_sql: bool = False) -> Iterator[Cursor]:
        with self._connection.slots, self._readers.reading(), self._connection.errors(wrong_sql=wrong_sql):
            self._held()
            with self._readers.session(partial(connect, self._address, self._login_name), self._opening) as cursor:
                yield cursor

    @contextmanager
    def watching(self) -> Iterator[Callable[[str], list[Row]]]:
        """Each query is a transaction of its own, so nothing is held between them."""
        opening = f"BEGIN READ ONLY; SET LOCAL search_path TO {self._schemas}; {_set_all(self._settings)}"
        with self._connection.errors(), closing(connect(self._address, self._login_name)) as session:
            cursor = session.cursor()

            def query(sql: str) -> list[Row]:
                with self._connection.errors():
                    cursor.execute(f"{opening}; {sql}")
                    rows = cursor.fetchall()
                    cursor.execute("ROLLBACK")
                return rows

            yield query

    def read_arrow(self, select: str) -> Iterator["RecordBatch"]:
        from tieout.connectors.postgres.arrow import read_arrow

        with self._connection.slots, self._readers.reading():
            self._held()
            self._readers.close_idle()
            place = f"the {self._role} ({self._address.url})"
            yield from read_arrow(dsn_of(self._address, self._login_name), self._opening, select, place)

    def jdbc_options(self, tls: Mapping[str, str]) -> dict[str, str]:
        """The options by which Spark joins the snapshot. None is `options`, which PgBouncer and RDS Proxy refuse."""
        self._held()
        self._readers.hand_over()
        timeout = math.ceil(self._config.statement_timeout.total_seconds())
        login = {"user": self._address.user, "password": login_password(self._address)}
        # In the URL, because Spark hands the driver its properties' names in lower case, and it ignores those.
        driver = {
            "ApplicationName": self._login_name,
            # -1 is binary transfer from the first execution, by named statements that a pooler would pass on.
            "prepareThreshold": "0" if self._pooled else "-1",
            "tcpKeepAlive": "true",
        }
        return {
            "url": f"jdbc:{self._address.url}?{urlencode(driver | dict(tls))}",
            "driver": "org.postgresql.Driver",
            "sessionInitStatement": self._opening,
            # For the query that Spark sends for the schema, which has no opening statement.
            "queryTimeout": str(timeout and timeout + 5),
            **{name: value for name, value in login.items() if value},
        }

    def release(self) -> None:
        """Ends every session from inside the server, since cancelling a Spark job leaves its query running."""
        with self._releasing:
            holder, self._holder = self._holder, None
            if holder is None:
                return
            alone = self._readers.close()
            holder.close()
            if alone:
                return
            # One may have joined the snapshot just before it ended.
            with suppress(psycopg2.Error, RunError), closing(connect(self._address, _POOLED_NAME)) as connection:
                cursor = connection.cursor()
                for _ in range(100):
                    cursor.execute(END_SESSIONS, (self._name,))
                    if not cursor.rowcount:
                        break
                    time.sleep(0.02)


def _set_all(settings: Mapping[str, str]) -> str:
    return "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in settings.items())


def _milliseconds(duration: timedelta) -> str:
    return str(min(int(duration.total_seconds() * 1000), 2**31 - 1))
