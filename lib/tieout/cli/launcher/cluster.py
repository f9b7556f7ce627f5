"""YARN's cluster mode: the driver is on another machine, and YARN itself tells only success from failure."""

import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from tieout.cli.console import log
from tieout.cli.launcher.command import Command
from tieout.cli.launcher.spark_options import SparkOptions
from tieout.errors import RunError
from tieout.runtime import mailbox as mail
from tieout.runtime.evidence import login_name
from tieout.runtime.mailbox import Mailbox
from tieout.runtime.parcel import VARIABLE, DriverBundle

_PARCEL = "tieout-parcel.json"
_SECONDS_TO_STOP = 120  # a stream first finishes its trigger


def run_on_cluster(options: SparkOptions, job: str, command: Command, scratch: Path) -> int:
    jvm, hadoop = _hadoop(options)
    with ExitStack() as stack:
        mailbox = Mailbox.create(jvm, hadoop, options.settings)
        stack.callback(mailbox.remove)
        files = {str(file): f"tieout-{number}-{_plain(file.name)}" for number, file in enumerate(command.files)}
        for file, name in files.items():
            (scratch / name).touch(0o600)
            shutil.copyfile(file, scratch / name)
        environment = {"TIEOUT_SIGNED_BY": login_name()} | command.environment
        markers = stack.enter_context(_markers(command.local_outputs))
        parcel = DriverBundle(
            command.arguments, str(Path.cwd()), environment, files, markers, mailbox.uri, command.patterns
        )
        parcel.write(scratch / _PARCEL)

        tag = mailbox.uri.rpartition("/")[2]
        options.join("spark.files", *(str(scratch / name) for name in (_PARCEL, *files.values())))
        options.join("spark.yarn.tags", tag)
        options.settings.setdefault("spark.app.name", f"tieout {command.name}")
        options.settings.setdefault("spark.yarn.appMasterEnv.PYSPARK_PYTHON", os.environ["PYSPARK_PYTHON"])
        options.settings |= {
            f"spark.yarn.appMasterEnv.{VARIABLE}": _PARCEL,
            "spark.yarn.submit.waitAppCompletion": "true",
        }
        os.environ.pop("PYSPARK_DRIVER_PYTHON", None)
        # In a session of its own, so that Ctrl-C does not end it before the job has answered.
        submit = subprocess.Popen(options.command_line(job, [command.name]), stdout=sys.stderr, start_new_session=True)
        applications = _Applications(jvm, hadoop, tag)
        try:
            _follow(submit, mailbox, applications)
        finally:
            if submit.poll() is None:  # the job must not read on with nobody waiting for it
                submit.kill()  # first, or it could still hand the application in
                submit.wait()
                applications.kill(even_if_running=True)
        return _outcome(mailbox, submit.wait())


def _plain(name: str) -> str:
    """Spark reads a file's name as part of an address."""
    return "".join(each if each.isascii() and (each.isalnum() or each == ".") else "_" for each in name)


@contextmanager
def _markers(folders: Mapping[str, Path]) -> Iterator[dict[str, str]]:
    markers = {}
    with ExitStack() as stack:
        for setting, folder in folders.items():
            nearest = next(path for path in (folder, *folder.parents) if path.exists())
            with suppress(OSError):  # an auditor may only read
                markers[setting] = stack.enter_context(tempfile.NamedTemporaryFile(dir=nearest, prefix=".tieout-")).name
        yield markers


def _hadoop(options: SparkOptions) -> tuple[Any, Any]:
    """A small JVM with Spark's class path, and in it the cluster's configuration."""
    sys.path[:0] = map(str, (options.spark.home / "python" / "lib").glob("*.zip"))
    from pyspark.java_gateway import launch_gateway

    os.environ["PYSPARK_SUBMIT_ARGS"] = "--master local --deploy-mode client --driver-memory 512m pyspark-shell"
    apart = {"stdout": sys.stderr, "start_new_session": True}  # a scheduler signals the whole process group
    jvm = launch_gateway(popen_kwargs=apart).jvm  # type: ignore[no-untyped-call]
    del os.environ["PYSPARK_SUBMIT_ARGS"]
    hadoop = jvm.org.apache.hadoop.yarn.conf.YarnConfiguration()
    for name, value in options.settings.items():
        if name.startswith("spark.hadoop."):
            hadoop.set(name.removeprefix("spark.hadoop."), value)
    return jvm, hadoop


class _Applications:
    """The application with this tag, once YARN has it."""

    def __init__(self, jvm: Any, hadoop: Any, tag: str) -> None:
        self._jvm, self._hadoop, self._tag = jvm, hadoop, tag

    def kill(self, *, even_if_running: bool) -> bool:
        """Whether none is left."""
        client = self._jvm.org.apache.hadoop.yarn.client.api.YarnClient.createYarnClient()
        client.init(self._hadoop)
        client.start()
        try:
            for report in client.getApplications(None, None, {self._tag}):
                if report.getYarnApplicationState().toString() == "RUNNING" and not even_if_running:
                    return False
                client.killApplication(report.getApplicationId())
        finally:
            client.stop()
        return True


def _follow(submit: "subprocess.Popen[bytes]", mailbox: Mailbox, applications: _Applications) -> None:
    """Shows the driver's log until the application ends. A signal asks the driver to stop as it would here."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    deadline = math.inf
    while submit.poll() is None and time.monotonic() < deadline:
        time.sleep(0.5)
        with suppress(Exception):  # a run does not fail because its progress cannot be shown
            _show(mailbox, mail.LOG)
        if stopping.is_set() and deadline == math.inf:
            log.info("asking the job to stop")
            mailbox.put(mail.STOP, b"")
            running = not applications.kill(even_if_running=False)
            deadline = time.monotonic() + (_SECONDS_TO_STOP if running else 0)


def _show(mailbox: Mailbox, name: str) -> None:
    if (lines := mailbox.get(name)) is not None:
        mailbox.remove(name)
        print(lines.decode(), end="", file=sys.stderr, flush=True)


def _outcome(mailbox: Mailbox, status: int) -> int:
    code = mailbox.get(mail.EXIT)
    for name in (mail.LOG, mail.LAST_LOG):
        _show(mailbox, name)
    if code is None:
        raise RunError(
            f"the job ended without a result: spark-submit exited {status}. `yarn logs` has the driver's log"
        )
    sys.stdout.buffer.write(mailbox.get(mail.RESULT) or b"")
    return int(code)
