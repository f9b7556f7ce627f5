"""The `tieout` command: the one place where an error becomes an exit code."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from tieout.cli import audit, close, diff, follow_up, matches, privacy, runs, setup, signoffs
from tieout.cli.console import log, print_json, say, start_logging
from tieout.cli.driver import drive
from tieout.cli.options import Exit, exit_for_error
from tieout.model.environment import Environment
from tieout.model.formats import CODE_VERSION
from tieout.runtime.temporary import keep_to_tmpdir

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at the default of 700, collecting takes a fifth of the time to start

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for group in (setup, diff, runs, follow_up, signoffs, matches, close, audit, privacy):
    app.add_typer(group.commands)


class LogFormat(StrEnum):
    text = "text"
    json = "json"


def _version(asked: bool) -> None:
    if asked:
        say(f"tieout {CODE_VERSION}")
        raise typer.Exit


@app.callback()
def tieout(
    log_format: Annotated[LogFormat, typer.Option(envvar="TIEOUT_LOG_FORMAT")] = LogFormat.text,
    verbose: Annotated[bool, typer.Option("--verbose", envvar="TIEOUT_VERBOSE", help="Log tracebacks too.")] = False,
    _: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False,
) -> None:
    """Prove that a warehouse table agrees with its system of record.

    Exit codes: 0 passed, 3 the data or the evidence failed its check, 2 wrong usage or control, 1 could not finish.
    """
    start_logging(as_json=log_format is LogFormat.json, verbose=verbose)


_command = cache(typer.main.get_command)


def run(arguments: Sequence[str], environment: Environment | None = None) -> int:
    """Runs a command line, and returns its exit code."""

    def invoke() -> int:
        # Not typer's own main loop, which gives a signal an exit code outside the contract.
        command = _command(app)
        with command.make_context("tieout", list(arguments) or ["--help"], obj=environment or Environment()) as context:
            return int(command.invoke(context))

    return reported(invoke, arguments)


def reported(work: Callable[[], int], arguments: Sequence[str]) -> int:
    """The exit code of the work, or else of what stopped it, which is then logged."""
    start_logging(as_json=False, verbose=False)
    try:
        keep_to_tmpdir()
        return work()
    except typer.Exit as done:
        return done.exit_code if arguments else Exit.USAGE
    except BrokenPipeError:
        return Exit.UNFINISHED
    except (Exception, KeyboardInterrupt) as error:
        from tieout.connectors.failure import cause_of

        usage = getattr(error, "exit_code", None) == Exit.USAGE
        cause = f"{error.format_message()} See --help." if usage else cause_of(error)  # type: ignore[union-attr]
        log.debug("the command failed", exc_info=error)
        log.error("%s", cause)
        if "--json" in arguments:
            print_json({"status": "error", "error": cause})
        return Exit.USAGE if usage else exit_for_error(error)


def main() -> None:
    """Returns on success and raises SystemExit otherwise, as a Databricks wheel task needs."""
    from tieout.runtime import yarn

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    if pid_file := os.environ.get("TIEOUT_PID_FILE"):  # so that spark-submit.sh can pass a signal on
        Path(pid_file).write_text(str(os.getpid()))
    code = drive(run, sys.argv[1:]) if yarn.is_driver() else run(sys.argv[1:])
    if exit_file := os.environ.get("TIEOUT_EXIT_FILE"):
        Path(exit_file).write_text(str(int(code)))
    gc.freeze()  # or Python would search all its objects for cycles as it ends
    if code:
        sys.exit(code)
