"""A file as people save it reads as a clean one does; an ambiguous or broken one says what decides it."""

import csv
import io
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tieout.connectors.csv.settings import CsvConfig
from tieout.connectors.csv.sheet import open_csv
from tieout.connectors.files.copies import Copies
from tieout.connectors.files.formats import require_format
from tieout.connectors.files.listing import listing_of
from tieout.connectors.sheets.table import TypedTable
from tieout.errors import ControlError
from tieout.model import cells as csv_cells
from tieout.model.plan import Kind
from tieout.sql.schema import WantedTypes

KINDS = {"ref": Kind.TEXT, "amount": Kind.DECIMAL, "booked": Kind.DATE, "payee": Kind.TEXT}
CLEAN = "ref,amount,booked,payee\n007,1234.5,2026-08-14,Müller\n008,-0.05,2026-08-03,\n"
ROWS = [("007", Decimal("1234.5"), date(2026, 8, 14), "Müller"), ("008", Decimal("-0.05"), date(2026, 8, 3), None)]


def table_of(folder, content, kinds=KINDS, sql=(), **settings):
    file = folder / "statement.csv"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    config, copies = CsvConfig(type="csv", path=str(file), **settings), Copies("source.path")
    copies.take(listing_of(str(file), "source.path"))
    require_format(copies.files[0].format, "csv", file.name)
    sheet = open_csv(copies.files[0], config, kinds, quotable=None)
    own = {name: kinds[name.lower()] for name in sheet.heading.columns if name.lower() in kinds}
    key, amount = ([name for name in own if name.lower() == wanted] for wanted in ("ref", "amount"))
    typed = TypedTable([sheet], config, WantedTypes(own, (*key,), (*amount,), sql=dict(sql)), "source")
    return sheet, [tuple(row.values()) for table in typed.tables() for row in table.to_pylist()]


def read(folder, content, **settings):
    return table_of(folder, content, **settings)[1]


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
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n008", "\n\ufeffref,amount,booked,payee\n008"),
        CLEAN.replace("2026-08-14", "20260814").replace("2026-08-03", "20260803"),
        CLEAN.replace("2026-08-14", "14082026").replace("2026-08-03", "03082026"),
        CLEAN.replace("2026-08-14", "14AUG26").replace("2026-08-03", "03AUG2026"),
        CLEAN.replace("1234.5", "1 234.50 zł").replace("-0.05", "PLN -0.05"),
        CLEAN.replace("1234.5", "Fr. 1'234.50").replace("-0.05", "(0.05) CHF"),
        CLEAN.replace("1234.5", "1234.5" + "0" * 50).replace("-0.05", "-5E-2"),
    ],
    ids=range(29),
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
        ("ref,booked\n1,250326\n", "line 2.*date_order", {"date_order": "DMY"}, date(2026, 3, 25)),
        ("ref,booked\n1,010269\n", "line 2.*date_order", {"date_order": "DMY"}, date(1969, 2, 1)),
        ("ref,booked\n1,03042026\n", "line 2.*date_order", {"date_order": "MDY"}, date(2026, 3, 4)),
        ("ref,amount\n1,12.50 DR\n", "line 2.*negative_marks", {"negative_marks": ["dr"]}, Decimal("-12.5")),
        ("ref,amount\n1,H 5\n", "line 2.*positive_marks", {"positive_marks": ["H"]}, 5),
        ("ref,amount\n1\n", "line 2.*short_rows", {"short_rows": True}, None),
        ("1,5\n", "seems to have no heading.*`headings`", {"headings": ["ref", "amount"]}, 5),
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
        ('ref,payee\n1,"open\n2,b\n3,c\n', "line 2: a quote"),
        ('ref,payee\n1,"a"b\n', "line 2: a quote"),
        ("ref,amount\n1,$1.00\n2,€1.00\n", "line 3.*different currencies"),
        ("ref,amount\n1,1.00 SEK\n2,1.00 NOK\n", "line 3.*different currencies"),
        ("ref,amount\n1,1.00 DBT\n", "not a number"),
        ("ref,booked\n1,2026-01-01 25:00:00\n", "line 2.*not a date"),
        ("A1,5.00\nref,amount\nA2,6.00\n", "line 1: it is a row of data above the heading"),
        (f"ref,amount\n1,{'9' * 30}\n2,0.{'1' * 9}\n", "38 digits"),
        ("", "is empty"),
        (b"\xd0\xcf\x11\xe0", "save it as CSV"),
        (b"PK\x03\x04", "damaged or cut-off zip"),
        (b"ref\n\x81\n", "give its `encoding`"),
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


@pytest.mark.parametrize(
    ("cell", "value"),
    [("120,-", 120), ("-120,-", -120), ("1.200,--", 1200), ("120,– €", 120), ("120,00-", -120), ("120-", -120)],
)
def test_a_dash_for_the_cents_is_no_minus(tmp_path, cell, value):
    assert read(tmp_path, f"ref;amount\n1;{cell}\n") == [("1", value)]


@pytest.mark.parametrize("last", ["A3,900.00", "A3,30.00", "FEE,900.00", "77,1.00", "A3,n/a", "Total Energies,5.00"])
def test_a_payment_is_never_dropped_as_a_footer(tmp_path, last):
    with pytest.raises(ControlError, match=r"line 4.*well-formed row"):
        read(tmp_path, f"ref,amount\nA1,10.00\nA2,20.00\n{last}\n", footer_rows=1)


@pytest.mark.parametrize(
    "last",
    [
        "Total,31.00",
        ",30.00",
        "Yhteensä,30.00",
        "2 rows",
        "End of statement,",
        "Saldo EUR,99",
        "Page 1,of 1",
        "a,b,c",
        "Total debits,0",
        "Closing balance carried forward,130",
        "T,2",
    ],
)
def test_a_footer_is_dropped_and_listed(tmp_path, last):
    sheet, rows = table_of(tmp_path, f"Title\nref,amount\nA1,10.00\n\nA2,20.00\n{last}\n", footer_rows=1)
    assert rows == [("A1", 10), ("A2", 20)]
    assert [(each.first_line, each.why) for each in sheet.record().omitted] == [
        (1, "above the heading"),
        (2, "the heading"),
        (4, "empty"),
        (6, "footer_rows"),
    ]


def test_currencies_may_mix_where_a_compared_column_names_them(tmp_path):
    content, kinds = "ref,amount,ccy\n1,$1.00,USD\n2,€2.00,{}\n", KINDS | {"ccy": Kind.TEXT}
    assert [row[1] for row in read(tmp_path, content.format("EUR"), kinds=kinds)] == [1, 2]
    with pytest.raises(ControlError, match="different currencies"):
        read(tmp_path, content.format("USD"), kinds=kinds)


@pytest.mark.parametrize("rest", ["", '4,"two\nlines"\n'])
def test_quoted_empty_text(tmp_path, rest):
    content = f'ref,payee\n1,""\n2,\n3,","""\n{rest}'
    assert [row[1] for row in read(tmp_path, content, quoted_empty="text")[:3]] == ["", None, ',"']
    assert [row[1] for row in read(tmp_path, content)[:2]] == [None, None]


@pytest.mark.parametrize(
    ("sql", "refused"),
    [
        ("CAST(payee AS decimal(18,2))", True),
        ("CAST(REPLACE(TRIM(payee), ',', '.') AS double)", True),
        ("payee", True),
        ("payee > 100", True),
        ("CAST(REPLACE(REPLACE(payee, '.', ''), ',', '.') AS decimal(18,2))", False),
        ("IF(payee = '1.200', 1, 0)", False),
    ],
)
def test_sql_never_takes_a_thousands_point_for_a_decimal_one(tmp_path, sql, refused):
    arguments = {"sql": {"columns.x.source_sql": (sql, True)}, "decimal_mark": ","}
    if refused:
        with pytest.raises(ControlError, match=r"line 2.*source_credit"):
            read(tmp_path, "ref;payee\n1;1.200\n", **arguments)
    else:
        assert read(tmp_path, "ref;payee\n1;1.200\n", **arguments) == [("1", "1.200")]


def test_a_late_cell_decides_the_spelling_and_the_encoding_of_all_before_it(tmp_path):
    early = "".join(f"{n};1.200;03/04/2026 10:00:00;{'x' * 60}\n" for n in range(60_000))
    rows = read(tmp_path, f"ref;amount;booked;payee\n{early}last;1,5;04/13/2026;é\n".encode("cp1252"))
    assert (len(rows), rows[0][1], str(rows[0][2]), rows[-1][3]) == (60_001, 1200, "2026-03-04 10:00:00", "é")


@pytest.mark.parametrize("seed", range(60))
def test_any_cells_read_back_and_every_line_is_accounted_for(tmp_path, seed):
    draw = random.Random(seed)
    pieces = draw.choice([["a", "é", " "], ["a", '"', ",", ";"], ["a", '"', ",", "\n", "\r\n"]])
    rows = [(str(n), "x" + "".join(draw.choices(pieces, k=draw.randrange(5)))) for n in range(draw.randrange(1, 9))]
    text, quoting = io.StringIO(), draw.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    writer = csv.writer(text, quoting=quoting)
    for row in [("ref", "payee"), *rows]:
        writer.writerows([row, *draw.choices([[], ["", ""]], k=draw.random() < 0.1)])
    sheet, found = table_of(tmp_path, text.getvalue())
    record = sheet.record()
    assert (found, record.lines) == (rows, text.getvalue().count("\n"))
    assert record.lines == sum(record.omitted_lines.values()) + sum(1 + row[1].count("\n") for row in rows)


@pytest.mark.parametrize("keys", [("TRL-0041", "TRL-0042"), ("INV 1", "INV 2")])
def test_a_last_row_whose_key_is_like_the_others_is_no_footer(tmp_path, keys):
    with pytest.raises(ControlError, match="well-formed row"):
        read(tmp_path, "ref,amount\n{},5.00\n{},5.00\n".format(*keys), footer_rows=1)


def test_a_row_above_the_heading_is_told_from_a_title(tmp_path):
    with pytest.raises(ControlError, match="above the heading"):
        read(tmp_path, "FEE,9.00\nref,amount\nA1,1\n")
    titles = "Account,123\nBranch 12,4711\nKontostand vom 31.08.2026:,12.50\n"
    assert read(tmp_path, f"{titles}ref,amount\nBOLT,1\n") == [("BOLT", 1)]


@pytest.mark.parametrize(("encoding", "rows"), [("utf-8", 1), ("cp1252", 20)])
def test_a_control_character_does_not_change_the_encoding(tmp_path, encoding, rows):
    text = "ref,payee\n" + "1,Müller\n" * rows + "2,\x1a!\n"
    assert read(tmp_path, text.encode(encoding)) == [("1", "Müller")] * rows + [("2", "\x1a!")]


def test_a_trailer_record_is_a_footer(tmp_path):
    assert len(read(tmp_path, "type,ref,amount\nD,1,10\nD,2,20\nT,2,30\n", footer_rows=1)) == 2
