"""A few rows of a side as canonical text, for working out how two tables correspond."""

import re
from collections.abc import Mapping, Sequence

from tieout.connectors.relation import Relation

SAMPLE_ROWS = 500


def _select(
    side: Relation, limit: int, keys: Mapping[str, Sequence[str]], condition: str = "TRUE"
) -> list[dict[str, str | None]]:
    """A column that cannot be read is NULL here. A run then says why."""
    names = side.schema.readable
    texts = (side.dialect.own_text(side.schema.column(name, side.role)) for name in names)
    items = ", ".join(f"SUBSTR({text}, 1, 200) AS tieout_{at}" for at, text in enumerate(texts))
    rows = side.snapshot.query(
        f"SELECT {items} FROM {side.rows_to_sample(limit, keys)} WHERE {condition} LIMIT {limit}"
    )
    return [dict.fromkeys(side.schema.columns) | dict(zip(names, row, strict=True)) for row in rows]


def first_rows(side: Relation, limit: int = SAMPLE_ROWS) -> list[dict[str, str | None]]:
    return _select(side, limit, {})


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
    texts = {name: [str(key[at]) for key in keys if key[at] is not None] for at, name in enumerate(columns)}
    return _select(side, 4 * SAMPLE_ROWS, texts, side.dialect.among(values, literals)) if literals else []
