"""Where the embedded engine's libraries would lose or change data in silence. Traps of one value are in
support/values.py."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from snowflake.connector.cursor import SnowflakeCursor

from support.tables import DeltaTables, FileTables, SnowflakeTables

NUMBERED = {"id": "int", "n": "int"}


@pytest.fixture
def chunked(lab, snowflake, monkeypatch):
    """Snowflake's rows arrive as the given function cuts them."""
    rows = [(1, 44), (2, 300)]
    lab.control(lab.source.make(NUMBERED, [(1, 44), (2, 44)]), SnowflakeTables(snowflake.login).make(NUMBERED, rows))
    fetch = SnowflakeCursor.fetch_arrow_batches

    def arriving(cut):
        monkeypatch.setattr(SnowflakeCursor, "fetch_arrow_batches", lambda own: (x for t in fetch(own) for x in cut(t)))
        return lab("full", "--strategy", "rows")

    return arriving


def test_snowflakes_chunks_may_differ_in_type(lab, chunked):
    def narrowest(table):
        for at, own in enumerate((pa.int8(), pa.int16())):
            yield table.sort_by(table.column_names[0])[at : at + 1].cast(
                pa.schema((n, own) for n in table.column_names)
            )

    assert [(row["key"], row["target_row"]["n"]) for row in lab.rows(chunked(narrowest))] == [("2", "300")]


def test_a_chunk_that_lacks_rows_is_an_error(chunked):
    outcome = chunked(lambda table: [table[:1]])
    assert (outcome.code, "read 1 rows of the target, which itself counts 2" in outcome["error"]) == (1, True)


def test_parquet_files_of_two_scales_never_round_to_agree(lab):
    (folder := lab.folder / "parts").mkdir()
    for key, text, scale in ((1, "1.10", 2), (2, "1.1049", 4)):
        amounts = pa.array([Decimal(text)], pa.decimal128(9, scale))
        pq.write_table(pa.table({"id": [key], "amount": amounts}), folder / f"{key}.parquet")
    source = lab.source.make({"id": "int", "amount": "numeric(9,2)"}, [(1, "1.10"), (2, "1.10")])
    outcome = lab.control(source, {"type": "parquet", "path": str(folder)})("full", "--engine", "embedded", expect=3)
    assert [row["target_row"]["amount"] for row in lab.rows(outcome)] == ["1.1049"]


def test_a_decimal_past_38_digits_is_not_read_as_a_double(lab):
    amounts = pa.array([Decimal(10**40 + 1)], pa.decimal256(50, 0))
    pq.write_table(pa.table({"id": [1], "amount": amounts}), file := lab.folder / "wide.parquet")
    source = lab.source.make({"id": "int", "amount": "numeric"}, [(1, 10**40)])
    lab.control(source, {"type": "parquet", "path": str(file)})
    assert "amount" in lab("full", "--engine", "embedded", expect=2).err


def test_the_last_day_in_an_int96(either_lab):
    lab, moments = either_lab, pa.array([datetime(9999, 12, 31, tzinfo=UTC)], pa.timestamp("us", "UTC"))
    file = lab.folder / "old.parquet"
    pq.write_table(
        pa.table({"id": [1], "until": moments}), file, use_deprecated_int96_timestamps=True, store_schema=False
    )
    source = lab.source.make({"id": "int", "until": "timestamptz"}, [(1, "9999-12-31 00:00Z")])
    assert lab.control(source, {"type": "parquet", "path": str(file)})("full", expect=0)["source_rows"] == 1


def test_a_sum_past_64_bits_does_not_wrap(lab):
    columns, rows = {"id": "int", "amount": "bigint"}, [(key, 2**62) for key in range(4)]
    lab.control(
        lab.source.make(columns, rows[:1]), FileTables(lab.folder, "parquet").make(columns, rows), amount="amount"
    )
    assert Decimal(lab("full", expect=3)["amount_delta"]) == 3 * 2**62


def test_rows_that_a_delta_table_has_deleted_stay_deleted(lab):
    target = DeltaTables(lab.folder, None).make(NUMBERED, [(1, 1), (2, 2)])
    kept = pa.table({"id": [1], "n": [1]}, pa.schema((name, pa.int32()) for name in NUMBERED))
    write_deltalake(target["path"], kept, mode="overwrite")
    outcome = lab.control(lab.source.make(NUMBERED, [(1, 1), (2, 2)]), target)("full", expect=3)
    assert lab.classes(outcome) == [("2", "missing_in_target")]


@pytest.mark.parametrize("kind", ["delta", "parquet"])
@pytest.mark.by_default("embedded")
def test_a_day_of_a_file_begins_in_the_controls_zone(either_lab, tables, kind):
    moments = ["09 21:59:59.999999", "09 22:00:00", "10 21:59:59.999999", "10 22:00:00"]
    columns, rows = {"id": "int", "at": "timestamptz"}, [(n, f"2026-08-{at}+00:00") for n, at in enumerate(moments)]
    either_lab.control(either_lab.source.make(columns, rows), tables.make(columns, rows), period="at")
    assert either_lab.change(timezone="Europe/Berlin")("daily", "--date", "2026-08-10", expect=0)["target_rows"] == 2


def dated(lab, day, rewritten, **options):
    """Equal sides of one row, of which the Delta table's file is then `rewritten`."""
    write_deltalake(path := lab.folder / "dated", pa.table({"id": [1], "day": [day]}), **options)
    (file,) = path.glob("*.parquet")
    pq.write_table(rewritten(pq.read_table(file)), file)
    source = lab.source.make({"id": "int", "day": "date"}, [(1, day)])
    return lab.control(source, {"type": "delta", "path": str(path)})("full", "--engine", "embedded")


@pytest.mark.parametrize("features", [{}, {"delta.enableDeletionVectors": "true"}])
def test_a_column_in_another_case_is_not_read_as_null(lab, features):
    outcome = dated(lab, date(2026, 8, 10), lambda table: table.rename_columns(["id", "DAY"]), configuration=features)
    assert (outcome.code, "spells the column DAY in another case" in outcome.err) == (2, True)


@pytest.mark.parametrize(("year", "code"), [(1000, 2), (2026, 0)])
def test_sparks_old_calendar_is_read_only_where_it_is_ours(lab, year, code):
    marked = {"org.apache.spark.legacyDateTime": ""}
    assert dated(lab, date(year, 1, 6), lambda table: table.replace_schema_metadata(marked)).code == code


def test_a_streams_sink_is_left_to_spark(lab):
    (folder := lab.folder / "sink" / "_spark_metadata").mkdir(parents=True)
    (folder / "0").write_text("v1")
    pq.write_table(pa.table({"id": [1], "n": [1]}), folder.parent / "uncommitted.parquet")
    lab.control(lab.source.make(NUMBERED, [(1, 1)]), {"type": "parquet", "path": str(folder.parent)})
    assert "a stream's sink" in lab("full", "--engine", "embedded", expect=2).err


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("unit", ["ms", "us"])
def test_a_period_in_any_unit_and_zone(lab, unit, zone):
    rows = [(1, datetime(2026, 8, 9, 23, 59, tzinfo=UTC)), (2, datetime(2026, 8, 10, tzinfo=UTC))]
    moments = pa.array([at for _, at in rows], pa.timestamp(unit, zone))
    pq.write_table(pa.table({"id": [1, 2], "at": moments}), file := lab.folder / "timed.parquet")
    lab.control(lab.source.make({"id": "int", "at": "timestamptz"}, rows), {"type": "parquet", "path": str(file)})
    assert lab.change(period="at")("daily", "--date", "2026-08-10", expect=0)["target_rows"] == 1


def test_an_underscore_makes_no_float(either_lab):
    lab = either_lab
    target = FileTables(lab.folder, "parquet").make({"id": "int", "n": "text"}, [(1, "1_000")])
    lab.control(lab.source.make(NUMBERED, [(1, 1000)]), target, columns={"id": None, "n": {"as": "float"}})
    assert lab("full")["status"] == "error"
