"""The product as it is shipped: a wheel, a packed environment on a cluster, Spark Connect, and Spark 3.5."""

import os
import re
import shutil
import signal
import site
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.environments import spark_3_5
from support.lab import KEY, ROOT, finished, spark_environment
from support.tables import SnowflakeTables
from tieout.demo.servers import free_port, serving
from tieout.run.jars import jar_sets
from tieout.runtime.spark import JAVA_OPTIONS, STARTUP, find_spark

FAULTS = "UPDATE {0} SET amount = 0 WHERE id = 3; DELETE FROM {0} WHERE id = 6"
FOUND = [("3", "value_mismatch"), ("6", "missing_in_target")]
LOADED = """
import re, ssl, sys, boto3, deltalake, psycopg2, snowflake.connector, tieout.api
print(*sys.path[1:], *re.findall(r"/\\S+\\.so\\S*", open("/proc/self/maps").read()))
"""
NEEDED_BY_JAVA_TOO = r"ld-linux|lib(c|m|dl|pthread|rt|util|resolv|stdc\+\+|gcc_s)\.so"


def spark_server(stack, folder, port, *command):
    folder.mkdir()
    environment = os.environ | spark_environment()
    program = find_spark().home / "bin" / command[0]
    stack.enter_context(
        serving(
            [program, *map(str, command[1:])],
            folder,
            lambda: socket.create_connection(("127.0.0.1", port)).close(),
            signal.SIGTERM,
            env=environment,
        )
    )


def test_a_built_wheel_is_whole_and_runs_outside_the_checkout(lab):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", lab.folder, ROOT],
        check=True,
        capture_output=True,
    )
    (wheel,) = lab.folder.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", lab.folder / "site", wheel],
        check=True,
    )
    # Without -S, the editable install would lend whatever the wheel lacks.
    path = os.pathsep.join([str(lab.folder / "site"), *site.getsitepackages()])
    shutil.copytree(ROOT / "tests" / "frozen" / "1", lab.folder, dirs_exist_ok=True)
    outcome = finished(lab.start(sys.executable, "-S", "-m", "tieout", "report", lab.path, PYTHONPATH=path))
    assert outcome.code == 0, outcome.err
    assert "RECON-20261225-003" in (lab.folder / "report.html").read_text()
    shipped, written = (
        {file.relative_to(root) for file in root.rglob("*.*") if file.suffix != ".pyc"}
        for root in (lab.folder / "site" / "tieout", ROOT / "lib" / "tieout")
    )
    assert shipped == written


@pytest.mark.sweep
def test_the_packed_environment_on_two_standalone_workers_leaks_no_secret(books, snowflake, release):
    lab = books
    der = rsa.generate_private_key(65537, 2048)
    pem = der.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
    lab.in_target(FAULTS)
    target = SnowflakeTables(snowflake.login).make(
        {"id": "int", "amount": "numeric(9,2)", "day": "date", "payee": "text"}, lab.in_target("TABLE {}")
    )
    lab.change(target={name: value for name, value in target.items() if name != "password"} | {"private_key": pem})
    lab.change(
        columns=dict.fromkeys(["id", "amount", "day"]) | {"payee": {"mask": True}},
        output=lab.settings["output"] | {"mask_key": "the-mask-key"},
    )
    environment = spark_environment()

    (events := lab.folder / "events").mkdir()
    (hosts := lab.folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    with ExitStack() as stack:
        port = free_port()
        master = f"spark://127.0.0.1:{port}"
        listen = ("--host", "127.0.0.1", "--webui-port", 0)
        (settings := lab.folder / "spark.conf").write_text("spark.master.rest.enabled false\n")
        spark_server(
            stack,
            lab.folder / "master",
            port,
            "spark-class",
            "org.apache.spark.deploy.master.Master",
            *listen,
            "--port",
            port,
            "--properties-file",
            settings,
        )
        for name in ("worker-1", "worker-2"):
            port = free_port()
            worker = ("--port", port, "--cores", 1, "--work-dir", lab.folder / name / "work", master)
            spark_server(
                stack, lab.folder / name, port, "spark-class", "org.apache.spark.deploy.worker.Worker", *listen, *worker
            )
        chosen = {
            "eventLog.enabled": "true",
            "eventLog.dir": events,
            "eventLog.compress": "false",
            "ui.enabled": "false",
        }
        chosen |= {
            f"{role}.extraJavaOptions": f"{JAVA_OPTIONS} -Djdk.net.hosts.file={hosts}"
            for role in ("driver", "executor")
        }
        options = [word for name, value in chosen.items() for word in ("--conf", f"spark.{name}={value}")]
        environment |= {
            "TIEOUT_ENVIRONMENT": str(release / "environment.tar.gz"),
            "TIEOUT_JARS": str(release / "jars"),
            "PYTHONPATH": "",
        }
        job = ("--verbose", "full", lab.path, "--strategy", "rows", "--json")
        outcome = finished(lab.start(ROOT / "spark-submit.sh", "--master", master, *options, "--", *job, **environment))
    assert outcome.code == 3, outcome.err[-4000:]
    assert lab.classes(outcome) == FOUND

    logs = [file for name in ("worker-1", "worker-2") for file in (lab.folder / name).rglob("stderr")]
    assert sum("Running task" in file.read_text() for file in logs) == 2
    stored = [
        file for name in ("events", "evidence", "delta") for file in (lab.folder / name).rglob("*") if file.is_file()
    ]
    everything = b"".join([(outcome.out + outcome.err).encode(), *(file.read_bytes() for file in (*logs, *stored))])
    assert b"physicalPlanDescription" in everything
    for secret in (lab.postgres.password, KEY, "the-mask-key", pem.splitlines()[5][:40]):
        assert secret.encode() not in everything


@pytest.mark.sweep
def test_the_packed_environment_is_whole_and_verifies_with_no_spark(books, release):
    lab = books
    lab.in_target(FAULTS)
    lab("full", expect=3)
    (unpacked := lab.folder / "unpacked").mkdir()
    subprocess.run(["tar", "-xf", release / "environment.tar.gz", "-C", unpacked], check=True)
    bare = {"env": {"PATH": ""}, "capture_output": True, "text": True, "cwd": lab.folder}
    assert not list(unpacked.rglob("pyspark"))
    loaded = subprocess.run([unpacked / "bin" / "python", "-c", LOADED], check=True, **bare).stdout.split()
    outside = {Path(file).name for file in loaded if not Path(file).is_relative_to(unpacked)}
    assert not [name for name in outside if not re.match(NEEDED_BY_JAVA_TOO, name)]
    assert all(link.resolve().is_relative_to(unpacked) for link in unpacked.rglob("*") if link.is_symlink())
    for command in (
        ["verify"],
        ["discrepancies"],
        ["adjustments"],
        ["incident"],
        ["report"],
        ["audit-pack", "--quarter", "2026Q3", "--out", "pack.zip"],
    ):
        done = subprocess.run(
            [unpacked / "bin" / "python", "-m", "tieout", command[0], lab.path, *command[1:]], check=False, **bare
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.jvm
def test_the_main_job_through_spark_connect(books):
    books.in_target(FAULTS + "; UPDATE {0} SET day = day + 1 WHERE id = 9")
    port, jars = free_port(), os.pathsep.join(map(str, find_spark().jars(jar_sets({"delta", "postgres"}))))
    chosen = STARTUP | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
    }
    options = [word for name, value in chosen.items() for word in ("--conf", f"{name}={value}")]
    with ExitStack() as stack:
        server = (
            "--class",
            "org.apache.spark.sql.connect.service.SparkConnectServer",
            "--driver-class-path",
            jars,
            *options,
            "spark-internal",
        )
        spark_server(stack, books.folder / "server", port, "spark-submit", "--master", "local[2]", *server)
        outcome = finished(
            books.start_tieout(
                "daily", "--date", "2026-08-10", "--strategy", "rows", SPARK_REMOTE=f"sc://127.0.0.1:{port}"
            )
        )
    assert outcome.code == 3, outcome.err
    assert books.classes(outcome) == [*FOUND, ("9", "period_shift")]


@pytest.mark.timeout(900)
@pytest.mark.jvm
@pytest.mark.sweep
def test_the_core_suite_passes_on_spark_3_5(tmp_path):
    older = spark_3_5()
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(older), os.environ.get("PYTHONPATH", "")]),
        "SPARK_HOME": str(older / "pyspark"),
    }
    for inherited in [name for name in environment if name.startswith(("PYTEST_", "TIEOUT_SNOWFLAKE_"))]:
        del environment[inherited]
    version = subprocess.check_output(
        [sys.executable, "-c", "import pyspark; print(pyspark.__version__)"], env=environment, text=True
    )
    assert version.startswith("3.5.")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-m",
        "core and jvm",
        "--quiet",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path,
    ]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-9000:]
