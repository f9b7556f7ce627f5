"""A side whose files the driver parses, strictly, and hands to the engine as one typed Parquet file."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from tieout.connectors.connector import Opening
from tieout.connectors.files.copies import Copies, Copy
from tieout.connectors.files.listing import listing_of, notes_on
from tieout.connectors.files.settings import FileOptions
from tieout.connectors.files.text import notes_on_encodings
from tieout.connectors.viewed import ViewedSnapshot
from tieout.evidence.records.inventory import Gap, InputFile, Inventory
from tieout.model.period import now
from tieout.runtime.location import Location

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from tieout.connectors.embedded.files import Files


class ParsedSnapshot(ViewedSnapshot):
    """A side whose files are parsed from private copies, so the originals may change while it is pinned."""

    settings: FileOptions

    def __init__(self, settings: FileOptions, opening: Opening) -> None:
        super().__init__(settings, opening)
        self._copies: Copies | None = None

    @abstractmethod
    def parse(self, files: Sequence[Copy]) -> None:
        """Reads the files, or as much of them as can be read before the plan. It ends in `offer`, now or later."""

    @property
    def copies(self) -> Copies:
        assert self._copies
        return self._copies

    def prepare(self, cutoff: datetime | None) -> None:
        self.pin()
        super().prepare(cutoff)

    def pin(self) -> None:
        if self._copies:
            return
        setting = f"{self.role}.path"
        listing, self._copies = listing_of(self.settings.path, setting), Copies(setting)
        self._copies.take(listing)
        taken = [*self._copies.archives, *(file.record for file in self._copies.files)]
        self.identity = f"file {Location(self.settings.path).path}"
        if listing.is_one_file:
            self.record(sha256=taken[0].sha256, bytes=taken[0].bytes, taken_at=now())
        else:
            digest = hashlib.sha256(repr([(file.name, file.sha256) for file in taken]).encode()).hexdigest()
            self.record(files=len(listing.files), listing_sha256=digest, taken_at=now())
        self.parse(self._copies.files)

    def offer(self, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        """Hands the rows to the engine."""
        in_spark = not self.opening.duck
        folder = (in_spark and self.opening.scratch) or Location(str(self.copies.folder))
        self._file, self._schema = folder / f"{self.role}.parquet", schema
        # Plain names inside the file: a heading may hold characters that Spark's reader trips over.
        names = [f"c{at}" for at in range(len(schema))] if in_spark else schema.names
        stored = schema.empty_table().rename_columns(names).schema
        options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        with self._file.create() as stream, pq.ParquetWriter(stream, stored, **options) as writer:
            for table in tables:
                writer.write_table(table.rename_columns(names))
        self.register()

    def account(self, files: Sequence[InputFile], notes: Sequence[str], gaps: Sequence[Gap] | None = None) -> None:
        left_out = self.copies.left_out
        guessed = [] if getattr(self.settings, "encoding", None) else notes_on_encodings(files, self.role)
        self.inventory = Inventory(
            files=(*self.copies.archives, *files),
            left_out=tuple(left_out),
            notes=(*notes_on(left_out, self.role), *guessed, *notes),
            gaps=None if gaps is None else tuple(gaps),
        )
        self.record(rows=sum(file.rows or 0 for file in files))

    def load(self) -> "DataFrame":
        reader = self.spark.session.read.option("datetimeRebaseMode", "CORRECTED")
        return reader.parquet(self._file.for_spark).toDF(*self._schema.names)

    def files(self) -> "Files":
        from tieout.connectors.embedded.files import files_of

        return files_of(self._file, [self._file], self._schema)

    def release(self) -> None:
        super().release()
        if self._copies:
            self._copies.close()
