"""What a run is asked to do."""

from dataclasses import dataclass

from tieout.model.period import Period
from tieout.model.scope import Scope
from tieout.model.verdict import RunKind, Strategy


@dataclass(frozen=True)
class Request:
    kind: RunKind
    period: Period | None
    strategy: Strategy = Strategy.AUTO
    only: Scope = ()  # with any, the run is partial and cannot pass its period
    may_be_empty: bool = False
    rerun_of: str | None = None
    reason: str | None = None
    attempt: str | None = None  # the runs of one token give one verdict
    fresh: bool = False  # ignore the chunks that an earlier attempt saved

    @property
    def is_daily(self) -> bool:
        """Whether it gets all of the daily checks, as whatever can pass a day or an hour must."""
        return self.period is not None and self.period.first == self.period.last and not self.only
