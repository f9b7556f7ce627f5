"""Both demos find what they planted."""

import os

import pytest


@pytest.fixture
def demo(spark_lab, monkeypatch):
    for name in ("SOURCE_URL", "TARGET_URL", "KAFKA_SERVERS"):  # the demo sets them, and this puts them back
        monkeypatch.setenv(name, os.environ.get(name, ""))
    return lambda *options: spark_lab.command("demo", "--out", spark_lab.folder / "demo", "--json", *options)


def test_the_daily_control(demo, tmp_path):
    outcome = demo("--rows", 5000)
    assert outcome.code == 0, outcome.err
    assert outcome["found"] == outcome["planted"] > 1000
    runs = [(run["period"], run["engine"], run["status"]) for run in (outcome["run"], *outcome["other_runs"])]
    assert runs == [("2026-08-14", "embedded", "fail"), ("2026-08-13", "embedded", "pass"), ("2026Q3", "spark", "fail")]
    assert "Truncation" in (tmp_path / outcome["report"]).read_text()
    assert outcome["project"]["failed"] == ["CTL-PAYMENTS", "CTL-REFUNDS", "CTL-STORES"]
    assert "3 of 12 controls need attention" in (tmp_path / outcome["project"]["overview"]).read_text()
    assert "From the books to the bank, EUR" in (tmp_path / outcome["settlement"]["report"]).read_text()
    assert "the month is reviewed" in (tmp_path / outcome["month_end"]["report"]).read_text()


@pytest.mark.sweep
def test_the_stream_through_real_debezium(demo):
    outcome = demo("--stream")
    assert outcome.code == 0, outcome.err[-3000:]
    found = {episode["key"]: episode["amount_delta"] for episode in outcome["run"]["episodes"]}
    assert (found["7"], found["8"], len(found)) == ("-10.51", "-0.06", 3)
