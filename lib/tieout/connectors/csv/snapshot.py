"""A CSV file, such as a bank statement, as a side. The driver parses it strictly and hands Spark typed Parquet."""

import shutil
import tempfile
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from tieout.connectors.csv.sheet import open_sheet
from tieout.connectors.csv.typed_sheet import TypedSheet, likely_kinds
from tieout.connectors.spark.snapshot import FrameSide
from tieout.control.sides import CsvConfig
from tieout.errors import ControlError, RunError
from tieout.evidence.store import digest_of
from tieout.model.period import now, stamp
from tieout.model.plan import ColumnType, Family, Kind, Role
from tieout.runtime.location import Location
from tieout.runtime.spark import Engine
from tieout.sql.schema import Schema

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MAX_CSV_BYTES = 2 * 1024**3
_UNTYPED = ColumnType(Family.UNTYPED, "text")


class CsvSide(FrameSide):
    def __init__(
        self, role: Role, config: CsvConfig, engine: Engine, scratch: Location | None, expected: Collection[str]
    ) -> None:
        """`scratch` is where executors can read; with none, only the driver may."""
        super().__init__(role, config, engine, f"csv:{config.path}")
        self._config, self._scratch, self._expected = config, scratch, expected
        self._private: Path | None = None

    def prepare(self, cutoff: datetime | None) -> None:
        self.pin()
        super().prepare(cutoff)

    def pin(self) -> None:
        """Works on a private copy, so that the digest is of exactly the bytes that are compared."""
        if self._private:
            return
        location = Location(self._config.path)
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
        self._sheet = open_sheet(copy, location.name, self._config, self._expected)
        self.identity = f"file {location.path}"
        found_out = {name: getattr(self._sheet, name) for name in ("encoding", "delimiter", "header_line")}
        self.read_point = {"sha256": sha256, "bytes": size, "taken_at": stamp(now())} | found_out
        columns = dict.fromkeys(filter(None, self._sheet.headings), _UNTYPED)
        self.schema = Schema(self.role, self.dialect, self._config.timezone, columns, lambda _: _UNTYPED)

    def likely_kinds(self) -> dict[str, Kind]:
        return likely_kinds(self._sheet, self._config)

    def settle(self, kinds: dict[str, Kind]) -> None:
        self._typed = TypedSheet(self._sheet, self._config, kinds)
        self.read_point |= {"decimal_mark": self._typed.decimal_mark, "date_order": self._typed.date_order}
        self._register(self._frame())
        del self.schema

    def _frame(self) -> "DataFrame":
        file = (self._scratch or Location(str(self._private))) / f"{self.role}.parquet"
        # Plain names inside the file: a heading may hold characters that Parquet readers trip over.
        names = [f"c{at}" for at in range(len(self._typed.schema))]
        schema = self._typed.schema.empty_table().rename_columns(names).schema
        with file.create() as stream, pq.ParquetWriter(stream, schema) as writer:
            for batch in self._typed.batches():
                writer.write_batch(batch.rename_columns(names))
        reader = self.engine.spark.read.option("datetimeRebaseMode", "CORRECTED")
        return reader.parquet(file.for_spark).toDF(*self._typed.schema.names)

    def release(self) -> None:
        super().release()
        if self._private:
            shutil.rmtree(self._private, ignore_errors=True)
