"""`init` recognises each kind of file, and the control that it proposes passes as it is."""

import gzip
from datetime import date

import pytest
import yaml

from support.files import camt053, mt940, parquet, workbook, zipped

COLUMNS = {"ref": "text", "amount": "numeric(12,2)", "day": "date"}
LINES = [("A1", "-12.50"), ("A2", "1200"), ("A3", "7")]
ROWS = [(ref, amount, f"2026-08-0{day}") for day, (ref, amount) in enumerate(LINES, 3)]
PLAIN = "ref,amount,day\n" + "".join(f"{','.join(row)}\n" for row in ROWS)
CASES = {
    "gzip": ({"s": gzip.compress(PLAIN.encode())}, {"type": "csv"}),
    "folder": ({"s/a.zip": zipped({"a": PLAIN[:36]}), "s/b.txt": PLAIN[:15] + PLAIN[36:]}, {"type": "csv"}),
    "no heading": ({"s": PLAIN[15:]}, {"headings": ["column_1", "column_2", "column_3"]}),
    "footer": ({"s": PLAIN + "Total,1194.50,\n"}, {"footer_rows": 1}),
    "short rows": ({"s": PLAIN.replace("day", "day,note")}, {"short_rows": True}),
    "quoted empty": ({"s": 'ref,note,amount\nA1,"",-12.5\nA2,,1200\nA3,x,7\n'}, {"quoted_empty": "text"}),
    "marks": ({"s": "ref,amount\nA1,12.50 DR\nA2,1200 CR\nA3,7 CR\n"}, {"negative_marks": ["DR"]}),
    "sign column": ({"s": "ref;Umsatz;SH\nA1;12,50;S\nA2;1.200;H\nA3;7;H\n"}, {"negative_marks": ["S"]}),
    "debit and credit": ({"s": "ref,Out,In\nA1,12.50,\nA2,,1200\nA3,,7\n"}, {"type": "csv"}),
    "compact dates": (
        {"s": "ref,amount,day\nA1,-12.5 PLN,08032026\nA2,1200 PLN,08042026\nA3,7,08052026\n"},
        {"date_order": "MDY"},
    ),
    "repeated heading": ({"s": "ref,c,amount,c\nA1,x,-12.5,y\nA2,x,1200,y\nA3,x,7,y\n"}, {"type": "csv"}),
    "workbook": (
        {"s": workbook(a=[["About"]], b=[list(COLUMNS), *([r, float(a), date.fromisoformat(d)] for r, a, d in ROWS)])},
        {"sheet": ["b"]},
    ),
    "mt940": ({"s": mt940(3, 0, LINES)}, {"type": "mt940"}),
    "camt053": ({"s": camt053(3, 0, LINES)}, {"type": "camt053"}),
    "parquet": ({f"s/day={d}/p": parquet({"ref": [r], "amount": [float(a)]}) for r, a, d in ROWS}, {"type": "parquet"}),
}


def proposed(lab, rows=ROWS, source="s"):
    target = lab.target.make(COLUMNS, rows)
    sides = ("--source", lab.folder / source, "--target", target["url"], "--target-table", target["table"])
    outcome = lab.command("init", *sides, "--out", lab.path)
    assert outcome.code == 0, outcome.err
    assert lab("full", expect=0)["source_rows"] == len(rows)
    return yaml.safe_load(lab.path.read_text())


@pytest.mark.parametrize("name", CASES)
def test_the_proposed_control_passes(lab, name):
    files, settings = CASES[name]
    for path, content in files.items():
        lab.write(path, content)
    control = proposed(lab)
    assert (settings.items() <= control["source"].items(), "amount" in control) == (True, True), control


def test_a_pattern_of_files_with_no_unique_column(lab):
    lab.write("a.csv", PLAIN + PLAIN[15:])
    control = proposed(lab, ROWS * 2, "*.csv")
    assert (control["repeats"], control["key"], control["amount"]) == ("count", list(COLUMNS), "amount")


def test_two_sheets_are_told_their_types(lab):
    sides = (
        lab.write("s.csv", PLAIN),
        lab.write("t.csv", PLAIN.replace("12.50", "12.5").replace("2026-08-", "2026/08/")),
    )
    assert lab.command("init", "--source", sides[0], "--target", sides[1], "--out", lab.path).code == 0
    lab("full", expect=0)
