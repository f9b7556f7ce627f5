"""An array has one meaning on every side and engine. Its items follow the rule of their own type."""

import random
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import inf, nan

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

ZONE, EQUAL_ROWS = "Asia/Tokyo", 12


def moment(draw):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(
        microseconds=draw.randrange(10**13) // 10 ** draw.randrange(7) * 10 ** draw.randrange(3)
    )


# PostgreSQL's type of item, Arrow's, and how to draw one.
ITEMS = {
    "whole": ("bigint", pa.int64(), lambda draw: draw.randrange(-(2**63), 2**63)),
    "money": ("numeric", pa.decimal128(38, 12), lambda d: Decimal(d.randrange(10 ** d.randrange(1, 26))).scaleb(-9)),
    "double": ("float8", pa.float64(), lambda d: d.choice([d.random() * 10.0 ** d.randrange(-30, 30), inf, nan])),
    "word": ("text", pa.string(), lambda d: d.choice(["NULL", "".join(d.choices('a é,"{}\\', k=d.randrange(5)))])),
    "flag": ("boolean", pa.bool_(), lambda draw: draw.random() < 0.5),
    "day": ("date", pa.date32(), lambda draw: date.fromordinal(draw.randrange(600_000, 3_000_000))),
    "clock": ("timestamp", pa.timestamp("us"), lambda draw: moment(draw).replace(tzinfo=None)),
    "instant": ("timestamptz", pa.timestamp("us", "UTC"), moment),
    "bytes": ("bytea", pa.binary(), lambda draw: draw.randbytes(draw.randrange(5))),
    "uuid": ("uuid", pa.string(), lambda draw: str(uuid.UUID(int=draw.getrandbits(128)))),
}  # fmt: skip
# No Delta table has these.
OF_POSTGRES = {
    "time": ("time", None, lambda draw: time(draw.randrange(24), 5, 0, draw.choice([0, 250_000]))),
    "span": ("interval", None, lambda draw: timedelta(hours=draw.randrange(99))),
}


def literal(items):
    def text(item):
        if isinstance(item, timedelta):
            return f"{item.total_seconds()} seconds"
        return f"\\x{item.hex()}" if isinstance(item, bytes) else str(item)

    quoted = (
        "NULL" if item is None else '"' + text(item).replace("\\", "\\\\").replace('"', '\\"') + '"'
        for item in items or ()
    )
    return None if items is None else "{" + ",".join(quoted) + "}"


def in_postgres(tables, columns, rows):
    types = {"id": "text"} | {name: f"{own[0]}[]" for name, own in columns.items()}
    return tables.make(types, [[key, *map(literal, row.values())] for key, row in rows.items()])


def side(lab, kind, columns, rows):
    if kind == "postgres":
        return in_postgres(lab.target, columns, rows)
    if kind == "csv":  # as COPY writes it
        table = in_postgres(lab.target, columns, rows)["table"]
        listed = ", ".join(f"{name}::text" for name in ["id", *(f'"{name}"' for name in columns)])
        lines = [["id", *columns], *lab.target.sql(f"SELECT {listed} FROM {table}")]
        cells = (("" if cell is None else '"' + cell.replace('"', '""') + '"' for cell in line) for line in lines)
        return {"type": kind, "path": str(lab.write("t.csv", "".join(",".join(own) + "\n" for own in cells)))}
    arrays = {name: pa.array([row[name] for row in rows.values()], pa.list_(own[1])) for name, own in columns.items()}
    table, path = pa.table({"id": list(rows), **arrays}), lab.folder / "t"
    pq.write_table(table, path) if kind == "parquet" else write_deltalake(path, table)
    return {"type": kind, "path": str(path)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["postgres", "csv", "parquet", "delta"])
@pytest.mark.by_default("embedded.*-0|parquet-0")
def test_equal_arrays_pass_and_one_changed_item_fails(either_lab, kind, seed):
    lab, draw = either_lab, random.Random(f"{kind}{seed}")
    columns = ITEMS | (OF_POSTGRES if kind in ("postgres", "csv") else {})

    def array(item):
        return draw.choice(
            [None, [], *([draw.choice([None, item(draw), item(draw)]) for _ in range(3)] for _ in "123")]
        )

    source = {key: {name: array(own[2]) for name, own in columns.items()} for key in [*range(EQUAL_ROWS), *columns]}
    source = {str(key): row for key, row in source.items()}
    target = {key: dict(row) for key, row in source.items()}
    for name, (_, _, item) in columns.items():
        while repr(source[name][name]) == repr(target[name][name]):
            source[name][name], target[name][name] = [item(draw)], [item(draw)]
    lab.control(in_postgres(lab.source, columns, source), side(lab, kind, columns, target))
    assert {row["key"]: row["differing_columns"] for row in lab.rows(lab("full", expect=3))} == {
        name: [name] for name in columns
    }


# A row has the source's value, the target's, and whether they are equal.
PAIRS = {
    "bounds": ("'[0:1]={5,6}'::int[]", "'{5,6}'::int[]", False),
    "same_bounds": ("'[0:1]={5,6}'::int[]", "'[0:1]={5,6}'::bigint[]", True),
    "inner_bounds": ("'[1:1][2:3]={{5,6}}'::int[]", "'{{5,6}}'::int[]", False),
    "json_has_no_bounds": ("'[0:1]={5,6}'::int[]", "'[5,6]'::jsonb", True),
    "an_object_is_no_array": ("'{}'::int[]", "'{}'::jsonb", False),
    "text_is_no_number": ("'{1}'::int[]", "'{1}'::text[]", False),
    "padding": ("'{a}'::char(3)[]", "'{a}'::text[]", True),
    "real_is_widened": ("'{0.1}'::real[]", "'{0.1}'::float8[]", False),
    "days_and_hours": ("'{1 day}'::interval[]", "'{24:00}'::interval[]", True),
    "shape": ("'{{1 day},{2 days}}'::interval[]", "'{1 day,2 days}'::interval[]", False),
    "in_its_zone": ("'{2026-01-01 00:00Z}'::timestamptz[]", "'{2026-01-01 09:00}'::timestamp[]", True),
    "in_two_zones": ("'{2026-01-01 09:00}'::timestamp[]", "'{2026-01-01 09:00}'::timestamp[]", False),
    "undefined": ("'{NULL}'::int[]", "'[undefined]'::text", False),
    "dashes": ("'{\\\\xabcd}'::bytea[]", """'["AB-CD"]'::jsonb""", False),
    "past_a_double": ("'{9007199254740992}'::float8[]", "'[9007199254740993]'::jsonb", False),
    "one_item": ("'{1,2}'::int[]", """'{"1,2"}'::text""", False),
    "spaces": ("'{a,b}'::text[]", "'{a, b}'::text", True),
    "json_null": ("ARRAY[NULL::jsonb]", "ARRAY['null'::jsonb]", False),
    "text_in_its_zone": ("'{2026-01-01 00:00}'::timestamp[]", """'["2026-01-01T09:00:00"]'::text""", True),
    "text_in_another_zone": ("'{2026-01-01 09:00}'::timestamp[]", """'["2026-01-01T09:00:00"]'::text""", False),
    "nested": ("'{{1 day},{2 days}}'::interval[]", """'{{"1 day"},{48:00:00}}'::text""", True),
    "endless": ("'{infinity}'::timestamptz[]", "'{infinity}'::timestamp[]", True),
    "map": ("'a=>1, b=>NULL'::hstore", """'{"b": null, "a": "1"}'::jsonb""", True),
}


@pytest.mark.parametrize("strategy", ["rows", "fingerprint"])
@pytest.mark.by_default("embedded|rows")
def test_what_only_postgresql_has(either_lab, strategy):
    lab, sides = either_lab, []
    for at, tables in enumerate((lab.source, lab.target)):
        tables.sql("CREATE EXTENSION IF NOT EXISTS hstore")
        sides.append(
            tables.select(f"SELECT 1 AS id, {', '.join(f'{own[at]} AS {name}' for name, own in PAIRS.items())}")
        )
    columns = {"id": None} | {
        name: {"as": "json"} if own[1].endswith("::text") else None for name, own in PAIRS.items()
    }
    lab.control(sides[0], sides[1] | {"timezone": ZONE}, columns=columns)
    (row,) = lab.rows(lab("full", "--strategy", strategy, expect=3))
    assert row["differing_columns"] == [name for name, own in PAIRS.items() if not own[2]]


@pytest.mark.by_default("embedded")
def test_a_placeholder_is_named_in_json_and_in_an_array(either_lab):
    lab, columns, word = either_lab, {"id": "int", "doc": "jsonb", "tags": "text[]"}, "__debezium_unavailable_value"
    source = lab.source.make(columns, [(1, '{"a":1}', "{a}"), (2, "{}", "{a,b}")])
    target = lab.target.make(columns, [(1, f'"{word}"', "{a}"), (2, "{}", f"{{{word}}}")])
    assert [row["cause"] for row in lab.rows(lab.control(source, target)("full", expect=3))] == ["cdc_placeholder"] * 2
