"""Listed Parquet files as one Arrow dataset."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.dataset as ds

from tieout.runtime.location import Location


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
    return ds.FileSystemDataset.from_paths(paths, schema, parquet, root.filesystem(), facts)
