"""The Delta table `quarantine`: the Kafka messages that could not be read, each once."""

from deltalake import DeltaTable
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from tieout.runtime.location import Location

_IDENTITY = ["control_id", "topic", "partition", "offset", "timestamp"]


def quarantine(changes: DataFrame, output: Location, control_id: str) -> None:
    table = output / "quarantine"
    rows = changes.where("kind = 'malformed'").withColumn("control_id", f.lit(control_id))
    rows = rows.select(*_IDENTITY, "problem", "key", "value")
    if DeltaTable.is_deltatable(table.uri, table.delta_options()):
        held = changes.sparkSession.read.format("delta").load(table.for_spark).select(*_IDENTITY)
        rows = rows.join(held, _IDENTITY, "left_anti")  # a trigger that is done again finds its own
    rows.coalesce(1).write.format("delta").mode("append").save(table.for_spark)
