"""What a run is asked to do."""

import hashlib
from dataclasses import dataclass

from tieout.model.key_mask import KeyMask
from tieout.model.period import UNDATED, Period, label_of
from tieout.model.scope import KeyIn, Scope
from tieout.model.verdict import RunKind, Strategy


@dataclass(frozen=True)
class Request:
    kind: RunKind
    period: Period | None
    strategy: Strategy = Strategy.AUTO
    only: Scope = ()  # with any, the run is partial and cannot pass its period
    may_be_empty: bool = False
    is_emptied: bool = False  # someone says that rows of its period were rightly deleted from a side's files
    rerun_of: str | None = None
    reason: str | None = None
    attempt: str | None = None  # the runs of one token give one verdict
    fresh: bool = False  # ignore the chunks that an earlier attempt saved
    undated: bool = False  # with no `period`: only the rows that are in no day, and not the whole table
    key_mask: KeyMask | None = None  # of the keys in `only`

    @property
    def stored_only(self) -> Scope:
        """`only` as the evidence may hold it."""
        mask = self.key_mask
        return tuple(
            KeyIn(tuple(map(mask.masked_key, each.keys))) if mask and isinstance(each, KeyIn) else each
            for each in self.only
        )

    @property
    def label(self) -> str:
        return UNDATED if self.undated else label_of(self.period)

    @property
    def day(self) -> str | None:
        """The `day_label` of its rows, if they all have the same."""
        if self.period and self.period.first == self.period.last:
            return str(self.period.first)
        return UNDATED if self.undated else None

    @property
    def is_recheck(self) -> bool:
        """Whether the scheduler asked for it, to renew verdicts that had gone stale."""
        return self.kind is RunKind.RECHECK

    @property
    def recheck_token(self) -> str | None:
        """The `attempt` of the rechecks that this request calls for, by which a retry knows them for its own."""
        return self.attempt and f"{self.attempt}/{self.label}"

    @property
    def reads_whole_days(self) -> bool:
        return not self.only and not (self.period and self.period.hour is not None)

    @property
    def days_read(self) -> tuple[str, ...]:
        """Return the request's days, as a `start` entry names them."""
        if self.period is None:
            return (self.label,)
        days = Period.between(self.period.first, self.period.last, self.period.zone).label
        return (days, UNDATED) if self.reads_whole_days and not self.is_recheck else (days,)

    def holds(self, day: str) -> bool:
        """Tell whether its period has the day with this `day_label`."""
        if self.period is None:
            return day == UNDATED or not self.undated
        return str(self.period.first) <= day <= str(self.period.last)

    @property
    def digest(self) -> str:
        """Equal for two requests that ask for the same rows to be checked in the same way."""
        asked = repr((self.kind.value, self.label, self.stored_only, self.rerun_of)) + "emptied" * self.is_emptied
        return hashlib.sha256(asked.encode()).hexdigest()

    @property
    def is_daily(self) -> bool:
        """Whether it gets all of the daily checks, as whatever can pass a day or an hour must."""
        return self.period is not None and self.period.first == self.period.last and not self.only
