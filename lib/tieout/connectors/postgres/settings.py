"""The settings of a PostgreSQL side."""

from datetime import timedelta

from pydantic import Field

from tieout.control.logins import PostgresLogin
from tieout.control.sides import TableOrQuery
from tieout.control.values import Duration


class PostgresConfig(PostgresLogin, TableOrQuery):
    max_connections: int = Field(default=6, ge=2, le=256)
    """The most sessions open at once, with the one that holds the snapshot."""
    statement_timeout: Duration = timedelta(minutes=30)
    lock_timeout: Duration = timedelta(seconds=10)
    snapshot_timeout: Duration = timedelta(hours=6)
    """The longest that the snapshot is held."""
    catch_up_timeout: Duration | None = None
    """How long to wait for a standby that is behind; 30s by default."""

    @property
    def session_limit(self) -> tuple[str, int]:
        return f"{self.address.user}@{self.address.url}", self.max_connections
