"""Small Delta tables that only repeat what the evidence holds, and are rebuilt from it."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

from tieout.errors import RunError
from tieout.model.record import Record
from tieout.runtime.location import Location


def replace_rows(table: Location, control_id: str, types: Mapping[str, type], rows: Sequence[Record]) -> None:
    """Makes `rows` the control's rows. Writes nothing if they are already."""
    schema = pa.schema([(name, pa.int64() if kind is int else pa.string()) for name, kind in types.items()])
    wanted = pa.Table.from_pylist([row.document() for row in rows], schema)
    options, own = table.delta_options(), f"control_id = '{control_id}'"
    try:
        if DeltaTable.is_deltatable(table.uri, options):
            held = pa.table(DeltaTable(table.uri, storage_options=options).scan(predicate=own)).to_pylist()
            if sorted(map(repr, held)) == sorted(map(repr, wanted.to_pylist())):
                return
        write_deltalake(table.uri, wanted, mode="overwrite", predicate=own, storage_options=options)
    except (DeltaError, OSError) as error:
        raise RunError(f"could not write the Delta table {table.uri}: {error}") from error
