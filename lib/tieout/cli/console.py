"""Standard output holds the result and nothing else; logs and progress go to standard error."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tieout.model.period import WHOLE_TABLE, stamp
from tieout.model.progress import WORKING_ON, Progress
from tieout.model.record import Record
from tieout.model.secrets import scrub

log = logging.getLogger("tieout")
_LOG_EVERY_SECONDS = 10
_WIDTH_IN_A_PIPE = 200
_CONTROL_CHARACTERS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160)) if chr(code) != "\n"}
_STYLES = {
    **dict.fromkeys(("pass", "passed", "ready", "valid", "resolved", "healed", "closed", "caught"), "green"),
    **dict.fromkeys(("fail", "failed", "invalid", "open", "missed", "unapproved"), "bold red"),
    **dict.fromkeys(
        ("warn", "error", "missing", "could_not_check", "unchecked", "accepted", "awaits approval"), "yellow"
    ),
}


@cache
def _result_stream() -> TextIO | None:
    """The file that spark-submit.sh names for the result, since spark-submit merges a job's two streams."""
    path = os.environ.get("TIEOUT_RESULT_FILE")
    return open(path, "a", encoding="utf-8", buffering=1) if path else None  # noqa: PTH123 - open until exit


def out() -> Console:
    file = _result_stream() or sys.stdout
    return Console(
        file=file, markup=False, highlight=False, emoji=False, width=None if file.isatty() else _WIDTH_IN_A_PIPE
    )


def say(*parts: str | Text) -> None:
    """Prints one line of the result. Data can hold escape sequences, which are spelt out."""
    out().print(
        *(part if isinstance(part, Text) else part.translate(_CONTROL_CHARACTERS) for part in parts), soft_wrap=True
    )


def word(status: str, *, loud: bool = False) -> Text:
    """A status in its colour."""
    return Text(status.upper() if loud else str(status), style=_STYLES.get(status, ""))


def print_json(value: Record | Mapping[str, object] | Iterable[Record | Mapping[str, object]]) -> None:
    file = _result_stream() or sys.stdout
    if isinstance(value, Record | Mapping):
        file.write(json.dumps(value, indent=2, default=Record.document) + "\n")
        return
    # The first item is fetched before anything is written, so that an error can still be the only document.
    separator = "[\n"
    for item in value:
        file.write(separator + json.dumps(item, default=Record.document))
        separator = ",\n"
    file.write("[]\n" if separator == "[\n" else "\n]\n")


def print_table(columns: Mapping[str, str], rows: Iterable[Mapping[str, object]], right: Sequence[str] = ()) -> None:
    """`columns` maps each field to its heading."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name, heading in columns.items():
        table.add_column(heading, justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        cells = (_cell(row.get(name)) for name in columns)
        table.add_row(*(word(cell.translate(_CONTROL_CHARACTERS)) for cell in cells))
    out().print(table)


def _cell(value: object) -> str:
    return "" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)


def print_records(rows: Iterable[Record], names: str, as_json: bool, empty: str) -> None:
    """Prints the records as JSON, or as a table of those of the named fields that any of them fills."""
    if as_json:
        print_json(rows)
    elif shown := [row.document() for row in rows]:
        filled = [name for name in names.split() if any(row.get(name) is not None for row in shown)]
        print_table({name: name.replace("_", " ") for name in filled}, shown)
    else:
        say(empty)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message, level = scrub(super().format(record)), record.levelname.lower()
        message = f"{control}: {message}" if (control := WORKING_ON.get()) else message
        moment = datetime.fromtimestamp(record.created, UTC)
        if self._as_json:
            return json.dumps({"time": stamp(moment), "level": level, "logger": record.name, "message": message})
        prefix = f"{level}:" if record.levelno >= logging.WARNING else f"{moment:%H:%M:%S}"
        return f"{prefix} {message.translate(_CONTROL_CHARACTERS)}"


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)  # looked up each time: a progress bar swaps it


def start_logging(*, as_json: bool, verbose: bool) -> None:
    handler = _Handler()
    handler.setFormatter(_Formatter(as_json))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    # Libraries' own messages are not scrubbed; their failures arrive as tieout's errors.
    logging.getLogger().addHandler(logging.NullHandler())


class _LogLines(Progress):
    def start(self, label: str, total_rows: int) -> None:
        self._label, self._total = label, total_rows
        self._started = self._said = time.monotonic()
        log.info("%s: comparing about %s rows", "the whole table" if label == WHOLE_TABLE else label, f"{total_rows:,}")

    def reach(self, rows: int) -> None:
        if rows and (now := time.monotonic()) - self._said >= _LOG_EVERY_SECONDS:
            self._said, rate = now, rows / (now - self._started)
            left = timedelta(seconds=round(max(self._total - rows, 0) / rate))
            log.info("%s: %s rows, %s a second, %s left", self._label, f"{rows:,}", f"{rate:,.0f}", left)


class _Bar(Progress):
    def start(self, label: str, total_rows: int) -> None:
        from rich import progress as bars

        self._started = time.monotonic()
        self._bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.TextColumn("{task.completed:,.0f} of {task.total:,.0f} rows, {task.fields[rate]:,.0f} a second"),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            speed_estimate_period=3600,
        )
        self._task = self._bar.add_task(label, total=total_rows, rate=0)
        self._bar.update(self._task, advance=1e-9)  # a first sample, so that one finished chunk gives a time left
        self._bar.start()

    def reach(self, rows: int) -> None:
        total = max(rows, self._bar.tasks[0].total or 0)
        self._bar.update(self._task, completed=rows, total=total, rate=rows / (time.monotonic() - self._started))

    def finish(self) -> None:
        self._bar.stop()


def progress() -> Progress:
    return _Bar() if sys.stderr.isatty() else _LogLines()
