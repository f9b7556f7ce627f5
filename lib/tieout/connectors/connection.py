"""How a side's system is reached."""

from typing import Any, ClassVar

from tieout.sql.dialect import Dialect
from tieout.sql.fingerprint import Hashing

Row = tuple[Any, ...]


class Connection:
    """A login, the SQL that its system speaks, and how many queries may run there at once."""

    dialect: Dialect
    hashing: ClassVar[Hashing | None] = None  # None if it cannot compute fingerprints
    is_database: ClassVar[bool] = True  # whether it runs queries itself, and not in the engine
    takes_threads: ClassVar[bool] = True  # whether it can be asked from a thread other than the caller's
    readers = 1
