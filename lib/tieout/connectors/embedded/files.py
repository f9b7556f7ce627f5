"""Listed Parquet files as one Arrow dataset."""

import operator
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial, reduce

import pyarrow as pa
import pyarrow.dataset as ds

from tieout.errors import NeedsSparkError
from tieout.runtime.location import Location

_CALENDARS_AGREE_FROM = datetime(1900, 1, 2)  # noqa: DTZ001
_FOOTERS_AT_ONCE = 16


def dataset_of(
    root: Location, files: Sequence[Location], schema: pa.Schema, partitions: Mapping[str, pa.Array] | None = None
) -> ds.Dataset:
    """`partitions` has, for each column that is not in the files, its value in each of them."""

    def known(at: int) -> ds.Expression:
        values = ((ds.field(name), column[at]) for name, column in (partitions or {}).items())
        tests = (field == value if value.is_valid else field.is_null() for field, value in values)
        return reduce(operator.and_, tests, ds.scalar(True))

    # INT96 as nanoseconds would wrap 9999-12-31 round to 1816.
    parquet = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    paths, facts = [file.path for file in files], list(map(known, range(len(files))))
    dataset = ds.FileSystemDataset.from_paths(paths, schema, parquet, root.filesystem(), facts)
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:  # each file keeps its footer for the scans
        list(pool.map(partial(_require_read_alike, schema), dataset.get_fragments()))
    return dataset


def _require_read_alike(schema: pa.Schema, file: ds.ParquetFileFragment) -> None:
    """Raises where pyarrow would, in silence, read other values from the file than Spark does."""
    written_by, own, name = file.metadata.metadata or {}, file.physical_schema, file.path.rpartition("/")[2]
    folded = {each.casefold() for each in schema.names}
    if spelt := [each for each in set(own.names) - set(schema.names) if each.casefold() in folded]:
        raise NeedsSparkError(f"{name} spells the column {spelt[0]} in another case")
    rebased = any(key.startswith(b"org.apache.spark.legacy") for key in written_by)
    if rebased or written_by.get(b"org.apache.spark.version", b"").startswith(b"2."):
        dated = (field for field in own if pa.types.is_date(field.type) or pa.types.is_timestamp(field.type))
        early = (ds.field(field.name) < pa.scalar(_CALENDARS_AGREE_FROM, field.type) for field in dated)
        if file.count_rows(filter=reduce(operator.or_, early, ds.scalar(False))):
            raise NeedsSparkError(f"{name} has dates before 1900 in Spark's old calendar")
