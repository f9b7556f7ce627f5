"""The pack's workbook, its sample, and what `verify` makes of pages that the evidence does not bear out."""

import hashlib
import io
import json
import zipfile
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from support.lab import KEY
from tieout.errors import EvidenceError
from tieout.evidence.records.pack_index import PackIndex, PackScope
from tieout.evidence.signing import HmacKey, Signer
from tieout.report.workbook import Sheet, check_workbook, write_workbook

TEXTS = ["=1+1", "#N/A", "007", "+SUM(A1)", " padded ", "a\x00b\r\n", "_x0041_", "2026-08-10", "ü" * 40_000]


def rows_of(content, title):
    heading, *rows = load_workbook(io.BytesIO(content))[title].iter_rows(values_only=True)
    return [dict(zip(heading, row, strict=True)) for row in rows]


def test_text_stays_text_and_money_keeps_its_digits():
    money = [Decimal("-0.06"), Decimal("1234567890123.45"), Decimal("12345678901234567.89")]
    sheets, file = [Sheet("S", ["v"], [[value] for value in (*TEXTS, *money)])], io.BytesIO()
    write_workbook(file, sheets)
    cells = [cell for (cell,) in load_workbook(file)["S"].iter_rows(min_row=2)]
    assert [cell.data_type for cell in cells] == ["s"] * len(TEXTS) + ["n", "n", "s"]
    assert [cell.value for cell in (*cells[:5], *cells[-3:])] == [*TEXTS[:5], -0.06, 1234567890123.45, str(money[2])]
    check_workbook(file, sheets)


@pytest.mark.parametrize("other", [[1, 2, 3, 4], [1, 2, 3, 4, 6], [1, 2, 3, 4, 5, 6], [1, 2]])
def test_a_long_sheet_goes_on_in_the_next_and_every_row_is_checked(other):
    file = io.BytesIO()
    assert write_workbook(file, [Sheet("S", ["v"], [[n] for n in range(1, 6)])], sheet_rows=2) == 5
    assert load_workbook(file).sheetnames == ["S", "S 2", "S 3"]
    with pytest.raises(EvidenceError):
        check_workbook(file, [Sheet("S", ["v"], [[n] for n in other])], sheet_rows=2)


@pytest.fixture
def packed(books):
    """A quarter's pack as a dict of its members, and a function that signs it anew and verifies it."""
    file, key = books.folder / "pack.zip", books.folder / "key"
    key.write_text(KEY)

    def members():
        books("audit-pack", "--quarter", "2026Q3", "--out", file, expect=0)
        with zipfile.ZipFile(file) as pack:
            return {name: pack.read(name) for name in pack.namelist()}

    def verified(contents):
        index = json.loads(contents["pack.json"])
        scope = PackScope(**{name: index[name] for name in PackScope.model_fields if name in index})
        pages = {name: hashlib.sha256(contents[name]).hexdigest() for name in index["pages"]}
        signed = Signer(HmacKey("test", KEY.encode()), "forger", attested=False).sign(PackIndex, scope, pages=pages)
        with zipfile.ZipFile(file, "w") as pack:
            for name, content in (contents | {"pack.json": signed.content}).items():
                pack.writestr(name, content)
        return books.command("verify", "--pack", file, "--key", key)

    return members, verified


def test_even_a_signed_page_must_follow_from_the_evidence(books, packed):
    books.day(10)
    members, verified = packed[0](), packed[1]
    book, edited = load_workbook(io.BytesIO(members["workbook.xlsx"])), io.BytesIO()
    book["Days"]["B2"] = "passed"
    book.save(edited)
    forgeries = {
        "workbook.xlsx": edited.getvalue(),
        "report.html": members["report.html"].replace(b">Needs attention<", b">Complete<"),
        "summary.json": json.dumps(json.loads(members["summary.json"]) | {"to_do": []}).encode(),
    }
    assert verified(members).code == 0
    for name, content in forgeries.items():
        outcome = verified(members | {name: content})
        assert (outcome.code, name in outcome.out) == (3, True)


def test_the_workbook_and_the_pages_hold_what_an_auditor_works_from(books, packed):
    books.in_target("UPDATE {} SET amount = amount - 0.06, payee = '=cmd|x' WHERE id = 3")
    failed = books.change(starts_on="2026-08-10", segments=["payee"], currency="payee").day(10, expect=3)
    books("discrepancies", "--accept", "3", "--reason", "=known", "--until", "2999-01-01", "--by", "controller")
    members = packed[0]()
    workbook, report = members["workbook.xlsx"], members["report.html"].decode()
    titles = ["Summary", "Days", "Runs", "Checks", "Items", "Journal", "Incidents", "Changes"]
    assert load_workbook(io.BytesIO(workbook)).sheetnames == titles
    (item,) = rows_of(workbook, "Items")
    assert [item[name] for name in ("key", "amount_delta", "currency", "accepted_because")] == [
        "3",
        -0.06,
        "p3",
        "=known",
    ]
    assert len(rows_of(workbook, "Checks")) == len(failed["checks"])
    page = f"runs/{failed['run_id']}.html"
    for text in (books.settings["target"]["table"], "controller", "2999-01-01", f'href="{page}"'):
        assert text in report
    assert b'href="../report.html"' in members[page]
    books("discrepancies", "--state", "all", "--out", books.folder / "items.xlsx", expect=0)
    assert rows_of((books.folder / "items.xlsx").read_bytes(), "Items") == [item]
    drawn = books("sample", "--quarter", "2026Q3", "--seed", "s", "--of", "items", expect=0)
    assert (drawn["population"], [each["key"] for each in drawn["drawn"]]) == (1, ["3"])


def test_anyone_can_draw_a_sample_again(books):
    books.day(10)
    drawn = books("sample", "--quarter", "2026Q3", "--seed", "audit 7", "--size", "5", expect=0)
    days = [line["period"] for line in books("status", "--quarter", "2026Q3").json]
    lowest = sorted(days, key=lambda day: hashlib.sha256(f"audit 7|{day}".encode()).hexdigest())[:5]
    assert (drawn["population"], [each["period"] for each in drawn["drawn"]]) == (92, lowest)
