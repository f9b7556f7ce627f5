"""A version of a Delta table as its own Parquet files. delta-rs reads the log and the deletion vectors, and no rows."""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable

from tieout.connectors.embedded.files import Files, files_of
from tieout.errors import NeedsSparkError
from tieout.runtime.delta_log import add_actions
from tieout.runtime.location import Location

# A variant is a struct here, and Spark is asked for as soon as a struct is compared.
_UNDERSTOOD = {
    *("timestampNtz", "TimestampWithoutTimezone", "v2Checkpoint", "vacuumProtocolCheck", "deletionVectors"),
    *("columnMapping", "typeWidening", "variantType", "variantShredding"),
}
_STORED_NAME, _ID, _ID_IN_A_FILE = b"delta.columnMapping.physicalName", b"delta.columnMapping.id", b"PARQUET:field_id"


def delta_files(table: DeltaTable, location: Location) -> Files:
    features = {name.removesuffix("-preview") for name in table.protocol().reader_features or ()}
    if unknown := features - _UNDERSTOOD:
        raise NeedsSparkError(f"the Delta table {location.uri} has the feature {min(unknown)}")
    actions = add_actions(table)
    paths = actions["path"].to_pylist()
    if any(":/" in path or path.startswith("/") for path in paths):
        raise NeedsSparkError(f"the Delta table {location.uri} has files in other places")
    mode = table.metadata().configuration.get("delta.columnMapping.mode", "none").lower()
    fields = {field.name: _as_stored(field, mode) for field in pa.schema(table.schema().to_arrow())}
    partitions = {
        fields[name].name: actions[f"partition.{name}"].cast(fields[name].type)
        for name in (table.metadata().partition_columns if paths else ())
    }
    files = files_of(location, [location / unquote(path) for path in paths], pa.schema(fields.values()), partitions)
    if mode == "id":
        _require_names_of_the_ids(files)
    kept = _kept_rows(table, location, files) if "deletionVectors" in features else {}
    return replace(files, names=None if mode == "none" else list(fields), kept=kept)


def _as_stored(field: pa.Field, mode: str) -> pa.Field:
    name = field.name if mode == "none" else field.metadata[_STORED_NAME].decode().strip('"')
    return field.with_name(name).with_nullable(True)


def _require_names_of_the_ids(files: Files) -> None:
    """Hand the table to Spark if a file names a column otherwise than the column's id says. Only Spark reads a file in
    which the name says otherwise."""
    names = {field.metadata[_ID]: field.name for field in files.dataset.schema}
    for file in files.dataset.get_fragments():
        for field in file.physical_schema:
            own_id = (field.metadata or {}).get(_ID_IN_A_FILE)
            if (own_id in names or field.name in names.values()) and names.get(own_id) != field.name:
                raise NeedsSparkError(f"{file.path.rpartition('/')[2]} knows its columns only by their ids")


def _kept_rows(table: DeltaTable, location: Location, files: Files) -> Mapping[str, pa.Array]:
    """Return, for each file that has a deletion vector, whether each of its rows is still in the table."""
    sizes, kept = {file.path: file.metadata.num_rows for file in files.dataset.get_fragments()}, {}
    root = unquote(table.table_uri).rstrip("/")
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for uri, vector in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            path = (location / unquote(uri).removeprefix(f"{root}/")).path
            if path not in sizes:
                raise NeedsSparkError(
                    f"the Delta table {location.uri} has a deletion vector of a file in another place"
                )
            # A vector may end at its last deleted row.
            kept[path] = pa.concat_arrays([vector.values, pa.repeat(True, sizes[path] - len(vector))])
    return kept
