"""A discrepancy: one key on which the two sides disagree, with its class, its cause and its money."""

from enum import StrEnum
from typing import Annotated

from pydantic import BeforeValidator, Field

from tieout.model.record import Money, OpenEnum, Record


class Class(OpenEnum):
    """How the sides disagree on a key."""

    MISSING_IN_TARGET = "missing_in_target"
    MISSING_IN_SOURCE = "missing_in_source"
    VALUE_MISMATCH = "value_mismatch"
    DUPLICATE_KEY = "duplicate_key"
    NULL_KEY = "null_key"
    PERIOD_SHIFT = "period_shift"
    LATE_ARRIVAL = "late_arrival"
    IN_FLIGHT = "in_flight"  # it differed, and was then seen to arrive
    AMBIGUOUS = "ambiguous"  # under `matching`: a choice would decide which rows are left over
    IN_TRANSIT = "in_transit"  # under `matching`: its window is open


NO_FAILURES = (Class.LATE_ARRIVAL, Class.IN_FLIGHT, Class.IN_TRANSIT)
NEVER_WAIVED = (*NO_FAILURES, Class.DUPLICATE_KEY)  # only one of a key's rows is stored, so no cap could be held


class Cause(OpenEnum):
    """Why they are likely to. `diff/causes.py` detects each, and `PHRASES` words it."""

    TRUNCATION = "truncation"
    ROUNDING = "rounding"
    UNIT = "unit"
    SIGN = "sign"
    TIMEZONE_OFFSET = "timezone_offset"
    STALE_TARGET = "stale_target"
    CHANGED_AFTER_CUTOFF = "changed_after_cutoff"
    NULL_VS_EMPTY = "null_vs_empty"
    WHITESPACE_OR_CASE = "whitespace_or_case"
    TEXT_CUT_OFF = "text_cut_off"
    CDC_PLACEHOLDER = "cdc_placeholder"
    ARRIVED_AFTER_CUTOFF = "arrived_after_cutoff"
    UNKNOWN = "unknown"


class ItemState(StrEnum):
    """What has become of a discrepancy."""

    OPEN = "open"
    RESOLVED = "resolved"  # its key was compared, wherever it now lies, and agrees
    REMOVED = "removed"  # its row has left the source; under `matching`, its own side
    EXCLUDED = "excluded"  # an approved change has put it out of the control's reach
    ACCEPTED = "accepted"
    WAIVED = "waived"  # a waiver covers it, until that ends
    LOGGED = "logged"  # it arrived late or was on its way, and never was a failure
    LISTED_AGAIN = "listed_again"  # a later run has the item now


# How a headline names a cause, or else a class. {} stands for the columns that differ.
PHRASES: dict[Cause | Class, str] = {
    Cause.TRUNCATION: "{} truncated",
    Cause.ROUNDING: "{} rounded",
    Cause.UNIT: "{} off by a factor of 100",
    Cause.SIGN: "{} with the opposite sign",
    Cause.TIMEZONE_OFFSET: "times off by a time zone",
    Cause.STALE_TARGET: "rows that changed in the source after they were copied",
    Cause.CHANGED_AFTER_CUTOFF: "rows that changed in the source after the cut-off",
    Cause.NULL_VS_EMPTY: "{} NULL on one side and empty on the other",
    Cause.WHITESPACE_OR_CASE: "{} differing in spaces or case",
    Cause.TEXT_CUT_OFF: "{} cut off",
    Cause.CDC_PLACEHOLDER: "a CDC placeholder in {}",
    Class.MISSING_IN_TARGET: "rows missing in the target",
    Class.MISSING_IN_SOURCE: "rows that only the target has",
    Class.VALUE_MISMATCH: "unexplained differences in {}",
    Class.DUPLICATE_KEY: "duplicated keys",
    Class.NULL_KEY: "rows with no key",
    Class.PERIOD_SHIFT: "rows booked in another period",
    Class.LATE_ARRIVAL: "rows that arrived after the cut-off",
    Class.IN_FLIGHT: "rows that were in flight",
    Class.AMBIGUOUS: "rows that no rule can tell apart",
    Class.IN_TRANSIT: "rows in transit",
}
UNMATCHED = {
    Class.MISSING_IN_TARGET: "only in {source}",
    Class.MISSING_IN_SOURCE: "only in {target}",
    Class.VALUE_MISMATCH: "with the same reference and another amount",
    Class.AMBIGUOUS: "that no rule can tell apart",
    Class.DUPLICATE_KEY: "with a repeated key",
    Class.NULL_KEY: "with no key",
}
# The rows of such a key may lie on several days, of which its discrepancy names one.
SPREAD_OVER_DAYS = (Class.DUPLICATE_KEY, Class.NULL_KEY, Class.PERIOD_SHIFT)

Values = Annotated[dict[str, str | None], BeforeValidator(dict)]  # Arrow gives a map as a list of pairs


class Discrepancy(Record):
    """A row of a discrepancy file. docs/reference/daily.md describes the columns."""

    period: str
    key: str | None
    class_: Class
    cause: Cause
    differing_columns: tuple[str, ...]
    source_row: Values | None
    target_row: Values | None
    amount_delta: Money | None
    segment: str | None
    currency: str | None
    day: str | None
    source_count: int
    target_count: int
    latency_seconds: int | None
    late_in: str | None
    # Only in the evidence, from format 4 on: see `tables/cells.py` and `tables/acceptances.py`.
    cells_sha256: bytes | None = Field(default=None, exclude=True)
    same_as: bytes | None = Field(default=None, exclude=True)
