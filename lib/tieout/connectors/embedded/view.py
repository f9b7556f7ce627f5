"""A side as an Arrow dataset that DuckDB queries."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from tieout.connectors.connection import Row
from tieout.connectors.embedded.columns import column_type
from tieout.connectors.embedded.deleted_rows import WithoutDeletedRows
from tieout.connectors.embedded.files import files_of
from tieout.connectors.snapshot import SideSql, Stream
from tieout.connectors.view import Loadable, View
from tieout.errors import NeedsSparkError, RunError
from tieout.model.plan import ColumnType, Family, Role
from tieout.runtime.duck import LazyDuck
from tieout.runtime.location import Location
from tieout.sql.engines.duck import DuckDB
from tieout.sql.engines.where import translated

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from pyarrow.dataset import Dataset

_RESERVED = {"__filename", "__fragment_index", "__batch_index", "__last_in_fragment"}  # by pyarrow's scans


class DuckView(View):
    dialect = DuckDB()

    def __init__(self, role: Role, name: str, duck: LazyDuck) -> None:
        self._role, self.name, self._duck = role, name, duck
        self._dataset: Dataset | None = None
        self._attached: dict[str, Dataset] = {}
        self._renaming: str | None = None
        self._types: dict[str, ColumnType] = {}

    def register(self, side: Loadable) -> SideSql:
        if side.named.event_log:
            raise NeedsSparkError(f"{self._role}.arrived_at names a table of Spark's")
        files = side.files()
        dataset, names = files.dataset, files.names or files.dataset.schema.names
        if not all(names) or _RESERVED & set(names) or len({name.casefold() for name in names}) < len(names):
            raise NeedsSparkError(f"the {self._role} has columns that DuckDB would give other names")
        fields = dict(zip(names, dataset.schema, strict=True))
        if wide := [name for name, field in fields.items() if pa.types.is_decimal256(field.type)]:
            raise NeedsSparkError(f"DuckDB cannot hold the {self._role}'s column {wide[0]}")
        self._types = {name: column_type(field) for name, field in fields.items()}
        schema = pa.schema(map(_as_queried, dataset.schema))  # to which a scan casts each file's columns
        dataset = type(dataset)(list(dataset.get_fragments()), schema, dataset.format, dataset.filesystem)
        self._dataset = WithoutDeletedRows(dataset, files.kept) if files.kept else dataset
        quote = self.dialect.quote
        renamed = (f"{quote(field.name)} AS {quote(name)}" for name, field in fields.items())
        self._renaming = ", ".join(renamed) if files.names else None
        where = side.named.where and translated(side.named.where, self._types, f"{self._role}.where")
        return replace(side.named, where=where)

    def attach(self, name: str, folder: Location, schema: pa.Schema) -> None:
        self._attached[name] = files_of(folder, folder.parquet_files(), schema).dataset

    def release(self) -> None:
        self._dataset, self._attached = None, {}

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        """A stored column has the type that Spark gives it."""
        with self._cursor(sql) as cursor:
            fields = cursor.sql(f"{sql} LIMIT 0").to_arrow_table().schema
        return [(field.name, self._types.get(field.name) or column_type(field)) for field in fields]

    def execute(self, sql: str) -> list[Row]:
        with self._cursor(sql) as cursor:
            return cursor.sql(sql).fetchall()

    def streams(self, selects: Sequence[str]) -> list[Stream]:
        def stream() -> Iterator[pa.RecordBatch]:
            for select in selects:
                with self._cursor(select) as cursor:
                    yield from cursor.sql(select).to_arrow_reader(self._duck.width.batch_rows)

        return [stream]

    @contextmanager
    def _cursor(self, sql: str) -> Iterator["DuckDBPyConnection"]:
        if self._dataset is None and not self._attached:
            raise RunError(f"the {self._role} was closed")
        with self._duck.cursor() as cursor:
            for name in [name for name in list(self._attached) if name in sql]:
                cursor.register(name, self._attached[name])
            if self._dataset is not None:
                renamed = cursor.from_arrow(self._dataset).project(self._renaming) if self._renaming else None
                cursor.register(self.name, self._dataset if renamed is None else renamed)
            yield cursor


def _as_queried(field: pa.Field) -> pa.Field:
    if column_type(field).family in (Family.INSTANT, Family.TIMESTAMP):
        return field.with_type(pa.timestamp("us", field.type.tz))
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
