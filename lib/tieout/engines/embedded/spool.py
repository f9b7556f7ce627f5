"""Rows on the local disk, dealt into parts by their key, so that any number can be joined a part at a time."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from tieout.errors import RunError
from tieout.runtime.duck import LazyDuck

MOST_PARTS = 512
_BLOCK_BITS, _SHORTEST_RUN = 14, 2**18  # the second in bytes
_DEEPEST = 3  # a part that is still too large by then is mostly one key


@dataclass(frozen=True)
class _Piece:
    part: int
    offset: int
    length: int


class Spool:
    """A side's rows on disk. The file has no name, so that no value outlives the process, even if that is killed."""

    def __init__(self, duck: LazyDuck, schema: pa.Schema, key: Sequence[str], parts: int, depth: int = 0) -> None:
        self._duck, self.schema, self._key, self._depth = duck, schema, key, depth
        self._file = tempfile.TemporaryFile(prefix="tieout-")  # noqa: SIM115 - closed by __exit__
        self._turn = threading.Lock()
        self.parts: list[list[_Piece]] = [[] for _ in range(parts)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._file.close()

    def add(self, batches: Iterable[pa.RecordBatch]) -> None:
        """Takes all of the batches or, if they end in an error, none. Several threads may add at once."""
        pieces = [self._write(part, rows) for batch in batches for part, rows in self._dealt(batch)]
        for piece in pieces:
            self.parts[piece.part].append(piece)

    def size(self, part: int) -> int:
        return sum(piece.length for piece in self.parts[part])

    def batches(self, part: int) -> Iterator[pa.RecordBatch]:
        for piece in self.parts[part]:
            yield pa.ipc.read_record_batch(os.pread(self._file.fileno(), piece.length, piece.offset), self.schema)

    def table(self, part: int) -> pa.Table:
        return pa.Table.from_batches(self.batches(part), self.schema)

    def split(self, part: int, parts: int) -> "Spool":
        """One part, dealt out again by another hash."""
        finer = Spool(self._duck, self.schema, self._key, parts, self._depth + 1)
        finer.add(self.batches(part))
        return finer

    @property
    def can_split(self) -> bool:
        return self._depth < _DEEPEST

    def _dealt(self, batch: pa.RecordBatch) -> Iterator[tuple[int, pa.RecordBatch]]:
        if len(self.parts) == 1:
            yield 0, batch
            return
        parts = self._parts_of(batch)
        runs, start = pc.run_end_encode(parts), 0
        if len(runs.values) > 1 + batch.nbytes // _SHORTEST_RUN:
            order = pc.array_sort_indices(parts)
            batch, runs = batch.take(order), pc.run_end_encode(parts.take(order))
        for part, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield part, batch[start:end]
            start = end

    def _parts_of(self, batch: pa.RecordBatch) -> pa.Array:
        """Neighbouring whole numbers at first stay together, so that rows which come in order need no sorting."""
        if self._depth == 0 and [self.schema.field(name).type for name in self._key] == [pa.int64()]:
            keys = pc.fill_null(batch[self._key[0]], 0).view(pa.uint64())
            blocks, count = (
                pc.shift_right(keys, pa.scalar(_BLOCK_BITS, keys.type)),
                pa.scalar(len(self.parts), keys.type),
            )
            return pc.subtract(blocks, pc.multiply(pc.divide(blocks, count), count)).cast(pa.int16())
        # The upper bits, since DuckDB's own hash tables go by the lower ones.
        hashed = f"HASH(XOR(HASH({', '.join(self._key)}), {self._depth}::UBIGINT)) >> 32"
        with self._duck.cursor() as cursor:
            parts = cursor.from_arrow(batch.select(self._key)).project(
                f"CAST(({hashed}) % {len(self.parts)} AS SMALLINT)"
            )
            return parts.to_arrow_table()[0].combine_chunks()

    def _write(self, part: int, rows: pa.RecordBatch) -> _Piece:
        content = rows.serialize()
        with self._turn:
            offset = self._file.tell()
            try:
                self._file.write(content)
                self._file.flush()
            except OSError as error:
                raise RunError(
                    f"could not keep the rows in {tempfile.gettempdir()} ({error.strerror}): "
                    "set TMPDIR to a folder with room for both sides of a chunk"
                ) from None
        return _Piece(part, offset, len(content))


def fitting(spools: Sequence[Spool], part: int, most_bytes: int) -> Iterator[list[pa.Table]]:
    """Yield one part of each spool, in pieces that together have about `most_bytes` at most."""
    size = sum(spool.size(part) for spool in spools)
    if size <= most_bytes or not spools[0].can_split:
        yield from [[spool.table(part) for spool in spools]] if size else ()
        return
    with _split(spools, part, min(MOST_PARTS, 2 * size // most_bytes + 1)) as finer:
        for each in range(len(finer[0].parts)):
            yield from fitting(finer, each, most_bytes)


@contextmanager
def _split(spools: Sequence[Spool], part: int, parts: int) -> Iterator[list[Spool]]:
    with ExitStack() as stack:
        yield [stack.enter_context(spool.split(part, parts)) for spool in spools]
