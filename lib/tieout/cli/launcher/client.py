"""Client mode and local mode: the driver is a process on this machine."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tieout.cli.launcher.spark_options import SparkOptions
from tieout.errors import RunError


def run_as_client(options: SparkOptions, job: str, arguments: list[str], scratch: Path) -> int:
    """spark-submit merges the job's two streams, and has exit codes of its own. So both travel through files."""
    result, pid, code = (scratch / name for name in ("result", "pid", "exit"))
    result.touch()
    options.settings["spark.pyspark.driver.python"] = sys.executable
    files = {"TIEOUT_RESULT_FILE": str(result), "TIEOUT_PID_FILE": str(pid), "TIEOUT_EXIT_FILE": str(code)}
    submit = subprocess.Popen(options.command_line(job, arguments), stdout=sys.stderr, env=os.environ | files)

    def pass_on(*_: object) -> None:
        """Send the signal to the job, and not to its JVM, so that the job ends its queries and seals an error."""
        with suppress(ProcessLookupError):
            os.kill(int((pid.exists() and pid.read_text()) or submit.pid), signal.SIGTERM)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, pass_on)
    status = submit.wait()
    if not (code.exists() and code.read_text()):
        raise RunError(f"the job ended without a result: spark-submit exited {status}")
    with result.open("rb") as file:
        shutil.copyfileobj(file, sys.stdout.buffer)
    return int(code.read_text())
