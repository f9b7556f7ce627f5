"""The commands that read the two sides."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tieout.cli import options as o
from tieout.cli import projects
from tieout.cli.console import log, print_json, say
from tieout.cli.selected import SelectedControls
from tieout.cli.show import log_error, show_readiness, show_run, show_stream
from tieout.errors import ControlError
from tieout.model.calendar import Calendar
from tieout.model.verdict import EngineName, RunKind, Strategy

if TYPE_CHECKING:
    from tieout.report.result import RunResult
    from tieout.schedule.runner import Runner

commands = typer.Typer()


def _finish(result: "RunResult", origin: str, as_json: bool) -> o.Exit:
    if as_json:
        print_json(result)
    else:
        show_run(result, origin)
    log_error(result)
    return o.exit_for([result.status])


@commands.command()
def check(
    context: typer.Context,
    control: o.ControlFile,
    select: o.Select = None,
    engine: o.EngineOption = EngineName.AUTO,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Try each thing that a run needs, and print the plan and its SQL. Leaves no record, and pages nobody."""
    from tieout.onboarding.check import preflight_of

    chosen = SelectedControls(context, control, select)
    if chosen.is_project and (as_json or not select or len(chosen.members) > 1):
        return projects.check(chosen, engine, as_json)
    preflight = preflight_of(chosen.project.only().control(), chosen.environment, engine)
    readiness = preflight.readiness
    print_json(readiness) if as_json else show_readiness(readiness, preflight.plan)
    if problem := preflight.problem:
        log.error("%s", problem)
        return o.exit_for_error(problem)
    return o.Exit.PASSED


@commands.command()
def daily(
    context: typer.Context,
    control: o.ControlFile,
    date: o.Day = None,
    hour: Annotated[int | None, typer.Option(help="One hour of that day, 0 to 23.")] = None,
    first: o.From = None,
    last: o.To = None,
    emptied: Annotated[
        bool, typer.Option("--emptied", help="All of that day's rows were rightly deleted from a side's files.")
    ] = False,
    strategy: o.StrategyOption = Strategy.AUTO,
    select: o.Select = None,
    jobs: o.Jobs = None,
    engine: o.EngineOption = EngineName.AUTO,
    attempt: o.Attempt = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Check one day's count, sum, distribution and rows; with --from and --to, each day in turn.

    A control with no `period` is checked whole.
    """
    from tieout.run.request import Request

    chosen, backfill = SelectedControls(context, control, select), o.span(None, first, last, "UTC")
    moment = chosen.environment.clock()
    request = Request(RunKind.DAILY, None, strategy, may_be_empty=emptied, is_emptied=emptied, attempt=attempt)
    if emptied and (date is None or hour is not None or (chosen.is_project and len(chosen.members) > 1)):
        raise ControlError("--emptied is for one whole day of one control: give --date, and in a project --select")
    if backfill and (date or hour is not None):
        raise ControlError("--from and --to take no --date or --hour")
    Calendar().day(date, moment, hour)  # a wrong date is the command's fault, and not each control's

    def runs(runner: "Runner") -> Iterator["RunResult"]:
        if backfill:
            yield from runner.each_day(request, backfill)
        else:
            dated = runner.control.period or hour is not None
            yield runner.run(
                replace(request, period=runner.control.calendar.day(date, moment, hour) if dated else None)
            )

    if chosen.is_project:
        return projects.run(chosen, RunKind.DAILY, runs, engine, jobs, as_json)
    if backfill is None:
        return _finish(next(runs(chosen.runner(engine))), chosen.members[0].origin, as_json)
    results = []
    for result in runs(chosen.runner(engine)):
        results.append(result)
        log_error(result)
        if not as_json:
            show_run(result, chosen.members[0].origin)
            say()
    if as_json:
        print_json(results)
    return o.exit_for(result.status for result in results)


@commands.command()
def full(
    context: typer.Context,
    control: o.ControlFile,
    quarter: o.Quarter = None,
    first: o.From = None,
    last: o.To = None,
    strategy: o.StrategyOption = Strategy.AUTO,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ignore the chunks that a killed attempt finished.")] = False,
    select: o.Select = None,
    jobs: o.Jobs = None,
    engine: o.EngineOption = EngineName.AUTO,
    attempt: o.Attempt = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Compare every row of a quarter, a range of days, or the whole table."""
    from tieout.run.request import Request

    chosen = SelectedControls(context, control, select)
    o.span(quarter, first, last, "UTC")  # a wrong range is the command's fault, and not each control's

    def run(runner: "Runner") -> "RunResult":
        whole = chosen.is_project and not runner.control.period
        period = None if whole else o.span(quarter, first, last, runner.control.timezone)
        return runner.run(Request(RunKind.FULL, period, strategy, attempt=attempt, fresh=fresh))

    if chosen.is_project:
        return projects.run(chosen, RunKind.FULL, lambda runner: [run(runner)], engine, jobs, as_json)
    return _finish(run(chosen.runner(engine)), chosen.members[0].origin, as_json)


@commands.command()
def rerun(
    context: typer.Context,
    control: o.ControlFile,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="The run to check again.")],
    reason: Annotated[str, typer.Option(help="Why; it goes into the evidence.")],
    whole: Annotated[bool, typer.Option("--all", help="Its whole period, which this run can then pass.")] = False,
    keys: Annotated[
        list[str] | None, typer.Option("--key", help=f"Only this key; may be repeated. {o.KEY_FORM}")
    ] = None,
    keys_file: Annotated[
        Path | None, typer.Option("--keys", dir_okay=False, help="Only this file's keys, one a line.")
    ] = None,
    segment: Annotated[str | None, typer.Option(help="Only this segment, as reports name it.")] = None,
    emptied: Annotated[
        bool, typer.Option("--emptied", help="Its wrong rows were rightly deleted from a side's files.")
    ] = False,
    strategy: o.StrategyOption = Strategy.AUTO,
    select: o.Select = None,
    engine: o.EngineOption = EngineName.AUTO,
    attempt: o.Attempt = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Check again what a run found wrong. The earlier run stays as it is."""
    from tieout.run.request import Request
    from tieout.schedule.rerun import rerun as check_again

    named = [*(keys or ()), *(_keys_in(keys_file) if keys_file else ())]
    why = o.text_given(reason, "--reason")
    request = Request(RunKind.RERUN, None, strategy, is_emptied=emptied, rerun_of=run_id, reason=why, attempt=attempt)
    runner = SelectedControls(context, control, select).runner(engine)
    return _finish(
        check_again(runner, request, whole=whole, keys=named, segment=segment), runner.control.origin, as_json
    )


@commands.command()
def stream(
    context: typer.Context,
    control: o.ControlFile,
    length: Annotated[
        str | None, typer.Option("--for", metavar="8h", help="Stop after this long. By default it runs until a signal.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard the checkpoint. The evidence stays.")] = False,
    select: o.Select = None,
    engine: o.EngineOption = EngineName.AUTO,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Check each key that changes, from Kafka, and raise what stays different beyond the grace window."""
    from tieout.run.loading import spark_for
    from tieout.runtime.spark import find_spark

    settings = SelectedControls(context, control, select).control()
    if engine is EngineName.EMBEDDED:
        raise ControlError("a stream runs only on Spark: give `--engine spark`")
    find_spark()
    from tieout.stream.follower import Stream
    from tieout.stream.rules import check_streamable, seconds_to_run

    wanted = math.inf if length is None else seconds_to_run(check_streamable(settings), length)
    following = Stream(settings, spark_for(settings, kafka=True), o.environment(context))
    result = following.run(lambda: following.has_run_for(wanted), fresh=fresh)
    print_json(result) if as_json else show_stream(result)
    return o.exit_for([result.status])


def _keys_in(file: Path) -> list[str]:
    from tieout.runtime.parcel import as_typed, here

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
