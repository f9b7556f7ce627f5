"""One PostgreSQL login, as libpq wants it, and psycopg2's failures as tieout's errors."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg2
from psycopg2.extensions import connection as Session  # noqa: N812
from psycopg2.extensions import make_dsn

from tieout.connectors.connection import Connection
from tieout.connectors.connector import with_hint
from tieout.connectors.postgres.dialect import Postgres
from tieout.connectors.postgres.hashing import PostgresHashing
from tieout.connectors.postgres.hints import HINTS
from tieout.connectors.postgres.settings import PostgresConfig
from tieout.connectors.server import password_of, tls_of
from tieout.control.server_url import ServerAddress
from tieout.errors import ControlError, RunError
from tieout.model.plan import Role


def login_password(address: ServerAddress) -> str | None:
    return password_of(address) or os.environ.get("PGPASSWORD")


def dsn_of(address: ServerAddress, name: str) -> str:
    """Write a connection string for libpq. It holds the password."""
    return make_dsn(
        host=address.host,
        port=address.port,
        dbname=address.database,
        user=address.user,
        password=login_password(address),
        application_name=name,
        client_encoding="UTF8",
        connect_timeout=15,
        keepalives_idle=30,
        **tls_of(address),
    )


def connect(address: ServerAddress, name: str) -> Session:
    """Opens a session in autocommit mode, so that the caller's own BEGIN says what kind of transaction it is."""
    connection: Session = psycopg2.connect(dsn_of(address, name))
    connection.autocommit = True
    return connection


def message_of(error: psycopg2.Error) -> str:
    return with_hint(error.diag.message_primary or " ".join(str(error).split()), HINTS)


class PostgresConnection(Connection):
    dialect: Postgres
    hashing = PostgresHashing()

    def __init__(self, role: Role, config: PostgresConfig, share: int | None = None) -> None:
        """`share` is how many of `max_connections` are left to this side, where other controls have the rest."""
        self.role, self.config, self.dialect = role, config, Postgres()
        self.readers = (share or config.max_connections) - 1  # the last one holds the snapshot
        self.slots = threading.BoundedSemaphore(self.readers)

    @contextmanager
    def errors(self, *, wrong_sql: bool = False) -> Iterator[None]:
        """Turns psycopg2's errors into tieout's. With `wrong_sql`, a statement that PostgreSQL cannot make sense of
        is the control's fault."""
        try:
            yield
        except psycopg2.Error as error:
            code = error.pgcode or ""
            if wrong_sql and code.startswith(("42", "3F", "22", "0A")) and code != "42501":
                raise ControlError(f"the {self.role} says: {message_of(error)}") from None
            raise RunError(f"the {self.role} ({self.config.address.url}): {message_of(error)}") from None
