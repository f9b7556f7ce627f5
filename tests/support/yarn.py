"""A real YARN on loopback: a ResourceManager and a NodeManager."""

import os
import signal
import socket
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from py4j.java_gateway import JavaGateway

from support.lab import spark_environment
from tieout.demo.kafka import java_with
from tieout.demo.servers import free_port, serving
from tieout.runtime.spark import find_spark

_JARS = [
    *(f"org.apache.hadoop:hadoop-client-{part}:3.4.2" for part in ("minicluster", "api", "runtime")),
    *(f"org.bouncycastle:{part}-jdk18on:1.78.1" for part in ("bcprov", "bcpkix", "bcutil")),
    "ch.qos.reload4j:reload4j:1.2.22",
    "org.slf4j:slf4j-reload4j:1.7.36",
    "javax.xml.bind:jaxb-api:2.3.1",
    "javax.activation:javax.activation-api:1.2.0",
]
_ADDRESSES = (
    *(f"resourcemanager.{part}address" for part in ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")),
    *(f"nodemanager.{part}address" for part in ("", "localizer.", "webapp.")),
)
# All that a container inherits. It has no AWS login and none of the tests' settings.
_PASSED_ON = ("JAVA_HOME", "JAVA_TOOL_OPTIONS", "SPARK_LOCAL_IP", "AWS_EC2_METADATA_DISABLED", "HADOOP_CONF_DIR")
_LOG = """log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""


def java():
    return java_with("yarn-3.4.2", _JARS)


@dataclass
class Yarn:
    folder: Path
    client: object = None  # a YarnClient: the web services of this build of Hadoop cannot describe an application

    @property
    def environment(self):
        return spark_environment() | dict.fromkeys(("HADOOP_CONF_DIR", "SPARK_CONF_DIR"), str(self.folder / "conf"))

    @property
    def latest(self):
        """What YARN says of the latest application."""
        report = max(self.client.getApplications(), key=lambda each: each.getStartTime())
        return {
            "id": report.getApplicationId().toString(),
            "state": report.getYarnApplicationState().toString(),
            "finalStatus": report.getFinalApplicationStatus().toString(),
            "diagnostics": report.getDiagnostics(),
            "launchTime": report.getLaunchTime(),
            "attempts": report.getCurrentApplicationAttemptId().getAttemptId(),
        }

    def logs(self):
        return [file for file in (self.folder / "logs" / self.latest["id"]).rglob("*") if file.is_file()]

    def processes(self, word=""):
        """Those inside this cluster's containers whose command has the word."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                inside = (process / "cwd").readlink().is_relative_to(self.folder / "local")
                command = (process / "cmdline").read_text()
                found += [int(process.name)] if inside and word in command and "bash" not in command[:20] else []
        return found


def _xml(file, settings):
    entries = (f"<property><name>{k}</name><value>{escape(str(v))}</value></property>" for k, v in settings.items())
    file.write_text(f"<configuration>{''.join(entries)}</configuration>")


def _configure(folder, addresses):
    (conf := folder / "conf").mkdir()
    (conf / "log4j.properties").write_text(_LOG)
    (conf / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    _xml(conf / "core-site.xml", {"fs.defaultFS": "file:///", "hadoop.tmp.dir": folder / "tmp"})
    queues = {"root.queues": "default", "root.default.capacity": 100, "maximum-am-resource-percent": 1}
    _xml(conf / "capacity-scheduler.xml", {f"yarn.scheduler.capacity.{name}": value for name, value in queues.items()})
    settings = addresses | {
        **{
            f"{d}.{name}": "127.0.0.1" for d in ("resourcemanager", "nodemanager") for name in ("hostname", "bind-host")
        },
        "nodemanager.local-dirs": folder / "local",
        "nodemanager.log-dirs": folder / "logs",
        "nodemanager.vmem-check-enabled": "false",
        "nodemanager.pmem-check-enabled": "false",
        "nodemanager.disk-health-checker.enable": "false",
        "nodemanager.resource.memory-mb": 8192,
        "nodemanager.env-whitelist": ",".join(_PASSED_ON),
        "resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
        "scheduler.minimum-allocation-mb": 256,
    }
    _xml(conf / "yarn-site.xml", {f"yarn.{name}": value for name, value in settings.items()})
    # No other name resolves, so nothing in a container can reach beyond this machine.
    spark = {f"{role}.extraJavaOptions": f"-Djdk.net.hosts.file={conf / 'hosts'}" for role in ("driver", "executor")}
    spark |= {
        "yarn.stagingDir": f"file://{folder}/staging",
        "yarn.jars": f"local:{spark_environment()['SPARK_HOME']}/jars/*",
        "yarn.report.interval": "300ms",
        "ui.enabled": "false",
        "sql.shuffle.partitions": 4,
        "executor.instances": 1,
    }
    (conf / "spark-defaults.conf").write_text("".join(f"spark.{name} {value}\n" for name, value in spark.items()))
    return conf


@contextmanager
def cluster(folder):
    addresses = {name: f"127.0.0.1:{free_port()}" for name in _ADDRESSES}
    conf = _configure(folder, addresses)
    yarn = Yarn(folder)
    *command, jars = java()
    path, hosts = f"{conf}{os.pathsep}{jars}", f"-Djdk.net.hosts.file={conf / 'hosts'}"
    command += [path, hosts, "--add-opens=java.base/java.lang=ALL-UNNAMED", f"-Djava.io.tmpdir={folder}"]
    environment = {name: value for name, value in (os.environ | yarn.environment).items() if name in _PASSED_ON}
    port = int(addresses["resourcemanager.address"].rpartition(":")[2])
    daemons = {
        "resourcemanager.ResourceManager": lambda: socket.create_connection(("127.0.0.1", port)).close(),
        "nodemanager.NodeManager": lambda: 1 / yarn.client.getYarnClusterMetrics().getNumActiveNodeManagers(),
    }
    with ExitStack() as stack:
        gateway = JavaGateway.launch_gateway(
            jarpath=str(next((find_spark().home / "jars").glob("py4j-*.jar"))),
            classpath=path,
            javaopts=[hosts, "-Xmx256m"],
            java_path=command[0],
            die_on_exit=True,
        )
        stack.callback(gateway.shutdown)
        hadoop = gateway.jvm.org.apache.hadoop.yarn
        yarn.client = hadoop.client.api.YarnClient.createYarnClient()
        yarn.client.init(hadoop.conf.YarnConfiguration())
        yarn.client.start()
        stack.callback(lambda: [os.kill(pid, signal.SIGKILL) for pid in yarn.processes()])
        for name, ready in daemons.items():
            (own := folder / name).mkdir()
            main = [*command, f"org.apache.hadoop.yarn.server.{name}"]
            stack.enter_context(serving(main, own, ready, signal.SIGKILL, env=environment | {"PATH": os.defpath}))
        yield yarn
