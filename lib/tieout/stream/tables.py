"""The Parquet tables of one trigger: those that the trigger before left, and those that this one writes."""

from collections.abc import Iterator

from pyspark.sql import DataFrame, SparkSession

from tieout.runtime.location import Location
from tieout.stream.state import StateStore
from tieout.tables.reading import batches
from tieout.tables.work_area import rows_in


class Tables:
    def __init__(self, spark: SparkSession, store: StateStore, batch: int, earlier: dict[str, tuple[str, int]]) -> None:
        self.spark, self._store, self._earlier = spark, store, earlier
        self._folder = store.new_folder(batch)
        self.scratch = store.locate(f"{self._folder}/scratch")
        self.kept: dict[str, tuple[str, int]] = {}

    def earlier(self, schema: str, *names: str) -> DataFrame:
        places = [self._store.locate(self._earlier[name][0]).for_spark for name in names if name in self._earlier]
        return self.spark.read.schema(schema).parquet(*places)

    def earlier_texts(self, name: str, columns: list[str]) -> Iterator[tuple[str, ...]]:
        return texts(self._store.locate(self._earlier[name][0]), columns) if name in self._earlier else iter(())

    def keep(self, name: str, frame: DataFrame) -> None:
        """Store a frame for the next trigger."""
        place = self.place(name)
        frame.write.parquet(place.for_spark)
        self.kept[name] = f"{self._folder}/{name}", rows_in(place)

    def place(self, name: str) -> Location:
        return self._store.locate(f"{self._folder}/{name}")

    def once(self, name: str, frame: DataFrame) -> DataFrame:
        """The frame, computed now and never again."""
        frame.write.parquet((self.scratch / name).for_spark)
        return self.spark.read.schema(frame.schema).parquet((self.scratch / name).for_spark)


def texts(table: Location, columns: list[str]) -> Iterator[tuple[str, ...]]:
    for batch in batches((file.open() for file in table.parquet_files()), columns, rows=65_536):
        yield from zip(*(map(str, batch[name].to_pylist()) for name in columns), strict=True)
