"""A version of a Delta table as an Arrow dataset."""

from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from pyarrow.dataset import Dataset

from tieout.connectors.embedded.files import dataset_of
from tieout.errors import NeedsSparkError
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet

# With any other feature, such as deletion vectors or column mapping, the files are not simply the table's rows.
_HARMLESS = {"timestampNtz", "TimestampWithoutTimezone", "v2Checkpoint", "vacuumProtocolCheck"}
_MAPS_COLUMNS = 2


def delta_dataset(table: DeltaTable, location: Location, copy: Location) -> Dataset:
    """The table's own files where they are all there is to it; or else a `copy` of what delta-rs reads from them."""
    protocol, schema = table.protocol(), pa.schema(table.schema().to_arrow())
    schema = pa.schema(field.with_nullable(True) for field in schema)
    plain = protocol.min_reader_version != _MAPS_COLUMNS and set(protocol.reader_features or ()) <= _HARMLESS
    actions = pa.table(table.get_add_actions(flatten=True))
    paths = actions["path"].to_pylist()
    if any(":/" in path or path.startswith("/") for path in paths):
        raise NeedsSparkError(f"the Delta table {location.uri} has files in other places")
    names = table.metadata().partition_columns if paths and plain else ()
    partitions = {name: actions[f"partition.{name}"].cast(schema.field(name).type) for name in names}
    files = dataset_of(location, [location / unquote(path) for path in paths], schema, partitions)  # which checks them
    if plain:
        return files
    rows = pa.RecordBatchReader.from_stream(table.scan())
    write_parquet(copy, schema, (pa.table(batch).select(schema.names) for batch in rows))
    return dataset_of(copy, [copy], schema)
