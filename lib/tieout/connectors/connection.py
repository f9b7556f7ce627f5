"""How a side's system is reached."""

from typing import Any, ClassVar

from tieout.sql.dialect import Dialect
from tieout.sql.fingerprint import Hashing

Row = tuple[Any, ...]


class DriverError(Exception):
    """What a driver said. It is the cause of the RunError that tieout raises, and tells whether that may be shown."""

    def __init__(self, message: str, *, may_quote_a_row: bool) -> None:
        super().__init__(message)
        self.may_quote_a_row = may_quote_a_row


class Connection:
    """A login, the SQL that its system speaks, and how many queries may run there at once."""

    dialect: Dialect
    hashing: ClassVar[Hashing | None] = None  # None if it cannot compute fingerprints
    is_database: ClassVar[bool] = True  # whether it runs queries itself, and not in the engine
    takes_threads: ClassVar[bool] = True  # whether it can be asked from a thread other than the caller's
    readers = 1
