"""Reads a side's streams: several at once, in the layout's types, and again if one is cut."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

import pyarrow as pa

from tieout.connectors.snapshot import Stream
from tieout.diff.layout import SIDES
from tieout.diff.read import Read
from tieout.errors import CutReadError
from tieout.model.plan import ROLES

log = logging.getLogger(__name__)
_T = TypeVar("_T")
_TRIES = 3


def side_of(read: Read) -> str:
    return SIDES[ROLES.index(read.relation.role)]


def retrying(read: Callable[[], None]) -> None:
    """A read that was cut is tried again in the same snapshot, as Spark tries a task again."""
    for _ in range(_TRIES - 1):
        try:
            return read()
        except CutReadError:
            log.warning("a read was cut, and starts again")
    return read()


def as_schema(schema: pa.Schema, stream: Stream) -> Iterator[pa.RecordBatch]:
    """Each batch in the schema's types, or an error. Those of one Snowflake result differ in theirs."""
    return (batch.rename_columns(schema.names).cast(schema) for batch in stream())


def at_once(tasks: Sequence[Callable[[], _T]], workers: int) -> list[_T]:
    """Raises at the first error or signal. Releasing the sides then ends the reads that are still going."""
    pool = ThreadPoolExecutor(max(1, workers))
    try:
        return [done.result() for done in as_completed([pool.submit(task) for task in tasks])]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
