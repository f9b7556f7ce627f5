"""What each Parquet file's footer says of it, and the one schema that holds every file's values."""

import hashlib
import json
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from tieout.connectors.files import folders
from tieout.connectors.files.formats import START_BYTES, format_of_start, require_format
from tieout.connectors.files.listing import File
from tieout.errors import ControlError, RunError
from tieout.evidence.records.inventory import InputFile
from tieout.evidence.store import digest_of
from tieout.runtime.location import Location

INTERVAL = pa.month_day_nano_interval()  # stands for an interval that is stored in any way
_SPARKS_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_STATED = {"Interval": INTERVAL, "Enum": pa.string(), "UUID": pa.uuid()}
_PLAIN = {
    "large_string": pa.string(), "string_view": pa.string(), "extension<arrow.json>": pa.string(),
    "large_binary": pa.binary(), "binary_view": pa.binary(), "date64[ms]": pa.date32(),
    "uint8": pa.int16(), "uint16": pa.int32(), "uint32": pa.int64(), "uint64": pa.decimal128(20, 0),
}  # fmt: skip


@dataclass(frozen=True)
class Part:
    """One file. Its columns' types say what the values mean, and not how a writer chose to hold them."""

    name: str
    location: Location
    columns: dict[str, pa.DataType]
    record: InputFile
    int96: frozenset[str] = frozenset()  # the columns of that type which Spark, with its microseconds, did not write
    sparks_intervals: frozenset[str] = frozenset()

    @property
    def folder_values(self) -> dict[str, str | None]:
        return folders.values_in(self.name)

    def spelling(self, name: str) -> str | None:
        """Return the column's name as this file spells it, or None if the file lacks it."""
        if name in self.columns:
            return name
        return next((own for own in self.columns if own.casefold() == name.casefold()), None)

    @contextmanager
    def opened(self, int96_unit: str = "us") -> Iterator[pq.ParquetFile]:
        """INT96 as nanoseconds wraps 9999-12-31 round to 1816."""
        with self.location.open() as stream:
            yield pq.ParquetFile(stream, coerce_int96_timestamp_unit=int96_unit)


def part_of(file: File, *, whole_digest: bool) -> Part:
    with file.location.open() as stream:
        try:
            parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        except (pa.ArrowException, OSError) as error:
            stream.seek(0)
            require_format(format_of_start(stream.read(START_BYTES)) if file.size else "parquet", "parquet", file.name)
            raise RunError(f"{file.name} is damaged, or is still being written ({error})") from None
        stream.seek(-8, 2)
        stream.seek(0 if whole_digest else file.size - 8 - struct.unpack("<I", stream.read(4))[0])
        digest = digest_of(stream)[0] if whole_digest else hashlib.sha256(stream.read()).hexdigest()
    digests = {"sha256" if whole_digest else "footer_sha256": digest}
    record = InputFile.of(name=file.name, bytes=file.size, rows=parquet.metadata.num_rows, **digests)
    sparks = json.loads((parquet.metadata.metadata or {}).get(_SPARKS_SCHEMA, b"{}")).get("fields", ())
    intervals = frozenset(field["name"] for field in sparks if str(field["type"]).startswith("interval"))
    leaves = {leaf.path: leaf for leaf in parquet.schema}
    int96 = [path for path, leaf in leaves.items() if leaf.physical_type == "INT96"]
    columns, with_int96 = {}, set[str]()
    for field in parquet.schema_arrow:
        leaf = leaves.get(field.name)
        if field.name in columns:
            raise ControlError(f"{file.name} has more than one column named {field.name!r}: give each its own name")
        is_int96 = any(path == field.name or path.startswith(f"{field.name}.") for path in int96)
        with_int96 |= {field.name} if is_int96 else set()
        stated = _STATED.get(str(leaf.logical_type)) if leaf else None
        columns[field.name] = INTERVAL if field.name in intervals else stated or _meaning(field.type, instant=is_int96)
    by_spark = sparks and parquet.metadata.created_by.startswith("parquet-mr")
    return Part(file.name, file.location, columns, record, frozenset(() if by_spark else with_int96), intervals)


def _meaning(own: pa.DataType, *, instant: bool, nested: bool = False) -> pa.DataType:
    if pa.types.is_dictionary(own):
        return _meaning(own.value_type, instant=instant)
    if pa.types.is_timestamp(own):
        return pa.timestamp("ns" if own.unit == "ns" else "us", "UTC" if instant else own.tz)
    if pa.types.is_list(own) or pa.types.is_large_list(own) or pa.types.is_fixed_size_list(own):
        return pa.list_(_meaning(own.value_type, instant=instant, nested=True))
    if pa.types.is_struct(own):
        return pa.struct((field.name, _meaning(field.type, instant=instant, nested=True)) for field in own)
    if pa.types.is_decimal(own) and own.precision <= 38:
        return pa.decimal128(own.precision, own.scale)
    if pa.types.is_time(own) or pa.types.is_duration(own):
        return pa.time64("ns") if pa.types.is_time(own) else pa.duration("ns") if nested else INTERVAL
    return pa.binary() if pa.types.is_fixed_size_binary(own) else _PLAIN.get(str(own), own)


def common_columns(parts: Sequence[Part]) -> tuple[dict[str, pa.DataType], dict[str, ControlError]]:
    """The types that hold every file's values, by the first spelling of each name; and the columns that have none."""
    types: dict[str, pa.DataType] = {}
    spelt: dict[str, str] = {}
    clashes = {}
    for part in parts:
        for written, own in part.columns.items():
            # Spellings in one file are different columns.
            name = (
                written if spelt.setdefault(written.casefold(), written) in part.columns else spelt[written.casefold()]
            )
            if name not in types or own == types[name]:
                types[name] = own
            elif (wider := _wider(types[name], own)) is not None:
                types[name] = wider
            else:
                clashes[name] = ControlError(
                    f"{name} is {own} in {part.name}, but {types[name]} in other files, and no type holds both: "
                    "write those files again, or leave the column out of `columns`"
                )
    return types, clashes


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    if pa.null() in (one, other):
        return other if one == pa.null() else one
    if all(pa.types.is_timestamp(each) and each.tz for each in (one, other)) and one.tz != other.tz:
        return _wider(*(pa.timestamp(each.unit, "UTC") for each in (one, other)))
    exact = [pa.types.is_integer(each) or pa.types.is_decimal(each) for each in (one, other)]
    if exact[0] != exact[1] and not all(pa.types.is_integer(each) or each == pa.float64() for each in (one, other)):
        return None
    if all(exact) and any(map(pa.types.is_decimal, (one, other))):
        one, other = (pa.decimal128(19, 0) if pa.types.is_integer(each) else each for each in (one, other))
    try:
        wider = pa.unify_schemas([pa.schema({"_": each}) for each in (one, other)], promote_options="permissive")[
            0
        ].type
    except pa.ArrowException:
        return None
    return None if pa.types.is_decimal256(wider) or wider == pa.binary() else wider
