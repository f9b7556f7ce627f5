"""Delta tables, Parquet files and bank statements as sides, local and on S3."""

import hashlib
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from support.tables import arrow_table
from tieout.connectors.delta.snapshot import DeltaSnapshot
from tieout.runtime.location import Location

COLUMNS = {"id": "text", "amount": "numeric(12,2)", "booked": "date", "payee": "text"}
ROWS = [("007", "1234.50", "2026-08-14", "Müller; Söhne"), ("008", "-0.05", "2026-08-03", "Café €")]
STATEMENT = (
    "Kontoauszug August\r\n\r\nID;Amount;Booked;Payee\r\n"
    '007;1.234,50;14.08.2026;"Müller; Söhne"\r\n;;;\r\n008;-0,06;03.08.2026;Café €\r\n'
)


@pytest.mark.by_default("embedded")
def test_a_statement_as_a_german_bank_saves_it(either_lab):
    lab, content = either_lab, STATEMENT.encode("cp1252")
    (lab.folder / "statement.csv").write_bytes(content)
    lab.control(
        {"type": "csv", "path": "statement.csv"}, lab.target.make(COLUMNS, ROWS), amount="amount", period="booked"
    )
    outcome = lab("full", "--quarter", "2026Q3", expect=3)
    assert [(row["key"], row["differing_columns"], row["amount_delta"]) for row in lab.rows(outcome)] == [
        ("008", ["Amount"], Decimal("0.01"))
    ]
    point = lab.manifest(outcome)["read_points"][0]["source"]
    assert (point["sha256"], point["encoding"], point["decimal_mark"]) == (
        hashlib.sha256(content).hexdigest(),
        "cp1252",
        ",",
    )


def test_a_bad_cell_names_its_line_and_stops_the_run(either_lab):
    lab = either_lab
    (lab.folder / "statement.csv").write_text(STATEMENT.replace("-0,06", "n/a"), newline="")
    lab.control({"type": "csv", "path": "statement.csv"}, lab.target.make(COLUMNS, ROWS), amount="amount")
    assert "statement.csv, line 6: Amount is 'n/a'" in lab("full", expect=2).err


def test_a_delta_side_stays_at_its_version(either_lab, monkeypatch):
    lab, path = either_lab, either_lab.folder / "ledger"
    write_deltalake(path, arrow_table(COLUMNS, ROWS))
    pin = DeltaSnapshot.pin
    monkeypatch.setattr(
        DeltaSnapshot, "pin", lambda side: (pin(side), write_deltalake(path, arrow_table(COLUMNS, ROWS), mode="append"))
    )
    outcome = lab.control(lab.source.make(COLUMNS, ROWS), {"type": "delta", "path": "ledger"})("full", expect=0)
    assert lab.manifest(outcome)["read_points"][0]["target"]["version"] == 0
    assert "use `type: delta`" in lab.change(target={"type": "parquet", "path": "ledger"})("full", expect=2).err


def test_sides_and_outputs_on_s3(either_lab, s3):
    lab, data = either_lab, Location(f"s3://{s3.new(locked=False)}")
    with (data / "statement.csv").create() as file:
        file.write(STATEMENT.encode())
    with (data / "rows" / "part.parquet").create() as file:
        pq.write_table(arrow_table(COLUMNS, ROWS), file)
    write_deltalake(f"{data.uri}/ledger", arrow_table(COLUMNS, ROWS), storage_options=data.delta_options())
    output = {"delta": f"{data.uri}/out", "evidence": f"s3://{s3.new(locked=True)}/sox"}
    lab.control(
        {"type": "csv", "path": f"{data.uri}/statement.csv"},
        {"type": "parquet", "path": f"{data.uri}/rows"},
        output=output,
    )
    assert lab.classes(lab("full", expect=3)) == [("008", "value_mismatch")]
    lab.change(source={"type": "delta", "path": f"{data.uri}/ledger"})("full", expect=0)
    assert lab("verify", expect=0)["runs"] == 2


def test_a_file_that_has_not_come_yet_is_an_error_to_retry(either_lab):
    for kind in ("csv", "parquet", "delta"):
        either_lab.control({"type": kind, "path": "absent"}, either_lab.target.make(COLUMNS, ROWS))
        assert "absent" in either_lab("full", expect=1)["error"]
