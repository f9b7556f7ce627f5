"""The command that compares two tables with no control."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tieout.cli import options as o
from tieout.cli.console import print_json, print_table, progress, say, word
from tieout.errors import ControlError
from tieout.model.verdict import EngineName

if TYPE_CHECKING:
    from tieout.report.diff import Difference

commands = typer.Typer()


@commands.command()
def diff(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="An address as `init` takes it.")],
    target: Annotated[str, typer.Argument(metavar="TARGET")],
    source_table: o.SourceTable = None,
    target_table: o.TargetTable = None,
    key: o.KeyColumns = None,
    where: Annotated[str | None, typer.Option(metavar="SQL", help="A condition on the rows of both sides.")] = None,
    all_columns: Annotated[
        bool, typer.Option("--all-columns/--shared-columns", help="Fail, or only warn, if the target lacks a column.")
    ] = True,
    rows: Annotated[int, typer.Option(min=0, max=10_000, help="How many of the largest differing rows to show.")] = 10,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.md", dir_okay=False, help="Write the Markdown here too.")
    ] = None,
    work: Annotated[
        str | None, typer.Option(metavar="PLACE", help="On a cluster: a folder or s3://… that executors can write to.")
    ] = None,
    engine: o.EngineOption = EngineName.AUTO,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Compare two tables, with no control file and no evidence. Exits 3 if any row differs."""
    from tieout.onboarding.throwaway import DiffRequest, difference
    from tieout.report.diff import markdown

    if as_markdown and as_json:
        raise ControlError("give --markdown or --json, not both; --out FILE.md goes with either")
    if out:
        out.unlink(missing_ok=True)  # or an earlier pass would be posted after an error
    sides = [(source, source_table), (target, target_table or source_table)]
    found = difference(
        DiffRequest(sides, key or (), where, all_columns, rows, work), engine, o.environment(context), progress()
    )
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(markdown(found) + "\n", encoding="utf-8")
    print_json(found) if as_json else say(markdown(found)) if as_markdown else _show(found)
    return o.exit_for([found.status])


def _show(found: "Difference") -> None:
    say(word(found.status, loud=True), found.verdict)
    say(f"{found.source} against {found.target}, by the key {', '.join(found.key)}")
    for table in found.tables():
        say()
        print_table({name: name for name in table[0]}, table, ("source", "target", "difference", "rows", "net"))
    say()
    for each in found.assumed:
        say(f"Assumed: {each}")
    for each in found.warnings:
        say(word("warn"), each)
