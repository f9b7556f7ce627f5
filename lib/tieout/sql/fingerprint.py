"""One SHA-256 per bucket, computed inside a database.

A bucket's bytes are its first column's values in the order of the key, then its second's, and so on: that spares
the database building each row. They decode one way only, so equal digests mean equal rows. A different order can
only make equal buckets look different, which costs a read and never a verdict.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from tieout.model.plan import ROLES, Column, Family, Kind
from tieout.model.scope import RangeSlice, Scope, Slice
from tieout.sql import statements
from tieout.sql.dialect import may_not_convert
from tieout.sql.reading import Reading

DIGEST_HEX = 32  # 128 bits
BETWEEN, NULL = 31, 30  # the characters that stand between two values, and for a NULL


@dataclass(frozen=True)
class BucketDigest:
    """How a bucket's rows become one row."""

    items: str  # selected of each row
    aggregates: str  # of those items. The first is the number of rows, `n`
    order: str
    most_rows: int | None = None  # a bucket with more is cut short, or left out


class Hashing(ABC):
    """The parts of the fingerprint statement that each database spells its own way."""

    # Whether aggregates take rows in the order of a sorted subquery. That is one sort, and not one for each bucket.
    sorts_once: ClassVar[bool] = False
    # Whether two servers of this kind print a float with all its digits, and share a cheap hash of keys.
    has_native: ClassVar[bool] = False
    # For the known answer: a value of each further type that it hashes, as this database's SQL and as canonical text.
    known_values: ClassVar[tuple[tuple[Family, str, str], ...]] = ()

    @abstractmethod
    def digest(self, text: str) -> str:
        """The first DIGEST_HEX hex digits of the SHA-256 of the text's UTF-8."""

    @abstractmethod
    def listed(self, text: str, between: str, order: str) -> str:
        """An aggregate that joins the texts of a bucket's rows. `order` is empty if they come in order already."""

    @abstractmethod
    def joined(self, texts: list[str], between: str) -> str:
        """The texts, of which none is NULL, as one."""

    def native_cell(self, value: str, kind: Kind) -> str | None:
        """Return the value as bytes that only a server of the same kind can match, where they cost less than its text.

        They are never NULL, and those of one value are not the start of another's.
        """
        return None

    def native_digest(self, columns: list[str]) -> str:
        """Return an aggregate that gives a digest of those columns of `native_cell`."""
        raise NotImplementedError

    def by_seeking(self, reading: Reading, scope: Scope, piece: RangeSlice, summary: BucketDigest) -> str | None:
        """A statement that finds each bucket through the key's index, where the database can."""
        return None


@dataclass(frozen=True)
class HashOptions:
    """What one side's statement does beside hashing."""

    # Equal buckets hold the same bytes, so one side can count for both. The copy does, to spare the source.
    count_marks: bool = False
    count_keys: bool = False
    long_texts: bool = False  # each is then replaced by its own digest, which spares copying it. Both sides must agree
    sums: bool = False
    seek: bool = False
    native: bool = False  # both sides are servers of one kind


def buckets(hashing: Hashing, reading: Reading, scope: Scope, piece: Slice, asked: HashOptions) -> str:
    """A statement that gives each bucket's id, rows and digest; how much in it needs a look even if the digests
    agree (repeated keys, and marks inside a text); its late rows; and the sums of all its rows and of the late."""
    plan, dialect = reading.plan, reading.dialect
    order = ", ".join(map(plan.slot, plan.key))
    in_order = asked.seek and isinstance(piece, RangeSlice)
    between, null = dialect.character(BETWEEN), dialect.character(NULL)
    items, parts, cells, suspects = [], [], [], ["0"]
    for column in plan.columns:
        name = plan.slot(column)
        as_text = is_free_text(column) or (column in plan.key and not column.whole)
        value = dialect.in_byte_order(reading.text(column)) if as_text else reading.value(column)
        digested = asked.long_texts and is_free_text(column) and column not in plan.key
        items.append(f"{hashing.digest(reading.text(column)) if digested else value} AS {name}")
        if cell := asked.native and not as_text and hashing.native_cell(name, column.kind):
            cells.append(cell)
            continue
        text = name if as_text else dialect.render(name, column.kind)
        parts.append(values := hashing.listed(f"COALESCE({text}, {null})", between, "" if in_order else order))
        if is_free_text(column) and not digested:
            parts.append(dialect.cast_text(f"COUNT({name})"))  # or the other side's mark could pass for a NULL
            suspects += [_marks_within(reading, values, name)] if asked.count_marks else []
    if asked.count_keys:
        items.append(f"{reading.ordered(plan.key[0]) if len(plan.key) == 1 else _whole_key(reading)} AS k")
        suspects.append("COUNT(*) - COUNT(DISTINCT k)")
    digest = hashing.digest(hashing.joined(parts + ([hashing.native_digest(cells)] if cells else []), between))
    extra, figures = _figures(reading, sums=asked.sums)
    listed, summary = ", ".join(items + extra), f"COUNT(*) AS n, {digest} AS d, {' + '.join(suspects)} AS s, {figures}"
    return each_bucket(hashing, reading, scope, piece, BucketDigest(listed, summary, order), seek=asked.seek)


def each_bucket(
    hashing: Hashing, reading: Reading, scope: Scope, piece: Slice, summary: BucketDigest, *, seek: bool
) -> str:
    """Build a statement that gives each bucket's id, and then the summary of its rows."""
    striped = seek and isinstance(piece, RangeSlice) and piece
    if striped and (sql := hashing.by_seeking(reading, scope, striped, summary)):
        return sql
    rows = reading.select(f"{reading.bucket(piece)} AS b, {summary.items}", (*scope, piece))
    rows += f" ORDER BY b, {summary.order}" if hashing.sorts_once else ""
    having = f" HAVING COUNT(*) <= {summary.most_rows}" if summary.most_rows else ""
    return f"SELECT b, {summary.aggregates} FROM ({rows}) AS bucket GROUP BY b{having}"


def _marks_within(reading: Reading, values: str, name: str) -> str:
    """How many marks a bucket's texts hold themselves: all there are, less those between values and for NULLs."""
    mark, size = reading.dialect.character, reading.dialect.bytes_in
    bare = f"REPLACE(REPLACE({values}, {mark(BETWEEN)}, ''), {mark(NULL)}, '')"
    return f"ABS({size(values)} - {size(bare)} - (2 * COUNT(*) - 1 - COUNT({name})))"


def _whole_key(reading: Reading) -> str:
    return reading.dialect.in_byte_order(reading.key_text)


def _figures(reading: Reading, *, sums: bool) -> tuple[list[str], str]:
    """What each row yields for the late rows and the two sums, and those three aggregates."""
    items, amount = [], reading.plan.amount
    figures = ["0", *[reading.dialect.cast_text("NULL")] * 2]
    if reading.late:
        items.append(f"CASE WHEN {reading.late} THEN 1 END AS late")
        figures[0] = "COUNT(late)"
    if sums and amount:
        items.append(f"{statements.summable(reading, amount, hopeful=True)} AS a")
        figures[1] = statements.sum_of(reading, "a", amount)
        if reading.late:
            figures[2] = statements.sum_of(reading, "CASE WHEN late = 1 THEN a END", amount)
    return items, ", ".join(f"{figure} AS f{position}" for position, figure in enumerate(figures))


def is_free_text(column: Column) -> bool:
    """Whether the column's text can hold any character, as a value that did not convert can."""
    return column.kind in (Kind.TEXT, Kind.JSON) or any(may_not_convert(column, role) for role in ROLES)
