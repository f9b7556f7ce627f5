"""The arguments and exit codes that commands share."""

from collections.abc import Iterable
from datetime import date
from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer

from tieout.errors import ControlError, EvidenceError
from tieout.model.environment import Environment
from tieout.model.period import Period, parse_day
from tieout.model.verdict import EngineName, Status, Strategy, Validity


class Exit(IntEnum):
    PASSED = 0
    UNFINISHED = 1
    USAGE = 2
    FAILED = 3


MEANINGS = {
    Exit.PASSED: "passed",
    Exit.UNFINISHED: "could not finish",
    Exit.USAGE: "wrong usage or control",
    Exit.FAILED: "the data or the evidence failed its check",
}
KEY_FORM = """A key of several columns is a JSON list, as '["7","EUR"]'."""
VALIDITY_EXITS = {Validity.VALID: Exit.PASSED, Validity.INVALID: Exit.FAILED, Validity.COULD_NOT_CHECK: Exit.UNFINISHED}

ControlFile = Annotated[
    str, typer.Argument(metavar="CONTROL", help="A control's or a project's file: a path or s3://…", show_default=False)
]
Select = Annotated[
    list[str] | None, typer.Option(metavar="ID|TAG", help="In a project, only these controls; may be repeated.")
]
Jobs = Annotated[int | None, typer.Option(min=1, max=64, help="In a project, the most controls that run at once.")]
SourceTable = Annotated[str | None, typer.Option(metavar="SCHEMA.TABLE")]
TargetTable = Annotated[str | None, typer.Option(metavar="SCHEMA.TABLE", help="By default as the source's.")]
KeyColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--key",
        metavar="COLUMN",
        help="The source's key, if it is not found. Of two columns: --key order_id --key line",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]
Quarter = Annotated[str | None, typer.Option(metavar="2026Q3", help="A calendar quarter.")]
Day = Annotated[str | None, typer.Option(metavar="DATE", help="By default the last closed day.")]
From = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first day.")]
To = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day, included.")]
By = Annotated[
    str | None, typer.Option("--by", metavar="NAME", help="Who signs. On AWS it is the STS identity instead.")
]
SignWith = Annotated[
    Path | None,
    typer.Option(metavar="NAME.pem", exists=True, dir_okay=False, help="Your own key, from `tieout keygen`."),
]
StrategyOption = Annotated[Strategy, typer.Option(help="Read every row, or only those whose fingerprints differ.")]
EngineOption = Annotated[
    EngineName, typer.Option(envvar="TIEOUT_ENGINE", help="What joins the rows. Embedded needs no Java.")
]
Attempt = Annotated[
    str | None,
    typer.Option(
        metavar="TOKEN", envvar="TIEOUT_ATTEMPT", help="The same for a scheduler's retries: they then give one verdict."
    ),
]
Month = Annotated[str | None, typer.Option(metavar="2026-09")]


def environment(context: typer.Context) -> Environment:
    found: Environment = context.obj
    return found


def span(quarter: str | None, first: str | None, last: str | None, zone: str) -> Period | None:
    if quarter and (first or last):
        raise ControlError("give --quarter, or --from and --to, not both")
    if (first is None) != (last is None):
        raise ControlError("give both --from and --to")
    if quarter is not None:
        return Period.quarter(quarter, zone)
    return None if first is None or last is None else Period.between(parse_day(first), parse_day(last), zone)


def audited(quarter: str | None, month: str | None) -> str | None:
    """The label of the quarter or the month that is given."""
    if quarter is not None and month is not None:
        raise ControlError("give --quarter or --month, not both")
    if month is not None:
        return Period.month(month, "UTC").label
    return None if quarter is None else Period.quarter(quarter, "UTC").label


def days(quarter: str | None, first: str | None, last: str | None) -> tuple[date | None, date | None]:
    """The first and the last day that are asked about. Either may be open."""
    if (quarter is not None or (first and last)) and (period := span(quarter, first, last, "UTC")):
        return period.first, period.last
    return day_or_none(first), day_or_none(last)


def day_or_none(text: str | None) -> date | None:
    return None if text is None else parse_day(text)


def text_given(value: str | None, option: str) -> str:
    if not value or not value.strip():
        raise ControlError(f"give {option}")
    return value


def exit_for_error(error: BaseException) -> Exit:
    if isinstance(error, ControlError):
        return Exit.USAGE
    return Exit.FAILED if isinstance(error, EvidenceError) else Exit.UNFINISHED


def exit_for(statuses: Iterable[Status]) -> Exit:
    """The exit code of these runs. An error outranks a failure, so that a scheduler comes back for the periods
    that have no verdict."""
    found = set(statuses)
    return (
        Exit.UNFINISHED
        if Status.ERROR in found or not found
        else Exit.PASSED
        if found == {Status.PASS}
        else Exit.FAILED
    )
