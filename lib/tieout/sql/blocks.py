"""Packs about a thousand rows into one, since a database and its driver spend more on each cell than on its bytes.

A block is its id, its number of rows, and one text for each column: the cells, with `SEPARATOR` between them. A NULL
cell is `ESCAPE` alone. Inside a text, each of those two characters is replaced as `ESCAPES` says, so a block decodes
in only one way. With | for the separator and ~ for the escape, the cells `a|b`, NULL and `~` become `a~1b|~|~0`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tieout.model.plan import Plan
from tieout.model.scope import InBuckets, Scope, Stripe, Striped
from tieout.sql import fingerprint, statements
from tieout.sql.fingerprint import Hashing, Summary, is_free_text
from tieout.sql.reading import Reading

SEPARATOR, ESCAPE = chr(fingerprint.BETWEEN), chr(fingerprint.NULL)
ESCAPES = ((ESCAPE, "0"), (SEPARATOR, "1"))  # applied in this order, and undone in the reverse
_FULLEST = 4  # rows for each of a block's keys
MALFORMED = "a column of a block has more or fewer cells than the block has rows"


@dataclass(frozen=True)
class Packing:
    """What a side is asked to pack."""

    scope: Scope
    rows: int  # in the scope
    block_rows: int
    keys: tuple[int, int] | None  # the lowest and highest of both sides, if they are whole numbers with few gaps
    extra: Mapping[str, str]  # further expressions, by name

    def stripes(self, most: int) -> list[Striped]:
        """Cut the keys into at most so many runs of whole blocks. A block has the same keys however they are cut."""
        assert self.keys
        (low, high), width = self.keys, self.block_rows
        step = width * ((high - low) // (width * most) + 1)
        return [Striped((Stripe(at, min(at + step - 1, high), width),)) for at in range(low, high + 1, step)]

    def scope_of(self, blocks: Collection[int]) -> Scope:
        """Return the scope of the rows in those blocks of keys."""
        return (*self.scope, InBuckets(self.stripes(1)[0], tuple(sorted(blocks))))


@dataclass(frozen=True)
class Blocks:
    """The statements that together give a side's rows in blocks."""

    selects: list[str]
    by_key: Packing | None = None  # if each block is a range of its keys, and has the lowest of them as its id


def escaped_columns(plan: Plan) -> set[str]:
    """Name the slots whose cells can hold any character."""
    return {plan.slot(column) for column in plan.columns if is_free_text(column)}


def packed(hashing: Hashing, reading: Reading, extra: Mapping[str, str], order: str) -> tuple[str, str]:
    """Return what to select of each row, and the aggregates that make one block of those rows."""
    dialect, plan = reading.dialect, reading.plan
    texts = {name: dialect.cast_text(sql) for name, sql in (statements.row_columns(reading) | dict(extra)).items()}
    texts |= {plan.slot(column): reading.text(column) for column in plan.columns}
    separator, escape = (dialect.character(ord(mark)) for mark in (SEPARATOR, ESCAPE))
    for name in escaped_columns(plan):
        texts[name] = dialect.in_byte_order(texts[name])
        for mark, digit in ESCAPES:
            escaped = dialect.concat(escape, f"'{digit}'")
            texts[name] = f"REPLACE({texts[name]}, {dialect.character(ord(mark))}, {escaped})"
    items = (f"COALESCE({text}, {escape}) AS {name}" for name, text in texts.items())
    columns = (f"{hashing.listed(name, separator, order)} AS tieout_{name}" for name in texts)
    return ", ".join(items), f"COUNT(*) AS n, {', '.join(columns)}"


def by_key(hashing: Hashing, reading: Reading, packing: Packing, readers: int, *, seek: bool) -> Blocks:
    """Pack each range of a whole-number key, in the key's order.

    One key can have a million rows. A block that is too full loses rows, so the side gives fewer than it counts.
    The engine then reads it row by row.
    """
    items, summary = packed(hashing, reading, packing.extra, "" if seek else "k")
    items += f", {reading.value(reading.plan.key[0])} AS k"
    most = _FULLEST * packing.block_rows
    selects = [
        fingerprint.each_bucket(hashing, reading, packing.scope, piece, Summary(items, summary, "k", most), seek=seek)
        for piece in packing.stripes(readers)
    ]
    return Blocks(selects, by_key=packing)
