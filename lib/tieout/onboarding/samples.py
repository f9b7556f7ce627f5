"""A few rows of a side as canonical text, for working out how two tables correspond."""

import re
from collections.abc import Sequence

from tieout.connectors.relation import Relation

SAMPLE_ROWS = 500


def _select(side: Relation, limit: int, condition: str | None = None) -> list[dict[str, str | None]]:
    names = list(side.schema.columns)
    texts = (side.dialect.own_text(side.schema.column(name, side.role)) for name in names)
    items = ", ".join(f"SUBSTR({text}, 1, 200) AS tieout_{at}" for at, text in enumerate(texts))
    where = " AND ".join(f"({each})" for each in (side.snapshot.named.where, condition) if each)
    if side.snapshot.named.where:  # so that a wrong one is the user's error, and no crash
        side.snapshot.describe(f"SELECT 1 AS tieout_value FROM {side.sql} WHERE {side.snapshot.named.where}")
    rows = side.snapshot.query(f"SELECT {items} FROM {side.sql}{f' WHERE {where}' * bool(where)} LIMIT {limit}")
    return [dict(zip(names, row, strict=True)) for row in rows]


def first_rows(side: Relation) -> list[dict[str, str | None]]:
    return _select(side, SAMPLE_ROWS)


def rows_with(
    side: Relation, columns: Sequence[str], keys: Sequence[tuple[str | None, ...]]
) -> list[dict[str, str | None]]:
    operands = [side.schema.column(name, side.role) for name in columns]
    literals = [
        [
            str(part) if operand.type.whole else side.dialect.string(str(part))
            for operand, part in zip(operands, key, strict=True)
        ]
        for key in keys
        if all(
            part is not None and (not o.type.whole or re.fullmatch("-?[0-9]{1,38}", part))
            for o, part in zip(operands, key, strict=True)
        )
    ]
    values = [operand.sql if operand.type.whole else side.dialect.own_text(operand) for operand in operands]
    return _select(side, 4 * SAMPLE_ROWS, side.dialect.among(values, literals)) if literals else []
