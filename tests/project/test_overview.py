"""The overview, in a browser and as metrics."""

from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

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
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    assert requests == [file.as_uri()]
    assert page.inner_text("h1") == "3 of 3 controls need attention."
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#attention tbody tr").all()]
    assert [[row[at].strip() for at in (0, 1, 4, 5, 6)] for row in rows] == [
        ["Failed", "C", "1,000.00 EUR", "", "0 min"],
        ["Failed", "A", "2.50 EUR\n2.50 USD", "<b>payments</b>", "3 days"],
        ["Missing", "B", "", "", "2 days"],
    ]
    assert "1,002.50 EUR; 2.50 USD" in page.inner_text(".figures")
    marks = ["".join(row.locator(".d").all_inner_texts()) for row in page.locator("#days tbody tr").all()]
    assert marks == ["✓??✕", "✓✕???", "✓✓???"]
    page.fill("#search", "SOX")
    assert page.locator("#days tbody tr:visible").count() == 1
    page.click("#days tbody tr:visible .d.failed a")
    assert page.title() == "FAIL · A · 2026-08-14"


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
