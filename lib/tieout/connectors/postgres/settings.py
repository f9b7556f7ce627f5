"""The settings of a PostgreSQL side."""

from tieout.connectors.server import SnapshotOptions
from tieout.control.logins import PostgresLogin


class PostgresConfig(PostgresLogin, SnapshotOptions):
    pass
