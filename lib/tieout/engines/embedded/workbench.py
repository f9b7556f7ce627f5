"""Tables in DuckDB, which spills them to disk when they outgrow its memory."""

from functools import partial
from itertools import chain, islice

import pyarrow as pa

from tieout.connectors.snapshot import Stream
from tieout.diff.layout import Layout
from tieout.diff.masking import masked
from tieout.diff.read import Read
from tieout.diff.workbench import Workbench, new_name
from tieout.engines.embedded.reads import at_once, retrying, streams_of
from tieout.engines.embedded.rows import DuckRows
from tieout.runtime.duck import LazyDuck
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet

ROWS_PER_FILE = 200_000


class DuckWorkbench(Workbench):
    dialect = DuckRows.dialect

    def __init__(self, duck: LazyDuck) -> None:
        self._duck, self._cursor, self._tables = duck, duck.cursor(), set[str]()

    def load(self, layout: Layout, read: Read, mask_key: bytes | None) -> str:
        table = self.put(layout.row_schema(read.side, masked=True).empty_table())

        def insert(stream: Stream) -> None:
            with self._duck.cursor() as cursor:
                cursor.begin()  # so that a read which is cut leaves nothing
                for batch in stream():
                    masked(DuckRows.of(cursor, pa.table(batch)), layout.plan, mask_key).relation.insert_into(table)
                cursor.commit()

        streams = streams_of(read, layout.row_schema(read.side, masked=False))
        at_once([partial(retrying, partial(insert, stream)) for stream in streams], len(streams))
        return table

    def put(self, rows: pa.Table) -> str:
        self._tables.add(name := new_name())
        self._cursor.from_arrow(rows).create(name)
        return name

    def keep(self, query: str) -> str:
        self._tables.add(name := new_name())
        self._cursor.execute(f"CREATE TABLE {name} AS {query}")
        return name

    def fetch(self, query: str) -> pa.Table:
        return self._cursor.sql(query).to_arrow_table()

    def write(self, query: str, schema: pa.Schema, folder: Location) -> None:
        """Write several files, so that several workers can store and seal them."""
        size = self._duck.width.batch_rows
        tables = (pa.table(batch).select(schema.names) for batch in self._cursor.sql(query).to_arrow_reader(size))
        for number, first in enumerate(tables):
            rest = islice(tables, max(0, ROWS_PER_FILE // size - 1))
            write_parquet(folder / f"part-{number:05}-{new_name()}.parquet", schema, chain([first], rest))

    def drop(self, *tables: str) -> None:
        for name in tables:
            self._cursor.execute(f"DROP TABLE IF EXISTS {name}")
            self._tables.discard(name)

    def close(self) -> None:
        self.drop(*self._tables)
        self._cursor.close()
