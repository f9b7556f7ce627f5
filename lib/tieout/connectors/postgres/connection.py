"""One PostgreSQL login, as psycopg2 and the JDBC driver each want it, and psycopg2's failures as tieout's errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg2
from psycopg2.extensions import connection as Connection  # noqa: N812

from tieout.control.postgres_url import TLS_FILES, PostgresAddress
from tieout.errors import ControlError, RunError
from tieout.model.hints import with_hint
from tieout.runtime.parcel import here


def password_of(address: PostgresAddress) -> str | None:
    """An IAM token is made anew each time: it lasts 15 minutes, but counts only at the login."""
    if address.iam_auth:
        from tieout.runtime.aws.rds import login_token

        return login_token(address.host, address.port, str(address.user))
    return address.password or os.environ.get("PGPASSWORD")


def tls_of(address: PostgresAddress) -> dict[str, str]:
    return {name: str(here(Path(value))) if name in TLS_FILES else value for name, value in address.tls.items()}


def connect(address: PostgresAddress, name: str) -> Connection:
    """In autocommit mode, so that the caller's own BEGIN says what kind of transaction it is."""
    tls: dict[str, Any] = tls_of(address)
    connection: Connection = psycopg2.connect(
        host=address.host,
        port=address.port,
        dbname=address.database,
        user=address.user,
        password=password_of(address),
        application_name=name,
        client_encoding="UTF8",
        connect_timeout=15,
        keepalives_idle=30,
        **tls,
    )
    connection.autocommit = True
    return connection


def message_of(error: psycopg2.Error) -> str:
    return with_hint(error.diag.message_primary or " ".join(str(error).split()))


@contextmanager
def translated(role: str, address: PostgresAddress, *, wrong_sql: bool = False) -> Iterator[None]:
    """With `wrong_sql`, a statement that PostgreSQL cannot make sense of is the control's fault."""
    try:
        yield
    except psycopg2.Error as error:
        code = error.pgcode or ""
        if wrong_sql and code.startswith(("42", "3F", "22", "0A")) and code != "42501":
            raise ControlError(f"the {role} says: {message_of(error)}") from None
        raise RunError(f"the {role} ({address.url}): {message_of(error)}") from None
