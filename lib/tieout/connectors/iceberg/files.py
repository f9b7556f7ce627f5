"""A snapshot of an Iceberg table as its own Parquet files, less the rows that position deletes have removed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import PyArrowFileIO, schema_to_pyarrow
from pyiceberg.manifest import DataFileContent, FileFormat, ManifestContent
from pyiceberg.schema import Schema
from pyiceberg.table import FileScanTask, Table
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.puffin import PuffinFile

from tieout.connectors.embedded.files import Files, files_at
from tieout.errors import NeedsSparkError

_ID = b"PARQUET:field_id"


def iceberg_files(table: Table, snapshot_id: int | None) -> Files:
    name, scan = f"the Iceberg table {'.'.join(table.name())}", table.scan(snapshot_id=snapshot_id)
    manifests = snapshot.manifests(table.io) if (snapshot := scan.snapshot()) else []
    deletes = (
        e for each in manifests if each.content is ManifestContent.DELETES for e in each.fetch_manifest_entry(table.io)
    )
    if any(entry.data_file.content is DataFileContent.EQUALITY_DELETES for entry in deletes):
        raise NeedsSparkError(f"{name} has equality deletes")
    tasks, columns = list(scan.plan_files()), scan.projection()
    formats = {each.file_format for task in tasks for each in (task.file, *task.delete_files)}
    if formats - {FileFormat.PARQUET, FileFormat.PUFFIN}:
        raise NeedsSparkError(f"{name} has files that are not Parquet")
    io = PyArrowFileIO(table.io.properties)
    places = [io.parse_location(task.file.file_path) for task in tasks]
    if len(systems := {place[:2] for place in places}) > 1:
        raise NeedsSparkError(f"{name} has files in several buckets")
    paths = [path for *_, path in places]
    files = files_at(io.fs_by_scheme(*min(systems, default=("file", ""))), paths, _plain(schema_to_pyarrow(columns)))
    fragments = list(files.dataset.get_fragments())
    partitions = {field.source_id for spec in table.specs().values() for field in spec.fields}
    for fragment in fragments:
        _require_same_columns(name, columns, partitions, fragment)
    deleted = _deleted_rows(io, tasks)
    kept = {}
    for task, fragment in zip(tasks, fragments, strict=True):
        if positions := deleted.get(task.file.file_path):
            rows = np.ones(fragment.metadata.num_rows, bool)
            rows[np.concatenate(positions)] = False
            kept[fragment.path] = pa.array(rows)
    return replace(files, kept=kept)


def _plain(schema: pa.Schema) -> pa.Schema:
    return pa.schema((field.name, field.type) for field in schema)


def _require_same_columns(table: str, columns: Schema, partitions: set[int], file: ds.ParquetFileFragment) -> None:
    """A file's column is known by its id, and DuckDB goes by its name. The two differ after a rename, and after a
    column was dropped and added again. One that the file lacks is NULL, unless it has a default or is a partition."""
    ids = {field.name: int((field.metadata or {}).get(_ID, -1)) for field in file.physical_schema}
    for column in columns.fields:
        is_absent = column.name not in ids and column.field_id not in {*ids.values(), *partitions}
        is_null = is_absent and column.initial_default is None and column.field_id > max(ids.values(), default=0) > 0
        if ids.get(column.name) != column.field_id and not is_null:
            raise NeedsSparkError(f"{table} has files that do not hold {column.name} under that name")


def _deleted_rows(io: PyArrowFileIO, tasks: Sequence[FileScanTask]) -> dict[str, list[np.ndarray]]:
    """Return the positions of each data file's deleted rows. A delete file counts only for the files that it is
    planned with."""
    users, found = defaultdict(set), defaultdict[str, list[np.ndarray]](list)
    for task in tasks:
        for each in task.delete_files:
            users[each.file_path, each.file_format].add(task.file.file_path)
    for (path, kind), data_files in users.items():
        for data_file, positions in _positions(io, path, kind):
            found[data_file] += [positions.to_numpy()] if data_file in data_files else []
    return found


def _positions(io: PyArrowFileIO, path: str, kind: FileFormat) -> Iterable[tuple[str, pa.ChunkedArray]]:
    with io.new_input(path).open() as file:
        if kind is FileFormat.PUFFIN:
            vectors = deletion_vectors_from_puffin_file(PuffinFile(file.read()))
            return [(each.referenced_data_file, each.to_vector()) for each in vectors]
        rows = pq.read_table(file, columns=["file_path", "pos"]).group_by("file_path").aggregate([("pos", "list")])
    return [
        (name.as_py(), positions.values) for name, positions in zip(rows["file_path"], rows["pos_list"], strict=True)
    ]
