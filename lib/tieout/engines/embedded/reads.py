"""Reads a side's streams: several at once, in the layout's types, and again if one is cut."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import TypeVar

import pyarrow as pa

from tieout.connectors.snapshot import Stream
from tieout.diff.read import Read
from tieout.engines.embedded.blocks import are_unambiguous, block_schema, unpacked
from tieout.errors import CutReadError

log = logging.getLogger(__name__)
_T = TypeVar("_T")
_TRIES = 3


def retrying(read: Callable[[], None]) -> None:
    """A read that was cut is tried again in the same snapshot, as Spark tries a task again."""
    for _ in range(_TRIES - 1):
        try:
            return read()
        except CutReadError:
            log.warning("a read was cut, and starts again")
    return read()


def streams_of(read: Read, schema: pa.Schema, limit: int = 0) -> list[Stream]:
    """Return the streams that together give the side's rows, in the schema's types."""

    def rows(blocks: Stream) -> Iterator[pa.RecordBatch]:
        return (batch for each in blocks() for batch in unpacked(pa.table(each), schema).to_batches())

    if read.is_faster_in_blocks:
        return [partial(rows, blocks) for blocks in block_streams(read, block_schema(schema))]
    return [
        partial(_cast, each, schema) for each in read.relation.streams(read.reading, read.scopes, read.extra, limit)
    ]


def block_streams(read: Read, schema: pa.Schema) -> list[Stream]:
    def blocks(stream: Stream) -> Iterator[pa.RecordBatch]:
        return (batch for batch in _cast(stream, schema) if are_unambiguous(pa.table(batch), read.reading.plan))

    return [partial(blocks, stream) for stream in read.relation.snapshot.streams(read.block_selects())]


def _cast(stream: Stream, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Give each batch the schema's types, or raise. Those of one Snowflake result differ in theirs."""
    return (batch.rename_columns(schema.names).cast(schema) for batch in stream())


def at_once(tasks: Sequence[Callable[[], _T]], workers: int) -> list[_T]:
    """Raises at the first error or signal. Releasing the sides then ends the reads that are still going."""
    pool = ThreadPoolExecutor(max(1, workers))
    try:
        return [done.result() for done in as_completed([pool.submit(task) for task in tasks])]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
