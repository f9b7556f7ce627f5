"""The session that holds a PostgreSQL side's locks and snapshot, and watches what becomes of them."""

import hashlib
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta

import psycopg2
from psycopg2.errors import LockNotAvailable
from psycopg2.extensions import connection as Session  # noqa: N812

from tieout.connectors.connection import Row

LOCK_WAIT = timedelta(seconds=1)  # it may hold one lock while it waits for the next, and cannot watch meanwhile
_LOOK_EVERY_SECONDS = 0.5
_REMEMBERED_SECONDS = 60  # a migration with a short lock_timeout comes back, and holds writers up each time
_BLIND_LOOKS = 6

_OURS = "SELECT pid FROM pg_stat_activity WHERE application_name = %s AND backend_type = 'client backend'"
END_SESSIONS = f"SELECT pg_terminate_backend(pid) FROM ({_OURS}) ours WHERE pid <> pg_backend_pid()"
# Not pg_blocking_pids, which overlooks a standby's replay. A concurrent index build waits for whole transactions.
_WAITING = f"""
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE locktype IN ('relation', 'virtualxid'))
SELECT FROM locks waiting JOIN locks held
  ON waiting.virtualxid = held.virtualxid
  OR (waiting.database, waiting.relation, waiting.mode) = (held.database, held.relation, 'AccessExclusiveLock')
WHERE NOT waiting.granted AND held.granted AND held.pid IN ({_OURS}) LIMIT 1"""
_LOCKED = """
SELECT c.oid, c.relispartition, c.relfilenode, CASE WHEN c.relkind = 'v' THEN md5(pg_get_viewdef(c.oid)) END,
       (SELECT md5(string_agg(attnum || ' ' || attname, ',' ORDER BY attnum)) FROM pg_attribute
        WHERE attrelid = c.oid AND NOT c.relispartition)
FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND c.relnamespace <> 'pg_catalog'::regnamespace ORDER BY c.oid"""
_NAMES = """
SELECT c.oid, format('%%I.%%I', n.nspname, c.relname), pg_table_is_visible(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY(%s::oid[])"""


class SnapshotHolder:
    """The session that holds a side's locks and snapshot. Its transaction is READ COMMITTED, so that it sees the
    catalog as it is now, and exports its snapshot only after it has its locks. `name` is the application_name of all
    the sessions that share that snapshot."""

    def __init__(self, connection: Session, name: str) -> None:
        self._connection, self._name = connection, name
        self._turn = threading.RLock()
        self._closed = threading.Event()
        self._names: dict[int, tuple[str, bool]] = {}

    @property
    def is_lost(self) -> bool:
        return bool(self._connection.closed)

    def run(self, sql: str) -> list[Row]:
        with self._turn, self._connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def ask(self, sql: str, *parameters: object) -> list[Row]:
        """Runs a query so that it keeps no lock, and so that its failure leaves the transaction whole."""
        with self._turn, self._connection.cursor() as cursor:
            cursor.execute("SAVEPOINT asking; SELECT pg_stat_clear_snapshot()")
            try:
                cursor.execute(sql, parameters or None)
                return cursor.fetchall()
            finally:
                self._undo("asking")

    def _undo(self, savepoint: str) -> None:
        if not self._connection.closed:
            self.run(f"ROLLBACK TO {savepoint}; RELEASE {savepoint}")

    def lock(self, selects: Sequence[str], patience: timedelta) -> str:
        """Locks whatever the statements name against TRUNCATE and DDL, which no snapshot survives. Returns a digest
        that changes when any locked table or view is replaced, rewritten or defined anew."""
        deadline = time.monotonic() + patience.total_seconds()
        with self._turn:
            while True:
                try:
                    self.run("; ".join(["SAVEPOINT locking", *(f"{s} LIMIT 0" for s in selects), "RELEASE locking"]))
                    break
                except LockNotAvailable:
                    self._undo("locking")
                    if time.monotonic() >= deadline:
                        raise
            locked = self.ask(_LOCKED)
            self._names = self._names_of([oid for oid, partition, *_ in locked if not partition]) | self._names
        return hashlib.sha256(repr(locked).encode()).hexdigest()

    def _names_of(self, oids: list[int]) -> dict[int, tuple[str, bool]]:
        return {oid: (name, visible) for oid, name, visible in self.ask(_NAMES, oids)}

    def displacement(self) -> str | None:
        """Says which locked table its name no longer leads to, if any. No lock stops a schema's rename, or a new
        table of the same name earlier in the search path."""
        with self._turn:
            now = self._names_of(list(self._names))
            name = next((was[0] for oid, was in self._names.items() if now.get(oid) != was), None)
        return name and f"found that {name} was renamed or replaced"

    def watch(self, longest: timedelta, let_go: Callable[[str | None], None]) -> None:
        """Watch for DDL that waits, and for a table that is swapped. From a thread, calls `let_go` once: with the
        reason why the side must be pinned again, or with None if this session has ended, cannot see who waits, or has
        lasted `longest` (unless that is 0)."""
        self.ask(_WAITING, self._name)  # so that a role which may not look learns it now
        threading.Thread(target=self._watch, args=(longest, let_go), name="tieout-holder", daemon=True).start()

    def _watch(self, longest: timedelta, let_go: Callable[[str | None], None]) -> None:
        deadline = time.monotonic() + (longest.total_seconds() or math.inf)
        last_waiter, failures, reason = -math.inf, 0, None
        while not (reason or self._closed.wait(_LOOK_EVERY_SECONDS) or time.monotonic() > deadline):
            try:
                # Not at the first sight, since one that gives up by itself within a moment holds nobody up.
                if self.ask(_WAITING, self._name):
                    again = time.monotonic() - last_waiter < _REMEMBERED_SECONDS
                    last_waiter, reason = time.monotonic(), "gave way to DDL that waited for it" if again else None
                reason, failures = reason or self.displacement(), 0
            except psycopg2.Error:
                failures += 1
                if self._connection.closed or failures == _BLIND_LOOKS:
                    break
        let_go(reason)

    def close(self) -> None:
        """Ends the other sessions first, since a pooler or a role's limit may allow no further connection."""
        self._closed.set()
        with self._turn:
            with suppress(psycopg2.Error):
                self.ask(END_SESSIONS, self._name)
            self._connection.close()
