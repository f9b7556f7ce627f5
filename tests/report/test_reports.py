"""The reports, in headless Chromium."""

import zipfile

import pytest

from support.pages import PHONE, opened, pasted, report, texts
from tieout.report import listing
from tieout.report.cells import side_by_side

HOSTILE = "<img src=x onerror=document.title='run'></table></script>"


def test_a_run_with_many_discrepancies(lab, browser):
    query = "SELECT id, 'C' || id % 3 AS country, 'note' AS note, 10.0075 AS amount FROM generate_series(1, 30000) id"
    quoted = HOSTILE.replace("'", "''")
    faults = (
        f"UPDATE {{0}} SET amount = 10 WHERE id % 3 = 0; DELETE FROM {{0}} WHERE id = 1; UPDATE {{0}} SET amount = 25, "
        f"note = '{quoted}' WHERE id = 2"
    )
    run = lab.control(lab.source.select(query), lab.target.select(query, faults), amount="amount", segments="country")(
        "full", expect=3
    )
    page = report(browser, lab, "--run", run["run_id"])

    assert (page.inner_text(".verdict"), page.inner_text("h1")) == ("FAIL", run["headline"])
    steps = [" ".join(text.split()) for text in page.locator(".waterfall tr").all_inner_texts()[1:]]
    assert steps == [
        "Source total 300,225.00",
        "Value mismatch: truncation 10,000 75.00 -75.00",
        "Value mismatch 1 14.9925 +14.9925",
        "Missing in target 1 10.0075 -10.0075",
        "Target total 300,154.985",
    ]
    assert texts(page, "#left-out")[0].startswith("Every one is in this page.")
    assert page.inner_text("#found") == "Showing 100 of 10,002."
    assert HOSTILE in page.locator("#rows tbody tr").first.inner_text()
    assert page.locator("img").count() == 0
    page.fill("#search", "29997")
    assert texts(page, "#rows tbody tr") == ["29997 To fix Value mismatch Truncation C0 -0.0075 amount: 10.0075 → 10"]
    page.fill("#search", "")
    for name, value, key in (("class", "Missing in target", "1"), ("column", "note", "2"), ("segment", "C1", "1")):
        page.select_option(f"select[name={name}]", value)
        assert texts(page, "#rows .key") == [key]
        page.reload()
        assert texts(page, "#rows .key") == [key], "the address keeps the filter"
        page.select_option(f"select[name={name}]", index=0)
    page.focus("#more")
    page.keyboard.press("Enter")
    assert page.inner_text("#found") == "Showing 200 of 10,002."
    assert "Not measured" in page.inner_text("main")
    assert page.pdf().startswith(b"%PDF")

    (sealed,) = lab.evidence.rglob("*.parquet")
    sealed.write_bytes(sealed.read_bytes() + b" ")
    assert "not what was sealed" in lab("report", "--out", lab.folder / "other.html", expect=3).err


def test_a_quarter_and_a_run_that_ended_in_an_error(books, browser):
    books.day(10)
    books.in_target("UPDATE {} SET amount = amount + 1 WHERE id IN (1, 2)")
    books.day(11, expect=3)
    books.day(12, expect=3)
    books.in_target("UPDATE {} SET amount = amount - 1 WHERE id = 1")
    books.day(11)
    books.day(13, expect=1)
    assert "says nothing about the data" in report(browser, books).inner_text("h1")

    page = report(browser, books.change(starts_on="2026-08-10"), "--quarter", "2026Q3")
    assert page.inner_text("h1") == (
        "The daily control ran on 3 of 52 due days. 2 passed, 1 failed, 49 had no verdict; "
        "the quarterly run has no verdict yet."
    )
    assert [page.locator(f"#calendar .{look}").all_inner_texts() for look in ("passed", "recovered", "failed")] == [
        ["10"],
        ["11"],
        ["12"],
    ]
    assert (page.locator("svg").count(), page.locator("svg").first.locator("rect.over").count()) == (2, 1)
    assert "This is every one" in page.inner_text("main")


@pytest.mark.in_memory
def test_a_pass_under_an_unapproved_change_is_not_green(books):
    books("full", expect=0)
    change, page = (
        books.change(thresholds={"rows": 5})("full", expect=0)["unapproved_change"],
        books.folder / "page.html",
    )
    books("report", "--out", page, expect=0)
    assert ">awaits approval<" in page.read_text()
    assert books.command("full", books.path).out.startswith("AWAITS APPROVAL")
    books("changes", "--approve", change, "--reason", "agreed", "--by", "controller", expect=0)
    books("report", "--out", page, expect=0)
    assert '"verdict pass">pass<' in page.read_text()


@pytest.mark.in_memory
def test_past_its_limit_a_page_keeps_some_of_each_kind_and_says_what_it_leaves_out(books, browser, monkeypatch):
    monkeypatch.setattr(listing, "MOST_ROWS", 60)
    books.in_target("UPDATE {0} SET amount = amount + 500 WHERE id > 1; DELETE FROM {0} WHERE id = 1")
    books("full", expect=3)
    page = report(browser, books)
    assert texts(page, "#left-out")[0].startswith("This page has 60 of 90")
    page.select_option("select[name=class]", "Missing in target")
    assert texts(page, "#rows .key") == ["1"]


@pytest.mark.in_memory
def test_the_rows_to_fix_stand_out_from_those_that_are_waived(books, browser):
    books.in_target("UPDATE {} SET amount = amount + id WHERE id <= 10")
    waiver = {"name": "known", "reason": "r", "until": "2999-01-01", "max_rows": 10, "max_amount": 99}
    books.change(waivers=[waiver | {"keys": list(map(str, range(3, 11)))}])("full", expect=3)
    page = report(browser, books)
    assert texts(page, "#rows tr:not(.aside) .key") == texts(page, "#rows .key")[:2] == ["2", "1"]
    assert "Rows to fix 2" in texts(page, ".figures")[0]
    page.select_option("select[name=state]", "Waived by known")
    assert page.inner_text("#found") == "Showing 8."


@pytest.mark.parametrize(
    ("source", "target", "shown"),
    [
        (None, "NULL", ("NULL", "'NULL'")),
        ("", " ", ("''", "' '")),
        ("a b", "a\u00a0b", ("a b", "'a\\xa0b'")),
        ("é", "e\u0301", ("'\\xe9'", "'e\\u0301'")),
        ("x" * 200 + "A", "x" * 200 + "B", ("…xxxxA", "…xxxxB")),
    ],
)
def test_two_cells_that_differ_never_look_the_same(source, target, shown):
    assert side_by_side(source, target, 12) == shown


@pytest.mark.in_memory
def test_the_key_and_each_differing_cell_are_in_view_on_a_phone_in_the_dark(lab, browser):
    columns = ", ".join(f"'{'long ' * 40}{{0}}' AS c{n:02}" if n < 16 else f"1 AS c{n:02}" for n in range(22))
    sides = (
        maker.select(f"SELECT 77 AS id, {columns.format(end)}") for maker, end in ((lab.source, 1), (lab.target, 2))
    )
    lab.control(*sides, owner="payments")("full", expect=3)
    page = report(browser, lab, color_scheme="dark", **PHONE)
    assert (texts(page, "#rows .key"), texts(page, "#rows mark")) == (["77"], ["1", "2"] * 16)
    assert page.inner_text("#owner") == "Owner: payments"
    paper = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(paper) == "rgb(20, 25, 31)"
    page.emulate_media(media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"


@pytest.mark.in_memory
def test_each_next_command_runs_as_it_is_pasted(books, browser, monkeypatch):
    monkeypatch.chdir(books.folder)
    books.path = books.path.rename(books.folder / "bob's control.yaml")
    books.in_target("UPDATE {} SET amount = 0 WHERE id = 3")
    books.day(10, expect=3)
    assert pasted(books, report(browser, books)) == [0, 0, 0, 3]
    books.day(20, expect=1)
    assert pasted(books, report(browser, books)) == [0]


@pytest.mark.in_memory
def test_a_pack_links_each_day_to_its_own_runs(books, browser):
    books.change(starts_on="2026-08-10").day(10)
    own = books.day(11)
    books.in_target("UPDATE {} SET amount = amount + 1 WHERE id = 3")
    failed = books.day(10, expect=3)
    books.in_target("UPDATE {} SET amount = amount - 1 WHERE id = 3")
    fixed = books("rerun", failed["run_id"], "--all", "--reason", "fixed", expect=0)
    cause = "because " * 40 + "of this"
    books("incident", "--id", failed["incident_id"], "--cause", cause, "--remediation", "r", expect=0)
    books("full", "--quarter", "2026Q3", expect=0)
    books("audit-pack", "--quarter", "2026Q3", "--out", books.folder / "pack.zip", expect=0)
    zipfile.ZipFile(books.folder / "pack.zip").extractall(books.folder / "pack")

    page = opened(browser, books.folder / "pack" / "report.html", **PHONE)
    assert cause in page.inner_text("main")
    for link, run in (("[title^='2026-08-11'] a", own), (".recovered a:last-child", fixed), (".failure", failed)):
        page.click(f"#calendar {link}")
        assert run["run_id"] in page.inner_text("main > p:nth-of-type(2)")
        page.click("#back")
    page.click(f"text={failed['incident_id']}")
    assert (page.url.endswith("#incident"), page.locator(".command").count()) == (True, 0)
    page.click("#related tr:has-text('showed the fix') a")
    assert "The run that this one checks again" in page.inner_text("#related")


@pytest.mark.in_memory
def test_a_table_with_no_period_is_not_complete_before_its_quarter_ends(shop):
    shop.controls = {"C": shop.controls["C"]}
    shop("daily")
    shop("report", "--quarter", "2026Q3", "--select", "C", "--out", page := shop.lab.folder / "page.html")
    assert 'id="badge">Not yet<' in page.read_text()
