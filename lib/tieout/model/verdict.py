"""The names of checks, of their outcomes, and of the ways to run them."""

from collections.abc import Iterable
from enum import StrEnum

from tieout.model.record import OpenEnum


class Status(StrEnum):
    """The outcome of a check or of a run. Only a check can warn."""

    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    ERROR = "error"

    @classmethod
    def passing_if(cls, holds: bool) -> "Status":
        return cls.PASS if holds else cls.FAIL


class Metric(OpenEnum):
    """A kind of check. `run/checks/` makes each, and `report/wording.py` gives it a title."""

    COUNT = "count_match"
    SUM = "sum_match"
    SEGMENT_SUM = "segment_sum_match"
    MONTH_TO_DATE = "month_to_date_drift"
    ROWS = "hash_match"
    SCHEMA = "schema_match"
    STATEMENTS = "statement_continuity"
    BALANCE = "balance"
    DISTRIBUTION = "distribution_match"
    HISTORY = "history_match"
    CHANGED_HISTORY = "changed_history"
    MOVED_ITEMS = "moved_items"
    LATE_EVENTS = "late_events"
    DRIFT = "balance_drift"
    DRIFT_HEALED = "drift_healed"
    RUN_ERROR = "run_error"


class RunKind(OpenEnum):
    DAILY = "daily"
    FULL = "full"
    RERUN = "rerun"
    LATE_SWEEP = "late_sweep"
    RECHECK = "recheck"
    LOOK_BACK = "look_back"  # only ever asked for: it seals an entry of that kind, and no run
    STREAM = "stream"


class Strategy(StrEnum):
    """Whether to read every row, or only those whose fingerprints differ."""

    AUTO = "auto"
    ROWS = "rows"
    FINGERPRINT = "fingerprint"


def verdict(statuses: Iterable[Status]) -> Status:
    """The status of a run whose checks have these. A run with no check has shown nothing, and is an error."""
    found = set(statuses)
    return Status.ERROR if Status.ERROR in found or not found else Status.passing_if(Status.FAIL not in found)


class EngineName(StrEnum):
    AUTO = "auto"
    EMBEDDED = "embedded"
    SPARK = "spark"


class Validity(StrEnum):
    """What verifying says of evidence."""

    VALID = "valid"
    INVALID = "invalid"
    COULD_NOT_CHECK = "could_not_check"
