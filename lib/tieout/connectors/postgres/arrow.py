"""Reads a statement's rows as Arrow, by ADBC."""

import re
from collections.abc import Iterator

import adbc_driver_postgresql
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error

from tieout.connectors.connection import DriverError
from tieout.connectors.connector import with_hint
from tieout.connectors.postgres.hints import HINTS
from tieout.errors import CutReadError, RunError

_BATCH_BYTES = 8 * 2**20
# tieout selects only texts and numbers. Without this, each read would first fetch every column of every table.
_ONLY_BUILT_IN_TYPES = {"adbc.postgresql.type_resolver_mode": "builtin"}
_CUT = re.compile("terminating connection due to administrator|due to user request|closed the connection|EOF detected")


def read_arrow(dsn: str, opening: str, select: str, place: str) -> Iterator[pa.RecordBatch]:
    """`opening` begins the transaction, and `place` names the database in an error."""
    try:
        with (
            adbc_driver_postgresql.connect(dsn, _ONLY_BUILT_IN_TYPES) as database,
            AdbcConnection(database) as connection,
            AdbcStatement(connection) as statement,
        ):
            statement.set_sql_query(opening)
            statement.execute_update()
            statement.set_options(
                **{adbc_driver_postgresql.StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(_BATCH_BYTES)}
            )
            statement.set_sql_query(select)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as rows:
                yield from rows
            statement.set_sql_query("ROLLBACK")  # or a pooler would throw its own connection away
            statement.execute_update()
            return
    except (Error, OSError, pa.ArrowException) as error:
        said = " ".join(str(error).partition("Query was:")[0].split())
    cause = DriverError(said, may_quote_a_row=True)  # in mid-stream it comes as an OSError, which would be shown
    raise (CutReadError if _CUT.search(said) else RunError)(f"{place}: {with_hint(said, HINTS)}") from cause
