"""What a daily run costs after 40 days of history, and after 400. A day has ten rows, so reading them costs nothing.

Each day of the history is run for real, on the morning after it. One day in ten fails, is fixed and is run again.
"""

import json
import os
import shutil
import statistics
import sys
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import yaml
from meter import Meter

from tieout.demo.servers import Postgres, throwaway_postgres
from tieout.model.environment import Environment
from tieout.model.verdict import RunKind
from tieout.run.loading import load_control
from tieout.run.request import Request
from tieout.runtime.spark import LazySpark
from tieout.schedule.runner import Runner

TRIES = 5
SHAPES = {"Keyed": {}, "`matching`": {"matching": [{"name": "single", "same": ["reference"], "days": [0, 2]}]}}


def run(scratch: Path, scale: float) -> None:
    lengths = [int(days * scale) for days in (40, 400)]
    print(f"| Control | After {lengths[0]} days, s | After {lengths[1]} days, s | Ratio |\n|---|--:|--:|--:|")
    with throwaway_postgres({}) as server:
        for role in ("source", "target"):
            server.sql("postgres", f"CREATE DATABASE {role}")
        for number, (shape, settings) in enumerate(SHAPES.items()):
            folders = [_history(server, scratch / f"t{number}_{days}", days, settings) for days in lengths]
            timings = [[_daily(Meter(server), folder) for folder in folders] for _ in range(TRIES)]
            short, long = map(statistics.median, zip(*timings, strict=True))
            print(f"| {shape} | {short:.2f} | {long:.2f} | {long / short:.2f} |", flush=True)


def _history(server: Postgres, folder: Path, days: int, settings: dict) -> Path:
    """Run the days before the last closed one."""
    table, first = folder.name, (datetime.now(UTC) - timedelta(hours=4)).date() - timedelta(days=days + 1)
    rows = f"SELECT id, id * 1.25 AS amount, DATE '{first}' + id / 10 AS day, 'r' || id AS reference"
    sides = {role: {"type": "postgres", "url": server.url(role), "table": table} for role in ("source", "target")}
    for role in sides:
        server.sql(role, f"CREATE TABLE {table} AS {rows} FROM generate_series(0, {10 * days + 9}) id")
    control = {"control_id": "HISTORY", "key": ["id"], "period": "day", "amount": "amount"} | sides | settings
    control |= {"output": {"delta": "delta", "evidence": "evidence"}, "signing": {"key_id": "k", "key": "k" * 32}}
    folder.mkdir()
    (folder / "control.yaml").write_text(yaml.safe_dump(control))
    loaded = load_control(str(folder / "control.yaml"))
    for number in range(days):
        day = first + timedelta(days=number)
        morning = datetime.combine(day + timedelta(days=1), time(4), UTC)
        for change in (1, -1) if number % 10 == 5 else (0,):
            server.sql("source", f"UPDATE {table} SET amount = amount + {change} WHERE id = {10 * number}")
            runner = Runner(loaded, LazySpark(), Environment(lambda morning=morning: morning))
            result = runner.run(Request(RunKind.DAILY, loaded.calendar.period(str(day))))
            if change <= 0 and result.status != "pass":
                sys.exit(f"{day} did not pass: {result.headline}")
    return folder


def _daily(meter: Meter, folder: Path) -> float:
    """Time the last closed day on a copy, so that each try has the same history."""
    shutil.rmtree(copy := folder.with_name("copy"), ignore_errors=True)
    shutil.copytree(folder, copy)
    timing = meter.run([(sys.executable, "-m", "tieout", "daily", "control.yaml", "--json")], copy, os.environ)
    if (result := json.loads(timing.output))["status"] != "pass" or result.get("unapproved_change"):
        sys.exit(f"the timed day did not pass: {result['headline']}")
    return timing.seconds
