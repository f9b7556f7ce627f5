"""Reads CockroachDB with PostgreSQL's drivers. Each transaction is set back to one moment of the cluster's clock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

import psycopg2
import pyarrow as pa
from psycopg2.extensions import connection as Session  # noqa: N812
from psycopg2.extensions import cursor as Cursor  # noqa: N812

from tieout.connectors.cockroachdb import CockroachConfig
from tieout.connectors.connection import Row
from tieout.connectors.connector import Opening
from tieout.connectors.copied.driver import BATCH_ROWS, Driver
from tieout.connectors.copied.jdbc import JdbcDriver
from tieout.connectors.copied.product import POSTGRES_SESSION, POSTGRES_TEXTS, Product
from tieout.connectors.server import password_of, tls_of
from tieout.control.server_url import TLS_FILES
from tieout.runtime.location import Location

_NO_PRECISION = 65_535
_TYPE = "SELECT CASE WHEN typtype = 'e' THEN 'enum' ELSE typname::TEXT END FROM pg_catalog.pg_type WHERE oid = {}"
_SECURED = """SELECT 'yes' FROM pg_catalog.pg_class c, pg_catalog.pg_roles r
WHERE UPPER(c.relname) = UPPER({}) AND c.relrowsecurity AND r.rolname = current_user AND NOT r.rolbypassrls"""


class CockroachDriver(Driver):
    def __init__(self, settings: CockroachConfig, opening: Opening) -> None:
        self._settings, self._opening, self.address = settings, opening, settings.address.url
        timeout = f"SET LOCAL statement_timeout = {int(settings.statement_timeout.total_seconds() * 1000)}"
        self._session_settings = f"{POSTGRES_SESSION}; {timeout}"
        self.product = Product("postgres", "CAST({0} AS TEXT)", POSTGRES_TEXTS, session=self._session_settings)
        self.readers = 1 if opening.duck else (opening.sizes.sessions.get(opening.role) or settings.max_connections) - 1
        self.exempt = settings.exempt_from_policies or ()
        self._session: Session | None = None

    def open(self) -> None:
        address = self._settings.address
        tls: dict[str, Any] = tls_of(address)
        self._session = self._session or psycopg2.connect(
            host=address.host,
            port=address.port,
            dbname=address.database,
            user=address.user,
            password=password_of(address),
            application_name="tieout",
            client_encoding="UTF8",
            connect_timeout=15,
            **tls,
        )

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def pin(self, table: str | None) -> dict[str, object]:
        """The clock is in nanoseconds since 1970, with a logical counter after the point."""
        ((clock,),) = self.query("SELECT CAST(cluster_logical_timestamp() AS TEXT)")
        self.product.session = f"SET TRANSACTION AS OF SYSTEM TIME '{Decimal(clock):f}'; {self._session_settings}"
        taken_at = datetime.fromtimestamp(int(Decimal(clock)) // 1000 / 1e6, UTC)
        return {"time_travel": True, "taken_at": taken_at, "cluster_time": clock}

    def columns(self, select: str, table: Sequence[str] = ()) -> list[tuple[str, str]]:
        with self._cursor(f"SELECT * FROM ({select}) tieout_rows LIMIT 0") as cursor:
            fields = list(cursor.description or ())
        names = {code: self.query(_TYPE.format(code))[0][0] for code in {each.type_code for each in fields}}
        sizes = [f"({f.precision}, {f.scale})" if 0 < (f.precision or 0) < _NO_PRECISION else "" for f in fields]
        return [(each.name, names[each.type_code] + size) for each, size in zip(fields, sizes, strict=True)]

    def query(self, sql: str) -> list[Row]:
        with self._cursor(sql) as cursor:
            return cursor.fetchall()

    def rows(self, select: str) -> Iterator[Sequence[Row]]:
        with self._cursor(select, "tieout_rows") as cursor:
            yield from iter(lambda: cursor.fetchmany(BATCH_ROWS), [])

    def copy(self, selects: Sequence[str], schema: pa.Schema, folder: Location) -> None:
        if self._opening.duck:
            return super().copy(selects, schema, folder)
        address, spark = self._settings.address, self._opening.spark
        tls = {
            name: spark.on_executors(value) if name in TLS_FILES else value for name, value in tls_of(address).items()
        }
        url = f"jdbc:{replace(address, scheme='postgresql').url}?{urlencode({'ApplicationName': 'tieout', **tls})}"
        login = {name: value for name, value in (("user", address.user), ("password", password_of(address))) if value}
        jdbc = JdbcDriver(self.product, self.address, spark, url, login, self.readers, self._settings.statement_timeout)
        jdbc.driver_class = "org.postgresql.Driver"
        return jdbc.copy(selects, schema, folder)

    def hiding(self, table: Sequence[str]) -> str | None:
        return "row-level security" if self.query(_SECURED.format(self.product.string(table[-1]))) else None

    @contextmanager
    def _cursor(self, sql: str, name: str | None = None) -> Iterator[Cursor]:
        assert self._session
        try:
            self._session.cursor().execute(str(self.product.session))
            cursor = self._session.cursor(name)
            cursor.execute(sql)
            yield cursor
        finally:
            if not self._session.closed:
                self._session.rollback()
