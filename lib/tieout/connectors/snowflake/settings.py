"""The settings of a Snowflake side."""

from datetime import timedelta

from tieout.control.logins import SnowflakeLogin
from tieout.control.sides import TableOrQuery
from tieout.control.values import Duration


class SnowflakeConfig(SnowflakeLogin, TableOrQuery):
    statement_timeout: Duration = timedelta(minutes=30)
