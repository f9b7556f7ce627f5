"""A throwaway Kafka broker (KRaft) and Debezium on loopback, started from their Maven jars."""

import base64
import json
import signal
import subprocess
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import javaproperties
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]
from filelock import FileLock

from tieout.demo.servers import Postgres, free_port, serving
from tieout.errors import RunError
from tieout.runtime.programs import cache_folder, java_home
from tieout.runtime.spark import find_spark

_KAFKA, _DEBEZIUM = "4.3.1", "3.7.1.Final"
_LOGGER = "org.slf4j:slf4j-simple:1.7.36"
_JARS = {
    f"kafka-{_KAFKA}": [f"org.apache.kafka:kafka_2.13:{_KAFKA}", _LOGGER],
    f"debezium-{_DEBEZIUM}": [
        f"org.apache.kafka:connect-runtime:{_KAFKA}",
        f"io.debezium:debezium-connector-postgres:{_DEBEZIUM}",
        _LOGGER,
    ],
}
_SMALL_JVM = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
)


@dataclass(frozen=True)
class Kafka:
    address: str

    @property
    def client_settings(self) -> dict[str, str | int | float | bool]:
        return {"bootstrap.servers": self.address, "enable.metrics.push": False, "log_level": 0}

    def create_topic(self, name: str, partitions: int = 2) -> None:
        admin = AdminClient(self.client_settings)
        admin.create_topics([NewTopic(name, partitions, 1)], request_timeout=30)[name].result()


def java_command(program: str) -> list[str]:
    name = next(name for name in _JARS if name.startswith(program))
    return java_with(name, _JARS[name])


def java_with(name: str, coordinates: list[str]) -> list[str]:
    """A small JVM with these jars and their dependencies, which are fetched once. Its class path comes last."""
    folder = cache_folder() / name
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            folder.mkdir(exist_ok=True)
            find_spark().fetch(coordinates, folder, transitive=True)
            (folder / ".complete").touch()
    return [str(java_home() / "bin" / "java"), *_SMALL_JVM, "-cp", f"{folder}/*"]


def _properties(file: Path, settings: Mapping[str, object]) -> str:
    file.write_text(javaproperties.dumps({name: str(value) for name, value in settings.items()}))
    return str(file)


@contextmanager
def throwaway_kafka(listeners: str = "", settings: Mapping[str, str] | None = None) -> Iterator[Kafka]:
    """`listeners` are further ones, as Kafka's setting of that name spells them."""
    java, kafka, controller = java_command("kafka"), Kafka(f"127.0.0.1:{free_port()}"), f"127.0.0.1:{free_port()}"
    brokers = ",".join(filter(None, (f"PLAINTEXT://{kafka.address}", listeners)))
    with tempfile.TemporaryDirectory(prefix="tieout-kafka-") as name:
        folder = Path(name)
        chosen = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{brokers},CONTROLLER://{controller}",
            "advertised.listeners": brokers,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "log.dirs": folder / "data",
            "log.cleaner.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            **(settings or {}),
        }
        file = _properties(folder / "server.properties", chosen)
        cluster = base64.urlsafe_b64encode(b"k" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        formatting = [*java, "kafka.tools.StorageTool", "format", "--cluster-id", cluster, "--config", file]
        done = subprocess.run(formatting, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RunError(f"could not format Kafka's folder: {done.stdout}{done.stderr[-1500:]}")

        def ready() -> None:
            AdminClient(kafka.client_settings).list_topics(timeout=1).brokers[1]

        with serving([*java, "kafka.Kafka", file], folder, ready, signal.SIGKILL):
            yield kafka


@contextmanager
def debezium(
    kafka: Kafka, server: Postgres, database: str, connectors: Mapping[str, Mapping[str, str]]
) -> Iterator[None]:
    """Kafka Connect, with a connector for each topic prefix and its own settings. The block starts once all stream."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="tieout-debezium-") as name:
        folder = Path(name)
        worker = {
            "bootstrap.servers": kafka.address,
            "listeners": f"http://127.0.0.1:{port}",
            "rest.advertised.host.name": "127.0.0.1",
            "offset.storage.file.filename": folder / "offsets",
            "plugin.discovery": "service_load",
            "producer.enable.metrics.push": "false",
            **{f"{part}.converter": "org.apache.kafka.connect.json.JsonConverter" for part in ("key", "value")},
        }
        common = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": server.port,
            "database.user": "tieout",
            "database.password": server.password,
            "database.dbname": database,
            "publication.autocreate.mode": "filtered",
            "poll.interval.ms": 100,
        }
        files = [_properties(folder / "worker.properties", worker)]
        for prefix, settings in connectors.items():
            named = dict.fromkeys(("name", "topic.prefix", "slot.name", "publication.name"), prefix)
            files.append(_properties(folder / f"{prefix}.properties", {**common, **named, **settings}))

        def ready() -> None:
            for prefix in connectors:
                with build_opener(ProxyHandler({})).open(
                    f"http://127.0.0.1:{port}/connectors/{prefix}/status"
                ) as reply:
                    task = json.load(reply)["tasks"][0]
                streaming = "SELECT 1 FROM pg_replication_slots WHERE slot_name = %s AND active"
                if task["state"] != "RUNNING" or not server.sql(database, streaming, [prefix]):
                    raise RunError(task.get("trace", "not yet"))

        command = [*java_command("debezium"), "org.apache.kafka.connect.cli.ConnectStandalone", *files]
        with serving(command, folder, ready, signal.SIGKILL):
            yield
