"""Parquet files as they were listed. They cannot be pinned, so a change in the listing is an error."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.connector import Opening
from tieout.connectors.files import folders
from tieout.connectors.files.copies import Copies
from tieout.connectors.files.formats import ARCHIVES, START_BYTES, format_of_start
from tieout.connectors.files.listing import File, Listing, listing_of, notes_on
from tieout.connectors.parquet.parts import Part, common_columns, part_of
from tieout.connectors.parquet.restating import Restatement, is_foreign, is_unreadable, with_nanoseconds
from tieout.connectors.parquet.settings import ParquetConfig
from tieout.connectors.relation import Relation
from tieout.connectors.side import Side
from tieout.connectors.viewed import ViewedSnapshot
from tieout.errors import ControlError, NeedsSparkError, RunError
from tieout.evidence.records.inventory import Inventory, LeftOut
from tieout.model.cached import cached_property
from tieout.model.period import now
from tieout.model.plan import UNTYPED, ColumnType, Family, Kind
from tieout.runtime.location import Location
from tieout.sql.schema import Schema, WantedTypes

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from tieout.connectors.embedded.files import Files

WHOLE_DIGESTS_UP_TO = 2 * 2**30  # bytes of a side
_AT_ONCE = 16
_A = TypeVar("_A")
_B = TypeVar("_B")


def _each(work: Callable[[_A], _B], items: Sequence[_A], at_once: int = _AT_ONCE) -> list[_B]:
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(work, items))


class ParquetSnapshot(ViewedSnapshot):
    settings: ParquetConfig

    def __init__(self, settings: ParquetConfig, opening: Opening) -> None:
        super().__init__(settings, opening)
        self._setting = f"{self.role}.path"
        self._copies = Copies(self._setting)
        self._kinds: dict[str, Kind] = {}
        self.untyped: dict[str, list[str | None]] = {}  # what folders give, and columns of only NULLs, for each file
        self.unread: dict[str, pa.DataType] = {}  # the control has no use for them, and they would need a copy

    def side(self, address: str) -> Side:
        return Side(address, self.view, self, _ParquetRelation(self.settings, self.view.dialect, self))

    def prepare(self, cutoff: datetime | None) -> None:
        super().prepare(cutoff)
        self.pin()  # it may digest and copy for long, and the other side should hold nothing meanwhile

    def pin(self) -> None:
        if self.inventory:
            return
        listing = listing_of(self.settings.path, self._setting)
        self.identity = f"file {Location(self.settings.path).path}"
        self.record(files=len(listing.files), listing_sha256=listing.digest, taken_at=now())
        files, left_out = self._files(listing)
        small = sum(file.size for file in files) <= WHOLE_DIGESTS_UP_TO
        parts = _each(partial(part_of, whole_digest=small), files)
        records = (*self._copies.archives, *(part.record for part in parts))
        self.inventory = Inventory(files=records, left_out=tuple(left_out), notes=tuple(notes_on(left_out, self.role)))
        self.record(rows=sum(part.record.rows or 0 for part in parts))
        self._parts, self._columns = self._as_read(parts)
        self._kinds = {name: folders.likely_kind(values) or Kind.TEXT for name, values in self.untyped.items()}
        self.register()

    def settle(self, wanted: WantedTypes) -> None:
        kinds = {name: wanted.kinds.get(name, kind) for name, kind in self._kinds.items()}
        if kinds != self._kinds:
            self._kinds = kinds
            self.register()

    def load(self) -> "DataFrame":
        from tieout.connectors.parquet.frames import frame_of

        self.spark.reach(self._parts[0].location)
        return frame_of(self.spark.session, self._parts, self._columns, self._added())

    def files(self) -> "Files":
        from tieout.connectors.embedded.files import files_of

        added, files = self._added(), [part.location for part in self._parts]
        return files_of(
            files[0], files, pa.schema(self._columns | {name: own.type for name, own in added.items()}), added
        )

    def confirm(self) -> None:
        if listing_of(self.settings.path, self._setting).digest != self.read_point.listing_sha256:
            raise RunError(f"the {self.role}'s files changed while they were read: run again")

    def release(self) -> None:
        super().release()
        self._copies.close()

    def _added(self) -> dict[str, pa.Array]:
        return {name: folders.typed(name, values, self._kinds[name]) for name, values in self.untyped.items()}

    def _files(self, listing: Listing) -> tuple[list[File], list[LeftOut]]:
        names = [each.name for each in listing.left_out]
        above = () if listing.is_one_file else (listing.root / "_delta_log").entries()
        if above or any("_delta_log" in name.split("/") for name in names):
            raise ControlError(
                f"{self._setting} is a Delta table, whose old files would be read too: use `type: delta`"
            )
        if any(name.startswith("_spark_metadata/") for name in names):
            return self._committed(listing)
        if not any(map(_is_archive, listing.files)):
            return listing.files, listing.left_out
        self._copies.take(listing)
        return [
            File(each.name, Location(str(each.path)), each.record.bytes) for each in self._copies.files
        ], self._copies.left_out

    def _committed(self, listing: Listing) -> tuple[list[File], list[LeftOut]]:
        if self.opening.duck:
            raise NeedsSparkError(f"{self._setting} is a stream's sink, whose log says which files count")
        self.spark.reach(listing.root)
        logged = {
            unquote(uri).rpartition("/")[2]
            for uri in self.spark.session.read.parquet(listing.root.for_spark).inputFiles()
        }
        why = "the stream's log does not list it"
        others = [LeftOut(name=file.name, why=why) for file in listing.files if file.location.name not in logged]
        return [file for file in listing.files if file.location.name in logged], listing.left_out + others

    def _as_read(self, parts: list[Part]) -> tuple[list[Part], dict[str, pa.DataType]]:
        """The files that the engine is to read, which may be copies, and their columns."""
        columns, clashes = common_columns(parts)
        given = [{name.casefold(): value for name, value in part.folder_values.items()} for part in parts]
        names = {name.casefold(): name for part in reversed(parts) for name in part.folder_values}
        self.untyped = {name: [each.get(folded) for each in given] for folded, name in names.items()}
        clashes |= {
            name: ControlError(f"{name} is {own}, which no engine can compare: leave it out of `columns`")
            for name, own in columns.items()
            if is_unreadable(own)
        }
        for name in [name for name in columns if name.casefold() in map(str.casefold, self.untyped)]:
            _each(partial(_require_as_its_folder, name), parts)
            del columns[name]
        for name, own in list(columns.items()):
            if own == pa.null():
                self.untyped[name] = [None] * len(parts)
                del columns[name]
            elif (name in clashes or is_foreign(own)) and not self.opening.may_use(name):
                self.unread[name] = columns.pop(name)
            elif name in clashes:
                raise clashes[name]
        used = list(filter(self.opening.may_use, columns))
        finer = set[str]().union(*_each(partial(with_nanoseconds, names=used), parts))
        columns |= dict.fromkeys(finer, pa.timestamp("ns", "UTC"))
        if not (self._copies.files or any(self._needs_a_copy(name, own, parts) for name, own in columns.items())):
            return parts, columns
        restated = Restatement(columns)
        self.declared = restated.declared
        folder = (None if self.opening.duck else self.opening.scratch) or Location(str(self._copies.folder))

        def copy(at: int) -> Part:
            inside = [name if folders.split(name) else "folder" for name in parts[at].name.split("/")[:-1]]
            return restated.copy(parts[at], folder / "/".join([f"{self.role}-copy", *inside, f"{at}.parquet"]))

        return _each(copy, range(len(parts)), 2), restated.columns

    def _needs_a_copy(self, name: str, own: pa.DataType, parts: Sequence[Part]) -> bool:
        having = [(part, spelt) for part in parts if (spelt := part.spelling(name))]
        types = [part.columns[spelt] for part, spelt in having]
        if not self.opening.duck and all(spelt in part.sparks_intervals for part, spelt in having):
            return False
        if pa.types.is_timestamp(own) and any(each not in (own, pa.null()) for each in types):
            return True  # Arrow cannot filter files whose zones differ
        # The copy's cast refuses a whole number that a double would round, where Spark's would not.
        return is_foreign(own) or ("double" in str(own) and any(each not in (own, pa.null()) for each in types))


def _is_archive(file: File) -> bool:
    """Tell by the file's content, since `.parquet.gz` is often plain Parquet with that codec inside."""
    if not file.name.lower().endswith((".gz", ".zip")):
        return False
    with file.location.open() as stream:
        return format_of_start(stream.read(START_BYTES)) in ARCHIVES


def _require_as_its_folder(name: str, part: Part) -> None:
    """Readers take such a column from the folder, so another value inside the file would be dropped in silence."""
    given = {own.casefold(): value for own, value in part.folder_values.items()}.get(name.casefold())
    if not (spelt := part.spelling(name)):
        return
    with part.opened() as file:
        for batch in file.iter_batches(columns=[spelt]):
            try:
                values = pc.unique(batch[spelt].cast(part.columns[spelt]))
                same = values.equals(pa.array([given], pa.string()).cast(values.type))
            except pa.ArrowException:
                same = False
            if not same:
                raise ControlError(f"{part.name} has rows whose {name} is not that of its folder: write it again")


class _ParquetRelation(Relation):
    snapshot: ParquetSnapshot
    _settled = False

    @cached_property
    def schema(self) -> Schema:
        schema, snapshot = self._schema_of(self.sql), self.snapshot
        columns = schema.columns | {name: ColumnType(Family.OTHER, str(own)) for name, own in snapshot.unread.items()}
        if self._settled:
            return replace(schema, columns=columns)
        likely = {name: kind for name, values in snapshot.untyped.items() if (kind := folders.likely_kind(values))}
        return replace(schema, columns=columns | dict.fromkeys(snapshot.untyped, UNTYPED), likely=likely)

    def settle(self, wanted: WantedTypes) -> None:
        self.snapshot.settle(wanted)
        self._settled = True
        vars(self).pop("schema", None)
