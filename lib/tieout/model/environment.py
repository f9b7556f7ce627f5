"""The clock and the sizes that a command works with. They are passed in, so that a test can choose its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tieout.model.period import CLOCK_TOLERANCE, now
from tieout.model.plan import Role
from tieout.model.scope import MAX_KEYS

Clock = Callable[[], datetime]


@dataclass(frozen=True)
class Sizes:
    """The sizes by which work is cut up. They never decide a verdict."""

    bucket_rows: float = 128  # with 0.01% of rows differing, 1.3% of all rows share a bucket with one
    chunk_rows: int = 10_000_000  # unless the control gives its own
    probe_from_rows: int = 50_000  # below this, fingerprinting everything costs no more than a probe
    whole_slice_above: float = 0.5  # once this share of a slice's buckets differs, one plain scan is cheaper
    rows_per_reader: int = 20_000  # fewer are not worth a connection of their own
    pack_from_rows: int = 50_000  # from here, a read of every row comes in blocks
    block_rows: int = 1024
    ungrouped_from_rows: int = 500_000  # from here, Spark first tries its join as if no key repeated
    rerun_keys: int = MAX_KEYS  # beyond this, a re-run reads whole days
    alone_from_rows: int = 1_000_000  # in a project, a control this large shares neither engine nor connections
    sessions: Mapping[Role, int] = field(default_factory=dict)  # each side's share of its `max_connections`


@dataclass(frozen=True)
class Environment:
    clock: Clock = now
    sizes: Sizes = field(default_factory=Sizes)
    clock_tolerance: timedelta | None = CLOCK_TOLERANCE  # against the databases' clocks; None if nothing is kept
