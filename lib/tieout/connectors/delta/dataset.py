"""A version of a Delta table as an Arrow dataset."""

from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from pyarrow.dataset import Dataset

from tieout.connectors.embedded.files import dataset_of
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet

# With any other feature, such as deletion vectors or column mapping, the files are not simply the table's rows.
_HARMLESS = {"timestampNtz", "TimestampWithoutTimezone", "v2Checkpoint", "vacuumProtocolCheck"}
_MAPS_COLUMNS = 2


def delta_dataset(table: DeltaTable, location: Location, scratch: Location) -> Dataset:
    """The table's own files where they are all there is to it; or else a copy in `scratch` of what delta-rs reads."""
    protocol, schema = table.protocol(), pa.schema(table.schema().to_arrow())
    schema = pa.schema(field.with_nullable(True) for field in schema)
    plain = protocol.min_reader_version != _MAPS_COLUMNS and set(protocol.reader_features or ()) <= _HARMLESS
    actions = pa.table(table.get_add_actions(flatten=True))
    paths = actions["path"].to_pylist()
    if plain and not any(":/" in path or path.startswith("/") for path in paths):
        names = table.metadata().partition_columns if paths else ()
        partitions = {name: actions[f"partition.{name}"].cast(schema.field(name).type) for name in names}
        return dataset_of(location, [location / unquote(path) for path in paths], schema, partitions)
    copy = scratch / "rows.parquet"
    rows = pa.RecordBatchReader.from_stream(table.scan())
    write_parquet(copy, schema, (pa.table(batch).select(schema.names) for batch in rows))
    return dataset_of(scratch, [copy], schema)
