"""Real services, started once each and only by the tests that need them. One that cannot start fails its tests."""

import gc
import os
import re
import socket
import subprocess
import sys

import pytest
import trustme
from filelock import FileLock
from hypothesis import HealthCheck, settings

from support import authority as authorities
from support import changes, cloud_stand_ins, databases, environments, mysql_servers, s3_server, snowflake_stand_in
from support import pagers as pager_servers
from support.kinds import tables_of
from support.lab import QUICK_JVM, ROOT, Lab, spark_environment
from support.listeners import listening
from support.memory import Memory
from support.projects import Shop
from tieout.demo.servers import OFFLINE
from tieout.run.jars import jar_sets
from tieout.runtime.spark import local_settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    OFFLINE | QUICK_JVM,
    TIEOUT_MEMORY="2g",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing-secret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # until a fixture names its server, so that nothing can reach AWS
    TIEOUT_SIGNED_BY="runner",
)
if "TIEOUT_LIVE_SNOWFLAKE_ACCOUNT" not in os.environ:
    os.environ.setdefault("TIEOUT_SNOWFLAKE_CONNECTOR", environments.served_snowflake_connector())


_JAVA = {"spark", "broker", "release", "yarn"}
_SERVERS = {"postgres", "_seaweed", "snowflake", "_moto", "browser", "mysql", "mariadb", "my"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put each test in its tier, by the fixtures that it uses."""
    for item in items:
        used = set(item.fixturenames)
        if used & _JAVA:
            item.add_marker(pytest.mark.jvm)
        if used & _SERVERS or item.get_closest_marker("jvm") or ("lab" in used and not _is_in_memory(item)):
            item.add_marker(pytest.mark.slow)
        if (usual := item.get_closest_marker("by_default")) and not re.search(usual.args[0], item.callspec.id):
            item.add_marker(pytest.mark.sweep)


def pytest_collection_finish():
    """Spare the garbage collector the libraries that are loaded, which took it a tenth of each test."""
    gc.freeze()
    gc.set_threshold(50_000)


def _is_in_memory(item):
    return item.get_closest_marker("in_memory") and not item.get_closest_marker("jvm")


@pytest.fixture(autouse=True)
def _no_java_without_the_marker(request, monkeypatch):
    """Java refuses to start with an option that it does not know, so the quick loop cannot grow slow unnoticed."""
    if not request.node.get_closest_marker("jvm"):
        monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:+ThisTestNeedsTheJvmMarker")


@pytest.fixture(autouse=True)
def _spark_where_it_is_asked_for(request, monkeypatch):
    if {"spark", "yarn"} & set(request.fixturenames):
        monkeypatch.setenv("TIEOUT_ENGINE", "spark")
    else:
        monkeypatch.delenv("TIEOUT_ENGINE", raising=False)


@pytest.fixture(params=["embedded", pytest.param("spark", marks=pytest.mark.jvm)])
def engine(request, monkeypatch):
    """The test runs once on each engine."""
    if request.param == "spark":
        request.getfixturevalue("spark")
    monkeypatch.setenv("TIEOUT_ENGINE", request.param)
    return request.param


@pytest.fixture(scope="session")
def postgres():
    with databases.serving() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with mysql_servers.serving("mysql") as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with mysql_servers.serving("mariadb") as server:
        yield server


@pytest.fixture(params=["mysql", "mariadb"])
def my(request):
    """The test runs once on each of the two servers."""
    return mysql_servers.MySqlTables(request.getfixturevalue(request.param))


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """What scripts/pack-environment.sh builds: once, for all the test processes."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "release"
    with FileLock(f"{folder}.lock"):
        if not (folder / "reconcile.py").exists():
            environment = os.environ | spark_environment() | {"PYTHON": sys.executable}
            subprocess.run([ROOT / "scripts" / "pack-environment.sh", folder], env=environment, check=True)
    return folder


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Its JVM is in New York, and its session far from tieout's settings: no verdict may depend on either."""
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    chosen = local_settings(jar_sets(environments.JARS))
    java = " -Duser.timezone=America/New_York"
    if "TIEOUT_LIVE_SNOWFLAKE_ACCOUNT" not in os.environ:
        # No other name resolves, so no driver can send telemetry anywhere.
        (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        java += f" -Djdk.net.hosts.file={folder / 'hosts'}"
    chosen["spark.driver.extraJavaOptions"] += java
    chosen |= {
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.ansi.enabled": "false",
        # These only save time, in the many small jobs of a test and in the Delta tables that it sets up.
        "spark.broadcast.compress": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "spark.hadoop.fs.s3a.access.key": os.environ["AWS_ACCESS_KEY_ID"],
        "spark.hadoop.fs.s3a.secret.key": os.environ["AWS_SECRET_ACCESS_KEY"],
    }
    session = SparkSession.builder.config(map=chosen).getOrCreate()
    _drop_unused_hadoop_settings(session)
    yield session
    session.stop()


def _drop_unused_hadoop_settings(session):
    """Each task is sent all of them, each compressed by itself. Two thirds are for services that local mode lacks."""
    settings = session.sparkContext._jsc.hadoopConfiguration()
    unused = r"^(yarn|ipc|ha|mapreduce.jobhistory|hadoop.(http|registry|security.(group|kms))|fs.(azure|viewfs))[.]"
    for name in list(settings.getValByRegex(unused)):
        settings.unset(name)


@pytest.fixture(scope="session")
def _seaweed():
    with s3_server.seaweedfs() as endpoint:
        yield endpoint


@pytest.fixture
def s3(_seaweed, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", _seaweed)
    return s3_server.Buckets(_seaweed)


@pytest.fixture(scope="session")
def snowflake():
    return snowflake_stand_in.start()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with changes.serving(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def lab(request, tmp_path, capsys):
    """On a real PostgreSQL. With the marker `in_memory`, and no Spark, its databases and evidence are in memory."""
    if _is_in_memory(request.node):
        with Memory().serving() as memory:
            yield Lab(memory.server, tmp_path, capsys, memory)
    else:
        yield (lab := Lab(request.getfixturevalue("postgres"), tmp_path, capsys))
        lab.source.drop_all()
        lab.target.drop_all()


@pytest.fixture
def spark_lab(lab, spark):
    return lab


@pytest.fixture
def either_lab(lab, engine):
    return lab


@pytest.fixture(scope="session")
def cockroach(postgres):
    with cloud_stand_ins.cockroach(postgres) as login:
        yield login


@pytest.fixture(scope="session")
def bigquery():
    with cloud_stand_ins.serving(cloud_stand_ins.BigQuery()) as server:
        yield server


@pytest.fixture(scope="session")
def databricks(spark, tmp_path_factory):
    with cloud_stand_ins.serving(cloud_stand_ins.Databricks(spark, tmp_path_factory.mktemp("databricks"))) as server:
        yield server


@pytest.fixture
def tables(request, postgres, tmp_path):
    """Makes tables of the kind that the test's `kind` parameter names."""
    made = tables_of(request.getfixturevalue("kind"), request.getfixturevalue, tmp_path)
    yield made
    getattr(made, "drop_all", list)()


@pytest.fixture
def pagers(tmp_path_factory, monkeypatch):
    authority, file = trustme.CA(), tmp_path_factory.mktemp("tls") / "ca.pem"
    authority.cert_pem.write_to_path(file)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(file))
    with pager_servers.serving(authority) as server:
        yield server


@pytest.fixture(scope="session")
def _moto():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def aws(_moto, monkeypatch):
    """moto stands in for KMS, STS and Secrets Manager."""
    import boto3

    for service in ("KMS", "STS", "SECRETS_MANAGER"):
        monkeypatch.setenv(f"AWS_ENDPOINT_URL_{service}", _moto)
    return boto3.Session().client


@pytest.fixture
def shop(lab):
    """A project of three small controls, which agree: two with days, and one without."""
    return Shop(lab)


@pytest.fixture
def authority(tmp_path_factory):
    with authorities.serving(tmp_path_factory.mktemp("authority")) as server:
        yield server


@pytest.fixture
def listeners():
    with listening() as servers:
        yield servers


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = environments.chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def books(lab):
    """Three equal days, which fingerprints settle."""
    query = (
        "SELECT id, id * 1.25 AS amount, DATE '2026-08-10' + id % 3 AS day, "
        "'p' || id AS payee FROM generate_series(1, 90) id"
    )
    lab.control(lab.source.select(query), lab.target.select(query), amount="amount", period="day")
    lab.day = lambda day, *options, expect=0: lab("daily", "--date", f"2026-08-{day}", *options, expect=expect)
    lab.in_target = lambda statement: lab.target.sql(statement.format(lab.settings["target"]["table"]))
    return lab
