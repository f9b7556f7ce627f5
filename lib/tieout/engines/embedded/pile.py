"""Small tables, gathered until they are worth working on."""

import threading
from collections import defaultdict

import pyarrow as pa


class TableBuffer:
    """Each row that is added comes back once: from `add`, or else from `rest`. Several threads may add at once."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._turn = most_bytes, threading.Lock()
        self._tables: dict[pa.Schema, list[pa.Table]] = defaultdict(list)

    def add(self, table: pa.Table) -> list[pa.Table]:
        with self._turn:
            if table.num_rows:
                self._tables[table.schema].append(table)
            full = sum(each.nbytes for tables in self._tables.values() for each in tables) >= self._most_bytes
            return self.rest() if full else []

    def rest(self) -> list[pa.Table]:
        taken, self._tables = self._tables, defaultdict(list)
        return [pa.concat_tables(tables) for tables in taken.values()]
