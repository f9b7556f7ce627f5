"""The Kafka topic of the source's table: its messages as a stream, and as changes to compared rows."""

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

from tieout.control.stream import StreamConfig
from tieout.model.plan import NATURAL_KIND, NUMBERS, Column, ColumnType, Family, Kind, Operand, Plan
from tieout.sql.engines.spark import Spark
from tieout.stream.debezium import CHANGE_TYPE, Decoder
from tieout.stream.debezium_values import Field

_MESSAGE = ("topic", "partition", "offset", "timestamp", "key", "value")
COUNTED_AS = {
    "row": "upserts", "delete": "deletes", "tombstone": "tombstones", "truncate": "truncates", "message": "messages",
    "malformed": "quarantined",
}  # fmt: skip


def messages(spark: SparkSession, config: StreamConfig, control_id: str) -> DataFrame:
    """The topic as a stream. Each trigger also gets one row of no topic, as Spark skips one that has no data."""
    reader = spark.readStream.format("kafka").options(
        startingOffsets=config.start,
        maxOffsetsPerTrigger=config.max_events,
        failOnDataLoss=True,
        **_consumer(config, control_id),
    )
    beat = spark.readStream.format("rate-micro-batch").options(rowsPerBatch=1, numPartitions=1).load()
    return reader.load().select(*_MESSAGE).unionByName(beat.select("timestamp"), allowMissingColumns=True)


def first_messages(spark: SparkSession, config: StreamConfig, control_id: str) -> int:
    """Reads one message, if there is one. It does not join the group, so a running stream goes on."""
    options = _consumer(config, control_id) | {
        "kafka.default.api.timeout.ms": "15000",
        "kafka.request.timeout.ms": "15000",
    }
    reader = spark.read.format("kafka").options(**options, **{"fetchOffset.numRetries": "1"})
    return len(reader.load().select("offset").take(1))


def _consumer(config: StreamConfig, control_id: str) -> dict[str, str]:
    settings = {"allow.auto.create.topics": "false", "enable.metrics.push": "false"}
    settings |= {name: value.get_secret_value() for name, value in config.kafka.items()}
    settings |= {"bootstrap.servers": config.bootstrap_servers, "group.id": config.group_id or f"tieout-{control_id}"}
    return {"subscribe": config.topic} | {f"kafka.{name}": value for name, value in settings.items()}


def changes(batch: DataFrame, plan: Plan, decimals: str | None) -> DataFrame:
    """Each message with its `kind`, `position`, `at`, `problem` and compared columns. Only a malformed one keeps
    its bytes."""
    fields = [
        Field(str(c.source.stored_as), c.source.type, c.source.factor if _scaled_exactly(c) else None, decimals)
        for c in plan.columns
    ]
    decoder = Decoder(fields, [plan.columns.index(column) for column in plan.key])
    # Or the optimiser would decode an event once for each use of the result.
    decode = f.udf(decoder, CHANGE_TYPE, useArrow=False).asNondeterministic()
    decoded = batch.where("topic IS NOT NULL").withColumn("change", decode("value"))
    return decoded.selectExpr(
        *_MESSAGE[:4],
        *(f"IF(change.kind = 'malformed', {name}, NULL) AS {name}" for name in _MESSAGE[4:]),
        *(f"change.{name}" for name in ("kind", "position", "at", "problem")),
        *(f"{_as_compared(f'change.values[{n}]', c, plan)} AS {plan.slot(c)}" for n, c in enumerate(plan.columns)),
    )


def _scaled_exactly(column: Column) -> bool:
    """Whether the decoder applies the factor, as it can to any number of digits."""
    return column.kind is Kind.DECIMAL and NATURAL_KIND[column.source.type.family] in NUMBERS


def _as_compared(text: str, column: Column, plan: Plan) -> str:
    """Convert the canonical text of a stored value, by the same rules as for a text column of a Spark table."""
    source = column.source
    if column.kind is Kind.INTEGER:
        return f"CAST({text} AS BIGINT)"
    if column.kind is Kind.FLOAT:
        text = f"CAST(TRY_CAST({text} AS DOUBLE) AS STRING)"  # one bad event must not stop the stream
    if _scaled_exactly(column) or column.kind in (Kind.TIME, Kind.BINARY):
        return text
    zone = "UTC" if source.type.family is Family.INSTANT else source.zone
    if column.kind is Kind.TIMESTAMP and column.same_wall_clock:
        zone, column = "UTC", replace(column, target=replace(column.target, zone="UTC"))
    operand = Operand(text, ColumnType(Family.TEXT, "string"), zone, source.factor)
    return Spark().column_wire(replace(column, source=operand), "source", plan.zone)
