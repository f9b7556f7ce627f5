"""DuckDB, opened at its first use, and how the embedded engine shares out its memory."""

import os
import tempfile
import threading
from typing import TYPE_CHECKING

from tieout.model.totals import Width
from tieout.runtime.memory import memory_limit

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PART_BYTES = 64 * 2**20
_COPIES = 8  # of a part, which a worker may hold while it joins, explains and writes it


class LazyDuck:
    """A DuckDB that starts on first use. It can reach no file and no network: rows come and go as Arrow."""

    def __init__(self, whole: "LazyDuck | None" = None, among: int = 1) -> None:
        self._whole, self._memory = whole, memory_limit() // among
        self.part_bytes = min(_PART_BYTES, self._memory // (4 * _COPIES))
        self.workers = min(os.cpu_count() or 1, self._memory // (2 * _COPIES * self.part_bytes))
        self.width = Width()  # of the rows that are being compared
        self._connection: DuckDBPyConnection | None = None
        self._turn = threading.Lock()

    def share(self, among: int) -> "LazyDuck":
        """The same database, for one of so many controls that run at once."""
        return LazyDuck(self, among)

    @property
    def version(self) -> str:
        with self.cursor() as cursor:
            return str(cursor.execute("SELECT version()").fetchall()[0][0]).lstrip("v")

    def cursor(self) -> "DuckDBPyConnection":
        """A connection for one thread. The caller closes it."""
        if self._whole:
            return self._whole.cursor()
        with self._turn:
            if self._connection is None:
                self._connection = self._connect()
            return self._connection.cursor()

    def _connect(self) -> "DuckDBPyConnection":
        import duckdb

        self._spill = tempfile.TemporaryDirectory(prefix="tieout-")
        config = {"memory_limit": f"{self._memory // 2}B", "temp_directory": self._spill.name}
        off = ("autoinstall_known_extensions", "autoload_known_extensions")
        connection = duckdb.connect(config={**config, **dict.fromkeys(off, "false")})
        connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
        connection.execute("SET GLOBAL max_expression_depth = 10000; SET GLOBAL enable_external_access = false")
        return connection
