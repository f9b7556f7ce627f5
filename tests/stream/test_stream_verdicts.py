"""What `status`, the quarter's report and its pack make of a stream's sealed summaries."""

import zipfile
from datetime import datetime

import pytest

from support.lab import KEY
from tieout.diff.pair import open_sides, pinned
from tieout.model.period import milliseconds
from tieout.run.coverage import version_of
from tieout.run.loading import load_control
from tieout.run.outputs import Outputs
from tieout.runtime.evidence import open_evidence
from tieout.runtime.spark import LazySpark
from tieout.stream.health import HealthTracker
from tieout.stream.interval import Interval

STREAM = {"bootstrap_servers": "127.0.0.1:9", "topic": "wallets"}


def seal_hour(lab, hour, drifted_keys=0, hours=1):
    control, start = load_control(str(lab.path)), milliseconds(datetime.fromisoformat(f"2026-{hour}:00Z"))
    interval = Interval(start, start)
    interval.add(start + hours * 3_600_000 - 60_000, {}, {"drifted_keys": drifted_keys}, {})
    with pinned(control, open_sides(control, LazySpark())) as pair:
        version = version_of(control, pair)
    outputs = Outputs(control, open_evidence(control), None, "wallets", "their copy")
    HealthTracker(control.stream, outputs, version).seal(interval)


def quarter(lab):
    """The lines of `status`, and the report in a pack that verifies."""
    outcome = lab("status", "--quarter", "2026Q3")
    pack, key = lab.folder / f"{len(list(lab.folder.iterdir()))}.zip", lab.folder / "key"
    key.write_text(KEY)
    lab("audit-pack", "--quarter", "2026Q3", "--out", pack, expect=0)
    assert lab.command("verify", "--pack", pack, "--key", key).code == 0
    with zipfile.ZipFile(pack) as members:
        report = members.read("report.html").decode()
    assert (">Complete<" in report) == (outcome.code == 0)
    return outcome.code, {line["period"]: line["status"] for line in outcome.json}


def test_drift_that_is_still_open_fails_a_quarter_whose_runs_all_passed(books):
    books.change(stream=STREAM, starts_on="2026-09-29", allow_empty=True)
    for side, tables in ((books.settings["source"], books.source), (books.settings["target"], books.target)):
        tables.sql(f"UPDATE {side['table']} SET day = '2026-09-30'")
    books("daily", "--from", "2026-09-29", "--to", "2026-09-30", expect=0)
    books("full", "--quarter", "2026Q3", expect=0)
    seal_hour(books, "09-30T22")
    seal_hour(books, "09-30T23", drifted_keys=1)
    seal_hour(books, "10-01T00", drifted_keys=1)
    code, lines = quarter(books)
    assert (code, [name for name, status in lines.items() if status != "passed"]) == (3, ["stream"])

    seal_hour(books, "10-01T01")
    assert quarter(books)[0] == 0
    assert "stream" not in [line["period"] for line in books("status", "--to", "2026-09-29", expect=0).json]
    assert books("status", expect=3).json[-1]["status"] == "missing"


@pytest.mark.parametrize("gap", [False, True])
def test_the_days_of_a_control_that_only_streams_are_the_streams(books, gap):
    del books.settings["period"]
    books.change(stream=STREAM, starts_on="2026-09-28")
    seal_hour(books, "09-28T00", hours=24)
    seal_hour(books, "09-29T00", hours=23 if gap else 24)
    seal_hour(books, "09-30T00", drifted_keys=2, hours=24)
    assert [quarter(books)[1][f"2026-09-{day}"] for day in (28, 29, 30)] == [
        "passed",
        "missing" if gap else "passed",
        "failed",
    ]
    seal_hour(books, "10-01T00")
    code, lines = quarter(books)
    assert (code, lines["2026-09-30"], lines["stream"]) == (3 if gap else 0, "passed", "passed")


def test_an_interval_under_an_unapproved_change_passes_nothing(books):
    del books.settings["period"]
    seal_hour(books.change(stream=STREAM, starts_on="2026-09-30"), "09-30T00", drifted_keys=1, hours=24)
    seal_hour(books.change(columns={"id": None, "amount": None}), "10-01T00")
    assert quarter(books)[1]["2026-09-30"] == "failed"
    books("changes", "--approve", "CHG-2", "--reason", "agreed", "--by", "controller", expect=0)
    assert quarter(books) == (0, {"2026-09-30": "passed", "stream": "passed"})
