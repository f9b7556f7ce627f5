"""Fingerprints in PostgreSQL."""

from dataclasses import replace

from tieout.model.plan import Family, Kind
from tieout.model.scope import RangeSlice, Scope, Sql
from tieout.sql.fingerprint import DIGEST_HEX, BucketDigest, Hashing
from tieout.sql.reading import Reading, fits_64_bits

_LOWEST = -(2**63)


class PostgresHashing(Hashing):
    sorts_once = True
    has_native = True
    known_values = (
        (Family.BINARY, "decode('00FF', 'hex')", "00ff"),
        (Family.JSON, """CAST('["a"]' AS jsonb)""", '["a"]'),
        (Family.ARRAY, "ARRAY[1, NULL]", "[1, null]"),
        (Family.FLOAT, "CAST(0.1 AS float8) + CAST(0.2 AS float8)", "0.30000000000000004"),
        (Family.UUID, "CAST('0B1E7F0A5C3D4E2F9A8B7C6D5E4F3A2B' AS uuid)", "0b1e7f0a-5c3d-4e2f-9a8b-7c6d5e4f3a2b"),
        (Family.INTERVAL, "INTERVAL '1 year 2 mons 1.5 hours'", "P14MT5400S"),
    )

    def digest(self, text: str) -> str:
        return f"left(encode(sha256(convert_to({text}, 'UTF8')), 'hex'), {DIGEST_HEX})"

    def joined(self, texts: list[str], between: str) -> str:
        return f"array_to_string(ARRAY[{', '.join(texts)}], {between})"  # a function takes 100 arguments at most

    def listed(self, text: str, between: str, order: str) -> str:
        """The aggregates of one query all take the rows in the same order, so a row's values keep the same place."""
        return f"string_agg({text}, {between})"

    def native_cell(self, value: str, kind: Kind) -> str | None:
        """Give the bytes that the wire protocol has for it. Those that stand for NULL are of no possible value."""
        if kind is Kind.INTEGER:  # any eight bytes are a number, so the lowest and NULL each take a ninth
            usual = f"int8send(NULLIF(CAST({value} AS bigint), {_bigint(_LOWEST)}))"
            return f"COALESCE({usual}, int8send({_bigint(_LOWEST)}) || boolsend({value} IS NULL))"
        if kind is Kind.DECIMAL:  # it starts with its length in digits, which cannot be 65,535
            return f"COALESCE(numeric_send(trim_scale(CAST({value} AS numeric))), decode('ffff', 'hex'))"
        if kind is Kind.TIMESTAMP:  # the lowest number is -infinity, and the next is out of range
            return f"COALESCE(timestamp_send({value}), int8send({_bigint(_LOWEST + 1)}))"
        return None

    def native_digest(self, columns: list[str]) -> str:
        joined = ", ".join(f"string_agg({column}, CAST('' AS bytea))" for column in columns)
        return f"encode(sha256(array_send(ARRAY[{joined}])), 'hex')"

    def by_seeking(self, reading: Reading, scope: Scope, piece: RangeSlice, summary: BucketDigest) -> str | None:
        if not fits_64_bits(piece.stripes[0].low, piece.stripes[-1].high):
            return None
        key = reading.value(reading.plan.key[0])
        rows = select_within(reading, scope, summary.items, f"{key} >= tieout_low AND {key} <= tieout_high")
        rows += f" ORDER BY {summary.order}" + (f" LIMIT {summary.most_rows}" if summary.most_rows else "")
        stripes = ", ".join(f"({s.low}::bigint, {s.high}::bigint, {s.width}::bigint)" for s in piece.stripes)
        return (
            f"SELECT tieout_low, hashed.* FROM (SELECT b, LEAST(b + w - 1, h) FROM (VALUES {stripes}) "
            "AS s(l, h, w), generate_series(l, h, w) AS b) AS bounds(tieout_low, tieout_high), "
            f"LATERAL (SELECT {summary.aggregates} FROM ({rows}) AS bucket) AS hashed WHERE n > 0"
        )


def _bigint(number: int) -> str:
    return f"CAST('{number}' AS bigint)"


def select_within(reading: Reading, scope: Scope, items: str, bounds: str) -> str:
    """Select the scope's rows that lie within the bounds, and find them by those bounds alone.

    No index serves `IS TRUE`. Without it, each small range might be sought through the period's index or a filter's.
    """
    others = filter(None, [reading.where, *map(reading.condition, scope)])
    return replace(reading, where=None).select(items, (*(Sql(f"({each}) IS TRUE") for each in others), Sql(bounds)))
