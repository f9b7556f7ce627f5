"""Listed Parquet files as one table that DuckDB can scan."""

import operator
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial, reduce

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import FileSystem

from tieout.errors import NeedsSparkError
from tieout.runtime.location import Location

_CALENDARS_AGREE_FROM = datetime(1900, 1, 2)  # noqa: DTZ001
_FOOTERS_AT_ONCE = 16


@dataclass(frozen=True)
class Files:
    dataset: ds.FileSystemDataset
    names: Sequence[str] | None = None  # of its columns, where the files know them by others
    kept: Mapping[str, pa.Array] = field(default_factory=dict)  # of each file that has deleted rows: which are left


def files_of(
    root: Location, files: Sequence[Location], schema: pa.Schema, partitions: Mapping[str, pa.Array] | None = None
) -> Files:
    return files_at(root.filesystem(), [file.path for file in files], schema, partitions)


def files_at(
    system: FileSystem, paths: Sequence[str], schema: pa.Schema, partitions: Mapping[str, pa.Array] | None = None
) -> Files:
    """`partitions` has, for each column that is not in the files, its value in each of them."""

    def known(at: int) -> ds.Expression:
        values = ((ds.field(name), column[at]) for name, column in (partitions or {}).items())
        tests = (column == value if value.is_valid else column.is_null() for column, value in values)
        return reduce(operator.and_, tests, ds.scalar(True))

    # INT96 as nanoseconds would wrap 9999-12-31 round to 1816.
    parquet = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    dataset = ds.FileSystemDataset.from_paths(paths, schema, parquet, system, list(map(known, range(len(paths)))))
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:  # each file keeps its footer for the scans
        list(pool.map(partial(_require_read_alike, schema), dataset.get_fragments()))
    return Files(dataset)


def _require_read_alike(schema: pa.Schema, file: ds.ParquetFileFragment) -> None:
    """Raises where pyarrow would, in silence, read other values from the file than Spark does."""
    written_by, own, name = file.metadata.metadata or {}, file.physical_schema, file.path.rpartition("/")[2]
    folded = {each.casefold() for each in schema.names}
    if spelt := [each for each in set(own.names) - set(schema.names) if each.casefold() in folded]:
        raise NeedsSparkError(f"{name} spells the column {spelt[0]} in another case")
    rebased = any(key.startswith(b"org.apache.spark.legacy") for key in written_by)
    if rebased or written_by.get(b"org.apache.spark.version", b"").startswith(b"2."):
        dated = [each for each in own if pa.types.is_date(each.type) or pa.types.is_timestamp(each.type)]
        early = (ds.field(each.name) < pa.scalar(_CALENDARS_AGREE_FROM, each.type) for each in dated)
        if any(pa.types.is_list(each.type) and re.search("date|timestamp", str(each.type)) for each in own):
            raise NeedsSparkError(f"{name} has arrays of dates, which may be in Spark's old calendar")
        if file.count_rows(filter=reduce(operator.or_, early, ds.scalar(False))):
            raise NeedsSparkError(f"{name} has dates before 1900 in Spark's old calendar")
