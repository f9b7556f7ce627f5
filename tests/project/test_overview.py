"""The overview, in a browser and as metrics."""

from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.pages import PHONE, opened, pasted, texts
from support.projects import MORNING
from tieout.project.members import read_project
from tieout.project.overview import overview_of


@pytest.fixture
def troubled(shop):
    """A has failed for three days in two currencies, C since today, and B has missed its last day."""
    shop.controls["A"]["owner"] = "<b>payments</b>"
    shop.add("A", 250, "id IN (2, 5)")
    shop("daily", "--from", "2026-08-13", "--to", "2026-08-14", expect=3)
    shop.lab.at(MORNING + timedelta(days=3))
    shop.add("C", 100_000)
    shop("daily", "--date", "2026-08-14", expect=3)
    return shop


def test_the_page(troubled, browser):
    file = troubled.lab.folder / "site" / "over view.html"
    troubled("report", "--out", file)
    page = opened(browser, file)
    assert page.inner_text("h1") == "3 of 3 controls need attention."
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#attention tbody tr").all()]
    assert [[row[at].strip() for at in (0, 1, 4, 5, 6)] for row in rows] == [
        ["Failed", "A", "2.50 EUR\n2.50 USD", "<b>payments</b>", "3 days"],
        ["Failed", "C", "1,000.00 EUR", "", "0 min"],
        ["Missing", "B", "", "", "2 days"],
    ]
    assert "1,002.50 EUR; 2.50 USD" in page.inner_text(".figures")
    marks = ["".join(row.locator(".d").all_inner_texts()) for row in page.locator("#days tbody tr").all()]
    assert marks == ["✓✕???", "✓??✕", "✓✓???"]
    page.fill("#search", "SOX")
    assert page.locator("#days tbody tr:visible").count() == 1
    page.click("#days tbody tr:visible .d.failed a")
    assert page.title() == "FAIL · A · 2026-08-14"
    page.go_back()
    assert (page.input_value("#search"), page.locator("#days tbody tr:visible").count()) == ("SOX", 1)
    page.click("#coverage tr:visible a[href$='#incident']")
    page.click("#back")
    page.fill("#search", "unchecked")
    assert "B" in texts(page, "#attention tr:visible .name")
    assert "5 columns and 10 rows of 2026-08-14, on 2026-08-18 06:00 UTC" in page.inner_text("#coverage")
    assert pasted(troubled.lab, page) == [0, 0, 1], "B has no rows for the days that it missed"


def overview(shop, browser, *arguments, **options):
    shop("report", *arguments, "--out", file := shop.lab.folder / "overview.html")
    return opened(browser, file, **options)


@pytest.mark.in_memory
def test_a_day_that_passed_failed_and_was_fixed_links_to_both_runs(shop, browser):
    for cents, expect in ((0, 0), (1, 3), (-1, 0)):
        shop.add("A", cents)
        shop("daily", "--select", "A", expect=expect)
    page = overview(shop, browser, "--select", "A")
    assert page.get_attribute("#days .recovered", "title") == "2026-08-14: passed after a failure"
    for link, title in (("a.failure", "FAIL"), ("a:last-child", "PASS")):
        page.click(f"#days .recovered {link}")
        assert page.title() == f"{title} · A · 2026-08-14"
        page.go_back()
    assert shop("status", "--select", "A")[0]["periods"][0]["failed_run"] == "RECON-20260815-002"


@pytest.mark.in_memory
def test_all_open_money_is_shown_as_status_shows_it(shop, browser):
    names = "(ARRAY['VND', 'IDR', 'EUR', 'JPY', 'USD', 'GBP', 'BRL', 'CHF'])[1 + id % 8]"
    for role in ("source", "target"):
        getattr(shop.lab, role).sql(f"UPDATE {shop.controls['C'][role]['table']} SET currency = {names}")
    shop.controls["C"] |= {"thresholds": {"rows": 99, "sum": "99%"}}
    shop.add("C", 100, "id BETWEEN 9 AND 16")
    shop.add("A", 700)
    shop.controls["A"] |= {"currency": None}
    assert shop.states("daily", expect=3) == {"A": "fail", "B": "pass", "C": "pass"}
    money = "1.00 BRL; 1.00 CHF; 1.00 EUR; 1.00 GBP; 1.00 IDR; 1.00 JPY; 1.00 USD; 1.00 VND; 7.00 in A"
    assert overview(shop, browser, **PHONE).inner_text(".figures .wide b") == money
    said = shop.lab.command("status", shop.lab.path).out
    assert (f"Open, gross: {money}." in said, "1 incident is open" in said) == (True, True)


@pytest.mark.in_memory
def test_days_of_errors_show_the_error_and_lead_to_it(shop, browser):
    shop.controls = {"A": shop.controls["A"]}
    shop("daily")
    shop.lab.at(MORNING + timedelta(days=2))
    shop("daily", "--from", "2026-08-15", "--to", "2026-08-16", expect=1)
    page = overview(shop, browser)
    assert "the last error was: " in page.inner_text("#attention")
    assert pasted(shop.lab, page) == [0]
    for link, day in (("#attention .name a", 16), ("#days .missing a >> nth=0", 15)):
        page.click(link)
        assert page.title() == f"ERROR · A · 2026-08-{day}"
        page.go_back()


@pytest.mark.in_memory
def test_a_quarter_of_days_fits_a_printed_page(shop, browser):
    shop("daily")
    page = overview(shop, browser, "--days", 92, viewport={"width": 1030, "height": 700})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.in_memory
def test_a_new_column_of_the_source_is_told_once_and_stays_on_show(shop, listeners):
    columns = dict.fromkeys(["id", "amount", "currency", "day", "payee"])
    shop.controls = {"C": shop.controls["C"] | {"columns": columns, "alerts": {"notify": [listeners.hook]}}}
    shop("daily")
    shop.lab.source.sql(f"ALTER TABLE {shop.controls['C']['source']['table']} ADD tip int")
    for command in ("daily", "daily", "status"):
        assert "C: the source's column tip" in shop.lab.command(command, shop.lab.path).out
    assert ["column tip" in str(each) for each in listeners.posts] == [True]
    shop("report", "--out", page := shop.lab.folder / "overview.html")
    assert "column tip" in page.read_text()


@pytest.mark.in_memory
def test_incidents_are_closed_in_bulk(shop):
    for name in "ABC":
        shop.add(name, 1, "id < 4")
    shop("daily", "--from", "2026-08-13", "--to", "2026-08-14", expect=3)
    shop.add("A", -1, "id < 4")
    shop("daily", "--from", "2026-08-13", "--to", "2026-08-14", "--select", "A")
    outcome = "--cause", "a loader's bug", "--remediation", "reloaded"
    assert "say which incidents" in shop("incident", *outcome, expect=2).err
    assert [each["control_id"] for each in shop("incident", "--all-repaired", *outcome).json] == ["A", "A"]
    assert [len(each["open_incidents"]) > 0 for each in shop("status", expect=3).json] == [False, True, True]
    assert {each["state"] for each in shop("incident", "--all-open", *outcome).json} == {"closed"}
    assert shop.states("status", expect=3) == {"A": "passed", "B": "failed", "C": "failed"}, "no day passes by it"
    assert shop("incident", "--all-open").json == []


def test_a_control_that_cannot_be_read_is_never_shown_as_passed(shop):
    file = shop.lab.folder / "overview.html"
    shop("daily")
    shop("report", "--out", file)
    assert 'id="badge">Passed<' in file.read_text()
    next(shop.lab.folder.glob("evidence/B/chain/*2.json")).unlink()
    shop("report", "--out", file)
    assert "1 of 3 controls needs attention" in file.read_text()
    assert shop.states("status", expect=3)["B"] == "error"


def test_the_metrics(troubled):
    file = troubled.lab.folder / "tieout.prom"

    def metrics(*options, expect):
        troubled("status", "--prometheus", file, *options, expect=expect)
        return {
            (
                sample.name.removeprefix("tieout_"),
                *filter(None, map(sample.labels.get, ("control_id", "status", "currency"))),
            ): sample.value
            for family in text_string_to_metric_families(file.read_text())
            for sample in family.samples
        }

    assert metrics(expect=3).items() >= {
        (("passed",), 0),
        (("control_status", "A", "failed"), 1),
        (("control_status", "A", "passed"), 0),
        (("control_periods", "B", "missing"), 3),
        (("control_open_items", "A"), 2),
        (("control_open_amount", "A", "USD"), 2.5),
        (("control_attention_since_timestamp_seconds", "A"), MORNING.timestamp()),
    }
    assert metrics("--select", "B", "--to", "2026-08-14", expect=0)["passed",] == 1
    troubled.more["typo"] = 1
    assert metrics(expect=2)["passed",] == 0


@pytest.mark.in_memory
def test_the_last_square_of_a_table_with_no_period_fails_when_its_waiver_ends(shop):
    waiver = {"name": "w", "reason": "r", "until": "2026-08-15", "keys": ["2"], "max_rows": 5, "max_amount": 10}
    shop.controls = {"C": shop.controls["C"] | {"waivers": [waiver]}}
    shop.add("C", 1)
    shop("daily")
    (control,) = overview_of(read_project(str(shop.lab.path)), lambda: datetime(2026, 8, 16, 1, tzinfo=UTC)).controls
    assert (control.status, control.days["2026-08-14"].status) == ("failed", "failed")


def test_a_page_that_is_there_does_not_stand_in_for_evidence_that_is_gone(shop):
    file = shop.lab.folder / "overview.html"
    shop("daily")
    shop("report", "--out", file)
    next(shop.lab.folder.glob("evidence/B/runs/*/manifest.json")).unlink()
    shop("report", "--out", file)
    assert "1 of 3 controls needs attention" in file.read_text()
