"""Packs about a thousand rows into one, since a database and its driver spend more on each cell than on its bytes.

A block is its id, its number of rows, and one text for each column: the cells, with `SEPARATOR` between them. A NULL
cell is `NULL` alone. With | for the one and ~ for the other, the cells `a`, NULL and `b~` become `a|~|b~`.

Nothing is escaped, which would cost the database a fifth more. A text that holds the separator gives its column more
cells than the block has rows, and so does a text that is just the mark for NULL. An engine drops such a block. It then
has fewer rows than the side counts, and reads the side again row by row. So any block that is used decodes one way.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tieout.model.plan import Plan
from tieout.model.scope import InBuckets, RangeSlice, Scope, Stripe
from tieout.sql import fingerprint, statements
from tieout.sql.fingerprint import BucketDigest, Hashing, is_free_text
from tieout.sql.reading import Reading

SEPARATOR, NULL = chr(fingerprint.BETWEEN), chr(fingerprint.NULL)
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

    def stripes(self, most: int) -> list[RangeSlice]:
        """Cut the keys into at most so many runs of whole blocks. A block has the same keys however they are cut."""
        assert self.keys
        (low, high), width = self.keys, self.block_rows
        step = width * ((high - low) // (width * most) + 1)
        return [RangeSlice((Stripe(at, min(at + step - 1, high), width),)) for at in range(low, high + 1, step)]

    def scope_of(self, blocks: Collection[int]) -> Scope:
        """Return the scope of the rows in those blocks of keys."""
        return (*self.scope, InBuckets(self.stripes(1)[0], tuple(sorted(blocks))))


@dataclass(frozen=True)
class Blocks:
    """The statements that together give a side's rows in blocks."""

    selects: list[str]
    by_key: Packing | None = None  # if each block is a range of its keys, and has the lowest of them as its id


def free_texts(plan: Plan) -> set[str]:
    """Name the slots whose cells can hold any character."""
    return {plan.slot(column) for column in plan.columns if is_free_text(column)}


def packed(hashing: Hashing, reading: Reading, extra: Mapping[str, str], order: str) -> tuple[str, str]:
    """Return what to select of each row, and the aggregates that make one block of those rows."""
    dialect, plan = reading.dialect, reading.plan
    texts = {name: dialect.cast_text(sql) for name, sql in (statements.row_columns(reading) | dict(extra)).items()}
    texts |= {plan.slot(column): reading.text(column) for column in plan.columns}
    separator, null = (dialect.character(ord(mark)) for mark in (SEPARATOR, NULL))
    for name in free_texts(plan):
        text = dialect.in_byte_order(texts[name])
        texts[name] = f"NULLIF({text}, {null}), CASE WHEN {text} IS NOT NULL THEN {separator} END"
    items = (f"COALESCE({text}, {null}) AS {name}" for name, text in texts.items())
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
        fingerprint.each_bucket(
            hashing, reading, packing.scope, piece, BucketDigest(items, summary, "k", most), seek=seek
        )
        for piece in packing.stripes(readers)
    ]
    return Blocks(selects, by_key=packing)
