"""Copies Parquet files whose types an engine would refuse or misread, into types that both read alike.

Times, intervals and UUIDs become their canonical text. A timestamp's nanoseconds go into a column of their own.
"""

import struct
import uuid
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tieout.connectors.parquet.parts import INTERVAL, Part
from tieout.connectors.viewed import FINER, Declared
from tieout.errors import ControlError
from tieout.model.cells import interval_text
from tieout.model.plan import Family
from tieout.runtime.location import Location

_AS_TEXT = {pa.time64("ns"): Family.TIME, INTERVAL: Family.INTERVAL, pa.uuid(): Family.UUID}
_NAMES = {Family.TIME: "time", Family.INTERVAL: "duration", Family.UUID: "uuid"}  # "interval" is Spark's own type
_PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_BATCH_ROWS = 65_536


def is_foreign(own: pa.DataType) -> bool:
    """Whether Spark cannot read it, or would read another value."""
    children = (own.field(at).type for at in range(own.num_fields))
    is_nanos = pa.types.is_timestamp(own) and own.unit == "ns"
    return (
        own in _AS_TEXT
        or pa.types.is_time(own)
        or pa.types.is_duration(own)
        or is_nanos
        or own == pa.float16()
        or any(map(is_foreign, children))
    )


def is_unreadable(own: pa.DataType, *, nested: bool = False) -> bool:
    """Whether not even a copy helps."""
    children = (is_unreadable(own.field(at).type, nested=True) for at in range(own.num_fields))
    return pa.types.is_decimal256(own) or (nested and (own in _AS_TEXT or pa.types.is_time(own))) or any(children)


def with_nanoseconds(part: Part, names: Collection[str]) -> set[str]:
    """Find the INT96 columns in which some value has nanoseconds. Spark would drop them in silence."""
    found: set[str] = set()
    wanted = {name: spelt for name in names if (spelt := part.spelling(name)) and spelt in part.int96}
    for _, nanos in _batches(part, list(wanted.values())) if wanted else ():
        found |= {name for name, spelt in wanted.items() if pc.any(pc.not_equal(nanos[spelt], 0)).as_py()}
    if nested := [name for name in found if not pa.types.is_timestamp(part.columns[wanted[name]])]:
        raise ControlError(
            f"{nested[0]} in {part.name} has nanoseconds inside it, which cannot be compared: leave it out of `columns`"
        )
    return found


class Restatement:
    """The schema of the copies, and what its columns stand for."""

    def __init__(self, columns: Mapping[str, pa.DataType]) -> None:
        self._columns = columns
        self._finer: dict[str, str] = {}
        self.declared: Declared = {}  # complete once every file is copied
        self.columns: dict[str, pa.DataType] = {}
        for at, (name, own) in enumerate(columns.items()):
            self.columns[name] = pa.string() if own in _AS_TEXT else _readable(own)
            if own in _AS_TEXT:
                self.declared[name] = {
                    "family": _AS_TEXT[own],
                    "name": _NAMES[_AS_TEXT[own]],
                }
            elif pa.types.is_timestamp(own) and own.unit == "ns":
                self.columns[FINER.format(at)] = pa.string()
                self._finer[name] = FINER.format(at)

    def copy(self, part: Part, to: Location) -> Part:
        names = {name: part.spelling(name) for name in self._columns}
        schema = pa.schema(self.columns)
        with to.create() as stream, pq.ParquetWriter(stream, schema) as writer:
            for batch, nanos in _batches(part, [name for name in names.values() if name]):
                arrays = []
                for name, own in names.items():
                    stored = batch[own] if own else pa.nulls(len(batch))
                    try:
                        arrays += self._restated(name, stored, nanos.get(own or ""))
                    except pa.ArrowException:
                        raise ControlError(
                            f"{name} in {part.name} is {stored.type}, "
                            "which cannot be compared exactly: leave it out of `columns`"
                        ) from None
                writer.write_batch(pa.record_batch(arrays, schema=schema))
        return replace(part, location=to, columns=self.columns, int96=frozenset(), sparks_intervals=frozenset())

    def _restated(self, name: str, stored: pa.Array, nanos: pa.Array | None) -> list[pa.Array]:
        own, finer = self._columns[name], name in self._finer
        if stored.null_count == len(stored):
            return [pa.nulls(len(stored), self.columns[name]), *[pa.nulls(len(stored), pa.string())] * finer]
        stored = stored.dictionary_decode() if pa.types.is_dictionary(stored.type) else stored
        if own == pa.time64("ns"):
            return [pc.utf8_rtrim(pc.utf8_rtrim(stored.cast(own).cast(pa.string()), "0"), ".")]
        if own in _AS_TEXT:
            return [pa.array(_intervals(stored) if own == INTERVAL else _uuids(stored), pa.string())]
        if not finer:
            return [(stored.cast(own) if "duration" in str(own) else stored).cast(self.columns[name])]
        if stored.type.unit == "ns":
            count = stored.view(pa.int64())
            rest = pc.subtract(count, pc.multiply(pc.divide(count, 1000), 1000))
            nanos = pc.if_else(pc.less(rest, 0), pc.add(rest, 1000), rest)
            stored = pc.subtract(pc.divide(count, 1000), pc.less(rest, 0).cast(pa.int64())).view(self.columns[name])
        nanos = pa.nulls(len(stored), pa.int64()) if nanos is None else pc.if_else(pc.equal(nanos, 0), None, nanos)
        if nanos.null_count < len(nanos):
            self.declared[name] = {"finer": self._finer[name], "scale": 9, "name": "timestamp(9)"}
        return [stored.cast(self.columns[name]), pc.utf8_rtrim(pc.utf8_lpad(nanos.cast(pa.string()), 3, "0"), "0")]


def _readable(own: pa.DataType) -> pa.DataType:
    """Nanoseconds inside a list or a struct are then refused by the cast, unless they are all zero."""
    if pa.types.is_list(own):
        return pa.list_(_readable(own.value_type))
    if pa.types.is_map(own):
        return pa.map_(_readable(own.key_type), _readable(own.item_type))
    if pa.types.is_struct(own):
        return pa.struct((field.name, _readable(field.type)) for field in own)
    if pa.types.is_timestamp(own):
        return pa.timestamp("us", own.tz)
    return pa.int64() if pa.types.is_duration(own) else pa.float32() if own == pa.float16() else own


def _batches(part: Part, names: list[str]) -> Iterator[tuple[pa.RecordBatch, dict[str, pa.Array]]]:
    """Yield the file's batches, with the nanoseconds of its INT96 columns. Their count wraps round, yet its last digits
    are still found."""
    int96, none = sorted(part.int96 & set(names)), pa.array([], pa.int64())
    with part.opened() as coarse, part.opened("ns") as fine:
        for group in range(coarse.num_row_groups):
            counts, done = fine.read_row_group(group, int96), 0
            for batch in coarse.iter_batches(_BATCH_ROWS, [group], names):
                own = {name: counts[name][done : done + len(batch)].combine_chunks() for name in int96}
                yield batch, {name: pa.concat_arrays([none, *_beyond(own[name], batch[name])]) for name in int96}
                done += len(batch)


def _beyond(fine: pa.Array, coarse: pa.Array) -> Iterator[pa.Array]:
    """Yield the nanoseconds by which two readings of a column differ, for each timestamp at any depth."""
    own = fine.type
    if pa.types.is_timestamp(own) and own != coarse.type:
        yield pc.subtract(fine.view(pa.int64()), pc.multiply(coarse.view(pa.int64()), 1000))
    elif pa.types.is_struct(own):
        for fields in zip(fine.flatten(), coarse.flatten(), strict=True):
            yield from _beyond(*fields)
    elif own.num_fields:
        yield from _beyond(*(each.cast(pa.list_(each.type.field(0))).flatten() for each in (fine, coarse)))


def _uuids(stored: pa.Array) -> Iterator[str | None]:
    values = (stored.storage if isinstance(stored, pa.ExtensionArray) else stored).to_pylist()
    return (value and str(uuid.UUID(bytes=value)) for value in values)


def _intervals(stored: pa.Array) -> Iterator[str | None]:
    """Yield canonical text for Arrow's durations, Parquet's intervals, or Spark's counts of months or microseconds."""

    def text(value: bytes | int) -> str:
        if isinstance(value, bytes):
            months, days, millis = struct.unpack("<III", value)
            return interval_text(months, Decimal(86_400_000 * days + millis).scaleb(-3))
        if stored.type == pa.int32():
            return interval_text(value, Decimal(0))
        return interval_text(0, Decimal(value).scaleb(-_PLACES[getattr(stored.type, "unit", "us")]))

    values = stored.view(pa.int64()) if pa.types.is_duration(stored.type) else stored
    return (None if value is None else text(value) for value in values.to_pylist())
