"""The same values pass on any two kinds of side, under each column option, on each engine. A changed one fails."""

import random
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import combinations_with_replacement
from zoneinfo import ZoneInfo

import pytest

from support.files import workbook
from support.tables import DeltaTables, FileTables, SnowflakeTables

KINDS = ("postgres", "snowflake", "delta", "parquet", "csv", "xlsx")
SHEETS, ZONE = ("csv", "xlsx"), "America/New_York"
LETTERS = "aZßẞİıIiΣσςΟΔéÉǅЖж𐐀日-1"
EQUAL_ROWS = 40


def word(draw):
    return "".join(draw.choices(LETTERS, k=draw.randrange(1, 7)))


def double(draw):
    whole, any_size = float(draw.randrange(10 ** draw.randrange(1, 16))), 10.0 ** draw.randrange(-25, 25)
    return draw.choice(
        [whole, whole / 300, -draw.random() * any_size, float(f"{draw.randrange(99)}e{draw.randrange(-30, 22)}")]
    )


def money(draw):
    return Decimal(draw.randrange(-(10**9), 10**9) // 10 ** draw.randrange(10)).scaleb(-draw.randrange(9))


def moment(draw):
    """Half of them in the night in which New York has an hour twice."""
    hours = draw.choice([3, 24 * 4000])
    micros = draw.randrange(hours * 3600) * 10**6 + draw.choice([0, 250_000, draw.randrange(10**6)])
    return datetime(2025, 11, 2, 4, 30, tzinfo=UTC) + timedelta(microseconds=micros)


def clock(value):
    return value.astimezone(ZoneInfo(ZONE)).replace(tzinfo=None)


def as_java_prints(value):
    return f"{value:.8E}" if value else "0E-8"


def plainly(value):
    return f"{value:f}"


def in_utc(value):
    return f"{value:%Y-%m-%d %H:%M:%S.%f}" + ("000Z" if value.second % 2 else " UTC")


# How to draw a value; the source's type and spelling, and the target's; and the column's options.
COLUMNS = {
    "whole": (lambda draw: draw.randrange(-(2**63), 2**63), "bigint", str, "numeric(19,0)", str, None),
    "money": (money, "numeric(20,8)", plainly, "numeric(38,10)", "{:.10f}".format, {"as": "decimal"}),
    "cents": (
        lambda d: d.randrange(10**9),
        "bigint",
        str,
        "numeric(12,2)",
        lambda v: plainly(Decimal(v) / 100),
        {"source_factor": "0.01"},
    ),
    "exponent": (lambda d: money(d).scaleb(-9), "numeric(38,18)", plainly, "text", as_java_prints, {"as": "decimal"}),
    "near": (money, "numeric(20,8)", plainly, "numeric(20,8)", plainly, {"tolerance": "0.000000001"}),
    "double": (double, "float8", repr, "float8", repr, {"as": "float"}),
    "double_as_text": (double, "float8", repr, "float8", repr, {"as": "text"}),
    "double_as_decimal": (double, "float8", repr, "float8", repr, {"as": "decimal"}),
    "float_in_text": (double, "float8", repr, "text", repr, {"as": "float"}),
    "word": (word, "text", str, "text", str, None),
    "caseless": (word, "text", str, "text", lambda v: v.replace("é", "É").replace("ς", "Σ"), {"ignore_case": True}),
    "trimmed": (word, "text", str, "text", lambda v: f" {v}  ", {"trim": True}),
    "masked": (word, "text", str, "text", str, {"mask": True}),
    "day": (lambda d: date.fromordinal(d.randrange(365_000, 3_652_059)), "date", str, "text", str, {"as": "date"}),
    "instant": (moment, "timestamptz", str, "timestamptz", str, {"as": "timestamp"}),
    "local": (moment, "timestamptz", str, "timestamp", lambda v: str(clock(v)), {"as": "timestamp"}),
    "spelt": (moment, "timestamptz", str, "text", in_utc, {"as": "timestamp"}),
    "flag": (lambda d: d.random() < 0.5, "boolean", str, "text", lambda v: "YN"[not v], {"as": "boolean"}),
    "uuid": (lambda d: uuid.UUID(int=d.getrandbits(128)), "uuid", str, "text", lambda v: v.hex.upper(), {"as": "uuid"}),
    "json": (
        word,
        "text",
        lambda v: f'{{"a": 1, "b": "{v}"}}',
        "text",
        lambda v: f'{{"b":"{v}","a":1.0}}',
        {"as": "json"},
    ),
}


def side(request, lab, role, kind, columns, rows):
    if kind == "xlsx":
        file = lab.write(f"{role}.xlsx", workbook(x=[list(columns), *rows]))
        return {"type": kind, "path": str(file), "decimal_mark": "."}
    if kind == "snowflake":
        return SnowflakeTables(request.getfixturevalue("snowflake").login).make(columns, rows)
    files = DeltaTables(lab.folder, None) if kind == "delta" else FileTables(lab.folder, kind)
    return (getattr(lab, role) if kind == "postgres" else files).make(columns, rows)


def compare(request, lab, kinds):
    draw = random.Random(str(kinds))
    kinds = draw.sample(kinds, 2)
    # Snowflake rounds a float as it converts it, and a sheet has a double only as the text that was written.
    unfit = {"double_as_text", "double_as_decimal"} if {"snowflake", *SHEETS} & set(kinds) else set()
    held = {name: column for name, column in COLUMNS.items() if name not in unfit}
    sides = [], []
    for key in [*map(str, range(EQUAL_ROWS)), *held]:
        values = [{name: column[0](draw) for name, column in held.items()}] * 2
        while key in held and values[0][key] == values[1][key]:
            values[1] = values[0] | {
                key: values[0][key] + "x" if isinstance(values[0][key], str) else held[key][0](draw)
            }
        for at, (rows, own) in enumerate(zip(sides, values, strict=True)):
            texts = (column[2 + 2 * at](own[name]) for name, column in held.items())
            rows.append([key, *texts, f"{key}İΣ" if at else f"{key}iς"])
    types = [{"id": "text", **{name: own[1 + 2 * at] for name, own in held.items()}, "code": "text"} for at in (0, 1)]
    source, target = (side(request, lab, *each) for each in zip(("source", "target"), kinds, types, sides, strict=True))
    columns = {"id": None, "code": {"ignore_case": True}} | {name: column[5] for name, column in held.items()}
    lab.control(source, target | {"timezone": ZONE}, columns=columns, key=["id", "code"], independence_waiver="a test")
    lab.change(amount="exponent", output=lab.settings["output"] | {"mask_key": "k" * 32})
    found = lab.rows(lab("full", "--strategy", "rows", expect=3))
    assert {(row["source_row"] or row["target_row"])["id"]: row["differing_columns"] for row in found} == {
        name: [name] for name in held
    }


@pytest.mark.parametrize("kinds", combinations_with_replacement(KINDS, 2), ids="-".join)
@pytest.mark.by_default("postgres|csv-csv")
def test_any_two_kinds_of_side(request, lab, kinds):
    compare(request, lab, kinds)


@pytest.mark.parametrize("kinds", [*(("postgres", kind) for kind in KINDS[1:]), ("parquet", "csv")], ids="-".join)
@pytest.mark.by_default("postgres-(csv|parquet)")
def test_and_on_spark(request, spark_lab, kinds):
    """Each side's canonical text is its own, so what agrees with PostgreSQL's agrees with any other."""
    compare(request, spark_lab, kinds)


@pytest.mark.parametrize("option", ["text", "decimal"])
@pytest.mark.by_default("embedded|text")
def test_doubles_as_keys_and_as_money(either_lab, option):
    lab, draw = either_lab, random.Random(option)
    values = {value for _ in range(400) if abs(value := double(draw)) < 2**53} | {1e15, 1e20, 1.5e300, 1e-4, 1 / 300}
    rows = [(repr(value), repr(value if abs(value) < 1e15 else 0.5)) for value in values]
    columns = {"id": "float8", "amount": "float8"}
    sides = lab.source.make(columns, rows), FileTables(lab.folder, "parquet").make(columns, rows)
    lab.control(*sides, columns={"id": {"as": option}, "amount": {"as": "decimal"}}, amount="amount")
    assert Decimal(lab("full", expect=0)["amount_delta"]) == 0
    lab.source.sql(f"DELETE FROM {sides[0]['table']} WHERE id = {1 / 300}")
    assert [row["amount_delta"] for row in lab.rows(lab("full", expect=3))] == [Decimal("0.003333333333333334")]


def test_the_repeated_hour_hides_no_other(either_lab):
    lab, day = either_lab, "2025-11-02"
    pairs = [("05:30Z", "01:30"), ("06:40Z", "01:40"), ("04:30Z", "01:30"), ("07:30Z", "01:30")]
    source = lab.source.make(
        {"id": "int", "at": "timestamptz"}, [(n, f"{day} {at}") for n, (at, _) in enumerate(pairs)]
    )
    target = lab.target.make({"id": "int", "at": "timestamp"}, [(n, f"{day} {at}") for n, (_, at) in enumerate(pairs)])
    outcome = lab.control(source, target | {"timezone": ZONE})("full", expect=3)
    assert [key for key, _ in lab.classes(outcome)] == ["2", "3"]


@pytest.mark.by_default("embedded")
def test_types_with_no_rule_of_their_own_are_compared_as_text(either_lab):
    lab = either_lab
    values = {"ip": "inet '10.0.0.1'", "span": "tstzrange '[2026-01-01,2026-02-01)'", "at": "timetz '10:00+02'"}
    values |= {
        "bits": "B'101'::bit(3)",
        "place": "point '(1,2)'",
        "pair": "(SELECT a FROM pg_am a ORDER BY oid LIMIT 1)",
    }
    query = (
        f"SELECT id, {', '.join(f'{value} AS {name}' for name, value in values.items())} FROM generate_series(1, 2) id"
    )
    target = lab.target.select(query, "UPDATE {} SET bits = B'100', pair.amname = 'x' WHERE id = 2")
    (row,) = lab.rows(lab.control(lab.source.select(query), target)("full", expect=3))
    assert (row["key"], row["differing_columns"]) == ("2", ["bits", "pair"])


@pytest.mark.parametrize(
    ("theirs", "words"), [(("1.23", "2.35"), " to cents."), (("1", "2"), " to whole units."), (("1.234", "2.346"), ".")]
)
def test_the_headline_says_to_what_an_amount_was_rounded(lab, theirs, words):
    source = lab.source.make({"id": "int", "amount": "numeric(9,4)"}, [(0, "1.2341"), (1, "2.3459")])
    target = lab.target.make({"id": "int", "amount": "numeric(9,3)"}, list(enumerate(theirs)))
    assert lab.control(source, target, amount="amount")("full", expect=3)["headline"].endswith(f"amount rounded{words}")
