"""Reads a database through SQLAlchemy."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import sqlalchemy
from sqlalchemy.exc import NoSuchModuleError, SQLAlchemyError

from tieout.connectors.connection import Row
from tieout.connectors.copied.driver import BATCH_ROWS, Driver, driver_errors, require_no_warning
from tieout.connectors.sql.products import product_of
from tieout.connectors.sql.settings import SqlConfig
from tieout.connectors.urls import product_name, require_file
from tieout.errors import ControlError

_SAMPLE_ROWS = 200
_NAMES = {bool: "boolean", int: "bigint", Decimal: "decimal", float: "float8", str: "varchar", date: "date"}
_NAMES |= {bytes: "bytea", memoryview: "bytea", time: "time", UUID: "uuid", dict: "json"}
_MYSQL_CODES = {7: "timestamp", 245: "json"}
_PACKAGES = {
    "mssql": "pyodbc",
    "oracle": "oracledb",
    "trino": "trino",
    "redshift": "sqlalchemy-redshift",
    **dict.fromkeys(("mysql", "mariadb"), "pymysql"),
}


class AlchemyDriver(Driver):
    def __init__(self, settings: SqlConfig) -> None:
        assert settings.url
        self._settings, self._url = settings, settings.url.get_secret_value()
        self.product, self.address = product_of(self._url), settings.address
        self._engine: sqlalchemy.Engine | None = None

    def open(self) -> None:
        require_file(self._url)
        settings = self._settings
        password = settings.password.get_secret_value() if settings.password else None
        try:
            url = sqlalchemy.make_url(self._url).set(username=settings.user, password=password)
            self._engine = self._engine or sqlalchemy.create_engine(url, pool_size=1, pool_pre_ping=True)
        except (NoSuchModuleError, ImportError) as error:
            package = _PACKAGES.get(product_name(self._url), "its SQLAlchemy dialect and driver")
            raise ControlError(
                f"{self.address} needs a driver ({error}): pip install {package}, and name it in the URL, as in "
                "oracle+oracledb://…"
            ) from None
        self._engine.connect().close()

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.dispose()

    def columns(self, select: str, table: Sequence[str] = ()) -> list[tuple[str, str]]:
        """A table's types come from the catalog. Most of Python's drivers describe a query too loosely, so its types
        are then those of its first values. A later value of another type stops the run."""
        rows = f"SELECT * FROM ({select}) tieout_rows"
        with self._result(f"{rows} WHERE 1 = 0") as result:
            described = list(result.cursor.description or ())
        names, listed = [str(each[0]) for each in described], self._reflected(table) if table else {}
        known = [
            listed.get(n) or listed.get(n.lower()) or self._coded(own) for n, own in zip(names, described, strict=True)
        ]
        with driver_errors(self.address, reading=True):
            first = [] if all(known) else self.query(self.product.first_rows.format(rows, _SAMPLE_ROWS))
            for at, name in enumerate(names):
                values = [row[at] for row in first if row[at] is not None]
                if not (known[at] or values) and len(first) == _SAMPLE_ROWS:
                    filled = f"{rows} WHERE {self.product.quote(name)} IS NOT NULL"
                    values = [row[at] for row in self.query(self.product.first_rows.format(filled, _SAMPLE_ROWS))]
                known[at] = known[at] or _type_of(values)
        return list(zip(names, map(str, known), strict=True))

    def _coded(self, column: Sequence[Any]) -> str | None:
        """Name a type by the driver's code for it, where its values would mislead: an instant may have no zone."""
        code = column[1]
        if self.product.sqlglot_name == "postgres" and isinstance(code, int):
            name = "CASE typtype WHEN 'e' THEN 'enum' ELSE format_type(oid, NULL) END"
            return str(self.query(f"SELECT {name} FROM pg_type WHERE oid = {code}")[0][0])
        return _MYSQL_CODES.get(code) if self.product.sqlglot_name == "mysql" else None

    def _reflected(self, table: Sequence[str]) -> dict[str, str]:
        assert self._engine
        *place, name = table
        with suppress(SQLAlchemyError, NotImplementedError), warnings.catch_warnings(action="ignore"):
            columns = sqlalchemy.inspect(self._engine).get_columns(name, ".".join(place) or None)
            return {
                each["name"]: "enum" if isinstance(own, sqlalchemy.Enum) else own.compile(self._engine.dialect)
                for each in columns
                if not isinstance(own := each["type"], sqlalchemy.types.NullType)
            }
        return {}

    def query(self, sql: str) -> list[Row]:
        with self._result(sql) as result:
            return list(map(tuple, result))

    def rows(self, select: str) -> Iterator[Sequence[Row]]:
        with self._result(select, streamed=True) as result:
            yield from result.partitions(BATCH_ROWS)

    @contextmanager
    def _result(self, sql: str, *, streamed: bool = False) -> Iterator[sqlalchemy.CursorResult[object]]:
        """Each statement has a transaction of its own, which is rolled back."""
        assert self._engine
        with self._engine.connect() as connection:
            if self.product.session:
                connection.exec_driver_sql(self.product.session)
            yield connection.exec_driver_sql(sql, execution_options={"no_parameters": True, "stream_results": streamed})
            for level, _, message in connection.exec_driver_sql(self.product.warnings) if self.product.warnings else ():
                require_no_warning(level, message)


def _type_of(values: Sequence[object]) -> str:
    """A column with no value at all is taken for text."""
    names = {
        ("timestamptz" if each.tzinfo else "timestamp_ntz")
        if isinstance(each, datetime)
        else _NAMES.get(type(each), type(each).__name__)
        for each in values
    }
    if len(names) > 1 and names <= {"bigint", "decimal", "float8"}:
        return "decimal"
    return " or ".join(sorted(names)) or "varchar"
