"""The moment at which a side was read."""

from datetime import date

from tieout.model.plan import Role
from tieout.model.record import Money, Record, Stamp


class Position(Record):
    """How far a database that may be a copy had got."""

    lsn: str | None
    complete_to: Stamp | None  # it had every commit of its primary up to then
    known: bool  # whether `complete_to` reaches as far as the run needed
    basis: str


class DatedBalance(Record):
    day: date
    amount: Money


class Account(Record):
    """Where an account's statements began and ended, so that another run can tell whether its own go on from them."""

    name: str
    opening: DatedBalance
    first_closed_on: date
    closings: tuple[DatedBalance, ...]  # the last ones


class ReadPoint(Record):
    """Each kind of side fills in what it knows, and may add fields of its own."""

    taken_at: Stamp | None = None
    snapshot: str | None = None
    version: str | int | None = None
    time_travel: bool | None = None
    position: Position | None = None
    sha256: str | None = None
    listing_sha256: str | None = None
    relations_sha256: str | None = None
    accounts: tuple[Account, ...] | None = None  # of bank statements

    @property
    def stood_still(self) -> bool:
        """Whether every row that was read is as of `taken_at`."""
        return bool(self.snapshot or self.time_travel or self.sha256 or self.listing_sha256) or self.version is not None

    @property
    def digests(self) -> list[str | None]:
        """Return digests that change when a file or a table is replaced, but not when a table is only written to."""
        return [self.sha256, self.listing_sha256, self.relations_sha256]


ReadPoints = dict[Role, ReadPoint]


def unknown_positions(read_points: list[ReadPoints]) -> list[str]:
    """A note for each side that could not show that it had every commit."""
    return [
        f"the {role}'s position is not known for certain: {point.position.basis}"
        for points in read_points
        for role, point in points.items()
        if point.position and not point.position.known
    ]
