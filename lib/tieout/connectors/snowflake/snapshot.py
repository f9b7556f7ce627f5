"""A Snowflake table or query as a side: small queries through the Python connector, rows through Spark's."""

import hashlib
import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import reduce
from typing import TYPE_CHECKING, Any

from tieout.connectors.side import Row, Side, described, relation_of
from tieout.connectors.snowflake.connection import connect, connector_options
from tieout.connectors.snowflake.dialect import Snowflake, column_type
from tieout.control.sides import SnowflakeConfig
from tieout.errors import ControlError, RunError, TieoutError
from tieout.model.hints import with_hint
from tieout.model.plan import ColumnType, Kind, Role
from tieout.model.scope import Scope
from tieout.runtime.spark import Engine
from tieout.sql import statements
from tieout.sql.reading import Reading
from tieout.sql.user_sql import name_parts

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

log = logging.getLogger(__name__)
_STATEMENT_BYTES = 900_000
# One for the process: the Spark connector keeps a session open for each set of options that it has seen.
_TAG = f"tieout-{uuid.uuid4().hex[:12]}"


class SnowflakeSide(Side):
    dialect = Snowflake()
    fingerprints = True
    readers = 4

    def __init__(self, role: Role, config: SnowflakeConfig, engine: Engine) -> None:
        super().__init__(
            role, config, engine, f"snowflake://{config.account}/{config.database}/{config.table or '(query)'}"
        )
        self._config = config
        self._connection: Any = None
        self._at = ""
        self._parameters = {
            "TIMEZONE": "UTC",
            "QUERY_TAG": _TAG,
            "STATEMENT_TIMEOUT_IN_SECONDS": int(config.statement_timeout.total_seconds()),
            "ABORT_DETACHED_QUERY": True,
            "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
            "TIMESTAMP_INPUT_FORMAT": "AUTO",
            "DATE_INPUT_FORMAT": "AUTO",
            "ROWS_PER_RESULTSET": 0,
        }
        self.relation = relation_of(config.table, config.query, self.dialect, role)
        self._tables = [name for name in (config.table and self.relation, self.event_log_table()) if name]
        self._created: list[str] = []

    def prepare(self, cutoff: datetime | None) -> None:
        self._connection = connect(self._config, self._parameters)

    def pin(self) -> None:
        self._connection = self._connection or connect(self._config, self._parameters)
        self._created = self._creation_times()
        clock = "TO_CHAR(CONVERT_TIMEZONE('UTC', CURRENT_TIMESTAMP()), 'YYYY-MM-DD HH24:MI:SS.FF3')"
        account, region, moment = self._execute(f"SELECT CURRENT_ACCOUNT(), CURRENT_REGION(), {clock}")[0]
        self.identity = f"Snowflake account {account} in {region}"
        self.read_point = {"query_tag": self._parameters["QUERY_TAG"], "taken_at": f"{moment.replace(' ', 'T')}Z"}
        self.read_point["relations_sha256"] = hashlib.sha256(repr(self._created).encode()).hexdigest()
        self.describe(f"SELECT * FROM {self.relation}")
        at = f" AT(TIMESTAMP => '{moment} +00:00'::TIMESTAMP_TZ)"
        try:
            if not self._config.table:
                raise RunError("a query cannot be read at a past moment")
            for table in filter(None, (self.relation, self.event_log_table())):
                self._execute(f"SELECT 1 FROM {table}{at} LIMIT 1")
        except RunError as error:
            log.warning("the %s is not pinned, so it is watched for changes: %s", self.role, error)
            self.read_point |= {"time_travel": False, "reason": str(error)}
        else:
            self._at = at
            self.relation += at
            self.read_point["time_travel"] = True

    def _creation_times(self) -> list[str]:
        """These tell a table from one that has taken its name, whose past Time Travel would read just as well."""
        times = []
        for table in self._tables:
            *place, name = name_parts(table)
            within = ".".join(map(self.dialect.quote, place))
            with self._cursor(wrong_sql=True) as cursor:
                found = cursor.execute(f"SHOW OBJECTS LIKE {self.dialect.string(name)} IN SCHEMA {within}").fetchall()
            times += [str(created) for created, listed, *_ in found if listed == name]
        return times

    def confirm(self) -> None:
        if self._creation_times() != self._created:
            raise RunError(f"the {self.role}'s table was swapped or replaced while it was read")

    def interruption(self, cause: str) -> str | None:
        with suppress(TieoutError):
            if self._created and self._creation_times() != self._created:
                return "found that its table was swapped or replaced"
        return None

    def pinned_table(self, name: str) -> str:
        return name + self._at

    @contextmanager
    def unchanged(self, reading: Reading, scope: Scope) -> Iterator[None]:
        if self._at:
            yield
            self.confirm()
            return
        witness = reading.select(f"COUNT(*), HASH_AGG({', '.join(statements.row_columns(reading).values())})", scope)
        before = self.query(witness)
        try:
            yield
        except RunError:
            self._confirm(witness, before)  # a change explains a miscount better than the miscount does
            raise
        self._confirm(witness, before)

    def _confirm(self, witness: str, before: list[Row]) -> None:
        self.read_point["changed"] = self.query(witness) != before
        if self.read_point["changed"]:
            raise RunError(
                f"the {self.role} changed while it was read, and has no Time Travel: run again when its load is done"
            )

    def release(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Exception):
                connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(connection.session_id)})")
            connection.close()

    def describe(self, sql: str) -> dict[str, ColumnType]:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        with self._cursor(wrong_sql=True) as cursor:
            fields = cursor.describe(f"{sql} LIMIT 0")
        return described(
            self.role,
            [
                (f.name, column_type(FIELD_ID_TO_NAME[f.type_code], f.internal_size, f.precision, f.scale, True))
                for f in fields
            ],
        )

    def _execute(self, sql: str) -> list[Row]:
        with self._cursor() as cursor:
            return list(cursor.execute(sql).fetchall())

    def read(self, reading: Reading, scopes: Sequence[Scope], extra: dict[str, str], limit: int = 0) -> "DataFrame":
        """Snowflake has no integer type: a BIGINT reaches Spark as a decimal of 38 digits."""
        frame = super().read(reading, scopes, extra, limit)
        whole = [reading.plan.slot(column) for column in reading.plan.columns if column.kind is Kind.INTEGER]
        types = dict.fromkeys(whole, "long") | ({"late": "int"} if reading.late else {})
        return frame.withColumns({name: frame[name].cast(kind) for name, kind in types.items()})

    def _load(self, selects: Sequence[str]) -> "DataFrame":
        queries = [selects[0]]
        for select in selects[1:]:
            if len(queries[-1].encode()) + len(select.encode()) < _STATEMENT_BYTES:
                queries[-1] += f" UNION ALL {select}"
            else:
                queries.append(select)
        options = connector_options(self._config, self._parameters)
        frames = [
            self.engine.spark.read.format("net.snowflake.spark.snowflake").options(**options, query=query).load()
            for query in queries
        ]
        return reduce(lambda left, right: left.union(right), frames)

    @contextmanager
    def _cursor(self, *, wrong_sql: bool = False) -> Iterator[Any]:
        from snowflake.connector import Error, ProgrammingError

        if self._connection is None:
            raise RunError(f"the {self.role}'s session was closed")
        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except Error as error:
            wrong = (
                wrong_sql and isinstance(error, ProgrammingError) and (error.sqlstate or "").startswith(("42", "02"))
            )
            raise (ControlError if wrong else RunError)(
                with_hint(f"the {self.role} says: {' '.join(str(error).split())}")
            ) from None
