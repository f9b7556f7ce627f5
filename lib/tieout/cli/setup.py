"""The commands that come before the first run."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from tieout.cli import options as o
from tieout.cli.console import print_json, print_table, progress, say, word
from tieout.cli.show import log_error, show_run, show_stream, show_verification
from tieout.errors import ControlError
from tieout.model.record import Record
from tieout.model.verdict import EngineName, Status

if TYPE_CHECKING:
    from tieout.demo.outcome import DemoOutcome
    from tieout.onboarding.init_project import InitialisedProject

commands = typer.Typer()
_R = TypeVar("_R", bound=Record)


@commands.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For the control, the evidence and the report.")] = Path(
        "tieout-demo"
    ),
    rows: Annotated[int, typer.Option(min=1000, max=5_000_000, help="Payouts a day.")] = 100_000,
    stream: Annotated[
        bool, typer.Option("--stream", help="Show the continuous check, with Kafka and Debezium.")
    ] = False,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Start a throwaway PostgreSQL, plant faults, and find them. Needs no cloud account."""
    from tieout.runtime.spark import find_spark

    find_spark()
    if stream:
        from tieout.demo.stream import run_stream_demo

        streamed = run_stream_demo(out)
        return _finish_demo(streamed, partial(show_stream, streamed.run), as_json)
    from tieout.demo.batch import run_demo

    outcome = run_demo(out, rows, progress())
    for run in (outcome.run, *outcome.other_runs):
        log_error(run)

    def show_runs() -> None:
        show_run(outcome.run, outcome.control)
        say()
        for run in outcome.other_runs:
            say(word(run.status), f"{run.period}, on the {run.engine} engine: {run.headline or 'no row differs.'}")

    return _finish_demo(outcome, show_runs, as_json)


def _finish_demo(outcome: "DemoOutcome[_R]", show_its_run: Callable[[], None], as_json: bool) -> o.Exit:
    if as_json:
        print_json(outcome)
    else:
        show_its_run()
        say()
        show_verification(outcome.verification)
        say()
        right = "exactly the planted faults, so each FAIL above is right"
        found = right if outcome.status is Status.PASS else "OTHER faults than it planted"
        say(word(outcome.status, loud=True), f"The demo found {found}.")
        say(f"The report is {outcome.report}")
        if project := outcome.project:
            say(f"Of a project's {project.controls} tables, {len(project.failed)} have faults: see {project.overview}")
        if month := outcome.month_end:
            say(f"A month of two accounts, tied to the bank's balances and closed by two people: {month.report}")
        if bank := outcome.settlement:
            rows = f"{bank.payouts:,} payouts and {bank.lines:,} lines at the bank"
            say(f"Of a month's {rows}, {bank.unmatched} are unmatched: see {bank.report}")
    return o.exit_for([outcome.status])


@commands.command()
def jars(
    control: Annotated[str | None, typer.Argument(metavar="[CONTROL]", help="Only what this control needs.")] = None,
    features: Annotated[
        list[str] | None, typer.Option("--with", help="A type of side, s3 or kafka; may be repeated.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Copy them here, for a cluster with no internet.")
    ] = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Fetch and list the jars for the Spark in SPARK_HOME, or else for the installed PySpark."""
    from tieout.project.members import read_project
    from tieout.run.jars import JAR_SETS, jar_sets
    from tieout.runtime.spark import find_spark

    if unknown := set(features or ()) - set(JAR_SETS):
        raise ControlError(f"--with {min(unknown)}: choose among {', '.join(JAR_SETS)}")
    wanted = {*(features or ()), *(read_project(control).jar_names if control else ())}
    files = find_spark().jars(jar_sets(wanted or JAR_SETS))
    if out:
        out.mkdir(parents=True, exist_ok=True)
        files = [Path(shutil.copy(file, out)) for file in files]
    print_json({"jar": str(file)} for file in files) if as_json else say("\n".join(map(str, files)))
    return o.Exit.PASSED


@commands.command()
def init(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help="The system of record: postgresql://…, snowflake://…, catalog:, or a path."
        ),
    ],
    target: Annotated[str, typer.Option(metavar="ADDRESS", help="The copy under test.")],
    source_table: o.SourceTable = None,
    target_table: o.TargetTable = None,
    key: o.KeyColumns = None,
    source_schema: Annotated[
        str | None, typer.Option(metavar="SCHEMA", help="Write a project for all its tables.")
    ] = None,
    target_schema: Annotated[str | None, typer.Option(metavar="SCHEMA", help="By default as the source's.")] = None,
    dbt: Annotated[
        Path | None, typer.Option(metavar="manifest.json", help="Write a project from dbt's lineage.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.yaml", help="By default control.yaml, or tieout.yaml.")
    ] = None,
    engine: o.EngineOption = EngineName.AUTO,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Look at two tables and write a control to edit; or at two schemas, and write a project."""
    from tieout.onboarding.init import initialise
    from tieout.onboarding.init_project import initialise_project
    from tieout.onboarding.places import first_delta_table

    today, has_tables = o.environment(context).clock().date(), source_schema or dbt or first_delta_table(source)
    if has_tables or target_schema:
        if source_table or target_table or key or not has_tables:
            raise ControlError("for a project, give --source-schema or --dbt, and no table or --key")
        schemas = [source_schema, target_schema or (None if dbt else source_schema)]
        project = initialise_project(out or Path("tieout.yaml"), [source, target], schemas, dbt, engine, today)
        print_json(project) if as_json else _show_project(project)
        return o.Exit.PASSED
    out = out or Path("control.yaml")
    made = initialise(out, [(source, source_table), (target, target_table or source_table)], key or (), engine, today)
    if as_json:
        print_json(made)
        return o.Exit.PASSED
    say(f"Wrote {out}, which compares {made.columns} columns." + (" Confirm these:" if made.proposals else ""))
    for proposal in made.proposals:
        say(f"  {proposal}")
    say(f"Keep these private (.gitignore lists them): {', '.join(made.secrets)}")
    say(
        f"Next: tieout full {out}"
        if made.independent
        else f"Both sides are in one database: give `independence_waiver` in {out}"
    )
    return o.Exit.PASSED


def _show_project(made: "InitialisedProject") -> None:
    say(f"Wrote {made.file}, and {len(made.controls):,} controls. Confirm the lines that they mark as proposals.")
    rows = [each.document() | {"proposals": len(each.proposals)} for each in made.controls]
    print_table({name: name for name in ("file", "source", "target", "proposals")}, rows)
    for control in made.controls:
        if control.not_compared:
            say(
                word("warn"),
                f"{control.file} does not compare {', '.join(control.not_compared)}: the target has nothing like that",
            )
        if control.doubts:
            say(word("warn"), f"{control.file} may have the wrong target: {'; '.join(control.doubts)}")
    for each in made.left_out:
        say(word("warn"), f"the {each.side}'s {each.table} has no control: {each.why}")
    say(f"Keep these private (.gitignore lists them): {', '.join(made.secrets)}")
    waiver = f"Both sides are in one database: give `independence_waiver` in {made.file}"
    say(f"Next: set `starts_on` in {made.file}, and run: tieout daily {made.file}" if made.independent else waiver)
    if any(control.has_period for control in made.controls):
        say(f"That checks yesterday's rows. To check all earlier rows once: tieout full {made.file}")


@commands.command()
def schema() -> o.Exit:
    """Print the control's JSON Schema, for editors."""
    from tieout.onboarding.init import json_schema

    say(json_schema().rstrip())
    return o.Exit.PASSED
