"""Parquet files as an Arrow dataset, where that gives just the rows and types that Spark reads from them."""

import re
from collections.abc import Sequence
from datetime import date
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.dataset import Dataset

from tieout.connectors.embedded.files import dataset_of
from tieout.errors import NeedsSparkError
from tieout.runtime.location import Location
from tieout.sql.dialect import DATE_TEXT

_NULL = "__HIVE_DEFAULT_PARTITION__"
_WORD = r"(?!(?i:nan|inf|infinity|epoch|now|today|tomorrow|yesterday|t\d.*)$)[^\W\d].*"


def parquet_dataset(root: Location, files: Sequence[Location], setting: str) -> Dataset:
    """`files` are all that lie under the root, which may be a file itself."""
    inside = {file: file.path.removeprefix(root.path.rstrip("/")).strip("/").split("/") for file in files}
    if any(parts[0] == "_spark_metadata" for parts in inside.values()):
        raise NeedsSparkError(f"{setting} is a stream's sink, whose log says which files count")
    inside = {file: parts for file, parts in inside.items() if not any(map(_is_hidden, parts))}
    folders = [[part.partition("=") for part in parts[:-1]] for parts in inside.values()]
    names = {tuple(name if mark else None for name, mark, _ in each) for each in folders}
    if len(names) != 1 or None in (keys := names.pop()):
        raise NeedsSparkError(f"{setting} has no files, or has folders that are not all partitions")
    schema, *others = map(_schema, inside)
    partitions = {unquote(str(key)): _typed([each[at][2] for each in folders], setting) for at, key in enumerate(keys)}
    if not all(map(schema.equals, others)) or partitions.keys() & set(schema.names):
        raise NeedsSparkError(f"the files of {setting} do not all have the same columns")
    for name, values in partitions.items():
        schema = schema.append(pa.field(name, values.type))
    return dataset_of(root, list(inside), schema, partitions)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def _schema(place: Location) -> pa.Schema:
    with place.open() as stream:
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
    instants = {column.path for column in file.schema if column.physical_type == "INT96"}
    fields = (
        each.with_type(pa.timestamp("us", "UTC")) if each.name in instants else each for each in file.schema_arrow
    )
    return pa.schema(field.with_nullable(True) for field in fields)


def _typed(texts: list[str], setting: str) -> pa.Array:
    """A partition's values, from its folders' names."""
    values = [None if text == _NULL else unquote(text) for text in texts]

    def all_are(pattern: str) -> bool:
        return any(values) and all(value is None or re.fullmatch(pattern, value) for value in values)

    if all_are("0|-?[1-9][0-9]{0,8}"):
        return pa.array([value and int(value) for value in values], pa.int32())
    if all_are(DATE_TEXT):
        return pa.array([value and date.fromisoformat(value) for value in values], pa.date32())
    if all_are(_WORD):
        return pa.array(values, pa.string())
    raise NeedsSparkError(f"{setting} has partition folders whose values are not all whole numbers, dates or words")
