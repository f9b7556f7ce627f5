"""The totals of a run, or of one of its days."""

from tieout.evidence.records.changing import SegmentTotal
from tieout.evidence.records.check import RowCheck
from tieout.model.plan import Role
from tieout.model.record import Money, Record
from tieout.model.totals import Totals


class Amounts(Record):
    """A run's totals in one currency, as of the cut-off."""

    currency: str | None
    source: Money
    target: Money
    delta: Money
    unexplained: Money  # what late, in-flight, waived and matched rows do not explain of `delta`
    late: Money  # what has reached the target since
    target_rows: int | None = None  # where the control has a `currency`; format 1 has none
    in_flight: Money | None = None  # of `delta`
    late_rows: int | None = None  # of the target, where the control has a `currency` and there are any
    source_late: Money | None = None  # what has reached the source since


class Books(Record):
    """A run's totals."""

    source_rows: int
    target_rows: int
    late_rows: int
    amounts: tuple[Amounts, ...]
    row_check: RowCheck
    further: dict[str, tuple[Amounts, ...]] | None = None  # of each amount but the first
    in_flight_rows: int | None = None  # what those add to the target's count less the source's
    source_late_rows: int | None = None  # `late_rows` are the target's
    segments: tuple[SegmentTotal, ...] | None = None  # of a day

    @property
    def has_drift(self) -> bool:
        """Tell whether any sum has a difference that nothing explains."""
        return any(each.unexplained for own in (self.amounts, *(self.further or {}).values()) for each in own)

    def has(self, role: Role, totals: Totals) -> bool:
        """Tell whether that side's count and sums are these."""
        ours = {each.currency: each.source if role == "source" else each.target for each in self.amounts}
        theirs = {currency: group.amount for currency, group in totals.by_currency().items()}
        rows = self.source_rows if role == "source" else self.target_rows
        return rows == totals.rows and all(ours.get(each, 0) == theirs.get(each, 0) for each in {*ours, *theirs})

    def in_currency(self, currency: str | None, amount: str | None = None) -> list[Amounts]:
        """Return the totals in one currency: of the first amount, unless another is named."""
        own = (self.further or {}).get(amount, ()) if amount else self.amounts
        return [amounts for amounts in own if amounts.currency == currency]
