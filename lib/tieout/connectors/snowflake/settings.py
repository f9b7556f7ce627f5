"""The settings of a Snowflake side."""

from datetime import timedelta

from tieout.control.logins import SnowflakeLogin
from tieout.control.sides import Capabilities, TableOrQuery
from tieout.control.values import Duration, Names

_LOGIN = ("user", "password", "private_key", "private_key_passphrase", "token", "role")


class SnowflakeConfig(SnowflakeLogin, TableOrQuery):
    capabilities = Capabilities(address=("url", "account"), neutral=(*_LOGIN, "warehouse", "statement_timeout"))

    statement_timeout: Duration = timedelta(minutes=30)
    exempt_from_policies: Names | None = None
    """Tables whose masking and row access policies show this role every row and value. tieout cannot check that."""
