"""A CSV file, such as a bank statement, as a side. The driver parses it strictly and hands the engine typed Parquet."""

import shutil
import tempfile
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from tieout.connectors.connector import Opening
from tieout.connectors.csv.settings import CsvConfig
from tieout.connectors.csv.sheet import Sheet, open_sheet
from tieout.connectors.csv.typed_sheet import TypedSheet, likely_kinds
from tieout.connectors.relation import Relation
from tieout.connectors.side import Side
from tieout.connectors.viewed import ViewedSnapshot
from tieout.errors import ControlError, RunError
from tieout.evidence.store import digest_of
from tieout.model.period import now
from tieout.model.plan import ColumnType, Family, Kind
from tieout.runtime.location import Location
from tieout.sql.schema import Schema

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset
    from pyspark.sql import DataFrame

MAX_CSV_BYTES = 2 * 1024**3
_UNTYPED = ColumnType(Family.UNTYPED, "text")


class CsvSnapshot(ViewedSnapshot):
    """A private copy of the file, so that its digest is of exactly the bytes that are compared."""

    settings: CsvConfig
    sheet: Sheet

    def __init__(self, settings: CsvConfig, opening: Opening) -> None:
        super().__init__(settings, opening)
        self._opening = opening
        self._private: Path | None = None
        self.typed: TypedSheet | None = None

    def side(self, address: str) -> Side:
        return Side(address, self.view, self, _CsvRelation(self.settings, self.view.dialect, self))

    def prepare(self, cutoff: datetime | None) -> None:
        self.pin()
        super().prepare(cutoff)

    def pin(self) -> None:
        if self._private:
            return
        location = Location(self.settings.path)
        found = location.filesystem().get_file_info(location.path)
        if not found.is_file:
            raise RunError(f"{self.role}.path: there is no file {location.uri}")
        if found.size > MAX_CSV_BYTES:
            raise ControlError(f"{self.role}.path: {location.name} is over 2 GiB: convert it to Parquet")
        self._private = Path(tempfile.mkdtemp(prefix="tieout-csv-"))
        copy = self._private / "copy.csv"
        with location.open() as original, copy.open("w+b") as written:
            shutil.copyfileobj(original, written)
            written.seek(0)
            sha256, size = digest_of(written)
        self.sheet = sheet = open_sheet(
            copy, location.name, self.settings, self._opening.expected, masks=self._opening.masks
        )
        self.identity = f"file {location.path}"
        self.record(sha256=sha256, bytes=size, taken_at=now())
        self.record(encoding=sheet.encoding, delimiter=sheet.delimiter, header_line=sheet.header_line)

    def settle(self, kinds: dict[str, Kind]) -> None:
        self.typed = TypedSheet(self.sheet, self.settings, kinds)
        self.record(decimal_mark=self.typed.decimal_mark, date_order=self.typed.date_order)
        self.named = self.view.register(self)

    def load(self) -> "DataFrame":
        assert self.typed
        # Plain names inside the file: a heading may hold characters that Spark's reader trips over.
        names = [f"c{at}" for at in range(len(self.typed.schema))]
        file = self._as_parquet(self._opening.scratch or Location(str(self._private)), names)
        reader = self.spark.session.read.option("datetimeRebaseMode", "CORRECTED")
        return reader.parquet(file.for_spark).toDF(*self.typed.schema.names)

    def dataset(self) -> "Dataset":
        from tieout.connectors.embedded.files import dataset_of

        assert self.typed
        file = self._as_parquet(Location(str(self._private)), self.typed.schema.names)
        return dataset_of(file, [file], self.typed.schema)

    def _as_parquet(self, folder: Location, names: list[str]) -> Location:
        assert self.typed
        file, schema = folder / f"{self.role}.parquet", self.typed.schema.empty_table().rename_columns(names).schema
        with file.create() as stream, pq.ParquetWriter(stream, schema) as writer:
            for batch in self.typed.batches():
                writer.write_batch(batch.rename_columns(names))
        return file

    def release(self) -> None:
        super().release()
        if self._private:
            shutil.rmtree(self._private, ignore_errors=True)


class _CsvRelation(Relation):
    """Its columns have only their headings until `settle` gives them types."""

    snapshot: CsvSnapshot

    @cached_property
    def schema(self) -> Schema:
        if self.snapshot.typed:
            return self._schema_of(self.sql)
        columns = dict.fromkeys(filter(None, self.snapshot.sheet.headings), _UNTYPED)
        return Schema(self.role, self.dialect, self.settings.timezone, columns, lambda _: _UNTYPED)

    def settle(self, kinds: dict[str, Kind] | None) -> None:
        self.snapshot.settle(likely_kinds(self.snapshot.sheet, self.snapshot.settings) if kinds is None else kinds)
        vars(self).pop("schema", None)
