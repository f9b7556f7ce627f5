"""The warnings of the `schema_match` check: columns that go uncompared, and types that could lose data."""

from collections.abc import Collection, Iterator, Sequence

from tieout.model.plan import NUMBERS, Column, Family, Kind
from tieout.sql.schema import Schema, loosely


def uncompared(columns: Sequence[Column], schema: Schema, ignored: Collection[str]) -> list[str]:
    """Name the side's columns that are neither compared nor left out on purpose."""
    operands = [column.operand(schema.role) for column in columns]
    compared = {each.stored_as for each in operands} | {name for each in operands for _, name in each.made_of}
    return [name for name in schema.columns if name not in compared and loosely(name) not in ignored]


def unmapped(columns: Sequence[Column], schema: Schema, ignored: Collection[str]) -> Iterator[str]:
    for name in uncompared(columns, schema, ignored):
        yield f"the {schema.role}'s column {name} ({schema.columns[name].name}) is not compared"


def narrowing(columns: Sequence[Column]) -> Iterator[str]:
    for column in columns:
        if _is_narrower(column):
            yield (
                f"{column.name}: the target's {column.target.type.name} is narrower than the source's "
                f"{column.source.type.name}"
            )


def _is_narrower(column: Column) -> bool:
    source, target = column.source.type, column.target.type
    if column.kind in NUMBERS and Family.TEXT not in (source.family, target.family):
        room = [
            None if o.type.digits is None else o.type.digits + (o.factor.adjusted() if o.factor else 0)
            for o in column.operands
        ]
        to_float = target.family is Family.FLOAT and source.family is not Family.FLOAT
        return to_float or _fewer(room[1], room[0]) or _fewer(column.target.scale, column.source.scale)
    if column.kind is Kind.FLOAT:
        return target.family is Family.FLOAT and (
            source.family is Family.DECIMAL or _fewer(target.digits, source.digits)
        )
    if column.kind in (Kind.TIMESTAMP, Kind.TIME):
        return source.scale is not None and (target.family is Family.DATE or _fewer(target.scale, source.scale))
    return source.family is target.family is Family.TEXT and _fewer(target.digits, source.digits)


def _fewer(target: int | None, source: int | None) -> bool:
    """None is unlimited."""
    return target is not None and (source is None or target < source)
