"""What it costs to hash a row and to read one, from which `auto` chooses. The figures are microseconds for a row of
one side, as docs/reference/performance.md measures them."""

from dataclasses import dataclass
from enum import Enum

from tieout.model.totals import Width

_DATABASE = 2  # its time counts double, since others need it too
_READ, _READ_BYTE = 1.05, 0.0008  # in the database: the rows, and the scan for their totals
_HASH_BYTE = 0.0015
_ENGINE_BYTE = 0.005
ASSUMED_LINK = 100e6  # bytes a second, where it cannot be measured


class Bucketing(Enum):
    """How a database finds its buckets, and what hashing a narrow row then costs it."""

    IN_ORDER = 0.9
    SORTED = 1.5
    HASHED = 3.7


@dataclass(frozen=True)
class Costs:
    bucketing: tuple[Bucketing, ...]  # of each side
    width: Width
    engine: float

    def worth_up_to(self, link_speed: float) -> float:
        """The share of buckets that may differ before hashing, and then reading those, costs more than reading all."""
        size = self.width.mean
        hashing = _DATABASE * (sum(way.value for way in self.bucketing) / len(self.bucketing) + size * _HASH_BYTE)
        reading = _DATABASE * (_READ + size * _READ_BYTE) + self.engine + size * (_ENGINE_BYTE + 1e6 / link_speed)
        return 1 - hashing / reading
