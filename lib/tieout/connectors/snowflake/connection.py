"""One Snowflake login, as the Python connector and the Spark connector each want it."""

import base64
from typing import Any
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization

from tieout.control.references import latest
from tieout.control.sides import SnowflakeLogin
from tieout.errors import ControlError, RunError
from tieout.model import secrets
from tieout.model.hints import with_hint

_LONGEST_SECONDS = 600


def _private_key(login: SnowflakeLogin) -> bytes:
    """As unencrypted PKCS#8."""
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


def connect(login: SnowflakeLogin, parameters: dict[str, Any]) -> Any:
    try:
        import snowflake.connector
    except ImportError:
        raise ControlError("Snowflake needs its connector: pip install 'tieout[snowflake]'") from None
    protocol, host, port = _server(login)
    credentials: dict[str, Any]
    if login.private_key:
        credentials = {"private_key": _private_key(login)}
    elif login.token:
        credentials = {"authenticator": "oauth", "token": latest(login.token)}
    else:
        credentials = {"password": login.password and login.password.get_secret_value()}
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
            network_timeout=(parameters.get("STATEMENT_TIMEOUT_IN_SECONDS") or _LONGEST_SECONDS) + 60,
            client_session_keep_alive=True,
            platform_detection_timeout_seconds=0.0,
            session_parameters=parameters | {"CLIENT_TELEMETRY_ENABLED": False},
            **credentials,
        )
    except snowflake.connector.Error as error:
        raise RunError(with_hint(f"could not log in to the Snowflake account {login.account}: {error}")) from None


def connector_options(login: SnowflakeLogin, parameters: dict[str, Any]) -> dict[str, str]:
    """The connector hands options that it does not know to the driver, which takes them as session parameters."""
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
