"""The embedded engine. Both sides are read to the local disk, and then joined a part at a time, on every core."""

import secrets
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import TypeVar, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tieout.connectors.snapshot import Stream
from tieout.diff import explain
from tieout.diff.buckets import dealt
from tieout.diff.classify import TOLERATED
from tieout.diff.discrepancies import KeptCells, table_rows
from tieout.diff.engine import Engine, Input, Tallies
from tieout.diff.layout import SIDES, Layout
from tieout.diff.masking import masked
from tieout.diff.read import Read
from tieout.engines.embedded import blocks, join, narrowing
from tieout.engines.embedded.pile import TableBuffer
from tieout.engines.embedded.reads import at_once, block_streams, retrying, streams_of
from tieout.engines.embedded.rows import DuckRows
from tieout.engines.embedded.spool import MOST_PARTS, Spool, fitting
from tieout.engines.embedded.workbench import ROWS_PER_FILE, DuckWorkbench
from tieout.model.totals import Width
from tieout.model.verdict import EngineName
from tieout.runtime.duck import LazyDuck
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.tables.discrepancies import STORED_SCHEMA, DiscrepancyTable
from tieout.tables.reading import batches
from tieout.tables.run_table import RunTable
from tieout.tables.work_area import KeyFolder

_T = TypeVar("_T")
_SALT_DIGITS = 32


class EmbeddedEngine(Engine):
    name = EngineName.EMBEDDED
    worker = "the embedded engine"
    row_cost = 0.9
    duck: LazyDuck

    def __init__(self, duck: LazyDuck) -> None:
        self.duck, self._width = duck, Width()

    def start(self, rows: int) -> str:
        return f"DuckDB {self.duck.version}"

    def fit(self, width: Width) -> None:
        self._width = self.duck.width = width

    def try_read(self, layout: Layout, read: Read, limit: int) -> int:
        schema = layout.row_schema(read.side, masked=False)
        return sum(batch.num_rows for stream in streams_of(read, schema, limit) for batch in stream())

    def workbench(self, folder: Location) -> DuckWorkbench:
        return DuckWorkbench(self.duck)

    def add_files(self, table: RunTable, folder: Location, run_id: str) -> None:
        added = {}
        for file in folder.parquet_files():
            with file.open() as original, (place := table.new_file(run_id)).create() as copy:
                shutil.copyfileobj(original, copy)
                added[place] = pq.read_metadata(original).num_rows
        table.commit(run_id, added)

    def _write(self, layout: Layout, read: Read, mask_key: bytes | None, folder: Location) -> None:
        schema = layout.row_schema(read.side, masked=True)

        def write(spools: Sequence[Spool], part: int) -> None:
            with self.duck.cursor() as cursor:
                rows = (DuckRows.of(cursor, table) for (table,) in fitting(spools, part, self.duck.part_bytes))
                write_parquet(_new_file(folder), schema, (masked(each, layout.plan, mask_key).table() for each in rows))

        with self._spooled(layout, {read.side: read}) as spools:
            self._each_part(spools, write)

    def _join(
        self, layout: Layout, inputs: Sequence[Input], mask_key: bytes | None, spare: Collection[str], folder: Location
    ) -> tuple[Sequence[int], list[Tallies]]:
        unique = [each.unique for each in inputs]

        def stage(pairs: pa.Table) -> Tallies:
            with self.duck.cursor() as cursor:
                keys = narrowing.explained(cursor, pairs, layout, mask_key)
                figures = DuckRows.of(cursor, keys.select(explain.tallied_columns(layout))).relation
                (tallies,) = figures.aggregate(", ".join(explain.tallies(layout))).to_arrow_table().to_pylist()
            if tallies["kept"]:
                kept = keys if tallies["kept"] == len(keys) else keys.filter(pc.not_equal(keys["class"], TOLERATED))
                write_parquet(_new_file(folder), layout.staged_schema, [kept])
            return cast(Tallies, tallies)

        def match(tables: Sequence[pa.Table]) -> tuple[list[int], list[Tallies]]:
            with self.duck.cursor() as cursor:
                found = (
                    blocks.unequal(cursor, layout, tables, unique, spare)
                    if in_blocks
                    else [join.unequal(cursor, layout, tables, unique)]
                )
            counts = [sum(seen[at] for seen, _ in found) for at in (0, 1)]
            return counts, [stage(full) for _, pairs in found for full in pile.add(pairs)]

        packed = [each.by_key and each.is_faster_in_blocks for each in inputs if isinstance(each, Read)]
        in_blocks = packed == [True, True] and any(unique) and not layout.plan.repeats
        pile = TableBuffer(self.duck.part_bytes // 8)  # the rules take longer to plan than to apply to a few keys
        with self._spooled(layout, dict(zip(SIDES, inputs, strict=True)), in_blocks=in_blocks) as spools:
            parts = self._each_part(spools, lambda own, at: list(map(match, fitting(own, at, self.duck.part_bytes))))
        done = list(chain.from_iterable(parts))
        tallies = [each for _, own in done for each in own] + list(map(stage, pile.rest()))
        return [sum(seen[at] for seen, _ in done) for at in (0, 1)], tallies

    def _shift(
        self, layout: Layout, side: str, keys: Location, rows: Input, mask_key: bytes | None, folder: Location
    ) -> int:
        names, other = explain.kept_when_shifted(layout, side), "t" if side == "s" else "s"
        schema = pa.schema(map(layout.staged_schema.field, names))
        key = [layout.name(other, column) for column in layout.plan.key]

        def shift(spools: Sequence[Spool], part: int) -> int:
            seen = 0
            for lacking, found in fitting(spools, part, self.duck.part_bytes):
                seen += len(found)
                with self.duck.cursor() as cursor:
                    found = masked(DuckRows.of(cursor, found), layout.plan, mask_key).table()
                    pairs = explain.shifted(join.with_first_rows(cursor, layout, side, lacking, found), layout, side)
                    write_parquet(_new_file(folder), layout.staged_schema, [pairs.table()])
            return seen

        with (
            self._spooled(layout, {side: rows}) as (found,),
            Spool(self.duck, schema, key, len(found.parts)) as lacking,
        ):
            lacking.add(_in_files(keys.parquet_files(), schema, pc.field("class") == explain.MISSING[side]))
            return sum(self._each_part([lacking, found], shift))

    def _append(
        self,
        table: DiscrepancyTable,
        layout: Layout,
        parts: Sequence[KeyFolder],
        tallies: Mapping[str, int],
        labels: Mapping[str, str],
        keeping: KeptCells,
    ) -> None:
        def rows_of(files: Iterable[tuple[Location, KeyFolder]]) -> Iterator[pa.Table]:
            with self.duck.cursor() as cursor:
                for file, part in files:
                    for batch in _in_files(
                        [file], layout.staged_schema, ~pc.field("class").isin(pa.array(part.without, pa.string()))
                    ):
                        keys = pa.table(batch).append_column("random", _salts(len(batch)))
                        own, keys = (layout, keys) if keeping.whole_rows else narrowing.to_store(keys, layout)
                        rows = table_rows(DuckRows.of(cursor, keys), own, tallies, labels, keeping, "random")
                        yield rows.select(*STORED_SCHEMA.names).table()

        def write(files: Sequence[tuple[Location, KeyFolder]]) -> tuple[Location, int]:
            file = table.new_file(labels["run_id"])
            return file, write_parquet(file, STORED_SCHEMA, rows_of(files))

        staged = [(file, part) for part in parts for file in Location(part.folder).parquet_files()]
        groups = dealt(staged, 1 + tallies["kept"] // ROWS_PER_FILE)
        table.commit(labels["run_id"], dict(at_once([partial(write, each) for each in groups], self.duck.workers)))

    @contextmanager
    def _spooled(
        self, layout: Layout, inputs: Mapping[str, Input], *, in_blocks: bool = False
    ) -> Iterator[list[Spool]]:
        """Read the sides, all at once. With `in_blocks`, their blocks stay packed, and are dealt out by their ids."""
        key = ["b"] if in_blocks else [layout.plan.slot(column) for column in layout.plan.key]
        size = sum(each.rows for each in inputs.values()) * self._width.mean
        parts, spools, reads = min(MOST_PARTS, 1 + 3 * size // (2 * self.duck.part_bytes)), [], []
        with ExitStack() as stack:
            for side, rows in inputs.items():
                schema = layout.row_schema(side, masked=not isinstance(rows, Read))
                if not isinstance(rows, Read):
                    streams: list[Stream] = [partial(_in_files, rows.folder.parquet_files(), schema)]
                elif in_blocks:
                    streams = block_streams(rows, schema := blocks.block_schema(schema))
                else:
                    streams = streams_of(rows, schema)
                spools.append(stack.enter_context(Spool(self.duck, schema, key, parts)))
                reads += [partial(_spool, spools[-1], stream) for stream in streams]
            at_once(reads, len(reads))
            yield spools

    def _each_part(self, spools: Sequence[Spool], work: Callable[[Sequence[Spool], int], _T]) -> list[_T]:
        return at_once([partial(work, spools, part) for part in range(len(spools[0].parts))], self.duck.workers)


def _new_file(folder: Location) -> Location:
    return folder / f"part-{uuid.uuid4()}.parquet"


def _salts(rows: int) -> pa.Array:
    digits = pa.py_buffer(secrets.token_hex(_SALT_DIGITS // 2 * rows).encode())
    return pa.Array.from_buffers(pa.binary(_SALT_DIGITS), rows, [None, digits]).cast(pa.string())


def _spool(spool: Spool, stream: Stream) -> None:
    retrying(lambda: spool.add(stream()))


def _in_files(
    files: Sequence[Location], schema: pa.Schema, where: pc.Expression | None = None
) -> Iterator[pa.RecordBatch]:
    for table in batches((file.open() for file in files), schema.names):
        yield from (table if where is None else table.filter(where)).cast(schema).to_batches()
