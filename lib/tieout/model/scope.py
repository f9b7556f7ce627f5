"""Which rows a query covers, as values that any engine can spell. A scope is all of its conditions."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from tieout.errors import ControlError
from tieout.model.period import FIRST_DAY, LAST_DAY, Period

Key = tuple[str, ...]

# One statement lists at most this many keys and bytes of key, which keeps it inside Snowflake's limits.
MAX_KEYS = 10_000
MAX_KEY_BYTES = 400_000


@dataclass(frozen=True)
class During:
    periods: tuple[Period, ...]


@dataclass(frozen=True)
class Outside:
    """The rows in another period, or in none."""

    periods: tuple[Period, ...]


_ESCAPE = re.compile(r"\\(?:u([0-9a-f]{4})|.)")
UNDATED_ROWS = Outside((Period.between(FIRST_DAY, LAST_DAY, "UTC"),))


def opposite(days: During | Outside) -> During | Outside:
    return Outside(days.periods) if isinstance(days, During) else During(days.periods)


@dataclass(frozen=True)
class Before:
    period: Period


@dataclass(frozen=True)
class KeyIn:
    keys: tuple[Key, ...]


@dataclass(frozen=True)
class NullKey:
    """A part of the key is NULL; with `wanted` false, no part is."""

    wanted: bool = True


@dataclass(frozen=True)
class Equals:
    segment: int  # the column's place among the plan's segments
    value: str


@dataclass(frozen=True)
class Sampled:
    one_in: int
    seed: str
    native: bool = False  # both sides are servers of one kind, and may use its own cheap hash


@dataclass(frozen=True)
class Arrived:
    after: datetime
    until: datetime


@dataclass(frozen=True)
class Changed:
    """The row's own time stamp says so."""

    since: datetime


@dataclass(frozen=True)
class SharesKey:
    """The row's key is also that of a row of another scope; with `repeated`, of several."""

    scope: "Scope"
    repeated: bool = False


@dataclass(frozen=True)
class KeyRange:
    """`low <= column < high`, by number for whole numbers and by bytes otherwise.

    A range with no `low` also holds the NULLs, so that adjacent ranges cover every row.
    """

    column: str
    low: int | str | None = None
    high: int | str | None = None


@dataclass(frozen=True)
class Stripe:
    """The whole numbers `low` to `high`, both included, in buckets of `width` named by their lowest key."""

    low: int
    high: int
    width: int


@dataclass(frozen=True)
class RangeSlice:
    """A slice of a table with a whole-number key, bucketed by key ranges."""

    stripes: tuple[Stripe, ...]


@dataclass(frozen=True)
class HashSlice:
    """A slice of a table with any key, bucketed by a hash of the key."""

    range: KeyRange
    buckets: int
    native: bool  # both sides are one engine, and may use its own cheap hash


Slice = RangeSlice | HashSlice


@dataclass(frozen=True)
class InBuckets:
    slice: Slice
    buckets: tuple[int, ...]


@dataclass(frozen=True)
class Sql:
    """A condition in one engine's own SQL, made by that engine's side."""

    text: str


Condition = (
    During | Outside | Before | KeyIn | NullKey | Equals | Sampled | Arrived | Changed | SharesKey
    | KeyRange | RangeSlice | HashSlice | InBuckets | Sql
)  # fmt: skip
Scope = tuple[Condition, ...]


def key_text(key: Key) -> str:
    """Write a key as the discrepancy table stores it. Both engines escape a control character in capitals."""
    if len(key) == 1:
        return key[0]
    text = json.dumps(key, ensure_ascii=False, separators=(",", ":"))
    return _ESCAPE.sub(lambda found: f"\\u{found[1].upper()}" if found[1] else found[0], text)


def parse_key(text: str, columns: int) -> Key:
    if columns == 1:
        return (text,)
    try:
        parts = json.loads(text)
    except ValueError:
        parts = None
    if not isinstance(parts, list) or len(parts) != columns or not all(isinstance(part, str | int) for part in parts):
        raise ControlError(
            f'{text[:80]!r} is not a key of {columns} columns: write it as a JSON array, such as ["7","DE"]'
        )
    return tuple(map(str, parts))


def key_batches(keys: list[Key]) -> list[KeyIn]:
    """The keys, in as few lists as fit one statement each."""
    batches: list[list[Key]] = []
    size = 0
    for key in sorted(set(keys)):
        length = sum(len(part.encode()) + 4 for part in key)
        if not batches or len(batches[-1]) >= MAX_KEYS or size + length > MAX_KEY_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(key)
        size += length
    return [KeyIn(tuple(batch)) for batch in batches]


def parsed_keys(texts: Iterable[str | None], parts: int) -> list[Key]:
    """Leave out the keys that cannot be looked up: those with a NULL part, or from before the key was changed."""
    keys = []
    for text in texts:
        with suppress(ControlError):
            keys += [] if text is None else [parse_key(text, parts)]
    return keys
