"""The side that an address on the command line stands for."""

import os
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tieout.control.postgres_url import parse_postgres_url
from tieout.errors import ControlError
from tieout.model import secrets
from tieout.model.formats import Document

_FORMS = "postgresql://…, snowflake://USER@ACCOUNT/DATABASE/SCHEMA?private_key_file=…, catalog:, or a file or folder"


def side_settings(role: str, address: str, table: str | None, folder: Path) -> tuple[Document, str | None]:
    """The side's settings, and the password if they must not hold it. Paths become relative to `folder`."""
    scheme = address.removeprefix("jdbc:").partition(":")[0]
    if scheme not in ("postgresql", "postgres", "snowflake", "catalog"):
        return _file(role, address, folder), None
    if not table:
        raise ControlError(f"give --{role}-table")
    if scheme == "catalog":
        return {"type": "table", "table": table}, None
    if scheme == "snowflake":
        return _snowflake(role, address, table)
    try:
        parsed = parse_postgres_url(address)
    except ValueError as error:
        raise ControlError(f"--{role}: {error}") from None
    if variable := min((name for name, value in os.environ.items() if value == address and name != "_"), default=None):
        return {"type": "postgres", "url": f"${{{variable}}}", "table": table}, None
    settings = {
        "type": "postgres",
        "url": parsed.url + (f"?{urlencode(parsed.tls)}" if parsed.tls else ""),
        "user": parsed.user,
        "table": table,
    }
    return {name: value for name, value in settings.items() if value}, parsed.password


def _snowflake(role: str, address: str, table: str) -> tuple[Document, str | None]:
    parts = urlsplit(address)
    database, _, schema = unquote(parts.path).strip("/").partition("/")
    password, options = unquote(parts.password or ""), dict(parse_qsl(parts.query))
    secrets.remember(password)
    if not (parts.username and parts.hostname and database) or options.keys() - {
        "warehouse",
        "role",
        "url",
        "private_key_file",
    }:
        raise ControlError(
            f"--{role}: write snowflake://USER@ACCOUNT/DATABASE/SCHEMA?warehouse=…&role=…&private_key_file=…"
        )
    settings = {
        "type": "snowflake",
        "account": parts.hostname,
        "user": unquote(parts.username),
        "database": database,
        "schema": schema or "PUBLIC",
    }
    if key_file := options.pop("private_key_file", None):
        options["private_key"] = f"${{file:{Path(key_file).resolve()}}}"
    elif not password:
        options |= _login_from_environment()
    if "private_key" in options and os.environ.get("SNOWFLAKE_PRIVATE_KEY_PASSPHRASE"):
        options["private_key_passphrase"] = "${SNOWFLAKE_PRIVATE_KEY_PASSPHRASE}"
    return settings | options | {"table": table}, None if key_file else password or None


def _login_from_environment() -> Document:
    for name in ("private_key", "password"):
        if os.environ.get(variable := f"SNOWFLAKE_{name.upper()}"):
            return {name: f"${{{variable}}}"}
    raise ControlError(
        "Snowflake needs a key pair: add private_key_file=rsa_key.p8 to its address, or export the key's text as "
        "SNOWFLAKE_PRIVATE_KEY. Give the user the public half with ALTER USER … SET RSA_PUBLIC_KEY"
    )


def _file(role: str, address: str, folder: Path) -> Document:
    on_s3 = address.startswith("s3://")
    if not on_s3 and ("://" in address or not Path(address).exists()):
        raise ControlError(f"--{role} is no database address, and no file that exists: give {_FORMS}")
    if address.lower().endswith((".csv", ".tsv", ".txt")):
        kind = "csv"
    elif address.lower().endswith(".parquet"):
        kind = "parquet"
    else:
        kind = "delta" if on_s3 or Path(address, "_delta_log").is_dir() else "parquet"
    return {"type": kind, "path": address if on_s3 else os.path.relpath(address, folder)}
