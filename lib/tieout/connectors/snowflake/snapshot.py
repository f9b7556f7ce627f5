"""Snowflake at one Time Travel moment: small queries through the Python connector, rows through it or Spark's."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial, reduce
from typing import TYPE_CHECKING

from sqlglot import exp

from tieout.connectors.connection import Row
from tieout.connectors.connector import Opening
from tieout.connectors.definitions import names_in
from tieout.connectors.relation import Relation
from tieout.connectors.side import Side
from tieout.connectors.snapshot import SideSql, Snapshot, Stream, Table
from tieout.connectors.snowflake.connection import QUERY_TAG, SnowflakeConnection
from tieout.connectors.snowflake.dialect import SnowflakeHashing, column_type
from tieout.connectors.snowflake.policies import may_rename, policies_of
from tieout.connectors.snowflake.settings import SnowflakeConfig
from tieout.control.references import RenewableSecret
from tieout.errors import ControlError, RunError, TieoutError
from tieout.evidence.records.coverage import System
from tieout.model.plan import ColumnType, Kind
from tieout.model.scope import Scope
from tieout.runtime.spark import LazySpark
from tieout.sql import blocks, statements
from tieout.sql.blocks import Blocks, Packing
from tieout.sql.reading import Reading
from tieout.sql.user_sql import name_parts, table_name

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyspark.sql import DataFrame

log = logging.getLogger(__name__)
_STATEMENT_BYTES = 900_000
_NO_PAST = re.compile("000707|Time travel data is not available")
_TABLES = """SELECT table_schema, table_name FROM information_schema.tables
WHERE table_catalog = CURRENT_DATABASE() AND UPPER(table_schema) <> 'INFORMATION_SCHEMA' ORDER BY 1, 2"""


def snowflake_side(settings: SnowflakeConfig, opening: Opening) -> Side:
    connection = SnowflakeConnection(opening.role, settings)
    snapshot = SnowflakeSnapshot(connection, SideSql.of(opening.role, settings, connection.dialect))
    address = f"snowflake://{settings.account}/{settings.database}/{settings.table or '(query)'}"
    return Side(address, connection, snapshot, _SnowflakeRelation(settings, connection.dialect, snapshot))


class _SnowflakeRelation(Relation):
    sends_columns = True

    def blocks(self, reading: Reading, packing: Packing) -> Blocks | None:
        """A FLOAT cannot be packed, since Snowflake rounds it when it prints it."""
        if not packing.keys or any(column.kind is Kind.FLOAT for column in reading.plan.columns):
            return None
        return blocks.by_key(SnowflakeHashing(), reading, packing, 1, seek=False)

    def for_spark(self, frame: "DataFrame", reading: Reading) -> "DataFrame":
        """Snowflake has no integer type, so a BIGINT reaches Spark as a wide decimal."""
        whole = [reading.plan.slot(column) for column in reading.plan.columns if column.kind is Kind.INTEGER]
        types = dict.fromkeys(whole, "long") | ({"late": "int"} if reading.late else {})
        return frame.withColumns({name: frame[name].cast(kind) for name, kind in types.items()})


class SnowflakeSnapshot(Snapshot):
    """Where Time Travel is not available, it hashes the rows before and after they are read instead."""

    def __init__(self, connection: SnowflakeConnection, named: SideSql) -> None:
        super().__init__(connection.role, named)
        self._connection = connection
        self._tables = [name for name in (named.relation if named.is_table else None, named.event_log) if name]
        self._created: list[str] = []
        self._at = ""

    def prepare(self, cutoff: datetime | None) -> None:
        self._connection.open()

    def pin(self) -> None:
        self._connection.open()
        self._created = self._creation_times()
        clock = "TO_CHAR(CONVERT_TIMEZONE('UTC', CURRENT_TIMESTAMP()), 'YYYY-MM-DD HH24:MI:SS.FF3')"
        account, region, moment = self.execute(f"SELECT CURRENT_ACCOUNT(), CURRENT_REGION(), {clock}")[0]
        self.identity = f"Snowflake account {account} in {region}"
        self.system = System(identity=self.identity, table=self._tables[0] if self.named.is_table else None)
        created = hashlib.sha256(repr(self._created).encode()).hexdigest()
        self.record(query_tag=QUERY_TAG, taken_at=f"{moment.replace(' ', 'T')}Z", relations_sha256=created)
        self.describe(f"SELECT * FROM {self.named.relation}")
        at = f" AT(TIMESTAMP => '{moment} +00:00'::TIMESTAMP_TZ)"
        try:
            if not self.named.is_table:
                raise RunError("a query cannot be read at a past moment")
            for table in self._tables:
                self.execute(f"SELECT 1 FROM {table}{at} LIMIT 1")
        except RunError as error:
            log.warning("the %s is not pinned, so it is watched for changes: %s", self.role, error)
            self.record(time_travel=False, reason=str(error))
        else:
            self._at = at
            self.record(time_travel=True)

    def at_the_moment(self, table: str) -> str:
        return table + self._at

    def confirm(self) -> None:
        if self._creation_times() != self._created:
            raise RunError(f"the {self.role}'s table was swapped or replaced while it was read")

    def interruption(self, cause: str) -> str | None:
        with suppress(TieoutError):
            if self._created and self._creation_times() != self._created:
                return "found that its table was swapped or replaced"
        # A view is read by its current definition, so a table that was rebuilt under it has no past at that moment.
        return "found that a table under it was rebuilt" if self._at and _NO_PAST.search(cause) else None

    @contextmanager
    def unchanged(self, reading: Reading, scope: Scope) -> Iterator[None]:
        if self._at:
            yield
            self.confirm()
            return
        witness = reading.select(f"COUNT(*), HASH_AGG({', '.join(statements.row_columns(reading).values())})", scope)
        with self.watched(witness, "has no Time Travel"):
            yield

    def definitions_in(self, sql: str) -> dict[str, str]:
        """A secure view and a function do not show their text, so the time of their creation stands for it."""
        dialect, found = self._connection.dialect, {}
        tables, functions = names_in(sql, "snowflake")
        for table in tables:
            for row in self._views_named(_stored(table)):
                found[".".join(map(str, (row[3], row[4], row[1])))] = row[7] or str(row[0])
        for name in functions:
            rows = self._shown(f"SHOW USER FUNCTIONS LIKE {dialect.string(name)} IN ACCOUNT")
            found |= {f"{name}()": repr(sorted(str(row[0]) for row in rows))} if rows else {}
        return found

    def require_unhidden(self, expressions: Sequence[str]) -> None:
        """Behind a view or in a query, a masked column counts if any of their SQL names it or may rename it."""
        config, dialect = self._connection.config, self._connection.dialect
        session = name_parts(table_name(f"{config.database}.{config.schema_}", dialect, f"{self.role}.database"))

        def whole(parts: Sequence[str], place: Sequence[str] = session) -> tuple[str, ...]:
            return (*place[: 3 - len(parts)], *parts)

        setting = f"{self.role}.exempt_from_policies"
        exempt = {whole(name_parts(table_name(name, dialect, setting))) for name in config.exempt_from_policies or ()}
        texts = [f"SELECT {', '.join(expressions)} FROM {self.origin} WHERE {self.named.where or 'TRUE'}"]
        tables = [whole(_stored(parts)) for parts in names_in(texts[0], "snowflake")[0]]
        for table in tables:  # which grows
            for row in self._views_named(table):
                texts.append(str(row[7]))
                inner = {whole(_stored(parts), table[:2]) for parts in names_in(texts[-1], "snowflake")[0]}
                tables += sorted(inner.difference(tables))
        sql, renames = " ".join(texts).upper(), any(map(may_rename, texts))
        for table in (table for table in tables if table not in exempt):
            policies = policies_of(table, self._shown)
            if policies is None and table in map(whole, map(name_parts, self._tables)):
                raise RunError(
                    f"the {self.role}'s role may not read the definition of {'.'.join(table)}, so a policy could hide "
                    f"its rows unseen. If none does, name the table in `{setting}`"
                )
            for policy in policies or ():
                name = policy.column and re.escape(policy.column.upper())
                if name and not renames and not re.search(rf"(?<![\w$]){name}(?![\w$])", sql):
                    continue
                harm = f"may mask {policy.column}" if policy.column else "may hide rows"
                raise RunError(
                    f"the {self.role}'s {policy.table} has a {policy.kind} policy, which {harm}, so a pass would prove "
                    f"nothing. Have the policy show this role everything, and then name the table in `{setting}`"
                )

    def _views_named(self, table: Sequence[str]) -> list[Row]:
        dialect, (*place, name) = self._connection.dialect, table
        within = f"SCHEMA {'.'.join(map(dialect.quote, place))}" if place else "DATABASE"
        return self._shown(f"SHOW VIEWS LIKE {dialect.string(name)} IN {within}")

    def _shown(self, show: str) -> list[Row]:
        """A view may read a schema that the role cannot see."""
        try:
            return self.execute(show, wrong_sql=True)
        except ControlError:
            return []

    def tables(self) -> list[Table]:
        self._connection.open()
        return [Table(*row) for row in self.execute(_TABLES)]

    def warnings(self) -> list[str]:
        token = self._connection.config.token
        fixed = token and not isinstance(token, RenewableSecret)
        return [f"the {self.role}'s OAuth token cannot be renewed, so a run that outlasts it fails"] if fixed else []

    def release(self) -> None:
        self._connection.close()

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        with self._connection.cursor(wrong_sql=True) as cursor:
            fields = cursor.describe(f"{sql} LIMIT 0")
        return [
            (f.name, column_type(FIELD_ID_TO_NAME[f.type_code], f.internal_size, f.precision, f.scale, True))
            for f in fields
        ]

    def execute(self, sql: str, *, wrong_sql: bool = False) -> list[Row]:
        with self._connection.cursor(wrong_sql=wrong_sql) as cursor:
            cursor.execute(sql)
            return [tuple(row) for row in cursor.fetchall()]

    def frame(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        options = self._connection.spark_options()
        frames = [
            spark.session.read.format("net.snowflake.spark.snowflake").options(**options, query=query).load()
            for query in _unions(selects)
        ]
        return reduce(lambda left, right: left.union(right), frames)

    def streams(self, selects: Sequence[str]) -> list[Stream]:
        def read(query: str) -> Iterator["RecordBatch"]:
            with self._connection.cursor() as cursor:
                cursor.execute(query)
                for table in cursor.fetch_arrow_batches():
                    yield from table.to_batches()

        def in_turn(queries: list[str]) -> Iterator["RecordBatch"]:
            return (batch for query in queries for batch in read(query))

        queries, readers = _unions(selects), self._connection.readers
        return [partial(in_turn, queries[n::readers]) for n in range(min(readers, len(queries)))]

    def _creation_times(self) -> list[str]:
        """When each table was made. That tells it from one that has taken its name, whose past Time Travel would
        read just as well."""
        times, dialect = [], self._connection.dialect
        for table in self._tables:
            *place, name = name_parts(table)
            show = f"SHOW OBJECTS LIKE {dialect.string(name)} IN SCHEMA {'.'.join(map(dialect.quote, place))}"
            times += [str(created) for created, listed, *_ in self.execute(show, wrong_sql=True) if listed == name]
        return times


def _stored(parts: Sequence[exp.Expr]) -> list[str]:
    return [part.name if part.args.get("quoted") else part.name.upper() for part in parts]


def _unions(selects: Sequence[str]) -> list[str]:
    """Join the statements into as few as Snowflake's limit on their length allows."""
    queries = [selects[0]]
    for select in selects[1:]:
        if len(queries[-1].encode()) + len(select.encode()) < _STATEMENT_BYTES:
            queries[-1] += f" UNION ALL {select}"
        else:
            queries.append(select)
    return queries
