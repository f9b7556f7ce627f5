"""Read-only MySQL sessions that all see one moment of a table.

MySQL cannot hand a snapshot from one session to another. But snapshots that begin while the table is locked against
writes are all the same. Where that lock cannot be had at once, one session reads everything.
"""

import logging
import math
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

from tieout.connectors.mysql import MySqlConfig
from tieout.connectors.mysql.session import LOCK_WAIT, LOST, SILENT_SECONDS, MySqlError, Session
from tieout.errors import RunError
from tieout.model.plan import Role

log = logging.getLogger(__name__)
_LOCK_SECONDS = 0.1  # the longest that it waits for the lock, while writers may queue behind it
_LOOK_EVERY_SECONDS = 0.25


class Sessions:
    """The readers, and one more session that takes the lock and then watches for DDL."""

    def __init__(self, role: Role, config: MySqlConfig) -> None:
        self._role, self._config = role, config
        self._watcher: Session | None = None
        self._readers: list[Session] = []
        self._idle = queue.SimpleQueue[Session]()
        self._turn, self._released = threading.RLock(), threading.Event()
        self.interruption: str | None = None  # what happened, if pinning again would fix it
        self.why_alone: str | None = None

    @property
    def watcher(self) -> Session:
        self._watcher = self._watcher or Session(self._role, self._config)
        return self._watcher

    @property
    def count(self) -> int:
        return len(self._readers)

    def take(self, select: str, table: str | None, readers: int) -> None:
        """Begin the snapshots, and run `select` in each, which holds off DDL. `table` is all that the side reads."""
        self._released.clear()
        for _ in range(readers if table else 1):
            self._readers.append(Session(self._role, self._config))
        if any(each.server != self.watcher.server for each in self._readers):
            raise RunError(f"the {self._role}'s address leads to several servers: give one instance's own endpoint")
        deadline = time.monotonic() + self._config.lock_timeout.total_seconds()
        while True:
            try:
                self._begin(select, table)
                break
            except MySqlError as error:
                if error.code != LOCK_WAIT or time.monotonic() > deadline:
                    raise
        for each in self._readers:
            self._idle.put(each)
        threading.Thread(target=self._watch, args=(select,), name="tieout-watcher", daemon=True).start()

    def _begin(self, select: str, table: str | None) -> None:
        with self._locked(table if self.count > 1 else None) as is_locked:
            for each in self._readers if is_locked else self._readers[:1]:
                each.ask("START TRANSACTION WITH CONSISTENT SNAPSHOT")
                each.describe(select)
        while not is_locked and self.count > 1:
            self._readers.pop().close()

    @contextmanager
    def _locked(self, table: str | None) -> Iterator[bool]:
        """Lock the table against writes, if that is quick. With autocommit off, the lock waits for InnoDB's open
        transactions too. If this process freezes while it holds the lock, the server ends the session within two
        seconds."""
        if table is None:
            yield False
            return
        watcher = self.watcher
        watcher.ask("SET autocommit = 0, wait_timeout = 2")
        with ThreadPoolExecutor(1) as pool:
            locking = pool.submit(watcher.ask, f"LOCK TABLES {table} READ")
            if wait([locking], _LOCK_SECONDS).not_done:
                self._readers[0].ask(f"KILL QUERY {watcher.id}")
        if error := locking.exception():
            self.why_alone = "its table was busy" if getattr(error, "code", 0) in LOST else str(error.__cause__)
            log.info("the %s is read by one session, since %s", self._role, self.why_alone)
        try:
            yield error is None
        finally:
            watcher.ask("UNLOCK TABLES")  # which fails if the session, and so the lock, ended early
            watcher.ask(f"SET autocommit = 1, wait_timeout = {SILENT_SECONDS}")

    def _watch(self, select: str) -> None:
        """DDL that waits for the readers holds up each later statement on the table. So it shows, with no privilege,
        as a lock timeout here."""
        started = pinged = time.monotonic()
        longest = self._config.snapshot_timeout.total_seconds() or math.inf
        try:
            while not self._released.wait(_LOOK_EVERY_SECONDS) and time.monotonic() - started < longest:
                with self._turn:
                    if self._released.is_set():
                        return
                    self.watcher.describe(select)
                if time.monotonic() - pinged > SILENT_SECONDS / 5:
                    pinged = time.monotonic()
                    self._ping_idle()
        except MySqlError as error:
            self.interruption = "gave way to DDL that waited for it" if error.code == LOCK_WAIT else "lost a session"
        finally:
            self.release()

    def _ping_idle(self) -> None:
        with suppress(queue.Empty):
            for _ in range(self._idle.qsize()):
                session = self._idle.get_nowait()
                session.ask("DO 0")
                self._idle.put(session)

    @contextmanager
    def reader(self) -> Iterator[Session]:
        """Wait for a reader. One that was left in mid-result cannot be used again, so that ends the snapshot."""
        session = self._next_idle()
        try:
            yield session
        except MySqlError as error:
            if error.code in LOST and not self._released.is_set():
                self.interruption = "lost a session"
                self.release()
            raise
        except (GeneratorExit, KeyboardInterrupt):
            self.release()
            raise
        finally:
            self._idle.put(session)

    def _next_idle(self) -> Session:
        while not self._released.is_set():
            with suppress(queue.Empty):
                return self._idle.get(timeout=_LOOK_EVERY_SECONDS)
        raise RunError(f"the {self._role}'s snapshot has ended: {self.interruption or 'see `snapshot_timeout`'}")

    def release(self) -> None:
        """End the readers from inside the server, since a query goes on after its client has hung up."""
        self._released.set()
        with self._turn:
            watcher, readers, self._watcher, self._readers = self._watcher, self._readers, None, []
            idle = list(self._drained())
            for each in idle:
                each.close()
            if busy := [each for each in readers if each not in idle]:
                self._kill(busy, watcher)
            if watcher:
                watcher.close()

    def _drained(self) -> Iterator[Session]:
        with suppress(queue.Empty):
            while True:
                yield self._idle.get_nowait()

    def _kill(self, sessions: Sequence[Session], watcher: Session | None) -> None:
        """Another server behind the same address would have other people's sessions under these ids."""
        with suppress(RunError):
            killer = watcher if watcher and self.interruption != "lost a session" else Session(self._role, self._config)
            for each in (each for each in sessions if each.server == killer.server):
                with suppress(RunError):
                    killer.ask(f"KILL {each.id}")
            killer.close()
