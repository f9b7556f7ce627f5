"""A Delta table with one partition for each run: the working rows of what the evidence holds.

delta-rs is imported only when a table is opened, since commands that read just the evidence need these schemas too.
"""

import json
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import unquote

import pyarrow as pa

from tieout.errors import RunError
from tieout.evidence.store import digest_of, require_hard_links
from tieout.model.formats import TABLE_FORMAT
from tieout.model.period import milliseconds, now
from tieout.runtime.delta_log import add_actions
from tieout.runtime.location import Location

if TYPE_CHECKING:
    from deltalake import DeltaTable

PARTITIONS = ("control_id", "run_id")


def stored_schema(schema: pa.Schema) -> pa.Schema:
    """Return the schema of a table's files."""
    return pa.schema(field for field in schema if field.name not in PARTITIONS)


def file_digest(file: Location) -> str:
    with file.open() as content:
        return digest_of(content)[0]


class RunTable:
    """One control's part of a table under an `output.delta`."""

    name: ClassVar[str]  # also of its files' folder in a run's evidence
    noun: ClassVar[str]
    schema: ClassVar[pa.Schema]
    later_columns: ClassVar[tuple[str, ...]] = ()  # which a table of an older format gets when a run first writes to it

    def __init__(self, output: Location, control_id: str) -> None:
        self._output, self.location = output, output / self.name
        self.control_id = control_id

    def _open(self) -> "DeltaTable | None":
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError, TableNotFoundError

        try:
            return DeltaTable(self.location.uri, storage_options=self.location.delta_options())
        except TableNotFoundError:
            return None
        except (DeltaError, OSError) as error:
            raise RunError(f"could not open the Delta table {self.location.uri}: {error}") from error

    def check(self) -> bool:
        """Whether the table exists. Raises if another table is in its place."""
        return self._checked() is not None

    def _checked(self) -> "DeltaTable | None":
        table, first = self._open(), [name for name in self.schema.names if name not in self.later_columns]
        if table and [field.name for field in table.schema().fields][: len(first)] != first:
            raise RunError(
                f"{self.location.uri} is not a {self.noun} table that this tieout can write: "
                "choose another `output.delta`"
            )
        return table

    def try_write(self) -> None:
        """Raises unless a file can be added beside the table, in it and in its log. No reader heeds a hidden one."""
        inside = (self.location, self.location / "_delta_log") if self.check() else ()
        for folder in (self._output, *inside):
            trial = folder / f".trial-{uuid.uuid4().hex}"
            trial.create().close()
            trial.delete()
        if not self._output.on_s3:
            require_hard_links(Path(self._output.uri), "output.delta")

    def ensure(self) -> None:
        """Makes the table if it is not there. It does so without an engine, so that a clean run starts none."""
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError

        if table := self._checked():
            self._add_later_columns(table)
            return
        try:
            DeltaTable.create(
                self.location.uri,
                self.schema,
                mode="ignore",
                partition_by=list(PARTITIONS),
                description=f"tieout {self.name}, format {TABLE_FORMAT}",
                # Statistics help no query here, and cost a pass over every value.
                configuration={"delta.dataSkippingNumIndexedCols": "0"},
                storage_options=self.location.delta_options(),
            )
            self._sum_up_first_version()
        except DeltaError as error:
            if not self.check():  # or else a racing run has made it
                raise RunError(f"could not create the Delta table {self.location.uri}: {error}") from error

    def _add_later_columns(self, table: "DeltaTable") -> None:
        from deltalake import Schema

        held = {field.name for field in table.schema().fields}
        if lacking := [self.schema.field(name) for name in self.later_columns if name not in held]:
            table.alter.add_columns(Schema.from_arrow(pa.schema(lacking)).fields)

    def _sum_up_first_version(self) -> None:
        """Writes the protocol's optional checksum file, or Spark would run jobs to learn that the table is empty."""
        log = self.location / "_delta_log"
        with (log / f"{0:020}.json").open() as file:
            actions = {name: action for line in file.read().splitlines() for name, action in json.loads(line).items()}
        state = {"tableSizeBytes": 0, "numFiles": 0, "numMetadata": 1, "numProtocol": 1}
        state |= {"metadata": actions["metaData"], "protocol": actions["protocol"]}
        with (log / f"{0:020}.crc").create() as file:
            file.write(
                json.dumps(state | {name: [] for name in ("setTransactions", "domainMetadata", "allFiles")}).encode()
            )

    def refuse_rows_of(self, run_id: str) -> None:
        if self.files().get(run_id):
            raise RunError(
                f"{self.location.uri} already has rows of {run_id}, which the evidence does not know: "
                "the two outputs belong to different histories, so move one of them away"
            )

    @property
    def folder(self) -> Location:
        """Where the control's files lie, be they in the table or removed from it."""
        return self.location / f"control_id={self.control_id}"

    def partition(self, run_id: str) -> Location:
        return self.folder / f"run_id={run_id}"

    def run_of(self, file: Location) -> str:
        return file.uri.removeprefix(f"{self.folder.uri}/run_id=").partition("/")[0]

    def new_file(self, run_id: str) -> Location:
        return self.partition(run_id) / f"part-{uuid.uuid4()}.parquet"

    def commit(self, run_id: str, files: Mapping[Location, int], replaced: Collection[Location] = ()) -> None:
        """Adds files that lie in the run's partition, each with so many rows. They are written already, since the
        library's own append holds thousands of rows at once however wide they are, and rounds what does not fit."""
        from deltalake.transaction import AddAction, RemoveAction

        table, values = self._open(), dict(zip(PARTITIONS, (self.control_id, run_id), strict=True))
        assert table
        actions: list[AddAction | RemoveAction] = []
        for file, rows in files.items():
            ((_, found),) = file.entries()
            path, stats = file.uri.removeprefix(f"{self.location.uri}/"), json.dumps({"numRecords": rows})
            actions.append(AddAction(path, found.size, dict(values), found.mtime_ns // 10**6, True, stats))
        held = add_actions(table).to_pylist() if replaced else []
        actions += [
            RemoveAction(unquote(each["path"]), True, milliseconds(now()), each["size_bytes"], dict(values))
            for each in held
            if self.location / unquote(each["path"]) in replaced
        ]
        table.create_write_transaction(actions, "append", table.schema(), list(PARTITIONS))

    def files(self) -> dict[str, list[Location]]:
        """The live data files of this control, by run."""
        table = self._open()
        found: dict[str, list[Location]] = {}
        actions = add_actions(table).to_pylist() if table else []
        for action in sorted(actions, key=lambda action: action["path"]):
            if action["partition.control_id"] == self.control_id:
                found.setdefault(action["partition.run_id"], []).append(self.location / unquote(action["path"]))
        return found

    def hides_rows(self) -> bool:
        """Whether a reader may see less than the data files hold."""
        table = self._open()
        features = (table.protocol().reader_features or []) if table else []
        return (
            table is not None
            and any("eletion" in str(name) for name in features)
            and bool(pa.table(table.deletion_vectors()).num_rows)
        )

    def drop(self, run_id: str) -> None:
        """Removes the rows of a run that was never sealed."""
        if run_id in self.files() and (table := self._open()):
            table.delete(f"control_id = '{self.control_id}' AND run_id = '{run_id}'")
