"""`python -m tieout.cli.launcher JOB [SPARK OPTION…] -- COMMAND [ARGUMENT…]`."""

import sys
import tempfile
from pathlib import Path

from tieout.cli.app import reported, run
from tieout.cli.console import log
from tieout.cli.launcher.client import run_as_client
from tieout.cli.launcher.cluster import run_on_cluster
from tieout.cli.launcher.command import parsed
from tieout.cli.launcher.spark_options import SparkOptions
from tieout.errors import ControlError


def submit(job: str, words: list[str], arguments: list[str]) -> int:
    command = parsed(arguments)
    if command is None:  # --help, --version or a mistake, none of which needs Spark
        return run(arguments)
    options = SparkOptions(words)
    options.add_what_tieout_needs(command.jars)
    with tempfile.TemporaryDirectory(prefix="tieout-submit-") as scratch:
        if options.cluster_mode and command.needs_this_machine:
            log.info("`%s` works with files here, so it runs in client mode", command.name)
            options.cluster_mode = False
        if not options.cluster_mode:
            return run_as_client(options, job, arguments, Path(scratch))
        if not options.on_yarn:
            raise ControlError("only YARN gives back a result in cluster mode: use --deploy-mode client")
        return run_on_cluster(options, job, command, Path(scratch))


if __name__ == "__main__":
    _, job, *rest = sys.argv
    divide = rest.index("--")
    sys.exit(reported(lambda: submit(job, rest[:divide], rest[divide + 1 :]), rest[divide + 1 :]))
