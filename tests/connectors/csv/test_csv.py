"""A file as people save it reads as a clean one does; an ambiguous or broken one says what decides it."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tieout.connectors.csv.settings import CsvConfig
from tieout.connectors.csv.sheet import open_sheet
from tieout.connectors.csv.typed_sheet import TypedSheet
from tieout.errors import ControlError
from tieout.model import cells as csv_cells
from tieout.model.plan import Kind

KINDS = {"ref": Kind.TEXT, "amount": Kind.DECIMAL, "booked": Kind.DATE, "payee": Kind.TEXT}
CLEAN = "ref,amount,booked,payee\n007,1234.5,2026-08-14,Müller\n008,-0.05,2026-08-03,\n"
ROWS = [("007", Decimal("1234.5"), date(2026, 8, 14), "Müller"), ("008", Decimal("-0.05"), date(2026, 8, 3), None)]


def read(folder, content, **settings):
    file = folder / "statement.csv"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    config = CsvConfig(type="csv", path=str(file), **settings)
    sheet = open_sheet(file, file.name, config, KINDS, masks=False)
    typed = TypedSheet(sheet, config, {heading: KINDS[heading.lower()] for heading in sheet.headings if heading})
    return [tuple(row.values()) for batch in typed.batches() for row in batch.to_pylist()]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("ref,amount", " REF ,Amount"),
        'Statement of "Acme,,,\nAccount,123\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.05", "($0.05)"),
        CLEAN.replace(",", ";").replace("1234.5", "1\u202f234,50 €").replace("-0.05", "0,05-"),
        CLEAN.replace("1234.5", "1'234.50").replace("-0.05", "\u22120.05"),
        CLEAN.replace("2026-08-14", "8/14/2026").replace("2026-08-03", "8/3/2026"),
        CLEAN.replace("2026-08-14", "14.08.2026").replace("2026-08-03", "03.08.2026"),
        CLEAN.replace("2026-08-14", "14-Aug-26").replace("2026-08-03", '"August 3rd, 2026"'),
        CLEAN.replace("1234.5", "1.23450E+03"),
    ],
    ids=range(20),
)
def test_ordinary_files(tmp_path, content):
    assert read(tmp_path, content) == ROWS


@pytest.mark.parametrize(
    ("content", "said", "settings", "value"),
    [
        ('ref,amount\n1,"1,234"\n', "line 2.*decimal_mark", {"decimal_mark": ","}, Decimal("1.234")),
        ("ref;amount\n1;1.234\n", "line 2.*decimal_mark", {"decimal_mark": ","}, 1234),
        ("ref,booked\n1,03/04/2026\n", "line 2.*date_order", {"date_order": "DMY"}, date(2026, 4, 3)),
        ("ref,amount\n1,5\nTotal\n", "line 3.*footer_rows", {"footer_rows": 1}, 5),
        ("ref,amount\n1,5\nTotal,5\n", "line 3.*footer_rows", {"footer_rows": 1}, 5),
        ("ref,amount\n1,N/A\n", "line 2.*null_values", {"null_values": ["N/A"]}, None),
    ],
)
def test_a_doubt_names_the_setting_that_decides_it(tmp_path, content, said, settings, value):
    with pytest.raises(ControlError, match=said):
        read(tmp_path, content)
    assert read(tmp_path, content, **settings) == [("1", value)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("ref,amount\n1,1,234.50\n2,5\n3,5\n", "line 2: it has 3 cell"),
        ('ref,amount\n"a\nb",1.5\n2,"1,5"\n', "line 4.*as line 2 spells one"),
        ("ref,booked\n1,2026-02-30\n", "line 2.*not a date"),
        ("ref,booked\n1,13/01/2026\n2,01/13/2026\n", "line 3"),
        ('ref,amount\n1,5\n"2,5\n', "line 3: a quote"),
        ("ref,amount\n1,--5\n", "not a number"),
        ("ref,amount\n1,1.23457E+11\n", "line 2.*exponent"),
        ("ref,amount,amount\n", "two columns"),
        ("", "is empty"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_broken_file_names_its_line(tmp_path, content, said):
    with pytest.raises(ControlError, match=said):
        read(tmp_path, content)


def test_times_keep_their_offset_and_their_half_of_the_day():
    assert csv_cells.moment("2026-08-15T01:30:00.5+02:00", "DMY") == datetime(2026, 8, 14, 23, 30, 0, 500000, UTC)
    assert csv_cells.moment("8/14/2026 12:05 AM", "MDY").hour == 0
    assert csv_cells.moment("2026-08-14 10:00:00.1234567", "DMY") is None


@given(st.decimals(-(10**12), 10**12, places=3), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_number_reads_back(value, marks):
    assert csv_cells.number(f"{value:,f}".translate(str.maketrans(",.", marks)), marks[1]) == value
