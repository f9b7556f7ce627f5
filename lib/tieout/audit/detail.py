"""The rows of detail behind one total of a summary, as they are now. They are shown, and never stored."""

from dataclasses import replace
from tempfile import TemporaryDirectory

from tieout.control.control import Control
from tieout.diff.engine import Engine
from tieout.diff.pair import open_sides, pinned
from tieout.diff.summary import Summary
from tieout.engines.choice import Engines
from tieout.errors import ControlError
from tieout.model.period import Period, day_of
from tieout.model.plan import Column, Kind
from tieout.model.record import Record
from tieout.model.scope import During, Key, KeyIn, Scope, parse_key
from tieout.model.verdict import EngineName
from tieout.run.loading import spark_for
from tieout.runtime.location import Location
from tieout.sql.schema import loosely


class DetailRow(Record):
    """One row of detail. Its other fields are the row's columns, as text."""

    side_of_detail: str


def detail_rows(control: Control, key: str, limit: int) -> list[DetailRow]:
    if not (control.source.summarize or control.target.summarize):
        raise ControlError("--detail is for a control with `summarize`: here, each discrepancy is a row already")
    spark = spark_for(control)

    def read(engine: Engine) -> list[DetailRow]:
        with TemporaryDirectory(prefix="tieout-") as scratch:
            sides = open_sides(control, spark, Location(scratch), duck=engine.duck, every_column=True)
            with pinned(control, sides) as pair:
                summaries = [side.relation for side in pair.sides if isinstance(side.relation, Summary)]
                parts = parse_key(key, len(pair.plan.key))
                return [row for each in summaries for row in _rows(control, each, parts, limit)]

    with spark.borrowed():
        return Engines(EngineName.AUTO, spark).run(read)


def _rows(control: Control, summary: Summary, key: Key, limit: int) -> list[DetailRow]:
    """A masked or ignored column is left out, as it is everywhere."""
    detail, plan = summary.detail, summary.detail_plan
    masked = ((name, entry) for name, entry in (control.columns or {}).items() if entry and entry.mask)
    hidden = {*(control.ignore_columns or ()), *(n for name, e in masked for n in e.names(detail.role, name).values())}
    names = [name for name in detail.schema.readable if loosely(name) not in map(loosely, hidden)]
    operands = [detail.schema.column(name, detail.role) for name in names]
    shown = tuple(Column(f"\0{name}", Kind.TEXT, own, own) for name, own in zip(names, operands, strict=True))
    reading = detail.reading(wider := replace(plan, columns=(*plan.columns, *shown)), None)
    detail.admit(wider)
    scope: Scope = (KeyIn((key,)),)
    if plan.period_name in plan.key_names and (day := day_of(key[plan.key_names.index(plan.period_name)])):
        scope = (During((Period.day(day, plan.zone),)), *scope)
    items = ", ".join(f"{detail.dialect.own_text(own)} AS tieout_{at}" for at, own in enumerate(operands))
    rows = detail.snapshot.execute(f"{reading.select(items, scope)} ORDER BY 1 LIMIT {limit}")
    return [
        DetailRow.model_validate(dict(zip(names, row, strict=True)) | {"side_of_detail": detail.role}) for row in rows
    ]
