"""Airflow and Dagster themselves run the operator and the asset check, each in an environment of its own."""

import json
import sys

import pytest

from support.environments import apart
from support.lab import ROOT
from tieout.integrations.command import Command, Outcome

AIRFLOW = """
import json, os, pendulum, sys
from datetime import UTC, datetime, timedelta
from airflow.utils.db import initdb
initdb()
from airflow.models.dagbag import DagBag
dags = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"]).dags
found = {}
for name, day in json.loads(sys.argv[1]):
    for task in dags[name].tasks:
        task.retries, task.retry_delay = 1, timedelta()
    dags[name].timezone = pendulum.timezone("Asia/Tokyo")  # where it is still the day before in UTC at 06:00
    moment = datetime.fromisoformat(day).replace(hour=6, tzinfo=dags[name].timezone).astimezone(UTC)
    moment += timedelta(hours=9) * (name == "tieout_quarterly")
    (task,) = dags[name].test(logical_date=moment, run_after=moment).get_task_instances()
    found[day] = [str(task.state), task.try_number]
print(json.dumps(found))
"""
DAGSTER = """
import json, sys
import dagster as dg
from tieout.integrations.dagster import tieout_check

@dg.asset(partitions_def=dg.DailyPartitionsDefinition("2026-08-01"))
def earnings(): ...

@dg.asset(deps=[earnings], partitions_def=earnings.partitions_def)
def payroll(): ...

found = {}
for day, control in json.loads(sys.argv[1]):
    run = dg.materialize([earnings, payroll, tieout_check(earnings, control)], partition_key=day, raise_on_error=False)
    checks = [[each.passed, each.metadata["runs"].data[0]["period"]] for each in run.get_asset_check_evaluations()]
    found[day] = [checks, len(run.get_asset_materialization_events())]

@dg.asset
def staged(): ...

@dg.asset(deps=[staged])
def mart():
    open(sys.argv[3], "a").write("2,99.00\\n")

checks = [tieout_check(each, sys.argv[2]) for each in (staged, mart)]
run = dg.materialize([staged, mart, *checks], raise_on_error=False)
found |= {each.asset_key.path[-1]: each.passed for each in run.get_asset_check_evaluations()}
print(json.dumps(found))
"""


def last_line(printed):
    return json.loads(printed.splitlines()[-1])


def manifests(lab):
    return [json.loads(file.read_text()) for file in lab.evidence.rglob("manifest.json")]


@pytest.fixture
def one_wrong_day(books):
    books.target.sql(f"DELETE FROM {books.settings['target']['table']} WHERE day = '2026-08-11' AND id % 2 = 0")
    return books


def in_airflow(lab, runs, **environment):
    environment |= {"AIRFLOW_HOME": str(lab.folder / "airflow"), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
    environment |= {"AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "conf" / "airflow"), "TIEOUT_CONTROL": str(lab.path)}
    return last_line(apart("airflow", lab.write("run.py", AIRFLOW), json.dumps(runs), **environment))


@pytest.mark.slow
def test_airflow_retries_only_what_could_not_finish(one_wrong_day):
    runs = [("tieout_daily", "2026-08-11"), ("tieout_daily", "2026-08-12"), ("tieout_daily", "2026-08-02")]
    found = in_airflow(one_wrong_day, [*runs, ("tieout_quarterly", "2026-10-01")])
    assert found == {
        "2026-08-11": ["success", 1],
        "2026-08-12": ["failed", 1],
        "2026-08-02": ["failed", 2],  # neither side has a row of the day before
        "2026-10-01": ["failed", 1],
    }
    runs = manifests(one_wrong_day)
    assert {"2026-08-10", "2026-08-11", "2026Q3"} <= {run["period"] for run in runs}
    assert {run["engine"] for run in runs} == {"embedded"}


@pytest.mark.jvm
@pytest.mark.sweep
def test_airflow_runs_it_by_spark_submit(one_wrong_day):
    environment = {"TIEOUT_SUBMIT": str(ROOT / "spark-submit.sh"), "TIEOUT_PYTHON": sys.executable}
    assert in_airflow(one_wrong_day, [("tieout_daily", "2026-08-12")], **environment) == {"2026-08-12": ["failed", 1]}
    (run,) = manifests(one_wrong_day)
    assert (run["status"], run["engine"]) == ("fail", "spark")


@pytest.mark.slow
def test_dagster_checks_the_partitions_day_and_holds_back_what_depends_on_it(one_wrong_day):
    path = str(one_wrong_day.path)
    runs = json.dumps([("2026-08-10", path), ("2026-08-11", path), ("2026-08-12", "no-such-control.yaml")])
    files = {role: one_wrong_day.write(f"{role}.csv", "id,amount\n1,10.00\n") for role in ("source", "target")}
    other = {name: one_wrong_day.settings[name] for name in ("output", "signing")} | {"control_id": "B", "key": "id"}
    other |= {role: {"type": "csv", "path": str(file)} for role, file in files.items()}
    arguments = runs, one_wrong_day.write("other.yaml", json.dumps(other)), files["target"]
    printed = apart("dagster", one_wrong_day.write("run.py", DAGSTER), *arguments, DAGSTER_DISABLE_TELEMETRY="1")
    assert last_line(printed) == {
        "2026-08-10": [[[True, "2026-08-10"]], 2],
        "2026-08-11": [[[False, "2026-08-11"]], 1],
        "2026-08-12": [[], 1],
        "staged": True,
        "mart": False,  # the same control in the same run, after the data has changed
    }


@pytest.mark.parametrize(
    ("code", "run", "problem", "is_retried"),
    [
        (0, {"unapproved_change": "CHG-3"}, "CHG-3, which awaits approval", False),
        (0, {"provisional": True}, "2026-08-10 has not closed yet", True),
        (0, {"unapproved_project_change": "PRJ-3"}, "PRJ-3 awaits approval", False),
        (3, {}, "exited with the code 3", False),
        (-9, {}, "exited with the code -9", True),
    ],
)
def test_a_pass_that_does_not_count_is_no_success(code, run, problem, is_retried):
    outcome = Outcome(code, [{"control_id": "A", "status": "pass", "period": "2026-08-10"} | run])
    assert (problem in outcome.problems[0], outcome.could_not_finish) == (True, is_retried)


def test_a_program_that_prints_no_result_is_no_success():
    assert "could not be read" in Command(["echo"], [], {}).run().problems[0]
