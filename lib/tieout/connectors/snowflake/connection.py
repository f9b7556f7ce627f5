"""One Snowflake login, as the Python connector and the Spark connector each want it."""

import base64
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization

from tieout.connectors.connection import Connection
from tieout.connectors.connector import with_hint
from tieout.connectors.snowflake.dialect import Snowflake, SnowflakeHashing
from tieout.connectors.snowflake.hints import HINTS
from tieout.connectors.snowflake.settings import SnowflakeConfig
from tieout.control.logins import SnowflakeLogin
from tieout.control.references import latest
from tieout.errors import ControlError, RunError
from tieout.model import secrets
from tieout.model.plan import Role

if TYPE_CHECKING:
    from snowflake.connector import SnowflakeConnection as Session
    from snowflake.connector.cursor import SnowflakeCursor

_LONGEST_SECONDS = 600
# One for the process: the Spark connector keeps a session open for each set of options that it has seen.
QUERY_TAG = f"tieout-{uuid.uuid4().hex[:12]}"


def _private_key(login: SnowflakeLogin) -> bytes:
    """The login's key as unencrypted PKCS#8."""
    assert login.private_key
    passphrase = login.private_key_passphrase and login.private_key_passphrase.get_secret_value().encode()
    try:
        key = serialization.load_pem_private_key(login.private_key.get_secret_value().encode(), passphrase or None)
    except (ValueError, TypeError):
        raise ControlError("private_key: give the key's PEM text, and `private_key_passphrase` if it has one") from None
    form = serialization.PrivateFormat.PKCS8
    return key.private_bytes(serialization.Encoding.DER, form, serialization.NoEncryption())


def _server(login: SnowflakeLogin) -> tuple[str, str, int]:
    url = urlsplit(login.url or f"https://{login.account}.snowflakecomputing.com")
    if url.scheme != "https" and url.hostname not in ("127.0.0.1", "localhost"):
        raise ControlError("url: a Snowflake login needs https://")
    return url.scheme, str(url.hostname), url.port or (443 if url.scheme == "https" else 80)


def connect(login: SnowflakeLogin, parameters: Mapping[str, str | int]) -> "Session":
    try:
        import snowflake.connector
    except ImportError:
        raise ControlError("Snowflake needs its connector: pip install 'tieout[snowflake]'") from None
    protocol, host, port = _server(login)
    credentials: dict[str, str | bytes | None]
    if login.private_key:
        credentials = {"private_key": _private_key(login)}
    elif login.token:
        credentials = {"authenticator": "oauth", "token": latest(login.token)}
    else:
        credentials = {"password": login.password.get_secret_value() if login.password else None}
    try:
        return snowflake.connector.connect(
            account=login.account,
            user=login.user,
            role=login.role,
            warehouse=login.warehouse,
            database=login.database,
            schema=login.schema_,
            protocol=protocol,
            host=host,
            port=port,
            login_timeout=30,
            # Or the connector would retry a failing service for ever.
            network_timeout=int(parameters.get("STATEMENT_TIMEOUT_IN_SECONDS") or _LONGEST_SECONDS) + 60,
            client_session_keep_alive=True,
            arrow_number_to_decimal=True,  # or a scaled NUMBER would pass through a double
            platform_detection_timeout_seconds=0.0,
            session_parameters={**parameters, "CLIENT_TELEMETRY_ENABLED": False},
            **credentials,
        )
    except snowflake.connector.Error as error:
        raise RunError(
            with_hint(f"could not log in to the Snowflake account {login.account}: {error}", HINTS)
        ) from None


def connector_options(login: SnowflakeLogin, parameters: Mapping[str, str | int]) -> dict[str, str]:
    """The Spark connector's options. It hands those that it does not know to the session, as parameters."""
    protocol, host, port = _server(login)
    options = {
        "sfURL": f"{host}:{port}",
        "sfSSL": "on" if protocol == "https" else "off",
        "sfAccount": login.account.partition(".")[0],
        "sfUser": login.user,
        "sfRole": login.role,
        "sfWarehouse": login.warehouse,
        "sfDatabase": login.database,
        "sfSchema": login.schema_,
        "sfTimezone": "UTC",
        "autopushdown": "off",  # the query is complete, and Spark's own expressions must stay in Spark
        "use_copy_unload": "false",
        "disablePlatformDetection": "true",
        "CLIENT_TELEMETRY_ENABLED": "false",
        "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": "false",
        **{name: str(value) for name, value in parameters.items() if name != "TIMEZONE"},
        # The connector's queries are asynchronous, and would count as detached after five minutes.
        "ABORT_DETACHED_QUERY": "false",
    }
    if login.private_key:
        options["pem_private_key"] = encoded = base64.b64encode(_private_key(login)).decode()
        secrets.remember(encoded)
    elif login.token:
        options |= {"sfAuthenticator": "oauth", "sfToken": latest(login.token)}
    elif login.password:
        options["sfPassword"] = login.password.get_secret_value()
    return {name: value for name, value in options.items() if value is not None}


class SnowflakeConnection(Connection):
    """One session of the Python connector, which runs all but Spark's reads."""

    dialect = Snowflake()
    hashing = SnowflakeHashing()
    readers = 4

    def __init__(self, role: Role, config: SnowflakeConfig) -> None:
        self.role, self.config = role, config
        self._session: Session | None = None
        self._parameters: dict[str, str | int] = {
            "TIMEZONE": "UTC",
            "QUERY_TAG": QUERY_TAG,
            "STATEMENT_TIMEOUT_IN_SECONDS": int(config.statement_timeout.total_seconds()),
            "ABORT_DETACHED_QUERY": True,
            "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
            "TIMESTAMP_INPUT_FORMAT": "AUTO",
            "DATE_INPUT_FORMAT": "AUTO",
            "ROWS_PER_RESULTSET": 0,
        }

    def open(self) -> None:
        self._session = self._session or connect(self.config, self._parameters)

    def close(self) -> None:
        """Cancels the session's queries, and ends it."""
        session, self._session = self._session, None
        if session is not None:
            with suppress(Exception):
                session.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(session.session_id)})")
            session.close()

    def spark_options(self) -> dict[str, str]:
        return connector_options(self.config, self._parameters)

    @contextmanager
    def cursor(self, *, wrong_sql: bool = False) -> Iterator["SnowflakeCursor"]:
        """Open a cursor. With `wrong_sql`, a statement that Snowflake cannot make sense of is the control's fault."""
        from snowflake.connector import Error, ProgrammingError

        if self._session is None:
            raise RunError(f"the {self.role}'s session was closed")
        try:
            with self._session.cursor() as cursor:
                yield cursor
        except Error as error:
            wrong = (
                wrong_sql and isinstance(error, ProgrammingError) and (error.sqlstate or "").startswith(("42", "02"))
            )
            message = with_hint(f"the {self.role} says: {' '.join(str(error).split())}", HINTS)
            raise (ControlError if wrong else RunError)(message) from None
