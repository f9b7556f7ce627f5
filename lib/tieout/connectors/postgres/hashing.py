"""Fingerprints in PostgreSQL."""

from tieout.model.plan import NUMBERS, Column, Family, Kind
from tieout.model.scope import Scope, Sql, Striped
from tieout.sql.fingerprint import DIGEST_HEX, Encoding, Hashing, is_free_text
from tieout.sql.reading import Reading, fits_64_bits


class PostgresHashing(Hashing):
    sorts_once = True
    native_answer = "5466161b1b0121040e26f8fb6a1dcc55"

    def digest(self, content: str) -> str:
        return f"left(encode(sha256({content}), 'hex'), {DIGEST_HEX})"

    def concatenated(self, text: str, order: str) -> str:
        return f"convert_to(string_agg({text}, ''), 'UTF8')"

    def native_encoding(self, reading: Reading) -> Encoding:
        """Each column's values together, after their length. That spares PostgreSQL building each row.

        The aggregates of one query all take the rows in the same order, so a row's values keep the same place.
        """
        plan = reading.plan
        packed = {plan.slot(column): _packed(reading, column, plan.slot(column)) for column in plan.columns}
        return Encoding(
            [f"{value} AS {name}" for name, (value, _) in packed.items()],
            ", ".join(plan.slot(column) for column in plan.key),
            f"array_send(ARRAY[{', '.join(gathered for _, gathered in packed.values())}])",
        )

    def by_seeking(self, reading: Reading, scope: Scope, piece: Striped, items: str, summary: str) -> str | None:
        if not fits_64_bits(piece):
            return None
        key = reading.value(reading.plan.key[0])
        inside = Sql(f"{key} >= tieout_low AND {key} <= tieout_high")
        stripes = ", ".join(f"({s.low}::bigint, {s.high}::bigint, {s.width}::bigint)" for s in piece.stripes)
        return (
            f"SELECT tieout_low, n, digest, suspects FROM (SELECT b, LEAST(b + w - 1, h) FROM (VALUES {stripes}) "
            "AS s(l, h, w), generate_series(l, h, w) AS b) AS bounds(tieout_low, tieout_high), "
            f"LATERAL (SELECT {summary} FROM ({reading.select(items, (*scope, inside))} "
            "ORDER BY k) AS bucket) AS hashed WHERE n > 0"
        )


def _packed(reading: Reading, column: Column, name: str) -> tuple[str, str]:
    """A row's value, and the cheapest aggregate that keeps the values called `name` apart."""
    value = reading.value(column)
    if is_free_text(column):
        # Text in UTF-8 holds neither of these two bytes.
        gathered = f"string_agg(COALESCE(textsend({name}), decode('ff', 'hex')), decode('00', 'hex'))"
        return reading.dialect.in_byte_order(reading.text(column)), gathered
    if column.kind in NUMBERS:
        source, target = column.operands
        alike = (
            source.type.name == target.type.name and source.scale is not None and not (source.factor or target.factor)
        )
        gathered = f"textsend(string_agg(COALESCE(CAST({name} AS text), '~'), '|'))"
        return value if alike or column.whole else f"trim_scale({value})", gathered
    if column.kind is Kind.TIMESTAMP and all(operand.type.family is Family.INSTANT for operand in column.operands):
        value = f"CAST({column.operand(reading.role).sql} AS timestamptz)"
    return value, f"array_send(array_agg({name}))"
