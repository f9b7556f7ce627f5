"""One SHA-256 per bucket, computed inside a database.

A bucket's bytes hold every key and value, and decode one way only. They are hashed whole, so equal digests
mean equal rows whatever order the database took them in; a different order can only make equal buckets look
different, which costs a read and never a verdict.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from tieout.model.plan import ROLES, Column, Kind
from tieout.model.scope import Scope, Slice, Striped
from tieout.sql.dialect import may_not_convert
from tieout.sql.reading import Reading

DIGEST_HEX = 32  # 128 bits


@dataclass(frozen=True)
class Encoding:
    """How a bucket's rows become the bytes that are hashed."""

    items: list[str]  # what each row yields
    order: str  # of a bucket's rows, by the items' names
    content: str  # a bucket's bytes, from the items


class Hashing(ABC):
    """The parts of the fingerprint statement that each database spells its own way."""

    # Whether aggregates take rows in the order of a sorted subquery. That is one sort, and not one for each bucket.
    sorts_once: ClassVar[bool] = False
    # The digest of the rows in `known_answer.py` in the native encoding. None if there is no such encoding.
    native_answer: ClassVar[str | None] = None

    @abstractmethod
    def digest(self, content: str) -> str:
        """The first DIGEST_HEX hex digits of the content's SHA-256."""

    @abstractmethod
    def concatenated(self, text: str, order: str) -> str:
        """An aggregate that joins the texts of a bucket's rows, as UTF-8."""

    def native_encoding(self, reading: Reading) -> Encoding:
        """A cheaper encoding, which only another server of the same kind can match."""
        raise NotImplementedError

    def by_seeking(self, reading: Reading, scope: Scope, piece: Striped, items: str, summary: str) -> str | None:
        """A statement that finds each bucket through the key's index, where the database can."""
        return None


def buckets(
    hashing: Hashing, reading: Reading, scope: Scope, piece: Slice, *, native: bool, count_keys: bool, seek: bool
) -> str:
    """A statement that gives each bucket's id, rows and digest, and the number of its rows that need a look even
    if the digests agree: repeated keys (with `count_keys`) and late rows."""
    plan, striped = reading.plan, isinstance(piece, Striped)
    encoding = hashing.native_encoding(reading) if native else _by_row(hashing, reading, "k" if striped else "r")
    items, suspects = [*encoding.items], ["0"]
    if striped or count_keys:
        items.append(f"{reading.value(plan.key[0]) if striped else _fields(reading, plan.key)} AS k")
    if count_keys:
        suspects.append("COUNT(*) - COUNT(DISTINCT k)")
    if reading.late:
        items.append(f"CASE WHEN {reading.late} THEN 1 END AS late")
        suspects.append("COUNT(late)")
    summary = f"COUNT(*) AS n, {hashing.digest(encoding.content)} AS digest, {' + '.join(suspects)} AS suspects"

    if (
        seek
        and isinstance(piece, Striped)
        and (sql := hashing.by_seeking(reading, scope, piece, ", ".join(items), summary))
    ):
        return sql
    rows = reading.select(", ".join([f"{reading.bucket(piece)} AS b", *items]), (*scope, piece))
    if hashing.sorts_once:
        rows += f" ORDER BY b, {encoding.order}"
    return f"SELECT b, {summary} FROM ({rows}) AS bucket GROUP BY b"


def _by_row(hashing: Hashing, reading: Reading, order: str) -> Encoding:
    """The rows' texts, one after another. Every database gives the same bytes."""
    return Encoding([f"{_fields(reading, reading.plan.columns)} AS r"], order, hashing.concatenated("r", order))


def _fields(reading: Reading, columns: tuple[Column, ...]) -> str:
    """Each field is `~` for NULL or else its text, then `|`. Text that could hold either mark follows its length."""
    fields = []
    for column in columns:
        text = reading.dialect.in_byte_order(reading.text(column))
        if is_free_text(column):
            text = f"{reading.dialect.cast_text(f'OCTET_LENGTH({text})')} || ':' || {text}"
        fields.append(f"COALESCE({text}, '~') || '|'")
    return reading.dialect.in_byte_order(" || ".join(fields))


def is_free_text(column: Column) -> bool:
    """Whether the column's text can hold any character, as a value that did not convert can."""
    return column.kind in (Kind.TEXT, Kind.JSON) or any(may_not_convert(column, role) for role in ROLES)
