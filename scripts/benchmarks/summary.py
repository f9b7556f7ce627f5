"""A day of payments against their summary, beside a keyed day of the same rows."""

import sys
import uuid

import data
import yaml
from batch import ENGINES, report
from meter import Timing, median
from tools import Bench

_TOTALS = """SELECT (created_at AT TIME ZONE 'UTC')::date, country_code, status, sum(amount), count(*)
FROM payouts GROUP BY 1, 2, 3"""
_COLUMNS = {
    "day": {"source": "created_at", "as": "date"},
    "country_code": None,
    "status": None,
    "revenue": {"source": "amount", "source_factor": "0.01", "aggregate": "sum"},
    "payments": {"aggregate": "count"},
}


def against_a_keyed_day(bench: Bench, rows: int) -> None:
    """The summary is that of the keyed target, so its planted faults make some totals wrong."""
    keyed = data.third_day(data.create(bench.server, "payouts", rows))
    bench.server.sql("target", f"CREATE TABLE totals (day, country_code, status, revenue, payments) AS {_TOTALS}")
    for engine in ENGINES:
        days = [
            (bench.tieout(keyed, "--engine", engine), _summary(bench, keyed.day, engine)) for _ in range(bench.tries)
        ]
        usual = report("A keyed day", f"tieout, {engine}", median([each[0] for each in days]), keyed)
        report(
            "The day against its summary", f"tieout, {engine}", median([each[1] for each in days]), keyed, keyed=usual
        )


def _summary(bench: Bench, day: str, engine: str) -> Timing:
    control = bench.scratch / f"{uuid.uuid4().hex}.yaml"
    settings = {
        "control_id": "SUMMARY",
        "source": {"type": "postgres", "url": "${SOURCE_URL}", "table": "payouts", "summarize": True},
        "target": {"type": "postgres", "url": "${TARGET_URL}", "table": "totals"},
        "columns": _COLUMNS,
        "key": ["day", "country_code", "status"],
        "period": "day",
        "amount": "revenue",
        "output": {"delta": f"{control.stem}/delta", "evidence": f"{control.stem}/evidence"},
        "signing": {"key_id": "bench", "key": uuid.uuid4().hex},
    }
    control.write_text(yaml.safe_dump(settings))
    timing = bench.command("daily", control, "--date", day, "--engine", engine, "--json")
    if '"value_mismatch"' not in timing.output:
        sys.exit("no wrong total was found")
    return timing
