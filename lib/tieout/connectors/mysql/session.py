"""One MySQL session, in which a warning is an error. A cast that fails, or a list that is cut, only warns."""

import ssl
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import pymysql
from pymysql.cursors import SSCursor

from tieout.connectors.connection import DriverError, Row
from tieout.connectors.connector import with_hint
from tieout.connectors.mysql import MySqlConfig, MySqlConnector
from tieout.connectors.mysql.columns import column_type
from tieout.connectors.mysql.dialect import MARIADB_COLLATION, MYSQL_COLLATION, SQL_MODE
from tieout.connectors.server import password_of, tls_of
from tieout.errors import ControlError, RunError
from tieout.model.plan import ColumnType, Role

LOCK_WAIT = 1205
DENIED = (1044, 1045, 1142, 1143, 1227)
LOST = (0, 1053, 1152, 1317, 1927, 2006, 2013, 4031)
SILENT_SECONDS = 300  # the server then ends the session, so a frozen tieout holds no snapshot for long
_PIECE_BYTES = 4 * 2**20
_WRONG_SQL = (1049, 1052, 1054, 1060, 1064, 1111, 1146, 1241, 1248, 1305, 1356, 1582, 1630)
_HARMLESS_WARNINGS = (1287, 1681, 1739, 3170)  # of deprecation, and of an index that could not be used
_ABOUT_NO_ROW = (*DENIED, *LOST, LOCK_WAIT, 1040, 1146, 1203, 1226, 1412, 2003)
_SETTINGS = {
    "time_zone": "'+00:00'",
    "sql_mode": f"'{SQL_MODE}'",
    "group_concat_max_len": 2**30,
    "sql_select_limit": 2**64 - 1,
    "sql_big_selects": 1,
    "sql_auto_is_null": 0,
    "sql_notes": 0,
    "sort_buffer_size": 2**24,
    "lock_wait_timeout": 1,
    "net_write_timeout": SILENT_SECONDS,
    "wait_timeout": SILENT_SECONDS,
}


class MySqlError(RunError):
    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class Session:
    def __init__(self, role: Role, config: MySqlConfig) -> None:
        address, seconds = config.address, config.statement_timeout.total_seconds()
        self._role, self._place = role, f"the {role} ({address.url})"
        with self._errors():
            self._connection = pymysql.connect(
                host=address.host,
                port=address.port,
                database=address.database,
                user=address.user,
                password=(password_of(address) or "").encode(),
                program_name="tieout",
                connect_timeout=15,
                read_timeout=seconds + 60 if seconds else None,
                autocommit=True,
                **_tls_options(tls_of(address)),
            )
        ((self.id, self.version, *self.server),) = self.ask("SELECT CONNECTION_ID(), VERSION(), @@hostname, @@port")
        self.is_mariadb = "MariaDB" in self.version
        oldest = (10, 6) if self.is_mariadb else (8, 0, 22)
        if tuple(map(int, self.version.partition("-")[0].split(".")[:3])) < oldest:
            raise ControlError(
                f"the {role} has version {self.version}: before {'.'.join(map(str, oldest))}, use `type: sql`"
            )
        self.collation = MARIADB_COLLATION if self.is_mariadb else MYSQL_COLLATION
        timeout = {"max_statement_time": seconds} if self.is_mariadb else {"max_execution_time": int(seconds * 1000)}
        settings = ", ".join(f"{name} = {value}" for name, value in (_SETTINGS | timeout).items())
        self.ask(f"SET NAMES utf8mb4 COLLATE {self.collation}, {settings}")
        self.ask("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def ask(self, sql: str) -> list[Row]:
        """Run a statement that reads no rows of the side, so that its warnings do not matter."""
        with self._errors(), self._connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def ask_by_name(self, sql: str) -> list[dict[str, Any]]:
        with self._errors(), self._connection.cursor(pymysql.cursors.DictCursor) as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        try:
            with self._errors(), self._connection.cursor() as cursor:
                cursor.execute(f"{sql} LIMIT 0")
                fields = cursor._result.fields  # `description` has no flags
        except MySqlError as error:
            if error.code not in _WRONG_SQL:
                raise
            raise ControlError(f"the {self._role} says: {error.__cause__}") from None
        not_null = pymysql.constants.FLAG.NOT_NULL
        return [(each.name, replace(column_type(each), nullable=not each.flags & not_null)) for each in fields]

    def read(self, sql: str) -> Iterator[Sequence[Row]]:
        """Give the result in pieces of a few megabytes. It is right only if the iteration ends without an error."""
        with self._errors():
            cursor = self._connection.cursor(SSCursor)
            cursor.execute(sql)
            try:
                yield from _pieces(cursor)
            finally:
                # Otherwise PyMySQL would read the rest when the cursor is collected.
                cursor._result.unbuffered_active = False  # type: ignore[attr-defined]
            if count := cursor.warning_count:
                warnings = self.ask("SHOW WARNINGS")
                serious = [each for each in warnings if each[1] not in _HARMLESS_WARNINGS]
                if serious or count > len(warnings):
                    raise pymysql.DataError(*(serious or warnings)[0][1:])

    def close(self) -> None:
        with suppress(pymysql.Error):
            self._connection.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except pymysql.Error as error:
            code, said = error.args if len(error.args) == 2 else (0, str(error))
            cause = DriverError(said, may_quote_a_row=code not in _ABOUT_NO_ROW)
            raise MySqlError(f"{self._place}: {with_hint(said, MySqlConnector.hints)}", code) from cause


def _pieces(cursor: SSCursor) -> Iterator[Sequence[Row]]:
    rows = 1
    while piece := cursor.fetchmany(rows):
        yield piece
        width = max(sum(map(sys.getsizeof, row)) for row in piece[:: 1 + len(piece) // 8])
        rows = min(8 * rows, 1 + _PIECE_BYTES // width)


def _tls_options(tls: dict[str, str]) -> dict[str, Any]:
    """`sslmode` means what it does in PostgreSQL. By default PyMySQL uses TLS if the server has it."""
    mode = tls.get("sslmode", "prefer")
    if mode in ("disable", "allow", "prefer") and "sslcert" not in tls:
        return {"ssl_disabled": mode == "disable"}
    context = ssl.create_default_context(cafile=tls.get("sslrootcert"))
    context.check_hostname = mode == "verify-full"
    context.verify_mode = ssl.CERT_REQUIRED if mode.startswith("verify") or "sslrootcert" in tls else ssl.CERT_NONE
    if "sslcert" in tls:
        context.load_cert_chain(tls["sslcert"], tls.get("sslkey"))
    return {"ssl": context}
