"""What a control must be like to be streamed. None of it needs Spark."""

from datetime import timedelta

from tieout.connectors.postgres.settings import PostgresConfig
from tieout.control.control import Control
from tieout.control.stream import StreamConfig
from tieout.control.values import seconds
from tieout.diff.pair import Pair
from tieout.errors import ControlError
from tieout.model.plan import Family, Plan
from tieout.stream.debezium_values import READABLE_ARRAYS, READERS

TRIGGERS_TO_CONFIRM = 3  # a key that has never matched is drift once so many have missed it


def check_streamable(control: Control, pair: Pair | None = None) -> StreamConfig:
    """Returns the stream's settings, or raises. With `pair`, it also checks what only the tables can tell."""
    source = control.source
    if control.stream is None:
        raise ControlError("stream: add this section, with `bootstrap_servers` and `topic`")
    if not isinstance(source, PostgresConfig) or source.query or source.where:
        raise ControlError("source: a stream follows one whole PostgreSQL table: give `table`, with no `where`")
    if control.output.extracts:
        raise ControlError("output.extracts: a stream seals no extracts: turn it off")
    if pair:
        _check_readable(pair.plan)
        if not pair.sides[0].relation.is_unique(pair.plan):
            raise ControlError("key: a stream needs the source's primary key or a unique one, compared as it is stored")
    return control.stream


def _check_readable(plan: Plan) -> None:
    for column in plan.columns:
        operand = column.source
        if operand.stored_as is None:
            raise ControlError(
                f"columns.{column.name}: an event holds the table's columns, and no `source_sql`: "
                "convert on the other side with `target_sql`"
            )
        family = operand.type.family
        if family not in READERS or (family is Family.ARRAY and not READABLE_ARRAYS.fullmatch(operand.type.name)):
            raise ControlError(
                f"columns.{column.name}: a stream cannot read {operand.type.name} from events: leave the column out"
            )


def shortest_run(config: StreamConfig) -> timedelta:
    """The time that the first sweep's findings need to be confirmed."""
    return config.grace + TRIGGERS_TO_CONFIRM * config.trigger


def seconds_to_run(config: StreamConfig, length: str) -> float:
    """The length that `--for` gives. One that is too short to confirm any drift is refused."""
    wanted, shortest = float(seconds(length) or 0), shortest_run(config).total_seconds()
    if wanted < shortest:
        raise ControlError(f"--for: give a duration of at least {shortest:g}s, or no drift could be confirmed")
    return wanted
