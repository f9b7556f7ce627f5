"""The reports, in headless Chromium."""

HOSTILE = "<img src=x onerror=document.title='run'></table>"


def opened(browser, lab, *options):
    file = lab.folder / "report.html"
    lab("report", *options, "--out", file, expect=0)
    page, requests, problems = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.goto(file.as_uri())
    assert (requests, problems) == ([file.as_uri()], [])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert file.stat().st_size < 400_000
    return page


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
    page = opened(browser, lab, "--run", run["run_id"])

    assert (page.inner_text(".verdict"), page.inner_text("h1")) == ("FAIL", run["headline"])
    steps = [" ".join(text.split()) for text in page.locator(".waterfall tr").all_inner_texts()[1:]]
    assert steps == [
        "Source total 300,225.00",
        "Value mismatch: truncation 10,000 75.00 -75.00",
        "Value mismatch 1 14.9925 +14.9925",
        "Missing in target 1 10.0075 -10.0075",
        "Target total 300,154.985",
    ]
    assert "These are 200 of 10,002" in page.inner_text("main")
    assert page.locator("#largest tbody").first.locator("mark").all_inner_texts() == ["note", "10.0075", HOSTILE, "25"]
    assert page.locator("img").count() == 0
    page.fill("#search", "MISSING")
    assert page.locator("#largest tbody:visible").count() == 1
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
    assert "says nothing about the data" in opened(browser, books).inner_text("h1")

    page = opened(browser, books.change(starts_on="2026-08-10"), "--quarter", "2026Q3")
    assert page.inner_text("h1") == (
        "The daily control ran on 3 of 52 due days. 2 passed, 1 failed, 49 had no verdict; "
        "the quarterly run has no verdict yet."
    )
    assert [page.locator(f"#calendar .{look}").all_inner_texts() for look in ("passed", "mended", "failed")] == [
        ["10"],
        ["11"],
        ["12"],
    ]
    assert (page.locator("svg").count(), page.locator("svg").first.locator("rect.over").count()) == (2, 1)
    assert "This is every one" in page.inner_text("main")


def test_a_pass_under_an_unapproved_change_is_not_green(books):
    books("full", expect=0)
    change, page = (
        books.change(thresholds={"rows": 5})("full", expect=0)["unapproved_change"],
        books.folder / "page.html",
    )
    books("report", "--out", page, expect=0)
    assert ">awaits approval<" in page.read_text()
    books("changes", "--approve", change, "--reason", "agreed", "--by", "controller", expect=0)
    books("report", "--out", page, expect=0)
    assert '"verdict pass">pass<' in page.read_text()
