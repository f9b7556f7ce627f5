"""The commands that read the two sides."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tieout.cli import options as o
from tieout.cli.console import log, print_json, progress, say
from tieout.cli.show import log_error, show_plan, show_run, show_stream
from tieout.control.values import seconds
from tieout.errors import ControlError
from tieout.model.formats import Document
from tieout.model.period import Period, now, parse_day
from tieout.run.loading import load_control
from tieout.run.request import Request
from tieout.runtime.parcel import as_typed, here
from tieout.runtime.spark import find_spark

if TYPE_CHECKING:
    from tieout.run.runner import Runner

commands = typer.Typer()
_MAX_BACKFILL_DAYS = 1000


def runner_for(path: str) -> "Runner":
    from tieout.run.runner import Runner, engine_for

    control = load_control(path)
    return Runner(control, engine_for(control), progress())


def _finish(result: Document, origin: str, as_json: bool) -> o.Exit:
    if as_json:
        print_json(result)
    else:
        show_run(result, origin)
    log_error(result)
    return o.exit_for([result["status"]])


@commands.command()
def check(control: o.ControlFile, as_json: o.AsJson = False) -> o.Exit:
    """Try each thing that a run needs, and print the plan and its SQL. Leaves no record, and pages nobody."""
    from tieout.onboarding.check import Preflight

    preflight = Preflight(load_control(control))
    preflight.run()
    (print_json if as_json else show_plan)(preflight.document())
    if problem := preflight.problem:
        log.error("%s", problem)
        return o.exit_for_error(problem)
    return o.Exit.PASSED


@commands.command()
def daily(
    control: o.ControlFile,
    date: o.Day = None,
    hour: Annotated[int | None, typer.Option(help="One hour of that day, 0 to 23.")] = None,
    first: o.From = None,
    last: o.To = None,
    strategy: o.StrategyOption = o.Strategy.auto,
    attempt: o.Attempt = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Check one day's count, sum, distribution and rows; with --from and --to, each day in turn."""
    runner = runner_for(control)
    zone = runner.control.timezone
    backfill = o.span(None, first, last, zone)
    if backfill is None:
        day = Period.last_closed_day(now(), zone, runner.control.close_out).first if date is None else parse_day(date)
        return _finish(
            runner.run(Request("daily", Period.day(day, zone, hour), strategy.value, attempt=attempt)), control, as_json
        )
    if date or hour is not None or len(backfill.days()) > _MAX_BACKFILL_DAYS:
        raise ControlError(f"--from and --to take at most {_MAX_BACKFILL_DAYS} days, and no --date or --hour")
    results = []
    for day in backfill.days():
        results.append(runner.run(Request("daily", Period.day(day, zone), strategy.value, attempt=attempt)))
        log_error(results[-1])
        if not as_json:
            show_run(results[-1], control)
            say()
        if runner.interrupted:
            break
    if as_json:
        print_json(results)
    return o.exit_for(result["status"] for result in results)


@commands.command()
def full(
    control: o.ControlFile,
    quarter: o.Quarter = None,
    first: o.From = None,
    last: o.To = None,
    strategy: o.StrategyOption = o.Strategy.auto,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ignore the chunks that a killed attempt finished.")] = False,
    attempt: o.Attempt = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Compare every row of a quarter, a range of days, or the whole table."""
    runner = runner_for(control)
    period = o.span(quarter, first, last, runner.control.timezone)
    return _finish(runner.run(Request("full", period, strategy.value, attempt=attempt, fresh=fresh)), control, as_json)


@commands.command()
def rerun(
    control: o.ControlFile,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="The run to check again.")],
    reason: Annotated[str, typer.Option(help="Why; it goes into the evidence.")],
    whole: Annotated[bool, typer.Option("--all", help="Its whole period, which this run can then pass.")] = False,
    keys: Annotated[list[str] | None, typer.Option("--key", help="Only this key; may be repeated.")] = None,
    keys_file: Annotated[
        Path | None, typer.Option("--keys", dir_okay=False, help="Only this file's keys, one a line.")
    ] = None,
    segment: Annotated[str | None, typer.Option(help="Only this segment, as reports name it.")] = None,
    strategy: o.StrategyOption = o.Strategy.auto,
    attempt: o.Attempt = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Check again what a run found wrong. The earlier run stays as it is."""
    from tieout.run.rerun import rerun as check_again

    named = [*(keys or ()), *(_keys_in(keys_file) if keys_file else ())]
    if whole + bool(named) + (segment is not None) > 1:
        raise ControlError("give only one of --all, --key or --keys, and --segment")
    request = Request(
        "rerun", None, strategy.value, rerun_of=run_id, reason=o.text_given(reason, "--reason"), attempt=attempt
    )
    return _finish(
        check_again(runner_for(control), request, whole=whole, keys=named, segment=segment), control, as_json
    )


@commands.command()
def stream(
    control: o.ControlFile,
    length: Annotated[
        str | None, typer.Option("--for", metavar="8h", help="Stop after this long. By default it runs until a signal.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard the checkpoint. The evidence stays.")] = False,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Check each key that changes, from Kafka, and raise what stays different beyond the grace window."""
    settings = load_control(control)
    find_spark()
    from tieout.stream.follower import Stream
    from tieout.stream.rules import check_streamable, shortest_run, stream_engine

    shortest = shortest_run(check_streamable(settings)).total_seconds()
    wanted = None if length is None else float(seconds(length) or 0)
    if wanted is not None and wanted < shortest:
        raise ControlError(f"--for: give a duration of at least {shortest:g}s, or no drift could be confirmed")
    following = Stream(settings, stream_engine(settings))
    result = following.run(lambda: wanted is not None and following.seconds >= wanted, fresh=fresh)
    (print_json if as_json else show_stream)(result)
    return o.exit_for([result["status"]])


def _keys_in(file: Path) -> list[str]:
    try:
        with here(as_typed(file)).open(encoding="utf-8-sig") as stream:
            keys = [line.strip() for line in stream.read(2_000_000).splitlines() if line.strip()]
    except OSError as error:
        raise ControlError(f"--keys: cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise ControlError(f"--keys: {file} is not UTF-8 text") from None
    if not keys:
        raise ControlError(f"--keys: {file} has no keys: write one on each line")
    return keys
