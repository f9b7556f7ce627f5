"""The commands of the days after a run. None needs Spark."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from tieout.cli import options as o
from tieout.cli.console import log, print_json, print_table, say
from tieout.errors import ControlError, RunError
from tieout.history import status as periods
from tieout.model.bridge import CAUSES
from tieout.model.formats import Document
from tieout.model.period import Period, now, parse_day
from tieout.report.spreadsheet import write_csv
from tieout.run.loading import load_policy, open_vault

commands = typer.Typer()
_SHOWN_ITEMS = 50
_STATES = ("open", "resolved", "accepted", "logged", "listed_again", "all")


def listing(rows: Iterable[Document], names: str, as_json: bool, empty: str) -> None:
    if as_json:
        print_json(rows)
    elif shown := list(rows):
        print_table(
            {name: name.replace("_", " ") for name in names.split() if any(row.get(name) is not None for row in shown)},
            shown,
        )
    else:
        say(empty)


@commands.command()
def status(
    control: o.ControlFile,
    quarter: o.Quarter = None,
    first: o.From = None,
    last: o.To = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Show which periods are passed, failed or missing. Exits 3 unless all that are due have passed."""
    policy = load_policy(control)
    days = o.day_or_none(first), o.day_or_none(last)
    if quarter is not None or all(days):
        period = o.span(quarter, first, last, policy.timezone)
        assert period
        days = period.first, period.last
    rows = periods.statuses(policy, open_vault(policy), now(), *days)
    listing(
        rows,
        "period status latest_run first_verdict rows note",
        as_json,
        "No period of that range has closed since the control's start.",
    )
    # A gate that was asked about nothing has seen nothing pass.
    return o.Exit.PASSED if rows and all(row["status"] == "passed" for row in rows) else o.Exit.FAILED


@commands.command()
def discrepancies(
    control: o.ControlFile,
    run: Annotated[str | None, typer.Option(metavar="RUN_ID", help="All that this run found.")] = None,
    state: Annotated[str | None, typer.Option(help=f"{', '.join(_STATES)}. By default open; with --run, all.")] = None,
    kind: Annotated[str | None, typer.Option("--class")] = None,
    cause: str | None = None,
    column: Annotated[str | None, typer.Option(help="Those in which this column differs.")] = None,
    segment: str | None = None,
    key: str | None = None,
    period: Annotated[str | None, typer.Option(help="A day, a quarter or FIRST..LAST.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help=f"On a screen, {_SHOWN_ITEMS} by default.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "--csv", metavar="FILE.csv", help="Export them.")] = None,
    accept: Annotated[str | None, typer.Option(metavar="KEY", help="Accept this key's open differences.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why they are accepted.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day of the acceptance.")] = None,
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """List, filter, export or accept discrepancies."""
    from tieout.history import items as open_items

    policy = load_policy(control)
    vault = open_vault(policy, by)
    state = state or ("all" if run or accept is not None else "open")
    if state not in _STATES or kind not in (None, *open_items.CLASSES):
        raise ControlError(f"--state is one of {', '.join(_STATES)}; --class is one of {', '.join(open_items.CLASSES)}")
    if cause not in (None, *CAUSES):
        raise ControlError(f"--cause is one of {', '.join(CAUSES)}")
    rows: Iterable[Document]
    if accept is not None:
        expiry = parse_day(o.text_given(until, "--until, the acceptance's last day"))
        rows = open_items.accept(policy, vault, accept, o.text_given(reason, "--reason"), expiry)
    else:
        equal = {"class": kind, "cause": cause, "segment": segment, "key": key}
        rows = open_items.items(
            policy,
            vault,
            run,
            {name: value for name, value in equal.items() if value is not None},
            live=state in ("open", "accepted"),
        )
    span = Period.parse(period, policy.timezone) if period else None
    rows = (
        row
        for row in rows
        if state in ("all", row["state"])
        and (column is None or column in row["differing_columns"])
        and (span is None or str(span.first) <= (row["day"] or "") <= str(span.last))
    )
    if out:
        with out.open("w", encoding="utf-8-sig", newline="") as file:
            count = write_csv(file, open_items.FIELDS, islice(rows, limit))
        print_json({"file": str(out), "rows": count}) if as_json else say(f"Wrote {count:,} discrepancies to {out}")
    elif as_json:
        print_json(islice(rows, limit))
    else:
        shown = [row | {"differences": _differences(row)} for row in islice(rows, limit or _SHOWN_ITEMS)]
        listing(
            shown,
            "key day class cause segment amount_delta differences state age_days run_id",
            False,
            "No discrepancy matches.",
        )
        if next(rows, None):
            say("… and more, in no order: narrow with --cause, --class or --column, or use --limit or --out FILE.csv")
    return o.Exit.PASSED


def _differences(row: Document) -> str:
    return "; ".join(
        f"{name}: {row['source_row'][name]!r:.40} → {row['target_row'][name]!r:.40}"
        for name in row["differing_columns"]
    )


@commands.command()
def adjustments(
    control: o.ControlFile,
    approve: Annotated[str | None, typer.Option(metavar="ID", help="Sign this entry. Its preparer cannot.")] = None,
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """List the adjustment journal, or approve an entry."""
    from tieout.history import journal

    policy = load_policy(control)
    vault = open_vault(policy, by)
    rows = journal.adjustments(vault) if approve is None else [journal.approve(vault, approve)]
    if approve is not None:
        try:
            journal.copy_to_delta(policy, vault)
        except RunError as error:
            log.warning("the approval is sealed, but %s; the next run tries again", error)
    names = "adjustment_id period currency original_value adjusted_value late_event_count signed_by approved_by"
    listing(rows, names, as_json, "The journal is empty.")
    return o.Exit.PASSED


@commands.command()
def incident(
    control: o.ControlFile,
    name: Annotated[
        str | None, typer.Option("--id", metavar="INCIDENT_ID", help="Show this one and its runbook.")
    ] = None,
    cause: Annotated[str | None, typer.Option(help="The root cause, to seal.")] = None,
    remediation: Annotated[str | None, typer.Option(help="What was done about it.")] = None,
    review: Annotated[str | None, typer.Option(help="The post-incident review, or a link to it.")] = None,
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """List incidents, or record an investigation's outcome."""
    from tieout.history import incidents

    vault = open_vault(load_policy(control), by)
    names = "incident_id severity period state run_id servicenow_ticket cause"
    if cause or remediation or review:
        found = incidents.record_outcome(vault, o.text_given(name, "--id, the incident"), cause, remediation, review)
    elif name:
        found = incidents.find(vault, name)
    else:
        listing(incidents.listed(vault), names, as_json, "There are no incidents.")
        return o.Exit.PASSED
    if as_json:
        print_json(found)
    else:
        listing([found], f"{names} remediation review investigation_outcome_ref", False, "")
        say(f"\n{found['runbook']}" if found["state"] == "open" else "")
    return o.Exit.PASSED


@commands.command()
def sync(
    control: o.ControlFile,
    rebuild_index: Annotated[
        bool, typer.Option("--rebuild-index", help="Replace the control's rows in the index.")
    ] = False,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Finish what is owed after an outage: the chain, pages, tickets, the index and the journal's copy."""
    from tieout.delivery.deliver import deliver

    policy = load_policy(control, delivers=True)
    vault = open_vault(policy)
    vault.recover()
    if problems := deliver(policy, vault, rebuild_index=rebuild_index):
        raise RunError("; ".join(problems))
    entries = len(vault.chain.entries)
    print_json({"status": "delivered", "entries": entries}) if as_json else say(
        f"Nothing is owed for the chain's {entries:,} entries."
    )
    return o.Exit.PASSED
