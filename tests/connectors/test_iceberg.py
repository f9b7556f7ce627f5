"""An Iceberg table gives both engines the same rows, and no delete is ever ignored."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DATA_FILE_TYPE, DataFile, DataFileContent, FileFormat, ManifestContent, ManifestWriterV2
from pyiceberg.typedef import Record
from pyiceberg.types import IntegerType, StringType

from support.kinds import IcebergTables

COLUMNS, ROWS = {"id": "bigint", "note": "text"}, [(key, f"n{key}") for key in range(1, 7)]


@pytest.fixture
def lake(lab):
    return IcebergTables(lab.folder)


def add_deletes(table, content, rows, ids, monkeypatch):
    """Commit a delete file as Flink would. pyiceberg writes only manifests of data, so it is told otherwise."""
    path = f"{table.location()}/data/deletes.parquet"
    schema = pa.schema(
        field.with_metadata({"PARQUET:field_id": str(n)}) for field, n in zip(rows.schema, ids, strict=True)
    )
    pq.write_table(rows.cast(schema), path.removeprefix("file://"))
    file = DataFile.from_args(
        content=content, file_path=path, file_format=FileFormat.PARQUET, partition=Record(), record_count=len(rows),
        file_size_in_bytes=len(table.io.new_input(path)), equality_ids=ids if len(ids) == 1 else None,
    )  # fmt: skip
    file.spec_id = 0
    with monkeypatch.context() as patch:
        # pyiceberg declares these ids as longs. The specification has ints, and Java insists on them.
        patch.setitem(DATA_FILE_TYPE[2].field(135).field_type.element_field.__dict__, "field_type", IntegerType())
        patch.setitem(DATA_FILE_TYPE[2].field(135).field_type.__dict__, "element_type", IntegerType())
        patch.setattr(ManifestWriterV2, "content", lambda _: ManifestContent.DELETES)
        with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
            append.append_data_file(file)


def test_position_deletes_are_applied(either_lab, lake, monkeypatch):
    lab, side = either_lab, lake.make(COLUMNS, ROWS)
    table = lake.catalog.load_table(side["table"])
    (task,) = table.scan().plan_files()
    rows = pa.table({"file_path": [task.file.file_path] * 2, "pos": [0, 3]})
    add_deletes(table, DataFileContent.POSITION_DELETES, rows, [2147483546, 2147483545], monkeypatch)
    outcome = lab.control(lab.source.make(COLUMNS, ROWS), side)("full", expect=3)
    assert lab.classes(outcome) == [("1", "missing_in_target"), ("4", "missing_in_target")]


def test_equality_deletes_go_to_spark(spark_lab, lake, monkeypatch):
    lab, side = spark_lab, lake.make(COLUMNS, ROWS)
    add_deletes(
        lake.catalog.load_table(side["table"]),
        DataFileContent.EQUALITY_DELETES,
        pa.table({"id": [2]}),
        [1],
        monkeypatch,
    )
    lab.control(lab.source.make(COLUMNS, ROWS), side)
    assert "has equality deletes" in lab("full", "--engine", "embedded", expect=2).err
    assert lab.classes(lab("full", "--engine", "auto", expect=3)) == [("2", "missing_in_target")]


def test_a_column_that_was_dropped_and_added_again_is_empty(spark_lab, lake):
    lab, side = spark_lab, lake.make(COLUMNS, ROWS)
    table = lake.catalog.load_table(side["table"])
    table.update_schema().delete_column("note").commit()
    table.update_schema().add_column("note", StringType()).commit()
    lab.control(lab.source.make(COLUMNS, ROWS), side)
    assert "do not hold note under that name" in lab("full", "--engine", "embedded", expect=2).err
    assert len(lab.rows(lab("full", "--engine", "auto", expect=3))) == len(ROWS)


@pytest.mark.by_default("embedded")
def test_a_new_column_is_null_and_an_old_snapshot_can_be_named(either_lab, lake):
    lab, side = either_lab, lake.make(COLUMNS, ROWS)
    table = lake.catalog.load_table(side["table"])
    first = table.current_snapshot().snapshot_id
    table.update_schema().add_column("extra", StringType()).commit()
    lab.control(lab.source.make(COLUMNS | {"extra": "text"}, [(*row, None) for row in ROWS]), side)("full", expect=0)
    table.delete("id > 0")
    lab.control(lab.source.make(COLUMNS, ROWS), side | {"snapshot": first})("full", expect=0)
    assert "has no snapshot 7" in lab.change(target=side | {"snapshot": 7})("full", expect=2).err


@pytest.mark.sweep
def test_a_table_on_s3_leaves_its_keys_out_of_the_evidence(either_lab, lake, s3, _seaweed):  # noqa: PT019
    lab, keys = either_lab, {"s3.access-key-id": "testing", "s3.secret-access-key": "testing-secret"}
    lake.reopen(
        **keys, **{"warehouse": f"s3://{s3.new(locked=False)}/lake", "s3.endpoint": _seaweed, "s3.region": "us-east-1"}
    )
    outcome = lab.control(lab.source.make(COLUMNS, ROWS), lake.make(COLUMNS, ROWS[1:]))("full", expect=3)
    assert lab.classes(outcome) == [("1", "missing_in_target")]
    assert "testing-secret" not in "".join(file.read_text() for file in lab.evidence.rglob("*.json"))
