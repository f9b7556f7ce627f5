"""The commands of the days after a run. None needs Spark."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tieout.cli import options as o
from tieout.cli import projects
from tieout.cli.console import log, print_json, print_records, print_table, say
from tieout.cli.selected import SelectedControls
from tieout.cli.show import show_coverage
from tieout.errors import ControlError
from tieout.model.calendar import Calendar
from tieout.model.discrepancy import Cause, Class, ItemState
from tieout.model.period import parse_day
from tieout.model.words import counted

if TYPE_CHECKING:
    from tieout.control.control import Policy
    from tieout.evidence.writer import EvidenceWriter
    from tieout.history.items import Item

commands = typer.Typer()
_SHOWN_ITEMS, _DETAIL_ROWS = 50, 100_000
_STATES = (*ItemState, "all")


@commands.command()
def status(
    context: typer.Context,
    control: o.ControlFile,
    quarter: o.Quarter = None,
    first: o.From = None,
    last: o.To = None,
    prometheus: Annotated[
        Path | None, typer.Option(metavar="FILE.prom", dir_okay=False, help="Write the same facts for monitoring.")
    ] = None,
    select: o.Select = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Show which periods, or a project's controls, are passed, failed or missing. Exits 3 unless all have passed."""
    overview = None
    try:
        chosen, days = SelectedControls(context, control, select), o.days(quarter, first, last)
        if chosen.is_project:
            code, overview = projects.status(chosen, days, as_json)
            return code
        if prometheus:
            from tieout.project.overview import overview_of

            overview = overview_of(chosen.project, chosen.environment.clock, days)
        return _status_of_a_control(*chosen.opened(), days, as_json)
    finally:
        if prometheus:
            from tieout.project.metrics import write_metrics

            write_metrics(prometheus, Path(control).stem, overview)


def _status_of_a_control(policy: "Policy", evidence: "EvidenceWriter", days: projects.Span, as_json: bool) -> o.Exit:
    from tieout.delivery.history import history_of
    from tieout.evidence.tail import require_whole_tail
    from tieout.history.period_status import all_passed
    from tieout.history.status import statuses
    from tieout.project.overview import summarised_control

    require_whole_tail(evidence, evidence.clock())
    history = history_of(policy, evidence)
    lines = statuses(history, evidence.clock(), *days)
    for stretch in history.versions.unapproved:
        log.warning("%s weakens the control and is unapproved: tieout changes %s", stretch.change_id, policy.origin)
    nothing = "No period of that range has closed since the control's start."
    print_records(lines, "period status daily_run latest_run failed_run rows note", as_json, nothing)
    if not as_json:
        show_coverage(summarised_control(policy, evidence, history, evidence.clock(), days))
    return o.Exit.PASSED if all_passed(lines) else o.Exit.FAILED


@commands.command()
def discrepancies(
    context: typer.Context,
    control: o.ControlFile,
    run: Annotated[str | None, typer.Option(metavar="RUN_ID", help="All that this run found.")] = None,
    state: Annotated[str | None, typer.Option(help=f"{', '.join(_STATES)}. By default open; with --run, all.")] = None,
    class_: Annotated[str | None, typer.Option("--class")] = None,
    cause: str | None = None,
    column: Annotated[str | None, typer.Option(help="Those in which this column differs.")] = None,
    segment: str | None = None,
    key: Annotated[str | None, typer.Option(help=o.KEY_FORM)] = None,
    detail: Annotated[
        bool, typer.Option("--detail", help="With --key: the rows behind that total, as they are now.")
    ] = False,
    period: Annotated[str | None, typer.Option(help="A day, a quarter or FIRST..LAST.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help=f"On a screen, {_SHOWN_ITEMS} by default.")] = None,
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Export them, as .csv or .xlsx.")] = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help=f"Accept its open differences; may be repeated. {o.KEY_FORM}"),
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why they are accepted.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day of the acceptance.")] = None,
    select: o.Select = None,
    by: o.By = None,
    sign_with: o.SignWith = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """List, filter, export or accept discrepancies, the largest first."""
    from tieout.audit import signoff
    from tieout.history.items import Selection
    from tieout.report.cells import differing_cells

    chosen = SelectedControls(context, control, select, by, sign_with)
    if detail:
        if out or accept:
            raise ControlError("--detail only lists rows: leave out --out and --accept, or use --json")
        return _detail(chosen, o.text_given(key, "--key, the total's"), limit, as_json)
    state = state or ("all" if run or accept else "open")
    if state not in _STATES or class_ not in (None, *Class):
        raise ControlError(f"--state is one of {', '.join(_STATES)}; --class is one of {', '.join(Class)}")
    if cause not in (None, *Cause):
        raise ControlError(f"--cause is one of {', '.join(Cause)}")
    wanted = Selection(
        run_id=run or None,
        states=frozenset(ItemState if state == "all" else [ItemState(state)]),
        class_=Class(class_) if class_ else None,
        cause=Cause(cause) if cause else None,
        segment=segment,
        column=column,
        period=Calendar().period(period) if period else None,
    )

    def wanted_of(control_id: str) -> Selection:
        return replace(wanted, key=None if key is None else chosen.stored_key(key, control_id))

    if not accept:
        chosen.project.only() if run else None  # each control numbers its own runs
        rows = chosen.records(lambda policy, evidence: signoff.items_of(policy, evidence, wanted_of(policy.control_id)))
    else:
        expiry = parse_day(o.text_given(until, "--until, the acceptance's last day"))
        policy, evidence = chosen.opened()
        keys = [chosen.stored_key(each, policy.control_id) for each in accept]
        rows = filter(wanted.holds, signoff.accept(policy, evidence, keys, o.text_given(reason, "--reason"), expiry))
    if out:
        count = _export(out, islice(rows, limit))
        print_json({"file": str(out), "rows": count}) if as_json else say(
            f"Wrote {counted(count, 'discrepancy', 'discrepancies')} to {out}"
        )
    elif as_json:
        print_json(islice(rows, limit))
    else:
        shown = [row.of(row, differences=differing_cells(row)) for row in islice(rows, limit or _SHOWN_ITEMS)]
        names = chosen.columns(
            "key day class cause segment amount_delta currency differences partners remainder "
            "state waived_by age_days run_id"
        )
        print_records(shown, names, False, "No discrepancy matches.")
        if next(rows, None):
            say("… and more: narrow with --cause, --class or --column, or use --limit or --out FILE.csv")
    return chosen.exit()


def _detail(chosen: SelectedControls, key: str, limit: int | None, as_json: bool) -> o.Exit:
    from tieout.audit.detail import detail_rows

    most = limit or (_DETAIL_ROWS if as_json else _SHOWN_ITEMS)
    rows = detail_rows(chosen.project.only().control(), key, most + 1)
    if as_json:
        print_json(rows[:most])
    elif rows:
        print_table({name: name for name in rows[0].model_extra or ()}, [row.document() for row in rows[:most]])
    else:
        say("No row of detail has that key.")
    if len(rows) > most:
        log.warning("it has more than %s rows: give a higher --limit", f"{most:,}")
    return o.Exit.PASSED


def _export(out: Path, rows: Iterable["Item"]) -> int:
    from tieout.audit.sheets import item_sheet
    from tieout.history.items import EXPORTED_COLUMNS
    from tieout.report.spreadsheet import write_discrepancies
    from tieout.report.workbook import write_workbook

    if out.suffix.lower() == ".xlsx":
        with out.open("wb") as workbook:
            return write_workbook(workbook, [item_sheet(rows)])
    with out.open("w", encoding="utf-8-sig", newline="") as file:
        return write_discrepancies(file, EXPORTED_COLUMNS, rows)


@commands.command()
def repair(
    context: typer.Context,
    control: o.ControlFile,
    run: Annotated[str, typer.Option(metavar="RUN_ID", help="The run whose open discrepancies it fixes.")],
    out: Annotated[Path, typer.Option(metavar="FILE.sql", dir_okay=False)],
    select: o.Select = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Write a script that fixes the target, and list what would take a guess. tieout never runs it."""
    from tieout.audit.repair import write_repair

    if out.suffix.lower() != ".sql":
        raise ControlError(f"--out {out}: give a name that ends in .sql")
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{out.name}.partial")
    chosen = SelectedControls(context, control, select)
    try:
        with draft.open("w", encoding="utf-8", newline="") as script:
            made = write_repair(*chosen.opened(), run, script, str(out), chosen.project.only().key_mask())
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
    if as_json:
        print_json(made)
    else:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in made.statements.items()) or "no statement"
        say(f"Wrote {out}: {counts}. It lists {made.unmended:,} that it cannot fix.")
        print_records(made.listed[:_SHOWN_ITEMS], "key why", False, "Read it before you run it.")
    return o.Exit.PASSED


@commands.command()
def sync(
    context: typer.Context,
    control: o.ControlFile,
    rebuild_index: Annotated[
        bool, typer.Option("--rebuild-index", help="Replace the control's rows in the index.")
    ] = False,
    select: o.Select = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Finish what is owed after an outage: the chain, pages, tickets, messages, the index and the journal's copy."""
    from tieout.delivery import deliver

    chosen = SelectedControls(context, control, select)
    if chosen.is_project:
        return projects.sync(chosen, rebuild_index, as_json)
    policy, evidence = chosen.opened(delivers=True)
    deliver.sync(policy, evidence, rebuild_index=rebuild_index)
    entries = len(evidence.entries)
    print_json({"status": "delivered", "entries": entries}) if as_json else say(
        f"Nothing is left to deliver for the chain's {entries:,} entries."
    )
    return o.Exit.PASSED
