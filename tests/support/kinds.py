"""Tables in each kind of side, by the names that tests are parametrized with."""

import os
import re
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime

import psycopg2
import pytest

from support.mysql_servers import PASSWORD, MySqlTables
from support.tables import (
    DeltaTables,
    FileTables,
    PostgresTables,
    SnowflakeTables,
    arrow_table,
    base_type,
    is_ordinary,
    new_name,
)
from tieout.connectors.copied.product import Product


def live(name):
    return pytest.param(f"live-{name}", marks=pytest.mark.live)


DATABRICKS = pytest.param("databricks", marks=pytest.mark.jvm)  # its stand-in runs on Spark
LIVE_CLOUDS = tuple(map(live, ("cockroachdb", "bigquery", "databricks")))
COPIED = ("sqlite", "sql-postgres", "sql-mariadb", "cockroachdb", "bigquery", DATABRICKS, *LIVE_CLOUDS)


def tables_of(kind, fixture, folder):
    makers = {
        "postgres": lambda: PostgresTables(fixture("postgres"), "target"),
        "mysql": lambda: MySqlTables(fixture("mysql")),
        "mariadb": lambda: MySqlTables(fixture("mariadb")),
        "snowflake": lambda: SnowflakeTables(fixture("snowflake").login),
        "live": lambda: SnowflakeTables(_live("snowflake") | {"schema": f"TIEOUT_TEST_{uuid.uuid4().hex[:8].upper()}"}),
        "delta": lambda: DeltaTables(folder, None),
        "table": lambda: DeltaTables(folder, fixture("spark")),
        "iceberg": lambda: IcebergTables(folder),
        "sqlite": lambda: SqliteTables(folder),
        "h2": lambda: H2Tables(folder, fixture("spark")),
        "sql-postgres": lambda: AnyPostgresTables(fixture("postgres"), "target"),
        "sql-mariadb": lambda: AnyMariaDbTables(fixture("mariadb")),
        "cockroachdb": lambda: CockroachTables(fixture("cockroach")),
        "bigquery": lambda: BigQueryTables(fixture("bigquery").login),
        "databricks": lambda: DatabricksTables(fixture("databricks").login),
        "live-cockroachdb": lambda: CockroachTables(_live("cockroachdb")),
        "live-bigquery": lambda: BigQueryTables(_live("bigquery")),
        "live-databricks": lambda: DatabricksTables(_live("databricks")),
    }
    return makers[kind]() if kind in makers else FileTables(folder, kind)


def _live(name):
    prefix = f"TIEOUT_LIVE_{name.upper()}_"
    login = {key.removeprefix(prefix).lower(): value for key, value in os.environ.items() if key.startswith(prefix)}
    if not login:
        pytest.skip(f"needs a {name} account: see docs/development/testing.md")
    return login | {"type": name}


def is_carried(declared, value):
    """Whether the general path takes the type and the value."""
    return is_ordinary(declared, value) and not declared.endswith("[]")


class AnyPostgresTables(PostgresTables):
    holds = staticmethod(is_carried)

    def side(self, table):
        url = self.server.url(self.database)
        jdbc = f"jdbc:postgresql://127.0.0.1:{self.server.port}/{self.database}?user=tieout&password={self.server.password}"
        return {"type": "sql", "url": url.replace(":", "+psycopg2:", 1), "jdbc_url": jdbc, "table": table}


class AnyMariaDbTables(MySqlTables):
    def side(self, table):
        place = f"//127.0.0.1:{self.server.port}/app"
        urls = {"url": f"mariadb+pymysql:{place}", "jdbc_url": f"jdbc:mariadb:{place}"}
        return {"type": "sql", **urls, "user": "tieout", "password": PASSWORD, "table": table}


class _SqlTables:
    """Makes its tables with plain statements. TYPES are its names for PostgreSQL's types."""

    TYPES = {}  # noqa: RUF012
    holds = staticmethod(is_carried)

    def __init__(self, login):
        self.login, self._made = login, []

    def make(self, columns, rows):
        self._made.append(name := new_name())
        types = [self.TYPES.get(base_type(kind), re.sub(" (collate|primary).*", "", kind)) for kind in columns.values()]
        self.sql(f"CREATE TABLE {name} ({', '.join(map(' '.join, zip(columns, types, strict=True)))})")
        if rows:
            values = (", ".join(map(self._cell, columns.values(), types, row)) for row in rows)
            self.sql(f"INSERT INTO {name} VALUES {', '.join(f'({each})' for each in values)}")
        return self.login | {"table": name}

    def _cell(self, declared, kind, value):
        if value is None:
            return "NULL"
        if declared == "timestamptz":
            value = datetime.fromisoformat(value).astimezone(UTC).isoformat(" ")
        return self.binary(value[2:]) if declared == "bytea" else self.literal(str(value), kind)

    def binary(self, digits):
        return f"X'{digits}'"

    def literal(self, text, kind):
        return f"CAST({self.string(text)} AS {kind})"

    def string(self, text):
        return "'" + text.replace("'", "''") + "'"

    def drop_all(self):
        for name in self._made:
            self.sql(f"DROP TABLE {name}")


class SqliteTables(_SqlTables):
    TYPES = {"float8": "REAL", "bytea": "BLOB", "uuid": "TEXT", "jsonb": "JSON", "timestamptz": "DATETIME"}  # noqa: RUF012

    def __init__(self, folder):
        self._file = folder / "app.db"
        super().__init__({"type": "sql", "url": "sqlite:///app.db", "jdbc_url": "jdbc:sqlite:app.db"})

    def holds(self, declared, value):
        """It keeps a decimal as a float, and has no NaN."""
        digits = re.sub(r"\D", "", str(value)).strip("0")
        too_long = base_type(declared) == "numeric" and (len(digits) > 15 or len(str(value)) > 19)
        return is_carried(declared, value) and not too_long and value not in ("NaN", "inf")

    def sql(self, statement):
        with closing(sqlite3.connect(self._file)) as connection, connection:
            return connection.execute(statement).fetchall()

    def literal(self, text, kind):
        return text if kind == "boolean" else self.string(text)


class H2Tables(_SqlTables):
    """A database of which tieout knows nothing."""

    TYPES = {"float8": "DOUBLE", "bytea": "VARBINARY", "text": "VARCHAR", "time": "TIME(6)"}  # noqa: RUF012
    TYPES |= {"timestamptz": "TIMESTAMP WITH TIME ZONE"}

    def __init__(self, folder, spark):
        self._jvm = spark._jvm
        super().__init__({"type": "sql", "jdbc_url": f"jdbc:h2:{folder}/app;NON_KEYWORDS=DAY"})

    def holds(self, declared, value):
        return is_carried(declared, value) and declared != "jsonb"

    def sql(self, statement):
        with closing(self._jvm.org.h2.Driver().connect(self.login["jdbc_url"], self._jvm.java.util.Properties())) as db:
            db.createStatement().execute(statement)


class CockroachTables(_SqlTables):
    def sql(self, statement):
        with closing(psycopg2.connect(self.login["url"].replace("cockroachdb:", "postgresql:"))) as session, session:
            session.cursor().execute(statement)

    def binary(self, digits):
        return f"decode('{digits}', 'hex')"


class BigQueryTables(_SqlTables):
    TYPES = {  # noqa: RUF012
        "float8": "FLOAT64", "bytea": "BYTES", "timestamp": "DATETIME", "timestamptz": "TIMESTAMP", "jsonb": "JSON",
        "numeric": "BIGNUMERIC", **dict.fromkeys(("text", "varchar", "uuid"), "STRING"),
    }  # fmt: skip

    def holds(self, declared, value):
        return is_carried(declared, value) and (base_type(declared) != "numeric" or len(str(value)) < 20)

    def sql(self, statement):
        from tieout.connectors.bigquery import BigQueryConfig
        from tieout.connectors.bigquery.driver import BigQueryDriver

        with closing(BigQueryDriver(BigQueryConfig(**self.login, table="any"), "target")) as driver:
            driver.open()
            driver.query(statement)

    def binary(self, digits):
        return f"FROM_HEX('{digits}')"

    def literal(self, text, kind):
        return f"PARSE_JSON({self.string(text)})" if kind == "JSON" else super().literal(text, kind)

    def string(self, text):
        return Product("bigquery").string(text)


class DatabricksTables(_SqlTables):
    TYPES = {  # noqa: RUF012
        "float8": "DOUBLE", "bytea": "BINARY", "timestamp": "TIMESTAMP_NTZ", "timestamptz": "TIMESTAMP",
        **dict.fromkeys(("text", "varchar", "uuid"), "STRING"),
    }  # fmt: skip

    def holds(self, declared, value):
        return is_carried(declared, value) and declared not in ("time", "jsonb")

    def sql(self, statement):
        from tieout.connectors.databricks import DatabricksConfig
        from tieout.connectors.databricks.driver import DatabricksDriver

        with closing(DatabricksDriver(DatabricksConfig(**self.login, table="any"))) as driver:
            driver.open()
            driver.query(statement)

    def string(self, text):
        return Product("databricks").string(text)


class IcebergTables(FileTables):
    def __init__(self, folder):
        super().__init__(folder, "iceberg")
        self.properties = {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}"}
        self.reopen().create_namespace("lake")

    def reopen(self, **properties):
        from pyiceberg.catalog import load_catalog

        self.properties |= properties
        self.catalog = load_catalog("default", **self.properties)
        return self.catalog

    def make(self, columns, rows, **options):
        name, table = f"lake.{new_name()}", arrow_table(columns, rows)
        self.catalog.create_table(name, table.schema, **options).append(table)
        return {"type": "iceberg", "catalog": self.properties, "table": name}
