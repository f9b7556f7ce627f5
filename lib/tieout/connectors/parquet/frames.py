"""Parquet files as a DataFrame. Spark is told each file, so that it reads all of them, and guesses no folder's type."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StringType, StructField, StructType

from tieout.connectors.files import folders
from tieout.connectors.parquet.parts import Part
from tieout.connectors.parquet.restating import is_foreign
from tieout.errors import ControlError
from tieout.runtime.location import Location
from tieout.sql.engines.spark import Spark

_SQL = Spark()


def frame_of(
    session: SparkSession, parts: Sequence[Part], columns: Mapping[str, pa.DataType], added: Mapping[str, pa.Array]
) -> DataFrame:
    """`added` has, for each column that is not read from the files, its value in each of them.

    Files of one schema under one tree of partitions are one scan, in which a filter still skips folders.
    """
    scans = defaultdict(list)
    for at, part in enumerate(parts):
        base, names = _partitions(part)
        above = tuple(str(values[at]) for name, values in added.items() if name not in names)
        scans[str(part.columns), part.sparks_intervals, base, names, above].append(at)
    frames = (
        _scan(session, [parts[at] for at in own], columns, {name: values.take(own) for name, values in added.items()})
        for own in scans.values()
    )
    frame = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
    if len(frame.inputFiles()) != len(parts):
        raise ControlError(
            f"Spark passes over a file or folder whose name starts with _ or a dot: rename {parts[0].name}"
        )
    return frame


def _reader(session: SparkSession) -> DataFrameReader:
    return session.read.options(datetimeRebaseMode="CORRECTED", int96RebaseMode="CORRECTED")


def _path(location: Location) -> str:
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", location.for_spark)  # to Spark, a path is a pattern


def _partitions(part: Part) -> tuple[Location | None, tuple[str, ...]]:
    """The folder above the `name=value` folders in which the file lies, and their names."""
    own = [folders.split(name) for name in part.name.split("/")[:-1]]
    count = next((at for at, each in enumerate(reversed(own)) if each is None), len(own))
    names = tuple(unquote(each[0]) for each in own[len(own) - count :] if each)
    return Location(part.location.uri.rsplit("/", count + 1)[0]) if count else None, names


def _scan(
    session: SparkSession, parts: Sequence[Part], columns: Mapping[str, pa.DataType], added: Mapping[str, pa.Array]
) -> DataFrame:
    first, spelt = parts[0], {name.casefold(): name for name in columns}
    names = {
        own: own if own in columns else spelt.get(own.casefold()) for own, t in first.columns.items() if t != pa.null()
    }
    if any(is_foreign(own) and name not in first.sparks_intervals for name, own in first.columns.items()):
        fields = [StructField(own, from_arrow_type(first.columns[own], True)) for own, name in names.items() if name]
    else:  # Spark's own reading of the footer knows char(n), collations and variants
        inferred = _reader(session).parquet(_path(first.location)).schema
        fields = [field for field in inferred if names.get(field.name)]
    base, partitions = _partitions(first)
    reader = _reader(session).schema(StructType([*fields, *(StructField(name, StringType()) for name in partitions)]))
    reader = reader.option("basePath", base.for_spark) if base else reader.option("recursiveFileLookup", "true")
    frame = reader.parquet(*(_path(part.location) for part in parts))
    items = [f.expr(_SQL.column(field.name)).alias(str(names[field.name]), metadata=field.metadata) for field in fields]
    for name, values in added.items():
        texts = values.cast(pa.string()).to_pylist()
        value = f.lit(texts[0])
        if name in partitions:
            depth = partitions.index(name) - len(partitions) - 1
            # Spark decodes each %XX as a character, and not as a byte of UTF-8.
            read = (unquote(part.name.split("/")[depth].partition("=")[2], "latin-1") for part in parts)
            pairs = {own: text for own, text in zip(read, texts, strict=True) if text is not None}
            listed = ", ".join(_SQL.string(each) for pair in pairs.items() for each in pair)
            same = all(own == text for own, text in pairs.items())
            value = f.expr(_SQL.column(name) if same else f"TRY_ELEMENT_AT(MAP({listed}), {_SQL.column(name)})")
        items.append(value.cast(from_arrow_type(values.type, True)).alias(name))
    return frame.select(*items)
