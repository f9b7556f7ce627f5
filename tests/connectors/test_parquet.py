"""Parquet as pandas, pyarrow, DuckDB, Spark and Hive write it."""

import hashlib
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from support.files import parquet, zipped

UUID = "0b7e5c1a-1111-4222-8333-444455556666"
MOMENT = datetime(2026, 1, 1, 10, 0, 0, 123456, UTC)
NANOS = 1_767_261_600_123_456_000
YEAR_1, YEAR_10000 = -62_135_596_800 * 10**6, 253_402_300_800 * 10**6  # their starts, in microseconds
# A PostgreSQL type and value; the same value in Arrow, and then another.
TYPES = {
    "nanos": ("timestamptz", MOMENT, pa.array([NANOS, NANOS + 1], pa.timestamp("ns", "Asia/Tokyo"))),
    "early": ("timestamp", "1969-12-31 23:59:59.999999", pa.array([-1000, -999], pa.timestamp("ns"))),
    "seconds": ("timestamp", "1970-01-01 00:00:01", pa.array([1, 2], pa.timestamp("s"))),
    "clock": ("time", "09:30:00.25", pa.array([time(9, 30, 0, 250_000), time(9, 30)])),
    "midnight": ("time", "00:00:10", pa.array([10_000, 0], pa.time32("ms"))),
    "uuid": ("uuid", UUID, pa.array([uuid.UUID(UUID).bytes, bytes(16)], pa.uuid())),
    "wait": ("interval", "-2 days -00:00:01.5", pa.array([-timedelta(2, 1.5), -timedelta(2, 1)], pa.duration("ns"))),
    "unsigned": ("numeric", 2**64 - 1, pa.array([2**64 - 1, 2**64 - 2], pa.uint64())),
    "category": ("text", "a", pa.array(["a", "b"]).dictionary_encode()),
    "tries": (
        "timestamptz[]",
        '{"2026-01-01 10:00:00.1+00"}',
        pa.array([[MOMENT.replace(microsecond=100_000)], [MOMENT]]),
    ),
    "far": ("date", "20261-03-04", pa.array([6_680_713, 6_680_714], pa.date32())),
    "bc": ("date", "0044-03-15 BC", pa.array([-735_160, -735_159], pa.date32())),
    "last": ("timestamp", "9999-12-31 23:59:59.999999", pa.array([YEAR_10000 - 1, YEAR_10000], pa.timestamp("us"))),
    "first": ("timestamp", "0001-01-01 00:00:00", pa.array([YEAR_1, YEAR_1 - 1], pa.timestamp("us"))),
    "${y}": ("int", 1, pa.array([1, 2])),
    "a.b c": ("int", 1, pa.array([1, 2])),
}


def against(lab, types, rows, path="t", **settings):
    return lab.control(lab.source.make(types, rows), {"type": "parquet", "path": path}, **settings)


def test_each_type_is_compared_to_its_last_digit(either_lab):
    lab, names = either_lab, ["same", *TYPES]
    columns = {name: own[2].take([int(name == key) for key in names]) for name, own in TYPES.items()}
    lab.write("t", parquet({"id": names, **columns, "nothing": pa.nulls(len(names))}))
    declared = {"id": "text", **{name: own[0] for name, own in TYPES.items()}, "nothing": "date"}
    against(lab, declared, [(name, *(own[1] for own in TYPES.values()), None) for name in names])
    rows = {row["key"]: row for row in lab.rows(lab("full", expect=3))}
    assert {key: row["differing_columns"] for key, row in rows.items()} == {name: [name] for name in TYPES}
    assert rows["nanos"]["target_row"]["nanos"] == "2026-01-01 10:00:00.123456001"
    assert rows["bc"]["target_row"]["bc"] == "0044-03-16 BC"
    assert rows["first"]["target_row"]["first"] == "0001-12-31 23:59:59.999999 BC"
    assert rows["last"]["target_row"]["last"] == "10000-01-01 00:00:00"


def test_nanoseconds_in_an_int96(either_lab):
    for name, extra in (("s", 789), ("t", 0)):
        moments = pa.array([NANOS + extra, NANOS], pa.timestamp("ns"))
        either_lab.write(name, parquet({"id": [1, 2], "at": moments}, use_deprecated_int96_timestamps=True))
    either_lab.control({"type": "parquet", "path": "s"}, {"type": "parquet", "path": "t"})
    (row,) = either_lab.rows(either_lab("full", expect=3))
    assert (row["key"], row["source_row"]["at"]) == ("1", "2026-01-01 10:00:00.123456789")


def test_a_column_that_the_control_does_not_use_may_have_any_type(either_lab):
    either_lab.write("t/a", parquet({"id": [1], "loaded_at": pa.array([1], pa.timestamp("ns")), "odd": [1]}))
    either_lab.write("t/b", parquet({"id": [2], "odd": ["a"]}))
    outcome = against(either_lab, {"id": "int"}, [(1,), (2,)], columns={"id": None})("full", expect=0)
    assert len(outcome.check("schema_match")["warnings"]) == 2


@pytest.mark.parametrize("asked", ["spark", "embedded"])
def test_intervals_as_spark_and_duckdb_write_them(spark_lab, spark, asked):
    lab, values = spark_lab, "INTERVAL '2 00:00:01.5' DAY TO SECOND AS wait, INTERVAL '1-2' YEAR TO MONTH AS term"
    spark.sql(f"SELECT 1 AS id, {values}").write.parquet(str(lab.folder / "t"))
    against(lab, {"id": "int", "wait": "interval", "term": "interval"}, [(1, "48:00:01.5", "14 mons")])
    lab("full", "--engine", asked, expect=0)
    another = duckdb.connect().sql("SELECT 2 AS id, INTERVAL 1 DAY AS wait, INTERVAL 14 MONTH AS term")
    another.write_parquet(f"{lab.folder}/t/b")
    (row,) = lab.rows(lab("full", "--engine", asked, expect=3))
    assert row["target_row"] == {"id": "2", "wait": "P0MT86400S", "term": "P14MT0S"}


def test_every_file_under_the_folder_is_read_in_a_type_that_holds_it(either_lab):
    lab, first = either_lab, parquet({"id": pa.array([1], pa.int32()), "n": pa.array([5], pa.int32())})
    lab.write("t/a [1].parquet", first)
    lab.write("t/2026/01/02/b", parquet({"id": [2], "n": pa.array([Decimal("0.125")])}))
    lab.write("t/2026-01-03/c.parquet", parquet({"id": [2**40]}))
    lab.write("t/_temporary/d.parquet", first)
    outcome = against(lab, {"id": "bigint", "n": "numeric"}, [(1, 5), (2, "0.125")])("full", expect=3)
    assert lab.classes(outcome) == [(str(2**40), "missing_in_source")]
    assert "_temporary/d.parquet was left out" in outcome["notes"][0]
    assert lab.inputs(outcome, "target")["files"][-1]["sha256"] == hashlib.sha256(first).hexdigest()


def test_folders_give_their_values_as_written(either_lab):
    lab, null = either_lab, "__HIVE_DEFAULT_PARTITION__"
    for key, (branch, month, city) in enumerate([("007", "01", "Z%C3%BCrich"), (null, "02", "a%2Fb")]):
        lab.write(f"t/branch={branch}/x/day=2026-08-1{key}/month={month}/city={city}/p.parquet", parquet({"id": [key]}))
    columns = {"id": "int", "branch": "text", "day": "date", "month": "int", "city": "text"}
    against(lab, columns, [(0, "007", "2026-08-10", 1, "Zürich"), (1, None, "2026-08-11", 2, "a/b")], period="day")
    assert lab("full", expect=0)["target_rows"] == 2
    assert lab("daily", "--date", "2026-08-11", expect=0)["target_rows"] == 1


@pytest.mark.parametrize("entry", [None, {"as": "text"}])
@pytest.mark.by_default("embedded")
def test_a_copy_that_lost_its_folders_zeros_fails(either_lab, entry):
    for name in ("s/branch=007/p.parquet", "t/branch=7/p.parquet"):
        either_lab.write(name, parquet({"id": [1]}))
    sides = ({"type": "parquet", "path": name} for name in "st")
    outcome = either_lab.control(*sides, columns={"id": None, "branch": entry})("full", expect=3)
    assert either_lab.classes(outcome) == [("1", "value_mismatch")]


@pytest.mark.parametrize(("day", "code"), [(10, 0), (11, 2)])
def test_a_column_in_both_the_file_and_its_folder_must_agree(either_lab, day, code):
    either_lab.write("t/day=2026-08-10/p.parquet", parquet({"id": [1], "day": [date(2026, 8, day)]}))
    against(either_lab, {"id": "int", "day": "date"}, [(1, "2026-08-10")])("full", expect=code)


def test_parquet_in_an_archive(either_lab):
    either_lab.write("t.zip", zipped({"n=5/p.parquet": parquet({"id": [1]})}))
    assert against(either_lab, {"id": "int", "n": "int"}, [(1, 6)], "t.zip")("full", expect=3)["target_rows"] == 1


@pytest.mark.parametrize(("other", "said"), [("a", "no type holds both"), (0.5, "cannot be compared exactly")])
def test_types_that_no_one_type_holds_are_refused(either_lab, other, said):
    either_lab.write("t/a", parquet({"id": [1], "n": [2**53 + 1]}))
    either_lab.write("t/b", parquet({"id": [2], "n": [other]}))
    assert said in against(either_lab, {"id": "int", "n": "float8"}, [])("full", expect=2)["error"]


def test_a_streams_sink_counts_only_its_logged_files(spark_lab, spark):
    lab = spark_lab
    lab.write("in/a.parquet", parquet({"id": [1]}))
    stream = spark.readStream.schema("id long").parquet(str(lab.folder / "in")).writeStream.trigger(availableNow=True)
    stream.start(str(lab.folder / "t"), "parquet", checkpointLocation=str(lab.folder / "saved")).awaitTermination()
    lab.write("t/uncommitted.parquet", parquet({"id": [2]}))
    assert "uncommitted.parquet was left out" in against(lab, {"id": "int"}, [(1,)])("full", expect=0)["notes"][0]


def test_files_whose_instants_are_labelled_with_different_zones(either_lab):
    for key, (unit, zone) in enumerate([("ms", "Asia/Tokyo"), ("us", "UTC")]):
        moments = pa.array([MOMENT.replace(microsecond=0)], pa.timestamp(unit, zone))
        either_lab.write(f"t/{key}", parquet({"id": [key], "at": moments}))
    against(either_lab, {"id": "int", "at": "timestamptz"}, [(key, "2026-01-01 10:00Z") for key in (0, 1)], period="at")
    assert either_lab("daily", "--date", "2026-01-01", expect=0)["target_rows"] == 2


def test_a_file_is_no_document_for_how_its_name_starts(lab):
    for key, name in enumerate(["a.parquet", "license_fees.parquet", "readme.parquet"]):
        lab.write(f"t/{name}", parquet({"id": [key]}))
    assert against(lab, {"id": "int"}, [(0,)])("full", expect=3)["target_rows"] == 3


@pytest.mark.parametrize(("sql", "code"), [("at", 2), ("COALESCE(at, at)", 2), ("date_trunc('second', at)", 0)])
def test_sql_drops_nanoseconds_only_where_it_says_so(spark_lab, sql, code):
    spark_lab.write("t", parquet({"id": [1], "at": pa.array([1], pa.timestamp("ns"))}))
    columns = {"id": None, "at": {"target_sql": sql}}
    against(spark_lab, {"id": "int", "at": "timestamp"}, [(1, "1970-01-01")], columns=columns)("full", expect=code)


_INT96, _NS = {"use_deprecated_int96_timestamps": True}, pa.timestamp("ns")


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ([pa.array([[1]], pa.list_(_NS))], _INT96),
        ([pa.array([{"a": [("k", 1)]}], pa.struct({"a": pa.map_(pa.string(), _NS)}))], _INT96),
        ([pa.array([[1]], pa.list_(_NS))], {}),
        ([pa.array([[time(1)]])], {}),
        ([pa.array([[2**53 + 1]]), pa.array([[0.5]])], {}),
    ],
    ids=range(5),
)
def test_a_nested_value_that_would_lose_digits_is_refused(lab, files, options):
    for key, values in enumerate(files):
        lab.write(f"t/{key}", parquet({"id": [key], "v": values}, **options))
    assert "leave it out of `columns`" in against(lab, {"id": "int", "v": "jsonb"}, [])("full", expect=2)["error"]


def test_folders_and_columns_in_another_case_are_one_column(either_lab):
    for key, folder in enumerate(["r=2024-02-30", "R=b", "r="]):
        either_lab.write(f"t/{folder}/p", parquet({"id": [key]}))
    against(either_lab, {"id": "int", "r": "text"}, [(0, "2024-02-30"), (1, "b"), (2, "")])("full", expect=0)
    either_lab.write("t/r=a/p", parquet({"id": [3], "r": ["a"]}))
    either_lab.write("t/r=c/p", parquet({"id": [4], "R": ["other"]}))
    assert "is not that of its folder" in either_lab("full", expect=2)["error"]


def test_durations_in_a_list_keep_their_unit(lab):
    for name, unit, counts in (("s", "s", [[1], [1]]), ("t", "ms", [[1000], [1]])):
        lab.write(name, parquet({"id": [1, 2], "v": pa.array(counts, pa.list_(pa.duration(unit)))}))
    outcome = lab.control(*({"type": "parquet", "path": name} for name in "st"))("full", expect=3)
    assert lab.classes(outcome) == [("2", "value_mismatch")]
