"""The batch job beside its peers, and at the size of a quarter."""

import shutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import data
from tools import Bench, Timing, peers

from tieout.demo.servers import throwaway_postgres

POSTGRES = {"shared_buffers": "2GB", "maintenance_work_mem": "1GB", "autovacuum": "off"}
DAY = "2026-07-03"
ROUNDS = 3


def report(work: str, tool: str, timing: Timing, planted: set[int] | None, **against: Timing) -> Timing:
    if timing.keys != planted:
        sys.exit(f"{work}: {tool} found {len(timing.keys or ())} keys, and not the {len(planted or ())} planted ones")
    notes = [f"{other.seconds / timing.seconds:.2f}× {name}" for name, other in against.items()]
    if result := timing.result:
        share = result["rows_fetched"] / (result["source_rows"] + result["target_rows"])
        notes.append(f"{result['strategy']}, {share:.2%} of the rows fetched")
    print(
        f"| {work} | {tool} | {timing.seconds:.1f} | {timing.database_seconds:.1f} | {'; '.join(notes)} |", flush=True
    )
    return timing


def daily(bench: Bench, table: str, work: str, planted: set[int]) -> None:
    """The third day of the table, and then of a table that ends with that day."""
    first, last = 2 * data.ROWS_A_DAY + 1, 3 * data.ROWS_A_DAY
    on_the_day = {key for key in planted if first <= key <= last}
    day = f"created_at >= '{DAY} 00:00Z' AND created_at < timestamptz '{DAY} 00:00Z' + interval '1 day'"
    plain = report(work, "plain", bench.plain(table, table, first, last, day), on_the_day)
    large = report(work, "tieout daily", bench.tieout(table, table, "daily", "--date", DAY), on_the_day, plain=plain)
    data.create(bench.server, "days", last, dated=True)
    data.scatter(bench.server, "days", last)
    timing = bench.tieout("days", "days", "daily", "--date", DAY)
    report(f"that day of {last / 1e6:g}M", "tieout daily", timing, on_the_day, **{"the larger table": large})
    data.drop(bench.server, "days")


def against_peers(bench: Bench, rows: int) -> None:
    work = f"{rows / 1e6:g}M, 0.01%"
    peers()
    data.create(bench.server, "small", rows)
    planted = data.scatter(bench.server, "small", rows)
    others = {
        "reladiff": report(work, "reladiff", bench.reladiff("small"), planted),
        "datacompy": report(work, "datacompy", bench.datacompy("small", rows), planted),
    }
    report(work, "tieout", bench.tieout("small", "small", "full"), planted, **others)
    data.drop(bench.server, "small")


def against_plain(bench: Bench, rows: int) -> None:
    size, tables = f"{rows / 1e6:g}M", ("large", "large")
    data.create(bench.server, "large", rows, dated=True)
    floor = report(size, "binary COPY", bench.copy("large"), None)
    work = f"{size}, no drift"
    plain = report(work, "plain", bench.plain(*tables, 1, rows), set())
    report(work, "tieout", bench.tieout(*tables, "full"), set(), plain=plain, COPY=floor)

    work, planted = f"{size}, 0.01%", data.scatter(bench.server, "large", rows)
    plain = report(work, "plain", bench.plain(*tables, 1, rows), planted)
    report(work, "tieout", bench.tieout(*tables, "full"), planted, plain=plain, COPY=floor)
    report(
        work,
        "tieout --strategy rows",
        bench.tieout(*tables, "full", "--strategy", "rows"),
        planted,
        plain=plain,
        COPY=floor,
    )
    if rows >= 3 * data.ROWS_A_DAY:
        daily(bench, "large", f"one day of {work}", planted)
    data.drop(bench.server, "large")


def widespread(bench: Bench, rows: int) -> None:
    """The two are close here, and a machine's speed drifts, so they take turns."""
    tables, ratios = ("large", "drifted"), []
    data.create(bench.server, "large", rows, dated=True)
    data.create(bench.server, "drifted", rows, drifted=True)
    work, planted = f"{rows / 1e6:g}M, 25%", {key for key in range(1, rows + 1) if key % 8 >= 6}
    for _ in range(ROUNDS):
        plain = report(work, "plain", bench.plain(*tables, 1, rows), planted)
        ours = report(work, "tieout", bench.tieout(*tables, "full"), planted, plain=plain)
        ratios.append(plain.seconds / ours.seconds)
    print(f"| {work} | tieout | | | {statistics.median(ratios):.2f}× plain, the median of {ROUNDS} rounds |")
    data.drop(bench.server, *tables)


def quarter(bench: Bench, rows: int) -> None:
    rows = min(rows, shutil.disk_usage(bench.scratch).free // 400)
    each = []
    for size in (rows // 10, rows):
        data.create(bench.server, "quarter", size)
        planted = data.scatter(bench.server, "quarter", size)
        timing = bench.tieout("quarter", "quarter", "full", "--quarter", "2026Q3")
        each.append(report(f"{size / 1e6:g}M, 0.01%, 4 GB of heap", "tieout", timing, planted).seconds / size)
        data.drop(bench.server, "quarter")
    print(f"| a quarter | tieout | | | time per row is {each[1] / each[0]:.2f}× that at a tenth of the rows |")


def run(part: Callable[[Bench, int], None], rows: int, scratch: Path, scale: float) -> None:
    print("| Work | Tool | Seconds | PostgreSQL CPU seconds | Speed, and what was read |\n|---|---|--:|--:|---|")
    with throwaway_postgres(POSTGRES) as server:
        part(Bench(server, scratch), int(rows * scale))
