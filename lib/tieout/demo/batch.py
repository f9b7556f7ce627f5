"""The demo: plants faults, reconciles, verifies, and compares what was found with what was planted."""

import logging
import os
import secrets
import shutil
from datetime import timedelta
from pathlib import Path

from tieout.audit.run_pages import RunPages
from tieout.audit.verify import verify_control
from tieout.demo import payouts
from tieout.demo.month_end import run_month_end_demo
from tieout.demo.outcome import DemoOutcome
from tieout.demo.project import run_project_demo
from tieout.demo.servers import OFFLINE, throwaway_postgres
from tieout.demo.settlement import run_settlement_demo
from tieout.errors import ControlError
from tieout.model.period import Period
from tieout.model.progress import Progress
from tieout.model.verdict import EngineName, RunKind, Status, Validity
from tieout.report.result import RunResult
from tieout.run.loading import load_control, spark_for
from tieout.run.request import Request
from tieout.schedule.runner import Runner
from tieout.tables.reading import discrepancies_in
from tieout.tables.sealed import SealedContents

log = logging.getLogger(__name__)
_MARK = ".tieout-demo"
_ENGINES = (EngineName.EMBEDDED, EngineName.SPARK)


def prepare(folder: Path, control: str) -> Path:
    """Empties the folder if an earlier demo made it, and writes the control and a key."""
    os.environ.update(OFFLINE)
    if (folder / _MARK).exists():
        for name in ("delta", "evidence", "project", "bank", "month-end"):
            shutil.rmtree(folder / name, ignore_errors=True)
    elif folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise ControlError(f"{folder} holds files that the demo did not make: give another --out")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    (folder / "signing.key").touch(0o600)
    (folder / "signing.key").write_text(secrets.token_hex(32))
    (folder / "control.yaml").write_text(control)
    return folder / "control.yaml"


def run_demo(folder: Path, rows: int, progress: Progress) -> DemoOutcome[RunResult]:
    """A clean day and a faulty one on the embedded engine, their quarter on Spark, a project, and a bank."""
    path = prepare(folder, payouts.CONTROL)
    log.info("starting a throwaway PostgreSQL")
    with throwaway_postgres() as server:
        log.info("making %s payouts a day, and a copy with faults", f"{rows:,}")
        planted = payouts.make(server, rows)
        os.environ.update(SOURCE_URL=server.url("payments"), TARGET_URL=server.url("warehouse"))
        control = load_control(str(path))
        days, spark = (Runner(control, spark_for(control), progress=progress, engine=name) for name in _ENGINES)
        clean, faulty = (
            days.run(Request(RunKind.DAILY, Period.day(day, control.timezone)))
            for day in (payouts.DAY - timedelta(days=1), payouts.DAY)
        )
        quarter = spark.run(Request(RunKind.FULL, Period.quarter(payouts.QUARTER, control.timezone)))
        project = run_project_demo(server, folder / "project")
        settlement = run_settlement_demo(server, folder / "bank")
        month_end = run_month_end_demo(folder / "month-end")
    runs, sealed = (clean, faulty, quarter), SealedContents(spark.evidence)
    found = [
        sorted((row.key, row.class_, row.cause) for row in discrepancies_in(sealed.discrepancies(run.run_id)))
        for run in runs
    ]
    on_the_day = sorted((key, *explained) for key, explained in planted.items())
    # The misdated payout is still inside the quarter, where only its date differs.
    in_the_quarter = [(key, kind.replace("period_shift", "value_mismatch"), cause) for key, kind, cause in on_the_day]
    verification = verify_control(control, None, delta=True).result()
    report = folder / "report.html"
    report.write_text(RunPages(control, spark.evidence).page(faulty.run_id), encoding="utf-8")
    statuses = [run.status for run in runs]
    right = found == [[], on_the_day, in_the_quarter] and statuses == [Status.PASS, Status.FAIL, Status.FAIL]
    return DemoOutcome[RunResult](
        status=Status.ERROR
        if Status.ERROR in statuses
        else Status.passing_if(
            right
            and project.status is settlement.status is month_end.status is Status.PASS
            and verification.status is Validity.VALID
        ),
        planted=len(planted),
        found=len(found[1]),
        control=str(path),
        report=str(report),
        run=faulty,
        verification=verification,
        other_runs=(clean, quarter),
        project=project,
        settlement=settlement,
        month_end=month_end,
    )
