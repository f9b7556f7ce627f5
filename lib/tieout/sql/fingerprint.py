"""One SHA-256 per bucket, computed inside a database.

A bucket's bytes hold every key and value, and decode one way only. They are hashed whole, so equal digests
mean equal rows whatever order the engine took them in; a different order can only make equal buckets look
different, which costs a read and never a verdict.
"""

from dataclasses import dataclass

from tieout.model.plan import NUMBERS, ROLES, Column, Family, Kind
from tieout.model.scope import Scope, Slice, Sql, Striped
from tieout.sql.dialect import may_not_convert
from tieout.sql.reading import Reading, fits_64_bits

DIGEST_HEX = 32  # 128 bits
_FREE_TEXT = (Kind.TEXT, Kind.JSON)


@dataclass(frozen=True)
class _Encoding:
    items: list[str]  # what each row yields
    order: str  # of a bucket's rows, by the items' names
    content: str  # a bucket's bytes, from the items


def buckets(reading: Reading, scope: Scope, piece: Slice, *, binary: bool, count_keys: bool, seek: bool) -> str:
    """Each bucket's id, rows, digest, and the number of its rows that need a look even if the digests agree:
    repeated keys (with `count_keys`) and late rows.

    `binary` is for two PostgreSQL sides, which need no text that another engine can make too.
    """
    plan, striped = reading.plan, isinstance(piece, Striped)
    encoding = _by_column(reading) if binary else _by_row(reading, "k" if striped else "r")
    items, suspects = [*encoding.items], ["0"]
    if striped or count_keys:
        items.append(f"{reading.value(plan.key[0]) if striped else _fields(reading, plan.key)} AS k")
    if count_keys:
        suspects.append("COUNT(*) - COUNT(DISTINCT k)")
    if reading.late:
        items.append(f"CASE WHEN {reading.late} THEN 1 END AS late")
        suspects.append("COUNT(late)")
    summary = f"COUNT(*) AS n, {_digest(reading, encoding.content)} AS digest, {' + '.join(suspects)} AS suspects"

    if isinstance(piece, Striped) and seek and fits_64_bits(piece):
        key = reading.value(plan.key[0])
        inside = Sql(f"{key} >= tieout_low AND {key} <= tieout_high")
        stripes = ", ".join(f"({s.low}::bigint, {s.high}::bigint, {s.width}::bigint)" for s in piece.stripes)
        return (
            f"SELECT tieout_low, n, digest, suspects FROM (SELECT b, LEAST(b + w - 1, h) FROM (VALUES {stripes}) "
            "AS s(l, h, w), generate_series(l, h, w) AS b) AS bounds(tieout_low, tieout_high), "
            f"LATERAL (SELECT {summary} FROM ({reading.select(', '.join(items), (*scope, inside))} "
            "ORDER BY k) AS bucket) AS hashed WHERE n > 0"
        )
    rows = reading.select(", ".join([f"{reading.bucket(piece)} AS b", *items]), (*scope, piece))
    if reading.dialect.name == "postgres":
        rows += f" ORDER BY b, {encoding.order}"  # one sort, where an ordered aggregate runs one per bucket
    return f"SELECT b, {summary} FROM ({rows}) AS bucket GROUP BY b"


def _digest(reading: Reading, content: str) -> str:
    if reading.dialect.name == "postgres":
        return f"left(encode(sha256({content}), 'hex'), {DIGEST_HEX})"
    return f"LEFT(SHA2({content}, 256), {DIGEST_HEX})"


def _by_row(reading: Reading, order: str) -> _Encoding:
    """The rows' texts, one after another."""
    content = f"LISTAGG(r, '') WITHIN GROUP (ORDER BY {order})"
    if reading.dialect.name == "postgres":
        content = "convert_to(string_agg(r, ''), 'UTF8')"
    return _Encoding([f"{_fields(reading, reading.plan.columns)} AS r"], order, content)


def _fields(reading: Reading, columns: tuple[Column, ...]) -> str:
    """Each field is `~` for NULL or else its text, then `|`. Text that could hold either mark follows its length."""
    fields = []
    for column in columns:
        text = reading.dialect.in_byte_order(reading.text(column))
        if column.kind in _FREE_TEXT or _converted(column):
            text = f"{reading.dialect.cast_text(f'OCTET_LENGTH({text})')} || ':' || {text}"
        fields.append(f"COALESCE({text}, '~') || '|'")
    return reading.dialect.in_byte_order(" || ".join(fields))


def _by_column(reading: Reading) -> _Encoding:
    """Each column's values together, after their length. That spares PostgreSQL building each row.

    The aggregates of one query all take the rows in the same order, so a row's values keep the same place.
    """
    plan = reading.plan
    packed = {plan.slot(column): _packed(reading, column, plan.slot(column)) for column in plan.columns}
    return _Encoding(
        [f"{value} AS {name}" for name, (value, _) in packed.items()],
        ", ".join(plan.slot(column) for column in plan.key),
        f"array_send(ARRAY[{', '.join(gathered for _, gathered in packed.values())}])",
    )


def _packed(reading: Reading, column: Column, name: str) -> tuple[str, str]:
    """A row's value, and the cheapest aggregate that keeps the values called `name` apart."""
    value = reading.value(column)
    if column.kind in _FREE_TEXT or _converted(column):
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


def _converted(column: Column) -> bool:
    return any(may_not_convert(column, role) for role in ROLES)
