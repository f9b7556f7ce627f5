"""Snowflake."""

import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urlsplit

from tieout.connectors.connector import Address, Connector, Opening, Proposal
from tieout.connectors.snowflake.hints import HINTS
from tieout.connectors.snowflake.settings import SnowflakeConfig
from tieout.errors import ControlError
from tieout.model import secrets
from tieout.model.record import JsonObject
from tieout.runtime.jars import SparkInstall

if TYPE_CHECKING:
    from tieout.connectors.side import Side
    from tieout.sql.repair import RepairTarget

_SPARK_CONNECTOR = "3.2.2"
_JDBC = "4.0.2"  # the one that the connector is built against
_KEY_PAIR = 'Snowflake has ended password-only sign-in; in its place, private_key: "${file:rsa_key.p8}"'


class SnowflakeConnector(Connector[SnowflakeConfig]):
    name = "snowflake"
    settings = SnowflakeConfig
    hints = HINTS
    address_form = "snowflake://USER@ACCOUNT/DATABASE/SCHEMA?private_key_file=…"

    def open(self, settings: SnowflakeConfig, opening: Opening) -> "Side":
        from tieout.connectors.snowflake.snapshot import snowflake_side

        return snowflake_side(settings, opening)

    def jars(self, spark: SparkInstall) -> list[str]:
        connector = os.environ.get("TIEOUT_SNOWFLAKE_CONNECTOR") or f"{_SPARK_CONNECTOR}-spark_{spark.line}"
        older = connector.startswith(("2.", "3.0.", "3.1."))  # they use classes that driver 4 lacks
        driver = os.environ.get("TIEOUT_SNOWFLAKE_JDBC") or ("3.28.0" if older else _JDBC)
        return [f"net.snowflake:spark-snowflake_{spark.scala}:{connector}", f"net.snowflake:snowflake-jdbc:{driver}"]

    def repair_target(self, settings: JsonObject) -> "RepairTarget | None":
        from tieout.connectors.snowflake.dialect import SnowflakeScript
        from tieout.sql.repair import RepairTarget, table_of
        from tieout.sql.user_sql import name_parts, table_name

        dialect = SnowflakeScript()
        schema = table_name(f"{settings['database']}.{settings['schema']}", dialect, "target.database")
        own = name_parts(table_of(settings, dialect))
        table = ".".join(map(dialect.quote, [*name_parts(schema)[: 3 - len(own)], *own]))
        # A `where` may name a table of the session's schema. PUBLIC is only the default, and need not exist.
        opening = [f"USE SCHEMA {schema}"] if "where" in settings and settings["schema"] != "PUBLIC" else []
        formats = (f"{name}_INPUT_FORMAT = 'AUTO'" for name in ("DATE", "TIME", "TIMESTAMP"))
        opening += [f"ALTER SESSION SET TIMEZONE = 'UTC', QUOTED_IDENTIFIERS_IGNORE_CASE = FALSE, {', '.join(formats)}"]
        return RepairTarget(dialect, table, [*opening, "BEGIN"], ["COMMIT"], rewritten=r"&|<%")

    def propose(self, address: Address) -> Proposal | None:
        if address.scheme != "snowflake":
            return None
        table, parts = address.table, urlsplit(address.text)
        database, _, schema = unquote(parts.path).strip("/").partition("/")
        password, options = unquote(parts.password or ""), dict(parse_qsl(parts.query))
        secrets.remember(password)
        unknown = options.keys() - {"warehouse", "role", "url", "private_key_file"}
        if unknown or not (parts.username and parts.hostname and database):
            form = "snowflake://USER@ACCOUNT/DATABASE/SCHEMA?warehouse=…&role=…&private_key_file=…"
            raise ControlError(f"--{address.role}: write {form}")
        if key_file := options.pop("private_key_file", None):
            options["private_key"], password = f"${{file:{Path(key_file).resolve()}}}", ""
        elif not password:
            options |= _login_from_environment()
        if "private_key" in options and os.environ.get("SNOWFLAKE_PRIVATE_KEY_PASSPHRASE"):
            options["private_key_passphrase"] = "${SNOWFLAKE_PRIVATE_KEY_PASSPHRASE}"
        settings = {"type": self.name, "account": parts.hostname, "user": unquote(parts.username)}
        settings |= {"database": database, "schema": schema or "PUBLIC", **options, "table": table}
        return Proposal(settings, password or None, None if "private_key" in options else _KEY_PAIR)


def _login_from_environment() -> dict[str, str]:
    for name in ("private_key", "password"):
        if os.environ.get(variable := f"SNOWFLAKE_{name.upper()}"):
            return {name: f"${{{variable}}}"}
    raise ControlError(
        "Snowflake needs a key pair: add private_key_file=rsa_key.p8 to its address, or export the key's text as "
        "SNOWFLAKE_PRIVATE_KEY. Give the user the public half with ALTER USER … SET RSA_PUBLIC_KEY"
    )
