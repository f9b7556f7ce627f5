"""The cost of reading a CSV file, beside DuckDB's own reader. Each figure is of a whole process."""

import json
import resource
import sys
from pathlib import Path

import duckdb
import yaml
from meter import Meter

from tieout.demo.servers import throwaway_postgres

ROWS = """SELECT n AS id, n * 7 % 100000 AS driver, CAST(n * 7919 % 1000000 / 100 AS DECIMAL(12, 2)) AS amount,
    ['DE', 'AT', 'CH'][n % 3 + 1] AS country, 'Payout, week ' || n % 52 AS note,
    TIMESTAMP '2026-01-01' + to_seconds(n * 3) AS created, DATE '2026-01-01' + CAST(n % 90 AS INT) AS day
FROM range({}) AS numbers(n)"""
# How a file is written: what is selected, and COPY's options.
SPELLINGS = {
    "ISO": ("*", ""),
    "German": (
        "* REPLACE (translate(format('{:,.2f}', amount::DOUBLE), ',.', '.,') || ' €' AS amount)",
        ", DELIMITER ';', DATEFORMAT '%d.%m.%Y', TIMESTAMPFORMAT '%d.%m.%Y %H:%M:%S'",
    ),
}
DRIFT = "* REPLACE (CAST(amount + IF(id % 10000 = 0, 0.01, 0) AS DECIMAL(12, 2)) AS amount)"
READER = "import duckdb; duckdb.sql(\"CREATE TABLE rows AS FROM read_csv('rows.csv')\")"


def run(scratch: Path, scale: float) -> None:
    print("| Work | Tool | Seconds | CPU s | Peak GB | CPU against DuckDB's reader |\n|---|---|--:|--:|--:|--:|")
    control = {"control_id": "CSV", "key": "id", "amount": "amount", "signing": {"key_id": "k", "key": "k" * 32}}
    control |= {"source": {"type": "csv", "path": "rows.csv"}, "target": {"type": "parquet", "path": "rows.parquet"}}
    (scratch / "c.yaml").write_text(yaml.safe_dump(control | {"output": {"delta": "delta", "evidence": "evidence"}}))
    commands = {
        "DuckDB's reader": ("-c", READER),
        "tieout's reader": (Path(__file__).with_name("csv_reader.py"),),
        "`tieout full`": ("-m", "tieout", "full", "c.yaml", "--json"),
    }
    with throwaway_postgres({}) as server:  # which only the meter needs
        meter = Meter(server)
        for spelling, lines in (("ISO", 1e6), ("German", 1e6), ("ISO", 1e7)):
            rows, (items, options) = int(lines * scale), SPELLINGS[spelling]
            duckdb.sql(f"COPY (SELECT {items} FROM ({ROWS.format(rows)})) TO '{scratch}/rows.csv' (HEADER{options})")
            duckdb.sql(f"COPY (SELECT {DRIFT} FROM ({ROWS.format(rows)})) TO '{scratch}/rows.parquet'")
            costs = []
            for tool, arguments in commands.items():
                before = _cpu_seconds()
                timing = meter.run([(sys.executable, *arguments)], scratch, {})
                costs.append(_cpu_seconds() - before)
                figures = f"{timing.seconds:.1f} | {costs[-1]:.1f} | {timing.peak_bytes / 2**30:.2f}"
                print(f"| {rows:,} lines, {spelling} | {tool} | {figures} | {costs[-1] / costs[0]:.1f}× |", flush=True)
            if (found := json.loads(timing.output)["discrepancies"]) != {"value_mismatch": -(-rows // 10000)}:
                sys.exit(f"tieout found {found}, and not the planted rows")


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
