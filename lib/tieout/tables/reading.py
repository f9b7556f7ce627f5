"""Reads discrepancy files a batch at a time, so that memory does not grow with them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tieout.model.bridge import SEVERAL_COLUMNS, Bridge, Line
from tieout.model.discrepancy import Class, Discrepancy
from tieout.model.numbers import ZERO, plus
from tieout.model.period import day_label
from tieout.tables.discrepancies import LATER_COLUMNS, SHARED_COLUMNS, STORED_SCHEMA
from tieout.tables.waivers import is_wrong

_BATCH_ROWS, _BATCH_BYTES = 65_536, 2**24
_LINE = ("class", "cause", "columns", "segment", "currency", "waiver")
_SUMMED = ["class", "cause", "differing_columns", "amount_delta", "segment", "currency", "day"]


def batches(
    files: Iterable[IO[bytes]], columns: list[str] | None = None, rows: int = _BATCH_ROWS
) -> Iterator[pa.Table]:
    """The rows of Parquet files. Each file is closed when it has been read."""
    for file in files:
        with file:
            parquet, wanted = pq.ParquetFile(file, pre_buffer=False, buffer_size=2**20), columns or SHARED_COLUMNS
            fitting = max(1, _BATCH_BYTES // _row_bytes(parquet.metadata, wanted))
            lacking = [name for name in wanted if name in LATER_COLUMNS and name not in parquet.schema_arrow.names]
            for batch in parquet.iter_batches(min(rows, fitting), columns=[n for n in wanted if n not in lacking]):
                table = pa.Table.from_batches([batch])
                for name in lacking:
                    table = table.append_column(name, pa.nulls(len(table), LATER_COLUMNS[name]))
                yield table


def working_rows(files: Iterable[IO[bytes]], columns: list[str] = STORED_SCHEMA.names) -> Iterator[pa.Table]:
    """The rows of the discrepancy table's files, in tieout's own types whichever program has rewritten them."""
    schema = pa.schema(map(STORED_SCHEMA.field, columns))
    return (table.select(columns).cast(schema) for table in batches(files, columns))


def widest_rows(files: Iterable[IO[bytes]]) -> int:
    """The mean bytes of a row, in the row group where that is most."""
    widest = 1
    for file in files:
        with file:
            widest = max(widest, _row_bytes(pq.read_metadata(file)))
    return widest


def _row_bytes(metadata: pq.FileMetaData, columns: list[str] | None = None) -> int:
    leaves = range(metadata.num_columns)
    wanted = [at for at in leaves if columns is None or metadata.schema.column(at).path.partition(".")[0] in columns]
    groups = filter(lambda group: group.num_rows, map(metadata.row_group, range(metadata.num_row_groups)))
    sizes = (sum(group.column(at).total_uncompressed_size for at in wanted) // group.num_rows for group in groups)
    return max([1, *sizes])


def discrepancies_in(tables: Iterable[pa.Table]) -> list[Discrepancy]:
    return [Discrepancy.model_validate(row) for table in tables for row in table.to_pylist()]


@dataclass
class _Sums:
    rows: int = 0
    net: Decimal = ZERO
    gross: Decimal = ZERO


@dataclass
class _Running:
    lines: dict[tuple[str | None, ...], _Sums] = field(default_factory=lambda: defaultdict(_Sums))
    days: Counter[str] = field(default_factory=Counter)
    columns: Counter[str] = field(default_factory=Counter)
    latency: int | None = None
    aside_rows_net: int = 0
    late_failures: int = 0
    failures_by_day: Counter[str] = field(default_factory=Counter)


def bridge_of(files: Iterable[IO[bytes]]) -> Bridge:
    """Adds up the discrepancies in the files."""
    tables = batches(files, [*_SUMMED, "latency_seconds", "late_in"], 4 * _BATCH_ROWS)
    return bridge_of_tables(each.append_column("waiver", pa.nulls(each.num_rows, pa.string())) for each in tables)


def bridge_of_tables(tables: Iterable[pa.Table]) -> Bridge:
    """Each row has its `waiver`; and a row that has one, its `net_rows`."""
    running = _Running()
    for table in tables:
        _add(running, table)
    largest_first = sorted(running.lines.items(), key=lambda line: (line[1].gross, line[1].rows, str(line[0])))[::-1]
    return Bridge(
        tuple(Line.model_validate(dict(zip(_LINE, name, strict=True)) | vars(sums)) for name, sums in largest_first),
        dict(running.columns.most_common()),
        dict(sorted(running.days.items())),
        running.latency,
        running.aside_rows_net,
        dict(sorted(running.failures_by_day.items())),
        running.late_failures,
    )


def _add(running: _Running, table: pa.Table) -> None:
    differing = table["differing_columns"]
    # Which column differs names a line only when there is one; the combinations could be many.
    one = pc.less_equal(pc.list_value_length(differing), 1)
    table = table.append_column("columns", pc.if_else(one, pc.binary_join(differing, ""), SEVERAL_COLUMNS))
    table = table.append_column("gross", pc.abs(table["amount_delta"]))
    sums = [([], "count_all"), ("amount_delta", "sum"), ("gross", "sum")]
    for row in table.group_by(list(_LINE)).aggregate(sums).to_pylist():
        line = running.lines[tuple(row[name] for name in _LINE)]
        line.rows += row["count_all"]
        line.net = plus(line.net, row["amount_delta_sum"] or ZERO)
        line.gross = plus(line.gross, row["gross_sum"] or ZERO)
    for counter, values in ((running.days, table["day"]), (running.columns, pc.list_flatten(differing))):
        counter.update({item["values"]: item["counts"] for item in pc.value_counts(pc.drop_null(values)).to_pylist()})
    waived = pc.is_valid(table["waiver"])
    is_failure = pc.and_not(is_wrong(table["class"]), waived)
    for item in pc.value_counts(table["day"].filter(is_failure)).to_pylist():
        running.failures_by_day[day_label(item["values"])] += item["counts"]
    running.late_failures += pc.count(table["late_in"].filter(is_failure)).as_py()
    if pc.any(waived).as_py():
        running.aside_rows_net += pc.sum(table["net_rows"].filter(waived)).as_py()
    late_in = table.filter(pc.equal(table["class"], Class.LATE_ARRIVAL))["late_in"]
    for item in pc.value_counts(late_in).to_pylist():
        running.aside_rows_net += item["counts"] * {"source": 1, "target": -1, "both": 0}[item["values"]]
    latency = pc.max(table["latency_seconds"].filter(pc.not_equal(table["class"], Class.IN_FLIGHT))).as_py()
    if latency is not None:
        running.latency = max(latency, running.latency or latency)


def content_digest(tables: Iterable[pa.Table], columns: list[str]) -> str:
    """A digest that is the same for the same rows in any order and any files. It adds, as XOR would cancel pairs."""
    total = 0
    for table in tables:
        for batch in table.select(columns).to_batches(16_384):
            for row in batch.to_pylist():
                total += int.from_bytes(hashlib.sha512(repr([row[name] for name in columns]).encode()).digest())
    return hashlib.sha256(f"{total:x}".encode()).hexdigest()
