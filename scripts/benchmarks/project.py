"""Thirty tables in one project, beside three of them run one by one. Each figure is of whole processes."""

import json
import os
import statistics
import sys
from datetime import date
from pathlib import Path

import yaml
from meter import Meter

from tieout.demo import shop
from tieout.demo.servers import throwaway_postgres

TABLES = tuple(shop.Copy(f"t{number}", f"t{number}") for number in range(30))
TRIES = 3


def run(scratch: Path, scale: float) -> None:
    print("| Tables | Engine | Three separate runs, s | A project of thirty, s | Ratio | Peak GB |")
    print("|---|---|--:|--:|--:|--:|")
    with throwaway_postgres({}) as server:
        for database in ("app", "warehouse"):
            server.sql("postgres", f"CREATE DATABASE {database}")
        shop.make(server, ("app", "warehouse"), date(2026, 8, 14), int(20_000 * scale), TABLES)
        urls = {role: server.url(name) for role, name in (("source", "app"), ("target", "warehouse"))}
        _write(scratch, urls)
        meter = Meter(server)
        for wrong, work in ((0, "Equal"), (1, "One wrong row in each")):
            for table in TABLES:
                server.sql("warehouse", f"UPDATE analytics.{table.target} SET amount = amount + {wrong} WHERE id = 9")
            for engine in ("embedded", "spark"):
                timings = [_both(meter, scratch, engine, wrong) for _ in range(TRIES)]
                three, thirty, peak = map(statistics.median, zip(*timings, strict=True))
                figures = f"{three:.1f} | {thirty:.1f} | {thirty / three:.2f} | {peak / 2**30:.2f}"
                print(f"| {work} | {engine} | {figures} |", flush=True)


def _write(folder: Path, urls: dict[str, str]) -> None:
    defaults = {"key": "id", "amount": "amount", "currency": "currency", "signing": {"key_id": "k", "key": "k" * 32}}
    controls = [
        {
            "control_id": table.source,
            "source": {"table": f"shop.{table.source}"},
            "target": {"table": f"analytics.{table.target}"},
        }
        for table in TABLES
    ]
    connections = {role: {"type": "postgres", "url": url} for role, url in urls.items()}
    shared = defaults | {role: {"connection": role} for role in urls} | {"output": {"delta": "d", "evidence": "e"}}
    project = {"connections": connections, "defaults": shared, "controls": controls}
    (folder / "tieout.yaml").write_text(yaml.safe_dump(project))
    for control in controls[:3]:
        name, sides = control["control_id"], {role: connections[role] | control[role] for role in urls}
        alone = defaults | control | sides | {"output": {"delta": f"alone/{name}", "evidence": "alone/evidence"}}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(alone))


def _both(meter: Meter, folder: Path, engine: str, wrong: int) -> tuple[float, float, int]:
    files = ["t0.yaml", "t1.yaml", "t2.yaml", "tieout.yaml"]
    commands = ((sys.executable, "-m", "tieout", "full", file, "--engine", engine, "--json") for file in files)
    *alone, project = (meter.run([command], folder, os.environ) for command in commands)
    results = [*(json.loads(each.output) for each in alone), *json.loads(project.output)]
    if [sum(each["discrepancies"].values()) for each in results] != [wrong] * (3 + len(TABLES)):
        sys.exit("tieout did not find just the planted rows")
    return sum(each.seconds for each in alone), project.seconds, project.peak_bytes
