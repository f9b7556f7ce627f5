"""The demo: plants faults, reconciles, verifies, and compares what was found with what was planted."""

import logging
import os
import secrets
import shutil
from pathlib import Path

from tieout.audit.reports import run_page_of
from tieout.audit.verify import verify_control
from tieout.demo import payouts
from tieout.demo.servers import OFFLINE, throwaway_postgres
from tieout.errors import ControlError
from tieout.history.items import sealed_rows
from tieout.model.formats import Document
from tieout.model.period import Period
from tieout.model.progress import Progress
from tieout.run.loading import load_control
from tieout.run.request import Request
from tieout.run.runner import Runner, engine_for
from tieout.tables.reading import batches

log = logging.getLogger(__name__)
_MARK = ".tieout-demo"


def prepare(folder: Path, control: str) -> Path:
    """Empties the folder if an earlier demo made it, and writes the control and a key."""
    os.environ.update(OFFLINE)
    if (folder / _MARK).exists():
        for name in ("delta", "evidence"):
            shutil.rmtree(folder / name, ignore_errors=True)
    elif folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise ControlError(f"{folder} holds files that the demo did not make: give another --out")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    (folder / "signing.key").touch(0o600)
    (folder / "signing.key").write_text(secrets.token_hex(32))
    (folder / "control.yaml").write_text(control)
    return folder / "control.yaml"


def run_demo(folder: Path, rows: int, progress: Progress) -> Document:
    path = prepare(folder, payouts.CONTROL)
    log.info("starting a throwaway PostgreSQL")
    with throwaway_postgres() as server:
        log.info("making %s payouts a day, and a copy with faults", f"{rows:,}")
        planted = payouts.make(server, rows)
        os.environ.update(SOURCE_URL=server.url("payments"), TARGET_URL=server.url("warehouse"))
        control = load_control(str(path))
        runner = Runner(control, engine_for(control), progress)
        result = runner.run(Request("daily", Period.day(payouts.DAY, control.timezone)))
    files = sealed_rows(runner.vault, runner.vault.manifest(result["run_id"]))
    found = [row for table in batches(files, ["key", "class", "cause"]) for row in table.to_pylist()]
    exact = len(found) == len(planted) and {row["key"]: (row["class"], row["cause"]) for row in found} == planted
    verification = verify_control(control, None, delta=True).document()
    report = folder / "report.html"
    report.write_text(run_page_of(runner.vault, result["run_id"]), encoding="utf-8")
    right = exact and result["status"] == "fail" and verification["status"] == "valid"
    return {
        "status": "error" if result["status"] == "error" else "pass" if right else "fail",
        "planted": len(planted),
        "found": len(found),
        "control": str(path),
        "report": str(report),
        "run": result,
        "verification": verification,
    }
