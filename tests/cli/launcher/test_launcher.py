"""What spark-submit.sh makes of its options, and that it exits 0 only when a job has said so."""

import os
import re
import sys

import pytest

from support.gates import ROWS, both
from support.lab import ROOT, finished
from tieout.cli.launcher.command import parsed
from tieout.cli.launcher.spark_options import SparkOptions
from tieout.run.jars import jar_sets
from tieout.runtime.parcel import VARIABLE, DriverBundle


@pytest.fixture
def defaults(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ | {"SPARK_CONF_DIR": str(tmp_path)})
    return (tmp_path / "spark-defaults.conf").write_text


@pytest.mark.parametrize(
    ("text", "words", "cluster"),
    [
        ("spark.master yarn\nspark.submit.deployMode=cluster", [], True),
        ("spark.master yarn\n# spark.submit.deployMode cluster", [], False),
        ("spark.submit.deployMode cluster", ["--master=yarn", "--deploy-mode", "client"], False),
        ("", ["--deploy-mode=cluster", "--conf", "spark.submit.deployMode=client", "-c", "spark.master=yarn"], True),
    ],
)
def test_the_mode_is_found_wherever_spark_would_find_it(defaults, text, words, cluster):
    defaults(text)
    options = SparkOptions(words)
    assert (options.on_yarn, options.cluster_mode) == (True, cluster)


def test_the_clusters_own_lists_are_kept_beside_tieouts(defaults):
    defaults(
        "spark.master yarn\nspark.jars a.jar,\\\n  b.jar\nspark.sql.extensions their.Extension\nspark.speculation true"
    )
    options = SparkOptions(["--conf", "spark.executor.extraJavaOptions=-Dtheirs=1"])
    options.add_what_tieout_needs(jar_sets({"postgres"}))
    words = options.command_line("job.py", ["full"])
    assert words[words.index("--jars") + 1].endswith(".jar,a.jar,b.jar")
    last = dict(word.split("=", 1) for word in words if word.startswith("spark."))
    assert last["spark.executor.extraJavaOptions"].endswith("-Duser.timezone=UTC -Dtheirs=1")
    assert last["spark.sql.extensions"] == "io.delta.sql.DeltaSparkSessionExtension,their.Extension"
    assert last["spark.speculation"] == "false"


def test_local_mode_keeps_its_jars_and_catalog_whatever_the_defaults_say(defaults):
    defaults("spark.driver.extraClassPath theirs.jar\nspark.sql.catalog.spark_catalog their.Catalog")
    options = SparkOptions(["--conf", "spark.driver.memory=1g"])
    options.add_what_tieout_needs(jar_sets({"postgres"}))
    assert re.fullmatch(r".*/postgresql-[\d.]+jar:theirs.jar", options.settings["spark.driver.extraClassPath"])
    assert options.settings["spark.sql.catalog.spark_catalog"].endswith("DeltaCatalog")
    assert options.settings["spark.driver.memory"] == "1g"


def test_a_driver_is_sent_what_the_command_names_and_nothing_else(lab, monkeypatch):
    for name in ("secret", "keys.txt", "ca.pem", "unrelated"):
        (lab.folder / name).touch()
    monkeypatch.chdir(lab.folder)
    monkeypatch.setenv("BOOKS_URL", f"postgresql://db/x?sslrootcert={lab.folder}/ca.pem")
    monkeypatch.setenv("UNRELATED", "x")
    source = {"type": "postgres", "url": "${BOOKS_URL}", "password": "${file:secret}", "where": "'$${UNRELATED}' > ''"}
    lab.control(source, {"type": "postgres", "password": "${file:/on/the/nodes}"})
    command = parsed(["--verbose", "rerun", "--reason", "unrelated", "control.yaml", "RUN", "--keys", "keys.txt"])
    assert [file.name for file in command.files] == ["control.yaml", "keys.txt", "secret", "ca.pem"]
    assert ("BOOKS_URL" in command.environment, "UNRELATED" in command.environment) == (True, False)
    assert command.local_outputs == {f"output.{name}": lab.folder / name for name in ("delta", "evidence")}


@pytest.mark.parametrize("why", ["inside the container", "not shared"])
def test_a_driver_refuses_outputs_that_would_be_lost_with_its_node(lab, tmp_path_factory, why):
    both(lab, ROWS.format(3))
    container = lab.folder if why == "inside the container" else tmp_path_factory.mktemp("container")
    environment = dict.fromkeys(("CONTAINER_ID", "SPARK_YARN_STAGING_DIR", "PYSPARK_GATEWAY_PORT"), "1")
    environment["LOCAL_DIRS"] = str(container)
    if why == "not shared":
        DriverBundle([], str(lab.folder), {}, {}, {"output.evidence": "/only/on/the/submitter"}, "").write(
            container / "parcel"
        )
        environment[VARIABLE] = str(container / "parcel")
    command = "import sys; from tieout.cli.app import run; sys.exit(run(sys.argv[1:]))"
    outcome = finished(lab.start(sys.executable, "-c", command, "full", lab.path, **environment))
    assert (outcome.code, "whichever node runs the driver" in outcome.err) == (2, True), outcome.err
    assert not lab.evidence.exists()


@pytest.mark.parametrize(
    ("words", "code", "reason"),
    [
        (["--version"], 1, "without a result"),
        (["--master", "k8s://127.0.0.1:9", "--deploy-mode", "cluster"], 2, "only YARN"),
    ],
)
@pytest.mark.jvm
@pytest.mark.by_default("words1")
def test_a_job_that_never_ran_is_no_pass(lab, words, code, reason):
    both(lab, ROWS.format(3))
    job = lab.start(ROOT / "spark-submit.sh", *words, "--", "full", lab.path, "--json", TIEOUT_PYTHON=sys.executable)
    outcome = finished(job)
    assert (outcome.code, reason in outcome["error"]) == (code, True), outcome.err
