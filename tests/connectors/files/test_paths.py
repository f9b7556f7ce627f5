"""Each file under a path is read, or named as left out."""

import gzip
import hashlib

import pytest

from support.files import mt940, parquet, workbook, zipped
from tieout.runtime.location import Location

COLUMNS, ROWS = {"id": "text", "amount": "numeric(12,2)"}, [("A1", "-12.5"), ("A2", "40")]
FIRST, SECOND = b"id,amount\nA1,-12.50\n", b"\nAmount;ID\n40.00;A2\n"


def against(lab, path, expect, kind="csv", **settings):
    return lab.control({"type": kind, "path": path}, lab.target.make(COLUMNS, ROWS), **settings)("full", expect=expect)


def test_a_folder_is_one_side_and_its_account_is_sealed(either_lab):
    lab, packed = either_lab, gzip.compress(SECOND)
    files = {"a.csv": FIRST, "later/b.csv.gz": packed, "_SUCCESS": b"", "terms.pdf": b"%PDF", "_old/c.csv": FIRST}
    for name, content in files.items():
        lab.write(f"days/{name}", content)
    outcome = against(lab, "days", 0, amount="amount")
    inputs = lab.inputs(outcome)
    assert {file["name"]: (file["sha256"], file.get("rows"), file.get("lines")) for file in inputs["files"]} == {
        "a.csv": (hashlib.sha256(FIRST).hexdigest(), 1, 2),
        "later/b.csv.gz": (hashlib.sha256(packed).hexdigest(), None, None),
        "later/b.csv.gz/b.csv": (hashlib.sha256(SECOND).hexdigest(), 1, 3),
    }
    assert [each["name"] for each in inputs["left_out"]] == ["_SUCCESS", "_old/c.csv", "terms.pdf"]
    assert [note.split()[3] for note in outcome["notes"]] == ["_old/c.csv", "terms.pdf"]
    lab("verify", expect=0)
    (lab.evidence / "runs" / outcome["run_id"] / "inputs.json").chmod(0o600)
    (lab.evidence / "runs" / outcome["run_id"] / "inputs.json").write_text("{}")
    lab("verify", expect=3)


@pytest.mark.parametrize(
    ("path", "rows"),
    [("in/*.csv", 1), ("in/**/*.csv", 2), ("in/?/*", 1), ("in/[ab]*", 2), ("all [1].zip", 2), ("*.zip", 2)],
)
def test_patterns_and_archives(lab, path, rows):
    lab.write("in/a.csv", FIRST)
    lab.write("in/b/b.csv", SECOND)
    lab.write("all [1].zip", zipped({"a.csv": FIRST, "b.csv.gz": gzip.compress(SECOND), "__MACOSX/._a": b"x"}))
    assert against(lab, path, 0 if rows == 2 else 3)["source_rows"] == rows


def test_the_same_on_s3(either_lab, s3):
    data = Location(f"s3://{s3.new(locked=False)}")
    files = {"in/a.csv.gz": gzip.compress(FIRST), "in/b.zip": zipped({"b.csv": SECOND}), "in/c.txt": b"x"}
    files |= {f"lake/id={key}/a.parquet": parquet({"amount": [float(amount)]}) for key, amount in ROWS}
    for name, content in files.items():
        with (data / name).create() as file:
            file.write(content)
    sides = {"type": "csv", "path": f"{data.uri}/in/[ab].*"}, {"type": "parquet", "path": f"{data.uri}/lake/*/*"}
    assert either_lab.control(*sides)("full", expect=0)["target_rows"] == 2


def test_a_folders_name_is_a_column_of_its_sheets(lab):
    lab.write("in/id=A1/x.csv", "amount\n-12.50\n")
    lab.write("in/id=A3/x.csv", "amount\n40.00\n")
    assert lab.classes(against(lab, "in", 3)) == [("A2", "missing_in_source"), ("A3", "missing_in_target")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"id,total\nA2,40\n", "b has no column 'amount'"),
        (mt940(1, 0, []).encode(), "b is MT940: give `type: mt940`"),
        (workbook(x=[[1]]), "give `type: xlsx`"),
        (parquet({"id": [1]}), "give `type: parquet`"),
        (gzip.compress(SECOND)[:-9], "cut-off gzip"),
        (gzip.compress(gzip.compress(gzip.compress(SECOND))), "inside 2 others"),
        (gzip.compress(b"\n" * 2**27, 6), "over 200 times"),
        (zipped({"x.csv": b"\n" * 2**27}), "over 200 times"),
        (zipped({f"{n}.csv": b"x" for n in range(10_001)}), "over 10,000 files"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_is_never_passed_over(lab, content, said):
    lab.write("in/a.csv", FIRST + b"A2,40.00\n")
    lab.write("in/b", content)
    assert said in against(lab, "in", 2).err


def test_a_file_past_the_limit_is_refused_unread(lab):
    with lab.write("large.csv", FIRST).open("ab") as file:
        file.truncate(2**31 + 1)
    assert "over 2 GiB" in against(lab, "large.csv", 2).err


def test_narrowing_a_pattern_is_a_weakening(lab):
    lab.write("in/a.csv", FIRST + b"A2,40.00\n")
    lab.write("in/b.csv", b"id,amount\nA3,1\n")
    against(lab, "in/*.csv", 3)
    assert lab.change(source={"type": "csv", "path": "in/a.csv"})("full")["unapproved_change"]
