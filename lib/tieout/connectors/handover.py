"""Hands rows that only the driver can read to Spark's executors, as Parquet files in the work area."""

import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pyarrow as pa

from tieout.connectors.connector import Opening
from tieout.connectors.snapshot import Stream
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.runtime.spark import LazySpark

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Handover:
    """The private folders of one side. They hold its cells in the clear, so `clear` removes them."""

    def __init__(self, opening: Opening) -> None:
        self._opening = opening
        self._folders: list[Location] = []
        self._temporary: TemporaryDirectory[str] | None = None

    def new_folder(self) -> Location:
        """Make a folder: in the work area if Spark is the engine, and otherwise on this machine."""
        root = None if self._opening.duck else self._opening.scratch
        if root is None:
            self._temporary = self._temporary or TemporaryDirectory(prefix="tieout-", ignore_cleanup_errors=True)
            root = Location(self._temporary.name)
        self._folders.append(folder := root / f"{self._opening.role}-{uuid.uuid4().hex}")
        return folder

    def frame(self, spark: LazySpark, schema: pa.Schema, streams: Sequence[Stream]) -> "DataFrame":
        """Read all the streams now, at once."""
        folder, pool = self.new_folder(), ThreadPoolExecutor(len(streams))
        try:
            files = [(folder / f"part-{n}.parquet", map(pa.table, stream())) for n, stream in enumerate(streams)]
            for written in [pool.submit(write_parquet, file, schema, tables) for file, tables in files]:
                written.result()
        finally:
            pool.shutdown(wait=False)  # on a failure, releasing the side ends the other reads
        return spark.session.read.option("datetimeRebaseMode", "CORRECTED").parquet(folder.for_spark)

    def clear(self) -> None:
        while self._folders:
            self._folders.pop().remove()
        if self._temporary:
            self._temporary.cleanup()
            self._temporary = None
