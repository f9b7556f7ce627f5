"""Reads a Databricks SQL warehouse through its own driver. A Delta table is pinned at its newest version."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from databricks import sql

from tieout.connectors.connection import Row
from tieout.connectors.copied.driver import BATCH_ROWS, Driver
from tieout.connectors.copied.product import Product
from tieout.connectors.databricks import DatabricksConfig
from tieout.connectors.snapshot import Table
from tieout.control.references import latest
from tieout.model.plan import Family
from tieout.runtime.parcel import here

_PRODUCT = Product(
    "databricks",
    text="CAST({0} AS STRING)",
    texts={Family.INSTANT: "CONCAT(CAST({0} AS STRING), 'Z')", Family.JSON: "TO_JSON({0})"},
    double="CAST({0} AS DOUBLE)",
    timestamp="TIMESTAMP_NTZ '{0}'",
    instant="TIMESTAMP '{0}+00:00'",
    first_rows="{0} LIMIT {1}",
    one_row="(SELECT 1 AS n) tieout_one",
    type_names={"timestamp": "timestamptz", "variant": "json"},
)
_POLICIES = {"Row Filter": "a row filter", "# Column Masks": "a column mask"}


class DatabricksDriver(Driver):
    product = _PRODUCT

    def __init__(self, settings: DatabricksConfig) -> None:
        self._settings, self._host, self._at = settings, settings.host.removeprefix("https://").rstrip("/"), ""
        self.address = "/".join(filter(None, [f"databricks://{self._host}", settings.catalog, settings.schema_]))
        self.exempt = settings.exempt_from_policies or ()
        self._connection: Any = None

    def open(self) -> None:
        settings, (host, _, port) = self._settings, self._host.partition(":")
        self._connection = self._connection or sql.connect(
            host,
            settings.http_path,
            latest(settings.token),
            catalog=settings.catalog,
            schema=settings.schema_,
            session_configuration={"timezone": "UTC", "ansi_mode": "true", "use_cached_result": "false"},
            user_agent_entry="tieout",
            enable_telemetry=False,
            _port=int(port or 443),
            _tls_trusted_ca_file=settings.sslrootcert and str(here(Path(settings.sslrootcert))),
            _retry_stop_after_attempts_count=5,
        )

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def pin(self, table: str | None) -> dict[str, object]:
        """A view has no history, and a table with a row filter or a mask allows no time travel."""
        with suppress(sql.ServerOperationError):
            if table:
                version = int(self.query(f"DESCRIBE HISTORY {table} LIMIT 1")[0][0])
                self.query(f"SELECT 1 FROM {table} VERSION AS OF {version} LIMIT 1")
                self._at = f" VERSION AS OF {version}"
                return {"time_travel": True, "version": version}
        return {"time_travel": False}

    def at_the_moment(self, relation: str) -> str:
        return relation + self._at

    def columns(self, select: str, table: Sequence[str] = ()) -> list[tuple[str, str]]:
        return [(name, declared) for name, declared, *_ in self.query(f"DESCRIBE QUERY {select}")]

    def query(self, statement: str) -> list[Row]:
        return [tuple(row.values()) for table in self._tables(statement) for row in table.to_pylist()]

    def batches(self, select: str, schema: pa.Schema) -> Iterator[pa.Table]:
        return self._tables(select)

    def definition(self, table: Sequence[str]) -> str | None:
        return self._described(table).get("View Text")

    def hiding(self, table: Sequence[str]) -> str | None:
        return next((_POLICIES[label] for label in self._described(table) if label in _POLICIES), None)

    def tables(self) -> list[Table]:
        schemas = [self._settings.schema_] if self._settings.schema_ else [row[0] for row in self.query("SHOW SCHEMAS")]
        rows = (row for name in schemas for row in self.query(f"SHOW TABLES IN {self.product.quote(name)}"))
        return sorted(Table(schema, name) for schema, name, is_temporary, *_ in rows if not is_temporary)

    def _described(self, table: Sequence[str]) -> dict[str, str]:
        try:
            rows = self.query(f"DESCRIBE TABLE EXTENDED {'.'.join(map(self.product.quote, table))}")
        except sql.ServerOperationError as error:
            if "TABLE_OR_VIEW_NOT_FOUND" not in str(error):  # as the name of a WITH clause is not
                raise
            rows = []
        return {label.strip(): text for label, text, *_ in rows}

    def _tables(self, statement: str) -> Iterator[pa.Table]:
        with self._connection.cursor() as cursor:
            cursor.execute(statement)
            while len(table := cursor.fetchmany_arrow(8 * BATCH_ROWS)):
                yield table
