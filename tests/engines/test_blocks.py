"""Rows that come in blocks give the verdicts that plain Python gives, whatever their cells hold."""

import itertools
import random
import re
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from support.lab import LIVE
from tieout.diff.layout import Layout
from tieout.engines.embedded.blocks import unequal
from tieout.errors import RunError
from tieout.model.plan import Column, ColumnType, Family, Kind, Operand, Plan
from tieout.sql.blocks import MALFORMED, NULL, SEPARATOR, Packing

TEXTS = [None, *("".join(each) for n in range(4) for each in itertools.product([NULL, " ", "0"], repeat=n))]
TEXTS = [*(text for text in TEXTS if text != NULL), "é😀", "\\", "\n", "NULL"]
# Packed as they are, the two sides of each would give the same text.
LOOKALIKES = {"separator": ((f"a{SEPARATOR}", "b"), ("a", f"{SEPARATOR}b")), "null": ((None, NULL), (NULL, None))}
VALUES = {
    "amount": ("numeric(22,4)", [None, Decimal(0), Decimal("-0.0001"), Decimal("999999999999999.9999")]),
    "whole": ("bigint", [None, 0, -(2**63), 2**63 - 1]),
    "day": ("date", [None, date(1000, 1, 1), date(9999, 12, 31)]),
    "note": ("text", TEXTS),
    "other": ("text", TEXTS),
}
FLOATS = {"ratio": ("float8", [None, 0.1 + 0.2, 0.3, 5e-324, -1.7976931348623157e308, float("inf")])}
PACKED, BY_PAGE = "COUNT(*) AS n, {}(c0, ", "tieout_page + "
IN_ORDER = "CREATE INDEX {0}_id ON {0} (id); CLUSTER {0} USING {0}_id; ANALYZE {0}"


def draw_sides(values, keys):
    """The first fifth agree. In the next, one column differs. Then any may, then keys are lost, then whole blocks."""
    draw, source, target = random.Random(26), {}, {}

    def row():
        return {name: draw.choice(choices) for name, (_, choices) in values.items()}

    for at, key in enumerate(keys):
        source[key], fifth = row(), 5 * at // len(keys)
        target[key] = source[key] | [{}, {"note": row()["note"]}, row(), {"other": row()["other"]}, {}][fifth]
        if (fifth == 3 and draw.random() < 0.3) or fifth == 4:
            del (source if (draw.random() < 0.5 if fifth == 3 else at % 80 < 40) else target)[key]
    return source, target


def oracle(source, target):
    found = {}
    for key in source.keys() | target.keys():
        ours, theirs = source.get(key), target.get(key)
        if not (ours and theirs):
            found[str(key)] = "missing_in_target" if ours else "missing_in_source", [], (ours or theirs)["note"]
        elif differing := [name for name in ours if ours[name] != theirs[name]]:
            found[str(key)] = "value_mismatch", differing, theirs["note"] if "note" in differing else None
    return found


def found_by(lab, outcome):
    return {
        row["key"]: (row["class"], row["differing_columns"], (row["target_row"] or row["source_row"]).get("note"))
        for row in lab.rows(outcome)
    }


def prepare(lab, tables, values, sides, *, unique=False):
    columns = {"id": "bigint"} | {name: declared for name, (declared, _) in values.items()}
    made = []
    for maker, rows in zip((lab.source, tables), sides, strict=True):
        made.append(side := maker.make(columns, [(key, *row.values()) for key, row in rows.items()]))
        if side["type"] == "postgres":
            maker.sql(IN_ORDER.format(side["table"]))
    if unique:
        lab.source.sql(f"ALTER TABLE {made[0]['table']} ADD PRIMARY KEY (id)")
    return lab.sized(pack_from_rows=0, block_rows=16, rows_per_reader=50).control(*made, amount="amount")


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("postgres", "dense"),
        ("postgres", "sparse"),
        ("snowflake", "dense"),
        pytest.param("live", "dense", marks=LIVE.marks),
    ],
)
@pytest.mark.core
def test_any_cells_decode_one_way(either_lab, engine, tables, kind, keys):
    values = VALUES | (FLOATS if kind == "postgres" else {})
    sides = draw_sides(values, [n * (1 if keys == "dense" else 2**55) for n in range(-200, 200)])
    lab = prepare(either_lab, tables, values, sides, unique=True)
    assert found_by(lab, lab("full", "--strategy", "rows", expect=3)) == oracle(*sides)
    source, target = lab.statements().split("-- target", 1)
    assert PACKED.format("string_agg") in source
    assert (BY_PAGE in source) == (keys == "sparse")
    assert (PACKED.format("LISTAGG") in target) == (kind != "postgres" and engine == "spark")
    assert "AS BIGINT) AS tieout_c0" not in source  # which would be a second read, row by row


@pytest.mark.parametrize("mark", LOOKALIKES)
@pytest.mark.parametrize(("kind", "step"), [("postgres", 1), ("postgres", 2**55), ("snowflake", 1), ("mysql", 1)])
@pytest.mark.by_default("embedded|spark-postgres-1-separator|spark-snowflake-1-null")
@pytest.mark.core
def test_a_text_that_imitates_a_mark_is_read_row_by_row(either_lab, tables, kind, step, mark):
    notes = ([*own, *["n"] * 38] for own in LOOKALIKES[mark])
    sides = [{at * step: {"amount": Decimal(5), "note": note} for at, note in enumerate(own)} for own in notes]
    lab = prepare(either_lab, tables, {name: VALUES[name] for name in ("amount", "note")}, sides, unique=True)
    assert found_by(lab, lab("full", "--strategy", "rows", expect=3)) == oracle(*sides)
    assert PACKED.format("string_agg") in lab.statements()


@pytest.mark.parametrize("kind", ["postgres"])
@pytest.mark.parametrize("repeating", ["both", "target"])
@pytest.mark.by_default("embedded|both")
@pytest.mark.core
def test_a_repeated_key_is_found_where_the_counts_agree(either_lab, engine, tables, kind, repeating):
    rows = {key: {"amount": Decimal(5)} for key in range(40)}
    lab = prepare(either_lab, tables, {"amount": VALUES["amount"]}, (rows, rows), unique=repeating == "target")
    for role in ("source", "target") if repeating == "both" else ("target",):
        getattr(lab, role).sql(f"UPDATE {lab.settings[role]['table']} SET id = 7 WHERE id = 8")
    lost = [] if repeating == "both" else [("8", "missing_in_target")]
    assert lab.classes(lab("full", "--strategy", "rows", expect=3)) == [("7", "duplicate_key"), *lost]
    again = re.findall('"id" BETWEEN [0-9]+ AND [0-9]+', lab.statements())
    assert again == ['"id" BETWEEN 0 AND 15'] * 2 * (engine == "spark")


@pytest.mark.parametrize("extracts", [False, True])
@pytest.mark.by_default("embedded|False")
def test_a_key_with_more_rows_than_a_block_holds_is_read_row_by_row(either_lab, extracts):
    query, lab = "SELECT id, 5 AS amount FROM generate_series(1, 200) id", either_lab
    crowded = "INSERT INTO {0} SELECT 20, 1 FROM generate_series(1, 100); UPDATE {0} SET amount = 6 WHERE id = 30"
    source, target = lab.source.select(query, IN_ORDER), lab.target.select(query, crowded, IN_ORDER)
    lab.sized(pack_from_rows=0, block_rows=16).control(source, target, amount="amount")
    lab.change(output=lab.settings["output"] | {"extracts": extracts})
    outcome = lab("full", "--strategy", "rows", expect=3)
    found = {row["key"]: (row["class"], row["amount_delta"]) for row in lab.rows(outcome)}
    assert found == {"20": ("duplicate_key", 100), "30": ("value_mismatch", 1)}
    assert "LIMIT 64)" in lab.statements()


def test_keys_that_mostly_repeat_are_not_packed_by_key(lab):
    query = "SELECT n / 50 AS id, 5 AS amount FROM generate_series(1, 200) n"
    sides = (maker.select(query, IN_ORDER) for maker in (lab.source, lab.target))
    lab.sized(pack_from_rows=0, block_rows=16).control(*sides)("full", "--strategy", "rows", expect=3)
    assert BY_PAGE in lab.statements()
    assert "tieout_low" not in lab.statements()


@pytest.mark.core
@pytest.mark.by_default("embedded")
def test_a_day_in_blocks_keeps_to_its_rows_and_sees_the_late_ones(either_lab):
    query = """SELECT id, 5 AS amount, 'n' AS note, TIMESTAMPTZ '2026-08-13 00:00Z' + id * INTERVAL '10 minutes' AS at,
        TIMESTAMPTZ '2026-08-13 01:00Z' + id * INTERVAL '10 minutes' AS loaded FROM generate_series(0, 431) id"""
    lab = either_lab.sized(pack_from_rows=0, block_rows=16)
    changes = "UPDATE {0} SET amount = 6 WHERE id IN (143, 144, 287, 288);"
    changes += "UPDATE {0} SET loaded = '2026-08-20Z' WHERE id = 200; UPDATE {0} SET at = '2026-08-01Z' WHERE id = 250"
    source, target = lab.source.select(query, IN_ORDER), lab.target.select(query, changes, IN_ORDER)
    columns = dict.fromkeys(["id", "amount", "note", "at"])
    lab.control(source, target | {"arrived_at": "loaded"}, columns=columns, amount="amount", period="at")
    outcome = lab("daily", "--date", "2026-08-14", "--strategy", "rows", expect=3)
    wrong = {"144": "value_mismatch", "200": "late_arrival", "250": "period_shift", "287": "value_mismatch"}
    assert lab.classes(outcome) == list(wrong.items())
    notes = {row["key"]: row["target_row"].get("note", "not kept") for row in lab.rows(outcome)}
    assert notes == {"144": "not kept", "200": "n", "250": "n", "287": "not kept"}
    assert "AS tieout_event FROM (" in lab.statements()


@pytest.mark.core
@pytest.mark.parametrize("needed_by", ["the table", "a digest"])
@pytest.mark.by_default("embedded")
def test_equal_cells_are_unpacked_wherever_they_are_needed(either_lab, needed_by):
    query = "SELECT id, 5 AS amount, 'n' || id AS note, DATE '2026-08-14' AS day FROM generate_series(1, 200) id"
    lab, wrong = either_lab, "UPDATE {0} SET amount = 6 WHERE id = 30"
    source = lab.source.select(query, "ALTER TABLE {0} ADD PRIMARY KEY (id)", IN_ORDER)
    lab.control(source, lab.target.select(query, wrong, IN_ORDER), amount="amount", period="day")
    whole = {"output": lab.settings["output"] | {"rows": "whole"}}
    lab.change(**whole if needed_by == "the table" else {"thresholds": {"rows": 1}})
    found = []
    for pack_from_rows in (1000, 0):
        run = lab.sized(pack_from_rows=pack_from_rows, block_rows=16)(
            "daily", "--date", "2026-08-14", "--strategy", "rows"
        )
        found.append((lab.manifest(run)["observed"], [(row["source_row"], row["target_row"]) for row in lab.rows(run)]))
    assert found[0] == found[1]
    assert "tieout_low" in lab.statements()


@pytest.mark.parametrize("stray", [False, True])
def test_a_day_with_any_key_is_packed_by_its_own_pages_if_they_lie_together(lab, stray):
    query = "SELECT 'k' || n AS id, 5 AS amount, DATE '2026-08-11' + n / 2000 AS day FROM generate_series(0, 19999) n"
    moved = "UPDATE {0} SET amount = 5 WHERE id = 'k7000';" * stray  # which puts that row on the last page
    source = lab.source.select(query, moved + "ANALYZE {0}")
    target = lab.target.select(query, "DELETE FROM {0} WHERE id IN ('k6000', 'k7999')", "ANALYZE {0}")
    lab.sized(pack_from_rows=0, block_rows=64, rows_per_reader=500).control(source, target, period="day")
    outcome = lab("daily", "--date", "2026-08-14", "--strategy", "rows", expect=3)
    assert lab.classes(outcome) == [("k6000", "missing_in_target"), ("k7999", "missing_in_target")]
    assert [BY_PAGE in own for own in lab.statements().split("-- target", 1)] == [not stray, True]
    assert lab.statements().count('SELECT CAST("id" AS text) AS tieout_c0') == (4 if stray else 0)


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        ("UPDATE {} SET note = repeat(md5(id::text), 100)", {}),
        ("ALTER TABLE {0} " + ", ".join(f"ADD n{n} varchar(250) DEFAULT repeat('x', 250)" for n in range(10)), {}),
        (
            "ALTER TABLE {0} ALTER note SET STORAGE EXTERNAL; INSERT INTO {0} VALUES (0, repeat('x', 9000000))",
            {"where": "id > 0"},
        ),
        ("", {"where": "id IN (SELECT generate_series(1, 200))"}),
    ],
    ids=["wide rows", "many short texts", "long values that no sample meets", "a filter with a subquery"],
)
def test_blocks_that_could_strain_the_server_are_not_asked_for(lab, change, settings):
    query = "SELECT id, 'n' AS note FROM generate_series(1, 200) id"
    sides = (maker.select(query, change, IN_ORDER) | settings for maker in (lab.source, lab.target))
    lab.sized(pack_from_rows=0).control(*sides)("full", "--strategy", "rows", expect=0)
    assert PACKED.format("string_agg") not in lab.statements()


@pytest.mark.parametrize(("low", "high", "most"), [(0, 0, 4), (-33, 94, 4), (5, 1000, 3), (1, 16, 9)])
def test_a_block_has_the_same_keys_however_many_sessions_read(low, high, most):
    stripes = [piece.stripes[0] for piece in Packing((), 1, 16, (low, high), {}).stripes(most)]
    assert len(stripes) <= most
    assert [key for each in stripes for key in range(each.low, each.high + 1)] == list(range(low, high + 1))
    assert {(each.low - low) % 16 for each in stripes} == {0}


def cut_short(short):
    """Return a layout, and each side's block of two rows. The note of the `short` sides has only one cell."""
    operands = [Operand(name, ColumnType(Family.INTEGER, "bigint")) for name in ("id", "note")]
    plan = Plan(tuple(Column(o.sql, Kind.INTEGER, o, o) for o in operands), ("id",))
    two = f"1{SEPARATOR}2"
    sides = [{"b": 0, "n": 2, "c0": two, "c1": "1" if side in short else two} for side in "st"]
    return Layout(plan, frozenset(), frozenset(), None), sides


@pytest.mark.parametrize("spare", [[], ["c1"]], ids=str)
@pytest.mark.parametrize("short", ["s", "t", "st"])
def test_a_column_that_was_cut_short_is_an_error(short, spare):
    layout, sides = cut_short(short)
    with pytest.raises(RunError, match=MALFORMED):
        unequal(duckdb.connect(), layout, [pa.Table.from_pylist([side]) for side in sides], [True, True], spare)


@pytest.mark.parametrize("short", ["s", "t", "st"])
@pytest.mark.core
def test_on_spark_it_is_an_error_or_its_rows_are_not_counted(spark, short):
    from tieout.engines.spark import blocks

    layout, sides = cut_short(short)
    frames = [spark.sql("SELECT {b}, {n}, '{c0}', '{c1}'".format(**side)) for side in sides]
    assert blocks.joined_blocks(frames, layout, [True, True], ["c1"], 1).collect() == []
    pairs = blocks.unequal_pairs(blocks.joined_blocks(frames, layout, [True, True], [], 1), layout, [])
    with pytest.raises(Exception, match=MALFORMED):
        (blocks.unpacked(frames[0], layout, "s") if short == "st" else pairs).collect()
