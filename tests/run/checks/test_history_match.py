"""The bug that is on both sides."""

import math
import random
from datetime import date, timedelta

import pytest

from tieout.control.control import Thresholds
from tieout.evidence.records.books import Books
from tieout.run.checks.history_match import against_history

WEEK = (0.9, 0.92, 0.95, 1.0, 1.25, 1.3, 0.85)
SEGMENTS = {"US": 400_000, "BR": 250_000, "GB": 200_000, "FR": 150_000, "DE": 120_000, "CH": 80_000}
FIRST = date(2026, 1, 1)


def year(seed):
    """1.2M rows a day, with growth of 40% a year, a season, and weekdays that differ by segment. All segments share a
    day's noise of 3%; each has 0.5% of its own in its count, beside Poisson's, and 0.4% in its mean."""
    chance = random.Random(seed)
    habits = {name: [chance.gauss(1, 0.05) for _ in WEEK] for name in SEGMENTS}
    for day in range(365):
        level = WEEK[day % 7] * 1.4 ** (day / 365) * (1 + 0.08 * math.sin(day / 58)) * chance.gauss(1, 0.03)
        counts = {
            name: size * level * habits[name][day % 7] * chance.gauss(1, 0.005) for name, size in SEGMENTS.items()
        }
        yield {
            name: (round(chance.gauss(count, count**0.5)), 10.4 * chance.gauss(1, 0.004))
            for name, count in counts.items()
        }


def books(day, segment=None, rows=1, mean=1):
    day = day | ({segment: (round(day[segment][0] * rows), day[segment][1] * mean)} if segment else {})
    segments = [
        {"currency": None, "segment": name, "rows": n, "amount": f"{n * each:.2f}"} for name, (n, each) in day.items()
    ]
    count, total = sum(n for n, _ in day.values()), f"{sum(n * each for n, each in day.values()):.2f}"
    amounts = [{"currency": None, "source": total, "target": total, "delta": 0, "unexplained": 0, "late": 0}]
    return Books(
        source_rows=count, target_rows=count, late_rows=0, amounts=amounts, row_check={"mode": "all"}, segments=segments
    )


def judged(sealed, number, today):
    earlier = {at - number: sealed[at] for at in range(max(0, number - 56), number)}
    return against_history(FIRST + timedelta(days=number), today, earlier, Thresholds())


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.by_default("1")
def test_a_simulated_year(seed):
    days = list(year(seed))
    sealed = list(map(books, days))
    checks = [judged(sealed, number, sealed[number]) for number in range(365)]
    assert all(check.status == "pass" and check.note for check in checks[:28])
    assert sum(check.status == "warn" for check in checks[28:]) <= 0.02 * (365 - 28)
    for number in range(40, 365, 13):
        segment, fault = (
            list(SEGMENTS)[number % 6],
            [{"mean": 0.95}, {"rows": 0.95}, {"mean": 1.05}, {"rows": 1.05}][number % 4],
        )
        check = judged(sealed, number, books(days[number], segment, **fault))
        assert (check.status, check.findings[0].segment if check.findings else None) == ("warn", segment), number


def test_a_segment_that_vanishes_warns():
    days = list(year(3))[:41]
    check = judged(list(map(books, days)), 40, books(days[40], "CH", rows=0))
    assert any(each.segment == "CH" and "next to nothing" in each.finding for each in check.findings)


@pytest.mark.by_default("embedded")
def test_it_only_warns_and_the_report_plots_it(lab, engine):
    fare = "CASE WHEN day = 28 AND id % 2 = 0 THEN 9.5 ELSE 10 END"
    rows = f"SELECT id + 100 * day AS id, DATE '2026-07-01' + day AS day, id % 2 AS city, {fare} AS fare"
    rows += " FROM generate_series(1, 60) id, generate_series(0, 28) day"
    lab.control(lab.source.select(rows), lab.target.select(rows), period="day", amount="fare", segments=["city"])
    *_, before, shifted = lab("daily", "--from", "2026-07-01", "--to", "2026-07-29", expect=0).json
    assert shifted["engine"] == engine
    before, shifted = (
        {check["metric_type"]: check for check in run["checks"]}["history_match"] for run in (before, shifted)
    )
    assert (before["status"], before["note"]) == ("pass", "it judges once it has 28 days, and has 27")
    assert shifted["status"] == "warn"
    assert {"segment": "0", "currency": None, "finding": "the mean amount is 5.0% below its usual"} in shifted[
        "findings"
    ]
    lab("report", "--out", page := lab.folder / "report.html", expect=0)
    assert page.read_text().count('r="3.5" class="over"') == 3
