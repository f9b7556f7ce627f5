"""Databases and an evidence store in memory, for tests of rules. All the code between them is the product's own."""

import io
import re
from collections import defaultdict
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

import duckdb

from support.tables import PostgresTables
from tieout.connectors import registry
from tieout.connectors.connection import Connection
from tieout.connectors.definitions import names_in
from tieout.connectors.embedded.columns import column_type
from tieout.connectors.relation import Relation
from tieout.connectors.side import Side
from tieout.connectors.snapshot import SideSql, Snapshot
from tieout.errors import ControlError, EvidenceError
from tieout.evidence.records.coverage import System
from tieout.evidence.store import Store, StoredObject
from tieout.model.period import now
from tieout.sql.engines.duck import DuckDB

_SERIES = r"(SELECT unnest(generate_series(\1))::int AS \2)"


class MemoryServer:
    """It answers for PostgreSQL's two databases, `source` and `target`. Each is a schema of one DuckDB."""

    def __init__(self):
        self.ahead = timedelta()  # of this machine's clock
        self._duck = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self._duck.execute("SET GLOBAL TimeZone = 'UTC'; CREATE SCHEMA source; CREATE SCHEMA target")
        # For the script of `tieout repair`, which is written for PostgreSQL.
        self._duck.execute("CREATE MACRO target.trim_scale(x) AS regexp_replace(x::TEXT, '[.]0*$|([.].*?)0+$', '\\1')")

    def url(self, database):
        return f"postgresql://tester@127.0.0.1:9/{database}"

    def session(self, database):
        session = self._duck.cursor()
        session.execute(f"USE {database}").fetchall()
        return session

    def sql(self, database, statement, parameters=None):
        # PostgreSQL names the series' column after its alias, and makes it an int.
        statement = re.sub(r"generate_series\(([^()]*)\) (\w+)\b(?!\()(?<! AS)", _SERIES, statement)
        with self.session(database) as session:
            return session.execute(statement.replace("%s", "?") if parameters else statement, parameters).fetchall()

    def tables(self, database):
        return PostgresTables(self, database)


class _Connection(Connection):
    dialect = DuckDB()
    takes_threads = False


class _Snapshot(Snapshot):
    def __init__(self, memory, database, role, named):
        super().__init__(role, named)
        self._memory, self._database, self._session = memory, database, None

    def pin(self):
        self._session = self._memory.server.session(self._database)
        self.execute("BEGIN")
        self.describe(f"SELECT * FROM {self.named.relation}")  # which fixes its moment
        self.identity = self._database
        self.system = System(identity=self._database, table=self.named.relation if self.named.is_table else None)
        self.record(snapshot="in memory", taken_at=now() + self._memory.server.ahead)

    def release(self):
        if self._session:
            self._session.close()

    def describe(self, sql):
        try:
            fields = self._session.sql(f"{sql} LIMIT 0").to_arrow_table().schema
        except duckdb.Error as error:
            raise ControlError(f"the {self.role} says: {error}") from None
        return [(field.name, column_type(field)) for field in fields]

    def definitions_in(self, sql):
        names = [table[-1].name for table in names_in(sql, "duckdb")[0]]
        views = "SELECT view_name, sql FROM duckdb_views() WHERE schema_name = ? AND view_name IN ?"
        return dict(self._session.execute(views, [self._database, names]).fetchall())

    def execute(self, sql):
        return self._session.execute(sql).fetchall()

    def streams(self, selects):
        tables = [self._session.sql(select).to_arrow_table() for select in selects]
        return [lambda: (batch for table in tables for batch in table.to_batches())]

    def frame(self, spark, selects):
        raise AssertionError("a table in memory has no place on Spark")


class MemoryStore(Store):
    def __init__(self, location, memory):
        self.location, self._objects, self._memory = location, memory.stores[location], memory

    def preflight(self):
        """Memory is always there."""

    def try_write(self):
        return "it is in memory"

    def listing(self, prefix=""):
        return {path: StoredObject() for path in self._objects if path.startswith(prefix)}

    def open(self, path, version_id=None):
        if path not in self._objects:
            raise EvidenceError("it is missing")
        return io.BytesIO(self._objects[path])

    def _create(self, path, body, sha256, size):
        self._memory.before_writing(path)
        if path in self._objects:
            return None
        self._objects[path] = body.read()
        return StoredObject()


class Memory:
    """`before_writing` is called with the path of each object that is about to be stored."""

    def __init__(self):
        self.server, self.stores = MemoryServer(), defaultdict(dict)
        self.before_writing = lambda path: None

    @contextmanager
    def serving(self):
        """Within this block, each `postgres` side and each evidence folder is in memory."""
        with patch("tieout.diff.pair.open_side", self._side), patch("tieout.runtime.evidence._store", self._store):
            yield self

    def _side(self, settings, opening):
        if settings.type != "postgres":
            return registry.open_side(settings, opening)
        database, connection = settings.address.url.rpartition("/")[2], _Connection()
        snapshot = _Snapshot(self, database, opening.role, SideSql.of(opening.role, settings, connection.dialect))
        return Side(f"memory/{database}", connection, snapshot, Relation(settings, connection.dialect, snapshot))

    def _store(self, policy):
        return MemoryStore(f"{policy.output.evidence}/{policy.control_id}", self)
