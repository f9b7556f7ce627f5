"""The recipes in conf/, run as cron and a CI runner would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.lab import ROOT
from support.projects import warehouse
from tieout.demo.shop import Copy
from tieout.model.calendar import Calendar
from tieout.model.period import now

CONF, PROGRAMS = ROOT / "conf", Path(sys.executable).parent


def test_cron(shop):
    folder, closed = shop.lab.folder, Calendar().last_closed_day(now()).label
    for role in ("source", "target"):
        getattr(shop.lab, role).sql(f"UPDATE {shop.controls['A'][role]['table']} SET day = '{closed}'")
    shop.controls["B"]["source"]["where"] = "1 / (id - id) = 1"
    shop.write()
    shop.lab.write("env", f"export PATH={PROGRAMS}:$PATH")
    jobs = re.findall(r"(?m)^\d\S* (?:\S+ ){4}(.*)", (CONF / "cron" / "tieout.cron").read_text())
    environment = {"PROJECT": str(folder), "METRICS": str(folder), "PATH": os.defpath}
    assert not any(re.search(r"(?<!\\)%", job) for job in jobs)  # cron would end the command there
    codes = [
        subprocess.run(["/bin/sh", "-c", job.replace("\\%", "%")], env=environment, check=False).returncode
        for job in jobs[:-1]
    ]
    quarter = re.search(r'--quarter (".*")', jobs[-1])[1].replace("\\%", "%").replace("yesterday", "2026-12-31")
    assert (codes, subprocess.getoutput(f"echo {quarter}")) == ([1, 3, 0], "2026Q4")
    assert [len(list(folder.glob(f"evidence/{name}/runs/*"))) for name in "ABC"] == [1, 2, 1]
    assert (
        'control_id="A",owner="payments",project="tieout",status="passed"} 1.0' in (folder / "tieout.prom").read_text()
    )
    assert "1 of 3 controls needs attention" in (folder / "site" / "overview.html").read_text()


@pytest.mark.sweep
def test_a_scheduled_job_keeps_its_evidence_when_its_runner_is_gone(shop, s3, tmp_path_factory):
    job = yaml.safe_load((CONF / "ci" / "daily.yml").read_text())["jobs"]["daily"]
    places = {"EVIDENCE": f"s3://{s3.new(locked=True)}/tieout", "DELTA": f"s3://{s3.new(locked=False)}/tieout"}
    shop.controls = {"A": shop.controls["A"] | {"period": None}}
    shop.defaults["output"] = {"evidence": "${EVIDENCE}", "delta": "${DELTA}"}
    for attempt in ("1", "2"):
        runner = tmp_path_factory.mktemp("runner")
        shutil.copy(shop.write(), runner / "tieout.yaml")
        environment = os.environ | places | {"PATH": f"{PROGRAMS}:{os.defpath}", "TIEOUT_ATTEMPT": attempt}
        for step in (step["run"] for step in job["steps"] if "run" in step):
            subprocess.run(["bash", "-ec", step], env=environment, cwd=runner, check=True)
    assert "-002" in (runner / "site" / "overview.html").read_text()  # the second run of the same chain


def test_a_pull_request(lab):
    """A script stands in for GitHub's `gh`."""
    _, database = warehouse(lab.postgres, (Copy("orders", "fct_orders"),))
    lab.postgres.sql(database, "CREATE SCHEMA pr_7; CREATE TABLE pr_7.fct_orders AS TABLE analytics.fct_orders")
    lab.write("gh", '#!/bin/sh\ncp "$5" "comment-on-$3"').chmod(0o755)
    job = yaml.safe_load((CONF / "ci" / "diff.yml").read_text())["jobs"]["diff"]
    environment = job["env"] | {"WAREHOUSE_URL": lab.postgres.url(database), "REQUEST": "7"}
    environment["PATH"] = f"{lab.folder}:{PROGRAMS}:{os.defpath}"

    def run():
        steps = (step["run"] for step in job["steps"] if "run" in step)
        codes = [
            subprocess.run(["bash", "-ec", step], env=environment, cwd=lab.folder, check=False).returncode
            for step in steps
        ]
        return codes, (lab.folder / "comment-on-7").read_text()

    codes, comment = run()
    assert (codes, "All 700 rows agree" in comment) == ([0, 0], True)
    lab.postgres.sql(database, "UPDATE pr_7.fct_orders SET amount = amount * 100 WHERE currency = 'USD'")
    codes, comment = run()
    assert (codes, "USD gross. Cause: amount off by a factor of 100" in comment) == ([3, 0], True)
