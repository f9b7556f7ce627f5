"""Cluster mode on a real YARN. The driver has only what is sent to it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import psycopg2
import pytest
import trustme

from support import databases
from support import yarn as yarn_cluster
from support.gates import FINGERPRINTS, ROWS, both, gate, waiting
from support.lab import KEY, ROOT, Lab, eventually, finished
from tieout.cli.app import run
from tieout.run.jars import jar_sets
from tieout.runtime.spark import find_spark

pytestmark = pytest.mark.timeout(900)
# The suite is quick by default. 1 and 100 are TPC-H's first scale and YARN's own patience.
SCALE = os.environ.get("TIEOUT_TEST_TPCH_SCALE", "0.1")
PATIENCE = int(os.environ.get("TIEOUT_TEST_YARN_PATIENCE", "25"))
AUTHORITY = "global-bundle.pem"
LINEITEM = """CREATE UNLOGGED TABLE lineitem (l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int,
    l_quantity numeric(15,2), l_extendedprice numeric(15,2), l_discount numeric(15,2), l_tax numeric(15,2),
    l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate date,
    l_shipinstruct char(25), l_shipmode char(10), l_comment varchar(44))"""
FAULTS = """
UPDATE lineitem SET l_extendedprice = l_extendedprice + 0.01 WHERE (l_orderkey, l_linenumber) = (1, 2);
UPDATE lineitem SET l_comment = l_comment || ' ' WHERE (l_orderkey, l_linenumber) = (300000, 1);
UPDATE lineitem SET l_shipmode = NULL WHERE (l_orderkey, l_linenumber) = (599975, 1);
DELETE FROM lineitem WHERE (l_orderkey, l_linenumber) = (600000, 1);
INSERT INTO lineitem SELECT * FROM lineitem WHERE (l_orderkey, l_linenumber) = (100003, 1);
INSERT INTO lineitem (l_orderkey, l_linenumber, l_extendedprice) VALUES (8, 1, 5.00), (NULL, 1, 7.00)"""


@pytest.fixture(scope="module")
def yarn(tmp_path_factory):
    with yarn_cluster.cluster(tmp_path_factory.mktemp("yarn")) as running:
        yield running


@pytest.fixture(scope="module")
def jars(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jars")
    assert run(["jars", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def submit(yarn, jars, request):
    def start(lab, command, *arguments, options=(), packed=False, **environment):
        """Unless `packed`, the nodes use the tests' own Python, which saves building one."""
        if packed:
            environment |= {"TIEOUT_ENVIRONMENT": str(request.getfixturevalue("release") / "environment.tar.gz")}
        words = ("--master", "yarn", "--deploy-mode", "cluster", *options, "--", command, lab.path.name, *arguments)
        environment |= yarn.environment | {"TIEOUT_PYTHON": sys.executable, "TIEOUT_JARS": str(jars)}
        return lab.start(ROOT / "spark-submit.sh", *words, "--json", **environment)

    return start


def load_lineitem(lab):
    generate = [Path(sys.executable).with_name("tpchgen-cli"), "csv", "-s", SCALE, "--tables", "lineitem"]
    subprocess.run([*generate, "--output-dir", lab.folder], check=True, capture_output=True)
    for database in ("source", "target"):
        with (
            closing(psycopg2.connect(lab.postgres.url(database))) as connection,
            connection,
            (lab.folder / "lineitem.csv").open() as file,
        ):
            connection.cursor().execute(LINEITEM)
            connection.cursor().copy_expert("COPY lineitem FROM STDIN (FORMAT csv, HEADER, FREEZE)", file, 1 << 20)
            connection.cursor().execute("ANALYZE lineitem")
    (lab.folder / "lineitem.csv").unlink()


@pytest.mark.parametrize("packed", [False, pytest.param(True, marks=pytest.mark.sweep)])
def test_tpch_on_two_executors_gives_exactly_the_planted_faults_and_is_not_run_again(lab, s3, yarn, submit, packed):
    load_lineitem(lab)
    prices = "SELECT l_extendedprice FROM lineitem WHERE l_orderkey IN (600000, 100003) AND l_linenumber = 1"
    (lost,), (doubled,) = lab.source.sql(f"{prices} ORDER BY l_orderkey DESC")
    ((rows,),) = lab.source.sql("SELECT count(*) FROM lineitem")
    lab.target.sql(FAULTS)
    bucket = s3.new(locked=True)
    (lab.folder / "signing.key").write_text(KEY)
    lab.control(
        lab.source.side("lineitem") | {"url": "${BOOKS_URL}"},
        lab.target.side("lineitem"),
        key=["l_orderkey", "l_linenumber"],
        amount="l_extendedprice",
        output={"delta": f"s3://{s3.new(locked=False)}/tieout", "evidence": f"s3://{bucket}/sox"},
        signing={"key_id": "test", "key": "${file:signing.key}"},
    )

    (events := lab.folder / "events").mkdir()
    event_log = {"enabled": "true", "dir": events.as_uri(), "compress": "false"}
    url, options = lab.postgres.url("source"), ["--num-executors", 2]
    options += [word for name, value in event_log.items() for word in ("--conf", f"spark.eventLog.{name}={value}")]
    outcome = finished(submit(lab, "full", "--strategy", "rows", options=options, packed=packed, BOOKS_URL=url))

    assert outcome.code == 3, outcome.err[-6000:]
    assert (outcome["source_rows"], outcome["target_rows"]) == (rows, rows + 2)
    assert {row["key"]: (row["class"], row["differing_columns"], row["amount_delta"]) for row in lab.rows(outcome)} == {
        '["1","2"]': ("value_mismatch", ["l_extendedprice"], Decimal("0.01")),
        '["300000","1"]': ("value_mismatch", ["l_comment"], 0),
        '["599975","1"]': ("value_mismatch", ["l_shipmode"], 0),
        '["600000","1"]': ("missing_in_target", [], -lost),
        '["100003","1"]': ("duplicate_key", [], doubled),
        '["8","1"]': ("missing_in_source", [], 5),
        '[null,"1"]': ("null_key", [], 7),
    }
    assert Decimal(outcome["amount_delta"]) == Decimal("12.01") + doubled - lost
    for stored in s3.client.list_objects_v2(Bucket=bucket)["Contents"]:
        lock = s3.client.get_object_retention(Bucket=bucket, Key=stored["Key"])["Retention"]
        assert (lock["Mode"], (lock["RetainUntilDate"] - datetime.now(UTC)).days >= 7 * 365) == ("COMPLIANCE", True)
    assert lab("verify", expect=0)["runs"] == 1

    application = yarn.latest
    assert (application["finalStatus"], application["attempts"]) == ("FAILED", 1)
    assert "tieout exited 3" in application["diagnostics"]
    logs = [file.read_text() for file in yarn.logs()]
    assert sum("Running task" in log for log in logs) == 2
    assert "storing 7 discrepancies" in outcome.err
    plans = "".join(file.read_text() for file in events.rglob("events_*"))
    assert "physicalPlanDescription" in plans
    for secret in (lab.postgres.password, KEY, os.environ["AWS_SECRET_ACCESS_KEY"]):
        assert secret not in "".join([outcome.out, outcome.err, plans, *logs])
    assert not [file for file in (yarn.folder / "staging").rglob("*") if file.is_file()]


@pytest.mark.sweep
def test_equal_tables_outlast_yarns_patience_and_a_killed_driver_with_one_run(lab, yarn, submit):
    both(lab, ROWS.format(3000), chunk_rows=1000)
    with gate(lab, statements=FINGERPRINTS) as open_gate:
        function = lab.settings["source"]["where"].partition("(")[0]
        lab.change(source=lab.settings["source"] | {"where": f"CASE WHEN id > 2200 THEN {function}(id) ELSE true END"})
        job = submit(lab, "full", options=("--conf", f"spark.yarn.am.waitTime={PATIENCE}s"))
        eventually(lambda: waiting(lab) or job.poll() is not None)
        started = yarn.latest["launchTime"] / 1000
        time.sleep(max(0, started + PATIENCE + 10 - time.time()))
        assert (yarn.latest["state"], yarn.latest["attempts"]) == ("RUNNING", 1), finished(job).err[-6000:]
        first = set(waiting(lab))
        (master,) = yarn.processes("ApplicationMaster")
        os.kill(master, signal.SIGKILL)
        eventually(lambda: not first & set(waiting(lab)))
        open_gate()
        outcome = finished(job)
    assert outcome.code == 0, outcome.err[-6000:]
    assert (outcome["status"], outcome["source_rows"], outcome["resumed_chunks"]) == ("pass", 3000, 2)
    assert (yarn.latest["finalStatus"], yarn.latest["attempts"]) == ("SUCCEEDED", 2)
    assert lab("verify", expect=0)["runs"] == 1
    assert not list(lab.folder.glob(".tieout-*"))


@pytest.mark.sweep
def test_a_signal_to_the_script_stops_the_job_with_an_error_record(lab, yarn, submit):
    both(lab, ROWS.format(2000))
    with gate(lab):
        job = submit(lab, "full", "--strategy", "rows", "--attempt", "{{HOME}} isn't $HOME")
        eventually(lambda: waiting(lab) or job.poll() is not None)
        os.killpg(job.pid, signal.SIGTERM)  # as Airflow and `timeout` do
        outcome = finished(job)
        assert not lab.our_sessions()
    assert (outcome.code, outcome["error"]) == (1, "the run was stopped by a signal"), outcome.err[-6000:]
    assert (yarn.latest["finalStatus"], yarn.latest["attempts"]) == ("FAILED", 1)
    assert lab("verify", expect=0)["runs"] == 1

    assert lab.manifest(outcome)["attempt"] == "{{HOME}} isn't $HOME"

    written = finished(submit(lab, "report", "--out", "here.html"))
    assert written.code == 0, written.err
    assert outcome["run_id"] in (lab.folder / "here.html").read_text()


@pytest.fixture
def secured(tmp_path, capsys):
    """Two equal tables behind TLS, whose CA file the control names by a relative path."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / AUTHORITY)
    with databases.serving() as server:
        databases.require_tls(server, authority)
        lab, tls = Lab(server, tmp_path, capsys), {"sslmode": "verify-full", "sslrootcert": AUTHORITY}
        yield lab.control(*(tables.select(ROWS.format(3)) | tls for tables in (lab.source, lab.target)))


@pytest.mark.sweep
def test_check_runs_python_on_an_executor_with_the_shipped_ca_file(secured, yarn, submit):
    lab = secured
    lab.change(columns={"id": None, "status": {"mask": True}}, output=lab.settings["output"] | {"mask_key": KEY})
    outcome = finished(submit(lab, "check", packed=True))
    assert outcome.code == 0, outcome.err[-6000:]
    assert {line["name"] for line in outcome["tried"]} >= {"source", "target", "delta"}
    assert any("INFO PythonUDF" in file.read_text() for file in yarn.logs() if "_000001" not in str(file))
    assert sorted(file.name for file in lab.folder.iterdir()) == ["control.yaml", AUTHORITY]


@pytest.mark.sweep
def test_an_emr_step_seals_a_failed_check_once(secured, s3, yarn, release):
    """With conf/emr's own settings, the control on S3, and no spark-submit.sh."""
    lab, work = secured, s3.new(locked=False)
    lab.target.sql(f"DELETE FROM {lab.settings['target']['table']} WHERE id = 2")
    lab.change(output={"delta": f"s3://{work}/tieout", "evidence": f"s3://{s3.new(locked=True)}/sox"})
    s3.client.put_object(Bucket=work, Key="control.yaml", Body=lab.path.read_bytes())
    (section, _) = json.loads((ROOT / "conf" / "emr" / "cluster.json").read_text())["Configurations"]
    settings = section["Properties"] | {"spark.files": str(lab.folder / AUTHORITY), "spark.driver.memory": "1g"}
    # In the place of the nodes' role, and of EMR's own Delta and S3 jars.
    login = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL")
    settings |= {f"spark.yarn.appMasterEnv.{name}": os.environ[name] for name in login}
    settings["spark.jars"] += "".join(f",local:{jar}" for jar in find_spark().jars(jar_sets({"delta", "s3"})))
    options = [
        word
        for name, value in settings.items()
        if "JavaOptions" not in name
        for word in ("--conf", f"{name}={value.replace('s3://example-tieout-work/release', str(release))}")
    ]
    program = Path(yarn.environment["SPARK_HOME"], "bin", "spark-submit")
    job = (release / "reconcile.py", "full", f"s3://{work}/control.yaml")
    step = finished(
        lab.start(program, "--master", "yarn", "--deploy-mode", "cluster", *options, *job, **yarn.environment)
    )
    application = yarn.latest
    assert (step.code, application["finalStatus"], application["attempts"]) == (1, "FAILED", 1)
    assert "tieout exited 3" in application["diagnostics"], [file.read_text()[-3000:] for file in yarn.logs()]
    assert [row["key"] for row in lab("discrepancies", expect=0).json] == ["2"]
    assert lab("verify", expect=0)["runs"] == 1


@pytest.mark.sweep
def test_a_project_travels_with_its_controls_and_their_secrets(shop, submit):
    shop.add("C", 1)
    shop.lab.write("signing.key", KEY)
    shop.lab.write("controls/c.yaml", json.dumps(shop.controls.pop("C")))
    shop.patterns, shop.defaults["signing"]["key"] = ["controls/*.yaml"], "${file:signing.key}"
    shop.connections["app"]["url"] = "${APP_URL}"
    shop.write()
    outcome = finished(submit(shop.lab, "daily", "--date", "2026-08-14", APP_URL=shop.lab.postgres.url("source")))
    assert outcome.code == 3, outcome.err[-6000:]
    found = [(each["control_id"], each["engine"], each["discrepancies"]) for each in outcome.json]
    assert found == [("A", "spark", {}), ("B", "spark", {}), ("C", "spark", {"value_mismatch": 1})]
