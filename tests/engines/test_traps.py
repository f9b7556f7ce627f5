"""Where the embedded engine's libraries would lose or change data in silence. Traps of one value are in
support/values.py."""

from datetime import UTC, datetime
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
    outcome = lab.control(source, {"type": "parquet", "path": str(folder)})("full", "--engine", "embedded", expect=2)
    assert "do not all have the same columns" in outcome.err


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


def test_deletion_vectors_and_renamed_columns(spark_lab, spark):
    lab, path = spark_lab, spark_lab.folder / "modern"
    features = "'delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name'"
    for statement in (
        f"CREATE TABLE {{}} USING delta TBLPROPERTIES ({features}) AS SELECT id, id m, 0 n FROM range(1, 4, 1, 1)",
        "DELETE FROM {} WHERE id = 2",
        "ALTER TABLE {} DROP COLUMN n",
        "ALTER TABLE {} RENAME COLUMN m TO n",
    ):
        spark.sql(statement.format(f"delta.`{path}`"))
    assert list(path.glob("deletion_vector*"))
    lab.control(lab.source.make(NUMBERED, [(1, 1), (2, 2), (3, 3)]), {"type": "delta", "path": str(path)})
    assert lab.classes(lab("full", "--engine", "embedded", expect=3)) == [("2", "missing_in_target")]


@pytest.mark.parametrize("kind", ["delta", "parquet"])
def test_a_day_of_a_file_begins_in_the_controls_zone(either_lab, tables, kind):
    moments = ["09 21:59:59.999999", "09 22:00:00", "10 21:59:59.999999", "10 22:00:00"]
    columns, rows = {"id": "int", "at": "timestamptz"}, [(n, f"2026-08-{at}+00:00") for n, at in enumerate(moments)]
    either_lab.control(either_lab.source.make(columns, rows), tables.make(columns, rows), period="at")
    assert either_lab.change(timezone="Europe/Berlin")("daily", "--date", "2026-08-10", expect=0)["target_rows"] == 2
