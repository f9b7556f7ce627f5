"""Keeps a side's reading sessions between its queries, since a login costs more than most of those do."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg2
from psycopg2.extensions import connection as Session  # noqa: N812
from psycopg2.extensions import cursor as Cursor  # noqa: N812

_FRESH_SECONDS = 5  # after that, something on the way may have dropped it in silence


class Readers:
    """An idle session is in no transaction. A new one is opened only while none is idle, so the cap holds for both."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._idle: list[tuple[Session, float]] = []
        self._reading = 0
        self._keeps, self._handed_over = True, False

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Mark the time in which this process may be opening or using a session."""
        with self._turn:
            self._reading += 1
        try:
            yield
        finally:
            with self._turn:
                self._reading -= 1

    @contextmanager
    def session(self, connect: Callable[[], Session], opening: str) -> Iterator[Cursor]:
        """A cursor on which `opening` has begun a transaction."""
        reused = self._reused(opening)
        connection = reused or connect()
        try:
            cursor = connection.cursor()
            if not reused:
                cursor.execute(opening)
            yield cursor
            cursor.execute("ROLLBACK")
        except BaseException:
            connection.close()
            raise
        with self._turn:
            self._idle.append((connection, time.monotonic())) if self._keeps else connection.close()

    def close_idle(self) -> None:
        """Makes room for a session of another driver."""
        with self._turn:
            while self._idle:
                self._idle.pop()[0].close()

    def hand_over(self) -> None:
        """Stop keeping sessions, since Spark's tasks may open their own at any time from now on."""
        self._keeps, self._handed_over = False, True
        self.close_idle()

    def close(self) -> bool:
        """Returns whether it is sure that no session is left, and that none is being opened."""
        self._keeps = False
        self.close_idle()
        with self._turn:
            return not (self._reading or self._handed_over)

    def _reused(self, opening: str) -> Session | None:
        while True:
            with self._turn:
                if not self._idle:
                    return None
                connection, since = self._idle.pop()
            try:
                if time.monotonic() - since < _FRESH_SECONDS:
                    connection.cursor().execute(opening)
                    return connection
            except psycopg2.Error:  # if the fault is not this session's, a new one will meet it too
                pass
            connection.close()
