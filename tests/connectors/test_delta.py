"""A Delta table that Spark has written gives the embedded engine the rows that it gives Spark."""

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from support.lab import finished
from support.tables import DeltaTables
from tieout.connectors.embedded.deleted_rows import WithoutDeletedRows

ROWS = (
    "SELECT CAST(id AS INT) id, CAST(id AS FLOAT) m, 0 n, DATE '2026-08-10' + CAST(id % 2 AS INT) day "
    "FROM range(0, 60, 1, 2)"
)
EXPECTED = "SELECT id, id::float8 AS n, DATE '2026-08-10' + id % 2 AS day FROM generate_series(0, 59) id"


def written(spark, path, *statements):
    for statement in statements:
        spark.sql(statement.format(f"delta.`{path}`"))
    return {"type": "delta", "path": str(path)}


@pytest.mark.parametrize(("mapping", "parted"), [("name", "PARTITIONED BY (day)"), ("id", ""), ("none", "")])
@pytest.mark.by_default("name")
def test_deletion_vectors_on_some_files_and_renamed_columns(spark_lab, spark, mapping, parted):
    lab, path = spark_lab, spark_lab.folder / "a table"
    features = f"'delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = '{mapping}'"
    renaming = () if mapping == "none" else ("ALTER TABLE {} DROP COLUMN n", "ALTER TABLE {} RENAME COLUMN m TO n")
    made = f"CREATE TABLE {{}} USING delta {parted} TBLPROPERTIES ({features}) AS {ROWS}"
    target = written(spark, path, made, "DELETE FROM {} WHERE id IN (2, 3, 16)", *renaming)
    assert list(path.glob("deletion_vector*"))
    columns = {"id": None, "day": None, "n": None if renaming else {"target": "m"}}
    source = lab.source.select(EXPECTED, "DELETE FROM {} WHERE id IN (2, 3, 4, 16)")
    lab.control(source, target, period="day", amount="id", columns=columns)
    for command in (("full",), ("daily", "--date", "2026-08-10")):
        assert lab.classes(lab(*command, "--engine", "embedded", expect=3)) == [("4", "missing_in_source")]


@pytest.mark.sweep
@pytest.mark.parametrize("has_vectors", [False, True])
def test_widened_types_give_the_same_rows_or_are_left_to_spark(spark_lab, spark, has_vectors):
    """delta-rs reads no deletion vector of a table with widened types."""
    lab, wider = spark_lab, "INT" if spark.version.startswith("3.") else "BIGINT"
    features = f"'delta.enableTypeWidening' = 'true', 'delta.enableDeletionVectors' = '{str(has_vectors).lower()}'"
    target = written(
        spark,
        lab.folder / "widened",
        f"CREATE TABLE {{}} USING delta TBLPROPERTIES ({features}) AS SELECT CAST(id AS SMALLINT) id FROM range(3)",
        f"ALTER TABLE {{}} ALTER COLUMN id TYPE {wider}",
        "INSERT INTO {} VALUES (70000)",
    )
    lab.control(lab.source.make({"id": "int"}, [(0,), (1,), (2,), (70000,)]), target)("full", expect=0)
    embedded = lab("full", "--engine", "embedded")
    assert (embedded.code, "only Spark can read it" in embedded.err) == ((2, True) if has_vectors else (0, False))


def test_a_variant_is_left_to_spark_only_if_it_is_compared(spark_lab, spark):
    lab, path = spark_lab, spark_lab.folder / "variant"
    value = "NAMED_STRUCT('a', 1)" if spark.version.startswith("3.") else """PARSE_JSON('{"a": 1}')"""
    spark.sql(f"CREATE TABLE delta.`{path}` USING delta AS SELECT 1 id, {value} v")
    lab.control(lab.source.make({"id": "int", "v": "jsonb"}, [(1, '{"a": 1}')]), {"type": "delta", "path": str(path)})
    assert "Spark" in lab("full", "--engine", "embedded", expect=2).err
    assert finished(lab.start_tieout("full", TIEOUT_ENGINE="auto"))["engine"] == "spark"
    assert lab.verdicts() == ["error", "pass"]  # the error is the first run's: handing over to Spark seals none
    lab.change(columns={"id": None})("full", "--engine", "embedded", expect=0)


def test_a_filter_skips_row_groups_and_keeps_each_rows_place(tmp_path):
    """The first row group is damaged, so it cannot have been read."""
    file = tmp_path / "part.parquet"
    pq.write_table(pa.table({"id": range(9), "day": [0] * 3 + [1] * 6}), file, row_group_size=3, compression="none")
    with file.open("r+b") as content:
        content.seek(4), content.write(bytes(20))
    rows = WithoutDeletedRows(ds.dataset(file), {str(file): pa.array([n not in (1, 4, 8) for n in range(9)])})
    assert duckdb.connect().from_arrow(rows).filter("day = 1").select("id").fetchall() == [(3,), (5,), (6,), (7,)]


@pytest.mark.by_default("embedded")
def test_a_key_of_several_numbers_of_any_width_is_looked_for_on_other_days(either_lab):
    lab, columns = either_lab, {"shop": "bigint", "line": "numeric(20,0)", "code": "text", "day": "date"}
    source = lab.source.make(columns, [(1, 2, "a", "2026-08-10"), (2**40, 10**19, "b", "2026-08-10")])
    target = DeltaTables(lab.folder, None).make(
        columns, [(1, 2, "a", "2026-08-11"), (2**40, 10**19, "b", "2026-08-11")]
    )
    lab.control(source, target, key=["shop", "line", "code"], period="day")
    outcome = lab("daily", "--date", "2026-08-10", expect=3)
    assert [row["class"] for row in lab.rows(outcome)] == ["period_shift"] * 2
