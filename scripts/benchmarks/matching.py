"""A day of payouts matched to the bank, beside a keyed daily run of as many rows. Each figure is of a whole process."""

import contextlib
import io
import json
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import data
import yaml
from meter import Meter, Timing, median
from tools import Bench

from tieout.cli.app import run as run_tieout
from tieout.demo.servers import Postgres, throwaway_postgres
from tieout.model.environment import Environment

TRIES, BATCH_ROWS = {"embedded": 3, "spark": 1}, 1000
DAY = (datetime.now(UTC) - timedelta(hours=28)).date()  # the last that has closed
RULES = [
    {"name": "single", "same": ["reference"], "days": [0, 2]},
    {"name": "batch", "same": ["batch"], "many": "target", "days": [0, 2], "fee": {"percent": "0.4%", "fixed": "0.25"}},
    {"name": "bare", "same": [], "days": [0, 2]},
]
_PAYOUTS = """SELECT id, DATE '{day}' - ((id - 1) / {rows})::int AS day, ({amount})::numeric(14, 2) AS amount,
    'EUR'::text AS currency, ({reference})::text AS reference, ({batch})::text AS batch
FROM generate_series(1::bigint, {rows} * {days}) AS id"""
_LINES = """SELECT id, day + {delay} AS day, amount, currency, reference, batch FROM payouts WHERE batch IS NULL
UNION ALL SELECT min(id), day + {delay}, sum(amount) - round(abs(sum(amount)) * 0.004 + 0.25, 2), currency, NULL, batch
FROM payouts WHERE batch IS NOT NULL GROUP BY day, currency, batch"""
_SINGLES = {"amount": "-(300 + id * 104729 % 147507 / 100) * 0.01", "reference": "'PO-' || id", "batch": "NULL"}
_BATCHES = _SINGLES | {"batch": f"CASE WHEN id % 10 > 0 THEN 'B-' || (id - 1) / {BATCH_ROWS} END"}
_EQUAL = {"amount": "-9.99", "reference": "NULL", "batch": "NULL"}


def run(scratch: Path, scale: float) -> None:
    rows = int(data.ROWS_A_DAY * scale) // BATCH_ROWS * BATCH_ROWS
    shapes = {
        "One day, a line for each payout": (_SINGLES, rows, 1, 0),
        "One day, nine in ten in batches": (_BATCHES, rows, 1, 0),
        "The seventh day, in batches that take two days": (_BATCHES, rows, 7, 2),
        **{f"{int(n * scale):,} equal amounts": (_EQUAL, int(n * scale), 1, 0) for n in (100_000, 400_000)},
    }
    print("| Work | Engine | Seconds | Against the keyed run | Peak GB |\n|---|---|--:|--:|--:|")
    with throwaway_postgres({}) as server:
        bench = Bench(server, scratch)
        keyed = data.third_day(data.create(server, "keyed", 4 * data.ROWS_A_DAY))
        usual = {e: median([bench.tieout(keyed, "--engine", e) for _ in range(3)]) for e in TRIES}
        for engine, timing in usual.items():
            _print("A keyed day", engine, timing, timing)
        for work, (shape, count, days, delay) in shapes.items():
            before = _prepare(server, scratch / "before", shape, count, days, delay)
            for engine, tries in TRIES.items():
                timings = [_daily(bench, before, engine, count, delay) for _ in range(tries)]
                _print(work, engine, median(timings), usual[engine])


def _prepare(server: Postgres, folder: Path, shape: dict[str, str], rows: int, days: int, delay: int) -> Path:
    """Fills both sides, and runs the days whose rows are then in transit, each with the bank as it was."""
    payouts = _PAYOUTS.format(day=DAY, rows=rows, days=days, **shape)
    data.drop(server, "payouts", "lines")
    server.sql("target", f"CREATE UNLOGGED TABLE payouts AS {payouts}; ALTER TABLE payouts ADD PRIMARY KEY (id)")
    lines = f"WITH payouts AS ({payouts}) {_LINES.format(delay=delay)}"
    server.sql("source", f"CREATE UNLOGGED TABLE lines AS SELECT * FROM ({lines}) AS every ORDER BY day")
    for database, table in (("source", "lines"), ("target", "payouts")):
        server.sql(database, f"CREATE INDEX ON {table} (day)")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    control = {"control_id": "BANK", "key": "id", "period": "day", "amount": "amount", "matching": RULES}
    control |= {
        r: {"type": "postgres", "url": server.url(r), "table": t}
        for r, t in (("source", "lines"), ("target", "payouts"))
    }
    control |= {"output": {"delta": "delta", "evidence": "evidence"}, "signing": {"key_id": "k", "key": "k" * 32}}
    (folder / "control.yaml").write_text(yaml.safe_dump(control))
    server.sql("source", "DROP TABLE IF EXISTS later; CREATE UNLOGGED TABLE later AS TABLE lines; TRUNCATE lines")
    for back in range(delay, -1, -1):
        day, moment = DAY - timedelta(days=back), datetime.now(UTC) - timedelta(days=back)
        server.sql(
            "source", f"WITH due AS (DELETE FROM later WHERE day <= '{day}' RETURNING *) INSERT INTO lines TABLE due"
        )
        arguments = ["daily", str(folder / "control.yaml"), "--date", str(day), "--engine", "embedded"]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            if back and run_tieout(arguments, Environment(clock=lambda moment=moment: moment)):
                sys.exit(f"the run of {day} did not pass")
    for database, table in (("source", "lines"), ("target", "payouts")):
        server.sql(database, f"VACUUM (FREEZE, ANALYZE) {table}")
    return folder


def _daily(bench: Bench, before: Path, engine: str, rows: int, delay: int) -> Timing:
    shutil.rmtree(folder := before.with_name("now"), ignore_errors=True)
    shutil.copytree(before, folder)
    command = (sys.executable, "-m", "tieout", "daily", "control.yaml", "--date", DAY, "--engine", engine, "--json")
    timing = Meter(bench.server).run([command], folder, bench.environment)
    result = json.loads(timing.output)
    if (result["status"], result["target_rows"], sum(result["discrepancies"].values())) != ("pass", rows, delay * rows):
        sys.exit(f"tieout found {result['discrepancies']}, and not just the rows in transit")
    return timing


def _print(work: str, engine: str, timing: Timing, keyed: Timing) -> None:
    figures = f"{timing.seconds:.1f} | {timing.seconds / keyed.seconds:.1f}× | {timing.peak_bytes / 2**30:.2f}"
    print(f"| {work} | {engine} | {figures} |", flush=True)
