"""Known values with a known fingerprint. A database that answers otherwise has its rows read instead."""

import hashlib
from decimal import Decimal

from tieout.model.plan import NATURAL_KIND, Column, ColumnType, Family, Operand, Plan
from tieout.model.scope import HashSlice, KeyRange, RangeSlice, Stripe
from tieout.sql import fingerprint
from tieout.sql.dialect import Dialect
from tieout.sql.reading import Reading

Answer = list[tuple[int, int, str, int]]

_NULL = chr(fingerprint.NULL)
# More rows than a bucket is meant to have, and more bytes than it may. MySQL cuts a list at 1,024 bytes, MariaDB at
# 1 MiB, and either only warns.
_DIGITS, _LONG = 12, 7500
_KEYS = range(-7, _DIGITS**2 - 7)
_STRIPE = Stripe(-9, 999, 1000)
_Value = tuple[str, str]  # its SQL, and its canonical text


def _values(dialect: Dialect, hashing: fingerprint.Hashing) -> list[tuple[Family, _Value, _Value]]:
    """Return each column's value in the first row, and in all the others."""
    zoneless, accented, null = dialect.timestamp_type, "Zürich|~ \\ ", ("NULL", _NULL)
    moments = [(f"CAST('{at}' AS {zoneless})", at) for at in ("2023-03-12 02:00:00.000001", "2023-10-02 18:08:40")]
    return [
        (Family.DECIMAL, ("CAST(-19 AS DECIMAL(12, 2))", "-0.19"), ("CAST(100000 AS DECIMAL(12, 2))", "1000")),
        (Family.TEXT, (dialect.string(accented), accented), ("''", "")),
        (Family.TEXT, null, (f"REPEAT('x', {_LONG})", "x" * _LONG)),
        (Family.BOOLEAN, ("TRUE", "true"), ("FALSE", "false")),
        (Family.DATE, ("DATE '2023-03-12'", "2023-03-12"), ("DATE '9999-12-31'", "9999-12-31")),
        (Family.TIMESTAMP, moments[0], moments[1]),
        (Family.INSTANT, (dialect.to_instant("'2026-08-15 01:30:00+02:00'"), "2026-08-14 23:30:00"), null),
        (Family.TIME, ("TIME '10:00:00.250'", "10:00:00.25"), null),
        *((family, (sql, text), null) for family, sql, text in hashing.known_values),
    ]


def _column(position: int, family: Family) -> Column:
    factor = Decimal("0.01") if family is Family.DECIMAL else None
    operand = Operand(f"v{position}", ColumnType(family, "", whole=family is Family.INTEGER), factor=factor)
    return Column(operand.sql, NATURAL_KIND[family], operand, operand)


def question(dialect: Dialect, hashing: fingerprint.Hashing, *, native: bool, striped: bool) -> tuple[str, Answer]:
    """A statement, and how the rows that it returns must start."""
    columns, selected, texts = [_column(0, Family.INTEGER)], ["v0"], list(map(str, _KEYS))
    for position, (family, first, other) in enumerate(_values(dialect, hashing), 1):
        columns.append(column := _column(position, family))
        selected.append(f"CASE WHEN v0 = {_KEYS[0]} THEN {first[0]} ELSE {other[0]} END AS {column.name}")
        own = [first[1], *[other[1]] * (len(_KEYS) - 1)]
        texts += own + [str(len(own) - own.count(_NULL))] * fingerprint.is_free_text(column)
    digits = " UNION ALL ".join(f"SELECT {n} AS n" for n in reversed(range(_DIGITS)))  # so that they must be sorted
    keys = f"SELECT {_DIGITS} * a.n + b.n + {_KEYS[0]} AS v0 FROM ({digits}) AS a CROSS JOIN ({digits}) AS b"
    rows = f"(SELECT {', '.join(selected)} FROM ({keys}) AS known_keys) AS known"
    piece = RangeSlice((_STRIPE,)) if striped else HashSlice(KeyRange("v0"), 1, native=native)
    asked = fingerprint.HashOptions(count_marks=True, count_keys=True)
    sql = fingerprint.buckets(
        hashing, Reading(dialect, Plan(tuple(columns), ("v0",)), "source", rows), (), piece, asked
    )
    digest = hashlib.sha256(chr(fingerprint.BETWEEN).join(texts).encode()).hexdigest()[: fingerprint.DIGEST_HEX]
    return sql, [(_STRIPE.low if striped else 0, len(_KEYS), digest, 0)]
