"""The same table in each kind of side. Types are given as PostgreSQL's, and values as text."""

import csv
import json
import re
import uuid
from contextlib import closing, suppress
from datetime import date, datetime, time
from decimal import Decimal

import psycopg2
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

from tieout.connectors.snowflake.connection import connect
from tieout.control.logins import SnowflakeLogin


def new_name():
    return f"t_{uuid.uuid4().hex[:12]}"


def base_type(declared):
    return re.match(r"[a-z0-9]+(\[\])?", declared)[0]


class PostgresTables:
    def __init__(self, server, database):
        self.server, self.database, self._made = server, database, []

    def holds(self, declared, value):
        return True

    def sql(self, statement, parameters=None):
        return self.server.sql(self.database, statement, parameters)

    def side(self, table):
        return {"type": "postgres", "url": self.server.url(self.database), "table": table}

    def drop_all(self):
        """Each login gets slower as the catalog grows. A table that a session still holds is left."""
        if self._made:
            with suppress(psycopg2.Error):
                self.sql(f"SET lock_timeout = 200; DROP TABLE IF EXISTS {', '.join(self._made)} CASCADE")

    def make(self, columns, rows):
        self._made.append(name := new_name())
        self.sql(f"CREATE TABLE {name} ({', '.join(f'{_quoted(column)} {kind}' for column, kind in columns.items())})")
        if rows:
            values = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(rows))
            self.sql(f"INSERT INTO {name} VALUES {values}", [_text(value) for row in rows for value in row])
        return self.side(name)

    def select(self, query, *then):
        """`then` are statements about the new table, which they call {}."""
        self._made.append(name := new_name())
        self.sql(
            "; ".join(
                [f"CREATE TABLE {name} AS {query}", *(statement.format(name) for statement in then), f"ANALYZE {name}"]
            )
        )
        return self.side(name)


class SnowflakeTables:
    TYPES = {  # noqa: RUF012
        "int": "NUMBER(10,0)", "bigint": "NUMBER(19,0)", "float8": "FLOAT", "text": "VARCHAR", "uuid": "VARCHAR",
        "timestamp": "TIMESTAMP_NTZ", "timestamptz": "TIMESTAMP_TZ", "bytea": "BINARY", "jsonb": "VARIANT",
        "int[]": "ARRAY", "text[]": "ARRAY",
    }  # fmt: skip

    def __init__(self, login):
        self.login = login
        self.sql(f"CREATE SCHEMA IF NOT EXISTS {login['schema']}")

    def holds(self, declared, value):
        return is_ordinary(declared, value)

    def sql(self, *statements):
        with closing(connect(SnowflakeLogin(**self.login), {"TIMEZONE": "UTC"})) as connection:
            return [connection.cursor().execute(statement).fetchall() for statement in statements][-1]

    def make(self, columns, rows):
        name = new_name()
        types = [self.TYPES.get(base_type(kind), re.sub(" (collate|primary).*", "", kind)) for kind in columns.values()]
        names = [column if re.fullmatch(r"[a-z_0-9]+", column) else _quoted(column) for column in columns]
        selects = [f"SELECT {', '.join(map(self._literal, types, row))}" for row in rows]
        inserts = [
            f"INSERT INTO {name} {' UNION ALL '.join(selects[at : at + 200])}" for at in range(0, len(selects), 200)
        ]
        self.sql(f"CREATE TABLE {name} ({', '.join(map(' '.join, zip(names, types, strict=True)))})", *inserts)
        return self.login | {"table": name}

    def drop_all(self):
        if self.login["schema"].startswith("TIEOUT_TEST_"):
            self.sql(f"DROP SCHEMA {self.login['schema']}")

    def _literal(self, kind, value):
        if value is None:
            return "NULL"
        if kind == "BINARY":
            return f"TO_BINARY('{value[2:]}', 'HEX')"
        text = json.dumps(_array(value)) if kind == "ARRAY" else str(value)
        quoted = "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
        return f"PARSE_JSON({quoted})" if kind in ("VARIANT", "ARRAY") else f"CAST({quoted} AS {kind})"


class FileTables:
    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind

    def holds(self, declared, value):
        if base_type(declared) in ("time", "jsonb"):
            return False
        # A CSV cell is empty for NULL and for empty text alike.
        return is_ordinary(declared, value) and (
            self.kind != "csv" or (value != "" and base_type(declared) not in ("bytea", "int[]", "text[]"))
        )

    def make(self, columns, rows):
        path = self.folder / f"{new_name()}.{self.kind}"
        if self.kind == "csv":
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([columns, *rows])
            return {"type": "csv", "path": str(path), "decimal_mark": "."}
        pq.write_table(arrow_table(columns, rows), path)
        return {"type": "parquet", "path": str(path)}


class DeltaTables(FileTables):
    def __init__(self, folder, catalog):
        super().__init__(folder, "delta")
        self.catalog = catalog

    def make(self, columns, rows):
        name = new_name()
        write_deltalake(self.folder / name, arrow_table(columns, rows))
        if self.catalog is None:
            return {"type": "delta", "path": str(self.folder / name)}
        self.catalog.sql(f"CREATE TABLE {name} USING delta LOCATION '{self.folder / name}'")
        return {"type": "table", "table": f"default.{name}"}


def arrow_table(columns, rows):
    arrays = {}
    for at, (name, declared) in enumerate(columns.items()):
        arrow_type, parse = _arrow_type(declared)
        arrays[name] = pa.array([None if row[at] is None else parse(str(row[at])) for row in rows], arrow_type)
    return pa.table(arrays)


def _arrow_type(declared):
    if base_type(declared) == "numeric":
        return pa.decimal128(*map(int, [*re.findall(r"\d+", declared), 0][:2])), Decimal
    return {
        "int": (pa.int32(), int),
        "bigint": (pa.int64(), int),
        "float8": (pa.float64(), float),
        "boolean": (pa.bool_(), lambda text: text.lower() == "true"),
        "date": (pa.date32(), date.fromisoformat),
        "time": (pa.time64("us"), time.fromisoformat),
        "timestamp": (pa.timestamp("us"), datetime.fromisoformat),
        "timestamptz": (pa.timestamp("us", "UTC"), datetime.fromisoformat),
        "bytea": (pa.binary(), lambda text: bytes.fromhex(text[2:])),
        "int[]": (pa.list_(pa.int32()), _array),
        "text[]": (pa.list_(pa.string()), _array),
    }.get(base_type(declared), (pa.string(), str))


def _array(text):
    return json.loads(text.replace("{", "[").replace("}", "]").replace("NULL", "null"))


def is_ordinary(declared, value):
    """Whether engines other than PostgreSQL have the type and the value."""
    if declared in ("numeric", "money", "mood", "real", "interval", "oid", "inet", "int4range") or declared.startswith(
        "char("
    ):
        return False
    return base_type(declared) in ("float8", "text", "varchar") or not re.search("NaN|infinity|BC", str(value))


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _text(value):
    return None if value is None else str(value)
