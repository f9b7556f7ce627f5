"""Known values with a known fingerprint. A database that answers otherwise has its rows read instead."""

import hashlib
from decimal import Decimal

from tieout.model.plan import NATURAL_KIND, Column, ColumnType, Family, Kind, Operand, Plan
from tieout.model.scope import Hashed, KeyRange, Stripe, Striped
from tieout.sql import fingerprint
from tieout.sql.dialect import Dialect
from tieout.sql.reading import Reading

Answer = list[tuple[int, int, str, int]]

_NULL = chr(fingerprint.NULL)
# A column to a line. Free text is followed by how many of its values are not NULL.
_TEXTS = (
    *("-7", "-6"),
    *("-0.19", "1000"),
    *("Zürich|~ \\ ", "", "2"),
    *("", _NULL, "1"),
    *("true", "false"),
    *("2023-03-12", "9999-12-31"),
    *("2023-03-12 02:00:00.000001", "2023-10-02 18:08:40"),
    *("2026-08-14 23:30:00", _NULL),
)


def _reading(dialect: Dialect) -> Reading:
    timestamp = dialect.timestamp_type
    values = (
        (Family.INTEGER, "-7", "-6"),
        (Family.DECIMAL, "CAST(-19 AS DECIMAL(12, 2))", "CAST(100000 AS DECIMAL(12, 2))"),
        (Family.TEXT, dialect.string("Zürich|~ \\ "), "''"),
        (Family.TEXT, "''", dialect.cast_text("NULL")),
        (Family.BOOLEAN, "TRUE", "FALSE"),
        (Family.DATE, "DATE '2023-03-12'", "DATE '9999-12-31'"),
        (
            Family.TIMESTAMP,
            f"CAST('2023-03-12 02:00:00.000001' AS {timestamp})",
            f"CAST('2023-10-02 18:08:40' AS {timestamp})",
        ),
        (Family.INSTANT, dialect.to_instant("'2026-08-15 01:30:00+02:00'"), dialect.to_instant("NULL")),
    )
    columns = []
    for position, (family, _, _) in enumerate(values):
        factor = Decimal("0.01") if family is Family.DECIMAL else None
        operand = Operand(f"v{position}", ColumnType(family, "", whole=family is Family.INTEGER), factor=factor)
        columns.append(Column(operand.sql, NATURAL_KIND.get(family, Kind.TEXT), operand, operand))
    rows = (
        "SELECT " + ", ".join(f"{each[row]} AS v{position}" for position, each in enumerate(values)) for row in (2, 1)
    )
    return Reading(dialect, Plan(tuple(columns), ("v0",)), "source", f"({' UNION ALL '.join(rows)}) AS known")


def question(dialect: Dialect, hashing: fingerprint.Hashing, *, native: bool, striped: bool) -> tuple[str, Answer]:
    """A statement, and how the rows that it returns must start."""
    piece = Striped((Stripe(-9, 9, 4),)) if striped else Hashed(KeyRange("v0"), 1, native=native)
    asked = fingerprint.Asked(count_marks=True, count_keys=True)
    digest = hashlib.sha256(chr(fingerprint.BETWEEN).join(_TEXTS).encode()).hexdigest()[: fingerprint.DIGEST_HEX]
    return fingerprint.buckets(hashing, _reading(dialect), (), piece, asked), [(-9 if striped else 0, 2, digest, 0)]
