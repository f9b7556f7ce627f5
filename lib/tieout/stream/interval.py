"""What a stream has seen in one interval, and the verdict on it. Times are milliseconds since 1970."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tieout.evidence.records.drift import IntervalVerdict
from tieout.model.period import stamp
from tieout.model.verdict import Status


def moment_of(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def stamp_of(milliseconds: int) -> str:
    return stamp(moment_of(milliseconds))


@dataclass
class Interval:
    start: int
    end: int
    counts: dict[str, int] = field(default_factory=dict)  # added up over its triggers
    peaks: dict[str, int] = field(default_factory=dict)  # the highest of any trigger
    latest: dict[str, int] = field(default_factory=dict)  # as of its last trigger
    problems: dict[str, str] = field(default_factory=dict)  # by kind
    version: str | None = None  # the digest of the control under which it began

    def add(self, end: int, counts: dict[str, int], levels: dict[str, int], problems: dict[str, str]) -> None:
        self.end, self.latest = end, levels
        summed = Counter(self.counts)
        summed.update(counts | {"triggers": 1})
        self.counts = dict(summed)
        self.peaks = {name: max(level, self.peaks.get(name, 0)) for name, level in levels.items()}
        self.problems |= problems

    def is_over(self, now: int, length: int) -> bool:
        """Whether `now` lies in a later interval. They end on the clock: hourly ones at the full hour."""
        return now // length > self.start // length

    def verdict(self) -> IntervalVerdict:
        """Only an interval in which everything could be checked, and nothing had drifted, passes."""
        problems = dict(self.problems)
        if unconfirmed := self.latest.get("unconfirmed_keys"):
            problems["unconfirmed"] = f"{unconfirmed:,} keys differ, and could not be told from lag yet"
        status = Status.passing_if(not (problems or self.peaks.get("drifted_keys")))
        return IntervalVerdict(from_=moment_of(self.start), to=moment_of(self.end), status=status, problems=problems)
