"""What a run is asked to do."""

import hashlib
from dataclasses import dataclass

from tieout.model.period import Period, label_of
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
    def digest(self) -> str:
        """Equal for two requests that ask for the same rows to be checked in the same way."""
        asked = repr((self.kind.value, label_of(self.period), self.only, self.rerun_of))
        return hashlib.sha256(asked.encode()).hexdigest()

    @property
    def is_daily(self) -> bool:
        """Whether it gets all of the daily checks, as whatever can pass a day or an hour must."""
        return self.period is not None and self.period.first == self.period.last and not self.only
